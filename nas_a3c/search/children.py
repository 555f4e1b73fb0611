"""The real scorer: it trains each child once, starting from its parent, within the budget.

A layer must earn nothing for the extra training that it brings. Under `none` there is none. Under
`frozen` the parent's layers do not change and the head starts anew, so no weight is trained twice.
Under `weights` the parent is trained on as a control, and what that gains is taken off.
"""

import heapq
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

from nas_a3c.errors import NasError
from nas_a3c.evaluator.jobs import Amount, Train
from nas_a3c.records import Evaluation
from nas_a3c.search.clock import Clock
from nas_a3c.search.memo import Memo, Request
from nas_a3c.search.plan import Plan
from nas_a3c.search.scorer import Score, SearchOver
from nas_a3c.search.state import Round
from nas_a3c.settings import Settings
from nas_a3c.space.blueprint import Blueprint, backbone_stages
from nas_a3c.space.cost import Cost
from nas_a3c.space.layers import EMPTY, Architecture

BEST_PINNED = 8
OVERHEAD_SECONDS = 1.0
"""Building and tracing a child."""
ENOUGH_CHILDREN = 24
OVERTIME = 0.1
"""The share of the time after the search that it may take, until it has had enough children."""
FIRST_OVERTIME = 0.45
"""The same, until its first episodes can have reached full depth.

Where children are slow to build, as on a GPU, the winner would otherwise be a stump.
"""


class _Stuck(Exception):  # noqa: N818
    """Something that the child needs first did not finish."""

    def __init__(self, *, failed: bool) -> None:
        self.failed = failed


@dataclass(frozen=True)
class Nursery:
    """How a run's children are trained."""

    settings: Settings
    plan: Plan
    blueprint: Blueprint
    pretrained: Callable[[Architecture], bytes] | None = None

    def has_parent(self, architecture: Architecture) -> bool:
        alone = len(architecture) == 1 and backbone_stages(architecture)
        return bool(architecture) and not alone and self.settings.inherit != "none"

    def job(self, architecture: Architecture) -> Train:
        frozen = 0
        if self.settings.inherit == "frozen":
            learning = 2 if self.has_parent(architecture) else 1
            frozen = len(self.blueprint.sections(architecture)) - learning
        return Train(
            self.blueprint,
            architecture,
            self.plan.child_recipe,
            Amount(self.plan.child_steps),
            self.settings.seed,
            frozen=frozen,
            train_images=self.plan.child_images if frozen else None,
            validation_images=self.plan.child_validation,
        )

    def expected_seconds(self, job: Train) -> float:
        plan, costs = self.plan, self.blueprint.costs(job.architecture)
        whole = plan.speed.seconds(reduce(Cost.then, costs))
        learning, passes = whole, plan.child_validation
        if job.frozen:
            learning = sum(map(plan.speed.seconds, costs[-1 - self.has_parent(job.architecture) :]))
            passes = (plan.child_images + passes) // 2  # the other half are cached
        training = plan.child_steps * plan.child_recipe.batch * learning
        # A forward pass costs a third of a training step.
        return OVERHEAD_SECONDS + training + passes * whole / 3


def trained_children(evaluations: list[Evaluation]) -> int:
    """What counts against --trials, among a run's first scores."""
    return sum(e.status in ("done", "failed") and e.architecture != EMPTY for e in evaluations)


