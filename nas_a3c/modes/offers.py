"""The smaller models that are carved once the winner is finished, and offered beside it."""

import math
from collections.abc import Sequence
from contextlib import suppress

from nas_a3c.errors import SearchOver
from nas_a3c.modes import backbone_starts, parents
from nas_a3c.modes.children import Children
from nas_a3c.modes.methods.carved import CarvedNetworks
from nas_a3c.records import Evaluation
from nas_a3c.run import episodes
from nas_a3c.run.session import Session
from nas_a3c.space.constraints import Constraint

SHARE = 1 / 8
"""The offers' share of a round's time."""
FEWEST_SECONDS, USUAL_SECONDS, LONG_SECONDS = 6.0, 20.0, 120.0
"""Offers need the first, take the second if it is left over, and get a rung more from the third."""
COMPILATIONS = 3
"""On a GPU, the parent's eager passes and two tunings each cost about one compilation."""
FLOP_SHARES = (1 / 2, 1 / 4, 1 / 12)
EPISODES_SHARE = 0.45
MOST_EPOCHS = 60
FEWER_FLOPS = 13
"""Beside a large backbone, the offer has this many times fewer FLOPs."""


def keep_time(session: Session, share: float = SHARE) -> float:
    """Keep the offers' seconds from the winner, if they are enough to use, and return them."""
    seconds = share * (session.journal.round.length or 0)
    if seconds < FEWEST_SECONDS + _compiling(session):
        return 0.0
    session.budget.keep(seconds)
    return seconds


def of_the_winner(session: Session, model: Evaluation, kept: float) -> None:
    """Carve a ladder of smaller models from a trained network, in the seconds that were `kept`."""
    session.budget.keep(-kept)
    seconds = session.budget.left
    if seconds < math.inf:
        seconds = min(seconds, max(kept, USUAL_SECONDS + _compiling(session)))
    network = session.network(model)
    if _is_enough(session, seconds) and network.design.architecture:
        until = session.clock.spent + seconds
        ladder(session, parents.ranked(session, network.design, model), until)


def ladder(session: Session, parent: Evaluation, until: float) -> None:
    """Offer children with falling shares of the FLOPs of the parent's delivered model."""
    design = session.network(parent).design
    whole = session.task.network(design.parent.carved())
    source = session.store.lookup(parent.inherits or "")
    flops = min(2 * whole.flops, session.network(source).flops if source else whole.flops)
    is_long = LONG_SECONDS <= until - session.clock.spent < math.inf and flops == whole.flops
    rungs = [
        Children(session, parent, design, [_at_most(share * flops)])
        for share in FLOP_SHARES[not is_long :]
    ]
    _offer(session, [each for each in rungs if each.start], until, EPISODES_SHARE)


def of_a_backbone(session: Session, model: Evaluation, kept: float) -> None:
    """Carve one small pretrained network, in all the time that a large one has left."""
    session.budget.keep(-kept)
    if not _is_enough(session, session.budget.left):
        return
    session.budget.give_the_rest()
    limits = [
        _at_most(session.network(model).flops / FEWER_FLOPS),
        backbone_starts.tuning_cap(session),
    ]
    if children := backbone_starts.best(session, [*session.limits, *limits]):
        until = session.clock.spent + session.budget.left
        _offer(session, [children], until, EPISODES_SHARE / 3)


def _compiling(session: Session) -> float:
    return COMPILATIONS * session.budget.compile_seconds()


def _is_enough(session: Session, seconds: float) -> bool:
    return seconds >= FEWEST_SECONDS + _compiling(session) and session.budget.has_trials


def _at_most(flops: float) -> Constraint:
    return Constraint("the offer", flops, lambda network: network.flops)


def _offer(session: Session, rungs: Sequence[Children], until: float, share: float) -> None:
    """Play episodes on each rung for this share of the time, and tune each one's best child."""
    budget, clock, played = session.budget, session.clock, list[Children]()
    session.display.say("Carving smaller models.")
    clock.enter("search")
    seconds = share * (until - clock.spent) / max(1, len(rungs))
    for children in rungs:
        with suppress(SearchOver):
            budget.search_for(seconds)
            children.first(needed=not played)
            played.append(children)
            episodes.play(session, children.moves())
    session.store.drop_running()
    clock.enter("final")
    weights, offered = [math.sqrt(each.start.flops) for each in played if each.start], list[str]()
    for number, children in enumerate(played):
        winner = children.winner(tunes=False)
        seconds = (until - clock.spent) * weights[number] / sum(weights[number:])
        if (done := CarvedNetworks(session).tuned(winner, seconds, MOST_EPOCHS)).score:
            offered.append(done.key)
            session.cache.pin("offered", offered)
            session.journal.update(offered=tuple(offered), parent=children.parent.key)
