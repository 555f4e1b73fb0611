"""Running fixed branches on examples, eagerly, and keeping what a search will ask for again."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from nas_a3c.evaluator import winograd
from nas_a3c.evaluator.examples import Examples
from nas_a3c.evaluator.features import ArrayCache
from nas_a3c.evaluator.fitting import FittedBlock, fit_block, leading_sample
from nas_a3c.evaluator.ridge import Reader
from nas_a3c.evaluator.spec import BranchFit, Spec
from nas_a3c.frameworks import keras
from nas_a3c.layers.fixed import POOLINGS
from nas_a3c.layers.front_ends import Logarithm, front_end
from nas_a3c.space import branches
from nas_a3c.space.branches import Route
from nas_a3c.space.design import Branch

EAGER_VALUES = 2**21
"""One eager call takes this many values, as a call costs a millisecond whatever its size."""
SMALL_BYTES = 100_000_000
"""Points and blocks each get a cache of this size, so that larger arrays cannot evict them."""


@dataclass(frozen=True)
class Points:
    """A branch's features of some examples, along their main axes."""

    reader: Reader
    points: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.reader.mean.nbytes * self.points.shape[1]


class FixedBranches:
    """Computes branches' points with caching, so that adding a branch costs only that branch."""

    def __init__(self, examples: Examples, cache: ArrayCache, tick: Callable[[], None]) -> None:
        self._examples, self._cache, self._tick = examples, cache, tick
        self._points, self._blocks = ArrayCache(SMALL_BYTES), ArrayCache(SMALL_BYTES)

    def points(
        self, spec: Spec[BranchFit], wanted: Examples, seconds: float
    ) -> dict[Branch, Points]:
        """Compute each branch's points: of the sample, then of more examples while time lasts."""
        until, fit = time.monotonic() + seconds, spec.method
        is_wanted = np.isin(self._examples[: fit.sample].rows, wanted.rows)
        readers, found = {}, {}
        for branch in spec.network.design.fixed:
            key = spec.seed, fit.sample, branch
            plain = self._points.get(key, partial(self._of_the_sample, spec, branch))
            readers[branch] = plain.reader.evened(fit.evenness, spec.network.task.target.reach)
            found[branch] = [readers[branch].stretched(plain.points[is_wanted])]
        size = max(1, EAGER_VALUES // wanted.train.images[0].size)
        for start in range(int(is_wanted.sum()), len(wanted), size):
            if time.monotonic() > until:
                break
            chunk, shared = wanted[start : start + size], ArrayCache(SMALL_BYTES)
            for branch, reader in readers.items():
                found[branch].append(reader.points(self._features(spec, branch, chunk, shared)))
        return {each: Points(readers[each], np.concatenate(found[each])) for each in found}

    def fitted(self, route: Route, seed: int) -> FittedBlock:
        """Fit the route's last block to the outputs of the blocks before it."""

        def fit() -> FittedBlock:
            if not route[1:]:
                sample = leading_sample(self._examples.train.images)
            elif type(route[-1]) in POOLINGS.values():  # It needs only a shape, and maps are large.
                sample = np.zeros((1, *self.fitted(route[:-1], seed).model.output_shape[1:]))
            else:
                sample = self.fitted(route[:-1], seed).sample
            winograd.sped_up((found := fit_block(route[-1], sample, seed)).model)
            return found

        return self._blocks.get((seed, route), fit)

    def _of_the_sample(self, spec: Spec[BranchFit], branch: Branch) -> Points:
        sample = self._examples[: spec.method.sample]
        features = self._features(spec, branch, sample, self._cache)
        directions = branches.reading(spec.network.design, features.shape[1]).directions
        reader = Reader.of(features, directions)
        return Points(reader, reader.points(features))

    def _features(
        self, spec: Spec[BranchFit], branch: Branch, examples: Examples, cache: ArrayCache
    ) -> np.ndarray:
        """Run a branch, caching its front end's output and the logarithms that others share."""
        inputs = spec.network.task.inputs
        route, costs = branches.route(inputs, branch), branches.costs_along(inputs, branch)
        kept = {n + 1 for n, block in enumerate(route) if isinstance(block, Logarithm)}
        kept.add(1 + len(front_end(branch.view)))

        def output(stop: int) -> np.ndarray:
            start = max((each for each in kept if each < stop), default=0)
            key = spec.seed, len(examples), route[:start]
            values = cache.get(key, partial(output, start)) if start else examples.images
            blocks = [self.fitted(route[: n + 1], spec.seed) for n in range(start, stop)]
            widest = max(values[0].size, *(math.prod(each.shape) for each in costs[start:stop]))
            return self._through(blocks, values, max(1, EAGER_VALUES // widest))

        return output(len(route))

    def _through(self, blocks: list[FittedBlock], values: np.ndarray, size: int) -> np.ndarray:
        outputs = []
        for start in range(0, len(values), size):
            self._tick()
            chunk = np.asarray(values[start : start + size], np.float32)
            for block in blocks:
                chunk = block.model(chunk, training=False)
            outputs.append(keras.ops.convert_to_numpy(chunk))
        return np.concatenate(outputs)
