"""Layers that never learn, and the poolings that make a branch's features of a sequence.

Seeded kernels, with the share of their outputs above a bias, are ROCKET's idea (Dempster,
Petitjean and Webb, 2020). Biases from the data's own quantiles are MiniRocket's (2021).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nas_a3c.layers import cost
from nas_a3c.layers.blocks import Block, Tensor, layers, ops
from nas_a3c.layers.cost import RESHAPE, Cost, Shape, Unbuildable, elementwise
from nas_a3c.layers.ends import Flatten

KERNELS = "kernels"
STEEPNESS = 6
"""The deviation of a kernel's outputs. "Above zero" is a ramp from 0 to 1, and not a step, so that
a runtime's rounding cannot flip it."""
MOST_MIXED = 9
"""One kernel reads at most this many channels."""
SAMPLED_PLACES = 2_000


@dataclass(frozen=True)
class Kernels:
    """Random kernels, applied at every `step`th place. Distant taps read means, to save time."""

    count: int
    size: int = 9
    dilation: int = 1
    step: int = 1

    def __post_init__(self) -> None:
        if max(self.dilation, self.step) % self._averaged:
            raise Unbuildable("one of dilation and step must be a multiple of the other")

    @property
    def _averaged(self) -> int:
        return min(self.dilation, self.step)

    def cost(self, shape: Shape) -> Cost:
        if max((self.size - 1) * self.dilation / 1.1, self.step) > shape[0]:
            raise Unbuildable(f"they reach further than the {shape[0]} steps")
        means = shape[0] // self._averaged, *shape[1:]
        own = cost.convolution(means, self.count, f"{self.size}x1", self.step // self._averaged)
        traffic = math.prod(own.shape) // 2
        own = replace(own, params=own.params + self.count, traffic=traffic, spared=0)
        return elementwise(shape, 3).then(own)

    def build(self, x: Tensor) -> Tensor:
        averaged = self._averaged
        if averaged > 1:
            x = layers.AveragePooling2D((averaged, 1))(x)
        strides, dilations = (self.step // averaged, 1), (self.dilation // averaged, 1)
        return layers.Conv2D(
            self.count, (self.size, 1), strides, "same", dilation_rate=dilations, trainable=False
        )(x)

    def weights(self, sample: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """Draw the kernels and fit their biases. Most sum to zero, and so see shape, not level."""
        channels = sample.shape[-1]
        kernels = rng.normal(size=(self.size, channels, self.count))
        if self.size > 1:
            blind = slice(3 * self.count // 4)
            kernels[..., blind] -= kernels[..., blind].mean(axis=0)
        mixed = (min(channels, MOST_MIXED) + 1) ** rng.random(self.count) // 1
        # Among many channels, such as bands, neighbours belong together.
        order = (np.arange(channels)[:, None] - rng.integers(channels, size=self.count)) % channels
        kernels *= (order if channels > MOST_MIXED else rng.permuted(order, axis=0)) < mixed
        outputs = self._windows(sample, rng) @ kernels.reshape(-1, self.count).astype(np.float32)
        factors = STEEPNESS / np.maximum(outputs.std(axis=0), 1e-3)
        ranks = rng.uniform(0.02, 0.98, self.count) * len(outputs)
        levels = np.sort(outputs, axis=0)[ranks.astype(int), np.arange(self.count)]
        return [(factors * kernels)[:, None], 0.5 - factors * levels]

    def _windows(self, sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        count, steps, averaged = len(sample), sample.shape[1] // self._averaged, self._averaged
        means = sample[:, : steps * averaged].reshape(count, steps, averaged, -1).mean(axis=2)
        taps = (np.arange(self.size) - self.size // 2) * (self.dilation // averaged)
        places = rng.integers(steps, size=(SAMPLED_PLACES, 1)) + taps
        windows = means[rng.integers(count, size=(SAMPLED_PLACES, 1)), places % steps]
        windows[(places < 0) | (places >= steps)] = 0
        return windows.reshape(SAMPLED_PLACES, -1)


@dataclass(frozen=True)
class _Pooled:
    """Pools each channel into a few figures, in each of `segments` stretches of the sequence."""

    segments: int = 1

    def _cost(self, shape: Shape, figures: int, passes: int) -> Cost:
        if shape[0] < 2 * self.segments - 1:
            raise Unbuildable(f"{shape[0]} steps are too few for {self.segments} segments")
        features = figures * self.segments * shape[-1]
        return replace(elementwise(shape, passes), shape=(features,), operations=passes + RESHAPE)

    def _mean(self, x: Tensor) -> Tensor:
        return self._each(x, layers.GlobalAveragePooling2D, layers.AveragePooling2D)

    def _maximum(self, x: Tensor) -> Tensor:
        return self._each(x, layers.GlobalMaxPooling2D, layers.MaxPooling2D)

    def _share(self, x: Tensor) -> Tensor:
        return self._mean(layers.ReLU(max_value=1.0)(x))

    def _each(self, x: Tensor, whole: Callable, windowed: Callable) -> Tensor:
        if self.segments == 1:
            return whole()(x)
        stride = x.shape[1] // self.segments
        window = x.shape[1] - stride * (self.segments - 1)
        return layers.Flatten()(windowed((window, 1), (stride, 1))(x))


class Share(_Pooled):
    """Gives the share of steps at which each channel is above zero."""

    def cost(self, shape: Shape) -> Cost:
        return self._cost(shape, 1, 2)

    def build(self, x: Tensor) -> Tensor:
        return self._share(x)


class Peaks(_Pooled):
    """Gives how often each channel is above zero, how far on average, and how far at most."""

    def cost(self, shape: Shape) -> Cost:
        return self._cost(shape, 3, 5)

    def build(self, x: Tensor) -> Tensor:
        # Scaled to about the share's spread, as the head tells signal from noise by spread.
        height = ops.sqrt(layers.Rescaling(0.04, 0.004)(self._mean(layers.ReLU()(x))))
        peak = layers.Rescaling(0.02)(self._maximum(x))
        return layers.Concatenate()([self._share(x), height, peak])


class Levels(_Pooled):
    """Gives each channel's mean, the logarithm of its spread, and its highest and lowest value."""

    def cost(self, shape: Shape) -> Cost:
        return self._cost(shape, 4, 6)

    def build(self, x: Tensor) -> Tensor:
        mean = self._mean(x)
        squares = self._mean(layers.Multiply()([x, x])), layers.Multiply()([mean, mean])
        variance = layers.ReLU()(layers.Subtract()(list(squares)))
        spread = ops.log(layers.Rescaling(1.0, 3e-3)(variance))
        lowest = self._maximum(layers.Rescaling(-1.0)(x))
        return layers.Concatenate()([mean, spread, self._maximum(x), lowest])


POOLINGS: dict[str, type[Block]] = {
    "share": Share,
    "peaks": Peaks,
    "levels": Levels,
    "every_step": Flatten,
}
