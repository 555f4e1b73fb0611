"""Conventions that may go with any layout. Each step takes a layout and returns a fuller one."""

import posixpath
import re
import statistics
from dataclasses import replace

from nas_a3c.datasets.dataset import SPLITS, Skipped
from nas_a3c.datasets.delimited import read_text
from nas_a3c.datasets.find import patterns, tables, vocabulary
from nas_a3c.datasets.find.layout import (
    Entry,
    Layout,
    Options,
    are_groups,
    base_name,
    groups_note,
    stem,
)
from nas_a3c.datasets.find.sheets import Locator
from nas_a3c.datasets.formats import PICTURES, SOUNDS, TEXT_SUFFIXES, has_suffix
from nas_a3c.datasets.listing import TRAIN, some
from nas_a3c.datasets.spelling import missing_labels, whole_numbers
from nas_a3c.datasets.tasks import are_numbers
from nas_a3c.text import plural

_ALTERED_COPY = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]+\.\w+")
"""Roboflow names every augmented copy of photo.jpg as photo_jpg.rf.<hash>.jpg."""


def refine(layout: Layout) -> Layout:
    layout = splits_in_lists(_splits_in_paths(_without_mp3_copies(layout)))
    # nan and #N/A are no classes, and nor is the folder in which a tool puts untagged images.
    for label in sorted(missing_labels({entry.label for entry in layout.entries} - {""})):
        names = [entry.name for entry in layout.entries if entry.label == label]
        layout = layout.ignoring(names, f"labelled '{label}'")
    whole = whole_numbers({entry.label for entry in layout.entries} - {""})
    if layout.labelled_by != "table" or not whole:
        return layout
    entries = [entry._replace(label=whole.get(entry.label, "")) for entry in layout.entries]
    return replace(layout, entries=entries).noting("Labels such as 1 and 1.0 are one class")


def set_aside_unlabelled(layout: Layout) -> Layout:
    """A held-out split without labels is no fault, and a stray image without one is."""
    labels: dict[int, set[str]] = {split: set() for split in range(len(SPLITS))}
    for entry in layout.entries:
        labels[entry.split].add(entry.label)
    unlabelled = {
        split
        for split, own in labels.items()
        if split != TRAIN
        and all(vocabulary.is_unlabelled(label) for label in own)
        and not (own - {""}) & labels[TRAIN]
    }
    # A measurement is often not taken, where a class is seldom forgotten.
    known = sorted(set().union(*labels.values()) - {""})
    are_amounts = len(known) > 10 and are_numbers(known)
    entries, skipped, ignored = [], list(layout.skipped), list(layout.ignored)
    for entry in layout.entries:
        if entry.split in unlabelled:
            reason = f"in a {SPLITS[entry.split]} split without labels"
            ignored.append(Skipped(entry.name, reason))
        elif entry.label:
            entries.append(entry)
        elif are_amounts:
            ignored.append(Skipped(entry.name, "without a number"))
        else:
            skipped.append(Skipped(entry.name, "no label"))
    return replace(layout, entries=entries, skipped=tuple(skipped), ignored=tuple(ignored))


def group(layout: Layout, options: Options) -> Layout:
    """Group by what --group names, or else by a column or the part of a name that is a source."""
    if layout.labelled_by != "table" and not layout.group_column and not options.ignores_groups:
        layout = _with_groups_of(tables.groups_beside(layout.tree, options), layout)
    if layout.group_column and (options.group_by or are_groups([e.group for e in layout.entries])):
        layout = layout.noting(groups_note(layout.group_column, options))
    else:
        layout = group_by_names(layout, options)
    layout = _altered_copies(layout)
    if options.group_by and (loose := sum(entry.group is None for entry in layout.entries)):
        return layout.warning(
            f"--group gives no group to {plural(loose, layout.tree.medium.noun)}."
        )
    return layout


