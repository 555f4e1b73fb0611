"""A round's time and trials: what is spent, which jobs may start, and what the winner gets."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from nas_a3c.errors import InputError, SearchOver
from nas_a3c.evaluator.device import BUILDING_SECONDS
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.spec import BranchFit, Carving, Spec, Training
from nas_a3c.layers.choices import EMPTY
from nas_a3c.records import Evaluation, Phase, Timing
from nas_a3c.run.state import Journal, Plan, Round
from nas_a3c.settings import MINIMUM_SECONDS
from nas_a3c.space.network import Network
from nas_a3c.store import Progress, Store

SEARCH_SHARE, CHOOSING_SHARE, FINAL_SHARE = 0.18, 0.07, 0.70
"""The stages' shares of a round's time. Starting up and finishing take the rest."""
ENOUGH_CHILDREN, OVERTIME = 24, 0.1
"""Until a search has had enough children, it may take this share of the later stages' time."""
FIRST_OVERTIME = 0.45
"""A search may take this share of that time for its starts, and for the plan's fewest children."""
SPARE_SHARE, UNTIMED_SPARE = 0.05, 10.0
"""The most of a run's time that is `Budget.spare`, and the seconds where it has no limit."""
CLOSING_SECONDS, LEAVING_SECONDS = 9.0, 6.0
"""The time for saving the model, writing the report and leaving, and that for the last two."""
CONVERTING_SECONDS = 4.0
"""The time for making an int8 file and measuring its arena."""
PREDICTING_COST = 2
"""On a GPU, testing the finished model may take this many times a network's first validation."""
SLOW_COMPILING = 3
"""A compilation cannot be interrupted, so the run must hold one that is this many times as slow."""


class Clock:
    def __init__(self, earlier: Progress, started: float) -> None:
        """`started` is the `time.monotonic()` from which this process's time counts."""
        self._progress = earlier
        self._read_at = started
        self._lock = threading.Lock()
        self.phase: Phase = "startup"
        self._trainers = 0

    @property
    def spent(self) -> float:
        return self.read().seconds

    def read(self) -> Progress:
        with self._lock:
            now, old = time.monotonic(), self._progress
            passed, self._read_at = now - self._read_at, now
            phase = f"{self.phase}_seconds"
            self._progress = replace(
                old,
                seconds=old.seconds + passed,
                trainer_seconds=old.trainer_seconds + passed * self._trainers,
                **{phase: getattr(old, phase) + passed},
            )
            return self._progress

    def excuse(self, seconds: float) -> None:
        """Take back seconds that the budget does not pay for, such as those of a download."""
        phase, old = f"{self.phase}_seconds", self.read()
        with self._lock:
            less: dict[str, Any] = {
                name: max(0.0, getattr(old, name) - seconds) for name in ("seconds", phase)
            }
            self._progress = replace(self._progress, **less)

    def enter(self, phase: Phase) -> None:
        self.read()
        self.phase, self._trainers = phase, 0

    def count_trainers(self, trainers: int) -> None:
        self.read()
        self._trainers = trainers

    def count_memo_hit(self) -> None:
        with self._lock:
            self._progress = replace(self._progress, memo_hits=self._progress.memo_hits + 1)


def scored_designs(first_scores: Iterable[Evaluation]) -> set[str]:
    """Return the names of the designs that count against --trials."""
    return {e.architecture for e in first_scores if e.status in ("done", "failed")} - {EMPTY}


def extended(
    limits: Round, seconds: float | None, trials: int | None, spent: float, trained: int
) -> Round:
    """Add time or trials to a round that is still searching, or else begin another with them."""
    if seconds is None and trials is None:
        return limits
    if limits.searching:
        until = limits.search_until
        return replace(
            limits,
            seconds=(limits.seconds or spent) + seconds if seconds else limits.seconds,
            trials=(limits.trials or trained) + trials if trials else limits.trials,
            search_until=None if until is None else until + SEARCH_SHARE * (seconds or 0),
        )
    unspent = 0.0 if limits.finished else max(0.0, (limits.seconds or 0) - spent)
    length = unspent + (seconds or 0)
    if seconds and length < MINIMUM_SECONDS:
        raise InputError(
            f"--time: {seconds:g}s is too short for another round of search; "
            f"the minimum is {MINIMUM_SECONDS:g}s."
        )
    return Round(
        seconds=spent + length if length >= MINIMUM_SECONDS else None,
        trials=trained + trials if trials else None,
        number=limits.number + 1,
        began=spent,
    )


