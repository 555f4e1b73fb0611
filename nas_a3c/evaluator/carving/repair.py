"""Repairing a child by least squares, so that each layer gives the parent's outputs again.

From the input on, each layer is solved on the child's own inputs (He, Zhang and Sun, 2017).
"""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from nas_a3c.evaluator.backend import Tensor
from nas_a3c.evaluator.carving import running
from nas_a3c.evaluator.carving.weights import NodeWeights, indices, taken
from nas_a3c.evaluator.features import ArrayCache
from nas_a3c.frameworks import keras
from nas_a3c.layers.cost import Shape
from nas_a3c.layers.graph import Graph, Node, Widths, Window

ops = keras.ops

RIDGE, LEAST_RIDGE = 0.1, 1e-3
"""The pull towards the parent's weights grows with the unknowns for each equation."""
KEPT_VALUES = 2_000_000
"""A stage ends where its outputs have no more values than this, so that they can be kept."""


class Parent:
    """A parent, with what each of its layers gives at some places of a sample of inputs."""

    def __init__(self, graph: Graph, weights: NodeWeights, sample: np.ndarray, rows: int) -> None:
        """Each layer is to be solved on about `rows` places."""
        self.graph, self.weights, self.sample = graph, weights, sample
        self.places = math.ceil(rows / len(sample))

        def sampled(visit: running.Visit) -> np.ndarray | None:
            if visit.node.kind not in ("conv", "add"):
                return None
            return _at(
                visit.output, _spots(visit.node.places, len(sample), self.places)[visit.rows]
            )

        found = running.measure(graph, weights, sample, sampled)
        self.wanted = {name: np.concatenate(parts) for name, parts in found.items()}

    @property
    def nbytes(self) -> int:
        arrays = (*self.wanted.values(), *(e for own in self.weights.values() for e in own))
        return self.sample.nbytes + sum(each.nbytes for each in arrays)


class _Repaired(NamedTuple):
    """A stage's new weights, and its outputs for the parent's sample."""

    weights: NodeWeights
    outputs: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.outputs.nbytes + sum(e.nbytes for own in self.weights.values() for e in own)


