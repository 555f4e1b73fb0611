"""The three ways in which workers' experience reaches the central network."""

import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

from nas_a3c.controller.experience import Experience, Gradient, Snapshot, join
from nas_a3c.controller.learner import Learner, Update
from nas_a3c.controller.settings import ControllerSettings

LONGEST_STRIDE = 2
"""An a2c round steps as far as its workers would have one by one, up to this many."""


@dataclass(frozen=True)
class Handover:
    segments: Sequence[Experience]
    snapshot: Snapshot
    """The local copy that played them."""
    progress: float
    rehearsal: int = 0
    """Its place among the rehearsals before one real episode."""


class Updates(ABC):
    def __init__(self, learner: Learner, settings: ControllerSettings) -> None:
        self.learner = learner
        self._settings = settings

    @contextmanager
    def seat(self) -> Iterator[None]:
        """Held by each worker for as long as it hands over."""
        yield

    @abstractmethod
    def hand_over(self, handover: Handover) -> Update | None:
        """Learn from it. Returns the update that it led to, or the latest, if there was one."""


class Frozen(Updates):
    def hand_over(self, handover: Handover) -> None:
        return None


class A3C(Updates):
    """Gradients are applied as they arrive (Mnih et al., 2016)."""

    def hand_over(self, handover: Handover) -> Update:
        learner = self.learner
        segments = learner.standardise(handover.segments)
        gradient = learner.gradient(handover.snapshot, segments)
        with learner.lock:
            staleness = learner.version - handover.snapshot.version
            if staleness > self._settings.max_staleness:
                # The children behind it were expensive: compute it anew rather than drop it.
                gradient, staleness = learner.gradient(learner.snapshot(), segments), 0
            return learner.apply(gradient, handover.progress, staleness)


class A2C(Updates):
    """One averaged step for each round of all seated workers."""

    def __init__(self, learner: Learner, settings: ControllerSettings) -> None:
        super().__init__(learner, settings)
        self._changed = threading.Condition()
        self._seated = 0
        self._waiting: dict[int, tuple[Handover, Gradient]] = {}
        self._latest: Update | None = None

    @contextmanager
    def seat(self) -> Iterator[None]:
        with self._changed:
            self._seated += 1
        try:
            yield
        finally:
            with self._changed:
                self._seated -= 1
                self._close_round_if_full()

    def hand_over(self, handover: Handover) -> Update | None:
        segments = self.learner.standardise(handover.segments)
        gradient = self.learner.gradient(handover.snapshot, segments)
        worker = threading.get_ident()
        with self._changed:
            self._waiting[worker] = (handover, gradient)
            self._close_round_if_full()
            self._changed.wait_for(lambda: worker not in self._waiting)
            return self._latest

    def _close_round_if_full(self) -> None:
        if not self._waiting or len(self._waiting) < self._seated:
            return
        # A newcomer catches up on its rehearsals first. Out of step, workers would take turns
        # to train children while the others wait.
        earliest = min(handover.rehearsal for handover, _ in self._waiting.values())
        due = [worker for worker, (each, _) in self._waiting.items() if each.rehearsal == earliest]
        handovers, gradients = zip(*(self._waiting.pop(worker) for worker in due), strict=True)
        self._changed.notify_all()
        staleness = self.learner.version - min(each.snapshot.version for each in handovers)
        # Adam's step does not grow with the batch, so a round would go no further than one worker.
        stride = min(len(gradients), LONGEST_STRIDE)
        self._latest = self.learner.apply(
            reduce(add, gradients), handovers[-1].progress, staleness, stride
        )


class GA3C(Updates):
    """Workers queue experience, and trainer threads learn from it (Babaeizadeh et al., 2017)."""

    def __init__(self, learner: Learner, settings: ControllerSettings) -> None:
        super().__init__(learner, settings)
        self._queue: queue.Queue[Handover | None] = queue.Queue(settings.ga3c_queue)
        self._seats_lock, self._batch_lock = threading.Lock(), threading.Lock()
        self._seated = 0
        self._trainers: list[threading.Thread] = []
        self._batch: list[Handover] = []
        self._latest: Update | None = None
        self._error: Exception | None = None

    @contextmanager
    def seat(self) -> Iterator[None]:
        with self._seats_lock:
            self._seated += 1
            while len(self._trainers) < self._settings.ga3c_trainers:
                self._trainers.append(threading.Thread(target=self._serve, daemon=True))
                self._trainers[-1].start()
        try:
            yield
        finally:
            with self._seats_lock:
                self._seated -= 1
                if not self._seated:
                    self._dismiss_trainers()
        self._raise_trainers_error()

    def hand_over(self, handover: Handover) -> Update | None:
        self._queue.put(replace(handover, segments=self.learner.standardise(handover.segments)))
        if self._seated == 1:
            # A lone worker waits for the trainer, so that a seed repeats its run.
            self._queue.join()
        self._raise_trainers_error()
        return self._latest

    def _serve(self) -> None:
        while (handover := self._queue.get()) is not None:
            try:
                self._train_if_enough(handover)
            except Exception as error:
                self._error = error
            finally:
                self._queue.task_done()
        self._queue.task_done()

    def _train_if_enough(self, handover: Handover) -> None:
        with self._batch_lock:
            batch = self._batch = [*self._batch, handover]
            segments = [segment for each in batch for segment in each.segments]
            if sum(segment.steps for segment in segments) < self._settings.ga3c_min_batch:
                return
            self._batch = []
        central = self.learner.snapshot()
        staleness = central.version - min(each.snapshot.version for each in batch)
        gradient = self.learner.gradient(central, [join(segments)])
        self._latest = self.learner.apply(gradient, handover.progress, staleness)

    def _dismiss_trainers(self) -> None:
        for _ in self._trainers:
            self._queue.put(None)
        while self._trainers:
            self._trainers.pop().join()

    def _raise_trainers_error(self) -> None:
        if self._error:
            raise self._error


def make_updates(learner: Learner, settings: ControllerSettings) -> Updates:
    modes: dict[str, type[Updates]] = {"a3c": A3C, "a2c": A2C, "ga3c": GA3C}
    return (Frozen if settings.freeze_controller else modes[settings.update])(learner, settings)
