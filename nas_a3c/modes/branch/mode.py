"""The search among solved branches, from top to bottom."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from nas_a3c.datasets.split.partition import FEWEST_GROUPS
from nas_a3c.errors import NasError, SearchOver
from nas_a3c.evaluator.spec import Fit
from nas_a3c.export.limits import holds_when_measured
from nas_a3c.modes import episodes
from nas_a3c.modes.branch import plan
from nas_a3c.modes.branch.plan import BranchRound, of_branches, packed
from nas_a3c.modes.branch.roster import BranchScorer, Roster
from nas_a3c.modes.branch.trained import LEAST_SECONDS, TrainedBranch
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run.budget import SEARCH_SHARE
from nas_a3c.run.final import FINAL_RUNG, Outcome
from nas_a3c.run.memo import Request, predictions_key
from nas_a3c.run.mode import Asked, Mode
from nas_a3c.run.planning import Brief
from nas_a3c.run.session import Session
from nas_a3c.run.training import Training
from nas_a3c.settings import Settings
from nas_a3c.space.constraints import Constraint, excess
from nas_a3c.space.design import Branch, Design
from nas_a3c.space.moves.branching import BranchSpace
from nas_a3c.space.moves.observations import BranchObserver
from nas_a3c.text import format_seconds

LARGE_SET = 10_000
FEWEST_MISTAKES = 10
"""Of the default set, on the sample. With fewer, or on a small set, choosing fits the noise."""
STARTING_SHARE, MOST_SHARE = 0.15, 0.35
"""Of the default set's FLOPs: the best of its branches that a search starts from, and its cap."""
BUILDING_SECONDS = 0.2
"""For each branch: building, tracing and saving the finished model, in two processes."""