class Child:
    """A repaired child. If `masked`, it runs at its parent's shapes, with zeros for what it lacks.

    That is more arithmetic, and the same answer. It suits a backend that compiles each new shape.
    Children with the same first stages share the work on those through a `cache`, which must serve
    only one parent and one set of inputs to score.
    """

    def __init__(
        self, parent: Parent, widths: Widths, masked: bool, cache: ArrayCache | None = None
    ) -> None:
        self._parent, self._masked, self._cache = parent, masked, cache or ArrayCache(0)
        self.graph = self._run = parent.graph.narrowed(widths)
        if masked:
            full = zip(parent.graph.widths, widths, strict=True)
            self._run = parent.graph.narrowed(tuple(size * bool(own) for size, own in full))
        self.weights: NodeWeights = {}
        sample = parent.sample
        for stage, key in self._stages(self._run, sample):
            weights, sample = self._cache.get(key, partial(self._repaired, stage, sample))
            self.weights |= weights

    def outputs(self, inputs: np.ndarray, until: str = "") -> np.ndarray:
        """Return the output of the last node, or of the one that is named."""
        graph = self._run.up_to(until) if until else self._run
        weights = {name: self._to_run(name, own) for name, own in self.weights.items()}
        # A dropped branch must not change the size of the chunks, which is a part of each shape.
        sized_by = self._parent.graph if self._masked else None
        for stage, key in self._stages(graph, inputs):
            run = partial(running.outputs, stage, weights, inputs, sized_by)
            inputs = self._cache.get(("outputs", key), run)
        return self._own(graph.nodes[-1], inputs)

    def _stages(self, graph: Graph, inputs: np.ndarray) -> Iterator[tuple[Graph, tuple]]:
        """Yield each stage with a key, which holds all that decides its weights and outputs.

        That includes each node's readers, since the last term of a sum is solved for the whole sum.
        """
        key: tuple = ()
        for stage in graph.stages(KEPT_VALUES // len(inputs)):
            for node in stage.nodes[1:]:
                readers = (each.name for each in self.graph.readers[node.name])
                key += ((node.name, self.graph.channels(node), *readers),)
            yield stage, (stage.nodes[0].name, key)

    def _repaired(self, stage: Graph, sample: np.ndarray) -> _Repaired:
        weights: NodeWeights = {}

        def repairing(node: Node, values: Mapping[str, Tensor]) -> Tensor:
            inputs, own = [values[name] for name in node.inputs], []
            if node.name in self._parent.weights:
                weights[node.name] = self._repair(node, values)
                own = self._to_run(node.name, weights[node.name])
            return running.apply(self._run, node, inputs, own)

        return _Repaired(weights, ops.convert_to_numpy(running.walk(stage, sample, repairing)))

    def _kept(self, node: Node) -> np.ndarray:
        return self._parent.graph.kept(node, self.graph.sizes)

    def _own(self, node: Node, output: np.ndarray) -> np.ndarray:
        return output[..., self._kept(node)] if self._masked else output

    def _repair(self, node: Node, values: Mapping[str, Tensor]) -> list[np.ndarray]:
        parent = self._parent
        weights = taken(parent.graph, node, parent.weights, self._kept)
        if node.kind != "conv":
            return weights
        source = self.graph[node.inputs[0]]
        patches = patches_of(values[source.name], source.places, node, parent.places)
        patches = self._own(source, patches).reshape(len(patches), -1)
        return _solved(patches, self._wanted(node, values), *weights)

    def _wanted(self, node: Node, values: Mapping[str, Tensor]) -> np.ndarray:
        """Return what a layer should give. The last term of a sum makes up for the others too."""
        parent, (reader, *others) = self._parent, self.graph.readers[node.name] or [node]
        terms = [self.graph[name] for name in reader.inputs if name != node.name]
        is_ready = all(e.name in values and e.places == node.places for e in terms)
        if reader.kind != "add" or others or node.activation or not is_ready:
            return parent.wanted[node.name][:, self._kept(node)]
        chosen = _spots(node.places, len(parent.sample), parent.places)
        rest = sum(self._own(each, _at(values[each.name], chosen)) for each in terms)
        return parent.wanted[reader.name][:, self._kept(node)] - rest

    def _to_run(self, name: str, weights: list[np.ndarray]) -> list[np.ndarray]:
        """Pad a node's weights with zeros, if the child is masked."""
        if not self._masked or (node := self.graph[name]).kind == "whole":
            return weights
        padded = [np.zeros_like(each) for each in self._parent.weights[node.name]]
        places = indices(self._parent.graph, node, self._kept)
        for whole, index, part in zip(padded, places, weights, strict=True):
            whole[index] = part
        return padded


@lru_cache(maxsize=64)
def _spots(places: Shape, inputs: int, most: int) -> np.ndarray:
    """Draw the places to sample in maps of this shape, with a row for each input."""
    count = math.prod(places)
    every = np.tile(np.arange(count, dtype=np.int32), (inputs, 1))
    return np.random.default_rng(count).permuted(every, axis=1)[:, :most].copy()


def _at(maps: Tensor, spots: np.ndarray) -> np.ndarray:
    """Return the channels at each input's spots, with a row for each."""
    count, *places, channels = maps.shape
    starts = math.prod(places) * np.arange(count, dtype=np.int32).reshape(
        -1, *[1] * (spots.ndim - 1)
    )
    rows = ops.take(ops.reshape(maps, (-1, channels)), (starts + spots).ravel(), axis=0)
    return ops.convert_to_numpy(rows)


def patches_of(maps: Tensor, places: Shape, node: Node, most: int) -> np.ndarray:
    """Return what a layer reads for each sampled output, by row, tap and channel."""
    spots, inside = _taps(places, node.places, node.window, len(maps), most)
    patches = _at(maps, spots).reshape(-1, spots.shape[-1], maps.shape[-1])
    patches[~inside] = 0
    return patches


@lru_cache(maxsize=64)
def _taps(
    before: Shape, after: Shape, window: Window, inputs: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Locate the taps of each sampled output in the input, and tell which are not padding."""
    spots = _spots(after, inputs, most)[..., None]
    if not window.size:
        return spots, np.ones((spots.size, 1), bool)
    offsets = np.unravel_index(np.arange(math.prod(window.size)), window.size)
    coordinates, inside = [], np.ones(1, bool)
    for axis, centres in enumerate(np.unravel_index(spots, after)):
        stride, dilation = window.strides[axis], window.dilation[axis]
        reach = (after[axis] - 1) * stride + (window.size[axis] - 1) * dilation + 1
        padding = max(0, reach - before[axis]) // 2
        coordinates.append(place := centres * stride + offsets[axis] * dilation - padding)
        inside = inside & (place >= 0) & (place < before[axis])
    taps = np.ravel_multi_index(tuple(coordinates), before, mode="clip").astype(np.int32)
    return taps, np.reshape(inside, (-1, taps.shape[-1]))


def _solved(
    patches: np.ndarray, wanted: np.ndarray, kernel: np.ndarray, bias: np.ndarray
) -> list[np.ndarray]:
    """Solve a layer by ridge regression towards the weights that it has."""
    rows, unknowns = patches.shape
    filters, mean = kernel.reshape(unknowns, -1), patches.mean(axis=0)
    patches -= mean
    variances = np.einsum("ij,ij->j", patches, patches) / rows
    scales = 1 / np.sqrt(variances + 0.05 * variances.mean() + 1e-20)
    missing = wanted - wanted.mean(axis=0) - patches @ filters
    patches *= scales
    is_tall = rows >= unknowns
    gram = patches.T @ patches if is_tall else patches @ patches.T
    gram[np.diag_indices(len(gram))] += LEAST_RIDGE * rows + RIDGE * unknowns
    factor = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    change = linalg.cho_solve(
        factor, patches.T @ missing if is_tall else missing, check_finite=False
    )
    filters = filters + scales[:, None] * (change if is_tall else patches.T @ change)
    return [filters.reshape(kernel.shape), wanted.mean(axis=0) - mean @ filters]
