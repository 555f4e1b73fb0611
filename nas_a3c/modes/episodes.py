"""Playing a run's episodes in any space, and storing each with what it taught the searcher."""

from collections.abc import Iterable

from nas_a3c.executors import Executor
from nas_a3c.layers.choices import Architecture
from nas_a3c.modes import warm_start
from nas_a3c.records import Episode
from nas_a3c.run.session import Session
from nas_a3c.searchers import Searcher, make_searcher
from nas_a3c.searchers.environment import Scorer
from nas_a3c.searchers.loop import run_episodes
from nas_a3c.space.decisions import Space
from nas_a3c.space.moves.observations import BranchObserver

SHIPPED = "the weights that were trained on other tasks"

Known = Iterable[tuple[Architecture, float]]


def play(
    session: Session,
    executor: Executor,
    space: Space,
    scorer: Scorer,
    known: Known = (),
    observer: BranchObserver | None = None,
) -> None:
    """The searcher has learned all that the run's earlier ones did."""
    store, searcher = session.store, _searcher(session, space, observer)
    for architecture, score in known:
        searcher.observe(architecture, score)

    def record(episode: Episode) -> None:
        store.add_episode(episode, searcher.state())
        if session.on_episode:
            session.on_episode(episode)

    run_episodes(
        searcher,
        scorer,
        workers=lambda: session.clock.count_trainers(executor.capacity()),
        on_episode=record,
        on_stop=executor.close,
    )


def _searcher(session: Session, space: Space, observer: BranchObserver | None) -> Searcher:
    settings, origin = session.settings, "nothing"
    has_policy = settings.strategy == "actor-critic"
    if observer and has_policy and settings.policy == "mlp" and not settings.guide:
        from nas_a3c.searchers.shipped import ShippedPolicy

        searcher: Searcher = (shipped := ShippedPolicy(settings, observer, settings.seed))
        origin = SHIPPED if shipped.is_trained else origin
    else:
        searcher = make_searcher(settings, space, settings.seed)
    if state := session.store.controller_state():
        searcher.restore(state)
        return searcher
    if settings.warm_start:
        fits = warm_start.adopt_controller(searcher, settings.warm_start)
        outcome = "taken over" if fits else "left out, as it does not fit this search"
        session.display.say(f"From {settings.warm_start}: its controller is {outcome}.")
        origin = "an earlier run's" if fits else origin
    if has_policy:
        session.journal.update(controller=origin)
        session.display.say(f"The controller's policy starts from {origin}.")
    return searcher
