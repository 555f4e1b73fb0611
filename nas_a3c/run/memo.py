"""Every training goes through here: looked up, or else run once, and kept with what it made."""

import logging
import math
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from nas_a3c.backbones.pretrained import Pretrained
from nas_a3c.errors import NasError
from nas_a3c.evaluator.jobs import Predict, Train, Trained
from nas_a3c.evaluator.spec import TrainSpec
from nas_a3c.executors import Executor, JobError, TrainerFault
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.records import Evaluation, Origin, Purpose
from nas_a3c.run.budget import Clock
from nas_a3c.run.specs import Specs
from nas_a3c.space.network import Network
from nas_a3c.store import Store, WeightCache
from nas_a3c.targets import Predictions, beats

log = logging.getLogger(__name__)

ATTEMPTS = 2
MOST_FAILURES_IN_A_ROW = 6


@dataclass(frozen=True)
class Request:
    """A training, and how to file its result."""

    spec: TrainSpec
    purpose: Purpose
    rung: int = 0
    origin: Origin | None = None


class Memo:
    def __init__(
        self,
        store: Store,
        cache: WeightCache,
        executor: Executor,
        clock: Clock,
        specs: Specs,
        pretrained: Mapping[str, Pretrained],
    ) -> None:
        self._store, self._cache, self._executor, self._clock = store, cache, executor, clock
        self._specs, self._pretrained = specs, pretrained
        self._lock = threading.Lock()
        self._running: dict[str, Future[Evaluation]] = {}
        self._failures = 0

    def evaluate(
        self, request: Request, prepare: Callable[[], Train], *, again: bool = False
    ) -> tuple[Evaluation, bool]:
        """The result, and whether it cost no training. Two who ask together share one job.

        `prepare` makes the job, only if it is to run, and may refuse by raising.
        """
        key = request.spec.key
        with self._lock:
            shared = self._running.get(key)
            if shared is None:
                if not again and (known := self._store.memoised(key)):
                    return known, True
                own = self._running[key] = Future()
        if shared is not None:
            return shared.result(), True
        try:
            own.set_result(self._train(request, prepare()))
        except BaseException as error:
            own.set_exception(error)
        with self._lock:
            del self._running[key]
        return own.result(), False

    def train_on(self, request: Request, hurry: float | None = None) -> Evaluation | None:
        """A training whose own weights are wanted next. None if those it starts from are lost."""
        known = self._store.memoised(request.spec.key)
        if known and (known.status == "failed" or self._cache.get(known.key)):
            return known
        if (start := self.starting_weights(request.spec)) is None and request.spec.inherits:
            return None
        job = Train(request.spec, start, hurry=hurry if hurry != math.inf else None)
        return self.evaluate(request, lambda: job, again=True)[0]

    def add(self, request: Request, result: Trained) -> Evaluation:
        """A result that needed no trainer."""
        with self._store.transaction():
            self._store.start_trial(request.spec.network.trial(request.origin))
            return self._keep(request, result)

    def weights(self, evaluation: Evaluation) -> bytes | None:
        """A first score's are made again if lost. Training is seeded, so the score stands."""
        weights = self._cache.get(evaluation.key)
        if weights or evaluation.purpose != "score" or self._named(evaluation).design.is_solved:
            return weights
        spec = self._specs.first(self._named(evaluation), evaluation.inherits)
        if (start := self.starting_weights(spec)) is None and spec.inherits:
            return None
        for _ in range(ATTEMPTS):
            result, failures = self._run(Train(spec, start))
            if result.weights:
                self._cache.put(evaluation.key, result.weights)
                return result.weights
            _give_up_after(failures, result)
        return None

    def starting_weights(self, spec: TrainSpec) -> bytes | None:
        """Those that it inherits, or its backbone's."""
        if spec.inherits:
            parent = self._store.lookup(spec.inherits)
            return self.weights(parent) if parent else None
        if not (design := spec.network.design).is_pretrained:
            return None
        from nas_a3c.evaluator.builder import backbone_weights

        return backbone_weights(self._pretrained[design.branch.stem.kind], spec.network)

    def predictions(self, evaluation: Evaluation) -> Predictions | None:
        """None if they are lost, and so are the weights or those have seen the validation split."""
        if content := self._cache.get(predictions_key(evaluation.key)):
            return Predictions.from_bytes(self._specs.task.target, content)
        network = self._named(evaluation)
        if network.design.is_solved or not (weights := self.weights(evaluation)):
            return None
        found = run_with_retry(self._executor, Predict(network, weights, "validation"))
        self._cache.put(predictions_key(evaluation.key), found.to_bytes())
        return found

    def beats(
        self,
        challenger: Evaluation,
        holder: Evaluation,
        test: Callable[[Predictions, Predictions], bool] = beats,
    ) -> bool:
        """Beyond noise, by their predictions. Where those are lost, the scores must decide."""
        ours, theirs = self.predictions(challenger), self.predictions(holder)
        return (
            test(ours, theirs) if ours and theirs else (challenger.score or 0) > (holder.score or 0)
        )

    def forget(self, evaluation: Evaluation) -> None:
        """Free the disk of a checkpoint that a later one has replaced."""
        for key in (evaluation.key, predictions_key(evaluation.key)):
            self._cache.discard(key)

    def _named(self, evaluation: Evaluation) -> Network:
        return self._specs.task.named(evaluation.architecture)

    def _train(self, request: Request, job: Train) -> Evaluation:
        self._store.start_trial(job.spec.network.trial(request.origin))
        for _ in range(ATTEMPTS):
            result, failures = self._run(job)
            evaluation = self._keep(request, result)
            _give_up_after(failures, result)
            if result.status != "fault":
                break
        return evaluation

    def _keep(self, request: Request, result: Trained) -> Evaluation:
        evaluation = self._record(request, result)
        if result.weights:
            self._cache.put(evaluation.key, result.weights)
        if result.predictions:
            self._cache.put(predictions_key(evaluation.key), result.predictions.to_bytes())
        self._store.add_evaluation(evaluation)
        log.info("%s", evaluation)
        return evaluation

    def _run(self, job: Train) -> tuple[Trained, int]:
        """The result, and the failures in a row. Jobs that fail side by side count as one."""
        before = self._failures
        try:
            result = self._executor.run(job)
        except (TrainerFault, JobError) as fault:
            result = Trained("fault", error=str(fault))
        with self._lock:
            if result.status in ("failed", "fault"):
                self._failures = max(self._failures, min(self._failures, before) + 1)
            else:
                self._failures = 0
            return result, self._failures

    def _record(self, request: Request, result: Trained) -> Evaluation:
        spec = request.spec
        parent = self._store.lookup(spec.inherits) if spec.inherits else None
        figures: dict[str, Any] = result.predictions.figures if result.predictions else {}
        return Evaluation(
            key=spec.key,
            spec=spec.key,
            architecture=spec.network.name,
            purpose=request.purpose,
            rung=request.rung,
            inherits=spec.inherits,
            status=result.status,
            elapsed=self._clock.spent,
            steps=result.steps,
            images_seen=result.images_seen + (parent.images_seen if parent else 0),
            score=figures.get(spec.network.task.target.metric),
            train_loss=result.train_loss,
            timing=result.timing,
            error=result.error,
            val_accuracy=figures.get("accuracy"),
            val_balanced_accuracy=figures.get("balanced_accuracy"),
        )


def predictions_key(key: str) -> str:
    """They lie in the cache beside its weights, and like those they can be made again."""
    return f"predictions of {key}"


def _give_up_after(failures: int, last: Trained) -> None:
    if failures >= MOST_FAILURES_IN_A_ROW:
        raise NasError(f"{failures} trainings failed in a row. {last.error}")
