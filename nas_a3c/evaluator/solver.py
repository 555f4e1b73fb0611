"""Scoring a design of fixed branches by solving its head, with no gradient step."""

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
from nas_a3c.evaluator.spec import BranchFit, Spec
from nas_a3c.files import pack
from nas_a3c.records import Timing
from nas_a3c.space import branches
from nas_a3c.space.design import Branch
from nas_a3c.targets import Predictions, lead

EVENNESSES = (0.0, 30.0, 200.0)
FEW = 200
"""With this few examples, weak directions are only noise, and are not evened."""


class Solver:
    def __init__(self, dataset: Dataset, cache: ArrayCache, tick: Callable[[], None]) -> None:
        self._examples, self._cache, self._tick = Examples.of(dataset), cache, tick
        self._branches = FixedBranches(self._examples, cache, tick)

    def solve(self, spec: Spec[BranchFit], hurry: float | None = None) -> Trained:
        """Solve the head. After `hurry` seconds, make do with the examples read so far."""
        started, parts = time.perf_counter(), self._parts(spec, hurry)
        read = time.perf_counter()
        try:
            solution = self._solve(spec, self._columns(spec, parts), len(parts))
        except (FloatingPointError, np.linalg.LinAlgError) as error:
            return Trained("failed", error=f"Its head could not be solved. {error}")
        keeps = spec.method.keeps_weights
        return Trained(
            "done",
            Timing(training=read - started, validating=time.perf_counter() - read),
            images_seen=len(solution.logits),
            predictions=self._predictions(spec, solution),
            weights=pack(self._weights(spec, parts, solution)) if keeps else None,
            is_exact=len(solution.logits) == len(self._chosen(spec.method)),
        )

    def appraise(self, spec: Spec[BranchFit]) -> Appraisal:
        """Find each branch's worth, and tune a fit that has no penalties yet.

        Evening is used only if it lowers the loss by a standard error.
        """
        fit, count = spec.method, len(spec.network.design.fixed)

        def scored(evenness: float) -> tuple[Spec[BranchFit], Predictions]:
            penalties = fit.penalties or _penalties(spec)[:: 1 + (fit.sample > FEW)]
            own = replace(spec, method=replace(fit, evenness=evenness, penalties=penalties))
            solution = self._solve(own, self._columns(own, self._parts(own)), count)
            best = replace(own.method, penalties=(solution.penalty,))
            return replace(own, method=best), self._predictions(own, solution)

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

        return Appraisal(spec.method, [whole.merit - without(each).merit for each in parts])

    def _parts(self, spec: Spec[BranchFit], seconds: float | None = None) -> dict[Branch, Points]:
        return self._branches.points(spec, self._chosen(spec.method), seconds or math.inf)

    def _columns(self, spec: Spec[BranchFit], parts: Mapping[Branch, Points]) -> np.ndarray:
        """Put the branches' points side by side, or add up their likenesses to the centres."""
        if not _centres(spec):
            return np.hstack([each.points for each in parts.values()])
        likenesses = (self._likeness(spec, *each) for each in parts.items())
        return reduce(iadd, likenesses, next(likenesses).copy())

    def _likeness(self, spec: Spec[BranchFit], branch: Branch, part: Points) -> np.ndarray:
        self._tick()
        fit, compute = (
            spec.method,
            partial(part.reader.likeness, part.points, _centres(spec)),
        )
        key = "likeness", spec.seed, branch, fit.sample, fit.evenness, _centres(spec)
        return compute() if fit.keeps_weights else self._cache.get(key, compute)

    def _solve(self, spec: Spec[BranchFit], columns: np.ndarray, count: int) -> Solution:
        """Solve for the columns of `count` branches, whose likenesses are averaged."""
        fit, share = spec.method, np.float32(1 / count if _centres(spec) else 1)
        known = (chosen := self._chosen(fit)[: len(columns)]).labels(spec.network.task.target)
        # A user's validation split may be of other people or days, so it is held out as a whole.
        is_trained_on = np.isin(known.groups, known.groups[chosen.is_training])
        known = replace(known, groups=np.where(is_trained_on, known.groups, known.groups.max() + 1))
        columns *= share
        solution = ridge.solve(columns, known, _centres(spec), fit.penalties or _penalties(spec))
        return replace(solution, kernel=share * solution.kernel)

    def _chosen(self, fit: BranchFit) -> Examples:
        chosen = self._examples[: max(fit.sample, fit.examples)]
        return chosen if fit.sees_validation else chosen[chosen.is_training]

    def _predictions(self, spec: Spec[BranchFit], solution: Solution) -> Predictions:
        chosen = self._chosen(spec.method)[: len(solution.logits)]
        return chosen.predictions(spec.network.task.target, solution.logits)

    def _weights(
        self, spec: Spec[BranchFit], parts: Mapping[Branch, Points], solution: Solution
    ) -> Weights:
        design = spec.network.design
        arrays = {
            name: self._branches.fitted(route, spec.seed).weights
            for route, name in branches.names(spec.network.task.inputs, design).items()
        }
        for number, part in enumerate(parts.values()):
            arrays[f"reading{number}"] = part.reader.weights(part.points, _centres(spec))
        return named_weights(spec.network, arrays | {"head": [solution.kernel, solution.bias]})


def _penalties(spec: Spec[BranchFit]) -> tuple[float, ...]:
    """Scale the usual penalties, since closer points differ less in likeness."""
    reach = spec.network.task.target.reach if _centres(spec) else 1
    return tuple(reach**2 * each for each in ridge.PENALTIES)


def _centres(spec: Spec[BranchFit]) -> int:
    return int(spec.network.design.head.get("centres"))
