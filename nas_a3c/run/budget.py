"""A round's time and trials: what is spent, which children may start, and what the final gets."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from nas_a3c.errors import InputError, SearchOver
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.spec import Amount, TrainSpec
from nas_a3c.layers.choices import EMPTY
from nas_a3c.records import Evaluation, Phase
from nas_a3c.run.state import Journal, Plan, Round
from nas_a3c.settings import MINIMUM_SECONDS
from nas_a3c.space.network import Network
from nas_a3c.store import Progress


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
        """So many were spent on something that the budget does not pay for."""
        phase, old = f"{self.phase}_seconds", self.read()
        with self._lock:
            less: dict[str, Any] = {
                name: max(0.0, getattr(old, name) - seconds) for name in ("seconds", phase)
            }
            self._progress = replace(self._progress, **less)

    def enter(self, phase: Phase) -> None:
        self.read()
        self.phase, self._trainers = phase, 0

    def count_trainers(self, trainers: int) -> int:
        """Note how many trainers the search has from now on, and hand the number back."""
        self.read()
        self._trainers = trainers
        return trainers

    def count_memo_hit(self) -> None:
        with self._lock:
            self._progress = replace(self._progress, memo_hits=self._progress.memo_hits + 1)


SEARCH_SHARE, CHOOSING_SHARE, FINAL_SHARE = 0.18, 0.07, 0.70
"""Of a round's time. Starting up and finishing take the rest."""

ENOUGH_CHILDREN = 24
OVERTIME = 0.1
"""The share of the time after the search that it may take, until it has had enough children."""

FIRST_OVERTIME = 0.45
"""The same until it has had the plan's fewest, and the most that its very first may take."""

CLOSING_SECONDS = 9.0
"""Saving the model, writing the report and leaving."""

CONVERTING_SECONDS = 4.0
"""Making an int8 file, twice for a signal, and measuring its arena."""

CHECKPOINTS = 12
SHORTEST_STRETCH_SECONDS, SHORTEST_STRETCH_STEPS = 15.0, 50


def trained_children(evaluations: Iterable[Evaluation]) -> int:
    """What counts against --trials, among a run's first scores."""
    return sum(e.status in ("done", "failed") and e.architecture != EMPTY for e in evaluations)


def extended(
    limits: Round, seconds: float | None, trials: int | None, spent: float, trained: int
) -> Round:
    """With more time or trials. A limit that has already ended a search is lifted."""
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
    if seconds and unspent + seconds < MINIMUM_SECONDS:
        raise InputError(
            f"--time: {seconds:g}s is too short for another round of search; "
            f"the minimum is {MINIMUM_SECONDS:g}s."
        )
    return Round(
        seconds=spent + unspent + seconds if seconds else None,
        trials=trained + trials if trials else None,
        number=limits.number + 1,
        began=spent,
    )


def explaining_seconds(limits: Round) -> float:
    """For the heat maps of the worst mistakes. The one that is under way is then finished."""
    return 0.5 + 0.002 * (limits.seconds or 0)


