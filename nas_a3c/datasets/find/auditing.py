"""The one place where a layout is checked, whichever recogniser made it.

It is refused if the tree could as well mean something else, and no image is left unaccounted for.
"""

import os
import posixpath
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from nas_a3c.datasets import formats
from nas_a3c.datasets.checks import MAX_SKIPPED
from nas_a3c.datasets.dataset import Skipped
from nas_a3c.datasets.find import doubts, refining, tables, vocabulary
from nas_a3c.datasets.find.layout import Layout, Options, stem
from nas_a3c.datasets.listing import TRAIN, some
from nas_a3c.datasets.trees import Tree, inputs_in
from nas_a3c.errors import InputError

_UNCLAIMED = {
    "folders": "outside any class folder",
    "pattern": "that --label-pattern does not match",
    "table": "that no table lists",
}


def check(layout: Layout, options: Options) -> Layout:
    if layout.labelled_by == "folders":
        layout = _against_table(layout, options)
    for doubt in doubts.DOUBTS[layout.labelled_by]:
        if message := doubt(layout):
            raise InputError(message)
    if layout.labelled_by == "folders" and (shared := doubts.shared_folders(layout)):
        return layout.warning(
            f"Every class holds the folders {some(shared, 3)}. If those are the classes, pass "
            f"{doubts.BY_LAST_FOLDER}."
        )
    return layout


def account_for_all(layout: Layout, given: Tree, wrapper: str) -> Layout:
    """Name the files that the layout does not use. Its tree lies at `wrapper` in `given`."""
    tree = layout.tree
    names = [entry.name for entry in layout.entries]
    names += [each.name for each in layout.skipped + layout.ignored]
    claimed = {_as_listed(name, tree) for name in names}
    reason = _UNCLAIMED[layout.labelled_by]
    ignored = [Skipped(name, reason) for name in inputs_in(tree) if name not in claimed]
    up = "../" * wrapper.count("/")
    outside = [up + name for name in given.names if not name.startswith(wrapper)]
    ignored += [Skipped(n, f"outside {wrapper}") for n in outside if tree.medium.holds(n)]
    rest = [name for name in tree.names if name not in claimed and name not in layout.tables]
    ignored += [
        Skipped(name, f"not named as {tree.medium.noun}s are")
        for name in rest
        if not tree.medium.holds(name)
        and (tree.medium.may_hold(name) or ("/" in name and layout.labelled_by == "folders"))
    ]
    layout = replace(layout, ignored=(*layout.ignored, *ignored))
    if wrapper:
        layout = replace(layout, notes=(f"Found in: {wrapper}", *layout.notes))
    unread = list(filter(_may_hold_labels, rest + outside))
    if unread and layout.labelled_by == "folders":
        return layout.warning(
            f"The labels are the folders' names, and {some(unread, 3)} is not read. To use a table "
            "of files and labels, pass it as --dataset."
        )
    return layout.noting(f"Not read: {some(unread, 3)}") if unread else layout


def _against_table(layout: Layout, options: Options) -> Layout:
    """A table beside class folders must agree with them, and may add splits to them."""
    if not (rival := tables.rival_of(layout, options)):
        return layout
    folders = {entry.name: entry.label for entry in layout.entries if entry.label}
    listed = {_as_listed(entry.name, layout.tree): entry.label for entry in rival.entries}
    pairs = Counter((folders[n], label) for n, label in listed.items() if label and n in folders)
    unlisted = set(folders.values()) - {folder for folder, _ in pairs}
    if pairs and unlisted and all(map(vocabulary.is_derived, unlisted)):
        return refining.refine(rival)
    if pairs.total() < len(folders) / 2:
        return layout
    for side in (0, 1):
        commonest = {pair[side]: count for pair, count in reversed(pairs.most_common())}
        if sum(commonest.values()) < (1 - MAX_SKIPPED) * pairs.total():
            raise InputError(
                f"The folders of {layout.tree.path} and its table {rival.tables[0]} give "
                f"different classes. Use the table with --label-column '{rival.label_column}', "
                f"or the folders with {doubts.BY_LAST_FOLDER}."
            )
    has_splits = [any(e.split != TRAIN for e in each.entries) for each in (layout, rival)]
    return refining.refine(rival) if has_splits == [False, True] else layout


def _may_hold_labels(name: str) -> bool:
    """Tell whether a file may give labels, or splits as meta/train.txt does."""
    if formats.has_suffix(name, (*formats.TABLE_SUFFIXES, ".xlsx", ".parquet")):
        return name.replace("../", "").count("/") <= 1
    return formats.has_suffix(name, (".txt",)) and vocabulary.split_word(stem(name)) is not None


def _as_listed(name: str, tree: Tree) -> str:
    """A table may write a file as ./a.png, or by its whole path."""
    if re.match(r"/|\.\./|\w:", name):
        folder, base = os.path.split(tree.path / name)
        if (real := Path(folder).resolve()).is_relative_to(root := tree.path.resolve()):
            return (real.relative_to(root) / base).as_posix()
    return posixpath.normpath(name)
