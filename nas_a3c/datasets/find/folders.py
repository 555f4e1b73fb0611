"""Recognisers of folders that are named for classes, and for splits."""

import sys
from collections.abc import Collection, Iterator
from dataclasses import replace

from nas_a3c.datasets.dataset import SPLITS
from nas_a3c.datasets.find import tables, vocabulary
from nas_a3c.datasets.find.layout import Entry, Layout, Options, by_top_folder
from nas_a3c.datasets.listing import TRAIN
from nas_a3c.datasets.trees import Tree, inputs_in


def class_folders(tree: Tree, options: Options) -> Layout | None:
    images = inputs_in(tree)
    tops = by_top_folder(images).keys() - {""}
    is_lone = len(tops) < 2 and tops.isdisjoint(options.classes)
    if is_lone or _are_splits(tops):
        return None
    entries = list(_labelled("", images, TRAIN))
    return Layout(tree, "folders", entries).noting("Labels: the folders' names")


def split_folders(tree: Tree, options: Options) -> Layout | None:
    """Recognise train/ and test/, each with class folders, with a table, or without labels."""
    tops = by_top_folder(inputs_in(tree))
    tops.pop("", None)
    splits = vocabulary.named_splits(tops)
    classes: set[str] = set()
    entries: dict[str, list[Entry]] = {}
    found: dict[str, int] = {}
    for top in sorted(splits, key=splits.__getitem__):
        folder, inside = _unwrapped(f"{top}/", tops[top], classes)
        entries[top] = list(_labelled(folder, inside, splits[top]))
        has_classes = _are_classes({entry.label for entry in entries[top]}, classes)
        table = tables.table_of(tree, top, folder, splits[top], options)
        if table and (not has_classes or options.names_a_column):
            found[table], entries[top] = splits[top], []
        elif not has_classes:
            entries[top] = [Entry(folder + name, "", splits[top]) for name in inside]
        elif splits[top] == TRAIN:
            classes |= {entry.label for entry in entries[top]}

    # Beside bus/ and car/, train/ may well be a class.
    if not (TRAIN in found.values() or len(classes) > 1 or (classes and _are_splits(tops))):
        return None
    layout = tables.read_tables(tree, found, options) if found else Layout(tree, "folders", [])
    from_folders = [entry for top in tops for entry in entries.get(top, ())]
    layout = replace(layout, entries=from_folders + layout.entries)
    if classes:
        layout = replace(layout, labelled_by="folders").noting("Labels: the folders' names")
    listed = ", ".join(f"{top}/ is {SPLITS[splits[top]]}" for top in entries)
    return layout.noting(f"Given splits: {listed}")


def _labelled(folder: str, names: list[str], split: int) -> Iterator[Entry]:
    for name in names:
        if "/" in name:
            yield Entry(folder + name, sys.intern(name.partition("/")[0]), split)


def _are_splits(tops: Collection[str]) -> bool:
    """Tell whether the names alone rule out that these folders are classes."""
    splits = vocabulary.named_splits(tops)
    is_plain = all(top.lower() in vocabulary.PLAIN_SPLITS for top in splits)
    is_evident = TRAIN in splits.values() and (len(splits) > 1 or not is_plain)
    return len(splits) == len(tops) or is_evident


def _unwrapped(folder: str, names: list[str], classes: set[str]) -> tuple[str, list[str]]:
    """Go down through seg_train/seg_train/ and the like, to where the classes are."""
    while len(tops := by_top_folder(names)) == 1:
        ((top, inside),) = tops.items()
        has_folders = any("/" in name for name in inside)
        is_wrapper = (
            _holds_no_class(top)
            or top == folder.split("/")[-2]
            or (has_folders and (not classes or bool(classes & by_top_folder(inside).keys())))
        )
        if not top or top in classes or not is_wrapper:
            break
        folder, names = f"{folder}{top}/", inside
    return folder, names


def _are_classes(labels: set[str], known: set[str]) -> bool:
    return any(label in known or not _holds_no_class(label) for label in labels)


def _holds_no_class(folder: str) -> bool:
    is_plain_split = vocabulary.SPLIT_WORDS.get(folder.lower(), TRAIN) != TRAIN
    return vocabulary.is_container(folder) or vocabulary.is_unlabelled(folder) or is_plain_split
