"""The best branches so far, and the rewards for adding one to them."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from nas_a3c.errors import NasError, SearchOver
from nas_a3c.evaluator.jobs import Appraisal, Appraise, Train
from nas_a3c.evaluator.spec import Amount, Fit, Recipe, TrainSpec
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.layers.choices import Architecture, parse_architecture, parse_choice
from nas_a3c.modes.branch.plan import BranchNotes, BranchRound, of_branches, packed
from nas_a3c.modes.children import Children
from nas_a3c.records import Evaluation, Origin, Step
from nas_a3c.run.training import Training
from nas_a3c.searchers.environment import Score
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.design import Branch, Design
from nas_a3c.space.moves.observations import BranchObserver
from nas_a3c.space.network import Network
from nas_a3c.targets import Predictions

FEWEST_EPISODES, PATIENCE = 80, 20
"""A search ends early once it has had so many episodes, and so many in a row for nothing."""
APPRAISE_EVERY = 20
"""Episodes. What a branch adds changes as others join it."""


class Roster:
    """Safe to call from many threads."""

    def __init__(self, training: Training, use_memo: bool) -> None:
        self._training, self._journal, self._task = training, training.journal, training.task
        self._children = Children(training, use_memo, lambda e: self.spec(e, self.notes.fit))
        self._merits: dict[str, float] = {}
        self.notes = self._journal.state.read(BranchNotes)
        self.lock, self.progress = threading.RLock(), self._children.progress

    @property
    def kept(self) -> dict[Branch, float]:
        """With what each adds, the most first."""
        ranked = sorted(self.notes.kept.items(), key=lambda each: -each[1])
        return {Branch.of(parse_architecture(text)): worth for text, worth in ranked}

    @property
    def design(self) -> Design:
        return of_branches(self.kept, self.notes.default.head)

    def keep(self, design: Design, worths: dict[Branch, float], fit: Fit | None = None) -> None:
        kept = {str(each): worths[each] for each in design.branches}
        self._journal.note(BranchNotes, kept=kept, fit=fit or self.notes.fit)
        self.notes = self._journal.state.read(BranchNotes)

    def spec(self, network: Network, fit: Fit) -> TrainSpec:
        return replace(self._training.specs.custom(network, Recipe(), Amount(0)), fit=fit)

    def score(
        self, design: Design, origin: Origin | None = None, *, needs_memo: bool = True
    ) -> tuple[Evaluation, bool]:
        """On the sample. Also whether the memo had it."""
        network = self._task.network(design)
        return self._children.evaluate(network, origin, needs_memo=needs_memo)

    def known(self, design: Design) -> Evaluation | None:
        return self._training.store.memoised(
            self.spec(self._task.network(design), self.notes.fit).key
        )

    def predictions(self, evaluation: Evaluation) -> Predictions:
        """Of a first score. If they are lost it is solved again, which gives the same."""
        found, executor = self._training.memo.predictions(evaluation), self._training.executor
        if found is None and evaluation.status == "done":
            spec = self.spec(self._task.named(evaluation.architecture), self.notes.fit)
            found = run_with_retry(executor, Train(spec)).predictions
        if found is None:
            raise NasError(f"The branches could not be solved. {evaluation.error}")
        return found

    def merit(self, evaluation: Evaluation) -> float:
        if evaluation.key not in self._merits:
            self._merits[evaluation.key] = self.predictions(evaluation).merit
        return self._merits[evaluation.key]

    def appraise(self, design: Design, fit: Fit) -> tuple[Fit, dict[Branch, float]]:
        """How best to solve it, unless `fit` has settled that, and what each branch adds."""
        job = Appraise(self.spec(self._task.network(design), fit))
        found: Appraisal = run_with_retry(self._training.executor, job)
        return found.fit, dict(zip(design.fixed, found.worths, strict=True))


class BranchScorer:
    """An episode's values are gains over the roster as it then is, so they stay comparable."""

    def __init__(
        self,
        observer: BranchObserver,
        roster: Roster,
        training: Training,
        constraints: Sequence[Constraint],
    ) -> None:
        self._observer, self._space = observer, observer.space
        self._roster, self._constraints = roster, constraints
        self._task, self._journal, self.progress = training.task, training.journal, roster.progress
        self._gains: dict[Architecture, tuple[float, Branch]] = {}
        for episode in training.store.episodes():
            self._recall(episode.steps)

    def score(self, architecture: Architecture) -> Score:
        if not architecture:
            so_far = self._journal.state.read(BranchRound)
            is_spent = so_far.episodes >= FEWEST_EPISODES and so_far.fruitless >= PATIENCE
            if is_spent and not self._journal.round.trials:
                raise SearchOver
            with self._roster.lock:
                self._observer.keep(self._roster.kept, self._merit_of(self._roster.design))
            return Score(0.0, cached=True)
        if (branch := self._space.branch(architecture)) is None:
            return Score(None, cached=True)  # Its defaults are over a limit, and not all endings.
        _, evaluation, cached, gain = self._with(branch)
        if gain is not None:
            self._gains[architecture] = gain, branch
            self._observer.record(branch, gain)
        if len(architecture) == self._space.depth:
            self._end_episode(architecture)
        return replace(Score.of(evaluation, cached), value=gain, shown=evaluation.score)

    def _with(self, branch: Branch) -> tuple[Design, Evaluation, bool, float | None]:
        """The branches that add least make room for it, if there is too little."""
        roster = self._roster
        with roster.lock:
            holder, kept = roster.design, list(roster.kept)
        design = packed(self._task, holder.head, [branch, *kept], self._constraints)
        left_out = len(set(kept) - set(design.branches))
        origin = Origin(str(holder), f"with {branch}" + f", for {left_out}" * bool(left_out))
        evaluation, cached = roster.score(design, origin, needs_memo=design == holder)
        if evaluation.status != "done":
            return design, evaluation, cached, None
        return design, evaluation, cached, roster.merit(evaluation) - self._merit_of(holder)

    def _merit_of(self, holder: Design) -> float:
        return self._roster.merit(self._roster.known(holder) or self._roster.score(holder)[0])

    def _recall(self, steps: Sequence[Step]) -> None:
        """Show the policy what an episode found before the run was resumed."""
        decisions, gains = tuple(parse_choice(each.layer) for each in steps), {}
        for number, gain in enumerate(accumulate(each.reward for each in steps), start=1):
            gains[self._space.branch(decisions[:number])] = gain
        for branch in filter(None, gains):
            self._observer.record(branch, gains[branch], is_present=False)

    def _end_episode(self, architecture: Architecture) -> None:
        """The best branch on its way joins the roster, if it still gains."""
        roster, steps = self._roster, (architecture[: n + 1] for n in range(len(architecture)))
        gains = [self._gains[each] for each in steps if each in self._gains]
        gain, branch = max(gains, key=lambda each: each[0], default=(0.0, None))
        with roster.lock:
            so_far = self._journal.state.read(BranchRound)
            fruitless = so_far.fruitless + 1
            if branch and gain > 0:
                design, _, _, now = self._with(branch)
                if now and now > 0:
                    roster.keep(design, roster.kept | {branch: now})
                    fruitless = 0
            self._journal.note(BranchRound, episodes=so_far.episodes + 1, fruitless=fruitless)
            if (so_far.episodes + 1) % APPRAISE_EVERY == 0 and fruitless < APPRAISE_EVERY:
                self._drop_a_burden()

    def _drop_a_burden(self) -> None:
        roster, design = self._roster, self._roster.design
        _, worths = roster.appraise(design, roster.notes.fit)
        if worths[worst := min(worths, key=worths.__getitem__)] < 0 and design.branches[1:]:
            smaller = of_branches(set(design.branches) - {worst}, design.head)
            roster.score(smaller, Origin(str(design), f"without {worst}"))
            design = smaller
        roster.keep(design, worths)