class Budget:
    """Safe to call from many threads. Where there is no time limit, infinite time is left."""

    def __init__(
        self, clock: Clock, journal: Journal, trainers: Callable[[], int], children: int
    ) -> None:
        """`children` have been trained so far."""
        self._clock, self._journal, self._trainers = clock, journal, trainers
        self._children, self._closing, self._passing = children, 0.0, 0.0
        self._lock = threading.Lock()

    @property
    def _plan(self) -> Plan:
        return self._journal.plan

    @property
    def left(self) -> float:
        limit = self._journal.round.seconds or math.inf
        return max(0.0, limit - self._clock.spent - self._closing)

    def keep(self, seconds: float) -> None:
        """So much more is needed for the end."""
        self._closing += seconds

    def keep_for_closing(self, passes: int, int8: bool) -> None:
        """To publish a winner, which so many inputs then pass through."""
        limits, bare = self._journal.round, self._journal.state.task().grown(())
        forward = (self._plan.device.speed.seconds(bare.cost) + self._plan.cost_cap) / 3
        spare = explaining_seconds(limits) + 0.005 * (limits.seconds or 0)
        self._passing = passes * forward
        self.keep(CLOSING_SECONDS + CONVERTING_SECONDS * int8 + self._passing + spare)

    def keep_for_mirrors(self, winner: Network) -> None:
        self.keep(self._passing * (winner.mirrors.count - 1) / self._plan.device.speedup)

    # The search

    def open_search(self, share: float = SEARCH_SHARE) -> None:
        limits = self._journal.round
        if limits.seconds and limits.search_until is None:
            share /= SEARCH_SHARE + CHOOSING_SHARE + FINAL_SHARE
            self._journal.update_round(search_until=self._clock.spent + share * self.left)
        self._clock.enter("search")

    def close_search(self) -> None:
        short = self._out_of_trials or self._journal.round.seconds is None
        self._journal.update_round(searching=False, short_final=short)

    def progress(self) -> float:
        """The share of the search's time or trials that is spent."""
        searched, trials = self._clock.read().search_seconds, self._journal.round.trials
        by_time = searched / max(searched + max(0.0, self._search_left()), 1e-9)
        return min(1.0, max(by_time, self._children / trials if trials else 0.0))

    def admit(self, spec: TrainSpec) -> Train:
        """The job, with its deadline. Raises `SearchOver` if it could not finish.

        A run's first child and the network with no layers are needed whatever the time. They are
        hurried where another would be abandoned.
        """
        is_trial = spec.network.name != EMPTY
        if is_trial and self._out_of_trials:
            raise SearchOver
        left, expected = self._search_left(), self.scoring_seconds(spec)
        if left == math.inf:
            return Train(spec)
        if self._children == 0 or not is_trial:
            return Train(
                spec, hurry=2 * self._plan.device.setup_seconds + FIRST_OVERTIME * self.left
            )
        if expected > left:
            raise SearchOver
        return Train(spec, cutoff=left + expected / 2)

    def excuse(self, children: int) -> None:
        """So many were copied from another run, and do not count against --trials."""
        self._children += children
        if trials := self._journal.round.trials:
            self._journal.update_round(trials=trials + children)

    def take_trial(self) -> None:
        with self._lock:
            if self._out_of_trials:
                raise SearchOver
            self._children += 1

    def return_trial(self) -> None:
        with self._lock:
            self._children -= 1

    def scoring_seconds(self, spec: TrainSpec) -> float:
        device, network, passes = self._plan.device, spec.network, self._plan.child_validation
        whole = learning = device.speed.seconds(network.cost)
        if spec.fit:  # The other branches are known already.
            return spec.fit.sample * whole / 3 / len(network.design.branches)
        if spec.frozen:
            unfrozen = len(network.sections()) - spec.frozen
            learning = sum(map(device.speed.seconds, network.costs[-unfrozen:]))
            passes = ((spec.train_images or 0) + passes) // 2  # the other half are cached
        training = spec.amount.steps * max(device.speed.least_step, spec.recipe.batch * learning)
        # A forward pass costs a third of a training step.
        validating = passes * whole / 3
        return device.setup_seconds + training * device.slowdown(self._trainers()) + validating

    @property
    def _out_of_trials(self) -> bool:
        return self._children >= (self._journal.round.trials or math.inf)

    def _search_left(self) -> float:
        """The search ends later while it has had few children."""
        limits = self._journal.round
        if limits.search_until is None:
            return math.inf
        overtime = OVERTIME if self._children < ENOUGH_CHILDREN else 0.0
        if self._children < self._plan.fewest_children * self._trainers():
            overtime = FIRST_OVERTIME
        afterwards = (limits.seconds or limits.search_until) - limits.search_until
        return limits.search_until + overtime * afterwards - self._clock.spent

    # The final training

    def give_the_rest(self) -> None:
        """Plan the final training for all the time that the search has left it."""
        if self._journal.round.seconds:
            seconds = self._plan.device.work(max(1.0, self.left))
            self._journal.update(plan=replace(self._plan, final_seconds=seconds))

    def final_steps(self, network: Network) -> float:
        """About how many it will take in all. It follows the plan, so a resume keeps the rate."""
        if self._journal.round.seconds is None:
            return self.most_final_steps
        return min(
            self.most_final_steps, self._plan.final_seconds / self._plan.step_seconds(network)
        )

    def is_worth_restarting(self, network: Network, reached: float) -> bool:
        expected = self.most_final_steps * self._plan.step_seconds(network) * (1 - reached)
        return self._plan.device.gains_by_restart(min(expected, self.left))

    def next_stretch(self, reached: float) -> Amount | None:
        """From this share of the schedule to a later checkpoint. None once it or the time is over.

        A stretch passes several checkpoints where validating at each would cost too much.
        """
        passed, left = round(reached * CHECKPOINTS), self.left
        remaining = CHECKPOINTS - passed
        if not remaining or left < 1:
            return None
        steps = self.most_final_steps / CHECKPOINTS
        stretches = min(steps * remaining / SHORTEST_STRETCH_STEPS, left / SHORTEST_STRETCH_SECONDS)
        stride = math.ceil(remaining / max(1, int(stretches)))
        seconds = max(1.0, left * stride / remaining) if left < math.inf else None
        return Amount(math.ceil(steps * stride), seconds, reached, (passed + stride) / CHECKPOINTS)

    @property
    def most_final_steps(self) -> int:
        plan = self._plan
        return plan.short_final_steps if self._journal.round.short_final else plan.final_steps
