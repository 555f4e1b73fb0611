"""The best design so far, which only a gain beyond noise unseats."""

import threading

from nas_a3c.errors import SearchOver
from nas_a3c.modes.children import Children
from nas_a3c.modes.edit.plan import EditNotes, EditRound, patience
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run.training import Training
from nas_a3c.searchers.environment import Score
from nas_a3c.space.choices import Architecture
from nas_a3c.space.editing import EditingSpace
from nas_a3c.targets import Predictions, beats

LEAST_GAIN = 0.1
"""The share of the incumbent's error that must go.

Designs that only learn sooner lead by less than this in a short training, and lose in a long one.
"""

FEWEST_MISTAKES = 15
"""With fewer, the score has saturated, and the loss decides."""

LEAST_LOSS_GAIN = 0.05
"""Between two designs that are right throughout, a smaller gap closes with longer training."""


def unseats(challenger: Predictions, holder: Predictions) -> bool:
    if challenger.errors.sum() <= holder.errors.sum() < FEWEST_MISTAKES:
        least = max(LEAST_LOSS_GAIN, LEAST_GAIN * holder.loss)
        return beats(challenger, holder, by_loss=True, least=least)
    return beats(challenger, holder, least=LEAST_GAIN * (1 - holder.score))


class Incumbent:
    """Safe to call from many threads."""

    def __init__(self, training: Training) -> None:
        self._training, self._journal, self._lock = training, training.journal, threading.Lock()
        training.cache.pin("incumbent", [each.key for each in [self.evaluation] if each])

    @property
    def evaluation(self) -> Evaluation | None:
        return self._training.store.lookup(self._journal.state.read(EditNotes).incumbent or "")

    def challenge(self, challenger: Evaluation, *, counts: bool = True) -> None:
        """With a first score. One that loses `counts` against the search's patience."""
        with self._lock:
            holder, journal, memo = self.evaluation, self._journal, self._training.memo
            if holder and challenger.key == holder.key:
                return
            is_scored = challenger.status == "done"
            if is_scored and (not holder or memo.beats(challenger, holder, unseats)):
                self._training.cache.pin("incumbent", [challenger.key])
                journal.note(EditNotes, incumbent=challenger.key)
                journal.note(EditRound, fruitless=0, unseated=bool(holder))
            elif counts:
                journal.note(EditRound, fruitless=journal.state.read(EditRound).fruitless + 1)

    def is_out_of_patience(self) -> bool:
        """Whether edits have stopped paying for their time. A search that has gained gets more."""
        state, limits = self._journal.state, self._journal.round
        if limits.seconds is None:
            return False
        so_far, cap = state.read(EditRound), state.read(EditNotes).child_cap
        most = patience(limits.seconds - limits.began, self._journal.plan, cap)
        return so_far.fruitless >= most * self._training.executor.capacity() * (1 + so_far.unseated)


class EditScorer:
    """Scores edits of one incumbent, and lets each new design challenge it."""

    def __init__(self, space: EditingSpace, children: Children, incumbent: Incumbent) -> None:
        self._space, self._children, self._incumbent = space, children, incumbent
        self._start, self.progress = incumbent.evaluation, children.progress

    def score(self, architecture: Architecture) -> Score:
        if not architecture:
            is_current = self._incumbent.evaluation == self._start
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
