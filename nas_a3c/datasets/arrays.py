"""Checking inputs and labels that are given as arrays, and listing them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import overload

import numpy as np

from nas_a3c.datasets import checks
from nas_a3c.datasets.array_labels import are_flags, as_rows, label_words
from nas_a3c.datasets.decode import kinds, pictures
from nas_a3c.datasets.decode.stacks import Stack, survey
from nas_a3c.datasets.decode.values import ArrayValues
from nas_a3c.datasets.listing import BETWEEN_LABELS, Listing, Pixels, encode_labels
from nas_a3c.datasets.settings import CLASSIFICATION, MULTILABEL, DataSettings, Task
from nas_a3c.datasets.spelling import is_missing, whole_numbers
from nas_a3c.errors import InputError


@dataclass(frozen=True)
class Part:
    """The images and labels of one split."""

    images: Stack
    labels: np.ndarray
    title: str = "images"


def list_parts(
    name: str, parts: Mapping[int, Part], settings: DataSettings, names: Sequence[str] = ()
) -> Listing:
    """Check the arrays of each split, and list them one after another, training first.

    `names` are those of the labels' columns, if it has any.
    """
    given = [as_rows(part.labels, math.prod(part.images.shape[:1])) for part in parts.values()]
    names = _label_names(given, names, settings)
    labels: list[str] = []
    widths = {}
    for part, rows in zip(parts.values(), given, strict=True):
        _check_images(part)
        words = label_words(rows, part.title, names)
        if rows.ndim == 2:
            widths[rows.shape[1]] = part.title
        if len(words) != part.images.shape[0]:
            raise InputError(
                f"There are {part.images.shape[0]:,} {part.title} but {len(words):,} labels. "
                "Give one label for each."
            )
        labels += words
    if len(widths) > 1:
        listed = " and ".join(f"{width} for the {title}" for width, title in widths.items())
        raise InputError(
            f"The labels differ in their number of columns: {listed}. Encode all splits "
            "together, or give each label as a name or a number."
        )
    if len({part.images.shape[1:] for part in parts.values()}) > 1:
        shapes = ", ".join(f"{part.title} {part.images.shape[1:]}" for part in parts.values())
        raise InputError(f"The splits differ in shape: {shapes}. Give all images one shape.")
    stacks = {part.title: part.images for part in parts.values()}
    lengths = [part.images.shape[0] for part in parts.values()]
    indices = np.concatenate([np.arange(length, dtype=np.int32) for length in lengths])
    splits = np.repeat(np.array(list(parts), np.int8), lengths)
    splits[[not label for label in labels]] = checks.LEFT_OUT
    whole, stand_in = whole_numbers(set(labels)), max(labels)
    classes, numbers = encode_labels([whole.get(label, label) or stand_in for label in labels])
    listing = Listing(name, _pixels(stacks, settings), _Numbers(indices), classes, numbers, splits)
    task: Task | None = MULTILABEL if names else CLASSIFICATION if widths else None
    return replace(listing, task=task, label_names=tuple(names))


def group_ids(values: np.ndarray) -> list[str | None]:
    """Each input's group as text, or None where its id is missing."""
    values = np.char.decode(values, "latin-1") if values.dtype.kind == "S" else values
    return [None if is_missing(str(value)) else repr(value) for value in values.ravel().tolist()]


def _label_names(
    labels: list[np.ndarray], given: Sequence[str], settings: DataSettings
) -> list[str]:
    """Empty unless inputs may have several labels. Rows with a single 1 each are classes."""
    if not all(map(are_flags, labels)):
        return []
    if settings.task != MULTILABEL and all((each.sum(axis=1) == 1).all() for each in labels):
        return []
    count = labels[0].shape[1]
    names = given if len(set(given)) == len(given) == count else map(str, range(count))
    return [" ".join(each.replace(BETWEEN_LABELS, "/").split()) for each in names]


def _pixels(stacks: Mapping[str, Stack], settings: DataSettings) -> Pixels:
    """The training split decides whether they are pictures or values."""
    first, training = next(iter(stacks.items()))
    if not pictures.has_picture_shape(training.shape):  # Refused before any of it is read.
        checks.require_bearable(training.shape[1:], is_picture=False, force=settings.force)
    samples = {title: survey(stack, title) for title, stack in stacks.items()}
    if kinds.are_pictures(training, samples[first], settings.kind):
        return pictures.as_pictures(stacks, samples)
    return ArrayValues(tuple(stacks.values()), kinds.signal_spec(training))


def _check_images(part: Part) -> None:
    shape, dtype = part.images.shape, part.images.dtype
    if dtype.kind not in "buif":
        raise InputError(f"The {part.title} are of type {dtype}. Give one array of numbers.")
    if 0 in shape:
        raise InputError(f"There are no {part.title}: the array is empty.")
    if len(shape) not in (2, 3, 4):
        raise InputError(
            f"The {part.title} have shape {shape}. Reshape them to (N, steps), "
            "(N, steps, channels), (N, height, width) or (N, height, width, channels)."
        )


class _Numbers(Sequence[str]):
    """Indices as names, without a string in memory for each."""

    def __init__(self, numbers: np.ndarray) -> None:
        self._numbers = numbers

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> "_Numbers": ...
    def __getitem__(self, index: int | slice) -> "str | _Numbers":
        picked = self._numbers[index]
        return _Numbers(picked) if isinstance(index, slice) else str(picked)
