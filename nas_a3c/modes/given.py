"""`train` has one start and no moves: the given design is scored, and then finished as it is."""

from nas_a3c.errors import InputError, NasError
from nas_a3c.modes.methods import METHODS, trained
from nas_a3c.records import Evaluation
from nas_a3c.run.mode import Mode, Outcome
from nas_a3c.run.planning import Planner
from nas_a3c.run.problem import Problem
from nas_a3c.run.session import Session
from nas_a3c.run.state import Plan
from nas_a3c.space.design import Design


class Given(Mode):
    trainers = 1

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._network = session.task.named(session.problem.given or "")
        self._method = METHODS[self._network.design.method](session)

    @staticmethod
    def suits_gpus(problem: Problem) -> bool:
        return not Design.parse(problem.given or "").is_branched

    @staticmethod
    def check(planner: Planner) -> None:
        """A design that is over a limit is refused, and not made smaller."""
        problem, network = planner.problem, planner.task.named(planner.problem.given or "")
        for each in problem.limits():
            if not each.allows(network):
                raise InputError(
                    f"This design needs {each.measure(network):,.0f}, which is over {each.option} "
                    f"{each.maximum:,.0f}. Narrow it, or let a search find one that fits."
                )

    @staticmethod
    def plan(planner: Planner) -> tuple[Plan, None]:
        design = planner.task.named(planner.problem.given or "").design
        plan = planner.plan(tunes=bool(design.backbone))
        cost, batch = planner.task.network(design.trained or design).cost, plan.child_recipe.batch
        return trained.for_children(
            planner, plan, plan.device.speed.step(cost, batch) / batch
        ), None

    def score_starts(self) -> None:
        if not self._session.fits(self._network):
            raise InputError("Measured on this machine, the design is over a limit. Narrow it.")
        self.winner()

    def winner(self) -> Evaluation:
        if (first := self._method.score(self._network)).status != "done":
            raise NasError(f"The design could not be trained. {first.error}")
        return first

    def finish(self, winner: Evaluation) -> Outcome:
        return self._method.finish(winner)
