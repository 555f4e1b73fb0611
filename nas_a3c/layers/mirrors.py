"""A model that answers with its mean over an input's mirror images. It needs no more weights."""

from dataclasses import dataclass

import numpy as np

from nas_a3c.layers.blocks import Tensor, layers, ops
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.cost import Cost, Shape


@dataclass(frozen=True)
class Mirrors:
    """Appends the mirror images to the batch, so that each layer still runs only once."""

    axes: tuple[int, ...]

    @classmethod
    def of(cls, augment: Choice) -> "Mirrors":
        axes = (axis for axis, name in ((1, "upend"), (2, "flip")) if augment.get(name))
        return cls(tuple(axes) if augment.get("average") else ())

    @property
    def count(self) -> int:
        return 2 ** len(self.axes)

    def images(self, grids: np.ndarray) -> list[np.ndarray]:
        """List the batch and its mirror images as NumPy views."""
        found = [grids]
        for axis in self.axes:
            found += [np.flip(each, axis) for each in found]
        return found

    def cost(self, shape: Shape) -> Cost:
        return Cost(shape, operations=3 * self.count if self.axes else 0, graph=())

    def build(self, x: Tensor) -> Tensor:
        for axis in self.axes:
            x = ops.concatenate([x, ops.flip(x, axis)], axis=0)
        return x

    def averaged(self, logits: Tensor) -> Tensor:
        """Average the logits of each input's mirror images."""
        if not self.axes:
            return logits
        return layers.Average()(list(ops.split(logits, self.count, axis=0)))