def explaining_seconds(limits: Round) -> float:
    """Return the time for the heat maps of the worst mistakes."""
    return 0.5 + 0.002 * (limits.seconds or 0)


class Budget:
    """Threads may share a budget. Where there is no time limit, infinite time is left."""

    def __init__(
        self, clock: Clock, journal: Journal, trainers: Callable[[], int], store: Store
    ) -> None:
        self.clock, self._journal, self._trainers = clock, journal, trainers
        self._scored = scored_designs(store.evaluations("score"))
        self._children, self._closing, self._passing = len(self._scored), 0.0, 0.0
        self._validation, self._lock = store.info.images.validation, threading.Lock()
        self._compiled: dict[str, float] = {}
        """The seconds that this process's GPUs took to compile each network."""
        self._passes, self._predictions, self._first_validation = 0, 0, 0.0

    @property
    def _plan(self) -> Plan:
        return self._journal.plan

    @property
    def left(self) -> float:
        limit = self._journal.round.seconds or math.inf
        predicting = self._predictions * PREDICTING_COST * self._first_validation
        return max(0.0, limit - self.clock.spent - self._closing - predicting)

    def compile_seconds(self, network: Network | None = None) -> float:
        """Price a compilation as the slowest so far, or at nothing if this network has had one."""
        if self._compiled and network and repr(network.sections()) in self._compiled:
            return 0.0
        return max([self._plan.device.speed.compile_seconds, *self._compiled.values()])

    def note_compiled(self, spec: Spec, timing: Timing) -> None:
        """Learn the price of compiling from a training that has ended on a GPU."""
        if not (self._plan.device.gpus and isinstance(spec.method, Training) and timing.building):
            return
        if (name := repr(spec.network.sections())) not in self._compiled:
            with self._lock:
                self._compiled = self._compiled | {name: timing.building + timing.validating}
                self._first_validation = max(self._first_validation, timing.validating)

    def keep(self, seconds: float) -> None:
        """Set this much more time aside for the end of the run."""
        self._closing += seconds

    def keep_for_closing(self, passes: int, int8: bool) -> None:
        """Set time aside to publish the winner, and to run it on `passes` inputs."""
        limits, bare = self._journal.round, self._journal.state.task().grown(())
        forward = (self._plan.device.speed.seconds(bare.cost) + self._plan.cost_cap) / 3
        spare = explaining_seconds(limits) + 0.005 * (limits.seconds or 0)
        self._passes, self._passing, self._predictions = passes, passes * forward, 1 + int8
        self.keep(CLOSING_SECONDS + CONVERTING_SECONDS * int8 + self._passing + spare)

    def keep_only_for_the_report(self) -> None:
        """Free all that was set aside, now that the model is published."""
        self._closing, self._predictions = LEAVING_SECONDS, 0

    @property
    def spare(self) -> float:
        """The seconds that a finished run may spend on a measurement that it can do without."""
        if not (limit := self._journal.round.seconds):
            return UNTIMED_SPARE
        unspent = limit - self.clock.spent - LEAVING_SECONDS
        return max(1 + 0.005 * limit, min(unspent, SPARE_SHARE * limit))

    def keep_for_passes(self, winner: Network) -> None:
        """Set more time aside, if the winner costs more than planned or runs on mirror images."""
        device = self._plan.device
        once = max(self._passing, self._passes * device.forward_seconds(winner.cost))
        self.keep((once * winner.mirrors.count - self._passing) / device.speedup)

    def open_search(self, share: float = SEARCH_SHARE) -> None:
        limits = self._journal.round
        if limits.seconds and limits.search_until is None:
            share /= SEARCH_SHARE + CHOOSING_SHARE + FINAL_SHARE
            self._journal.update_round(search_until=self.clock.spent + share * self.left)
        self.clock.enter("search")

    def search_for(self, seconds: float) -> None:
        """Let the search go on for so long from now, if the round has a limit on its time."""
        if self._journal.round.seconds:
            self._journal.update_round(search_until=self.clock.spent + seconds)

    @property
    def has_trials(self) -> bool:
        return self._children < (self._journal.round.trials or math.inf)

    def count_trainers(self) -> int:
        """Return the number of trainers, and charge the search for them from now on."""
        self.clock.count_trainers(trainers := self._trainers())
        return max(1, trainers)

    def progress(self) -> float:
        """Return the share of the search's time or trials that is spent."""
        searched, trials = self.clock.read().search_seconds, self._journal.round.trials
        by_time = searched / max(searched + max(0.0, self._search_left()), 1e-9)
        return min(1.0, max(by_time, self._children / trials if trials else 0.0))

    def admit(self, spec: Spec, *, needed: bool = False, is_start: bool = False) -> Train:
        """Return the job with its deadline, or raise `SearchOver` if it could not end in time.

        A `needed` job, such as a run's first child, is hurried where another would be abandoned.
        Work on a search's starts has the later deadline.
        """
        left, expected = self._search_left(is_start), self.expected_seconds(spec)
        if left == math.inf:
            return Train(spec)
        compiling = self.compile_seconds(spec.network) if isinstance(spec.method, Training) else 0.0
        if needed or self._children == 0:
            hurry = 2 * self._plan.device.setup_seconds + FIRST_OVERTIME * self.left
            if compiling:  # The winner needs most of the time that compiling leaves.
                hurry = compiling + FIRST_OVERTIME * max(0.0, self.left - compiling)
            return Train(spec, hurry=hurry)
        if expected > left or SLOW_COMPILING * compiling > self.left:
            raise SearchOver
        return Train(spec, cutoff=left + expected / 2)

    def take_trial(self, name: str, is_repeat: bool = False, needed: bool = False) -> bool:
        """Count a design against --trials if it is new, or repeated on purpose. Tell if it was."""
        with self._lock:
            if name == EMPTY or (name in self._scored and not is_repeat):
                return False
            if not (self.has_trials or needed):
                raise SearchOver
            self._scored.add(name)
            self._children += 1
            return True

    def return_trial(self, name: str) -> None:
        with self._lock:
            self._scored.discard(name)
            self._children -= 1

    def excuse(self, copied: Iterable[Evaluation]) -> int:
        """Let the first scores that were copied from another run add to --trials. Count them."""
        self._scored = scored_designs(copied)
        self._children = len(self._scored)
        if trials := self._journal.round.trials:
            self._journal.update_round(trials=trials + self._children)
        return self._children

    def expected_seconds(self, spec: Spec) -> float:
        """Estimate a job's time. A forward pass costs a third of a training step."""
        device, network, method = self._plan.device, spec.network, spec.method
        whole = learning = device.speed.seconds(network.cost)
        if isinstance(method, BranchFit):  # All branches but one are known already.
            return method.sample * whole / 3 / len(network.design.branches)
        if isinstance(method, Carving):
            return (method.sample + method.examples) * whole / 3
        passes = min(self._validation, method.validation_images or self._validation)
        if method.frozen:
            unfrozen = len(network.sections()) - method.frozen
            learning = sum(map(device.speed.seconds, network.costs[-unfrozen:]))
            passes = (method.train_images + passes) // 2  # The other half are cached.
        step = max(device.speed.least_step, method.recipe.batch * learning)
        training = method.amount.steps * step * device.slowdown(self._trainers())
        return BUILDING_SECONDS + self.compile_seconds(network) + training + passes * whole / 3

    def _search_left(self, is_start: bool = False) -> float:
        limits = self._journal.round
        if limits.search_until is None:
            return math.inf
        overtime = OVERTIME if self._children < ENOUGH_CHILDREN else 0.0
        if is_start or self._children < self._plan.fewest_children * self._trainers():
            overtime = FIRST_OVERTIME
        afterwards = (limits.seconds or limits.search_until) - limits.search_until
        return limits.search_until + overtime * afterwards - self.clock.spent

    def give_the_rest(self) -> None:
        """Plan the final training for all the time that the search has left it."""
        if self._journal.round.seconds:
            seconds = self._plan.device.work(max(1.0, self.left))
            self._journal.update(plan=replace(self._plan, final_seconds=seconds))

    @property
    def most_final_steps(self) -> int:
        is_timed = self._journal.round.seconds is not None
        return self._plan.final_steps if is_timed else self._plan.short_final_steps

    def final_steps(self, network: Network) -> float:
        """Estimate the final training's steps from the plan, so that a resume keeps its rate."""
        if self._journal.round.seconds is None:
            return self.most_final_steps
        affordable = self._plan.final_seconds / self._plan.step_seconds(network)
        return min(self.most_final_steps, affordable)
