"""A trainer's carving jobs: ranking a parent's channels, and repairing and scoring a child."""

import time
from collections.abc import Callable

import numpy as np

from nas_a3c.autodiff import COMPILES_EACH_SHAPE
from nas_a3c.datasets import Dataset
from nas_a3c.evaluator import ridge
from nas_a3c.evaluator.backend import NetworkFailed
from nas_a3c.evaluator.carving import ranking, running
from nas_a3c.evaluator.carving.entry import entered
from nas_a3c.evaluator.carving.repair import Child, Parent
from nas_a3c.evaluator.carving.weights import NodeWeights, by_node, numbered
from nas_a3c.evaluator.examples import Examples
from nas_a3c.evaluator.features import ArrayCache
from nas_a3c.evaluator.jobs import Train, Trained
from nas_a3c.evaluator.spec import HARMS, Carving, Ranking
from nas_a3c.files import pack, unpack
from nas_a3c.layers.solved import EPSILON
from nas_a3c.records import Timing
from nas_a3c.targets import Predictions

STAGE_BYTES = 150_000_000
"""The outputs of recent children's stages are kept up to this size."""

Outputs = Callable[[np.ndarray, str], np.ndarray]
"""A function from inputs, and a node's name, to that node's outputs."""


class Carver:
    """A carver does a trainer's carving jobs.

    A backbone has never seen the data, so its head is solved and scored on training examples, each
    left out in turn. Any other parent's head is repaired, and scored on validation examples.
    """

    def __init__(self, dataset: Dataset, cache: ArrayCache, tick: Callable[[], None]) -> None:
        every = Examples.of(dataset)
        self._train, self._validation = every[every.is_training], dataset.validation
        self._cache, self._tick = cache, tick
        self._stages: dict[tuple, ArrayCache] = {}
        """The stages of recent children, for only the latest parent and method."""

    def rank(self, job: Train) -> Trained:
        """Score the whole parent, and return its weights sorted by worth, with their harms."""
        started, network, weights = time.perf_counter(), job.spec.network, self._given(job)
        method, graph = job.spec.method, network.graph
        assert isinstance(method, Ranking)

        def outputs(inputs: np.ndarray, until: str) -> np.ndarray:
            return running.outputs(graph.up_to(until), weights, inputs, tick=self._tick)

        try:
            predictions = self._scored(job, outputs, weights)
        except NetworkFailed as failure:
            return Trained("failed", error=str(failure))
        sample = entered(network, weights, self._train[: method.sample].images)
        inner = {node.name: weights[node.name] for node in graph.nodes if node.name in weights}
        ranked = ranking.rank(graph, inner, sample, self._tick)
        kept = numbered(weights | ranked.weights | {HARMS: ranked.harms})
        timing = Timing(training=time.perf_counter() - started)
        return Trained("done", timing, predictions=predictions, weights=pack(kept))

    def carve(self, job: Train) -> Trained:
        started, network, method = time.perf_counter(), job.spec.network, job.spec.method
        assert isinstance(method, Carving)

        def survey() -> Parent:
            weights, whole = self._given(job), network.task.parent(network.design)
            sample = entered(network, weights, self._train[: method.sample].images)
            return Parent(whole, weights, sample, method.rows)

        parent = self._cache.get((*self._source(job), method.sample, method.rows), survey)
        surveyed = time.perf_counter()
        if (family := (*self._source(job), method)) not in self._stages:
            self._stages = {family: ArrayCache(STAGE_BYTES)}
        child = Child(parent, network.graph.widths, COMPILES_EACH_SHAPE, self._stages[family])
        self._tick()
        entry = network.sections()[0].name
        weights = {name: own for name, own in parent.weights.items() if name == entry}
        repaired, weights = time.perf_counter(), weights | child.weights
        try:
            predictions = self._scored(job, child.outputs, weights)
        except NetworkFailed as failure:
            return Trained("failed", error=str(failure))
        return Trained(
            "done",
            Timing(surveyed - started, repaired - surveyed, time.perf_counter() - repaired),
            predictions=predictions,
            weights=pack(numbered(weights)) if method.keeps_weights else None,
        )

    def forget(self) -> None:
        self._stages = {}

    def _scored(self, job: Train, outputs: Outputs, weights: NodeWeights) -> Predictions:
        """Predict for held-out examples. A head that is solved for them goes into `weights`."""
        network, count = job.spec.network, job.spec.method.examples
        target, head, split = network.task.target, network.graph.nodes[-1], self._validation
        examples = self._train[:count] if network.design.backbone else None

        def inputs() -> np.ndarray:
            return entered(network, weights, examples.images if examples else split.images[:count])

        until = head.inputs[0] if examples else head.name
        found = outputs(self._cache.get((*self._source(job), count), inputs), until)
        if not np.isfinite(found).all():
            raise NetworkFailed("The network's numbers are not finite.")
        if examples is None:
            return Predictions.of(target, target.outputs(found), split.labels, split.groups)
        reader = ridge.Reader.of(found)
        solution = ridge.solve(reader.points(found), examples.labels(target), centres=0)
        kernel = solution.kernel / np.sqrt(reader.variance + EPSILON)[:, None]
        bias = solution.bias - reader.mean @ kernel
        weights[head.name] = [kernel.astype(np.float32), bias.astype(np.float32)]
        return examples.predictions(target, solution.logits)

    def _source(self, job: Train) -> tuple:
        return job.spec.start, job.spec.network.design.parent

    def _given(self, job: Train) -> NodeWeights:
        assert job.weights is not None
        return by_node(unpack(job.weights))
