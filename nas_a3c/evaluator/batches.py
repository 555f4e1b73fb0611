"""Shuffled, augmented batches, gathered where the data lies."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nas_a3c.evaluator.jobs import Recipe


def batches(
    inputs: Any, labels: np.ndarray, recipe: Recipe, rng: np.random.Generator, ops: Any = np
) -> Iterator[tuple[Any, np.ndarray]]:
    """Endless batches, all of one size. For `inputs` on a device, `ops` is `keras.ops`."""
    size = min(recipe.batch, len(labels))
    flipped = rng.random(len(labels)) < 0.5
    while True:
        # Flips alternate by epoch, so two epochs show every image both ways (Jordan, 2024).
        flipped = ~flipped
        order = rng.permutation(len(labels))
        for start in range(0, len(order) - size + 1, size):
            chosen = np.sort(order[start : start + size])
            batch = ops.take(inputs, chosen, axis=0)
            if recipe.flip or recipe.shift:
                shifts = rng.integers(-recipe.shift, recipe.shift + 1, (2, size, 1))
                batch = _move(batch, shifts, flipped[chosen] & recipe.flip, ops)
            yield batch, labels[chosen]


def _move(images: Any, shifts: np.ndarray, flips: np.ndarray, ops: Any) -> Any:
    """Shift and mirror each image in a single gather of pixels. Edges are repeated."""
    count, height, width, channels = images.shape
    rows = np.clip(np.arange(height) + shifts[0], 0, height - 1)
    columns = np.clip(np.arange(width) + shifts[1], 0, width - 1)
    columns = np.where(flips[:, None], width - 1 - columns, columns)
    row_starts = (np.arange(count)[:, None] * height + rows) * width
    pixels = ops.add(row_starts[:, :, None], columns[:, None, :])
    return ops.take(ops.reshape(images, (-1, channels)), pixels, axis=0)
