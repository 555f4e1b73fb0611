"""The three ways in which workers' experience reaches the central network."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

from nas_a3c.controller.experience import Experience, Gradient, Snapshot, join, total
from nas_a3c.controller.learner import Learner, Update
from nas_a3c.controller.settings import ControllerSettings

LONGEST_STRIDE = 2
"""An a2c round steps as far as its workers would have one by one, up to this many."""


@dataclass(frozen=True)
class Handover:
    segments: Sequence[Experience]
    snapshot: Snapshot
    progress: float
    rehearsal: int = 0
    """This is its place among the rehearsals before one real episode."""


class Updates(ABC):
    def __init__(self, learner: Learner, settings: ControllerSettings) -> None:
        self.learner = learner
        self._settings = settings
        self._seated = 0
        self._latest: Update | None = None

    @contextmanager
    def seat(self) -> Iterator[None]:
        """Each worker holds this for as long as it hands over."""
        yield

    @abstractmethod
    def hand_over(self, handover: Handover) -> Update | None:
        """Learn from a hand-over, and return its update or the latest one, if there is any."""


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
        self._waiting: dict[int, tuple[Handover, Gradient]] = {}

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
        stride, progress = min(len(gradients), LONGEST_STRIDE), handovers[-1].progress
        self._latest = self.learner.apply(total(gradients), progress, staleness, stride)


class GA3C(Updates):
    """Workers queue experience, and trainer threads learn from it (Babaeizadeh et al., 2017)."""

    def __init__(self, learner: Learner, settings: ControllerSettings) -> None:
        super().__init__(learner, settings)
        self._room = threading.Semaphore(settings.ga3c_queue + settings.ga3c_trainers)
        self._seats_lock, self._batch_lock = threading.Lock(), threading.Lock()
        self._batch: list[Handover] = []
        self._error: BaseException | None = None

    @contextmanager
    def seat(self) -> Iterator[None]:
        with self._seats_lock:
            if not self._seated:
                self._trainers = ThreadPoolExecutor(self._settings.ga3c_trainers)
            self._seated += 1
        try:
            yield
        finally:
            with self._seats_lock:
                self._seated -= 1
                if not self._seated:
                    self._trainers.shutdown()
        if self._error:
            raise self._error

    def hand_over(self, handover: Handover) -> Update | None:
        handover = replace(handover, segments=self.learner.standardise(handover.segments))
        self._room.acquire()
        job = self._trainers.submit(self._train_if_enough, handover)
        job.add_done_callback(self._finish)
        if self._seated == 1:
            job.result()  # A lone worker waits for the trainer, so that a seed repeats its run.
        if self._error:
            raise self._error
        return self._latest

    def _finish(self, job: Future[None]) -> None:
        self._error = job.exception() or self._error
        self._room.release()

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


def make_updates(learner: Learner, settings: ControllerSettings) -> Updates:
    modes: dict[str, type[Updates]] = {"a3c": A3C, "a2c": A2C, "ga3c": GA3C}
    return (Frozen if settings.freeze_controller else modes[settings.update])(learner, settings)
