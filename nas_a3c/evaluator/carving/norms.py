"""A carved network's weights before and after tuning, which is done with batch norms."""

from collections.abc import Callable

import numpy as np

from nas_a3c.evaluator.builder import OPTIMISER, Weights, section_of
from nas_a3c.evaluator.carving import running
from nas_a3c.evaluator.carving.entry import entered
from nas_a3c.evaluator.carving.equalising import equalised
from nas_a3c.evaluator.carving.rounding import rounded
from nas_a3c.evaluator.carving.weights import by_node, norm_weights, numbered, scaled
from nas_a3c.layers.nodes import EPSILON, takes_a_norm
from nas_a3c.space.network import Network

SAMPLE, PART = 96, 256
"""Statistics are taken on `SAMPLE` images, and a split is run `PART` images at a time."""


def unfolded(network: Network, stored: Weights, images: np.ndarray) -> Weights:
    """Return the weights of the same function with batch norms, whose statistics are the images'.

    Each filter gets a length of 1, so that a learning rate means the same for all.
    """
    graph, weights = network.graph, by_node(stored)
    sample = entered(network, weights, images[:SAMPLE])

    def powers(visit: running.Visit) -> np.ndarray | None:
        if not (visit.node.kind == "norm" or takes_a_norm(graph, visit.node)):
            return None
        read = visit.input if visit.node.kind == "norm" else visit.output
        rows = np.asarray(read).reshape(-1, read.shape[-1])
        rows = rows[:: max(1, len(rows) // 2_000) | 1].astype(float)
        return np.stack([(rows**power).sum(axis=0) for power in range(3)])

    found = dict(weights)
    for name, sums in running.measure(graph, weights, sample, powers).items():
        count, total, squares = np.sum(sums, axis=0)
        mean, kernels = total / count, []
        variance = np.maximum(0, squares / count - mean**2)
        if graph[name].kind == "norm":
            gain, offset, *_ = weights[name]
        else:
            kernel, offset = weights[name]
            gain = np.linalg.norm(kernel.reshape(-1, len(offset)), axis=0) + 1e-12
            kernels = [scaled(kernel, 1 / gain)]
            mean, variance = (mean - offset) / gain, variance / gain**2
        norm = gain * np.sqrt(variance + EPSILON), offset + gain * mean, mean, variance
        found[name] = [each.astype(np.float32) for each in (*kernels, *norm)]
    moments = {name: each for name, each in stored.items() if section_of(name) == OPTIMISER}
    return numbered(found) | moments


def folded(network: Network, trained: Weights) -> Weights:
    """Undo `unfolded`."""
    graph, weights = network.graph, by_node(trained)
    found = dict(weights)
    for node in graph.nodes:
        if node.kind == "norm" or takes_a_norm(graph, node):
            *kernels, gamma, beta, mean, variance = weights[node.name]
            gain = gamma / np.sqrt(variance + np.float32(EPSILON))
            offset = beta - gain * mean
            is_norm = node.kind == "norm"
            found[node.name] = (
                norm_weights(gain, offset) if is_norm else [scaled(kernels[0], gain), offset]
            )
    return numbered(found)


def for_int8(network: Network, stored: Weights, images: np.ndarray) -> Weights:
    """Return nearly the same function, with weights that an int8 file holds as they are."""
    graph, weights = network.graph, by_node(stored)
    sample = entered(network, weights, images[:SAMPLE])
    return numbered(rounded(graph, equalised(graph, weights, sample), sample))


def logits(
    network: Network, stored: Weights, images: np.ndarray, tick: Callable[[], None] = lambda: None
) -> np.ndarray:
    weights = by_node(stored)
    parts = (entered(network, weights, images[n : n + PART]) for n in range(0, len(images), PART))
    return np.concatenate([running.outputs(network.graph, weights, e, tick=tick) for e in parts])
