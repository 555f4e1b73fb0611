"""The account of a data set that `inspect` and `search` both print."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np

from nas_a3c.datasets.dataset import MANIFEST, SPLITS, Dataset, Split
from nas_a3c.datasets.decode.values import layout_of
from nas_a3c.datasets.listing import block_length, some
from nas_a3c.datasets.settings import MULTILABEL, REGRESSION
from nas_a3c.text import figure, plural

_SHOWN = 20


def describe(dataset: Dataset) -> list[str]:
    """Say how the data was understood, its counts, what was left out, and its warnings."""
    sizes = list(map(len, _splits(dataset)))
    lines = [
        f"Data: {dataset.name}, {_inputs(dataset, sum(sizes))}",
        *dataset.notes,
        "Split: {:,} train, {:,} validation, {:,} test".format(*sizes),
        _targets(dataset),
    ]
    if dataset.skipped:
        noun = "image" if dataset.inputs.is_picture else "file"
        lines.append(f"Skipped {plural(len(dataset.skipped), noun)}:")
        lines += [f"  {image.name}: {image.reason}" for image in dataset.skipped[:_SHOWN]]
    if len(dataset.skipped) > _SHOWN:
        lines.append(f"  and more; all are listed in {dataset.folder / MANIFEST}")
    return lines + [f"Warning: {warning}" for warning in (*dataset.caveats, *dataset.warnings)]


def account(dataset: Dataset) -> dict[str, Any]:
    """Describe a data set for programs, with nothing shortened."""
    counts = _counts(dataset)
    images = dict(zip(SPLITS, map(len, _splits(dataset)), strict=True))
    sample = dataset.train.images[: block_length(dataset.train.images[0].nbytes)]
    left_out = (*dataset.skipped, *dataset.ignored())
    return {
        "name": dataset.name,
        "kind": dataset.inputs.kind,
        "rate": dataset.inputs.rate,
        "channels": list(dataset.inputs.channel_names) or None,
        "stride": dataset.inputs.stride or None,
        "task": dataset.task,
        "groups": dataset.groups,
        "classes": list(dataset.classes),
        "input_shape": list(dataset.input_shape),
        "dtype": dataset.inputs.dtype,
        "grid": list(dataset.inputs.grid),
        "channels_first": dataset.inputs.channels_first,
        "pixel_range": dataset.inputs.pixel_range,
        "levels": len(np.unique(sample)),
        "images": images | {"skipped": len(dataset.skipped)},
        "counts": {
            name: dict(zip(SPLITS, own, strict=True))
            for name, own in zip(dataset.classes, counts.T.tolist(), strict=False)
        },
        "notes": list(dataset.notes),
        "warnings": [*dataset.caveats, *dataset.warnings],
        "left_out": [{"file": each.name, "reason": each.reason} for each in left_out],
    }


def members(dataset: Dataset) -> Iterator[tuple[str, str, str]]:
    """Yield each input's name, label and split."""
    for title, split in zip(SPLITS, _splits(dataset), strict=True):
        pairs = zip(split.names, split.labels, strict=True)
        for name, label in sorted(pairs, key=lambda pair: (len(pair[0]), pair[0])):
            yield name, _in_words(dataset, label), title


def _in_words(dataset: Dataset, label: Any) -> str:
    if dataset.task == MULTILABEL:
        return ";".join(compress(dataset.classes, label))
    return f"{label:.12g}" if dataset.task == REGRESSION else dataset.classes[label]


def _targets(dataset: Dataset) -> str:
    if dataset.task == REGRESSION:
        own = (f"{figure(e.labels.min())} to {figure(e.labels.max())}" for e in _splits(dataset))
        return f"To predict: a number, '{dataset.classes[0]}' ({' / '.join(own)})"
    classes = [
        f"{name} ({'/'.join(f'{count:,}' for count in own)})"
        for name, own in zip(dataset.classes, _counts(dataset).T, strict=True)
    ]
    title = "Labels, any number to an input" if dataset.task == MULTILABEL else "Classes"
    return f"{title} ({len(classes):,}): {some(classes, _SHOWN)}"


def _inputs(dataset: Dataset, count: int) -> str:
    if dataset.inputs.source:
        steps, channels = dataset.input_shape
        return f"{count:,} signals of {steps:,} steps and {plural(channels, 'channel')}"
    if not dataset.inputs.is_picture:
        return f"{count:,} signals of shape {dataset.input_shape}: {layout_of(dataset.inputs)}"
    height, width, channels = dataset.input_shape
    text = f"{count:,} images at {height} x {width}, {'grey' if channels == 1 else 'colour'}"
    if dataset.inputs.pixel_range in (None, (0, 255)):
        return text
    return "{}, with {:g} to {:g} as black to white".format(text, *dataset.inputs.pixel_range or ())


def _splits(dataset: Dataset) -> tuple[Split, ...]:
    return dataset.train, dataset.validation, dataset.test


def _counts(dataset: Dataset) -> np.ndarray:
    """Count the inputs of each class, in a row for each split."""
    if dataset.task == REGRESSION:
        return np.zeros((len(SPLITS), 0), int)
    if dataset.task == MULTILABEL:
        return np.array([split.labels.sum(axis=0, dtype=int) for split in _splits(dataset)])
    classes = len(dataset.classes)
    return np.array([np.bincount(split.labels, minlength=classes) for split in _splits(dataset)])
