"""Evening out the ranges of a map's channels, which share one scale in an int8 file.

A ReLU passes a positive factor on, so the next layer can undo it and the outputs stay the same
(Nagel et al., 2019).
"""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from nas_a3c.evaluator.carving import running
from nas_a3c.evaluator.carving.weights import NodeWeights, scaled
from nas_a3c.layers.graph import Graph, Node

MOST_GAIN = 16
"""A channel that the sample hardly stirs may be louder on other inputs."""
SHARED = 0.7
"""A convolution's weights would have the unevenness instead, so the two share it by this power."""


def equalised(graph: Graph, weights: NodeWeights, sample: np.ndarray) -> NodeWeights:
    peaks = running.measure(graph, weights, sample, _peaks)
    found = {name: [*own] for name, own in weights.items()}
    alike = DisjointSet(node.name for node in graph.nodes)
    for node in filter(_passes_factors_on, graph.nodes):
        for name in node.inputs:
            alike.merge(node.name, name)
    for names in alike.subsets():
        makers = [graph[name] for name in names if not _passes_factors_on(graph[name])]
        readers = [e for name in names for e in graph.readers[name] if not _passes_factors_on(e)]
        is_free = all(graph[name].activation in ("", "relu") for name in names) and readers
        if not (is_free and all(e.kind in ("conv", "depthwise") for e in (*makers, *readers))):
            continue
        # The smallest maps decide, as their rounding errors have the fewest places to cancel over.
        least = min(graph[name].places for name in names)
        ranges = np.max([peaks[e] for e in names if graph[e].places == least], axis=(0, 1)) + 1e-20
        gains = np.minimum(ranges.max() / ranges, MOST_GAIN)
        gains **= SHARED if any(each.kind == "conv" for each in readers) else 1
        for node in makers:
            found[node.name] = [scaled(each, gains) for each in found[node.name]]
        for node in readers:
            found[node.name][0] = found[node.name][0] / gains[:, None]
    return found


def _passes_factors_on(node: Node) -> bool:
    return node.kind == "add" or (node.kind == "channelwise" and "Pooling" in node.call)


def _peaks(visit: running.Visit) -> np.ndarray:
    """Find the largest size of each channel of a node's output."""
    rows = np.asarray(visit.output).reshape(-1, visit.output.shape[-1])
    return (rows if visit.node.activation else np.abs(rows)).max(axis=0, initial=0)
