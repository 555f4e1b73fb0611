"""The ladder gives the best few designs more effort, rung by rung, and decides between them.

A holder, such as the default design or the finished model, keeps its place unless it is unseated.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nas_a3c.executors.calls import all_at_once
from nas_a3c.records import Evaluation, ranked
from nas_a3c.run.mode import Outcome
from nas_a3c.run.session import Session
from nas_a3c.targets import Predictions, beats

Rung = Callable[[Evaluation], Evaluation | None]
"""A rung gives a design more effort. It returns None if there is no time for that."""

FEWEST_MISTAKES = 15
"""With fewer mistakes than this, a score has saturated."""
LEAST_LOSS_GAIN = 0.05
"""Between two saturated designs, a smaller gap in the loss closes with longer training."""
MOST_RIVALS = 8


def climb(
    session: Session,
    holder: Evaluation | None,
    challengers: Sequence[Evaluation],
    rungs: Iterable[Rung],
    margin: float = 0.0,
    by: Callable[[Evaluation], float] = lambda each: each.score or 0,
) -> Evaluation:
    """Return the winner's highest evaluation. With no holder, the best challenger wins.

    After each rung, the worse half of the challengers drops out (Jamieson and Talwalkar, 2016).
    """
    for rung in rungs:
        field = [holder, *challengers] if holder else challengers
        session.cache.pin("ladder", [each.key for each in field])
        promoted = all_at_once(session.executor, rung, field, max(1, session.executor.capacity()))
        if holder:
            if not (higher := ranked([promoted.pop(0)])):
                return holder
            holder = higher[0]
        best = sorted(ranked(promoted), key=by, reverse=True)[: math.ceil(len(challengers) / 2)]
        challengers = best if best or holder else challengers
    return decide(session, holder, challengers, margin) if holder else challengers[0]


def decide(
    session: Session, holder: Evaluation, challengers: Iterable[Evaluation], margin: float = 0.0
) -> Evaluation:
    """Return the best challenger that unseats the holder, or else the holder."""
    test = partial(unseats, margin=margin)
    return next((e for e in ranked(challengers) if leads(session, e, holder, test)), holder)


def leads(
    session: Session,
    challenger: Evaluation,
    holder: Evaluation,
    test: Callable[[Predictions, Predictions], bool],
) -> bool:
    """Apply the test to their predictions. Where those are lost, the scores must decide."""
    if challenger == holder:
        return False
    ours, theirs = session.memo.predictions(challenger), session.memo.predictions(holder)
    return test(ours, theirs) if ours and theirs else (challenger.score or 0) > (holder.score or 0)


def unseats(challenger: Predictions, holder: Predictions, margin: float = 0.0) -> bool:
    """Tell whether the challenger is better beyond noise, by the share `margin` of the error.

    A margin is for short trainings, in which a design may lead only because it learns sooner.
    """
    shared = paired(challenger, holder)
    if len(shared[0].rows) == min(len(challenger.rows), len(holder.rows)):
        challenger, holder = shared
    if margin and challenger.errors.sum() <= holder.errors.sum() < FEWEST_MISTAKES:
        least = max(LEAST_LOSS_GAIN, margin * holder.loss)
        return beats(challenger, holder, by_loss=True, least=least)
    # A few groups can settle nothing, so half the error is judged on single inputs too.
    error, apart = 1 - holder.score, (replace(e, groups=e.rows) for e in (challenger, holder))
    return beats(challenger, holder, least=margin * error) or beats(*apart, least=error / 2)


def merit(session: Session, evaluation: Evaluation) -> float:
    """Return the score smoothed by the loss, or the plain score if the predictions are lost."""
    found = session.memo.predictions(evaluation)
    return found.merit if found else evaluation.score or 0


def paired(ours: Predictions, theirs: Predictions) -> tuple[Predictions, Predictions]:
    """Keep the inputs that both have predictions for."""
    _, own, other = np.intersect1d(ours.rows, theirs.rows, return_indices=True)
    return ours.only(own), theirs.only(other)


def rivals(session: Session) -> list[Evaluation]:
    """Return the search's best evaluations that still have their weights."""
    searched = ranked(each for each in session.store.evaluations() if each.purpose != "final")
    return [each for each in searched[:MOST_RIVALS] if session.cache.get(each.key)]


def best_model(session: Session, outcome: Outcome, published: Evaluation | None) -> Evaluation:
    """Choose what to deliver. Of two rounds' models, the one with more work behind it holds."""
    finished = [each for each in (published, outcome.model) if each]
    holder = max(finished, key=session.work_behind)
    for challenger in ranked([*finished, *outcome.rivals]):
        is_better = leads(session, challenger, holder, unseats)
        if is_better and (challenger in finished or session.fits(session.network(challenger))):
            return challenger
    return holder
