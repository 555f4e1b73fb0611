"""The search by carving a user's own model.

Under limits the winner is its tuned child. With none it is the model itself, and all the time goes
to the smaller ones that are offered beside it.
"""

from dataclasses import replace

from nas_a3c.errors import InputError
from nas_a3c.modes import offers, parents, users_model
from nas_a3c.modes.carve import Carve
from nas_a3c.modes.children import Children
from nas_a3c.modes.methods import trained
from nas_a3c.records import Evaluation
from nas_a3c.run.mode import Outcome
from nas_a3c.run.planning import Planner
from nas_a3c.run.state import Plan
from nas_a3c.space.network import Network
from nas_a3c.space.rule import narrowest


class CarveModel(Carve):
    @staticmethod
    def check(planner: Planner) -> None:
        whole, limits = _whole(planner), planner.problem.limits()
        if not whole.graph.free:
            raise InputError(
                "No layer of the model can be narrowed. It needs a convolution or a dense layer "
                "of more than 4 channels before its last, among layers that are understood."
            )
        if not limits and planner.problem.settings.strategy == "none":
            raise InputError("--strategy none carves a model to a limit. Give one, as --max-flops.")
        least = narrowest(whole)
        for each in limits:
            if not each.allows(least):
                raise InputError(
                    f"The model's narrowest child needs {each.measure(least):,.0f}, which is over "
                    f"{each.option} {each.maximum:,.0f}. Raise that, or leave out --pretrained."
                )

    @staticmethod
    def plan(planner: Planner) -> tuple[Plan, trained.TrainedNotes]:
        """Plan for a winner that costs what the limits leave of the model, whatever the time."""
        (plan, notes), whole = trained.plan(planner), _whole(planner)
        limits = (each for each in planner.problem.limits() if each.measure(whole))
        share = min([1, *(each.maximum / each.measure(whole) for each in limits)])
        return replace(plan, cost_cap=share * plan.device.speed.seconds(whole.cost)), notes

    def score_starts(self) -> None:
        session, parent = self._session, self._parent()
        if not session.limits:
            session.journal.update(parent=parent.key)
        elif not self._children:
            children = Children(session, parent, session.network(parent).design, session.limits)
            if not children.fits():
                raise InputError(
                    "No child of the model keeps within the limits when it is measured. Raise "
                    "them. Under --max-size or --max-ram, every layer must have an int8 form."
                )
            self._choose(children)

    def winner(self) -> Evaluation:
        self.score_starts()
        return self._children.winner() if self._children else self._parent()

    def finish(self, winner: Evaluation) -> Outcome:
        return super().finish(winner) if self._session.limits else Outcome(winner)

    def offer(self, model: Evaluation) -> None:
        if self._offers():
            session = self._session
            offers.ladder(session, model, session.clock.spent + session.budget.left)

    def _parent(self) -> Evaluation:
        return parents.ranked(self._session, users_model.design_of(self._session.problem))


def _whole(planner: Planner) -> Network:
    return planner.task.network(users_model.design_of(planner.problem))
