"""The blocks of a head that is solved in closed form. `evaluator/ridge.py` finds their weights.

The `taps` head reads a backbone at every cut, as early stages know textures and late ones objects.
Between the stages go the feature map and all that has been tapped so far, as a list.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nas_a3c.layers import cost
from nas_a3c.layers.blocks import Block, Tensor, costs_in_turn, layers
from nas_a3c.layers.cost import Cost, Operator, Shape

SOLVED, TAPS = "solved", "taps"
"""The heads of fixed branches, and of a pretrained backbone."""
EPSILON = 1e-6


@dataclass(frozen=True)
class Reading:
    """Standardises features, then takes any main `directions` and any likeness to `centres`."""

    directions: int = 0
    centres: int = 0

    def cost(self, shape: Shape) -> Cost:
        total = Cost(shape, 2 * math.prod(shape), graph=(Operator(shape[0], constants=1),) * 2)
        if self.directions:
            total = total.then(cost.dense(shape, self.directions, bias=True))
        if self.centres:
            likeness = cost.dense(total.shape, self.centres, bias=True)
            total = total.then(replace(likeness, operations=8, traffic=self.centres))
        return total

    def build(self, x: Tensor) -> Tensor:
        x = layers.BatchNormalization(momentum=0.9, epsilon=EPSILON, center=False, scale=False)(x)
        if self.directions:
            x = layers.Dense(self.directions, kernel_initializer="zeros")(x)
        if self.centres:
            x = layers.UnitNormalization()(x)
            x = layers.Dense(self.centres, "exponential", kernel_initializer="zeros")(x)
        return x


@dataclass(frozen=True)
class Merged:
    """Adds or concatenates `count` tensors. Its `cost` takes the shape of all of them together."""

    count: int
    adds: bool = False

    def cost(self, shape: Shape) -> Cost:
        return Cost((shape[0] // self.count if self.adds else shape[0],))

    def build(self, x: Tensor) -> Tensor:
        if self.count == 1:
            return x
        while not self.adds and len(x) > 10:  # LiteRT for Microcontrollers joins no more at once.
            x = [layers.Concatenate()(x[:10]), *x[10:]]
        return layers.Add()(x) if self.adds else layers.Concatenate()(x)


@dataclass(frozen=True)
class Tapped:
    """A backbone's stage that may also give each channel's mean, and its class token if any."""

    stage: Block
    is_tapped: bool
    has_token: bool

    def cost(self, shape: Shape) -> Cost:
        return self.stage.cost(shape)

    def width(self, output: Shape) -> int:
        return output[-1] * (2 if self.has_token else 1)

    def build(self, x: Tensor) -> Tensor:
        x, *taps = x if isinstance(x, list) else [x]
        x = self.stage.build(x)
        if self.is_tapped:
            taps.append(layers.GlobalAveragePooling2D()(x))
        if self.is_tapped and self.has_token:
            taps.append(layers.Flatten()(layers.Cropping2D(((0, x.shape[1] - 1), (0, 0)))(x)))
        return [x, *taps]


@dataclass(frozen=True)
class Gathered:
    """Concatenates the taps of all the stages."""

    widths: tuple[int, ...]

    @classmethod
    def of(cls, stages: Sequence[Tapped], shape: Shape) -> "Gathered":
        outputs = zip(stages, costs_in_turn(stages, shape), strict=True)
        return cls(tuple(each.width(own.shape) for each, own in outputs if each.is_tapped))

    def cost(self, shape: Shape) -> Cost:
        width, count = sum(self.widths), len(self.widths)
        # The taps are small, and wait beside whatever else is held: see `footprint.py`.
        graph = [Operator(each, constants=1, scratch=4 * each, kept=True) for each in self.widths]
        graph += [Operator(width, reads=(1, count + 1))] * (count + 1)
        return Cost((width,), operations=8 * count, graph=tuple(graph))

    def build(self, x: Tensor) -> Tensor:
        return layers.Concatenate()(x[1:]) if x[2:] else x[1]
