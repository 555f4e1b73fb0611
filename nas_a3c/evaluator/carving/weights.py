"""A graph's weights, node by node: choosing channels, and storing them."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from nas_a3c.evaluator.builder import OPTIMISER, section_of
from nas_a3c.layers.graph import Graph, Node
from nas_a3c.layers.nodes import EPSILON

NodeWeights = dict[str, list[np.ndarray]]
"""Each node's arrays in the order of its Keras layers. A `conv` has a kernel and a bias."""

Chosen = Callable[[Node], np.ndarray]
"""A function that lists some channels of a node's output."""


def norm_weights(gain: np.ndarray, offset: np.ndarray) -> list[np.ndarray]:
    """Return the weights of a batch norm that scales and shifts by just this much."""
    arrays = gain, offset, np.zeros_like(gain), np.full_like(gain, 1 - EPSILON)
    return [each.astype(np.float32) for each in arrays]


def scaled(array: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Multiply each output channel of a kernel or a bias by its gain."""
    return (array.reshape(-1, len(gains)) * gains).reshape(array.shape)


def indices(graph: Graph, node: Node, chosen: Chosen) -> list[tuple]:
    """Return the index of the chosen channels in each of a node's arrays."""
    own = chosen(node)
    if node.kind == "conv":
        return [(..., chosen(graph[node.inputs[0]])[:, None], own), (own,)]
    if node.kind == "depthwise":
        return [(..., own, slice(None)), (own,)]
    return [(own,)] * 4


def taken(graph: Graph, node: Node, weights: NodeWeights, chosen: Chosen) -> list[np.ndarray]:
    """Return a node's weights for only the chosen channels."""
    if node.kind == "whole":
        return weights[node.name]
    places = zip(weights[node.name], indices(graph, node, chosen), strict=True)
    return [np.ascontiguousarray(array[index]) for array, index in places]


def numbered(weights: NodeWeights) -> dict[str, np.ndarray]:
    """Name the arrays as `builder.by_name` takes them."""
    return {f"{name}/{n}": e for name, own in weights.items() for n, e in enumerate(own)}


def by_node(weights: Mapping[str, np.ndarray]) -> NodeWeights:
    """Gather each section's arrays, which must come in their order."""
    found = defaultdict(list)
    for key, array in weights.items():
        if section_of(key) != OPTIMISER:
            found[section_of(key)].append(array)
    return dict(found)
