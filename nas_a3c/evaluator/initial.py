"""The weights that a training starts from."""

from collections.abc import Sequence

import numpy as np

from nas_a3c.evaluator.builder import Weights, assemble, section_of
from nas_a3c.evaluator.fitting import fit_in_turn, leading_sample
from nas_a3c.frameworks import keras
from nas_a3c.layers.blocks import Section
from nas_a3c.layers.ends import Chain, Whitening
from nas_a3c.space.network import FRONT

STEM_KERNEL, STEM_BIAS = "stem/Conv2D.kernel", "stem/Conv2D.bias"
PATCHES = 100_000
MOST_VALUES = 20_000_000
"""The most values in the sample that patches are taken from."""
WHITENING_FLOOR = 2e-3
"""This is added to each variance, so that noise is not blown up and constant images work."""


def whitening_weights(stem: Whitening, sample: np.ndarray) -> Weights:
    """Find filters that give the main directions of the sample's patches unit variance."""
    shape, (rows, columns) = sample.shape[1:], stem.patch(sample.shape[1:])
    windows = np.lib.stride_tricks.sliding_window_view(sample, (rows, columns), axis=(1, 2))
    patches = np.moveaxis(windows[:, :: stem.stride, :: stem.stride], 3, -1)
    patches = patches.reshape(-1, rows * columns * shape[-1])
    variances, directions = np.linalg.eigh(np.cov(patches, rowvar=False, bias=True))
    kept = stem.width(shape) // 2
    filters = (directions / np.sqrt(np.maximum(variances, 0) + WHITENING_FLOOR))[:, -kept:]
    filters = np.hstack([filters, -filters])
    return {
        STEM_KERNEL: filters.reshape(rows, columns, shape[-1], -1).astype(np.float32),
        STEM_BIAS: (-patches.mean(axis=0) @ filters).astype(np.float32),
    }


def near_identity(weight: np.ndarray) -> np.ndarray:
    """Make a convolution's first filters pass their input on. Leave other weights as they are."""
    if weight.ndim != 4 or weight.shape[3] < weight.shape[2]:
        return weight
    rows, columns, inputs, _ = weight.shape
    kernel = weight.copy()
    kernel[..., :inputs] *= 0.1
    kernel[rows // 2, columns // 2, :, :inputs] += np.eye(inputs, dtype=kernel.dtype)
    return kernel


def with_stem(inherited: Weights, sections: Sequence[Section], images: np.ndarray) -> Weights:
    """Add the weights that the data gives a front end or a whitening stem, unless inherited."""
    chain = sections[0].block
    if sections[0].name == FRONT and isinstance(chain, Chain):
        names = assemble(sections[:1], images.shape[1:]).variables
        fitted = fit_in_turn(chain.blocks, leading_sample(images), seed=0)
        return dict(zip(names, fitted, strict=True)) | inherited
    if "stem" in map(section_of, inherited) or not isinstance(chain, Chain):
        return inherited
    *before, stem = chain.blocks
    if not isinstance(stem, Whitening):
        return inherited
    _, rows, columns, _ = images.shape
    wanted = min(PATCHES * stem.stride**2 // (rows * columns), MOST_VALUES // images[0].size)
    sample = images[: max(1, wanted)].astype(np.float32)
    scaled = assemble([Section("", Chain(tuple(before)))], images.shape[1:]).model(sample)
    scaled = keras.ops.convert_to_numpy(keras.ops.cast(scaled, "float32"))
    return inherited | whitening_weights(stem, scaled.astype(float))


def starting_weights(fresh: Weights, inherited: Weights) -> Weights:
    """Take the inherited weights of each section that has any, and new ones for the others."""
    sections = set(map(section_of, inherited))
    weights = {}
    for name, weight in fresh.items():
        if section_of(name) not in sections:
            weights[name] = near_identity(weight)
        elif name in inherited and inherited[name].shape == weight.shape:
            weights[name] = inherited[name]
        else:
            raise ValueError(f"The inherited weights have no {name} of the shape {weight.shape}.")
    return weights
