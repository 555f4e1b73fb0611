"""The blocks that networks are made of, and the interface that a user's own must follow.

Keras is imported only when a block is built, so that counting stays quick.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from nas_a3c.layers import cost
from nas_a3c.layers.cost import Cost, Shape, Sides

Tensor = Any


class Block(Protocol):
    """A class whose constructor takes a layer's options as keywords."""

    def cost(self, shape: Shape) -> Cost:
        """Count the output shape and the cost on an input of this shape, or raise `Unbuildable`."""

    def build(self, x: Tensor) -> Tensor:
        """Apply Keras's own layers to `x`, so that the saved model loads with Keras alone."""


@dataclass(frozen=True)
class Section:
    """A part of a network. Weights are stored under its name, which is how children find them."""

    name: str
    block: Block = field(compare=False, repr=False)
    label: str = ""
    """Tells the block from any other of the same name. A user's block need not be comparable."""
    stage: int = 0
    """The stage of a pretrained backbone, counted from 1. Any other section has 0."""
    reads: tuple[str, ...] = field(default=(), repr=False)
    """The sections whose outputs it takes, if not just the one before it."""


def costs_in_turn(blocks: Iterable[Block], shape: Shape) -> list[Cost]:
    costs = []
    for block in blocks:
        costs.append(block.cost(shape))
        shape = costs[-1].shape
    return costs


class _LazyKeras:
    """A namespace of Keras that imports it on first use."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        from nas_a3c.frameworks import keras

        return getattr(getattr(keras, self._name), attribute)


layers, ops = _LazyKeras("layers"), _LazyKeras("ops")


def _convolve(x: Tensor, width: int, kernel: Sides, stride: int = 1, dilation: int = 1) -> Tensor:
    strides, dilations = (cost.window(x.shape[1:], side) for side in (stride, dilation))
    return layers.Conv2D(
        width, cost.pair(kernel), strides, "same", dilation_rate=dilations, use_bias=False
    )(x)


def _normalise(x: Tensor, **options: Any) -> Tensor:
    # A child trains for few steps, so its running statistics must catch up quickly.
    return layers.BatchNormalization(momentum=0.8, **{"scale": False, **options})(x)


def _activate(x: Tensor, silu: bool = False) -> Tensor:
    return layers.Activation("silu")(x) if silu else layers.ReLU()(x)


@dataclass(frozen=True)
class Conv:
    """A convolution, batch norm and ReLU. Any pooling comes before the norm, to save it work."""

    width: int
    kernel: Sides = 3
    pool: bool = False
    stride: int = 1
    dilation: int = 1
    silu: bool = False
    """Uses SiLU (Elfwing et al., 2018) in place of ReLU."""

    def __post_init__(self) -> None:
        if self.stride != 1 and self.dilation != 1:
            raise ValueError("stride and dilation cannot go together")

    def cost(self, shape: Shape) -> Cost:
        total = cost.convolution(shape, self.width, self.kernel, self.stride, self.dilation)
        if self.pool:
            total = total.then(cost.pooling(total.shape))
        return cost.activated(total.then(cost.normalisation(total.shape)), self.silu)

    def build(self, x: Tensor) -> Tensor:
        x = _convolve(x, self.width, self.kernel, self.stride, self.dilation)
        return _activate(_normalise(Pool().build(x) if self.pool else x), self.silu)


@dataclass(frozen=True)
class Residual:
    """Convolutions added to their own input (He et al., 2016). Begins near the identity."""

    kernel: Sides = 3
    convs: int = 2
    dilation: int = 1
    silu: bool = False

    def cost(self, shape: Shape) -> Cost:
        total = Cost(shape, graph=())
        for number in range(1, self.convs + 1):
            total = total.then(cost.convolution(shape, shape[-1], self.kernel, 1, self.dilation))
            total = total.then(cost.normalisation(shape, scale=number == self.convs))
            total = cost.activated(cost.added(total) if number == self.convs else total, self.silu)
        return total

    def build(self, x: Tensor) -> Tensor:
        width, branch = x.shape[-1], x
        for _ in range(self.convs - 1):
            branch = _normalise(_convolve(branch, width, self.kernel, 1, self.dilation))
            branch = _activate(branch, self.silu)
        faint = {"class_name": "Constant", "config": {"value": 0.3}}
        branch = _convolve(branch, width, self.kernel, 1, self.dilation)
        branch = _normalise(branch, scale=True, gamma_initializer=faint)
        return _activate(layers.Add()([x, branch]), self.silu)


@dataclass(frozen=True)
class Separable:
    """A depthwise and a pointwise convolution (Chollet, 2017), batch norm, ReLU."""

    width: int
    kernel: Sides = 3
    pool: bool = False

    def cost(self, shape: Shape) -> Cost:
        return cost.depthwise(shape, self.kernel).then(Conv(self.width, 1, self.pool).cost(shape))

    def build(self, x: Tensor) -> Tensor:
        kernel = cost.pair(self.kernel)
        x = layers.DepthwiseConv2D(kernel, padding="same", use_bias=False)(x)
        return Conv(self.width, 1, self.pool).build(x)


@dataclass(frozen=True)
class Pool:
    """Max pooling that halves each side, or a sequence's length."""

    def cost(self, shape: Shape) -> Cost:
        return cost.pooling(shape)

    def build(self, x: Tensor) -> Tensor:
        return layers.MaxPooling2D(cost.window(x.shape[1:], 2))(x)


@dataclass(frozen=True)
class Dropout:
    rate: float

    def __post_init__(self) -> None:
        if not 0 <= self.rate < 1:
            raise ValueError("rate must be from 0 up to 1")

    def cost(self, shape: Shape) -> Cost:
        return Cost(shape, traffic=math.prod(shape), graph=())

    def build(self, x: Tensor) -> Tensor:
        return layers.Dropout(self.rate)(x)


@dataclass(frozen=True)
class Dense:
    """A fully connected layer, batch norm, ReLU. A feature map is flattened first."""

    width: int

    def cost(self, shape: Shape) -> Cost:
        is_map = len(shape) > 1
        flat = cost.copied((math.prod(shape),), cost.RESHAPE * is_map, is_map)
        dense = flat.then(cost.dense(shape, self.width, bias=False))
        return dense.then(cost.normalisation((self.width,)))

    def build(self, x: Tensor) -> Tensor:
        if len(x.shape) > 2:
            x = layers.Flatten()(x)
        return _activate(_normalise(layers.Dense(self.width, use_bias=False)(x)))


BUILT_IN: dict[str, type[Block]] = {
    "conv": Conv,
    "res": Residual,
    "sep": Separable,
    "pool": Pool,
    "dropout": Dropout,
    "dense": Dense,
}
