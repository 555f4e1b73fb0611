"""Shuffled, augmented batches: which inputs each takes, and how it changes them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nas_a3c.evaluator.augmentation import Augmentation, Draws
from nas_a3c.layers.cost import Shape
from nas_a3c.targets.target import Encoding


@dataclass(frozen=True)
class Batch:
    chosen: np.ndarray
    labels: np.ndarray
    augment: Augmentation
    draws: Draws

    def inputs(self, data: np.ndarray) -> np.ndarray:
        return self.augment.apply(np.take(data, self.chosen, axis=0), self.draws)

    @property
    def shares(self) -> np.ndarray:
        """The share of each input that is its own. The rest is a patch of the input before it."""
        return 1 - self.draws.patch_rows.mean(axis=1) * self.draws.patch_columns.mean(axis=1)

    def targets(self, encoding: Encoding) -> np.ndarray:
        own, shares = encoding(self.labels), self.shares.astype(np.float32)[:, None]
        return shares * own + (1 - shares) * np.roll(own, 1, axis=0)


def batches(
    shape: Shape, labels: np.ndarray, size: int, augment: Augmentation, seed: int, step: int = 0
) -> Iterator[Batch]:
    """Yield the seed's endless stream of batches, from batch number `step` on."""
    per_epoch = len(labels) // size
    parity = np.random.default_rng(seed).integers(2, size=len(labels))
    for epoch in itertools.count(step // per_epoch):
        order = np.random.default_rng([seed, epoch, 1]).permutation(len(labels))
        for number in range(max(0, step - epoch * per_epoch), per_epoch):
            rng = np.random.default_rng([seed, epoch, 2, number])
            chosen = order[number * size : (number + 1) * size]
            # Flips alternate by epoch, so two epochs show every image both ways (Jordan, 2024).
            odd = (parity[chosen] + epoch) % 2 == 1
            draws = augment.draw(shape, odd, rng)
            yield Batch(chosen.astype(np.int32), labels[chosen], augment, draws)
