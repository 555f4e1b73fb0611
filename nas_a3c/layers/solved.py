"""The blocks of a head that is solved in closed form. `evaluator/ridge.py` finds their weights."""

import math
from dataclasses import dataclass, replace

from nas_a3c.layers import cost
from nas_a3c.layers.blocks import Tensor, layers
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
