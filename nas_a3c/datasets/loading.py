"""From a name, a path or arrays to a `Dataset`."""

import hashlib
import math
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nas_a3c.datasets import arrays, builtin, cache, checks, folders, npz, tables
from nas_a3c.datasets.build import build
from nas_a3c.datasets.dataset import Dataset
from nas_a3c.datasets.listing import TEST, TRAIN, Listing, Progress, Size
from nas_a3c.datasets.settings import MAX_SIDE, MIN_SIDE, DataSettings, parse_size
from nas_a3c.errors import InputError

Source = str | os.PathLike[str] | tuple[Any, Any]

CACHE_FORMAT = 1
"""Raise this whenever the same source and settings would give other files."""


def load(
    source: Source,
    settings: DataSettings,
    *,
    default_side: Callable[[int], int],
    progress: Progress | None = None,
) -> Dataset:
    """Decode and split `source`, or reuse the result of having done so.

    `default_side(number_of_images)` is the side of the square whose area the budget can bear.
    `progress(done, total)` counts the bytes of any download, then the images decoded.
    """
    progress = progress or (lambda done, total: None)
    asked = parse_size(settings.image_size) if settings.image_size else None
    if isinstance(source, str) and (name := _builtin_name(source)):
        return _load_builtin(name, asked, settings, progress)

    listing = _read(source, settings)
    checks.require_few_skipped(listing.skipped, len(listing.labels) + len(listing.skipped))
    checks.require_classes(listing, listing.splits)
    size = asked or shrink(_typical_size(listing), default_side(len(listing.labels)))
    return cache.fetch(
        _key(listing.stamp(), size, settings),
        lambda folder: build(folder, listing, size, settings.split_seed, progress),
    )


def shrink(size: Size, side: int) -> Size:
    """`size` with its aspect ratio, and about the area of a square of `side` if that is less."""
    scale = min(1, side / math.sqrt(math.prod(size)), MAX_SIDE / max(size))
    # Sides that halve evenly lose no border when a network downsamples them.
    step = 4 if scale < 1 and min(size) * scale >= 24 else 1
    height, width = (
        max(MIN_SIDE, min(length, step * round(length * scale / step))) for length in size
    )
    return height, width


def _load_builtin(
    name: str, asked: Size | None, settings: DataSettings, progress: Progress
) -> Dataset:
    if settings.group is not None:
        raise InputError(f"{name} has no columns or file names to group by. Leave out --group.")
    found = builtin.find(name, settings.data_dir, progress)

    def fill(folder: Path) -> None:
        listing = found.read()
        build(folder, listing, asked or _typical_size(listing), settings.split_seed, progress)

    dataset = cache.fetch(_key(found.stamp(), asked, settings), fill)
    return replace(dataset, download_seconds=found.download_seconds)


def _builtin_name(source: str) -> str | None:
    """An exact name beats a path of the same spelling. A loose one, like CIFAR-10, does not."""
    if source in builtin.NAMES:
        return source
    loose = source.lower().replace("-", "").replace("_", "")
    names = {name.replace("-", ""): name for name in builtin.NAMES}
    return names[loose] if loose in names and not Path(source).exists() else None


def _read(source: Source, settings: DataSettings) -> Listing:
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(source).expanduser(), settings)
    if not isinstance(source, tuple | list) or len(source) != 2:
        raise InputError("The data set must be a name, a path or a pair (images, labels).")
    if settings.group is not None:
        raise InputError("To group arrays, save them and an array of groups in an .npz file.")
    return arrays.read_pair(*source)


def _read_path(path: Path, settings: DataSettings) -> Listing:
    try:
        if path.is_dir():
            return folders.read_folder(path, settings)
        if not path.exists():
            raise InputError(
                f"'{path}' is not a file, a folder or a built-in set ({', '.join(builtin.NAMES)})."
            )
        if path.suffix.lower() == ".npz":
            return npz.read_npz(path, settings.group)
        if path.suffix.lower() in (".csv", ".tsv", ".tab", ".txt"):
            return tables.read_tables({path: TRAIN}, settings).listing(path.name, settings.group)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    raise InputError(
        f"{path} is not a folder or a .csv, .tsv or .npz file. "
        "Unpack an archive, or save a spreadsheet as CSV."
    )


def _typical_size(listing: Listing) -> Size:
    return listing.pixels.typical_size(np.flatnonzero(listing.splits != TEST))


def _key(stamp: str, size: Size | None, settings: DataSettings) -> str:
    facts = (CACHE_FORMAT, stamp, size, settings.split_seed)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]
