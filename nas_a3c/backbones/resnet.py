"""The ResNet family (He et al., 2015) as blocks, and timm's weights in their terms."""

import math
from dataclasses import dataclass, replace

from nas_a3c.backbones.folded import (
    Convolution,
    LayerWeights,
    Tensors,
    layer_name,
    normalised,
    normalising,
)
from nas_a3c.layers.blocks import Tensor, costs_in_turn, keras_layers
from nas_a3c.layers.cost import Cost, Operator, Shape, added, copied, total
from nas_a3c.layers.ends import Chain


@dataclass(frozen=True)
class _Entry:
    """Takes raw pixels to a quarter of their resolution."""

    width: int

    @property
    def convolutions(self) -> list[Convolution]:
        return [Convolution("conv1", "bn1", 3, self.width, 7, 2, "relu")]

    def cost(self, shape: Shape) -> Cost:
        pooled = *(math.ceil(side / 4) for side in shape[:2]), self.width
        first = normalising(shape).then(self.convolutions[0].cost(shape))
        padded = copied((first.shape[0] + 2, first.shape[1] + 2, self.width), 0, 1)
        return total([first, padded, copied(pooled, 0, 1)])

    def build(self, x: Tensor) -> Tensor:
        layers, x = keras_layers(), self.convolutions[0].build(normalised(x))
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
        """The two of the branch and, if the block halves the map, the shortcut's."""
        name, width, stride = self.name, self.width, 1 if self.inputs == self.width else 2
        shortcut = f"{name}.downsample.0", f"{name}.downsample.1"
        return [
            Convolution(f"{name}.conv1", f"{name}.bn1", self.inputs, width, 3, stride, "relu"),
            Convolution(f"{name}.conv2", f"{name}.bn2", width, width, 3),
            *[Convolution(*shortcut, self.inputs, width, 1, stride)] * (stride > 1),
        ]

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
        x = keras_layers().Add(name=layer_name(f"{self.name}.add"))([x, skipped])
        return keras_layers().ReLU(name=layer_name(f"{self.name}.relu"))(x)


@dataclass(frozen=True)
class ResNet:
    """With basic blocks, as ResNet-18 and ResNet-34 have."""

    depths: tuple[int, ...]
    widths: tuple[int, ...] = (64, 128, 256, 512)

    unit, has_token = 16, False

    def stages(self) -> list[Chain]:
        return [Chain(tuple(parts)) for parts in self._parts()]

    def tensor_shapes(self) -> dict[str, Shape]:
        return {k: v for c in self._convolutions() for k, v in c.tensor_shapes().items()}

    def layer_weights(self, tensors: Tensors, size: Shape) -> LayerWeights:
        return {k: v for c in self._convolutions() for k, v in c.layer_weights(tensors).items()}

    def _parts(self) -> list[list[_Entry | _Residual]]:
        stages: list[list[_Entry | _Residual]] = []
        inputs = self.widths[0]
        for number, (depth, width) in enumerate(zip(self.depths, self.widths, strict=True), 1):
            blocks = (
                _Residual(f"layer{number}.{n}", width if n else inputs, width) for n in range(depth)
            )
            stages.append([*[_Entry(width)] * (number == 1), *blocks])
            inputs = width
        return stages

    def _convolutions(self) -> list[Convolution]:
        return [each for stage in self._parts() for part in stage for each in part.convolutions]
