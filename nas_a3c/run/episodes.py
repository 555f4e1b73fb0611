"""Playing a run's episodes in any space, and storing each with what it taught the searcher."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nas_a3c.layers.choices import Architecture
from nas_a3c.records import Episode, Step
from nas_a3c.run import warm_start
from nas_a3c.run.session import Session
from nas_a3c.searchers import Searcher, make_searcher
from nas_a3c.searchers.base import Turn
from nas_a3c.searchers.environment import Scorer
from nas_a3c.searchers.loop import run_episodes
from nas_a3c.space.decisions import Space
from nas_a3c.space.moves.observations import BranchObserver

SHIPPED = "the weights that were trained on other tasks"


@dataclass(frozen=True)
class Moves:
    """What an episode may decide, and what scores its decisions."""

    space: Space
    scorer: Scorer
    known: Iterable[tuple[Architecture, float]] = ()
    """The scores that the run has in this space already."""
    observer: BranchObserver | None = None
    """What the shipped policy sees of the space, if it was trained for it."""
    may_be_new: bool = False
    """Whether the run's earlier episodes may have been in another space."""


def play(session: Session, moves: Moves) -> None:
    """Play until the scorer or the budget ends it, with all that earlier episodes have taught."""
    searcher = _searcher(session, moves)
    for architecture, score in moves.known:
        searcher.observe(architecture, score)

    def record(episode: Episode) -> None:
        session.store.add_episode(episode, searcher.state())
        if session.on_episode:
            session.on_episode(episode)

    def show(turn: Turn, steps: Sequence[Step]) -> None:
        if turn.worker == 0:
            session.playing = tuple(steps)

    try:
        run_episodes(
            searcher,
            moves.scorer,
            workers=session.budget.count_trainers,
            on_step=show,
            on_episode=record,
            on_stop=session.executor.close,
        )
    finally:
        session.playing = ()


def _searcher(session: Session, moves: Moves) -> Searcher:
    settings, origin = session.settings, "nothing"
    has_policy = settings.strategy == "actor-critic"
    if moves.observer and has_policy and settings.policy == "mlp" and not settings.guide:
        from nas_a3c.searchers.shipped import ShippedPolicy

        searcher: Searcher = (shipped := ShippedPolicy(settings, moves.observer, settings.seed))
        origin = SHIPPED if shipped.is_trained else origin
    else:
        searcher = make_searcher(settings, moves.space, settings.seed)
    state = session.store.controller_state()
    if state and (not moves.may_be_new or searcher.shares_its_space(state)):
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
