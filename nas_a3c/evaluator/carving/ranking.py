"""The order in which each group's channels are given up, and the harm of each width.

A channel's worth is what its loss does to the logits once the others have made up for it, as in
Optimal Brain Surgeon (Hassibi and Stork, 1993). One backward pass tells how the logits depend on
what each layer reads.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from nas_a3c.evaluator import backend
from nas_a3c.evaluator.backend import Tensor
from nas_a3c.evaluator.carving import running
from nas_a3c.evaluator.carving.weights import NodeWeights, taken
from nas_a3c.frameworks import keras
from nas_a3c.layers.graph import Graph, Node

ops = keras.ops

ROWS = 4_096
"""A layer's inputs are sampled at about this many places."""
HELD_OUT = 0.3
"""Harm is measured on this share of the examples, which the order was not chosen on."""
ROUNDS = 24
"""A group's channels leave in this many batches."""
RIDGE = 0.02

Reading = tuple[str, int]
"""A reading is the name of a layer, and a free group that it reads."""


@dataclass(frozen=True)
class Ranked:
    weights: NodeWeights
    """The same network, with each group's channels sorted from the most useful to the least."""
    harms: list[np.ndarray]
    """For each group and each width from 0 up, the mean square change of the logits."""


@dataclass(frozen=True)
class _Seen:
    """What a layer saw of a group, and the logits' gradient there: a row for each place."""

    mean: np.ndarray
    covariance: np.ndarray
    gradients: np.ndarray


def rank(
    graph: Graph, weights: NodeWeights, inputs: np.ndarray, tick: Callable[[], None]
) -> Ranked:
    rng, split = np.random.default_rng(0), math.ceil(HELD_OUT * len(inputs))
    seen = _survey(_passes(graph, weights, inputs[split:], rng, tick), len(inputs) - split, rng)
    orders = [
        _order([each for (_, group), each in seen.items() if group == n], size)
        for n, size in enumerate(graph.widths)
    ]
    changes = [np.zeros((split, size)) for size in graph.widths]
    factors = {
        reading: _factors(each.covariance, orders[reading[1]]) for reading, each in seen.items()
    }
    done = 0
    for found in _passes(graph, weights, inputs[:split], rng, tick):
        for reading, (values, gradients) in found.items():
            # In the Cholesky factor's terms, each channel holds what those before it cannot tell.
            whitening, colouring = factors[reading]
            whitened = _flat(values - seen[reading].mean) @ whitening
            effects = (whitened * (_flat(gradients) @ colouring)).reshape(
                len(values), -1, whitened.shape[1]
            )
            changes[reading[1]][done : done + len(values)] += effects.sum(axis=1)
        done += len(values)

    def reordered(node: Node) -> np.ndarray:
        starts = np.cumsum([0, *(graph.sizes[group] for group in node.groups)])
        own = (orders[n] if n < graph.free else np.arange(graph.sizes[n]) for n in node.groups)
        return np.concatenate([start + order for start, order in zip(starts, own, strict=False)])

    ordered = {name: taken(graph, graph[name], weights, reordered) for name in weights}
    return Ranked(ordered, list(map(_harms, changes)))


def _passes(
    graph: Graph,
    weights: NodeWeights,
    inputs: np.ndarray,
    rng: np.random.Generator,
    tick: Callable[[], None],
) -> Iterator[dict[Reading, tuple[np.ndarray, np.ndarray]]]:
    """Yield each reading's values and gradients for one chunk after another.

    The gradients are those of a random sum of the logits. Both are indexed by input, place, the
    group's repeat within the layer's input, and channel.
    """
    layers = [node for node in graph.nodes if node.kind == "conv" and _free_parts(graph, node)]
    step = running.plain(graph, weights)

    def objective(chunk: np.ndarray, signs: np.ndarray, zeros: list[Tensor]) -> tuple:
        nudges, read = {node.name: each for node, each in zip(layers, zeros, strict=True)}, []

        def nudged(node: Node, values: Mapping[str, Tensor]) -> Tensor:
            if node.name in nudges:
                read.append(values[node.inputs[0]])
                values = {node.inputs[0]: read[-1] + nudges[node.name]}
            return step(node, values)

        return ops.sum(running.walk(graph, chunk, nudged) * signs), read

    for chunk in running.chunks(graph, inputs):
        signs = rng.choice([-1, 1], (len(chunk), graph.channels(graph.nodes[-1])))
        zeros = [ops.zeros((len(chunk), *graph.shape(graph[node.inputs[0]]))) for node in layers]
        both = backend.gradients(partial(objective, chunk, signs.astype(np.float32)), zeros)
        found = {}
        for layer, *pair in zip(layers, *both, strict=True):
            gradients, values = (np.asarray(e).reshape(len(chunk), -1, e.shape[-1]) for e in pair)
            for group, channels in _free_parts(graph, layer).items():
                found[layer.name, group] = _part(values, channels), _part(gradients, channels)
        tick()
        yield found


