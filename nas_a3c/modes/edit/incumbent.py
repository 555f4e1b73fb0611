"""The best design so far, which only a gain beyond noise unseats.

First scores are short, and favour designs that learn soon. So a lead there only earns a rematch,
in which both designs train several times as long.
"""

import threading
from dataclasses import replace
from functools import partial

from nas_a3c.errors import SearchOver
from nas_a3c.evaluator.spec import Amount
from nas_a3c.layers.choices import Architecture
from nas_a3c.modes.children import Children
from nas_a3c.modes.edit.plan import EditNotes, EditRound, patience
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run.memo import Request
from nas_a3c.run.training import Training
from nas_a3c.searchers.environment import Score
from nas_a3c.space.moves.editing import EditingSpace
from nas_a3c.targets import Predictions, beats

LEAST_GAIN = 0.1
"""The share of the incumbent's error that must go.

Designs that only learn sooner lead by less than this in a short training, and lose in a long one.
"""

LEAST_PROMISE = 0.05
"""The share of the incumbent's loss by which a first score must be ahead."""

TELLING_SKILL = 0.25
"""Where the incumbent's first score has less, the others' say little, and all get a rematch."""

REMATCH_WORTH = 2
"""What one costs, in first scores."""

REMATCH_VALIDATION = 4
"""How many times more validation images it is scored on, as far as there are so many."""

ENCOURAGED = 3
"""How many times more patient a search is once it has gained."""

MOST_SHARE = 0.2
"""Of the time left. A rematch that would take more is hurried."""

FEWEST_MISTAKES = 15
"""With fewer, the score has saturated. No rematch is begun then, and the loss decides."""

LEAST_LOSS_GAIN = 0.05
"""Between two designs that are right throughout, a smaller gap closes with longer training."""


def unseats(challenger: Predictions, holder: Predictions) -> bool:
    if challenger.errors.sum() <= holder.errors.sum() < FEWEST_MISTAKES:
        least = max(LEAST_LOSS_GAIN, LEAST_GAIN * holder.loss)
        return beats(challenger, holder, by_loss=True, least=least)
    return beats(challenger, holder, least=LEAST_GAIN * (1 - holder.score))


def promises(challenger: Predictions, holder: Predictions, is_deeper: bool) -> bool:
    """Whether a first score earns a rematch. Deeper designs start too slowly to be judged by one.

    The loss shows a lead sooner than the score does.
    """
    if is_deeper or holder.skill < TELLING_SKILL:
        return True
    return beats(challenger, holder, by_loss=True, least=LEAST_PROMISE * holder.loss)


