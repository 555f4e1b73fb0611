"""What pretrained networks share: their interface, normalisation and folded convolutions.

Folding saves a pass over every feature map, and leaves no statistics for fine-tuning on small
batches to spoil.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nas_a3c.layers.blocks import Block, Tensor, layers
from nas_a3c.layers.cost import Cost, Operator, Shape, copied, weighted

Tensors = Mapping[str, np.ndarray]
LayerWeights = dict[str, list[np.ndarray]]

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])
_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")
_NORM_EPSILON = 1e-5


class Family(ABC):
    """Counts, builds and loads the pretrained networks of one kind."""

    unit = 16
    """The input's sides are best a multiple of this."""
    has_token = False
    """Whether the first row of a stage's output is a class token."""

    @abstractmethod
    def stages(self) -> Sequence[Block]:
        """List the blocks after which the network may be cut. The first takes raw pixels."""

    @abstractmethod
    def weighted(self) -> Iterable[Any]:
        """List the parts with weights, which each have the two methods below."""

    def tensor_shapes(self) -> dict[str, Shape]:
        return {k: v for part in self.weighted() for k, v in part.tensor_shapes().items()}

    def layer_weights(self, tensors: Tensors, size: Shape) -> LayerWeights:
        """Convert the publisher's tensors to Keras's weights, for inputs of this size."""
        return {k: v for p in self.weighted() for k, v in p.layer_weights(tensors, size).items()}


def layer_name(part: str) -> str:
    return "pretrained_" + part.replace(".", "_")


@dataclass(frozen=True)
class Normalisation:
    def cost(self, shape: Shape) -> Cost:
        return copied((*shape[:2], 3), 0, 2 + (shape[2] == 1))

    def build(self, x: Tensor) -> Tensor:
        if x.shape[-1] == 1:
            x = layers.Concatenate(name=layer_name("rgb"))([x] * 3)
        scale, offset = 1 / (255 * _IMAGENET_DEVIATION), -_IMAGENET_MEAN / _IMAGENET_DEVIATION
        return layers.Rescaling(scale.tolist(), offset.tolist(), name=layer_name("normalise"))(x)

    def folded_into(self, kernel: np.ndarray, bias: np.ndarray, colours: int) -> list[np.ndarray]:
        """Return the weights with which the convolution that follows can read raw pixels."""
        bias = bias - (_IMAGENET_MEAN / _IMAGENET_DEVIATION) @ kernel.sum(axis=(0, 1))
        kernel = kernel / (255 * _IMAGENET_DEVIATION[:, None])
        kernel = kernel.sum(axis=2, keepdims=True) if colours == 1 else kernel
        return [kernel.astype(np.float32), bias.astype(np.float32)]


@dataclass(frozen=True)
class Convolution:
    """A convolution with its batch norm or else a bias, named as in the publisher's file."""

    name: str
    norm: str | None
    inputs: int
    outputs: int
    kernel: int = 1
    stride: int = 1
    activation: str | None = None
    depthwise: bool = False

    def cost(self, shape: Shape) -> Cost:
        rows, columns = (math.ceil(side / self.stride) for side in shape[:2])
        weights, output = math.prod(self._kernel_shape), (rows, columns, self.outputs)
        padded = math.prod(side + self.kernel - 1 for side in shape[:2]) * self.inputs
        graph: tuple[Operator, ...] = weighted(output)
        if self.stride > 1 and self.kernel > 1:
            graph = Operator(padded, constants=1), *graph
        if self.activation not in (None, "relu", "relu6"):
            graph += Operator(math.prod(output)), Operator(math.prod(output), (1, 2))
        params, flops = weights + self.outputs, 2 * weights * rows * columns
        return Cost(output, params, flops, 0, self.outputs, len(graph) + 1, graph=graph)

    def build(self, x: Tensor) -> Tensor:
        # With a stride, Keras's "same" pads one side more than the other. PyTorch pads both alike.
        if self.stride > 1 and self.kernel > 1:
            x = layers.ZeroPadding2D(self.kernel // 2, name=layer_name(f"{self.name}.pad"))(x)
        form = self.kernel, self.stride, "valid" if self.stride > 1 else "same"
        options = {"activation": self.activation, "name": layer_name(self.name)}
        if self.depthwise:
            return layers.DepthwiseConv2D(*form, **options)(x)
        return layers.Conv2D(self.outputs, *form, **options)(x)

    def tensor_shapes(self) -> dict[str, Shape]:
        names = [f"{self.norm}.{p}" for p in _NORM_PARTS] if self.norm else [f"{self.name}.bias"]
        return {f"{self.name}.weight": self._kernel_shape} | dict.fromkeys(names, (self.outputs,))

    def layer_weights(self, tensors: Tensors, size: Shape) -> LayerWeights:
        kernel = tensors[f"{self.name}.weight"].transpose(2, 3, 1, 0)
        if self.norm:
            scale, shift, mean, variance = (tensors[f"{self.norm}.{p}"] for p in _NORM_PARTS)
            gain = scale / np.sqrt(variance + _NORM_EPSILON)
            kernel, bias = kernel * gain, shift - mean * gain
        else:
            bias = tensors[f"{self.name}.bias"]
        return {layer_name(self.name): [kernel.swapaxes(2, 3) if self.depthwise else kernel, bias]}

    @property
    def _kernel_shape(self) -> Shape:
        return self.outputs, 1 if self.depthwise else self.inputs, self.kernel, self.kernel
