"""The search by carving a network of the run's own. Its starts are the openings.

Under limits that bind, a larger parent is trained and carved to fit them. Otherwise the best
opening is trained as it is, and with no limits, smaller models are carved from that.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from nas_a3c.errors import NasError
from nas_a3c.modes import offers, parents
from nas_a3c.modes.children import Children
from nas_a3c.modes.edit import Editing
from nas_a3c.modes.methods import METHODS, trained
from nas_a3c.modes.methods.augmentation import augmented
from nas_a3c.records import Evaluation
from nas_a3c.run.episodes import Moves
from nas_a3c.run.mode import Outcome
from nas_a3c.run.session import Session
from nas_a3c.run.state import Notes
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network
from nas_a3c.space.sizing import sized

PARENT_ROOM, PARENT_COST = 3.5, 1.3
"""A parent may be so many times over the limits, and over the cost that the time allows."""
LEAST_GROWTH = 2.0
"""A parent is worth training only with this multiple of the weights that the limits allow."""
EPISODES_SHARE = 1 / 6
"""The episodes' share of the time that is left once the parent is ranked."""


class CarveNotes(Notes, frozen=True):
    key = "carve"

    parent: str | None = None
    """The key of the parent's ranking, if the winner is to be carved."""
    whole: str | None = None
    """The parent's design at the resolution that its children have."""


class CarveRound(Notes, frozen=True):
    key, for_one_round = "carve", True

    has_deadline: bool = False
    """Whether the episodes have been given their time."""


class Carve(Editing):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._searches = session.settings.strategy != "none"
        if self._offers():
            offers.keep_time(session)

    def score_starts(self) -> None:
        if not self._notes.parent:
            super().score_starts()
            if self._searches and (children := self._of_a_larger_parent()):
                self._choose(children)

    def moves(self) -> Iterable[Moves]:
        session = self._session
        if self._searches and self._children:
            if not session.journal.state.read(CarveRound).has_deadline:
                session.budget.search_for(EPISODES_SHARE * session.budget.left)
                session.journal.note(CarveRound, has_deadline=True)
            yield self._children.moves()

    def winner(self) -> Evaluation:
        return self._children.winner() if self._children else super().winner()

    def finish(self, winner: Evaluation) -> Outcome:
        return METHODS[self._session.network(winner).design.method](self._session).finish(winner)

    def offer(self, model: Evaluation) -> None:
        if self._offers():
            offers.of_the_winner(self._session, model)

    def _offers(self) -> bool:
        return self._searches and not self._session.limits

    @property
    def _notes(self) -> CarveNotes:
        return self._session.journal.state.read(CarveNotes)

    @cached_property
    def _children(self) -> Children | None:
        if not (self._notes.parent and self._notes.whole):
            return None
        parent, design = parents.kept(self._session, self._notes.parent), self._notes.whole
        children = Children(self._session, parent, Design.parse(design), self._child_limits())
        if not children.fits():
            raise NasError("No child of this run's parent keeps within the limits on this machine.")
        return children

    def _child_limits(self) -> list[Constraint]:
        return self._session.limits

    def _choose(self, children: Children) -> None:
        first, journal = children.first(), self._session.journal
        with self._session.store.transaction():
            journal.note(CarveNotes, parent=children.parent.key, whole=children.whole.name)
            journal.update(parent=children.parent.key, default=first.architecture)
        self._children = children

    def _of_a_larger_parent(self) -> Children | None:
        """Train and rank a parent, if the limits and not the time hold the best opening back."""
        session, plan, limits = self._session, self._session.plan, self._session.limits
        if not (limits and session.budget.has_trials):
            return None
        best = self._incumbent.with_weights()
        cap = PARENT_COST * trained.final_cap(plan, len(session.dataset.train))
        roomy = [replace(each, maximum=PARENT_ROOM * each.maximum) for each in limits]
        roomy += trained.size_limits(session.problem, plan, cap)
        design = session.network(best).design
        held, larger = (sized(session.task, design, each) for each in (limits, roomy))
        if not (held and larger and _learned(larger) >= LEAST_GROWTH * _learned(held)):
            return None
        source = parents.trained(session, session.task.network(augmented(session, best, larger)))
        parent = parents.ranked(session, larger.design, source)
        children = Children(session, parent, larger.design, limits)
        return children if children.fits() else None


def _learned(network: Network) -> int:
    """Count the weights after the stem. A front end's are many, and do not grow."""
    return network.cost.params - network.costs[0].params
