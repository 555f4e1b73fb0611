"""Blocks that never learn, with the weights that a sample of their inputs gives them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nas_a3c.evaluator.builder import assemble
from nas_a3c.frameworks import keras
from nas_a3c.layers.blocks import Block, Section

SAMPLE_VALUES = 2**17
"""Weights are fitted to a sample of about this many values."""


@dataclass(frozen=True, eq=False)
class FittedBlock:
    """A fixed block with its weights and the sample that they were fitted to. It runs eagerly."""

    model: keras.Model
    weights: list[np.ndarray]
    inputs: np.ndarray

    @cached_property
    def sample(self) -> np.ndarray:
        """The block's outputs on its sample, which the next block is fitted to."""
        return keras.ops.convert_to_numpy(self.model(self.inputs, training=False))

    @property
    def nbytes(self) -> int:
        return self.inputs.nbytes + 2 * sum(each.nbytes for each in self.weights) + 200_000


def leading_sample(images: np.ndarray) -> np.ndarray:
    return images[: max(8, SAMPLE_VALUES // images[0].size)]


def fit_block(block: Block, sample: np.ndarray, seed: int) -> FittedBlock:
    """Build a block and fit its weights. The seed, its options and the shape settle all chance."""
    sample, weights = np.asarray(sample, np.float32), []
    model = assemble([Section("", block)], sample.shape[1:]).model
    if hasattr(block, "weights"):
        own = zlib.crc32(f"{block}{sample.shape[1:]}".encode())
        weights = [
            e.astype(np.float32) for e in block.weights(sample, np.random.default_rng([seed, own]))
        ]
        model.set_weights(weights)
    return FittedBlock(model, weights, sample)


def fit_in_turn(blocks: Sequence[Block], sample: np.ndarray, seed: int) -> list[np.ndarray]:
    found: list[np.ndarray] = []
    for block in blocks:
        fitted = fit_block(block, sample, seed)
        found, sample = found + fitted.weights, fitted.sample
    return found
