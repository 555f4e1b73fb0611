"""Every training goes through here: looked up, or else run once and recorded."""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, replace

from nas_a3c.errors import NasError
from nas_a3c.evaluator.jobs import Train, Trained
from nas_a3c.records import Evaluation, Purpose
from nas_a3c.search.clock import Clock
from nas_a3c.search.executors import Executor, JobError, TrainerFault
from nas_a3c.space.layers import format_architecture
from nas_a3c.store import Store, WeightShelf

log = logging.getLogger(__name__)

ATTEMPTS = 2
MOST_FAILURES_IN_A_ROW = 6


@dataclass(frozen=True)
class Request:
    job: Train
    """Without the weights that it inherits, which are fetched only if it has to run."""
    purpose: Purpose
    parent: Evaluation | None = None
    rung: int = 0
    round: int = 0
    """Longer trainings may be bounded by the clock, so they are reused within a round only."""
    part: int = 0
    """Which checkpoint of the final training this reaches."""
    start: Evaluation | None = None
    """The checkpoint that it goes on from, if not `parent`. No part of the key."""
    score_offset: float = 0.0


class Memo:
    def __init__(
        self, store: Store, shelf: WeightShelf, executor: Executor, clock: Clock, context: str
    ) -> None:
        """`context` names whatever else results depend on, such as the data."""
        self.store, self.shelf, self.executor = store, shelf, executor
        self._clock, self._context = clock, context
        self._metric = store.info.metric
        self._lock = threading.Lock()
        self._running: dict[str, Future[Evaluation]] = {}
        self._failures = 0
        self._pins: dict[str, list[str]] = {}

    def key(self, request: Request) -> str:
        job, parent = request.job, request.parent
        parts = (
            *(self._context, self._metric, request.purpose, request.rung, request.round),
            *(job.blueprint.sections(job.architecture), job.recipe, job.seed, job.frozen),
            *(job.amount.steps, request.part, job.train_images, job.validation_images),
            parent and parent.key,
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

    def lookup(self, request: Request) -> Evaluation | None:
        return self.store.lookup(self.key(request))

    def evaluate(
        self, request: Request, prepare: Callable[[Train], Train], *, again: bool = False
    ) -> tuple[Evaluation, bool]:
        """The result, and whether it cost no training. Two who ask together share one job.

        `prepare` completes the job, only if it is to run, and may refuse by raising.
        """
        key = self.key(request)
        with self._lock:
            shared = self._running.get(key)
            if shared is None:
                if not again and (known := self.store.lookup(key)):
                    return known, True
                own = self._running[key] = Future()
        if shared is not None:
            return shared.result(), True
        try:
            own.set_result(self._train(request, key, prepare(request.job)))
        except BaseException as error:
            own.set_exception(error)
        with self._lock:
            del self._running[key]
        return own.result(), False

    def restore(self, request: Request, inherited: bytes | None) -> bytes | None:
        """Make lost weights again. Training is seeded, so the recorded result still stands."""
        for _ in range(ATTEMPTS):
            result = self._run(replace(request.job, weights=inherited))
            if result.weights:
                self.shelf.put(self.key(request), result.weights)
                return result.weights
            self._count(result)
        return None

    def pin(self, owner: str, keys: Iterable[str]) -> None:
        """Keep these weights, in place of those that this owner asked for before."""
        with self._lock:
            self._pins[owner] = list(keys)
            self.shelf.pin(key for keys in self._pins.values() for key in keys)

    def _train(self, request: Request, key: str, job: Train) -> Evaluation:
        self.store.start_trial(job.blueprint.trial(job.architecture))
        for _ in range(ATTEMPTS):
            result = self._run(job)
            if result.weights:
                self.shelf.put(key, result.weights)
            evaluation = self._record(request, key, result)
            self.store.add_evaluation(evaluation)
            log.info("%s", evaluation)
            self._count(result)
            if result.status != "fault":
                break
        return evaluation

    def _run(self, job: Train) -> Trained:
        try:
            return self.executor.run(job)
        except TrainerFault as fault:
            return Trained("fault", error=str(fault))
        except JobError as error:
            return Trained("failed", error=str(error))

    def _count(self, result: Trained) -> None:
        with self._lock:
            self._failures = self._failures + 1 if result.status in ("failed", "fault") else 0
            if self._failures >= MOST_FAILURES_IN_A_ROW:
                raise NasError(f"{self._failures} trainings failed in a row. {result.error}")

    def _record(self, request: Request, key: str, result: Trained) -> Evaluation:
        parent = request.start or request.parent
        measured = result.accuracy if self._metric == "accuracy" else result.balanced_accuracy
        return Evaluation(
            key=key,
            architecture=format_architecture(request.job.architecture),
            purpose=request.purpose,
            rung=request.rung,
            inherits=parent.key if parent else None,
            status=result.status,
            elapsed=self._clock.spent,
            steps=result.steps,
            images_seen=result.images_seen + (parent.images_seen if parent else 0),
            score=None if measured is None else measured + request.score_offset,
            val_accuracy=result.accuracy,
            val_balanced_accuracy=result.balanced_accuracy,
            train_loss=result.train_loss,
            timing=result.timing,
            error=result.error,
        )
