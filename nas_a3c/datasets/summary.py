"""What was found in the data, in words."""

import numpy as np

from nas_a3c.datasets.dataset import Dataset
from nas_a3c.datasets.listing import some
from nas_a3c.text import plural

_CLASSES_SHOWN = 20
_SKIPPED_SHOWN = 20


def describe(dataset: Dataset) -> list[str]:
    """The lines printed before a search, the data's warnings included."""
    splits = (dataset.train, dataset.validation, dataset.test)
    counts = np.bincount(np.concatenate([split.labels for split in splits]))
    classes = [f"{name} ({count:,})" for name, count in zip(dataset.classes, counts, strict=True)]
    height, width, channels = dataset.input_shape
    lines = [
        f"Data: {dataset.name}, {sum(map(len, splits)):,} images at {height} x {width}, "
        f"{'grey' if channels == 1 else 'colour'}",
        f"Classes ({len(classes):,}): {some(classes, _CLASSES_SHOWN)}",
        "Split: {:,} train, {:,} validation, {:,} test".format(*map(len, splits)),
    ]
    if dataset.skipped:
        lines.append(f"Skipped {plural(len(dataset.skipped), 'image')}:")
        lines += [f"  {image.name}: {image.reason}" for image in dataset.skipped[:_SKIPPED_SHOWN]]
    if len(dataset.skipped) > _SKIPPED_SHOWN:
        lines.append(f"  and more; all are listed in {dataset.folder / 'dataset.json'}")
    return lines + [f"Warning: {warning}" for warning in dataset.warnings]
