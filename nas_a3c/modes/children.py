"""The children of one ranked parent within some limits: the rule's, and those of the episodes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from nas_a3c.evaluator.spec import Carving, Spec
from nas_a3c.layers.choices import Architecture
from nas_a3c.modes import parents
from nas_a3c.modes.methods.carved import CarvedNetworks, first_carving
from nas_a3c.records import Evaluation, Origin, ranked
from nas_a3c.run import ladder
from nas_a3c.run.episodes import Moves
from nas_a3c.run.session import Session
from nas_a3c.searchers.environment import Score
from nas_a3c.space.constraints import Constraint, excess
from nas_a3c.space.design import Design
from nas_a3c.space.moves.carving import CarvingSpace
from nas_a3c.space.network import Network
from nas_a3c.space.rule import Rule

BY_THE_RULE, BY_THE_SEARCH = "carved by the rule", "carved by the search"
FINALISTS, UNLIKE = 2, 0.1
"""So many children meet the rule's. Any two differ by this share of their widths, on average."""
MOST_COMPARED = 100
"""The finalists come from so many best scores. A merit may cost a child's time to look up."""
TIGHTER, MOST_TIGHTENINGS = 0.8, 6
"""A child that misses a measured limit makes way for one with this share of its FLOPs."""


class Children:
    """Threads may share this scorer."""

    def __init__(
        self, session: Session, parent: Evaluation, design: Design, limits: Sequence[Constraint]
    ) -> None:
        """`design` is the parent's, at the resolution that the children are to have."""
        self._session, self.parent, self.progress = session, parent, session.budget.progress
        self.whole, self._limits = session.task.network(design.parent.carved()), list(limits)
        self._harms = parents.harms(session, parent)
        self._settle()

    def _settle(self) -> None:
        self.rule = Rule(self.whole, self._harms, self._limits)
        widths = self.rule.widths()
        self.start = self.rule.network(widths) if widths is not None else None
        """The rule's child, unless even the narrowest is over a limit."""
        # A head that is solved on a small sample scores better for having fewer inputs, and a head
        # that has all the data does not. So episodes leave those to the rule.
        graph = self.whole.graph
        held = graph[graph.nodes[-1].inputs[0]].groups if self.whole.design.backbone else ()
        self._space = CarvingSpace(self.rule, widths or (), held)

    def fits(self) -> bool:
        """Tell whether the rule's child holds when measured, after narrowing it if need be."""
        for _ in range(MOST_TIGHTENINGS):
            if self.start is None or self._session.fits(self.start):
                return self.start is not None
            fewer = TIGHTER * self.start.flops
            self._limits.append(Constraint("measurement", fewer, lambda each: each.flops))
            self._settle()
        return False

    def first(self, needed: bool = True) -> Evaluation:
        """Return the first score of the rule's child."""
        assert self.start is not None
        origin = Origin(self.parent.architecture, BY_THE_RULE)
        return self._session.memo.score(self._spec(self.start), origin, needed=needed)[0]

    def moves(self) -> Moves:
        return Moves(self._space, self, may_be_new=True)

    def score(self, architecture: Architecture) -> Score:
        if (network := self._space.network(architecture)) is None or self.start is None:
            return Score(None, failed=True, cached=True)
        session = self._session
        if architecture:
            origin, again = Origin(self.start.name, BY_THE_SEARCH), not session.settings.memo
            first, cached = session.memo.score(self._spec(network), origin, again=again)
        else:  # An episode of memo hits would otherwise never look at the clock.
            session.budget.admit(self._spec(network))
            first, cached = self.first(), True
        score = Score.of(first, cached)
        merit = ladder.merit(session, first) if first.status == "done" else None
        return replace(score, value=merit, shown=first.score)

    def winner(self, tunes: bool = True) -> Evaluation:
        """Take the rule's child and the best few unlike ones up the ladder, and return the best."""
        session, method = self._session, CarvedNetworks(self._session)
        field, by_merit = [first := self.first()], partial(ladder.merit, session)
        for each in sorted(islice(self._by_score(), MOST_COMPARED), key=by_merit, reverse=True):
            if len(field) > FINALISTS or by_merit(each) <= by_merit(first):
                break
            network = session.network(each)
            if all(_distance(network, session.network(other)) >= UNLIKE for other in field):
                field.append(each)
        field = [first, *(each for each in field[1:] if session.fits(session.network(each)))]
        rungs = method.rungs(field) if tunes else [method.repaired]
        if self.whole.design.backbone:  # Solved heads on few examples differ mostly by luck.
            return ladder.climb(session, field[0], field[1:], rungs[:1], by=by_merit)
        return ladder.climb(session, None, field, rungs, by=by_merit)

    def _by_score(self) -> Iterator[Evaluation]:
        """Yield this parent's children within these limits, the best first."""

        def is_ours(first: Evaluation) -> bool:
            if first.inherits != self.parent.key:
                return False
            network = self._session.network(first)
            is_alike = network.design.parent == self.whole.design.parent
            is_alike = is_alike and first.spec == self._spec(network).key
            return is_alike and excess(self._limits, network) <= 0

        return filter(is_ours, ranked(self._session.store.evaluations("score")))

    def _spec(self, network: Network) -> Spec[Carving]:
        assert self.start is not None
        method = first_carving(self._session, self.start)
        return self._session.spec(network, method, self.parent.key)


def _distance(ours: Network, theirs: Network) -> float:
    a, b = np.array(ours.graph.widths), np.array(theirs.graph.widths)
    return float(np.mean(np.abs(a - b) / np.maximum(1, np.maximum(a, b))))
