"""Ways of looking at a signal: fixed transforms that make one sequence from another.

A sequence is a map of one column. Each front end is a few small blocks, so that two which begin
alike share that work. Blocks with a `weights` method take their weights from a sample.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nas_a3c.layers import cost
from nas_a3c.layers.blocks import Block, Tensor, layers, ops
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.cost import RESHAPE, Cost, Shape, Unbuildable, elementwise
from nas_a3c.layers.views import Sequence

EPSILON = 1e-6
KNEE = 0.08
"""The share of the spectrum below which bands are evenly spaced. Above it they widen, like mels."""


@dataclass(frozen=True)
class Standardised:
    """Standardises each channel by its mean and deviation in the training data."""

    def cost(self, shape: Shape) -> Cost:
        return replace(elementwise(shape), params=2 * shape[-1], operations=2)

    def build(self, x: Tensor) -> Tensor:
        options = {"epsilon": EPSILON, "center": False, "scale": False, "trainable": False}
        return layers.BatchNormalization(**options)(x)

    def weights(self, sample: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        return [sample.mean(axis=(0, 1, 2)), sample.var(axis=(0, 1, 2))]


@dataclass(frozen=True)
class Difference:
    def cost(self, shape: Shape) -> Cost:
        _require_steps(shape, 3)
        return elementwise((shape[0] - 1, *shape[1:]), 3)

    def build(self, x: Tensor) -> Tensor:
        return layers.Subtract()([layers.Cropping2D((cut, (0, 0)))(x) for cut in ((1, 0), (0, 1))])


@dataclass(frozen=True)
class Normalised:
    """Standardises each channel by its mean and deviation in this one input."""

    def cost(self, shape: Shape) -> Cost:
        return elementwise(shape, 6)

    def build(self, x: Tensor) -> Tensor:
        return layers.LayerNormalization(axis=1, center=False, scale=False)(x)


@dataclass(frozen=True)
class Centred:
    """Subtracts each channel's mean in this one input, which a microphone or a voice adds."""

    def cost(self, shape: Shape) -> Cost:
        return elementwise(shape, 2)

    def build(self, x: Tensor) -> Tensor:
        return layers.Subtract()([x, layers.GlobalAveragePooling2D(keepdims=True)(x)])


