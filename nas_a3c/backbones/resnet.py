"""The ResNet family (He et al., 2015) as blocks, and timm's weights in their terms."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from nas_a3c.backbones.folded import Convolution, Family, Normalisation, layer_name
from nas_a3c.layers.blocks import Tensor, costs_in_turn, layers
from nas_a3c.layers.cost import Cost, Operator, Shape, added, copied, total
from nas_a3c.layers.ends import Chain

_WIDTHS = (64, 128, 256, 512)
_FIRST = Convolution("conv1", "bn1", 3, _WIDTHS[0], 7, 2, "relu")


@dataclass(frozen=True)
class _Pool:
    def cost(self, shape: Shape) -> Cost:
        rows, columns, channels = shape
        pooled = math.ceil(rows / 2), math.ceil(columns / 2), channels
        return copied((rows + 2, columns + 2, channels), 0, 1).then(copied(pooled, 0, 1))

    def build(self, x: Tensor) -> Tensor:
        # Zeros are as good as minus infinity here, since nothing is negative after a ReLU.
        x = layers.ZeroPadding2D(1, name=layer_name("pool.pad"))(x)
        return layers.MaxPooling2D(3, strides=2, name=layer_name("pool"))(x)


@dataclass(frozen=True)
class _Residual:
    name: str
    inputs: int
    width: int

    @property
    def convolutions(self) -> list[Convolution]:
        name, width, stride = self.name, self.width, 1 if self.inputs == self.width else 2
        first = Convolution(f"{name}.conv1", f"{name}.bn1", self.inputs, width, 3, stride, "relu")
        second = Convolution(f"{name}.conv2", f"{name}.bn2", width, width, 3)
        if stride == 1:
            return [first, second]
        shortcut = f"{name}.downsample.0", f"{name}.downsample.1"
        return [first, second, Convolution(*shortcut, self.inputs, width, 1, stride)]

    def cost(self, shape: Shape) -> Cost:
        first, second, *shortcut = self.convolutions
        whole = total([*costs_in_turn(shortcut, shape), *costs_in_turn([first, second], shape)])
        if not shortcut:
            return added(whole)
        skipping, padding, *branch = whole.graph or ()
        joining = Operator(skipping.size, (1, 4))
        return replace(whole, graph=(skipping, padding._replace(reads=(2,)), *branch, joining))

    def build(self, x: Tensor) -> Tensor:
        first, second, *shortcut = self.convolutions
        skipped = shortcut[0].build(x) if shortcut else x
        x = second.build(first.build(x))
        x = layers.Add(name=layer_name(f"{self.name}.add"))([x, skipped])
        return layers.ReLU(name=layer_name(f"{self.name}.relu"))(x)


@dataclass(frozen=True)
class ResNet(Family):
    depths: tuple[int, ...]

    def stages(self) -> list[Chain]:
        first, *others = self._blocks()
        return [Chain((Normalisation(), _FIRST, _Pool(), *first)), *map(Chain, others)]

    def weighted(self) -> list[Convolution]:
        return [_FIRST, *(c for stage in self._blocks() for b in stage for c in b.convolutions)]

    def _blocks(self) -> Iterator[tuple[_Residual, ...]]:
        for stage, (depth, width) in enumerate(zip(self.depths, _WIDTHS, strict=True), 1):
            inputs = [max(_WIDTHS[0], width // 2)] + [width] * (depth - 1)
            yield tuple(_Residual(f"layer{stage}.{n}", e, width) for n, e in enumerate(inputs))
