"""Which files, labels and splits a path holds. No pixel is decoded here.

A recogniser knows one convention, and returns a `Layout` of a tree or None. The first layout is
completed by `refining`, checked by `auditing`, and becomes a `Listing`.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nas_a3c.datasets import formats
from nas_a3c.datasets.dataset import Skipped
from nas_a3c.datasets.decode.images import FilePixels
from nas_a3c.datasets.find import auditing, media, npz, paths, refining, tables
from nas_a3c.datasets.find.layout import Layout, Options, by_top_folder, warnings_of
from nas_a3c.datasets.find.sheets import Locator, read_sheet
from nas_a3c.datasets.listing import TRAIN, Listing
from nas_a3c.datasets.signals.recording import Unreadable
from nas_a3c.datasets.trees import ZIP_DAMAGE, DiskTree, Tree, ZipTree, inputs_in
from nas_a3c.errors import InputError

RECOGNISERS = (
    paths.labels_in_names,
    tables.table_for_each_split,
    tables.table_before_folders,
    paths.split_folders,
    paths.class_folders,
    tables.only_table,
    paths.labels_before_dots,
)
"""Conventions that options or tables spell out come before those that are guessed."""


def find(path: Path, options: Options) -> Listing:
    beside = DiskTree(path.parent)
    try:
        if path.is_dir():
            return _find_in(media.with_medium(DiskTree(path), options), options)
        if formats.has_suffix(path.name, (".zip",)):
            archive = ZipTree.within(beside, path.name, options.encoding)
            return _find_in(media.with_medium(archive, options), options)
        if options.label_pattern:
            raise InputError("--label-pattern is for a folder or a .zip of files. Leave it out.")
        if formats.has_suffix(path.name, (".npz",)):
            return npz.read_arrays(beside, [path.name], path.name, options)
        if formats.has_suffix(path.name, formats.SERIES_SUFFIXES):
            return _find_by_table(beside, path.name, options)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    except ZIP_DAMAGE as error:
        raise InputError(f"Cannot read {path} ({error}). Unpack it, or copy it again.") from error
    usual = "give a folder, or a .csv, .tsv, .ts, .npz or .zip file"
    raise InputError(f"Cannot use {path}: {formats.advice_on(path.name) or usual}.")


def _find_in(given: Tree, options: Options) -> Listing:
    """Unpacking an archive often leaves the data a level or two down."""
    tree, wrapper = given, ""
    if measured := _measurements_in(tree, options):
        return measured
    while not (layout := next(filter(None, (each(tree, options) for each in RECOGNISERS)), None)):
        if inner := _wrapped_folder(tree):
            tree, wrapper = tree.below(inner), f"{wrapper}{inner}/"
        elif arrays := npz.array_files(tree):
            listing = npz.read_arrays(tree, arrays, tree.path.resolve().name, options)
            ignored = tuple(Skipped(name, "beside the arrays") for name in inputs_in(given))
            return replace(listing, ignored=ignored).warning(*warnings_of(ignored))
        else:
            raise auditing.why_unrecognised(tree)
    layout = auditing.account_for_all(_checked(layout, options), given, wrapper)
    return _listing(layout, tree.path.resolve().name, options)


def _find_by_table(tree: DiskTree, name: str, options: Options) -> Listing:
    """A table lists files by their names or by their ids, or else holds the measurements itself."""
    own = replace(tree, medium=formats.LOGS)
    # X_TRAIN.tsv brings X_TEST.tsv along, as in the UCR archive.
    given = list(filter(tree.has, dict.fromkeys([name, name.replace("_TRAIN.", "_TEST.")])))
    named = media.named_in(tree, name)
    if not named and (found := _measurements_in(own, options, given)):
        return found
    listed = replace(tree, medium=named) if named else media.with_medium(tree, options)
    if not named and not read_sheet(Locator(listed), name, options.encoding):
        try:
            if found := _measurements_in(own, options, given, is_sure=True):
                return found
        except Unreadable as error:
            raise InputError(f"{error} It names no {listed.medium.noun} files either.") from error
    layout = tables.read_tables(listed, {name: TRAIN}, options)
    return _listing(_checked(layout, options), name, options)


def _measurements_in(
    tree: Tree, options: Options, given: Sequence[str] = (), is_sure: bool = False
) -> Listing | None:
    has_series = any(formats.has_suffix(name, (".ts",)) for name in given or tree.names)
    if not (has_series or tree.medium.is_logs):
        return None
    if options.label_pattern or media.has_table_of_labels(tree):
        return None
    from nas_a3c.datasets.signals.finding import list_measurements  # pandas is slow to import

    return list_measurements(tree, options, given, is_sure)


def _wrapped_folder(tree: Tree) -> str | None:
    """Return the one folder that holds data, if it holds more than loose images."""
    tops = by_top_folder(inputs_in(tree) or npz.array_files(tree, deep=True) or tree.names)
    tops.pop("", None)
    if len(tops) != 1:
        return None
    (top,) = tops
    inside = by_top_folder(tree.names)[top]
    kinds = formats.TABLE_SUFFIXES + formats.ARRAY_SUFFIXES
    return top if any("/" in name or formats.has_suffix(name, kinds) for name in inside) else None


def _checked(layout: Layout, options: Options) -> Layout:
    if options.kind == "signal" and layout.tree.medium == formats.PICTURES:
        raise InputError("Image files are pictures. Leave out --kind.")
    layout = auditing.check(refining.with_lists(refining.refine(layout), options), options)
    return refining.group(refining.set_aside_unlabelled(layout), options)


def _listing(layout: Layout, title: str, options: Options) -> Listing:
    if layout.tree.medium == formats.PICTURES:
        return layout.listing(title, FilePixels(layout.tree, [e.name for e in layout.entries]))
    from nas_a3c.datasets.signals.finding import list_files

    return list_files(title, layout, options)
