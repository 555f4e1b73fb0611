"""First scores: each child is trained once, within the budget.

A layer must earn nothing for the extra training that it brings. From scratch there is none. On a
frozen parent, the parent's layers do not change and the head starts anew, so no weight is trained
twice.
"""

import heapq
import threading
from collections.abc import Callable
from dataclasses import replace

from nas_a3c.errors import SearchOver
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.spec import TrainSpec
from nas_a3c.layers.choices import EMPTY, Architecture
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run.memo import Request
from nas_a3c.run.training import Training
from nas_a3c.searchers.environment import Score
from nas_a3c.space.network import Network

BEST_PINNED = 8


class _Stuck(Exception):  # noqa: N818
    """The child's parent did not finish."""

    def __init__(self, *, failed: bool) -> None:
        self.failed = failed


class Children:
    """As a `Scorer`, it takes the architectures of grown networks. Threads may share it."""

    def __init__(
        self,
        training: Training,
        use_memo: bool = True,
        spec_of: Callable[[Network], TrainSpec] | None = None,
    ) -> None:
        """`spec_of` is for children that are not scored by the plan's short training."""
        self._spec_of = spec_of or (lambda each: training.specs.first(each, self._parent(each)))
        self._training, self._use_memo, self._lock = training, use_memo, threading.Lock()
        self._best: list[tuple[float, str]] = []
        self._pin(*training.store.evaluations("score"))

    def progress(self) -> float:
        return self._training.budget.progress()

    def score(self, architecture: Architecture) -> Score:
        network = self._training.task.grown(architecture)
        try:
            return Score.of(*self.evaluate(network, needs_memo=not architecture))
        except _Stuck as stuck:
            return Score(None, failed=stuck.failed, lost=not stuck.failed)

    def evaluate(
        self, network: Network, origin: Origin | None = None, *, needs_memo: bool = False
    ) -> tuple[Evaluation, bool]:
        """Its first score, and whether the memo had it. Raises `SearchOver` if it cannot be had."""
        evaluation, cached = self._evaluate(network, origin, not (self._use_memo or needs_memo))
        self._pin(evaluation)
        if cached and network.name != EMPTY:
            self._training.clock.count_memo_hit()
        return evaluation, cached

    def _evaluate(
        self, network: Network, origin: Origin | None = None, again: bool = False
    ) -> tuple[Evaluation, bool]:
        memo, budget, is_trial = self._training.memo, self._training.budget, network.name != EMPTY
        spec = self._spec_of(network)

        def prepare() -> Train:
            job = replace(budget.admit(spec), weights=memo.starting_weights(spec))
            if spec.inherits and job.weights is None:
                raise _Stuck(failed=False)
            if is_trial:
                budget.take_trial()
            return job

        evaluation, cached = memo.evaluate(Request(spec, "score", 0, origin), prepare, again=again)
        if evaluation.status == "cut":
            raise SearchOver
        if is_trial and not cached and evaluation.status == "fault":
            budget.return_trial()
        return evaluation, cached

    def _parent(self, network: Network) -> str | None:
        """The key of the first score that it starts from."""
        if not self._training.specs.has_parent(network):
            return None
        parent, _ = self._evaluate(network.task.grown(network.design.architecture[:-1]))
        if parent.status == "failed" and parent.architecture == EMPTY:
            return None  # A stem needs no parent.
        if parent.status != "done":
            raise _Stuck(failed=parent.status == "failed")
        return parent.key

    def _pin(self, *evaluations: Evaluation) -> None:
        """The best children's weights stay in the cache, to be trained on or exported."""
        scored = {(e.score, e.key) for e in evaluations if e.score is not None}
        with self._lock:
            self._best = heapq.nlargest(BEST_PINNED, scored.union(self._best))
            self._training.cache.pin("best children", [key for _, key in self._best])
