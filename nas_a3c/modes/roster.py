"""The best branches so far, and the rewards for adding one to them."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate

from nas_a3c.errors import NasError, SearchOver
from nas_a3c.evaluator.spec import BranchFit, Spec
from nas_a3c.layers.choices import Architecture, parse_architecture, parse_choice
from nas_a3c.modes.branch_plan import BranchNotes, BranchRound, packed
from nas_a3c.modes.methods.branches import Branches, of_branches
from nas_a3c.records import Evaluation, Origin, Step
from nas_a3c.run.session import Session
from nas_a3c.searchers.environment import Score
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.design import Branch, Design
from nas_a3c.space.moves.observations import BranchObserver
from nas_a3c.targets import Predictions

FEWEST_EPISODES, PATIENCE = 80, 20
"""A search ends early once it has had so many episodes, and so many in a row for nothing."""
APPRAISE_EVERY = 20
"""What a branch adds changes as others join it, so it is measured every so many episodes."""
REMEMBERED = 64
"""Most steps ask for a design again, and counting one takes a good part of a child's time."""


@lru_cache(REMEMBERED)
def _branch(text: str) -> Branch:
    return Branch.of(parse_architecture(text))


class Roster:
    """Threads may share a roster."""

    def __init__(self, session: Session) -> None:
        self._session, self._journal, self.method = session, session.journal, Branches(session)
        self._merits: dict[str, float] = {}
        self._network = lru_cache(REMEMBERED)(session.task.network)
        self.notes, self.lock = self._journal.state.read(BranchNotes), threading.RLock()

    @property
    def kept(self) -> dict[Branch, float]:
        """The branches with what each adds, the most useful first."""
        ranked = sorted(self.notes.kept.items(), key=lambda each: -each[1])
        return {_branch(text): worth for text, worth in ranked}

    @property
    def design(self) -> Design:
        return of_branches(self.kept, self.notes.default.head)

    def keep(
        self, design: Design, worths: dict[Branch, float], fit: BranchFit | None = None
    ) -> None:
        kept = {str(each): worths[each] for each in design.branches}
        self._journal.note(BranchNotes, kept=kept, fit=fit or self.notes.fit)
        self.notes = self._journal.state.read(BranchNotes)

    def score(self, design: Design, origin: Origin) -> tuple[Evaluation, bool]:
        """Score a design on the sample, within the budget. Also tell whether the memo had it."""
        again = not self._session.settings.memo and design != self.design
        return self._session.memo.score(self._spec(design), origin, again=again)

    def needed(self, design: Design, origin: Origin | None = None) -> Evaluation:
        """Score a design on the sample, whatever the time."""
        return self._session.memo.score(self._spec(design), origin, needed=True)[0]

    def predictions(self, first: Evaluation) -> Predictions:
        if (found := self._session.memo.predictions(first)) is None:
            raise NasError(f"The branches could not be solved. {first.error}")
        return found

    def merit(self, evaluation: Evaluation) -> float:
        if evaluation.key not in self._merits:
            self._merits[evaluation.key] = self.predictions(evaluation).merit
        return self._merits[evaluation.key]

    def _spec(self, design: Design) -> Spec:
        return self._session.spec(self._network(design), self.notes.fit)


class BranchScorer:
    """An episode's values are gains over the roster as it then is, so they stay comparable."""

    def __init__(
        self,
        session: Session,
        observer: BranchObserver,
        roster: Roster,
        constraints: Sequence[Constraint],
    ) -> None:
        self._observer, self._space = observer, observer.space
        self._roster, self._journal = roster, session.journal
        self._packed = lru_cache(REMEMBERED)(partial(packed, session.task, constraints=constraints))
        self._merit_of = lru_cache(REMEMBERED)(lambda holder: roster.merit(roster.needed(holder)))
        self.progress = session.budget.progress
        self._gains: dict[Architecture, tuple[float, Branch]] = {}
        for episode in session.store.episodes():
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
        """Score the roster with one more branch, for which those that add least make room."""
        roster = self._roster
        with roster.lock:
            holder, kept = roster.design, list(roster.kept)
        design = self._packed(holder.head, (branch, *kept))
        left_out = len(set(kept) - set(design.branches))
        origin = Origin(str(holder), f"with {branch}" + (f", for {left_out}" if left_out else ""))
        evaluation, cached = roster.score(design, origin)
        if evaluation.status != "done":
            return design, evaluation, cached, None
        return design, evaluation, cached, roster.merit(evaluation) - self._merit_of(holder)

    def _recall(self, steps: Sequence[Step]) -> None:
        """Show the policy what an episode found before the run was resumed."""
        decisions, gains = tuple(parse_choice(each.layer) for each in steps), {}
        for number, gain in enumerate(accumulate(each.reward for each in steps), start=1):
            gains[self._space.branch(decisions[:number])] = gain
        for branch in filter(None, gains):
            self._observer.record(branch, gains[branch], is_present=False)

    def _end_episode(self, architecture: Architecture) -> None:
        """Let the episode's best branch join the roster, if it still gains."""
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
        _, worths = roster.method.appraise(design, roster.notes.fit)
        if worths[worst := min(worths, key=worths.__getitem__)] < 0 and design.branches[1:]:
            smaller = of_branches(set(design.branches) - {worst}, design.head)
            roster.score(smaller, Origin(str(design), f"without {worst}"))
            design = smaller
        roster.keep(design, worths)
