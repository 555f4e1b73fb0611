"""A whole run, from top to bottom: plan, search, finals, the model, the report.

Each stage stores what it has decided, so after any interruption this same function goes on.
"""

import importlib
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from nas_a3c.errors import NasError
from nas_a3c.evaluator import devices
from nas_a3c.records import Episode
from nas_a3c.search import setup, warm_start
from nas_a3c.search.children import Children, Nursery
from nas_a3c.search.description import card_of
from nas_a3c.search.display import Display
from nas_a3c.search.finals import Finals
from nas_a3c.search.limits import holds_when_measured
from nas_a3c.search.loop import run_episodes
from nas_a3c.search.memo import Memo
from nas_a3c.search.monitor import monitored
from nas_a3c.search.plan import FINAL_SHARE, PROMOTION_SHARE, SEARCH_SHARE
from nas_a3c.search.session import Session
from nas_a3c.search.strategies import Strategy, make_strategy
from nas_a3c.space.blueprint import BACKBONE_CUTS
from nas_a3c.space.layers import parse_architecture
from nas_a3c.space.networks import NetworkSpace

OnEpisode = Callable[[Episode], None] | None

CLOSING_SECONDS = 9.0
"""Saving the model, writing the report and leaving, on a core of the yardstick's speed."""


def conduct(
    session: Session, display: Display, client: Any = None, on_episode: OnEpisode = None
) -> None:
    """`client` is a Dask client to train on. `on_episode` is told of each finished episode."""
    with ExitStack() as stack:
        stack.enter_context(monitored(session, display))
        executor = setup.start_trainers(session, client, display)
        stack.enter_context(closing(executor))
        # While the trainers import TensorFlow too, and before they are timed.
        importlib.import_module("nas_a3c.search.publish")
        stack.enter_context(threadpool_limits(1))

        nursery = setup.calibrate(session, executor)
        display.say(f"Training on {session.store.info.device}, {executor.capacity()} at a time.")
        may_use_gpu = client is None and session.settings.device == "auto"
        if may_use_gpu and session.store.info.device == "CPU" and devices.find_gpus():
            display.say(devices.UNUSED_GPU)
        memo = setup.make_memo(session, executor)
        if session.state.round.searching:
            search(session, nursery, memo, display, on_episode)
        finish(session, nursery, memo, display)


def search(
    session: Session, nursery: Nursery, memo: Memo, display: Display, on_episode: OnEpisode
) -> None:
    store, clock, executor = session.store, session.clock, memo.executor
    space = setup.make_space(nursery, session.dataset, session.state.latency)
    strategy = _strategy(session, nursery, space, memo, display)
    if (limit := session.state.round.seconds) and session.state.round.search_until is None:
        share = SEARCH_SHARE / (SEARCH_SHARE + PROMOTION_SHARE + FINAL_SHARE)
        left = limit - clock.spent - _reserve(session, nursery)
        session.update_round(search_until=clock.spent + share * max(0, left))
    children = Children(nursery, memo, clock, session.state.round)

    def record(episode: Episode) -> None:
        store.add_episode(episode, strategy.state())
        if on_episode:
            on_episode(episode)

    clock.enter("search")
    run_episodes(
        strategy,
        children,
        workers=lambda: clock.count_trainers(executor.capacity()),
        on_episode=record,
        on_stop=executor.close,
    )
    store.drop_running()
    out_of_trials = children.out_of_trials or limit is None
    session.update_round(searching=False, short_final=out_of_trials)


def finish(session: Session, nursery: Nursery, memo: Memo, display: Display) -> None:
    from nas_a3c.search.publish import improves, publish

    store, clock, blueprint = session.store, session.clock, nursery.blueprint
    card, reserve = card_of(session.dataset), _reserve(session, nursery)
    clock.enter("final")
    children = Children(nursery, memo, clock, session.state.round)
    finals = Finals(nursery, children, memo, clock, session.state.round)

    if (winner := store.lookup(session.state.round.winner or "")) is None:
        display.say("Training the finalists.")
        acceptable = partial(holds_when_measured, session.settings, blueprint, card)
        winner = finals.choose(acceptable, reserve)
        session.update_round(winner=winner.key)
    display.say(f"Training the winner: {winner.architecture}")
    trained = finals.train(winner, reserve)

    if improves(trained, finals.is_complete(winner, trained), store, session.folder):
        if (weights := finals.weights(trained)) is None:
            raise NasError(f"The winner's weights could not be made. See {session.folder.log}.")
        publish(
            trained, weights, blueprint, card, session.dataset, memo.executor, store, session.folder
        )
    else:
        display.say("Nothing validated better than the earlier model, so best.keras stays.")
    session.update_round(finished=True)


def _strategy(
    session: Session, nursery: Nursery, space: NetworkSpace, memo: Memo, display: Display
) -> Strategy:
    """The run's strategy, knowing all that the run knew before."""
    settings, store = session.settings, session.store
    strategy = make_strategy(settings, space, settings.seed)
    if state := store.controller_state():
        strategy.restore(state)
    elif settings.warm_start:
        limits = session.state.round
        children = Children(nursery, memo, session.clock, limits)
        with store.transaction():
            copied = warm_start.adopt_memo(settings.warm_start, space, children, memo)
            session.update_round(trials=limits.trials and limits.trials + copied)
        fits = warm_start.adopt_controller(strategy, settings.warm_start)
        controller = "its controller" if fits else "no controller, as it does not fit this search"
        display.say(f"From {settings.warm_start}: {copied} scores, and {controller}.")
    for evaluation in store.evaluations("score"):
        if evaluation.score is not None:
            strategy.observe(parse_architecture(evaluation.architecture), evaluation.score)
    return strategy


def _reserve(session: Session, nursery: Nursery) -> float:
    """The seconds that must be left when the final training ends."""
    plan, dataset = nursery.plan, session.dataset
    start = nursery.blueprint.cost(BACKBONE_CUTS[-1:] if session.pretrained else ())
    forward = (plan.speed.seconds(start) + plan.allowance) / 3
    images = len(dataset.validation) + len(dataset.test)
    return CLOSING_SECONDS + images * forward + 0.005 * (session.state.round.seconds or 0)
