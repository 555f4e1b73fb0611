"""The best design of a search by edits, and the challenges to it.

First scores are short, and favour designs that learn soon. So a lead there only earns a rematch,
which is the ladder's next rung: both designs train anew, several times as long.
"""

import threading
from contextlib import suppress
from functools import partial

from nas_a3c.errors import SearchOver
from nas_a3c.evaluator.spec import Amount, Training
from nas_a3c.layers.choices import Architecture
from nas_a3c.modes.methods.trained import TrainedNotes, first_spec
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run import ladder
from nas_a3c.run.memo import Request
from nas_a3c.run.session import Session
from nas_a3c.run.state import Notes, Plan
from nas_a3c.searchers.environment import Score
from nas_a3c.space.moves.editing import EditingSpace
from nas_a3c.targets import Predictions, beats

LEAST_GAIN = 0.1
"""A challenger must remove this share of the error. One that only learns sooner leads by less."""
LEAST_PROMISE = 0.05
"""A first score must be ahead by this share of the incumbent's loss to earn a rematch."""
TELLING_SKILL = 0.25
"""If the incumbent's first score has less skill, first scores say little, and all get a rematch."""
REMATCH_WORTH, REMATCH_VALIDATION = 2, 4
"""A rematch costs as much as two first scores, and is scored on four times their images."""
MOST_SHARE = 0.2
"""The winner's own rematch is hurried if it would take more than this share of the time left."""
PATIENCE_SHARE, ENCOURAGED = 0.025, 3
"""Edits may take this share of a round without a gain, or three times that once one has gained."""
TELLING_MISTAKES = 400
"""Among this many mistakes, a gain of a tenth stands out from noise."""


class EditNotes(Notes, frozen=True):
    key = "edit"

    incumbent: str | None = None
    """The key of the best design's first score."""


class EditRound(Notes, frozen=True):
    key, for_one_round = "edit", True

    fruitless: int = 0
    """The cost of the children since the incumbent last changed, in first scores."""
    unseated: bool = False
    """Whether the incumbent has changed in this round."""


def promises(challenger: Predictions, holder: Predictions, is_deeper: bool) -> bool:
    """Tell whether a first score earns a rematch. Deeper designs start too slowly to be judged."""
    if is_deeper or holder.skill < TELLING_SKILL:
        return True
    return beats(challenger, holder, by_loss=True, least=LEAST_PROMISE * holder.loss)


def patience(seconds: float, plan: Plan, mistakes: float) -> int:
    """Return how many children in a row may bring nothing, for each trainer, in such a round."""
    child = plan.device.setup_seconds + plan.child_steps * plan.child_recipe.batch * plan.child_cap
    return max(1, round(PATIENCE_SHARE * min(1, mistakes / TELLING_MISTAKES) * seconds / child))


def _if_done(evaluation: Evaluation | None) -> Evaluation | None:
    return evaluation if evaluation and evaluation.status == "done" else None


