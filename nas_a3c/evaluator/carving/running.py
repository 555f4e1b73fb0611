"""Running a graph eagerly, node by node, so that no child needs building or tracing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nas_a3c.evaluator.backend import Tensor
from nas_a3c.evaluator.carving.weights import NodeWeights
from nas_a3c.frameworks import keras
from nas_a3c.layers.graph import Graph, Node
from nas_a3c.layers.nodes import EPSILON, restored

ops = keras.ops

Step = Callable[[Node, Mapping[str, Tensor]], Tensor]
"""A step computes a node's output before its activation, from the outputs so far."""

CHUNK_VALUES = 2**21
"""A pass takes so many inputs that its largest map has about this many values."""


class Visit(NamedTuple):
    """A node's first input and its output before the activation, for the examples in `rows`."""

    node: Node
    input: Tensor
    output: Tensor
    rows: slice


def walk(graph: Graph, inputs: Tensor, step: Step) -> Tensor:
    """Give the first node these outputs, and return those of the last."""
    values = {graph.nodes[0].name: ops.convert_to_tensor(inputs, "float32")}
    waiting = Counter(name for node in graph.nodes for name in node.inputs)
    for node in graph.nodes[1:]:
        output = step(node, values)
        if node.activation:
            output = keras.activations.get(node.activation)(output)
        values[node.name] = output
        for name in node.inputs:
            waiting[name] -= 1
            if not waiting[name]:
                del values[name]
    return output


def apply(graph: Graph, node: Node, inputs: Sequence[Tensor], weights: Sequence[Tensor]) -> Tensor:
    """Compute a node's output before its activation."""
    x, (size, strides, dilation, padding) = inputs[0], node.window
    match node.kind:
        case "conv" if not size:
            return ops.matmul(x, weights[0]) + weights[1]
        case "conv" | "depthwise":
            convolve = ops.conv if node.kind == "conv" else ops.depthwise_conv
            return convolve(x, weights[0], strides, padding, "channels_last", dilation) + weights[1]
        case "norm":
            gamma, beta, mean, variance = weights
            gain = gamma / ops.sqrt(variance + EPSILON)
            return x * gain + (beta - mean * gain)
        case "add":
            return sum(inputs[1:], x)
        case "multiply":
            for other in inputs[1:]:
                x = x * other
            return x
        case "concatenate":
            return ops.concatenate(list(inputs), axis=-1)
        case "reshape":
            return ops.reshape(x, (-1, *graph.shape(node)))
    layer, call = _restored(node)
    if weights:
        if not layer.built:
            call(*inputs)
        layer.set_weights(weights)
    return call(*inputs)


_restored = lru_cache(maxsize=1_000)(restored)


def plain(graph: Graph, weights: NodeWeights) -> Step:
    """Make the step that applies these weights."""
    tensors = {
        node.name: list(map(ops.convert_to_tensor, weights.get(node.name, ())))
        for node in graph.nodes[1:]
    }

    def step(node: Node, values: Mapping[str, Tensor]) -> Tensor:
        inputs = [values[name] for name in node.inputs]
        return apply(graph, node, inputs, tensors[node.name])

    return step


def chunks(graph: Graph, inputs: np.ndarray) -> list[np.ndarray]:
    size = max(2, CHUNK_VALUES // graph.largest_map)
    return [inputs[start : start + size] for start in range(0, len(inputs), size)]


def outputs(
    graph: Graph,
    weights: NodeWeights,
    inputs: np.ndarray,
    sized_by: Graph | None = None,
    tick: Callable[[], None] = lambda: None,
) -> np.ndarray:
    step, parts = plain(graph, weights), []
    for chunk in chunks(sized_by or graph, inputs):
        parts.append(ops.convert_to_numpy(walk(graph, chunk, step)))
        tick()
    return np.concatenate(parts)


def measure(
    graph: Graph,
    weights: NodeWeights,
    inputs: np.ndarray,
    of_node: Callable[[Visit], np.ndarray | None],
) -> dict[str, list[np.ndarray]]:
    """List what `of_node` returns for each node and chunk of inputs, unless that is None."""
    found, step, rows = defaultdict(list), plain(graph, weights), slice(0, 0)

    def visiting(node: Node, values: Mapping[str, Tensor]) -> Tensor:
        output = step(node, values)
        if (measured := of_node(Visit(node, values[node.inputs[0]], output, rows))) is not None:
            found[node.name].append(measured)
        return output

    for chunk in chunks(graph, inputs):
        rows = slice(rows.stop, rows.stop + len(chunk))
        walk(graph, chunk, visiting)
    return found
