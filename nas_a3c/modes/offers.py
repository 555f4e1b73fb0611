"""The smaller models that are carved once the winner is finished, and offered beside it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

from nas_a3c.errors import SearchOver
from nas_a3c.executors.calls import all_at_once
from nas_a3c.modes import backbone_starts, parents
from nas_a3c.modes.children import Children
from nas_a3c.modes.methods.carved import CarvedNetworks
from nas_a3c.modes.methods.trained import final_cap
from nas_a3c.records import Evaluation
from nas_a3c.run import episodes, final
from nas_a3c.run.session import Session
from nas_a3c.space.constraints import Constraint

SHARE = 1 / 8
"""The offers' share of a round's time."""
FEWEST_SECONDS = 6.0
USUAL_SECONDS = 20.0
"""Offers take this long where that is more than their share, if the winner leaves the time."""
LONG_SECONDS = 120.0
"""With this much time, a model of half the FLOPs is offered too."""
SPREADING_SECONDS = 45.0
"""With this much time, it pays to start a trainer on each core again."""
COMPILATIONS = 8
"""On a GPU, the ranking, the repairs and each of two tunings cost about two compilations."""
FLOP_SHARES = (1 / 4, 1 / 12)
EPISODES_SHARE = 0.45
MOST_EPOCHS = 60
FEWER_FLOPS = 13
"""Beside a large backbone, the offer has this many times fewer FLOPs."""


def keep_time(session: Session, share: float = SHARE) -> None:
    """Keep the offers' seconds from the winner, if they are enough to use."""
    if _is_enough(session, seconds := share * (session.journal.round.length or 0)):
        session.budget.keep(seconds)


def of_the_winner(session: Session, model: Evaluation) -> None:
    """Carve a ladder of smaller models from a trained network."""
    seconds, design = session.budget.left, session.network(model).design
    if length := session.journal.round.length:
        # What has been compiled is worth using for as long again.
        seconds = min(seconds, max(SHARE * length, USUAL_SECONDS + 2 * _compiling(session)))
    if _is_enough(session, seconds) and design.architecture and design.method == "trained":
        until = session.clock.spent + seconds
        if SPREADING_SECONDS <= seconds < math.inf:
            session.executor.spread()
        ladder(session, parents.ranked(session, design, model), until)


def ladder(session: Session, parent: Evaluation, until: float) -> None:
    """Offer children with falling shares of the FLOPs of the parent's delivered model."""
    design = session.network(parent).design
    whole = session.task.network(design.parent.carved())
    source = session.store.lookup(parent.inherits or "")
    flops = min(2 * whole.flops, session.network(source).flops if source else whole.flops)
    is_long = LONG_SECONDS <= until - session.clock.spent < math.inf and flops == whole.flops
    shares = (1 / 2, *FLOP_SHARES) if is_long else FLOP_SHARES
    rungs = [Children(session, parent, design, [_at_most(each * flops)]) for each in shares]
    _offer(session, [each for each in rungs if each.start], until, EPISODES_SHARE)


def of_a_backbone(session: Session, model: Evaluation) -> None:
    """Carve one small pretrained network, in all the time that a large one has left."""
    if not _is_enough(session, session.budget.left):
        return
    session.budget.give_the_rest()
    cap = backbone_starts.tuning_cap(session, final_cap(session.plan, len(session.dataset.train)))
    limits = [_at_most(session.network(model).flops / FEWER_FLOPS), cap]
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
    """Play episodes on each rung for this share of the time, and tune each one's best child.

    A rung that has an offer already tunes that further instead.
    """
    budget, clock, played = session.budget, session.clock, list[Children]()
    earlier = {children: _earlier(session, children) for children in rungs}
    session.display.say("Carving smaller models.")
    clock.enter("search")
    seconds = share * (until - clock.spent) / max(1, len(rungs))
    for children in rungs:
        with suppress(SearchOver):
            budget.search_for(seconds)
            children.first(needed=not played)
            played.append(children)
            if not earlier[children] or until == math.inf:
                episodes.play(session, children.moves())
    session.store.drop_running()
    clock.enter("final")
    offers = {children: each for children, each in earlier.items() if each}
    starts = [earlier[children] or children.winner(tunes=False) for children in played]
    for children, done in zip(played, _tuned(session, starts, until), strict=True):
        if done.status == "done":
            offers[children] = done
            keys = tuple(offers[each].key for each in rungs if each in offers)
            session.cache.pin("offered", keys)
            session.journal.update(offered=keys, parent=children.parent.key)


def _tuned(session: Session, starts: Sequence[Evaluation], until: float) -> Iterator[Evaluation]:
    """Tune the children side by side or, where that is quicker, in turn on all the cores."""

    def tuned(start: Evaluation, share: float = 1.0) -> Evaluation:
        seconds = share * (until - session.clock.spent)
        return CarvedNetworks(session).tuned(start, seconds, MOST_EPOCHS)

    device, executor = session.plan.device, session.executor
    if not device.gpus and device.speedup <= len(starts) <= executor.capacity():
        yield from all_at_once(executor, tuned, starts)
    elif networks := list(map(session.network, starts)):
        final.take_all_cores(session, networks[0], 1, until - session.clock.spent)
        weights = [math.sqrt(each.flops) for each in networks]
        for number, start in enumerate(starts):
            yield tuned(start, weights[number] / sum(weights[number:]))


def _earlier(session: Session, children: Children) -> Evaluation | None:
    """Return the offer of this parent and about this size that the run has already, if any."""
    if session.journal.state.parent != children.parent.key or not children.start:
        return None
    for each in filter(None, map(session.store.lookup, session.journal.state.offered)):
        share = session.network(each).flops / children.start.flops
        if 2 / 3 < share < 3 / 2 and session.cache.get(each.key):
            return each
    return None
