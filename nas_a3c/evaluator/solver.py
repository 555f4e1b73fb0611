"""Scoring a design of fixed branches, with no gradient step: its features, and a solved head."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, reduce
from operator import iadd

import numpy as np

from nas_a3c.datasets import Dataset
from nas_a3c.evaluator import ridge
from nas_a3c.evaluator.builder import Weights, named_weights
from nas_a3c.evaluator.examples import Examples
from nas_a3c.evaluator.features import ArrayCache
from nas_a3c.evaluator.fixed import FixedBranches, Points
from nas_a3c.evaluator.jobs import Appraisal, Trained
from nas_a3c.evaluator.ridge import Solution
from nas_a3c.evaluator.spec import Fit, TrainSpec
from nas_a3c.files import pack
from nas_a3c.records import Timing
from nas_a3c.space import branches
from nas_a3c.space.design import Branch
from nas_a3c.targets import Predictions, lead

EVENNESSES = (0.0, 30.0, 200.0)
FEW = 200
"""In so few examples, the weak directions are those examples' own, and are not to be evened."""


class Solver:
    def __init__(self, dataset: Dataset, cache: ArrayCache, tick: Callable[[], None]) -> None:
        self._examples, self._cache, self._tick = Examples.of(dataset), cache, tick
        self._branches = FixedBranches(self._examples, cache, tick)

    def solve(self, spec: TrainSpec, hurry: float | None = None) -> Trained:
        """After `hurry` seconds, it makes do with the examples that it has read."""
        started, parts = time.perf_counter(), self._parts(spec, hurry)
        read = time.perf_counter()
        try:
            solution = self._solve(spec, self._columns(spec, parts), len(parts))
        except (FloatingPointError, np.linalg.LinAlgError) as error:
            return Trained("failed", error=f"Its head could not be solved. {error}")
        keeps = spec.settled_fit().keeps_weights
        return Trained(
            "done",
            Timing(training=read - started, validating=time.perf_counter() - read),
            images_seen=len(solution.logits),
            predictions=self._predictions(spec, solution),
            weights=pack(self._weights(spec, parts, solution)) if keeps else None,
        )

    def appraise(self, spec: TrainSpec) -> Appraisal:
        """A fit without penalties is tuned. Any evenness must lead none by a standard error."""
        fit, count = spec.settled_fit(), len(spec.network.design.fixed)

        def scored(evenness: float) -> tuple[TrainSpec, Predictions]:
            penalties = fit.penalties or _penalties(spec)[:: 1 + (fit.sample > FEW)]
            own = replace(spec, fit=replace(fit, evenness=evenness, penalties=penalties))
            solution = self._solve(own, self._columns(own, self._parts(own)), count)
            best = replace(own.settled_fit(), penalties=(solution.penalty,))
            return replace(own, fit=best), self._predictions(own, solution)

        is_open = fit.sample > FEW and not fit.penalties
        plain, *others = map(scored, EVENNESSES if is_open else [fit.evenness])
        leads = [(lead(each[1], plain[1], by_loss=True), each) for each in others]
        ahead = [each for (value, noise), each in leads if value > noise / 2]
        spec, whole = min([plain, *ahead], key=lambda each: each[1].loss)
        parts = self._parts(spec)
        total = self._columns(spec, parts)

        def without(branch: Branch) -> Predictions:
            if count == 1:
                return whole.baseline
            if _centres(spec):
                columns = total - self._likeness(spec, branch, parts[branch])
            else:
                columns = self._columns(spec, {b: e for b, e in parts.items() if b != branch})
            return self._predictions(spec, self._solve(spec, columns, count - 1))

        return Appraisal(spec.settled_fit(), [whole.merit - without(each).merit for each in parts])

    def _parts(self, spec: TrainSpec, seconds: float | None = None) -> dict[Branch, Points]:
        return self._branches.points(spec, self._chosen(spec.settled_fit()), seconds or math.inf)

    def _columns(self, spec: TrainSpec, parts: Mapping[Branch, Points]) -> np.ndarray:
        """The branches' points side by side, or the sum of their likenesses to the centres."""
        if not _centres(spec):
            return np.hstack([each.points for each in parts.values()])
        likenesses = (self._likeness(spec, *each) for each in parts.items())
        return reduce(iadd, likenesses, next(likenesses).copy())

    def _likeness(self, spec: TrainSpec, branch: Branch, part: Points) -> np.ndarray:
        self._tick()
        fit, compute = (
            spec.settled_fit(),
            partial(part.reader.likeness, part.points, _centres(spec)),
        )
        key = "likeness", spec.seed, branch, fit.sample, fit.evenness, _centres(spec)
        return compute() if fit.keeps_weights else self._cache.get(key, compute)

    def _solve(self, spec: TrainSpec, columns: np.ndarray, count: int) -> Solution:
        """`columns` are of so many branches. Their likeness is taken as a mean."""
        fit, share = spec.settled_fit(), np.float32(1 / count if _centres(spec) else 1)
        known = (chosen := self._chosen(fit)[: len(columns)]).labels(spec.network.task.target)
        # A user's validation split may be of other people or days, so it is held out as a whole.
        is_trained_on = np.isin(known.groups, known.groups[chosen.is_training])
        known = replace(known, groups=np.where(is_trained_on, known.groups, known.groups.max() + 1))
        columns *= share
        solution = ridge.solve(columns, known, _centres(spec), fit.penalties or _penalties(spec))
        return replace(solution, kernel=share * solution.kernel)

    def _chosen(self, fit: Fit) -> Examples:
        chosen = self._examples[: max(fit.sample, fit.examples)]
        return chosen if fit.sees_validation else chosen[chosen.is_training]

    def _predictions(self, spec: TrainSpec, solution: Solution) -> Predictions:
        chosen = self._chosen(spec.settled_fit())[: len(solution.logits)]
        return chosen.predictions(spec.network.task.target, solution.logits)

    def _weights(
        self, spec: TrainSpec, parts: Mapping[Branch, Points], solution: Solution
    ) -> Weights:
        design = spec.network.design
        arrays = {
            name: self._branches.fitted(route, spec.seed).weights
            for route, name in branches.names(spec.network.task.inputs, design).items()
        }
        for number, part in enumerate(parts.values()):
            arrays[f"reading{number}"] = part.reader.weights(part.points, _centres(spec))
        return named_weights(spec.network, arrays | {"head": [solution.kernel, solution.bias]})


def _penalties(spec: TrainSpec) -> tuple[float, ...]:
    """Points that lie closer differ less in likeness, and need less."""
    reach = spec.network.task.target.reach if _centres(spec) else 1
    return tuple(reach**2 * each for each in ridge.PENALTIES)


def _centres(spec: TrainSpec) -> int:
    return int(spec.network.design.head.get("centres"))
