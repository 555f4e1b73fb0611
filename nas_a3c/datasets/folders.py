"""A user's folder: telling its layout, and reading one that has a sub-folder for each class."""

import sys
from collections import defaultdict
from pathlib import Path

from nas_a3c.datasets import tables
from nas_a3c.datasets.images import find_files, is_image_name, is_junk
from nas_a3c.datasets.listing import SPLIT_NAMES, TRAIN, Listing, some
from nas_a3c.datasets.photos import Collection
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.errors import InputError
from nas_a3c.text import plural


def read_folder(folder: Path, settings: DataSettings) -> Listing:
    title = folder.resolve().name
    found = _tables_in(folder)
    if by_split := _split_tables(found):
        return tables.read_tables(by_split, settings).listing(title, settings.group)

    files = find_files(folder)
    images = _by_top_folder([name for name in files if is_image_name(name)])
    subfolders = [name for name in images if name]
    has_splits = _has_splits(images)
    if len(found) == 1 and _needs_table(images, has_splits, settings):
        return tables.read_tables({found[0]: TRAIN}, settings).listing(title, settings.group)
    if len(subfolders) == 1 and not has_splits and not found:
        # Unpacking an archive often leaves the data one level down.
        inner = folder / subfolders[0]
        if _tables_in(inner) or any("/" in name for name in images[subfolders[0]]):
            return read_folder(inner, settings)
    if len(subfolders) < 2 and not has_splits and (found or not subfolders):
        raise _no_layout(folder, found, files, bool(images))

    collection = Collection(folder)
    unlabelled = _collect(collection, images, has_splits)
    others = [name for name in files if "/" in name and not is_image_name(name)]
    for names, what in (
        (unlabelled, "outside any class folder"),
        (others, "not named as an image"),
    ):
        if names:
            note = f"Ignored {plural(len(names), 'file')} {what}: {some(names, 3)}."
            collection.warnings.append(note)
    if found:
        collection.warnings.append(
            f"The labels are the folders' names. To use {found[0].name}, pass it as --dataset."
        )
    return collection.listing(title, settings.group)


def _collect(collection: Collection, images: dict[str, list[str]], has_splits: bool) -> list[str]:
    """Add each image under its class and split. Return those that have none."""
    unlabelled = []
    for top, names in images.items():
        split = SPLIT_NAMES.get(top.lower()) if has_splits else TRAIN
        for name in names:
            path = f"{top}/{name}" if top else name
            label = name.rpartition("/")[0].partition("/")[0] if has_splits else top
            if split is None or not label:
                unlabelled.append(path)
            else:
                collection.add(path, sys.intern(label), split)
    return unlabelled


def _by_top_folder(names: list[str]) -> dict[str, list[str]]:
    """The rest of each path, under its first folder or under "" if it has none."""
    grouped = defaultdict(list)
    for name in names:
        top, _, rest = name.partition("/") if "/" in name else ("", "", name)
        grouped[top].append(rest)
    return dict(grouped)


def _has_splits(images: dict[str, list[str]]) -> bool:
    """Whether the top folders are splits. Beside bus/ and car/, train/ may well be a class."""
    tops = [top for top in images if top]
    if tops and all(top.lower() in SPLIT_NAMES for top in tops):
        return True
    return any(
        SPLIT_NAMES.get(top.lower()) == TRAIN and len(_by_top_folder(images[top]).keys() - {""}) > 1
        for top in tops
    )


def _needs_table(images: dict[str, list[str]], has_splits: bool, settings: DataSettings) -> bool:
    """Whether the labels must come from the folder's one table rather than from sub-folders."""
    if settings.label_column or settings.file_column:
        return True
    if has_splits:
        return not any("/" in name for names in images.values() for name in names)
    return len(images.keys() - {""}) < 2


def _tables_in(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in (".csv", ".tsv") and not is_junk(path.name)
    )


def _split_tables(found: list[Path]) -> dict[Path, int]:
    named = {
        path: SPLIT_NAMES[stem] for path in found if (stem := path.stem.lower()) in SPLIT_NAMES
    }
    if TRAIN not in named.values():
        return {}
    if len(set(named.values())) < len(named):
        raise InputError(
            f"Two tables name the same split ({some([path.name for path in named], 8)}). "
            "Keep one for each."
        )
    return dict(sorted(named.items(), key=lambda item: item[1]))


def _no_layout(folder: Path, found: list[Path], files: list[str], has_images: bool) -> InputError:
    candidates = [path.name for path in found] or [n for n in files if n.lower().endswith(".npz")]
    if candidates:
        return InputError(
            f"{folder} has no class folders. Pass the file to use as --dataset: {some(candidates)}."
        )
    return InputError(
        f"{folder} has {'no class folders' if has_images else 'no images'}. Put each class's "
        "images in a sub-folder, or list file names and labels in a CSV file."
    )
