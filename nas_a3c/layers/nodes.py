"""The nodes of a graph as Keras layers, and what they cost."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nas_a3c.layers.blocks import Section, Tensor, layers
from nas_a3c.layers.cost import DILATED, RESHAPE, Cost, Operator, Shape, convolution
from nas_a3c.layers.graph import Graph, Node

TENSOR = "<tensor>"
"""This stands for each input among the stored arguments of a node's call."""
FUSED = ("", "relu", "relu6")
"""An int8 file needs no step of its own for these activations."""
EPSILON = 1e-3
DENSE_ON_A_MAP = 11
"""A file that takes any batch has so many operations for such a layer, most of them on shapes."""
_MERGING = {"add": "Add", "multiply": "Multiply", "concatenate": "Concatenate"}


def sections(graph: Graph, normalised: bool = False) -> list[Section]:
    """Make a section of each node. For training, `normalised` adds batch norms."""
    return [
        Section(
            node.name,
            NodeBlock(node, graph.shape(node), normalised and takes_a_norm(graph, node)),
            f"{node}{graph.shape(node)}{normalised}",
            reads=node.inputs,
        )
        for node in graph.nodes
    ]


def takes_a_norm(graph: Graph, node: Node) -> bool:
    """Tell whether a batch norm follows the node in training. Logits and gates have none."""
    is_gate = math.prod(node.places) == 1 and bool(node.window.size)
    is_inner = node.name != graph.nodes[-1].name and not is_gate
    return node.kind in ("conv", "depthwise") and node.learns and is_inner


def restored(node: Node) -> tuple[Any, Callable[..., Tensor]]:
    """Return a `channelwise` or `whole` node's layer, and a function that calls it on tensors."""
    from nas_a3c.frameworks import keras

    layer, arguments = keras.saving.deserialize_keras_object(json.loads(node.call), safe_mode=True)

    def call(*tensors: Tensor) -> Tensor:
        waiting = iter(tensors)
        positional, named = keras.tree.map_structure(
            lambda each: next(waiting) if isinstance(each, str) and each == TENSOR else each,
            arguments,
        )
        return layer(*positional, **named)

    return layer, call


@dataclass(frozen=True)
class NodeBlock:
    node: Node
    shape: Shape
    has_norm: bool

    def cost(self, shape: Shape) -> Cost:
        raise NotImplementedError("A node's cost depends on its graph. Use `costs`.")

    def build(self, x: Tensor) -> Tensor:
        node = self.node
        inputs = x if isinstance(x, list) else [x]
        if node.kind in ("conv", "depthwise"):
            x = self._weighted(x.shape[-1])(x)
        elif node.kind in _MERGING and inputs[1:]:
            x = getattr(layers, _MERGING[node.kind])()(x)
        elif node.kind == "reshape":
            x = layers.Reshape(self.shape)(x) if node.places else layers.Flatten()(x)
        elif node.call:
            x = restored(node)[1](*inputs)
        if self.has_norm or node.kind == "norm":
            x = layers.BatchNormalization(momentum=0.9, epsilon=EPSILON)(x)
        return layers.Activation(node.activation)(x) if node.activation else x

    def _weighted(self, inputs: int) -> Any:
        size, strides, dilation, padding = self.node.window
        # oneDNN takes ten times as long over the gradient of a wider depthwise kernel.
        learns = self.node.learns and not (self.node.kind == "depthwise" and max(size) > 3)
        options = {"use_bias": not self.has_norm, "trainable": learns, "name": self.node.name}
        if not size:
            return layers.Dense(self.shape[-1], kernel_initializer="zeros", **options)
        options |= {"strides": strides, "padding": padding, "dilation_rate": dilation}
        if self.node.kind == "depthwise":
            kind = getattr(layers, f"DepthwiseConv{len(size)}D")
            return kind(size, depthwise_initializer="zeros", **options)
        kind = getattr(layers, f"Conv{len(size)}D")
        return kind(self.shape[-1], size, kernel_initializer="zeros", **options)


def costs(graph: Graph) -> list[Cost]:
    """Count each node after the input."""
    found, made, count = [], {graph.nodes[0].name: 0}, 0
    for node in graph.nodes[1:]:
        cost = _cost(graph, node, tuple(count + 1 - made[name] for name in node.inputs))
        count += len(cost.graph or ())
        made[node.name] = count if cost.graph else made[node.inputs[0]]
        found.append(cost)
    return found


def _cost(graph: Graph, node: Node, reads: tuple[int, ...]) -> Cost:
    """Count a node whose inputs were made so many steps back in an int8 file."""
    shape, before = graph.shape(node), graph.shape(graph[node.inputs[0]])
    values, width = math.prod(shape), shape[-1]
    params = flops = traffic = channels = spared = 0
    steps: tuple[Operator, ...] = (Operator(values, reads, constants=1),)
    operations = 1
    if node.kind in ("conv", "depthwise"):
        size, strides, dilation, _ = node.window
        weights = math.prod(size) * width * (before[-1] if node.kind == "conv" else 1)
        params, flops, channels = weights + width, 2 * weights * values // width, width
        traffic, operations = values * node.learns, DILATED if any(e > 1 for e in dilation) else 1
        steps = (Operator(values, reads, width, 2),)
        if node.kind == "depthwise":
            traffic += math.prod(before) // (1 if node.learns else 3)
        elif len(size) == 2:
            plain = convolution(before, width, f"{size[0]}x{size[1]}", strides[0], dilation[0])
            traffic, spared = traffic + plain.traffic, min(flops, plain.spared)
        if not node.learns:  # It needs no gradients.
            spared = 2 * flops // 3
        if node.places and not size:
            operations = DENSE_ON_A_MAP
        if len(size) == 1:  # The file reshapes a sequence to a map and back.
            steps = Operator(math.prod(before), reads, 0, 1), steps[0]._replace(reads=(1,))
            steps, operations = (*steps, Operator(values, constants=1)), operations + 2
    elif node.kind in ("norm", "whole"):
        params, traffic, operations = node.params or 4 * width * (node.kind == "norm"), values, 3
        steps, flops = (*steps, Operator(values, constants=1)), node.flops
    elif node.kind == "reshape":
        operations = RESHAPE
    elif node.kind == "channelwise":
        traffic = math.prod(before) // 3
        if math.prod(node.places) == 1:  # A mean over all places sums in 32 bits.
            steps = (steps[0]._replace(scratch=4 * width + 64),)
    elif len(reads) == 1:  # This sum has lost its branch.
        steps, operations = steps[: bool(node.activation)], bool(node.activation)
    else:
        steps = (Operator(values, reads),)
    if node.activation not in FUSED:
        steps += Operator(values), Operator(values, (1, 2))
        traffic, operations = traffic + values // 4, operations + 2
    return Cost(shape, params, flops, traffic, channels, operations, spared, steps)
