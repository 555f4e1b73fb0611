"""Checking inputs and labels that are given as arrays, and listing them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from nas_a3c.datasets import checks
from nas_a3c.datasets.dataset import Names
from nas_a3c.datasets.decode import pictures
from nas_a3c.datasets.decode.stacks import Stack, survey
from nas_a3c.datasets.decode.values import ArrayValues, signal_spec
from nas_a3c.datasets.listing import BETWEEN_LABELS, Listing, Pixels
from nas_a3c.datasets.settings import CLASSIFICATION, MULTILABEL, DataSettings, Task
from nas_a3c.datasets.spelling import encode_labels, is_missing, missing_labels, whole_numbers
from nas_a3c.errors import InputError


@dataclass(frozen=True)
class Part:
    """The inputs and labels of one split."""

    images: Stack
    labels: np.ndarray
    title: str = "images"

    @property
    def count(self) -> int:
        return math.prod(self.images.shape[:1])


def list_parts(
    name: str, parts: Mapping[int, Part], settings: DataSettings, names: Sequence[str] = ()
) -> Listing:
    """Check each split's arrays and list them, training first. `names` title the label columns."""
    given = [_as_rows(part.labels, part.count) for part in parts.values()]
    names = _label_names(given, names, settings.task)
    labels, widths = list[str](), {}
    for part, rows in zip(parts.values(), given, strict=True):
        _check_images(part)
        labels += _label_words(rows, part.title, names)
        if len(rows) != part.count:
            raise InputError(
                f"There are {part.count:,} {part.title} but {len(rows):,} labels. Give one each."
            )
        if rows.ndim == 2:
            widths[rows.shape[1]] = part.title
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
    lengths = [part.count for part in parts.values()]
    indices = np.concatenate(list(map(np.arange, lengths))).astype(f"S{len(str(max(lengths)))}")
    splits = np.repeat(np.array(list(parts), np.int8), lengths)
    splits[[not label for label in labels]] = checks.LEFT_OUT
    whole, stand_in = whole_numbers(set(labels)), max(labels)
    classes, numbers = encode_labels([whole.get(label, label) or stand_in for label in labels])
    listing = Listing(name, _pixels(stacks, settings), Names(indices), classes, numbers, splits)
    task: Task | None = MULTILABEL if names else CLASSIFICATION if widths else None
    unnamed = max(widths, default=0) if names == list(map(str, range(len(names)))) else 0
    return replace(listing, task=task, label_names=tuple(names), unnamed_columns=unnamed)


def group_ids(values: np.ndarray) -> list[str | None]:
    """Return each input's group as text, or None where its id is missing."""
    values = np.char.decode(values, "latin-1") if values.dtype.kind == "S" else values
    return [None if is_missing(str(value)) else repr(value) for value in values.ravel().tolist()]


def _label_names(labels: list[np.ndarray], given: Sequence[str], task: Task | None) -> list[str]:
    """Name the labels if inputs may have several. Rows with a single 1 each are classes."""
    if not all(map(_are_flags, labels)):
        return []
    if task != MULTILABEL and all((each.sum(axis=1) == 1).all() for each in labels):
        return []
    count = labels[0].shape[1]
    names = given if len(set(given)) == len(given) == count else map(str, range(count))
    return [" ".join(each.replace(BETWEEN_LABELS, "/").split()) for each in names]


def _pixels(stacks: Mapping[str, Stack], settings: DataSettings) -> Pixels:
    """Read the arrays as pictures or as values. The training split decides which."""
    first, training = next(iter(stacks.items()))
    if not pictures.has_picture_shape(training.shape):  # Refused before any of it is read.
        checks.require_bearable(training.shape[1:], is_picture=False, force=settings.force)
    samples = {title: survey(stack, title) for title, stack in stacks.items()}
    if pictures.are_pictures(training, samples[first], settings.kind):
        return pictures.as_pictures(stacks, samples)
    return ArrayValues(tuple(stacks.values()), signal_spec(training))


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


def _as_rows(labels: np.ndarray, count: int) -> np.ndarray:
    """Give each of `count` inputs a label or a row of flags. MATLAB saves them transposed."""
    if labels.size == count:
        return labels.ravel()
    return labels.T if labels.ndim == 2 and len(labels) != count == labels.shape[1] else labels


def _label_words(labels: np.ndarray, title: str, names: Sequence[str] = ()) -> list[str]:
    """Each input's label as text, and empty for NaN. Rows of 0 and 1 become lists of `names`."""
    if labels.ndim == 2 and names:
        return [BETWEEN_LABELS + BETWEEN_LABELS.join(compress(names, row)) for row in labels]
    if labels.ndim == 2 and _are_flags(labels):
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise InputError(
            f"The labels of the {title} have shape {labels.shape}, and are not all 0 or 1. "
            "Give each input one class, one number, or a 0 or 1 for each label."
        )
    distinct, places = np.unique(labels, return_inverse=True)
    words = list(map(_word, distinct))
    if missing := sorted(missing_labels(set(words) - {""})):
        raise InputError(
            f"Some of the {title} have the label '{missing[0]}', which marks a missing one. "
            "Remove them, or rename the class if it is one."
        )
    return [words[place] for place in places.tolist()]


def _are_flags(labels: np.ndarray) -> bool:
    return labels.ndim == 2 and labels.dtype.kind in "buif" and bool(np.isin(labels, (0, 1)).all())


def _word(label: np.generic) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    if isinstance(label, np.floating):
        return np.format_float_positional(label, trim="-") if np.isfinite(label) else ""
    if str(label).strip() == "":
        raise InputError("A label is empty. Give every input a name or a number.")
    return str(label)
