"""What the searchers with a policy share: workers, state, and each decision's record."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nas_a3c.controller.actor import Actor
from nas_a3c.controller.learner import Update
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.updates import Updates
from nas_a3c.controller.worker import Worker
from nas_a3c.records import Episode
from nas_a3c.searchers.base import Result, Searcher, Turn
from nas_a3c.space.decisions import Space

PATIENCE = 10
"""After this many episodes of memo hits in a row, a worker plays a random new architecture."""


class Learning(Searcher):
    def __init__(
        self, settings: ControllerSettings, space: Space, seed: int, updates: Updates
    ) -> None:
        super().__init__(settings, space, seed)
        self.updates = updates
        self._workers: dict[int, Worker] = {}
        self._repeats: Counter[int] = Counter()

    def tell(self, result: Result) -> Episode:
        episode = super().tell(result)
        if result.complete:
            self._repeats[episode.worker] = 0 if result.novel else self._repeats[episode.worker] + 1
        return episode

    def seat(self) -> AbstractContextManager[None]:
        return self.updates.seat()

    def _is_greedy(self, turn: Turn) -> bool:
        return bool(self.settings.greedy_every) and turn.number % self.settings.greedy_every == 0

    def _begin(self, turn: Turn) -> Worker:
        worker = self._workers.setdefault(turn.worker, Worker(self.updates, self.settings))
        worker.begin(turn.rng, turn.progress, greedy=self._is_greedy(turn))
        return worker

    def _learned(self) -> Mapping[str, np.ndarray]:
        return self.updates.learner.state()

    def _relearn(self, saved: Mapping[str, np.ndarray]) -> None:
        self.updates.learner.restore(saved)


class Belief(NamedTuple):
    """The policy's at one decision. The names are those of `Step`."""

    probability: float
    offered: int
    preference: float
    value: float


def believed(
    actor: Actor,
    decode: Callable[[np.ndarray], np.ndarray],
    allowed: np.ndarray,
    chosen: int,
    unit: float = 1.0,
) -> Belief:
    """At the actor's latest action. `decode` turns actions into places among the choices."""
    actions, shares = actor.distribution.outcomes(actor.parameters[0])
    chances = np.bincount(decode(actions), shares, len(allowed))[: len(allowed)]
    even = allowed / allowed.sum()
    probability = (1 - actor.epsilon) * chances[chosen] + actor.epsilon * even[chosen]
    preference = np.abs(chances - even).sum() / 2
    value = unit * float(actor.values[0])
    return Belief(min(1.0, float(probability)), int(allowed.sum()), float(preference), value)


def annotated(
    episode: Episode, worker: Worker, beliefs: Sequence[Belief], outcomes: Sequence[float]
) -> Episode:
    """`outcomes` are the returns that the critic was predicting."""
    known = zip(episode.steps, beliefs, outcomes, strict=True)
    steps = tuple(replace(step, **belief._asdict(), outcome=end) for step, belief, end in known)
    episode = replace(episode, steps=steps, greedy=worker.greedy)
    return with_statistics(episode, worker.actor, 0, worker.latest)


def with_statistics(episode: Episode, actor: Actor, row: int, update: Update | None) -> Episode:
    """Of an episode that the actor played in this row."""
    episode = replace(episode, entropy=actor.entropy, deviation=actor.deviation)
    if actor.has_agents:
        chosen = zip(episode.steps, actor.agents, strict=False)
        episode = replace(episode, steps=tuple(replace(s, agent=int(a[row])) for s, a in chosen))
    return replace(episode, **vars(update)) if update else episode
