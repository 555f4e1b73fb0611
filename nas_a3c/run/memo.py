"""Every evaluation goes through the memo: it is looked up, or else run once and kept."""

import heapq
import logging
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from nas_a3c.backbones.pretrained import Pretrained
from nas_a3c.errors import NasError, SearchOver
from nas_a3c.evaluator.jobs import Predict, Train, Trained
from nas_a3c.evaluator.spec import Ranking, Spec, Training
from nas_a3c.executors import Executor, JobError, TrainerFault
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.layers.choices import EMPTY
from nas_a3c.records import Evaluation, Origin, Purpose
from nas_a3c.run.budget import Budget
from nas_a3c.run.state import Journal
from nas_a3c.space.network import Task
from nas_a3c.store import Store, WeightCache
from nas_a3c.targets import Predictions

log = logging.getLogger(__name__)

ATTEMPTS = 2
MOST_FAILURES_IN_A_ROW = 6
BEST_PINNED = 8
INEXACT = "-inexact"
"""This ends the key of a result that departed from its spec, for lack of time or memory."""


@dataclass(frozen=True)
class Request:
    """A spec to evaluate, and how to file its result."""

    spec: Spec
    purpose: Purpose = "score"
    rung: int = 0
    origin: Origin | None = None


class Memo:
    """Threads may share a memo. Two that ask for the same spec together share one job."""

    def __init__(
        self,
        store: Store,
        cache: WeightCache,
        executor: Executor,
        budget: Budget,
        journal: Journal,
        backbones: Callable[[str], Pretrained],
    ) -> None:
        self._store, self._cache, self._executor, self._budget = store, cache, executor, budget
        self._journal, self._backbones = journal, backbones
        self._lock, self._failures = threading.Lock(), 0
        self._jobs: dict[str, Future[Evaluation]] = {}
        """The jobs under way, and the inexact results, which serve until the process ends."""
        self._repeatable: dict[str, Spec] = {}
        self._best: list[tuple[float, str]] = []
        self._pin_the_best(*store.evaluations("score"))

    @property
    def _task(self) -> Task:
        return self._journal.state.task()

    def known(self, spec: Spec) -> Evaluation | None:
        key = spec.key
        is_timed = isinstance(spec.method, Training) and spec.method.amount.seconds
        if not (is_timed or isinstance(spec.method, Ranking)):
            self._repeatable[key] = spec
        return self._store.memoised(key)

    def score(
        self, spec: Spec, origin: Origin | None = None, *, again: bool = False, needed: bool = False
    ) -> tuple[Evaluation, bool]:
        """Return a child's first score, and whether the memo had it.

        Raises `SearchOver` if the budget cannot hold the child, unless it is `needed`.
        """
        name, is_trial = spec.network.name, False
        if needed and (had := self.known(spec) or self._store.lookup(spec.key + INEXACT)):
            return had, True

        def admit() -> Train:
            nonlocal is_trial
            job = self._budget.admit(spec, needed=needed or name == EMPTY)
            is_trial = self._budget.take_trial(name, is_repeat=again, needed=needed)
            return job

        found, cached = self.evaluate(Request(spec, origin=origin), admit, again=again)
        if is_trial and found.status in ("cut", "fault"):
            self._budget.return_trial(name)
        if found.status == "cut":
            raise SearchOver
        if cached and name != EMPTY:
            self._budget.clock.count_memo_hit()
        self._pin_the_best(found)
        return found, cached

    def train(self, request: Request, hurry: float = math.inf) -> Evaluation:
        """Evaluate a spec whose weights are wanted next, even if the memo has only its score."""
        known = self.known(request.spec)
        if known is None and hurry < math.inf:
            known = self._store.lookup(request.spec.key + INEXACT)
        if known and (known.status == "failed" or self._cache.get(known.key)):
            return known
        job = Train(request.spec, hurry=hurry if hurry < math.inf else None)
        return self.evaluate(request, lambda: job, again=True)[0]

    def evaluate(
        self, request: Request, prepare: Callable[[], Train], *, again: bool = False
    ) -> tuple[Evaluation, bool]:
        """Return the result, and whether it cost no job. `prepare` may refuse by raising."""
        key = request.spec.key
        with self._lock:
            shared = self._jobs.get(key)
            if shared is None or (again and shared.done()):
                if (known := self.known(request.spec)) and not again:
                    return known, True
                shared, self._jobs[key] = None, (own := Future[Evaluation]())
        if shared:
            return shared.result(), True
        try:
            own.set_result(self._attempt(request, prepare()))
        except BaseException as error:
            own.set_exception(error)
        if own.exception() or own.result().spec:
            with self._lock:
                del self._jobs[key]
        return own.result(), False

    def add(self, request: Request, result: Trained) -> Evaluation:
        """Keep a result that needed no trainer."""
        with self._store.transaction():
            self._store.start_trial(request.spec.network.trial(request.origin))
            return self._keep(request, result)

    def weights(self, evaluation: Evaluation) -> bytes | None:
        """Return the weights of the whole network, or None if they are lost for good."""
        from nas_a3c.evaluator.builder import with_backbone

        weights = self._cache.get(evaluation.key) or self._repeat(evaluation).weights
        network = self._task.named(evaluation.architecture)
        return weights and with_backbone(network, weights, self._backbones)

    def required_weights(self, evaluation: Evaluation) -> bytes:
        if (weights := self.weights(evaluation)) is None:
            raise NasError("The winner's weights were lost, and could not be made again.")
        return weights

    def predictions(self, evaluation: Evaluation) -> Predictions | None:
        """Return its predictions for inputs that it did not learn from, unless they are lost."""
        if content := self._cache.get(predictions_key(evaluation.key)):
            return Predictions.from_bytes(self._task.target, content)
        # Only weights that came from gradient steps are sure not to have seen the validation split.
        if not (evaluation.steps and (weights := self._cache.get(evaluation.key))):
            return self._repeat(evaluation).predictions
        job = Predict(self._task.named(evaluation.architecture), weights, "validation")
        found = run_with_retry(self._executor, job)
        self._put(evaluation.key, Trained("done", predictions=found))
        return found

    def forget(self, evaluation: Evaluation) -> None:
        """Free the disk of a checkpoint that a later one has replaced."""
        for key in (evaluation.key, predictions_key(evaluation.key)):
            self._cache.discard(key)

    def _repeat(self, evaluation: Evaluation) -> Trained:
        """Make lost weights and predictions again. Training is seeded, so the score stands."""
        spec = self._repeatable.get(evaluation.spec or "")
        if spec is None or evaluation.status != "done":
            return Trained("fault")
        for _ in range(ATTEMPTS):
            result, failures = self._run(Train(spec))
            if result.status == "done":
                break
            _give_up_after(failures, result)
        self._put(evaluation.key, result)
        return result

    def _attempt(self, request: Request, job: Train) -> Evaluation:
        self._store.start_trial(job.spec.network.trial(request.origin))
        for _ in range(ATTEMPTS):
            result, failures = self._run(job)
            evaluation = self._keep(request, result)
            _give_up_after(failures, result)
            if result.status != "fault" or evaluation.is_hopeless:
                break
        return evaluation

    def _run(self, job: Train) -> tuple[Trained, int]:
        """Return the result, and the failures in a row. Those side by side count as one."""
        before = self._failures
        try:
            weights = job.weights or self._starting_weights(job.spec)
            result = self._executor.run(replace(job, weights=weights))
        except (TrainerFault, JobError) as fault:
            result = Trained("fault", error=str(fault))
        with self._lock:
            if result.status in ("failed", "fault"):
                self._failures = max(self._failures, min(self._failures, before) + 1)
            else:
                self._failures = 0
            return result, self._failures

    def _starting_weights(self, spec: Spec) -> bytes | None:
        if spec.start.evaluation:
            parent = self._store.lookup(spec.start.evaluation)
            if not (weights := parent and self.weights(parent)):
                raise JobError("The weights that it starts from are lost.")
            return weights
        if not spec.start.backbone:
            return None
        from nas_a3c.evaluator.builder import with_backbone

        return with_backbone(spec.network, b"", self._backbones)

    def _keep(self, request: Request, result: Trained) -> Evaluation:
        spec = request.spec
        parent = self._store.lookup(spec.start.evaluation) if spec.start.evaluation else None
        figures: dict[str, Any] = result.predictions.figures if result.predictions else {}
        evaluation = Evaluation(
            key=spec.key if result.is_exact else spec.key + INEXACT,
            spec=spec.key if result.is_exact else None,
            architecture=spec.network.name,
            purpose=request.purpose,
            rung=request.rung,
            inherits=spec.start.evaluation,
            status=result.status,
            elapsed=self._budget.clock.spent,
            steps=result.steps,
            images_seen=result.images_seen + (parent.images_seen if parent else 0),
            score=figures.get(self._task.target.metric),
            train_loss=result.train_loss,
            timing=result.timing,
            error=result.error,
            val_accuracy=figures.get("accuracy"),
            val_balanced_accuracy=figures.get("balanced_accuracy"),
        )
        self._budget.note_compiled(spec, result.timing)
        self._put(evaluation.key, result)
        self._store.add_evaluation(evaluation)
        log.info("%s", evaluation)
        return evaluation

    def _put(self, key: str, result: Trained) -> None:
        if result.weights:
            self._cache.put(key, result.weights)
        if result.predictions:
            self._cache.put(predictions_key(key), result.predictions.to_bytes())

    def _pin_the_best(self, *children: Evaluation) -> None:
        scored = {(each.score, each.key) for each in children if each.score is not None}
        with self._lock:
            self._best = heapq.nlargest(BEST_PINNED, scored.union(self._best))
            self._cache.pin("best children", [key for _, key in self._best])


def predictions_key(key: str) -> str:
    """Return the name that an evaluation's predictions have in the cache of weights."""
    return f"predictions of {key}"


def _give_up_after(failures: int, last: Trained) -> None:
    if failures >= MOST_FAILURES_IN_A_ROW:
        raise NasError(f"{failures} trainings failed in a row. {last.error}")
