"""The search by growing. Its start is the empty network, and each move adds a layer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from nas_a3c.backbones.catalogue import cuts_of
from nas_a3c.controller.archive import FAILED
from nas_a3c.errors import NasError
from nas_a3c.evaluator.device import BUILDING_SECONDS
from nas_a3c.evaluator.gpus import find_gpus
from nas_a3c.evaluator.hardware import usable_memory
from nas_a3c.evaluator.spec import Amount, Spec
from nas_a3c.executors.trainers import expected_device
from nas_a3c.layers.choices import EMPTY, Architecture, parse_architecture
from nas_a3c.modes import grow_plan
from nas_a3c.modes.grow_plan import GrowNotes, GrowRound
from nas_a3c.modes.methods.trained import (
    FAIR_CHANCE,
    TrainedNetworks,
    next_training,
    trainable_model,
)
from nas_a3c.records import Evaluation, ranked
from nas_a3c.run import ladder, warm_start
from nas_a3c.run.budget import CHOOSING_SHARE, FINAL_SHARE
from nas_a3c.run.episodes import Moves
from nas_a3c.run.memo import Request
from nas_a3c.run.mode import Mode, Outcome
from nas_a3c.run.planning import Planner
from nas_a3c.run.session import Session
from nas_a3c.searchers.environment import Score
from nas_a3c.settings import Settings
from nas_a3c.space.constraints import cost_cap
from nas_a3c.space.moves.growing import GrowingSpace

FINALISTS, MOST_FINALISTS = 4, 16
FEWEST_STEPS = 25
"""Fewer steps at a rung would disturb a finalist more than they would tell about it."""


class Growing(Mode):
    plan = staticmethod(grow_plan.plan)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        plan, backbone = session.plan, next(iter(session.problem.backbones), None)
        notes, self.progress = session.journal.state.read(GrowNotes), session.budget.progress
        constraints = [*session.limits, cost_cap(plan.cost_cap, plan.device.speed)]
        useless = grow_plan.withheld(
            Planner(session.problem, plan.device, session.journal.round.length)
        )
        self.space = GrowingSpace(session.task, notes.depth, constraints, backbone, useless)
        self._frozen_images = notes.frozen_images
        if backbone:
            whole = session.task.grown(cuts_of(backbone)[-1:]).cost
            session.budget.keep(session.problem.closing_passes * plan.device.forward_seconds(whole))
        warm_start.adopt_scores(session, self._spec_if_offered)

    @staticmethod
    def completed(settings: Settings) -> Settings:
        """A GPU gets through far more images for each score, and their features need room."""
        is_open = settings.inherit == "frozen" and "cache_size" not in settings.model_fields_set
        if not (is_open and expected_device(settings).gpus):
            return settings
        room = usable_memory() // (3 * (settings.workers or len(find_gpus())))
        size = int(np.clip(room, settings.cache_size, 25 * settings.cache_size))
        return settings.model_copy(update={"cache_size": size})

    @staticmethod
    def check(planner: Planner) -> None:
        problem = planner.problem
        depth = problem.settings.max_depth or grow_plan.LEAST_DEPTH
        GrowingSpace(planner.task, depth, problem.limits(), *problem.backbones)

    def score_starts(self) -> None:
        """Score the best children again, if children no longer train as those did."""
        firsts, current = self._session.store.evaluations("score"), self._current()
        names = {each.architecture for each in current}
        for each in ranked(firsts)[:FINALISTS]:
            if each.architecture not in names:
                self._first(parse_architecture(each.architecture))

    def moves(self) -> Iterator[Moves]:
        known = [
            (parse_architecture(each.architecture), FAILED if each.score is None else each.score)
            for each in self._current()
        ]
        yield Moves(self.space, self, known)

    def score(self, architecture: Architecture) -> Score:
        again = bool(architecture) and not self._session.settings.memo
        first, cached = self._first(architecture, again)
        is_own = first.architecture == self._session.task.grown(architecture).name
        return Score.of(first, cached) if is_own else replace(Score.of(first, False), name=None)

    def winner(self) -> Evaluation:
        """The finalists and their rungs are stored, so that a resumed run climbs the same."""
        session, journal = self._session, self._session.journal
        if not journal.state.read(GrowRound).finalists:
            field = self._finalists()
            while (amounts := self._amounts(field)) is None:
                field = field[: math.ceil(len(field) / 2)]
            journal.note(GrowRound, finalists=tuple(each.key for each in field), rungs=amounts)
        session.display.say("Training the finalists.")
        entered = journal.state.read(GrowRound)
        field = list(filter(None, map(session.store.lookup, entered.finalists)))
        rungs = [partial(self._promote, *each) for each in enumerate(entered.rungs, start=1)]
        return ladder.climb(session, None, field, rungs)

    def finish(self, winner: Evaluation) -> Outcome:
        """The winner trains on as it is, or else an earlier model that it could not catch."""
        session = self._session
        if not session.journal.round.winner and (earlier := trainable_model(session)):
            firsts = {each.architecture: each for each in self._current()}
            theirs, ours = (firsts.get(each.architecture, each) for each in (earlier, winner))
            is_ahead = ladder.leads(session, ours, theirs, ladder.unseats)
            can_catch_up = next_training(session, earlier) >= FAIR_CHANCE
            if winner.architecture == earlier.architecture or not (is_ahead or can_catch_up):
                winner = earlier
        session.journal.update_round(winner=winner.key)
        return TrainedNetworks(session).finish(winner)

    def _first(
        self, architecture: Architecture, again: bool = False, is_parent: bool = False
    ) -> tuple[Evaluation, bool]:
        """Return the child's first score, or the failure of the frozen parent that it needs."""
        inherits = None
        if self._has_parent(architecture):
            parent, _ = self._first(architecture[:-1], is_parent=True)
            if parent.status == "done":
                inherits = parent.key
            elif not (parent.is_hopeless and parent.architecture == EMPTY):
                return parent, False
        memo, spec = self._session.memo, self._spec(architecture, inherits)
        known = memo.known(spec) if is_parent else None  # That is not to count as a memo hit.
        return (known, True) if known else memo.score(spec, again=again)

    def _has_parent(self, architecture: Architecture) -> bool:
        layers = self._session.task.base.grown(architecture).branch.layers
        return bool(layers and self._frozen_images)

    def _spec(self, architecture: Architecture, inherits: str | None) -> Spec:
        """A frozen child trains only its last layer and a new head, so no weight trains twice."""
        network, method = self._session.task.grown(architecture), self._session.plan.first_training
        if self._frozen_images:
            frozen = len(network.sections()) - 1 - self._has_parent(architecture)
            method = replace(method, frozen=frozen, train_images=self._frozen_images)
        return self._session.spec(network, method, inherits)

    def _spec_if_offered(self, first: Evaluation) -> Spec | None:
        architecture = self._session.network(first).design.architecture
        return self._spec(architecture, first.inherits) if self.space.offers(architecture) else None

    def _current(self) -> list[Evaluation]:
        """List the first scores that were trained as children are now, and so can be compared."""
        firsts = self._session.store.evaluations("score")
        specs = (self._spec(parse_architecture(e.architecture), e.inherits) for e in firsts)
        return list(filter(None, dict.fromkeys(map(self._session.memo.known, specs))))

    def _finalists(self) -> list[Evaluation]:
        """List the best children that keep within the limits, or else the empty network."""
        session, every = self._session, ranked(self._session.store.evaluations("score"))
        count = min(max(FINALISTS, session.executor.capacity()), MOST_FINALISTS)
        current = [each for each in ranked(self._current()) if each.architecture != EMPTY]
        earlier = {each.architecture: each for each in every if each.architecture != EMPTY}
        baseline = [each for each in every if each.architecture == EMPTY][:1]
        for candidates in (current, list(earlier.values()), baseline):
            fitting = (each for each in candidates if session.fits(session.network(each)))
            if field := list(islice(fitting, count)):
                return field
        raise NasError("No network within the limits has finished training.")

    def _amounts(self, field: Sequence[Evaluation]) -> tuple[Amount, ...] | None:
        """Plan each rung's training, or return None if there is no time for so many finalists.

        They get equal steps, since equal time favours small networks that soon level off.
        """
        session, budget = self._session, self._session.budget
        networks = list(map(session.network, field))
        slowest = max(map(session.plan.step_seconds, networks))
        firsts = (self._spec(each.design.architecture, None) for each in networks)
        scoring, count = max(map(budget.expected_seconds, firsts)), math.ceil(math.log2(len(field)))
        amounts = []
        for rung in range(count):
            turns = math.ceil(len(field) / 2**rung / max(1, session.executor.capacity()))
            seconds = budget.left * CHOOSING_SHARE / (CHOOSING_SHARE + FINAL_SHARE) / count / turns
            wanted = math.ceil(budget.most_final_steps / 10 * (rung + 1))
            steps = int(min(wanted, (seconds - BUILDING_SECONDS) / slowest))
            # A rung that is shorter than a first score would tell nothing new.
            if steps < FEWEST_STEPS or seconds < scoring:
                return None
            amounts.append(Amount(steps, seconds if seconds < math.inf else None))
        return tuple(amounts)

    def _promote(self, rung: int, amount: Amount, last: Evaluation) -> Evaluation:
        session, network = self._session, self._session.network(last)
        method = session.plan.long_training(network, amount, amount.steps)
        method = replace(method, validation_images=2 * session.plan.child_validation)
        return session.memo.train(
            Request(session.spec(network, method, last.key), "promotion", rung)
        )
