"""The one place where a layout is checked, whichever recogniser made it.

It is refused if the tree could as well mean something else, and no image is left unaccounted for.
"""

import os
import posixpath
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PIL import Image

from nas_a3c.datasets import formats
from nas_a3c.datasets.checks import MAX_SKIPPED
from nas_a3c.datasets.dataset import Skipped
from nas_a3c.datasets.find import paths, refining, tables, vocabulary
from nas_a3c.datasets.find.layout import Entry, Layout, Options, by_key, by_top_folder, stem
from nas_a3c.datasets.listing import TRAIN, some
from nas_a3c.datasets.trees import Tree, inputs_in
from nas_a3c.errors import InputError
from nas_a3c.text import plural

_UNCLAIMED = {
    "folders": "outside any class folder",
    "pattern": "that --label-pattern does not match",
    "table": "that no table lists",
}
_BY_LAST_FOLDER = "--label-pattern '([^/]+)/[^/]+$'"
_MASK_WORDS = "|".join(sorted(vocabulary.MASKS))
_MASK_ENDING = re.compile(rf"(?i)[\W_]({_MASK_WORDS})([\W_]\d+)?$|^mask[\W_]")


def check(layout: Layout, options: Options) -> Layout:
    if layout.labelled_by == "folders":
        layout = _against_table(layout, options)
    if layout.labelled_by == "table":
        _refuse_odd_labels(layout)
        return layout
    _refuse_masks(layout)
    _refuse_files_of_sensors(layout)
    if layout.labelled_by == "pattern":
        return layout
    inside = _folders_inside(layout)
    shared = _shared_folders(inside)
    _refuse_nested_data(layout, inside)
    _refuse_portions_as_classes(layout, bool(shared))
    _refuse_unread_formats(layout)
    if shared:
        return layout.warning(
            f"Every class holds the folders {some(shared, 3)}. If those are the classes, pass "
            f"{_BY_LAST_FOLDER}."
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
                f"different classes. Use the table with --label-column '{rival.label_name}', "
                f"or the folders with {_BY_LAST_FOLDER}."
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


def _refuse_nested_data(layout: Layout, inside: dict[str, set[str]]) -> None:
    """A folder that was taken for a class may hold classes or splits of its own."""
    for label, own in inside.items():
        tops = by_top_folder(f"{path}/" for path in own)
        in_splits = [by_top_folder(tops[e]).keys() - {""} for e in vocabulary.named_splits(tops)]
        repeated = {folder for path in own for folder in path.split("/")} & inside.keys() - {label}
        has_split_classes = len(in_splits) > 1 and len(in_splits[0] & in_splits[1]) > 1
        is_container = vocabulary.is_container(label) and len(tops) > 1
        if len(repeated) > 1 or has_split_classes or is_container:
            raise InputError(
                f"In {layout.tree.path}, '{label}' would be a class, but it holds "
                f"{some(sorted(tops), 3)} as a data set does. Pass that folder as --dataset, or "
                "move it away."
            )


def _refuse_portions_as_classes(layout: Layout, share_folders: bool) -> None:
    labels = sorted({entry.label for entry in layout.entries} - {""})
    splits = vocabulary.mentioned_splits(labels)
    are_splits = len(splits) == len(labels) and len(set(splits.values())) > 1
    if are_splits or (share_folders and all(map(vocabulary.is_portion, labels))):
        raise InputError(
            f"In {layout.tree.path}, {some(labels, 4)} would be the classes, but are named as "
            f"parts of the data. Say where the label is, as in {_BY_LAST_FOLDER}."
        )


def _refuse_masks(layout: Layout) -> None:
    """A name alone does not show that files are masks of the others, as a class may be 'mask'."""
    labels: dict[tuple[int, str], set[str]] = defaultdict(set)
    marked = []
    for entry in layout.entries:
        original = _MASK_ENDING.sub("", stem(entry.name))
        if original != stem(entry.name) or any(map(_is_mask_folder, entry.name.split("/")[:-1])):
            marked.append((entry, original))
        else:
            labels[entry.split, original].add(entry.label)
    twins = [(entry, labels.get((entry.split, original), set())) for entry, original in marked]
    inside = _folders_inside(layout)
    with_images = {label for label in inside if any(map(vocabulary.is_container, inside[label]))}
    if all("masks" in own for own in inside.values()):
        with_images = set(inside)
    found = [
        entry.name
        for entry, theirs in twins
        if entry.label in theirs
        or (entry.label in with_images and _is_mask_folder(_below_class(entry)))
    ]
    if not found and all(len(theirs) == 1 for _, theirs in twins):  # A folder of nothing but masks.
        classes = {label for _, theirs in twins for label in theirs}
        if len(classes) > 1 or any(map(vocabulary.is_container, classes)):
            found = [entry.name for entry, _ in twins]
    if found := found or _masks_by_content(layout):
        raise InputError(
            f"{layout.tree.path} has masks among its images ({some(found, 3)}), which would be "
            "learned as pictures. Move them away, or give a --label-pattern that matches only the "
            "images, such as '([^/]+)/images/'."
        )


def _masks_by_content(layout: Layout) -> list[str]:
    """Of two pictures that differ only in their extension, one with few colours is a mask."""

    def is_flat(name: str) -> bool:
        with suppress(Exception), layout.tree.open(name) as file:  # Decoding reports damage.
            return Image.open(file).convert("RGB").getcolors(16) is not None
        return False

    entries = layout.entries if layout.tree.medium == formats.PICTURES else ()
    twins = by_key((entry.name.rpartition(".")[0], entry.name) for entry in entries)
    pairs = [names for names in twins.values() if len(names) > 1]
    flat = (list(filter(is_flat, names)) for names in pairs[:: 1 + len(pairs) // 8])
    return [names[0] for names in flat if len(names) == 1]


def _refuse_files_of_sensors(layout: Layout) -> None:
    sensors = {}
    for entry in layout.entries if layout.tree.medium.is_logs else ():
        named = vocabulary.words(entry.name).intersection(vocabulary.SENSORS)
        if len(named) == 1 and not named & vocabulary.words(entry.label):
            sensors[vocabulary.SENSORS[min(named)]] = entry.name
    if len(examples := list(sensors.values())) > 1:
        raise InputError(
            f"{layout.tree.path} has a file for each sensor, such as {some(examples, 2)}. "
            "Join each recording's files, as with pandas.merge_asof, or choose one sensor with a "
            "--label-pattern such as '^([^/]+)/.*Acc'."
        )


def _refuse_unread_formats(layout: Layout) -> None:
    converted = {stem(entry.name) for entry in layout.entries}
    has_splits = any(entry.split != TRAIN for entry in layout.entries)
    used = by_top_folder(entry.name for entry in layout.entries)
    unread = [
        name
        for name in layout.tree.names
        if formats.has_suffix(name, layout.tree.medium.unread)
        and "/" in name
        and stem(name.removesuffix(".gz")) not in converted
        and (not has_splits or name.partition("/")[0] in used)
    ]
    if len(unread) > MAX_SKIPPED * (len(unread) + len(layout.entries)):
        raise InputError(
            f"{layout.tree.path} has {plural(len(unread), 'file')} such as {unread[0]}: "
            f"{formats.advice_on(unread[0])}, or move them away."
        )


def _refuse_odd_labels(layout: Layout) -> None:
    if garbled := sorted({entry.label for entry in layout.entries if "\ufffd" in entry.label}):
        raise InputError(
            f"{layout.tables[0]} has labels that are not text in its encoding, such as "
            f"'{garbled[0]}'. Name the encoding, as in --encoding shift_jis, or save it as UTF-8."
        )
    labels = by_key((entry.name, entry.label) for entry in layout.entries if entry.label)
    several = [name for name, own in labels.items() if len(set(own)) > 1]
    if len(several) > max(1, MAX_SKIPPED * len(labels)):
        raise InputError(
            f"{some(layout.tables, 3)} gives {plural(len(several), 'file')} several labels, as "
            f"{several[0]} has {some(sorted(set(labels[several[0]])))}. Keep one row for each, or "
            "add --task multilabel."
        )


def why_unrecognised(tree: Tree) -> InputError:
    """Say why no convention fits a tree, and what would make one fit."""
    images = inputs_in(tree)
    lack = f"{tree.path} has {'no class folders' if images else 'no images or recordings'}"
    unread = {name: advice for name in tree.names if (advice := formats.advice_on(name))}
    if unread:
        ((advice, _),) = Counter(unread.values()).most_common(1)
        example = next(name for name in unread if unread[name] == advice)
        return InputError(f"{lack} that can be read. It has {example}, but {advice}.")
    kinds = (*formats.TABLE_SUFFIXES, ".npz", ".zip")
    if sources := [n for n in tree.names if formats.has_suffix(n, kinds) and n not in images]:
        return InputError(f"{lack}. Pass the file to use as --dataset: {some(sources)}.")
    if not images:
        others = f", only {some(tree.names, 3)}" if tree.names else ""
        return InputError(
            f"{lack}{others}. Give JPEG, PNG, BMP, GIF, TIFF, WebP or PPM files with their "
            "extensions; WAV, FLAC, Ogg or MP3 files; CSV logs; or arrays in an .npz."
        )
    beside = {f"{name.rpartition('.')[0]}.txt" for name in images}
    if tracks := sorted(beside & set(tree.names) - set(images)):
        return InputError(
            f"{lack}. Files such as {tracks[0]} are not read, be they label tracks with starts and "
            "ends or boxes. Cut out what they mark, and put it in a folder for each class."
        )
    top, *more = by_top_folder(images)
    if top and not (more or vocabulary.is_container(top) or vocabulary.split_word(top) is not None):
        lack = f"{tree.path} has only one class, '{top}'"
    return InputError(
        f"{lack}, so nothing labels files such as {images[0]}. Put each class's files in a "
        "sub-folder, or list file names and labels in a CSV file. If the labels are in the names, "
        f"say where, as in {paths.LABEL_EXAMPLE}."
        + (" If they are in a column, name it with --label-column." if tree.medium.is_logs else "")
    )


def _shared_folders(inside: dict[str, set[str]]) -> list[str]:
    """Return the folders that every class holds alike, if they are several and no splits."""
    tops = [{path.split("/")[0] for path in own} for own in inside.values()]
    if len(tops) < 2 or len(tops[0]) < 2 or any(own != tops[0] for own in tops):
        return []
    return [] if vocabulary.named_splits(tops[0]) else sorted(tops[0])


def _folders_inside(layout: Layout) -> dict[str, set[str]]:
    """Return the folders with images that lie below each class's own."""
    inside = by_key((entry.label, _below_class(entry)) for entry in layout.entries if entry.label)
    return {label: set(own) - {""} for label, own in inside.items()}


def _below_class(entry: Entry) -> str:
    folders = entry.name.split("/")[:-1]
    if entry.label not in folders:
        return ""
    # In train/train/1.png, the class is the second.
    last = len(folders) - folders[::-1].index(entry.label)
    return "/".join(folders[last:])


def _is_mask_folder(folder: str) -> bool:
    own = vocabulary.words(folder)
    telling = vocabulary.MASKS | {"label", "labels", "annotation", "annotations"}
    return bool(own & telling) and own <= telling | {"ground", "binary", "images"}
