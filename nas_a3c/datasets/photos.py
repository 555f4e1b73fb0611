"""Images that are files: listing them with their labels, and decoding them in parallel."""

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nas_a3c.datasets.dataset import Skipped
from nas_a3c.datasets.images import UnreadableImage, image_size, read_image
from nas_a3c.datasets.listing import (
    Block,
    Listing,
    Size,
    block_length,
    encode_labels,
    stamp_files,
)
from nas_a3c.datasets.settings import MIN_SIDE
from nas_a3c.errors import InputError
from nas_a3c.text import plural

_SURVEYED = 200
_LONGEST_BLOCK = 128
"""Keeps the progress bar moving when large photos are decoded to a small size."""
_MOST_THREADS = 8
"""Each holds a whole photo, and more would mostly wait for the interpreter's lock."""


@dataclass
class Collection:
    """Labelled files, gathered one by one."""

    root: Path
    names: list[str] = field(default_factory=list)
    """Paths relative to the root."""
    labels: list[str] = field(default_factory=list)
    splits: list[int] = field(default_factory=list)
    groups: list[str | None] = field(default_factory=list)
    """From a column. Empty if there is none."""
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, name: str, label: str, split: int) -> None:
        self.names.append(name)
        self.labels.append(label)
        self.splits.append(split)

    def listing(self, title: str, group: str | None) -> Listing:
        groups, notes = None, list(self.warnings)
        if group is not None and self.names:
            keys = self.groups or _groups_from_names(self.names, group)
            groups = _numbered(keys)
            if loose := keys.count(None):
                notes.append(f"--group gives no group to {plural(loose, 'image')}.")
        return Listing(
            title,
            FilePixels(self.root.resolve(), self.names),
            self.names,
            *encode_labels(self.labels),
            np.array(self.splits, np.int8),
            groups,
            tuple(self.skipped),
            tuple(notes),
        )


@dataclass(frozen=True)
class FilePixels:
    root: Path
    names: Sequence[str]
    channels: None = None

    def stamp(self) -> str:
        return stamp_files(self.root / name for name in self.names)

    def typical_size(self, among: np.ndarray) -> Size:
        """The size with the median area and the median aspect ratio of a sample."""
        sizes = []
        with _quiet_pillow():
            for index in among[:: math.ceil(len(among) / _SURVEYED)]:
                with suppress(UnreadableImage):  # Decoding reports it.
                    sizes.append(image_size(self.root / self.names[index]))
        heights, widths = np.array(sizes or [(MIN_SIDE, MIN_SIDE)]).T
        area, ratio = np.median(heights * widths), np.median(heights / widths)
        # A mix of upright and sideways photos distorts least as squares.
        if min(np.mean(heights > widths), np.mean(heights < widths)) > 1 / 3:
            ratio = 1
        return round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))

    def blocks(self, size: Size) -> Iterator[Block]:
        """Threads suffice, because Pillow decodes and resizes outside the interpreter's lock."""
        from joblib import cpu_count  # Unlike os.cpu_count, it heeds a container's limit.

        shape = (*size, 3)
        length = min(_LONGEST_BLOCK, block_length(math.prod(shape)))
        pool = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
        try:
            for start in range(0, len(self.names), length):
                paths = [self.root / name for name in self.names[start : start + length]]
                with _quiet_pillow():
                    block = _decode(paths, shape, pool)
                yield block
        finally:
            pool.shutdown(cancel_futures=True)  # Ctrl-C need not wait for the rest of a block.


def _decode(paths: list[Path], shape: tuple[int, ...], pool: ThreadPoolExecutor) -> Block:
    images = np.zeros((len(paths), *shape), np.uint8)
    unreadable = []
    for place, job in enumerate([pool.submit(read_image, path, shape) for path in paths]):
        try:
            images[place] = job.result()
        except UnreadableImage as error:
            unreadable.append((place, error.reason))
    return Block(images, tuple(unreadable))


@contextmanager
def _quiet_pillow() -> Iterator[None]:
    """Pillow warns of odd metadata and of large photos, neither of which harms the pixels."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def _groups_from_names(names: Sequence[str], pattern: str) -> list[str | None]:
    advice = (
        "Give a column's name, or a regular expression for the part that names share, "
        "such as '^(.+)_' for coin7_front.jpg and coin7_back.jpg."
    )
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise InputError(f"--group '{pattern}' is not understood ({error}). {advice}") from error
    matches = (search(name if "/" in pattern else name.rpartition("/")[2]) for name in names)
    keys = [match and repr(match.groups() or match[0]) for match in matches]
    if not any(keys):
        raise InputError(f"--group '{pattern}' matches no name, such as {names[0]}. {advice}")
    return keys


def _numbered(keys: Sequence[str | None]) -> np.ndarray:
    """An image without a key is a group of its own."""
    first: dict[str, int] = {}
    return np.array([first.setdefault(key, at) if key else at for at, key in enumerate(keys)])
