"""Every decision about time and trials: the shares of a round, and how long each training gets."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from nas_a3c.errors import InputError, SearchOver
from nas_a3c.evaluator.spec import Amount, TrainSpec
from nas_a3c.export.explain import WINDOWS
from nas_a3c.run.clock import Clock
from nas_a3c.run.state import Journal, Plan, Round
from nas_a3c.settings import MINIMUM_SECONDS
from nas_a3c.space.network import Network
from nas_a3c.units import format_seconds

SEARCH_SHARE = 0.18
RACE_SHARE = 0.07
FINAL_SHARE = 0.70
"""Of a round's time. Starting up and finishing take the rest."""

DECODING_SHARE = 0.2
"""The user is warned if decoding the data will take more."""
PATIENCE_SHARE = 0.04
"""Of a round's time, what edits may take without unseating the incumbent."""

ENOUGH_CHILDREN = 24
OVERTIME = 0.1
"""The share of the time after the search that it may take, until it has had enough children."""
FIRST_OVERTIME = 0.45
"""The same, until its first episodes can have reached full depth.

Where children are slow to build, as on a GPU, the winner would otherwise be a stump.
"""

OVERHEAD_SECONDS = 1.0
"""Building and tracing a network."""
RESTART_SECONDS = 15.0
"""Swapping the trainers for one with all the cores."""
CLOSING_SECONDS = 9.0
"""Saving the model, writing the report and leaving."""
CONVERTING_SECONDS = 4.0
"""Making an int8 file, twice for a signal, and measuring its arena."""

FEWEST_HEAT_STEPS = 25
"""Fewer would disturb a finalist more than they would tell about it."""
CHECKPOINTS = 12
SHORTEST_PART_SECONDS = 15.0
SHORTEST_PART_STEPS = 50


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


def require_time_after_decoding(limit: float | None, spent: float) -> None:
    if limit and limit - spent < MINIMUM_SECONDS / 2 < spent:
        raise InputError(
            f"Reading the data took {format_seconds(spent)}, which leaves too little of --time to "
            f"train in. The decoded images are cached, so run the same command again."
        )


def explaining_seconds(limits: Round) -> float:
    """For the heat maps of the worst mistakes. The one that is under way is then finished."""
    return 0.5 + 0.002 * (limits.seconds or 0)


def closing_seconds(
    plan: Plan, limits: Round, bare: Network, images: int, int8: bool = False
) -> float:
    """What must be left after the final training, to pass so many images through the winner."""
    forward = (plan.speed.seconds(bare.cost) + plan.cost_cap) / 3
    spare = explaining_seconds(limits) + 0.005 * (limits.seconds or 0)
    passes = (images + WINDOWS) * (1 + int8)
    return CLOSING_SECONDS + CONVERTING_SECONDS * int8 + passes * forward + spare


