"""From a name, a path or arrays to a `Dataset`."""

import hashlib
import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nas_a3c.datasets import builtin, cache, checks, find, in_memory, tasks
from nas_a3c.datasets.build import build
from nas_a3c.datasets.dataset import Dataset
from nas_a3c.datasets.decode.images import FilePixels
from nas_a3c.datasets.find.layout import Options
from nas_a3c.datasets.listing import TEST, Listing, Progress, Size
from nas_a3c.datasets.settings import CLASSIFICATION, MAX_SIDE, MAX_VALUES, MIN_SIDE, DataSettings
from nas_a3c.errors import InputError
from nas_a3c.inputs import LOG, InputSpec

Source = str | os.PathLike[str] | in_memory.Pair | in_memory.Arrays

CACHE_FORMAT = 8
"""Raise this whenever the same source and settings would give other files."""
_SAMPLE_SECONDS = 1.0
"""Decoding is timed for this long before its duration is predicted."""


def load(
    source: Source,
    settings: DataSettings,
    *,
    default_side: Callable[[int], int],
    progress: Progress | None = None,
    seconds: float | None = None,
    warn: Callable[[float], None] | None = None,
) -> Dataset:
    """Decode and split `source`, or reuse the result of having done so.

    `default_side(number_of_images)` is the side of the square whose area the budget can bear.
    `progress(done, total)` counts the bytes of any download, then the images decoded.
    `warn(expected_seconds)` is called once, and early, if decoding will take more than `seconds`.
    """
    progress = progress or (lambda done, total: None)
    decoding = _forecasting(progress, seconds, warn) if seconds is not None and warn else progress
    try:
        if name := builtin_name(source):
            return _load_builtin(name, settings, progress, decoding)

        listing = _find(source, Options.of(settings))
        _require_fitting_options(listing, settings)
        total = len(listing.labels) + len(listing.skipped)
        checks.require_few_skipped(listing.skipped, total, listing.noun)
        checks.require_classes(listing, listing.splits)
        size = _size(listing, settings.asked_size, default_side)
        key = _key(listing.stamp(), size, settings)
        found = cache.fetch(key, lambda folder: build(folder, listing, size, settings, decoding))
        photos = listing.pixels.tree if isinstance(listing.pixels, FilePixels) else None
        return replace(found, photos=photos)
    except MemoryError as error:
        raise InputError(
            "There is too little memory to read the data. Allow more, or give smaller images."
        ) from error


def listing_of(
    source: Source, settings: DataSettings, classes: Sequence[str], model: InputSpec
) -> Listing:
    """List a source for a trained model. A lone folder is a class if it is one of `classes`."""
    if name := builtin_name(source):
        return builtin.find(name, settings.data_dir, lambda done, total: None).read()
    return _find(source, Options.of(settings, classes, model))


class Preview(NamedTuple):
    holds_pictures: bool
    has_test_split: bool


def preview(source: Source, settings: DataSettings) -> Preview:
    """Tell what a source holds, without decoding any pictures."""
    if name := builtin_name(source):
        return Preview(True, has_test_split=name != "digits")
    listing = _find(source, Options.of(settings))
    return Preview(not listing.pixels.values, TEST in listing.splits)


def _forecasting(progress: Progress, seconds: float, warn: Callable[[float], None]) -> Progress:
    """Pass progress on, and warn once if at its pace decoding will take more than `seconds`."""
    started, warned = time.monotonic(), False

    def report(done: int, total: int) -> None:
        nonlocal started, warned
        progress(done, total)
        spent = time.monotonic() - started
        if not done:
            started = time.monotonic()
        elif not warned and spent > max(min(_SAMPLE_SECONDS, seconds), seconds * done / total):
            warned = True
            warn(spent * total / done)

    return report


def shrink(size: Size, side: int) -> Size:
    """Reduce `size` to about the area of a square of `side`, keeping its aspect ratio."""
    side = min(side, math.isqrt(MAX_VALUES // 3) - 16)  # Rounding adds a little.
    scale = min(1, side / math.sqrt(math.prod(size)), MAX_SIDE / max(size))
    # Sides that halve evenly lose no border when a network downsamples them.
    step = 4 if scale < 1 and min(size) * scale >= 24 else 1
    height, width = (max(MIN_SIDE, min(e, step * round(e * scale / step))) for e in size)
    return height, width


def _load_builtin(
    name: str, settings: DataSettings, fetching: Progress, decoding: Progress
) -> Dataset:
    if settings.kind == "signal":
        raise InputError(f"{name} holds pictures. Leave out --kind.")
    if settings.task not in (None, CLASSIFICATION):
        raise InputError(f"{name} has one class for each image. Leave out --task.")
    if settings.group_by:
        raise InputError(f"{name} has no columns or file names to group by. Leave out --group.")
    found, asked = builtin.find(name, settings.data_dir, fetching), settings.asked_size

    def fill(folder: Path) -> None:
        listing = found.read()
        build(folder, listing, asked or _typical_size(listing), settings, decoding)

    dataset = cache.fetch(_key(found.stamp, asked, settings), fill)
    return replace(dataset, download_seconds=found.download_seconds)


def builtin_name(source: Source) -> str | None:
    """The built-in set that is meant, if any. A path wins over a loose name, like CIFAR-10."""
    if not isinstance(source, str):
        return None
    if source in builtin.NAMES:
        return source
    loose = source.lower().replace("-", "").replace("_", "")
    names = {name.replace("-", ""): name for name in builtin.NAMES}
    return names[loose] if loose in names and not Path(source).exists() else None


def _require_fitting_options(listing: Listing, settings: DataSettings) -> None:
    source = listing.inputs and listing.inputs.source
    for name in ("window", "channels", "time_column", "stride"):
        is_for_logs = name in ("channels", "time_column")
        if getattr(settings, name) and (source != LOG if is_for_logs else not source):
            what = "sensor logs" if is_for_logs else "files of recordings"
            raise InputError(f"--{name.replace('_', '-')} is for {what}. Leave it out.")


def _find(source: Source, options: Options) -> Listing:
    if not isinstance(source, str | os.PathLike):
        listing = in_memory.read(in_memory.gather(source, {})[0], options)
    elif os.path.exists(path := Path(source).expanduser()):  # noqa: PTH110 (Path.exists may raise)
        listing = find.find(path, options)
    else:
        names = ", ".join(builtin.NAMES)
        raise InputError(f"'{path}' is not a file, a folder or a built-in set ({names}).")
    return tasks.interpreted(listing, options.task)


def _size(listing: Listing, asked: Size | None, default_side: Callable[[int], int]) -> Size:
    if not (values := listing.pixels.values):
        return asked or shrink(_typical_size(listing), default_side(len(listing.labels)))
    if asked:
        raise InputError(
            f"{listing.name} holds values of shape {values.shape}, not pictures, and values are "
            "never resized. Leave out --image-size, or add --kind picture."
        )
    return _typical_size(listing)


def _typical_size(listing: Listing) -> Size:
    return listing.pixels.typical_size(np.flatnonzero(listing.splits != TEST))


def _key(stamp: str, size: Size | None, settings: DataSettings) -> str:
    choices = (settings.split_seed, settings.group, settings.kind, settings.force, settings.rate)
    facts = (CACHE_FORMAT, stamp, size, choices)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]