def group_by_names(layout: Layout, options: Options) -> Layout:
    keys: list[str | None] = [None] * len(layout.entries)
    medium = layout.tree.medium
    if options.group_by and keys:
        keys = patterns.groups_in_names([entry.name for entry in layout.entries], options.group_by)
    elif (
        not options.group
        and medium != PICTURES
        and (found := patterns.sources_in_names(layout.entries, medium == SOUNDS))
    ):
        note = f"Groups: by the word in the names, as '{statistics.mode(found)}'"
        layout = replace(layout, guesses_groups=True).noting(f"{note}; --group none turns that off")
        keys = found
    entries = [entry._replace(group=key) for entry, key in zip(layout.entries, keys, strict=True)]
    return replace(layout, entries=entries)


def splits_in_lists(layout: Layout) -> Layout:
    """Where nothing else gives splits, lists of files such as testing_list.txt may."""
    tree, lists = layout.tree, {}
    if layout.tables or any(entry.split != TRAIN for entry in layout.entries):
        return layout
    for name in tree.names:
        if has_suffix(name, TEXT_SUFFIXES) and name.count("/") <= 1 and not tree.medium.holds(name):
            lists[stem(name)] = name
    held_out = {lists[n]: split for n, split in vocabulary.mentioned_splits(lists).items() if split}
    if len(set(held_out.values())) < len(held_out):  # They are several folds' lists.
        return layout
    locator, splits = Locator(tree), dict[str, int]()
    for name, split in held_out.items():
        lines = read_text(tree, name, None)[0].splitlines()
        cells = (re.sub(r'(?<=\.\w{3})\s.*|[,;\t].*|"', "", line).strip() for line in lines)
        found = [files for files in map(locator.candidates, filter(None, cells)) if len(files) == 1]
        if 2 * len(found) > len(lines):
            splits |= {files[0]: split for files in found}
            layout = replace(layout, tables=(*layout.tables, name))
            layout = layout.noting(f"Given splits: {name} lists {len(found):,} for {SPLITS[split]}")
    return replace(
        layout, entries=[e._replace(split=splits.get(e.name, TRAIN)) for e in layout.entries]
    )


def _without_mp3_copies(layout: Layout) -> Layout:
    names = {entry.name: has_suffix(entry.name, (".mp3",)) for entry in layout.entries}
    others = {name.rpartition(".")[0] for name, is_mp3 in names.items() if not is_mp3}
    copies = (name for name, is_mp3 in names.items() if is_mp3 and name[:-4] in others)
    return layout.ignoring(copies, "with a copy in another format")


def _with_groups_of(table: Layout | None, layout: Layout) -> Layout:
    if table is None or table.group_column is None:
        return layout
    keys = {posixpath.normpath(entry.name): entry.group for entry in table.entries}
    entries = [entry._replace(group=keys.get(entry.name)) for entry in layout.entries]
    read = (*layout.tables, *table.tables)
    return replace(layout, entries=entries, group_column=table.group_column, tables=read)


def _splits_in_paths(layout: Layout) -> Layout:
    """Where nothing else gives splits, paths such as val/1.png or cat/test/1.png may."""
    if any(entry.split != TRAIN for entry in layout.entries):
        return layout
    folders = list(map(_split_folder, layout.entries))
    splits = vocabulary.mentioned_splits(sorted(set(folders)))
    if len(set(splits.values())) < 2 or TRAIN not in splits.values():
        return layout
    if folders.count("") > len(folders) / 2:  # A few classes may be named so, as test_tube is.
        return layout
    pairs = zip(layout.entries, folders, strict=True)
    entries = [entry._replace(split=splits.get(folder, TRAIN)) for entry, folder in pairs]
    listed = some([f"{folder}/ is {SPLITS[split]}" for folder, split in splits.items()])
    return replace(layout, entries=entries).noting(f"Given splits: {listed}")


def _split_folder(entry: Entry) -> str:
    for folder in reversed(entry.name.split("/")[:-1]):
        if folder != entry.label and vocabulary.split_word(folder) is not None:
            return folder
    return ""


def _altered_copies(layout: Layout) -> Layout:
    def grouped(entry: Entry) -> Entry:
        copy = entry.group is None and _ALTERED_COPY.fullmatch(base_name(entry.name))
        return entry._replace(group=f"{entry.label}/{copy[1]}") if copy else entry

    entries = list(map(grouped, layout.entries))
    if entries == layout.entries:
        return layout
    return replace(layout, entries=entries).noting("Groups: the .rf. copies of each photo")
