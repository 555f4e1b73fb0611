"""The search among solved branches. Its start is the default set, and a move adds a branch."""

from collections.abc import Iterator

import numpy as np

from nas_a3c.datasets.split.partition import FEWEST_GROUPS
from nas_a3c.errors import SearchOver
from nas_a3c.modes import branch_plan
from nas_a3c.modes.branch_plan import COUNTS, packed
from nas_a3c.modes.methods.branches import LARGE_SET, Branches, of_branches
from nas_a3c.modes.roster import BranchScorer, Roster
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run import ladder
from nas_a3c.run.episodes import Moves
from nas_a3c.run.mode import Mode, Outcome
from nas_a3c.run.planning import Planner
from nas_a3c.run.problem import Problem
from nas_a3c.run.session import Session
from nas_a3c.settings import Settings
from nas_a3c.space.constraints import Constraint, excess
from nas_a3c.space.design import Branch
from nas_a3c.space.moves.branching import BranchSpace
from nas_a3c.space.moves.observations import BranchObserver

FEWEST_MISTAKES = 10
"""If the default set makes fewer mistakes on the sample, choosing would only fit the noise."""
STARTING_SHARE, MOST_SHARE = 0.15, 0.35
"""A search starts from this share of the default set's FLOPs, and may grow to the second."""
SMALL_SETS_SHARE = 0.45
"""The search's share of the time, unless a trained branch needs most of it for a large set."""


class Branching(Mode):
    plan = staticmethod(branch_plan.plan)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._roster = Roster(session)
        self._default, self._is_limited = self._roster.notes.default, self._roster.notes.is_limited
        if len(session.dataset.train) < LARGE_SET:
            self.search_share = SMALL_SETS_SHARE

    @staticmethod
    def completed(settings: Settings) -> Settings:
        """Real rewards are so cheap here that the policy learns from those, and not a guide's."""
        is_asked = "guide" in settings.model_fields_set
        return settings if is_asked else settings.model_copy(update={"guide": False})

    @staticmethod
    def suits_gpus(problem: Problem) -> bool:
        """Each branch has shapes of its own, which a GPU would have to compile for."""
        return False

    @staticmethod
    def check(planner: Planner) -> None:
        branch_plan.default_design(planner, planner.problem.limits())

    def score_starts(self) -> None:
        """Score the default set and then, if there is anything to choose by, its best branches."""
        session, roster, default = self._session, self._roster, self._default
        if not roster.kept:
            fit, worths = roster.method.appraise(default, roster.notes.fit)
            session.journal.update(default=str(default))
            roster.keep(default, worths, fit)
        first = roster.needed(default, Origin(None, "opening: the default branches"))
        if session.settings.strategy == "none":
            raise SearchOver
        if not (self._can_choose(first) or session.journal.round.trials):
            session.display.say(
                "The examples or their groups are too few, or too easy, to choose branches by."
            )
            raise SearchOver
        if roster.design == default and not self._is_limited:
            worths = roster.kept
            for share in (STARTING_SHARE, MOST_SHARE):
                start = packed(session.task, default.head, list(worths), self._constraints(share))
                if next(iter(worths)) in start.branches:
                    break
            if start.branches:
                roster.score(start, Origin(str(default), "only the branches that add most"))
                roster.keep(start, worths)

    def moves(self) -> Iterator[Moves]:
        session, constraints = self._session, self._constraints(MOST_SHARE)
        usual, others = branch_plan.usable_views(session.problem)
        # The default set has the large layers, unless a limit has made them small.
        count = self._roster.notes.count
        most = 4 * count if self._is_limited else max(COUNTS[-1], count / 2)
        counts = sorted(each for each in COUNTS if count / 4 <= each <= most)

        def share(branch: Branch) -> float:
            alone = session.task.network(of_branches([branch], self._default.head))
            return 1 + excess(constraints, alone)

        space = BranchSpace(session.task.inputs, [*usual, *others], counts, share)
        if space.allowed(()).any():
            seen = BranchObserver(space)
            yield Moves(space, BranchScorer(session, seen, self._roster, constraints), (), seen)

    def winner(self) -> Evaluation:
        """What was found holds the place if it is the cheaper. Under a limit, both fill that."""
        roster = self._roster
        if not self._can_choose(default := roster.needed(self._default)):
            return default
        found = roster.needed(roster.design)
        if self._is_limited:
            return max(found, default, key=roster.merit)
        return ladder.decide(self._session, found, [default])

    def finish(self, winner: Evaluation) -> Outcome:
        return Branches(self._session, self._is_limited).finish(winner)

    def _can_choose(self, default: Evaluation) -> bool:
        found = self._roster.predictions(default)
        return self._is_limited or (
            len(found.rows) >= branch_plan.SMALL_SET
            and found.errors.sum() >= FEWEST_MISTAKES
            and len(np.unique(found.groups)) >= FEWEST_GROUPS
        )

    def _constraints(self, share: float) -> list[Constraint]:
        """List the user's and the time's limits, and this share of the default set's FLOPs."""
        session, length = self._session, self._session.journal.round.length
        timely = branch_plan.time_limit(Planner(session.problem, session.plan.device, length))
        most = share * session.task.network(self._default).cost.flops
        thrift = [] if self._is_limited else [Constraint("thrift", most, lambda e: e.cost.flops)]
        return [*session.limits, timely, *thrift]
