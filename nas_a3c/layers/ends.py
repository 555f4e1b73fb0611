"""The two ends of every network: the stem that reads the input, and the head that answers."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nas_a3c.inputs import InputSpec
from nas_a3c.layers import cost
from nas_a3c.layers.blocks import Block, Conv, Dense, Dropout, Tensor, costs_in_turn, layers
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.cost import RESHAPE, Cost, Operator, Shape, Unbuildable
from nas_a3c.layers.solved import TAPS, Reading

MAX_DIRECTIONS = 16


@dataclass(frozen=True)
class Chain:
    blocks: tuple[Block, ...]

    def cost(self, shape: Shape) -> Cost:
        return cost.total([cost.unchanged(shape), *costs_in_turn(self.blocks, shape)])

    def build(self, x: Tensor) -> Tensor:
        for block in self.blocks:
            x = block.build(x)
        return x


@dataclass(frozen=True)
class Scaling:
    """Scales the user's values to about -1 to 1."""

    inputs: InputSpec
    folds: bool = False
    """Whether an int8 file folds the scaling into the convolution that follows."""

    def cost(self, shape: Shape) -> Cost:
        return cost.copied(shape, 1, 0) if self.folds else cost.copied(shape, 2, 2)

    def build(self, x: Tensor) -> Tensor:
        factor, offset = (np.asarray(each).tolist() for each in self.inputs.scaling)
        # In bfloat16, which a GPU trains in, 1013 plus or minus 1 would all be the same number.
        return layers.Rescaling(factor, offset, dtype="float32")(x)


@dataclass(frozen=True)
class Flatten:
    def cost(self, shape: Shape) -> Cost:
        return cost.copied((math.prod(shape),), RESHAPE, 1)

    def build(self, x: Tensor) -> Tensor:
        return layers.Flatten()(x)


@dataclass(frozen=True)
class Whitening:
    """A fixed convolution onto the main directions of image patches and their negatives, and ReLU.

    After Keller Jordan's CIFAR-10 airbench (2024). The stride cuts the resolution early, which on
    a CPU is worth more than any choice of layers.
    """

    stride: int
    overlap: bool = False
    """Whether patches reach half a stride into their neighbours, and past the edges."""

    def patch(self, shape: Shape) -> tuple[int, int]:
        reach = self.stride + math.ceil(self.stride / 2)
        return cost.window(shape, max(3, reach) if self.overlap else max(2, self.stride))

    def width(self, shape: Shape) -> int:
        return 2 * min(math.prod(self.patch(shape)) * shape[-1], MAX_DIRECTIONS)

    def cost(self, shape: Shape) -> Cost:
        (high, wide), width = self.patch(shape), self.width(shape)
        if high > shape[0] or wide > shape[1]:
            raise Unbuildable(f"a stride of {self.stride} is too long for {shape}")
        reach = (1, 1) if self.overlap else (high, wide)
        rows, columns = ((shape[n] - reach[n]) // self.stride + 1 for n in (0, 1))
        filters = cost.convolution((rows, columns, shape[-1]), width, f"{high}x{wide}")
        return replace(filters, params=filters.params + width, spared=0)  # It needs no gradients.

    def build(self, x: Tensor) -> Tensor:
        shape, options = x.shape[1:], {"activation": "relu", "trainable": False}
        strides, padding = cost.window(shape, self.stride), "same" if self.overlap else "valid"
        width, patch = self.width(shape), self.patch(shape)
        return layers.Conv2D(width, patch, strides, padding, **options)(x)


@dataclass(frozen=True)
class Learned:
    """A convolution whose windows overlap, and that learns with the rest."""

    stride: int
    width: int

    def cost(self, shape: Shape) -> Cost:
        return self._conv(shape).cost(shape)

    def build(self, x: Tensor) -> Tensor:
        return self._conv(x.shape[1:]).build(x)

    def _conv(self, shape: Shape) -> Conv:
        rows, columns = cost.window(shape, 2 * self.stride + 1)
        return Conv(self.width, f"{rows}x{columns}", stride=self.stride)


@dataclass(frozen=True)
class Pooling:
    """Takes each channel's maximum and mean, which notice objects and textures in turn."""

    keep: str = ""
    """With "rows" or "columns", only the other axis is pooled, so that places on this one count."""
    standardise: bool = False
    """Evens out the features' scales, for a pretrained backbone, which has no batch norm."""

    def cost(self, shape: Shape) -> Cost:
        if len(shape) == 1:
            return cost.unchanged(shape)
        kept = math.prod(shape[:2]) // math.prod(self._window(shape))
        features = 2 * kept * shape[-1]
        operations = 3 + (RESHAPE if self.keep else 0) + self.standardise
        params = 2 * features if self.standardise else 0
        half = Operator(features // 2, constants=1, scratch=0 if self.keep else 2 * features + 64)
        graph: tuple[Operator, ...] = half, half._replace(reads=(2,)), Operator(features, (1, 2))
        graph += (Operator(features, constants=1),) * (bool(self.keep) + 2 * self.standardise)
        return Cost((features,), params, 0, math.prod(shape) // 3, 0, operations, graph=graph)

    def build(self, x: Tensor) -> Tensor:
        if len(x.shape) == 2:
            return x
        if self.keep:
            window = self._window(x.shape[1:])
            pooled = [layers.MaxPooling2D(window)(x), layers.AveragePooling2D(window)(x)]
            return layers.Flatten()(layers.Concatenate()(pooled))
        pooled = [layers.GlobalMaxPooling2D()(x), layers.GlobalAveragePooling2D()(x)]
        x = layers.Concatenate()(pooled)
        if self.standardise:
            x = layers.BatchNormalization(momentum=0.9, center=False, scale=False)(x)
        return x

    def _window(self, shape: Shape) -> tuple[int, int]:
        return 1 if self.keep == "rows" else shape[0], 1 if self.keep == "columns" else shape[1]


@dataclass(frozen=True)
class Logits:
    width: int

    def cost(self, shape: Shape) -> Cost:
        return cost.dense(shape, self.width, bias=True)

    def build(self, x: Tensor) -> Tensor:
        return layers.Dense(self.width, kernel_initializer="zeros")(x)


def head(part: Choice, width: int, standardise: bool = False) -> Chain:
    """Make a `pooled`, `flat` or `taps` head from its part of a design."""
    if part.kind == TAPS:
        return Chain((Reading(centres=int(part.get("centres"))), Logits(width)))
    pooling = Pooling(str(part.get("keep", "")), standardise)
    blocks: list[Block] = [Flatten() if part.kind == "flat" else pooling]
    if hidden := part.get("hidden"):
        blocks.append(Dense(int(hidden)))
    if rate := part.get("dropout"):
        blocks.append(Dropout(float(rate)))
    return Chain((*blocks, Logits(width)))


STEMS: dict[str, type[Block] | None] = {
    "whiten": Whitening,
    "learned": Learned,
    "flatten": Flatten,
    "scale": None,
}
"""Each kind of stem has this block after the scaling and the view."""