def _free_parts(graph: Graph, layer: Node) -> dict[int, np.ndarray]:
    """Locate each free group among the channels that a layer reads, with a row for each repeat."""
    found, start = defaultdict(list), 0
    for group in graph[layer.inputs[0]].groups:
        if group < graph.free:
            found[group].append(start + np.arange(graph.sizes[group]))
        start += graph.sizes[group]
    return {group: np.array(rows) for group, rows in found.items()}


def _part(array: np.ndarray, channels: np.ndarray) -> np.ndarray:
    is_all = channels.size == array.shape[-1]
    return array.reshape(*array.shape[:2], *channels.shape) if is_all else array[:, :, channels]


def _flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1, array.shape[-1])


def _survey(passes: Iterator[dict], count: int, rng: np.random.Generator) -> dict[Reading, _Seen]:
    samples = defaultdict(list)
    for found in passes:
        for reading, (values, gradients) in found.items():
            _, places, repeats, _ = values.shape
            kept = rng.permutation(places)[: math.ceil(ROWS / count / repeats)]
            weight = np.float32(math.sqrt(places / len(kept)))
            samples[reading].append((values[:, kept], weight * gradients[:, kept]))
    seen = {}
    for reading, parts in samples.items():
        values, gradients = map(np.concatenate, zip(*parts, strict=True))
        centred = _flat(values - (mean := values.mean(axis=(0, 1))))
        covariance = (centred.T @ centred / len(centred)).astype(float)
        variances = np.diag(covariance)
        ridge = RIDGE + centred.shape[1] / len(centred) / 4
        covariance += np.diag(ridge * variances + 1e-4 * variances.mean() + 1e-12)
        gradients = _flat(gradients)
        if len(gradients) > gradients.shape[1]:  # Fewer rows can hold the same second moments.
            gradients = linalg.qr(gradients, mode="r", check_finite=False)[0][: gradients.shape[1]]
        seen[reading] = _Seen(mean, covariance, gradients)
    return seen


def _order(readers: list[_Seen], size: int) -> np.ndarray:
    """Sort a group's channels, by removing in turn those whose loss would be felt least."""
    states = [(np.linalg.inv(each.covariance), each.gradients.astype(float)) for each in readers]
    left, gone = np.arange(size), list[int]()
    while len(left):
        worths = sum(
            (np.square(gradients).sum(axis=0) / np.diag(inverse) for inverse, gradients in states),
            np.zeros(len(left)),
        )
        out, stay = np.split(np.argsort(worths, kind="stable"), [math.ceil(size / ROUNDS)])
        for n, (inverse, gradients) in enumerate(states):
            across = inverse[np.ix_(out, stay)]
            passed_on = np.linalg.solve(inverse[np.ix_(out, out)], across)
            states[n] = (
                inverse[np.ix_(stay, stay)] - across.T @ passed_on,
                gradients[:, stay] - gradients[:, out] @ passed_on,
            )
        gone, left = gone + left[out].tolist(), left[stay]
    return np.array(gone[::-1])


def _factors(covariance: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrix that whitens a group's values in this order, and that for gradients."""
    lower = linalg.cholesky(covariance[np.ix_(order, order)], lower=True)
    unsorted = np.argsort(order)
    inverse = linalg.lapack.dtrtri(lower, lower=True)[0]
    return inverse.T[unsorted].astype(np.float32), lower[unsorted].astype(np.float32)


def _harms(changes: np.ndarray) -> np.ndarray:
    """Add up each input's changes from the last channel on. A narrower group never harms less."""
    harms = np.square(np.cumsum(changes[:, ::-1], axis=1)).mean(axis=0)
    return np.append(np.maximum.accumulate(harms)[::-1], 0)