class Branching(Mode):
    plan = staticmethod(plan.make_plan)

    @staticmethod
    def suits(asked: Asked) -> bool:
        settings, given, inputs = asked.settings, asked.given, asked.inputs
        if given or settings.episode != "auto":
            return given.is_branched if given else settings.episode == "branch"
        return bool(inputs and inputs.is_sequence) and not settings.is_tight

    @staticmethod
    def completed(settings: Settings) -> Settings:
        """Real rewards are so cheap here that the policy learns from those, and not a guide's."""
        is_asked = "guide" in settings.model_fields_set
        return settings if is_asked else settings.model_copy(update={"guide": False})

    @staticmethod
    def check(brief: Brief) -> None:
        if not brief.state.given:
            plan.default_design(brief, brief.limits)

    def __init__(self, session: Session, training: Training) -> None:
        super().__init__(session, training)
        self._roster = Roster(training, session.settings.memo)
        self._default = self._roster.notes.default

    @property
    def search_share(self) -> float:
        return SEARCH_SHARE if self._is_large else 0.45

    @property
    def _is_large(self) -> bool:
        """Whether there are so many examples that a trained branch needs most of the time."""
        return len(self._session.dataset.train) >= LARGE_SET

    def search(self) -> None:
        roster, default = self._roster, self._default
        if not roster.kept:
            fit, worths = roster.appraise(default, roster.notes.fit)
            self._journal.update(default=str(default))
            roster.keep(default, worths, fit)
        with suppress(SearchOver):
            first, _ = roster.score(default, Origin(None, "opening: the default branches"))
            if self._session.settings.strategy == "none":
                return
            if not (self._can_choose(first) or self._journal.round.trials):
                self._say(
                    "The examples or their groups are too few, or too easy, to choose branches by."
                )
                return
            if roster.design == default and not roster.notes.is_limited:
                self._start_from_the_best()
            self._play_episodes()

    def choose_winner(self) -> Evaluation:
        """Solve the best branches on every example that there is time for."""
        journal = self._journal
        if journal.state.read(BranchRound).winner is None:
            design = self._within_measured_limits(self._best())
            fit, worths = self._roster.appraise(design, Fit(self._roster.notes.fit.sample))
            journal.update(worths={str(branch): worth for branch, worth in worths.items()})
            journal.note(BranchRound, winner=design, fit=self._final_fit(design, fit))
        chosen = journal.state.read(BranchRound)
        assert chosen.winner is not None and chosen.fit is not None
        spec = self._roster.spec(self._task.network(chosen.winner), chosen.fit)
        self._training.cache.pin("solved", [spec.key, predictions_key(spec.key)])
        origin = Origin(str(self._default), "within the measured limits")
        request = Request(spec, "final", FINAL_RUNG, origin)
        winner = self._training.memo.train_on(request, hurry=self._solving_seconds(chosen.winner))
        if not winner or winner.status != "done":
            raise NasError(f"The best branches could not be solved. {winner and winner.error}")
        seen = (*journal.state.saw_validation, *[winner.key] * chosen.fit.sees_validation)
        journal.update(saw_validation=seen, round=replace(journal.round, winner=winner.key))
        return winner

    def finish(self, winner: Evaluation) -> Outcome:
        winner, budget = self.choose_winner(), self._training.budget  # Its weights may be lost.
        budget.keep(self._closing_seconds(Design.parse(winner.architecture)))
        outcome = TrainedBranch(self._session, self._training, winner).outcome()
        seconds = self._journal.round.seconds
        if seconds and budget.left > max(LEAST_SECONDS, 0.1 * seconds):
            spare = format_seconds(round(budget.left))
            self._say(f"Nothing more is to be gained, so the run ends {spare} early.")
        return outcome

    def _can_choose(self, default: Evaluation) -> bool:
        found, notes = self._roster.predictions(default), self._roster.notes
        has_evidence = len(found.rows) >= plan.SMALL_SET and found.errors.sum() >= FEWEST_MISTAKES
        has_evidence &= len(np.unique(found.groups)) >= FEWEST_GROUPS
        return has_evidence or notes.is_limited

    def _start_from_the_best(self) -> None:
        roster, head = self._roster, self._default.head
        worths = roster.kept
        for share in (STARTING_SHARE, MOST_SHARE):
            start = packed(self._task, head, list(worths), self._constraints(share))
            if next(iter(worths)) in start.branches:
                break
        if start.branches:
            roster.score(start, Origin(str(self._default), "only the branches that add most"))
            roster.keep(start, worths)

    def _play_episodes(self) -> None:
        constraints, notes = self._constraints(MOST_SHARE), self._roster.notes
        views = [view for each in plan.usable_views(self._session.brief) for view in each]
        # The default set has the large layers, unless a limit has made them small.
        most = 4 * notes.count if notes.is_limited else max(plan.COUNTS[-1], notes.count / 2)
        counts = sorted(each for each in plan.COUNTS if notes.count / 4 <= each <= most)

        def share(branch: Branch) -> float:
            alone = self._task.network(of_branches([branch], self._default.head))
            return 1 + excess(constraints, alone)

        space = BranchSpace(self._task.inputs, views, counts, share)
        if space.allowed(()).any():
            seen, executor = BranchObserver(space), self._training.executor
            scorer = BranchScorer(seen, self._roster, self._training, constraints)
            episodes.play(self._session, executor, space, scorer, observer=seen)

    def _constraints(self, share: float) -> list[Constraint]:
        """The user's and the time's, or else this share of what the default set takes."""
        brief, flops = self._session.brief, self._task.network(self._default).cost.flops
        thrifty = Constraint("thrift", share * flops, lambda network: network.cost.flops)
        return [
            *brief.limits,
            plan.time_limit(brief),
            *[thrifty] * (not self._roster.notes.is_limited),
        ]

    def _best(self) -> Design:
        """What the search found, unless there was nothing to choose by or the default is better."""
        roster = self._roster
        default, found = roster.known(self._default), roster.known(roster.design)
        if not (default and found and self._can_choose(default)):
            return self._default
        # What was found is the cheaper, unless both fill a limit.
        is_worse = roster.merit(found) < roster.merit(default) and (
            roster.notes.is_limited or self._training.memo.beats(default, found)
        )
        return self._default if is_worse else roster.design

    def _within_measured_limits(self, design: Design) -> Design:
        session, worths = self._session, self._roster.kept
        while not holds_when_measured(session.settings, session.card, self._task.network(design)):
            if not design.branches[1:] or self._journal.state.given:
                raise NasError("Measured on this machine, the branches are over a limit.")
            best = sorted(design.branches, key=lambda each: -worths.get(each, 0))
            design = of_branches(best[: 2 * len(best) // 3], design.head)
        return design

    def _final_fit(self, design: Design, fit: Fit) -> Fit:
        dataset, device = self._session.dataset, self._journal.plan.device
        centres = int(design.head.get("centres"))
        examples = dataset.examples
        price = plan.forward_seconds(device, self._task.network(design))
        seconds = self._solving_seconds(design)
        while examples > fit.sample and (
            examples * price + plan.solving_seconds(device, examples, centres) > seconds
        ):
            examples = max(fit.sample, int(0.9 * examples))
        # A threshold is set on the validation split, which must then be unseen.
        return fit.for_delivery(examples, sees_validation=not self._session.settings.positive)

    def _solving_seconds(self, design: Design) -> float:
        spare = max(1.0, self._training.budget.left - self._closing_seconds(design))
        return spare * (0.15 if self._is_large else 0.5)

    def _closing_seconds(self, design: Design) -> float:
        price = plan.forward_seconds(self._journal.plan.device, self._task.network(design))
        return self._session.closing_passes * price + BUILDING_SECONDS * len(design.branches)