@dataclass(frozen=True)
class Power:
    """Takes the mean square in each window."""

    window: int

    def cost(self, shape: Shape) -> Cost:
        _require_steps(shape, 2 * self.window)
        return elementwise(shape).then(elementwise((shape[0] // self.window, *shape[1:])))

    def build(self, x: Tensor) -> Tensor:
        return layers.AveragePooling2D((self.window, 1))(layers.Multiply()([x, x]))


@dataclass(frozen=True)
class Logarithm:
    """Takes the logarithm of a power, above a floor that is a `share` of its usual low values."""

    share: float

    def cost(self, shape: Shape) -> Cost:
        return replace(elementwise(shape, 2), params=2 * shape[-1])

    def build(self, x: Tensor) -> Tensor:
        return ops.log(Standardised().build(x))

    def weights(self, sample: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        floor = self.share * np.quantile(sample, 0.25) + 1e-5 * sample.mean() + 1e-12
        return [np.full(sample.shape[-1], -floor), np.ones(sample.shape[-1])]


@dataclass(frozen=True)
class Fourier:
    """Squares the cosine and sine parts of each frame. Channels become columns."""

    window: int
    hop: int
    tapered: bool = True

    @property
    def bins(self) -> int:
        return self.window // 2 + 1

    def cost(self, shape: Shape) -> Cost:
        _require_steps(shape, self.window)
        if self.window % self.hop:
            raise Unbuildable("the window must be a multiple of the hop")
        frames = (shape[0] - self.window) // self.hop + 1
        parts = cost.convolution((frames, shape[2], 1), 2 * self.bins, f"{self.window}x1")
        return elementwise(shape, RESHAPE).then(_fixed(parts)).then(elementwise(parts.shape))

    def build(self, x: Tensor) -> Tensor:
        """Convolve with each hop's samples as channels, as runtimes are slow with a long kernel."""
        steps, _, channels = x.shape[1:]
        x = layers.Cropping2D(((0, steps % self.hop), (0, 0)))(x)
        x = layers.Permute((1, 3, 2))(layers.Reshape((steps // self.hop, self.hop, channels))(x))
        kernel = self.window // self.hop, 1
        x = layers.Conv2D(2 * self.bins, kernel, use_bias=False, trainable=False)(x)
        return layers.Multiply()([x, x])

    def weights(self, sample: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        shape = np.diag(taper(self.window)) if self.tapered else np.eye(self.window)
        waves = np.fft.rfft(shape, norm="ortho")
        return [np.hstack([waves.real, waves.imag]).reshape(-1, 1, self.hop, 2 * self.bins)]


@dataclass(frozen=True)
class Banded:
    """Sums the output of `Fourier` into `count` overlapping bands for each channel."""

    count: int
    knee: float

    def cost(self, shape: Shape) -> Cost:
        if not 1 < self.count <= shape[2] // 2:
            raise Unbuildable(f"this window holds from 2 to {shape[2] // 2} bands")
        bands = _fixed(cost.convolution(shape, self.count, 1))
        return bands.then(elementwise((shape[0], 1, shape[1] * self.count), RESHAPE))

    def build(self, x: Tensor) -> Tensor:
        shape = self.cost(x.shape[1:]).shape
        x = layers.Conv2D(self.count, 1, use_bias=False, trainable=False)(x)
        return layers.Reshape(shape)(x)

    def weights(self, sample: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        bins = sample.shape[-1] // 2
        shares = np.eye(bins)
        if self.count < bins:
            edges = self.knee * bins * (np.geomspace(1, 1 + 1 / self.knee, self.count + 2) - 1)
            gaps, widths = np.arange(bins)[:, None] - edges[1:-1], np.gradient(edges)[1:-1]
            shares = np.maximum(0, 1 - np.abs(gaps) / np.maximum(1, widths))
        return [np.tile(shares / shares.sum(axis=0), (2, 1))[None, None]]


@dataclass(frozen=True)
class Averaged:
    """Averages the output of `Fourier` over all frames, into a sequence of frequencies."""

    def cost(self, shape: Shape) -> Cost:
        return elementwise(shape).then(elementwise((shape[2] // 2, 1, shape[1]), 3 + RESHAPE))

    def build(self, x: Tensor) -> Tensor:
        frames, channels, parts = x.shape[1:]
        x = layers.Reshape((channels, 2, parts // 2))(layers.AveragePooling2D((frames, 1))(x))
        return layers.Permute((3, 2, 1))(layers.AveragePooling2D((1, 2))(x))


def raw() -> tuple[Block, ...]:
    return ()


def slope() -> tuple[Block, ...]:
    return Difference(), Standardised()


def normalised() -> tuple[Block, ...]:
    return (Normalised(),)


def envelope(window: int) -> tuple[Block, ...]:
    return *slope(), Power(window), Logarithm(0.05), Standardised()


def spectrum(window: int) -> tuple[Block, ...]:
    parts = Fourier(window, window if window % 2 else window // 2, tapered=False)
    return parts, Averaged(), Logarithm(0.01), Standardised()


def bands(
    window: int, hop: int, count: int, centred: bool = False, knee: float = KNEE
) -> tuple[Block, ...]:
    logarithms = Fourier(window, hop), Banded(count, knee), Logarithm(0.01)
    return (*logarithms, Centred(), Standardised()) if centred else (*logarithms, Standardised())


FRONT_ENDS: dict[str, Callable[..., tuple[Block, ...]]] = {
    each.__name__: each for each in (raw, slope, normalised, envelope, spectrum, bands)
}


def front_end(choice: Choice) -> tuple[Block, ...]:
    """List a front end's blocks. They read a picture or a map as the sequence of its rows."""
    return Sequence("rows"), *FRONT_ENDS[choice.kind](**dict(choice.options))


def taper(window: int) -> np.ndarray:
    """Make a Hann window without its two zeros."""
    return np.hanning(window + 2)[1:-1]


def _fixed(convolution: Cost) -> Cost:
    return replace(convolution, traffic=math.prod(convolution.shape) // 2, graph=None)


def _require_steps(shape: Shape, least: int) -> None:
    if shape[0] < least:
        raise Unbuildable(f"needs {least} steps, and has {shape[0]}")