class Budget:
    """Safe to call from many threads. Where there is no time limit, infinite time is left."""

    def __init__(
        self,
        clock: Clock,
        journal: Journal,
        trainers: Callable[[], int],
        children: int,
        closing: float,
    ) -> None:
        """`children` have been trained so far, and `closing` seconds are kept for the end."""
        self._clock, self._journal, self._trainers = clock, journal, trainers
        self._children, self._closing = children, closing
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

    # The search

    def open_search(self) -> None:
        limits = self._journal.round
        if limits.seconds and limits.search_until is None:
            share = SEARCH_SHARE / (SEARCH_SHARE + RACE_SHARE + FINAL_SHARE)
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

    def is_out_of_patience(self) -> bool:
        """Whether edits have stopped paying for their time. A search that has gained gets more."""
        limits = self._journal.round
        patience = self._plan.patience * self._trainers() * (2 if limits.unseated else 1)
        return limits.seconds is not None and limits.fruitless >= patience

    def admit(self, spec: TrainSpec) -> float | None:
        """The seconds after which to abandon a child. Raises `SearchOver` if it cannot finish.

        A run's first child is let in whatever the time.
        """
        if self._out_of_trials:
            raise SearchOver
        left, expected = self._search_left(), self.scoring_seconds(spec)
        if left == math.inf or self._children == 0:
            return None
        if expected > left:
            raise SearchOver
        return left + expected / 2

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
        speed, network = self._plan.speed, spec.network
        whole = learning = speed.seconds(network.cost)
        passes = self._plan.child_validation
        if spec.frozen:
            unfrozen = len(network.sections()) - spec.frozen
            learning = sum(map(speed.seconds, network.costs[-unfrozen:]))
            passes = (self._plan.child_images + passes) // 2  # the other half are cached
        training = spec.amount.steps * max(speed.least_step, spec.recipe.batch * learning)
        if self._plan.gpus:
            training *= max(1, self._trainers() / self._plan.gpus)  # They take turns.
        # A forward pass costs a third of a training step.
        return OVERHEAD_SECONDS + speed.compile_seconds + training + passes * whole / 3

    @property
    def _out_of_trials(self) -> bool:
        return self._children >= (self._journal.round.trials or math.inf)

    def _search_left(self) -> float:
        """The search ends later while it has had few children."""
        limits = self._journal.round
        if limits.search_until is None:
            return math.inf
        overtime = OVERTIME if self._children < ENOUGH_CHILDREN else 0.0
        # Openings are whole designs, so a GPU need not idle through a second wave of compiling.
        may_be_late = self._journal.state.growing or not self._plan.keeps_size
        if may_be_late and self._children < self._plan.depth * self._trainers():
            overtime = FIRST_OVERTIME
        afterwards = (limits.seconds or limits.search_until) - limits.search_until
        return limits.search_until + overtime * afterwards - self._clock.spent

    # The race

    def heats(self, firsts: Sequence[TrainSpec]) -> tuple[Amount, ...] | None:
        """What each of these finalists gets at each rung, or None if so many cannot race.

        They get equal steps, not equal time. This early, more steps are worth several times what
        they are at the end, so a race by the clock goes to small networks that then level off.
        """
        rungs = math.ceil(math.log2(len(firsts)))
        slowest = max(self._plan.step_seconds(spec.network) for spec in firsts)
        heats = []
        for rung in range(rungs):
            turns = math.ceil(len(firsts) / 2**rung / max(1, self._trainers()))
            seconds = self.left * RACE_SHARE / (RACE_SHARE + FINAL_SHARE) / rungs / turns
            wanted = math.ceil(self._final_steps / 10 * (rung + 1))
            steps = int(min(wanted, (seconds - OVERHEAD_SECONDS) / slowest))
            # A heat that is shorter than a first score would tell nothing new.
            if steps < FEWEST_HEAT_STEPS or seconds < max(map(self.scoring_seconds, firsts)):
                return None
            heats.append(Amount(steps, _finite(seconds)))
        return tuple(heats)

    # The final training

    def give_the_rest(self) -> None:
        """Plan the final training for all the time that the search has left it."""
        if self._journal.round.seconds:
            seconds = max(1.0, self.left) * self._plan.final_speedup
            self._journal.update(plan=replace(self._plan, final_seconds=seconds))

    def final_steps(self, network: Network) -> float:
        """About how many it will take in all. It follows the plan, so a resume keeps the rate."""
        if self._journal.round.seconds is None:
            return self._final_steps
        return min(self._final_steps, self._plan.final_seconds / self._plan.step_seconds(network))

    def is_worth_restarting(self, network: Network, reached: float) -> bool:
        expected = self._final_steps * self._plan.step_seconds(network) * (1 - reached)
        return min(expected, self.left) > 6 * RESTART_SECONDS

    def next_part(self, reached: float) -> Amount | None:
        """From this share of the schedule to a later checkpoint. None once it or the time is over.

        A part passes several checkpoints where validating at each would cost too much.
        """
        passed, left = round(reached * CHECKPOINTS), self.left
        remaining = CHECKPOINTS - passed
        if not remaining or left < 1:
            return None
        steps = self._final_steps / CHECKPOINTS
        parts = min(steps * remaining / SHORTEST_PART_STEPS, left / SHORTEST_PART_SECONDS)
        stride = math.ceil(remaining / max(1, int(parts)))
        seconds = _finite(max(1.0, left * stride / remaining))
        return Amount(math.ceil(steps * stride), seconds, reached, (passed + stride) / CHECKPOINTS)

    @property
    def _final_steps(self) -> int:
        plan = self._plan
        return plan.short_final_steps if self._journal.round.short_final else plan.final_steps


def _finite(seconds: float) -> float | None:
    return None if seconds == math.inf else seconds
