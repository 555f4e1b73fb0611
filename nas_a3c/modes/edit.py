"""The search by edits. Its starts are the openings, and its moves edit the best design so far."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from nas_a3c.errors import NasError, SearchOver
from nas_a3c.evaluator.spec import Spec
from nas_a3c.executors.calls import all_at_once
from nas_a3c.modes.incumbent import EditScorer, Incumbent
from nas_a3c.modes.methods import trained
from nas_a3c.records import Evaluation, Origin, ranked
from nas_a3c.run import warm_start
from nas_a3c.run.episodes import Moves
from nas_a3c.run.mode import Mode, Outcome
from nas_a3c.run.planning import Planner
from nas_a3c.run.session import Session
from nas_a3c.space.constraints import excess
from nas_a3c.space.moves.editing import EditingSpace
from nas_a3c.space.network import Network
from nas_a3c.space.sizing import require_room, sized, widest

NARROWEST_OPENING = 12
"""An opening that its cost leaves narrower learns little, and takes far longer than counted."""
BAD_SKILL = 0.5
"""If the default's first score has less skill, other openings are worth their compilations."""


class Editing(Mode):
    plan = staticmethod(trained.plan)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        # Every child is sized to one cost, so that equal steps are a fair comparison.
        sizes = trained.size_limits(session.problem, session.plan, session.plan.child_cap)
        self._constraints = [*session.limits, *sizes]
        warm_start.adopt_scores(session, self._spec_if_offered)
        self._incumbent = Incumbent(session)

    @staticmethod
    def check(planner: Planner) -> None:
        designs = trained.openings(planner.problem)
        require_room(planner.task, designs.values(), planner.problem.limits())

    def score_starts(self) -> None:
        searches = self._session.settings.strategy != "none"
        most = self._session.journal.round.trials if searches else 1
        default = self._try_openings(most, is_needed=self._incumbent.first is None)
        if self._incumbent.first is None:
            raise NasError(f"No opening could be trained. {default.error if default else ''}")

    def moves(self) -> Iterable[Moves]:
        """The scorer ends the episodes when the incumbent changes, and they begin again from it."""
        session, start = self._session, None
        while session.settings.strategy != "none" and (first := self._incumbent.first) != start:
            assert first is not None
            start = first
            space = EditingSpace(session.network(first), self._constraints)
            yield Moves(space, EditScorer(session, space, self._incumbent), may_be_new=True)

    def winner(self) -> Evaluation:
        return self._incumbent.with_weights()

    def finish(self, winner: Evaluation) -> Outcome:
        return trained.TrainedNetworks(self._session).finish(winner)

    def _try_openings(self, most: int | None, is_needed: bool = False) -> Evaluation | None:
        """Let the others challenge the default, the best first. Return the default's score."""
        session, incumbent, openings = self._session, self._incumbent, self._openings()
        session.journal.update(default=session.journal.state.default or openings[0][0].name)
        incumbent.refresh()

        def score(opening: tuple[Network, Origin]) -> Evaluation | None:
            with suppress(SearchOver):
                spec, is_default = trained.first_spec(session, opening[0]), opening is openings[0]
                first = session.memo.score(spec, opening[1], needed=is_needed and is_default)[0]
                if is_default:
                    self._allow_more_if_poor(first)
                return first
            return None

        trainers = session.budget.count_trainers()
        default, *others = all_at_once(session.executor, score, openings[:most], trainers)
        if scored := [*ranked([default]), *ranked(others)]:
            field = [incumbent.first or incumbent.crown(scored[0]), *scored]
            challenge = partial(incumbent.challenge, is_start=True)
            all_at_once(session.executor, challenge, list(dict.fromkeys(field)), trainers)
        return default

    def _allow_more_if_poor(self, default: Evaluation) -> None:
        """A plan that spares compilations has no overtime, unless the default learns badly."""
        session = self._session
        if session.plan.fewest_children:
            return
        if not (found := session.memo.predictions(default)) or found.skill < BAD_SKILL:
            plan = replace(session.plan, fewest_children=trained.FEWEST_CHILDREN)
            session.journal.update(plan=plan)

    def _openings(self) -> list[tuple[Network, Origin]]:
        task, notes = self._session.task, self._session.journal.state.read(trained.TrainedNotes)
        designs = trained.openings(self._session.problem, notes.fine, notes.deep)
        require_room(task, designs.values(), self._constraints)
        fitting = [
            (network, Origin(None, f"opening: {name}"))
            for name, design in designs.items()
            if (network := sized(task, design, self._constraints))
        ]
        default, *others = [each for each in fitting if each[0].design.architecture] or fitting
        least = min(NARROWEST_OPENING, widest(default[0].design) / 2)
        return [default, *(each for each in others if widest(each[0].design) >= least)]

    def _spec_if_offered(self, first: Evaluation) -> Spec | None:
        network = self._session.network(first)
        is_offered = excess(self._constraints, network) <= 0
        return trained.first_spec(self._session, network) if is_offered else None
