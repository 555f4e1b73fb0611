"""Which files, labels and splits a path holds. No pixel is decoded here.

A recogniser knows one convention, and returns a `Reading` of a tree or None. The first reading is
completed by `refining`, checked by `auditing`, and becomes a `Listing`.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nas_a3c.datasets import formats
from nas_a3c.datasets.finding import auditing, folders, npz, patterns, refining, tables
from nas_a3c.datasets.finding.reading import Options, Reading, Recogniser, by_top_folder
from nas_a3c.datasets.finding.unrecognised import explain
from nas_a3c.datasets.listing import TRAIN, Listing, encode_groups, encode_labels
from nas_a3c.datasets.photos import FilePixels
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.datasets.trees import ZIP_DAMAGE, DiskTree, Tree, ZipTree, images_in
from nas_a3c.errors import InputError

RECOGNISERS: tuple[Recogniser, ...] = (
    patterns.labels_in_names,
    tables.table_for_each_split,
    tables.table_before_folders,
    folders.split_folders,
    folders.class_folders,
    tables.only_table,
)
"""The more a convention has been told, by options or by tables, the earlier it comes."""


def find(path: Path, settings: DataSettings, classes: Sequence[str] = ()) -> Listing:
    options = Options.of(settings, classes)
    beside = DiskTree(path.parent)
    try:
        if path.is_dir():
            return _find_in(DiskTree(path), options)
        if formats.has_suffix(path.name, (".zip",)):
            return _find_in(ZipTree.within(beside, path.name, options.encoding), options)
        if options.label_pattern:
            raise InputError("--label-pattern is for a folder or a .zip of images. Leave it out.")
        if formats.has_suffix(path.name, (".npz",)):
            return npz.read_arrays(beside, [path.name], path.name, options)
        if formats.has_suffix(path.name, formats.TEXT_SUFFIXES):
            reading = tables.read_tables(beside, {path.name: TRAIN}, options)
            return _listing(_checked(reading, options), path.name, options)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    except ZIP_DAMAGE as error:
        raise InputError(f"Cannot read {path} ({error}). Unpack it, or copy it again.") from error
    advice = formats.advice_on(path.name) or "give a folder, or a .csv, .tsv, .npz or .zip file"
    raise InputError(f"Cannot use {path}: {advice}.")


def _find_in(given: Tree, options: Options) -> Listing:
    """Unpacking an archive often leaves the data a level or two down."""
    tree, wrapper = given, ""
    while not (reading := _recognise(tree, options)):
        if inner := _wrapped_folder(tree):
            tree, wrapper = tree.below(inner), f"{wrapper}{inner}/"
        elif arrays := npz.array_files(tree):
            listing = npz.read_arrays(tree, arrays, tree.path.resolve().name, options)
            return auditing.with_ignored_images(listing, images_in(given))
        else:
            raise explain(tree)
    reading = auditing.account_for_all(_checked(reading, options), given, wrapper)
    return _listing(reading, tree.path.resolve().name, options)


def _recognise(tree: Tree, options: Options) -> Reading | None:
    return next(filter(None, (recognise(tree, options) for recognise in RECOGNISERS)), None)


def _wrapped_folder(tree: Tree) -> str | None:
    """The one folder that holds data, if it holds more than loose images."""
    tops = by_top_folder(images_in(tree) or npz.array_files(tree, deep=True) or tree.names)
    tops.pop("", None)
    if len(tops) != 1:
        return None
    (top,) = tops
    inside = by_top_folder(tree.names)[top]
    kinds = formats.TABLE_SUFFIXES + formats.ARRAY_SUFFIXES
    return top if any("/" in name or formats.has_suffix(name, kinds) for name in inside) else None


def _checked(reading: Reading, options: Options) -> Reading:
    if options.kind == "signal":
        raise InputError("Image files are pictures. Leave out --kind, or save signals in an .npz.")
    reading = auditing.check(refining.refine(reading), options)
    return refining.group(refining.set_aside_unlabelled(reading), options)


def _listing(reading: Reading, title: str, options: Options) -> Listing:
    names = [entry.name for entry in reading.entries]
    groups = [entry.group for entry in reading.entries]
    return Listing(
        title,
        FilePixels(reading.tree, names),
        names,
        *encode_labels([entry.label for entry in reading.entries]),
        np.array([entry.split for entry in reading.entries], np.int8),
        encode_groups(groups) if any(groups) else None,
        skipped=reading.skipped,
        ignored=reading.ignored,
        notes=reading.notes,
        warnings=(*auditing.counted(reading.ignored), *reading.warnings),
    )