class Incumbent:
    """Safe to call from many threads."""

    def __init__(self, training: Training) -> None:
        self._training, self._journal, self._lock = training, training.journal, threading.Lock()
        self._steps = self._journal.state.read(EditNotes).rematch_steps
        self._pin()

    @property
    def first(self) -> Evaluation | None:
        """Its first score."""
        return self._training.store.lookup(self._journal.state.read(EditNotes).incumbent or "")

    @property
    def longest(self) -> Evaluation | None:
        """Its rematch, if it has had one."""
        return (first := self.first) and (self._known_rematch(first) or first)

    def is_promising(self, challenger: Evaluation) -> bool:
        """Whether it may unseat the incumbent, by a test that the validation split can settle."""
        holder, memo = self.first, self._training.memo
        if challenger.status != "done" or holder is None:
            return challenger.status == "done"
        if not self._steps:
            return memo.beats(challenger, holder, unseats)
        is_open = challenger.key != holder.key and self._mistakes >= FEWEST_MISTAKES
        ours, theirs = (self._training.task.named(e.architecture) for e in (challenger, holder))
        test = partial(promises, is_deeper=ours.depth > theirs.depth)
        return is_open and memo.beats(challenger, holder, test)

    def rematch(self, first: Evaluation, *, needs_weights: bool = False) -> Evaluation:
        """The same design, trained anew for longer. If that fails, the first score stands."""
        if not self._steps:
            return first
        if not needs_weights and (known := self._known_rematch(first)):
            return known
        hurry = MOST_SHARE * self._training.budget.left + self._journal.plan.device.setup_seconds
        done = self._training.memo.train_on(self._request(first), hurry)
        return done if done and done.status == "done" else first

    def challenge(self, challenger: Evaluation, *, counts: bool = True) -> None:
        """With a first score. One that loses `counts` against the search's patience."""
        holder, journal = self.first, self._journal
        if holder and challenger.key == holder.key:
            return
        has_time = not (counts and self._steps and self.is_out_of_patience())
        may_win = has_time and self.is_promising(challenger)
        ours = challenger
        if may_win and holder:
            self.rematch(holder)  # First, so that it is never the more hurried of the two.
            ours = self.rematch(challenger)
        with self._lock:
            theirs = self.longest  # Another may have taken its place meanwhile.
            if may_win and (not theirs or self._unseats(ours, theirs)):
                journal.note(EditNotes, incumbent=challenger.key)
                journal.note(EditRound, fruitless=0, unseated=bool(theirs))
                self._pin()
            elif counts:
                spent = 1 + REMATCH_WORTH * (ours != challenger)
                journal.note(EditRound, fruitless=journal.state.read(EditRound).fruitless + spent)

    def is_out_of_patience(self) -> bool:
        """Whether edits have stopped paying for their time. A search that has gained gets more."""
        state, limits = self._journal.state, self._journal.round
        if limits.seconds is None:
            return False
        so_far, cap = state.read(EditRound), state.read(EditNotes).child_cap
        most = patience(limits.seconds - limits.began, self._journal.plan, cap, self._mistakes)
        most *= ENCOURAGED if so_far.unseated else 1
        return so_far.fruitless >= most * self._training.executor.capacity()

    @property
    def _mistakes(self) -> float:
        """About how many the incumbent makes on the whole validation split."""
        score = (best := self.longest) and best.score
        return (1 - (score or 0)) * self._training.store.info.images.validation

    def _unseats(self, ours: Evaluation, theirs: Evaluation) -> bool:
        return ours.rung == theirs.rung and self._training.memo.beats(ours, theirs, unseats)

    def _request(self, first: Evaluation) -> Request:
        specs, plan = self._training.specs, self._journal.plan
        network, recipe = specs.task.named(first.architecture), plan.child_recipe
        spec = specs.custom(network, recipe.lasting(self._steps), Amount(self._steps))
        images = REMATCH_VALIDATION * plan.child_validation
        return Request(replace(spec, validation_images=images), "promotion", rung=1)

    def _known_rematch(self, first: Evaluation) -> Evaluation | None:
        known = (
            self._training.store.memoised(self._request(first).spec.key) if self._steps else None
        )
        return known if known and known.status == "done" else None

    def _pin(self) -> None:
        keys = [each.key for each in (self.first, self.longest) if each]
        self._training.cache.pin("incumbent", keys)


class EditScorer:
    """Scores edits of one incumbent, and lets each new design challenge it."""

    def __init__(self, space: EditingSpace, children: Children, incumbent: Incumbent) -> None:
        self._space, self._children, self._incumbent = space, children, incumbent
        self._start, self.progress = incumbent.first, children.progress

    def score(self, architecture: Architecture) -> Score:
        if not architecture:
            is_current = self._incumbent.first == self._start
            if not (self._start and is_current) or self._incumbent.is_out_of_patience():
                raise SearchOver
            return Score.of(self._start, cached=True)
        network, parent = map(self._space.network, (architecture, architecture[:-1]))
        if network is None or parent is None:
            return Score(None, failed=True, cached=True)
        origin = Origin(parent.name, str(architecture[-1]))
        evaluation, cached = self._children.evaluate(network, origin)
        if evaluation.status != "fault":
            self._incumbent.challenge(evaluation, counts=not cached)
        return Score.of(evaluation, cached)
