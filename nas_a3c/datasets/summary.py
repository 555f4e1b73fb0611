"""The account of a data set that `inspect` and `search` both print."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nas_a3c.datasets.dataset import MANIFEST, SPLITS, Dataset, Split
from nas_a3c.datasets.listing import block_length, some
from nas_a3c.datasets.values import layout_of
from nas_a3c.text import plural

_CLASSES_SHOWN = 20
_SKIPPED_SHOWN = 20


def describe(dataset: Dataset) -> list[str]:
    """How the data was understood, its counts, what was left out, and its warnings."""
    counts = _counts(dataset)
    classes = [
        f"{name} ({'/'.join(f'{count:,}' for count in own)})"
        for name, own in zip(dataset.classes, counts.T, strict=True)
    ]
    lines = [
        f"Data: {dataset.name}, {_inputs(dataset, int(counts.sum()))}",
        *dataset.notes,
        "Split: {:,} train, {:,} validation, {:,} test".format(*counts.sum(axis=1)),
        f"Classes ({len(classes):,}): {some(classes, _CLASSES_SHOWN)}",
    ]
    if dataset.skipped:
        lines.append(f"Skipped {plural(len(dataset.skipped), 'image')}:")
        lines += [f"  {image.name}: {image.reason}" for image in dataset.skipped[:_SKIPPED_SHOWN]]
    if len(dataset.skipped) > _SKIPPED_SHOWN:
        lines.append(f"  and more; all are listed in {dataset.folder / MANIFEST}")
    return lines + [f"Warning: {warning}" for warning in (*dataset.caveats, *dataset.warnings)]


def account(dataset: Dataset) -> dict[str, Any]:
    """The same for programs, with nothing shortened."""
    counts = _counts(dataset)
    images = dict(zip(SPLITS, counts.sum(axis=1).tolist(), strict=True))
    sample = dataset.train.images[: block_length(dataset.train.images[0].nbytes)]
    left_out = (*dataset.skipped, *dataset.ignored())
    return {
        "name": dataset.name,
        "kind": dataset.inputs.kind,
        "groups": dataset.groups,
        "classes": list(dataset.classes),
        "input_shape": list(dataset.input_shape),
        "dtype": dataset.inputs.dtype,
        "grid": list(dataset.inputs.grid),
        "channels_first": dataset.channels_first,
        "pixel_range": dataset.pixel_range,
        "levels": len(np.unique(sample)),
        "images": images | {"skipped": len(dataset.skipped)},
        "counts": {
            name: dict(zip(SPLITS, own, strict=True))
            for name, own in zip(dataset.classes, counts.T.tolist(), strict=True)
        },
        "notes": list(dataset.notes),
        "warnings": [*dataset.caveats, *dataset.warnings],
        "left_out": [{"file": each.name, "reason": each.reason} for each in left_out],
    }


def members(dataset: Dataset) -> Iterator[tuple[str, str, str]]:
    """Each image's name, label and split."""
    for title, split in zip(SPLITS, _splits(dataset), strict=True):
        pairs = zip(split.names, split.labels, strict=True)
        for name, label in sorted(pairs, key=lambda pair: (len(pair[0]), pair[0])):
            yield name, dataset.classes[label], title


def _inputs(dataset: Dataset, count: int) -> str:
    if not dataset.inputs.is_picture:
        return f"{count:,} signals of shape {dataset.input_shape}: {layout_of(dataset.inputs)}"
    height, width, channels = dataset.input_shape
    text = f"{count:,} images at {height} x {width}, {'grey' if channels == 1 else 'colour'}"
    if dataset.pixel_range in (None, (0, 255)):
        return text
    return "{}, with {:g} to {:g} as black to white".format(text, *dataset.pixel_range or ())


def _splits(dataset: Dataset) -> tuple[Split, ...]:
    return dataset.train, dataset.validation, dataset.test


def _counts(dataset: Dataset) -> np.ndarray:
    """By split and class."""
    classes = len(dataset.classes)
    return np.array([np.bincount(split.labels, minlength=classes) for split in _splits(dataset)])