class Children:
    def __init__(self, nursery: Nursery, memo: Memo, clock: Clock, limits: Round) -> None:
        self._nursery, self._memo, self._clock, self._limits = nursery, memo, clock, limits
        self._lock = threading.Lock()
        earlier = memo.store.evaluations("score")
        self._started = trained_children(earlier)
        self._best: list[tuple[float, str]] = []
        self._pin_best(earlier)

    @property
    def out_of_trials(self) -> bool:
        return self._limits.trials is not None and self._started >= self._limits.trials

    def progress(self) -> float:
        progress, limits = self._clock.read(), self._limits
        shares = [self._started / limits.trials if limits.trials else 0.0]
        if deadline := self._deadline():
            left = max(0.0, deadline - progress.seconds)
            shares.append(progress.search_seconds / max(progress.search_seconds + left, 1e-9))
        return min(1.0, max(shares))

    def score(self, architecture: Architecture) -> Score:
        again = bool(architecture) and not self._nursery.settings.memo
        try:
            evaluation, cached = self._evaluate(architecture, again)
        except _Stuck as stuck:
            return Score(None, failed=stuck.failed, lost=not stuck.failed)
        if evaluation.status == "cut":
            raise SearchOver
        if evaluation.status == "failed" and not architecture:
            raise NasError(f"Even the network with no layers failed. {evaluation.error}")
        if cached and architecture:
            self._clock.count_memo_hit()
        self._pin_best([evaluation])
        status = evaluation.status
        return Score(evaluation.score, status == "failed", status == "fault", cached)

    def known(self, architecture: Architecture) -> Request | None:
        """The request for a child, if all that it stands on is in the memo."""

        def look_up(request: Request) -> Evaluation:
            return _done(self._memo.lookup(request))

        try:
            return self._request(architecture, lambda a: _done(self._stored(a)), look_up)
        except _Stuck:
            return None

    def weights(self, architecture: Architecture) -> bytes | None:
        """A scored child's weights, trained again if they are no longer on the shelf."""
        if (request := self.known(architecture)) is None:
            return None
        if weights := self._memo.shelf.get(self._memo.key(request)):
            return weights
        try:
            return self._memo.restore(request, self._inheritance(architecture))
        except _Stuck:
            return None

    def _stored(self, architecture: Architecture) -> Evaluation | None:
        request = self.known(architecture)
        return self._memo.lookup(request) if request else None

    def _evaluate(self, architecture: Architecture, again: bool = False) -> tuple[Evaluation, bool]:
        request = self._request(architecture, lambda a: _done(self._evaluate(a)[0]), self._control)

        def prepare(job: Train) -> Train:
            if architecture:
                job = self._admit(job)
            job = replace(job, weights=self._inheritance(architecture))
            if architecture:
                self._take_trial()
            return job

        evaluation, cached = self._memo.evaluate(request, prepare, again=again)
        if architecture and not cached and evaluation.status == "fault":
            with self._lock:
                self._started -= 1
        return evaluation, cached

    def _request(
        self,
        architecture: Architecture,
        parent_of: Callable[[Architecture], Evaluation],
        control_of: Callable[[Request], Evaluation],
    ) -> Request:
        job = self._nursery.job(architecture)
        if not self._nursery.has_parent(architecture):
            return Request(job, "score")
        parent = parent_of(architecture[:-1])
        if self._nursery.settings.inherit == "frozen":
            return Request(job, "score", parent)
        control = control_of(Request(self._nursery.job(architecture[:-1]), "control", parent))
        return Request(
            job, "score", parent, score_offset=(parent.score or 0) - (control.score or 0)
        )

    def _control(self, request: Request) -> Evaluation:
        def prepare(job: Train) -> Train:
            return replace(self._admit(job), weights=self._needed_weights(job.architecture))

        return _done(self._memo.evaluate(request, prepare)[0])

    def _inheritance(self, architecture: Architecture) -> bytes | None:
        if self._nursery.has_parent(architecture):
            return self._needed_weights(architecture[:-1])
        pretrained = self._nursery.pretrained
        return pretrained(architecture) if pretrained and architecture else None

    def _needed_weights(self, architecture: Architecture) -> bytes:
        if (weights := self.weights(architecture)) is None:
            raise _Stuck(failed=False)
        return weights

    def _admit(self, job: Train) -> Train:
        """Refuse a job that cannot finish. A run's first child is let in whatever the time."""
        if self.out_of_trials:
            raise SearchOver
        if (deadline := self._deadline()) is None or self._started == 0:
            return job
        left = deadline - self._clock.spent
        expected = self._nursery.expected_seconds(job)
        if expected > left:
            raise SearchOver
        return replace(job, cutoff=left + expected / 2)

    def _deadline(self) -> float | None:
        """When the search ends by the run's clock, which is later while it has had few children."""
        until, limit = self._limits.search_until, self._limits.seconds
        if until is None or limit is None:
            return until
        if self._started < self._nursery.plan.depth * self._memo.executor.capacity():
            return until + FIRST_OVERTIME * (limit - until)
        if self._started < ENOUGH_CHILDREN:
            return until + OVERTIME * (limit - until)
        return until

    def _take_trial(self) -> None:
        with self._lock:
            if self.out_of_trials:
                raise SearchOver
            self._started += 1

    def _pin_best(self, evaluations: list[Evaluation]) -> None:
        scored = {(e.score, e.key) for e in evaluations if e.score is not None}
        with self._lock:
            self._best = heapq.nlargest(BEST_PINNED, scored.union(self._best))
            self._memo.pin("best children", [key for _, key in self._best])


def _done(evaluation: Evaluation | None) -> Evaluation:
    if evaluation is not None and evaluation.status == "cut":
        raise SearchOver
    if evaluation is None or evaluation.status != "done":
        raise _Stuck(failed=evaluation is not None and evaluation.status == "failed")
    return evaluation
