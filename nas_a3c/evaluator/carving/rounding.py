"""Moving a graph's weights onto the grid that its int8 file will have, at the least cost.

Rounded one by one, a pretrained network's weights lose several points. Here the weights that are
still free make up for each rounding error (Frantar et al., 2023), and the bias for their mean.
"""

import math

import numpy as np
from scipy import linalg

from nas_a3c.evaluator.carving import running
from nas_a3c.evaluator.carving.repair import patches_of
from nas_a3c.evaluator.carving.weights import NodeWeights
from nas_a3c.layers.graph import Graph, Node

LEVELS = 127
ROWS, RIDGE = 2_048, 0.01
MOST_INPUTS = 1_500
"""In a layer that reads more values at once the errors average out, and only the bias is mended."""


def rounded(graph: Graph, weights: NodeWeights, sample: np.ndarray) -> NodeWeights:
    places = math.ceil(ROWS / len(sample))

    def patches(visit: running.Visit) -> np.ndarray | None:
        if (node := visit.node).kind not in ("conv", "depthwise"):
            return None
        return patches_of(visit.input, graph[node.inputs[0]].places, node, places)

    found = dict(weights)
    for name, parts in running.measure(graph, weights, sample, patches).items():
        found[name] = _layer(graph[name], np.concatenate(parts), *weights[name])
    return found


def _layer(node: Node, patches: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> list:
    """Round a layer that reads these patches, which are indexed by row, tap and channel."""
    filters, means = kernel.reshape(-1, len(bias)), patches.mean(axis=0)
    if node.kind == "depthwise":  # Every channel's taps vary together in about the same way.
        rows = (patches - means).swapaxes(1, 2).reshape(-1, len(filters))
    else:
        rows, means = (patches - means).reshape(len(patches), -1), means.reshape(-1, 1)
    # A dense layer has one scale in the file, and a convolution one for each filter.
    steps = np.abs(filters).max(axis=0 if node.window.size else None) / LEVELS + 1e-30
    new = (steps * _levels(filters / steps, rows)).astype(np.float32)
    return [new.reshape(kernel.shape), bias + (means * (filters - new)).sum(axis=0)]


def _levels(wanted: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Round each row of weights in turn. The largest stay, as they set the file's scales."""
    if len(wanted) > MOST_INPUTS:
        return np.rint(wanted)
    covariance = (rows.T @ rows).astype(float)
    variances = np.diag(covariance)
    covariance += np.diag(RIDGE * variances + 1e-4 * variances.mean() + 1e-20)
    lower = linalg.cholesky(covariance, lower=True)
    passed_on, errors = (lower / np.diag(lower)).T.copy(), np.zeros(wanted.shape)
    for n in reversed(range(len(wanted))):
        level = np.clip(
            np.rint(wanted[n] + passed_on[n, n + 1 :] @ errors[n + 1 :]), -LEVELS, LEVELS
        )
        errors[n] = wanted[n] - np.where(np.abs(wanted[n]) > LEVELS - 1e-3, wanted[n], level)
    return wanted - errors
