"""What finding returns: labelled images that are not yet decoded or split."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from nas_a3c.datasets.dataset import Skipped
from nas_a3c.datasets.settings import Task
from nas_a3c.datasets.spelling import loose
from nas_a3c.inputs import InputSpec, Range

Size = tuple[int, int]
"""A size is a height and a width."""
Progress = Callable[[int, int], None]

TRAIN, VALIDATION, TEST = range(3)
NO_GROUP = 0
BETWEEN_LABELS = "|"
"""This parts the labels of an input that has several."""
BLOCK_BYTES = 4 * 2**20
"""Pixels move in blocks of about this size, so that memory does not grow with the data."""


@dataclass(frozen=True)
class Block:
    """Consecutive images as (N, H, W, C): uint8 pictures or float32 values."""

    images: np.ndarray
    origins: np.ndarray | None = None
    """Each image's hash from before it was resized, or None if the images are as given."""
    unreadable: tuple[tuple[int, str], ...] = ()
    """The place in the block, and the reason, of each image that was left blank."""


class Pixels(Protocol):
    """A listing's images, in its order."""

    @property
    def channels(self) -> int | None:
        """The number of channels, or None if only the content tells whether images are grey."""

    @property
    def values(self) -> InputSpec | None:
        """The description of one input, or None if the inputs are pictures."""

    def typical_size(self, among: np.ndarray) -> Size:
        """Return the size of a typical one of the images at these indices."""

    def pixel_range(self, among: np.ndarray) -> Range | None:
        """Return the values to show as black and white, going by the images at these indices."""

    def blocks(self, size: Size, pixel_range: Range | None) -> Iterator[Block]: ...

    def stamp(self) -> str:
        """Return a value that changes when the images do."""


@dataclass(frozen=True)
class Targets:
    """The numbers or the flags that a model learns, where it does not learn one class."""

    names: tuple[str, ...]
    values: np.ndarray


@dataclass(frozen=True)
class Timeline:
    """Where windows lie in the recordings that they were cut from."""

    recordings: np.ndarray
    starts: np.ndarray
    length: int

    def overlapping(self, chosen: np.ndarray) -> np.ndarray:
        """Return a mask of the windows that share a step with one of those in the mask `chosen`."""
        times = self.recordings * (self.starts.max() + self.length) + self.starts
        theirs = np.sort(times[chosen])
        before = np.searchsorted(theirs, times - self.length, side="right")
        return np.searchsorted(theirs, times + self.length) > before


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What a reader has learned of its source, besides the inputs and their labels."""

    skipped: tuple[Skipped, ...] = ()
    """These inputs were meant to be used, and cannot be."""
    ignored: tuple[Skipped, ...] = ()
    """These files are no part of the labelled data."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    guesses_groups: bool = False
    """This is true if the groups were found in the files' names, unasked."""
    task: Task | None = None
    label_name: str | None = None
    label_names: tuple[str, ...] = ()
    """These are the titles of the label columns, if there are several of 0 and 1."""

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=self.notes + notes)

    def warning(self, *warnings: str) -> Self:
        return replace(self, warnings=self.warnings + warnings)


@dataclass(frozen=True)
class Listing(Findings):
    name: str
    pixels: Pixels
    names: Sequence[str]
    classes: tuple[str, ...]
    labels: np.ndarray
    splits: np.ndarray
    """Each input is in TRAIN, VALIDATION or TEST. Missing splits are later cut out of TRAIN."""
    groups: np.ndarray | None = None
    """A hash of each image's group, or NO_GROUP. A group must stay in one split."""
    mirror: bool | None = None
    targets: Targets | None = None
    """`tasks.interpreted` sets these, and the task unless the reader could tell it."""
    unnamed_columns: int = 0
    """How many columns of 0 and 1 the labels came in, if those have only their numbers as names."""
    timeline: Timeline | None = None
    inputs: InputSpec | None = None
    """If the inputs were cut from recordings, this says how a model is to cut others."""
    is_built_in: bool = False
    """A built-in set never grows, and its splits must stay as they are."""

    @property
    def noun(self) -> str:
        return "signal" if self.pixels.values else "image"

    def stamp(self) -> str:
        """Return a value that changes when anything that the listing stands for does."""
        digest = hashlib.sha256(self.pixels.stamp().encode())
        account = (self.skipped, self.ignored, self.notes, self.warnings)
        digest.update(ascii((self.name, self.classes, account)).encode())
        for name in self.names:
            digest.update(ascii(name).encode())
        for numbers in (self.labels, self.splits, self.groups):
            digest.update(b"-" if numbers is None else numbers.tobytes())
        if self.targets:
            digest.update(ascii(self.targets.names).encode() + self.targets.values.tobytes())
        return digest.hexdigest()


def encode_groups(keys: Sequence[str | None]) -> np.ndarray:
    """Number groups by their names alone, so that adding a group changes no other's number.

    A name in several spellings, such as 2 and 2.0, goes by the first in order.
    """
    spellings: dict[str, str] = {}
    numbers: dict[str | None, int] = {}
    for key in sorted(filter(None, set(keys))):
        name = spellings.setdefault(loose(key.strip("' ")), key)
        numbers[key] = as_number(hashlib.sha256(ascii(name).encode()).digest())
    return np.fromiter((numbers.get(key, NO_GROUP) for key in keys), np.uint64, len(keys))


def hash_each(images: np.ndarray) -> np.ndarray:
    digests = (hashlib.sha256(image.data).digest() for image in np.ascontiguousarray(images))
    return np.fromiter(map(as_number, digests), np.uint64, len(images))


def as_number(digest: bytes) -> int:
    return int.from_bytes(digest[:8], "little")


def block_length(image_bytes: int) -> int:
    return max(1, BLOCK_BYTES // image_bytes)


def some(items: Sequence[str], limit: int = 5, separator: str = ", ") -> str:
    """Join the first few items for a message, and count the rest."""
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return separator.join(items[:limit]) + rest
