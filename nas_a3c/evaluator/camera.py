"""What another camera, in other light, does to pictures. `ops` is NumPy or `keras.ops`."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from nas_a3c.layers.cost import Shape

CHANCE = 0.6
"""Each kind of change is made to this share of the pictures that are varied."""


@dataclass(frozen=True)
class Camera:
    light: float = 0.0
    """The logarithm of the most that pictures are dimmed by. They are brightened by half of it."""
    tint: float = 0.0
    """The logarithm of the most that red gains as blue loses, or the other way round."""
    grain: float = 0.0
    """The largest deviation of the noise, as a share of white."""
    focus: float = 0.0
    """The most weight that a blur gives each neighbour. Sharpening takes away half as much.

    A sharpened picture stands in for one that was resized without antialiasing.
    """

    def __bool__(self) -> bool:
        return any(astuple(self))

    def draw(self, count: int, shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Draw each picture's gains, blur and level of noise, and one noise that all share."""

        def some(most: float, least: float) -> np.ndarray:
            size = (count, 1, 1, 1)
            return most * rng.uniform(least, 1, size) * (rng.random(size) < CHANCE)

        return self._changes(some, shape, rng)

    def extremes(self, signs: np.ndarray, shape: Shape) -> tuple[np.ndarray, ...]:
        """Return each change at its strongest, in the direction of each picture's sign."""

        def strongest(most: float, least: float) -> np.ndarray:
            return most * np.where(signs > 0, 1, least).reshape(-1, 1, 1, 1)

        return self._changes(strongest, shape, np.random.default_rng(0))

    def _changes(
        self, some: Callable[[float, float], np.ndarray], shape: Shape, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """`some(most, least)` gives each picture an amount from `least * most` to `most`."""
        logarithms = -some(self.light, -0.5)
        if shape[2] == 3:
            warmth, green = some(self.tint, -1), some(self.tint / 3, -1)
            logarithms = logarithms + np.concatenate([warmth, green, -warmth], axis=-1)
        # NumPy is several times faster with gains for a whole row than for one pixel.
        gains = np.exp(logarithms).repeat(shape[1], axis=2)
        draws = gains, some(self.focus, -0.5), some(255 * self.grain, -1), rng.normal(size=shape)
        return tuple(each.astype(np.float32) for each in draws)


def retaken(pictures: Any, gains: Any, blurs: Any, levels: Any, noise: Any, ops: Any = np) -> Any:
    """Apply what a `Camera` drew to pictures with values from 0 to 255."""
    x = ops.pad(pictures * gains, ((0, 0), (2, 2), (2, 2), (0, 0)), "symmetric")
    own = 1 - 2 * blurs
    for _ in range(2):
        x = own * x[:, 1:-1] + blurs * (x[:, :-2] + x[:, 2:])
        x = own * x[:, :, 1:-1] + blurs * (x[:, :, :-2] + x[:, :, 2:])
    return ops.clip(x + levels * noise, 0, 255)