class Incumbent:
    """Threads may share an incumbent."""

    def __init__(self, session: Session) -> None:
        self._session, self._journal, self._lock = session, session.journal, threading.Lock()
        self._steps = self._journal.state.read(TrainedNotes).rematch_steps

    @property
    def first(self) -> Evaluation | None:
        """The incumbent's first score."""
        return self._session.store.lookup(self._journal.state.read(EditNotes).incumbent or "")

    @property
    def longest(self) -> Evaluation | None:
        """The incumbent's rematch if it has had one, or else its first score."""
        first = self.first
        rematch = self._session.memo.known(self._request(first).spec) if first else None
        return _if_done(rematch) or first

    def crown(self, first: Evaluation) -> Evaluation:
        self._journal.note(EditNotes, incumbent=first.key)
        self._session.cache.pin("incumbent", [first.key, self._request(first).spec.key])
        return first

    def refresh(self) -> None:
        """Score the incumbent again if children no longer train as it did."""
        if first := self.first:
            spec = first_spec(self._session, self._session.network(first))
            self.crown(_if_done(self._session.memo.score(spec, needed=True)[0]) or first)

    def with_weights(self) -> Evaluation:
        """Return the incumbent's highest evaluation, which is now made if it was never needed."""
        self.refresh()
        first = self.first
        assert first is not None
        if not self._steps:
            return first
        hurry = MOST_SHARE * self._session.budget.left + self._session.plan.device.setup_seconds
        return _if_done(self._session.memo.train(self._request(first), hurry)) or first

    def challenge(self, first: Evaluation, *, is_start: bool = False, is_new: bool = False) -> None:
        """Take a first score up the ladder. A new one that loses uses up the search's patience."""
        session, holder, best = self._session, self.first, None
        rungs = [partial(self._rematch, is_start=is_start)] if self._steps else []
        assert holder is not None
        if first == holder:
            if is_start and rungs:  # Its challengers need not wait for this.
                rungs[0](holder)
            return
        if not (is_new and rungs and self.is_out_of_patience()) and self._may_win(first, holder):
            best = ladder.climb(session, holder, [first], rungs, LEAST_GAIN)
        with self._lock:
            now = self.longest or holder  # Another challenger may have won meanwhile.
            has_won = best is not None and best.architecture == first.architecture
            if best and has_won and ladder.decide(session, now, [best], LEAST_GAIN) == best:
                self.crown(first)
                self._journal.note(EditRound, fruitless=0, unseated=True)
            elif is_new:
                spent = 1 + REMATCH_WORTH * bool(best and rungs)
                so_far = self._journal.state.read(EditRound).fruitless
                self._journal.note(EditRound, fruitless=so_far + spent)

    def require_time_for_a_rematch(self, first: Evaluation) -> None:
        """Raise `SearchOver` if there is none, since no edit could then win."""
        if self._steps:
            self._session.budget.admit(self._request(first).spec)

    def is_out_of_patience(self) -> bool:
        if (length := self._journal.round.length) is None:
            return False
        so_far = self._journal.state.read(EditRound)
        most = patience(length, self._session.plan, self._mistakes)
        most *= ENCOURAGED if so_far.unseated else 1
        return so_far.fruitless >= most * self._session.executor.capacity()

    @property
    def _mistakes(self) -> float:
        """About how many mistakes the incumbent makes on the whole validation split."""
        score = (best := self.longest) and best.score
        return (1 - (score or 0)) * len(self._session.dataset.validation)

    def _may_win(self, first: Evaluation, holder: Evaluation) -> bool:
        """No rematch is begun that the validation split could not settle."""
        if first.status != "done" or not self._steps:
            return first.status == "done"
        is_deeper = self._session.network(first).depth > self._session.network(holder).depth
        test = partial(promises, is_deeper=is_deeper)
        is_open = self._mistakes >= ladder.FEWEST_MISTAKES
        return is_open and ladder.leads(self._session, first, holder, test)

    def _rematch(self, first: Evaluation, is_start: bool) -> Evaluation | None:
        request = self._request(first)
        admit = partial(self._session.budget.admit, request.spec, is_start=is_start)
        with suppress(SearchOver):
            return self._session.memo.evaluate(request, admit)[0]
        return None

    def _request(self, first: Evaluation) -> Request:
        plan = self._session.plan
        recipe, images = plan.child_recipe.lasting(self._steps), plan.child_validation
        method = Training(
            recipe, Amount(self._steps), validation_images=REMATCH_VALIDATION * images
        )
        return Request(self._session.spec(self._session.network(first), method), "promotion", 1)


class EditScorer:
    """This scorer scores edits of one incumbent, and lets each new design challenge it."""

    def __init__(self, session: Session, space: EditingSpace, incumbent: Incumbent) -> None:
        self._session, self._space, self._incumbent = session, space, incumbent
        self._start, self.progress = incumbent.first, session.budget.progress

    def score(self, architecture: Architecture) -> Score:
        if not architecture:
            is_current = self._incumbent.first == self._start
            if not (self._start and is_current) or self._incumbent.is_out_of_patience():
                raise SearchOver
            self._incumbent.require_time_for_a_rematch(self._start)
            return Score.of(self._start, cached=True)
        network, parent = map(self._space.network, (architecture, architecture[:-1]))
        if network is None or parent is None:
            return Score(None, failed=True, cached=True)
        session, origin = self._session, Origin(parent.name, str(architecture[-1]))
        spec, again = first_spec(session, network), not session.settings.memo
        first, cached = session.memo.score(spec, origin, again=again)
        if first.status != "fault":
            self._incumbent.challenge(first, is_new=not cached)
        return Score.of(first, cached)
