"""The search by edits, from top to bottom."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from nas_a3c.errors import NasError, SearchOver
from nas_a3c.executors.calls import all_at_once
from nas_a3c.export.limits import holds_when_measured
from nas_a3c.modes import afresh, episodes, warm_start
from nas_a3c.modes.children import Children
from nas_a3c.modes.edit.incumbent import EditScorer, Incumbent
from nas_a3c.modes.edit.plan import EditNotes, final_cap, make_plan
from nas_a3c.records import Evaluation, Origin, ranked
from nas_a3c.run.mode import Asked, Mode
from nas_a3c.run.planning import Brief
from nas_a3c.run.session import Session
from nas_a3c.run.training import Training
from nas_a3c.space.constraints import Constraint, excess, whole_cost_cap
from nas_a3c.space.moves.editing import EditingSpace
from nas_a3c.space.network import Network
from nas_a3c.space.openings import openings_for
from nas_a3c.space.sizing import require_room, sized, widest

MOST_PARAMS_PER_IMAGE, FEWEST_IMAGES = 400, 500

NARROWEST_OPENING = 12

SHRINK = 0.7
"""By how much a network's cost falls each time that it misses a measured limit."""


class Editing(Mode):
    plan = staticmethod(make_plan)

    @staticmethod
    def suits(asked: Asked) -> bool:
        return True

    @staticmethod
    def check(brief: Brief) -> None:
        designs = openings_for(brief.state.inputs, tight=brief.settings.is_tight)
        require_room(brief.task, designs.values(), brief.limits)

    def __init__(self, session: Session, training: Training) -> None:
        super().__init__(session, training)
        self._notes = self._journal.state.read(EditNotes)
        # Every child is sized to one cost, so that equal steps are a fair comparison.
        self._of_children = self._constraints(self._notes.child_cap)
        warm_start.adopt_scores(session, training, lambda e: excess(self._of_children, e) <= 0)
        self._children = Children(training, session.settings.memo)
        self.incumbent = Incumbent(training)

    def search(self) -> None:
        self.try_openings()
        start = None
        # The scorer ends the episodes when the incumbent changes, and they begin again from it.
        while self._session.settings.strategy != "none":
            if (latest := self.incumbent.first) is None or latest == start:
                return
            start = latest
            space = EditingSpace(self._task.named(start.architecture), self._of_children)
            scorer = EditScorer(space, self._children, self.incumbent)
            episodes.play(self._session, self._training.executor, space, scorer)

    def choose_winner(self) -> Evaluation:
        assert self.incumbent.first is not None
        best = self.incumbent.rematch(self.incumbent.first, needs_weights=True)
        return afresh.settle(self._session, self._training, best, self._widened)

    def try_openings(self, most: int | None = None) -> None:
        """The default takes the title, and the others challenge it, the best first."""
        task, executor, settings = self._task, self._training.executor, self._session.settings
        designs = openings_for(task.inputs, self._notes.fine, settings.is_tight)
        require_room(task, designs.values(), self._of_children)
        fitting = [
            (network, Origin(None, f"opening: {name}"))
            for name, design in designs.items()
            if (network := sized(task, design, self._of_children))
        ]
        fitting = [each for each in fitting if each[0].design.architecture] or fitting
        fitting[1:] = [each for each in fitting[1:] if self._has_a_chance(each[0], fitting[0][0])]
        self._journal.update(default=self._journal.state.default or fitting[0][0].name)
        count = 1 if settings.strategy == "none" else self._journal.round.trials

        def score(opening: tuple[Network, Origin]) -> Evaluation | None:
            with suppress(SearchOver):
                return self._children.evaluate(*opening, needs_memo=True)[0]
            return None

        trainers = self._session.clock.count_trainers(executor.capacity())
        default, *others = all_at_once(executor, score, fitting[:count][:most], max(1, trainers))
        if not (scored := [*ranked([default]), *ranked(others)]):
            if most is None and self.incumbent.first is None:
                raise NasError(f"No opening could be trained. {default.error if default else ''}")
            return
        incumbent = self.incumbent
        if incumbent.first is None:
            incumbent.challenge(scored[0])
        field = [incumbent.first or scored[0], *filter(incumbent.is_promising, scored)]
        # Trainers that would be idle get ahead. Else each verdict may spare the next rematch.
        all_at_once(executor, incumbent.rematch, field[: max(1, trainers)])
        challenge = partial(incumbent.challenge, counts=False)
        all_at_once(executor, challenge, field, max(1, trainers))

    @staticmethod
    def _has_a_chance(opening: Network, default: Network) -> bool:
        """One that its cost leaves this narrow learns little, and takes far longer than counted."""
        return widest(opening.design) >= min(NARROWEST_OPENING, widest(default.design) / 2)

    def _widened(self, incumbent: Network) -> Network:
        cap, grows = self._notes.child_cap, not self._notes.keeps_size
        if network := widened(self._session, incumbent, cap, self._constraints, grows):
            return network
        raise NasError("No size of the best design keeps within the limits when it is measured.")

    def _constraints(self, cap: float) -> list[Constraint]:
        return [*self._session.brief.limits, *size_limits(self._session.brief, cap)]


def widened(
    session: Session,
    child: Network,
    cap: float,
    constraints: Callable[[float], Sequence[Constraint]],
    grows: bool = True,
) -> Network | None:
    """As wide as the time left allows, and narrower until the limits hold when measured."""
    plan = session.journal.plan
    if grows:
        cap = max(cap, final_cap(plan, len(session.dataset.train)))
    while network := sized(child.task, child.design, constraints(cap)):
        if holds_when_measured(session.settings, session.card, network):
            return network
        cap = SHRINK * plan.device.speed.seconds(network.cost)
    return None


def size_limits(brief: Brief, cap: float) -> list[Constraint]:
    """A size that so few images cannot make use of, and a cost of `cap` seconds an image."""
    most = MOST_PARAMS_PER_IMAGE * max(FEWEST_IMAGES, brief.images)
    of_use = Constraint("the data", most, lambda n: n.cost.params - n.costs[-1].params)
    return [of_use, whole_cost_cap(cap, brief.device.speed)]
