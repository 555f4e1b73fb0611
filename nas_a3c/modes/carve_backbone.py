"""The search by carving a pretrained backbone to the limits. A design from nothing is its rival."""

from nas_a3c.modes import backbone_starts
from nas_a3c.modes.carve import Carve
from nas_a3c.modes.children import Children
from nas_a3c.modes.incumbent import TELLING_SKILL
from nas_a3c.modes.methods.carved import CarvedNetworks
from nas_a3c.modes.transfer import POOR_SKILL, NoBackboneFits
from nas_a3c.run import ladder
from nas_a3c.run.budget import SEARCH_SHARE
from nas_a3c.space.constraints import Constraint


class CarveBackbone(Carve):
    def score_starts(self) -> None:
        session = self._session
        if self._notes.parent:
            return
        children = backbone_starts.best(session, self._child_limits())
        if children is None and session.is_new and not session.store.evaluations():
            raise NoBackboneFits(session.problem)
        if children and self._holds_its_place(children):
            self._choose(children)
        else:
            session.display.say(
                "No pretrained network suits this data, so one starts from nothing."
            )
            session.budget.search_for(SEARCH_SHARE * session.budget.left)
            super().score_starts()

    def _holds_its_place(self, children: Children) -> bool:
        """Compare a backbone of little skill with the default opening, and tell if it stays."""
        session = self._session
        first = CarvedNetworks(session).repaired(children.first())
        seen = session.memo.predictions(first)
        if not (seen and self._searches) or seen.skill >= POOR_SKILL:
            return True
        self._try_openings(most=1)
        if (rival := self._incumbent.longest) is None:
            return True
        holder, challenger = (first, rival) if seen.skill >= TELLING_SKILL else (rival, first)
        return ladder.decide(session, holder, [challenger]) == first

    def _child_limits(self) -> list[Constraint]:
        cap = backbone_starts.tuning_cap(self._session, self._session.plan.cost_cap)
        return [*self._session.limits, cap]

    def _offers(self) -> bool:
        return False
