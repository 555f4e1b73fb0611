"""The controller's two algorithms behind `ask` and `tell`, with a record of each decision."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nas_a3c.controller.actor import Actor
from nas_a3c.controller.archive import Archive
from nas_a3c.controller.learner import Update
from nas_a3c.controller.rehearsal import Proposer, Screened
from nas_a3c.controller.returns import discounted_returns
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.updates import Updates
from nas_a3c.controller.worker import Worker, make_controller
from nas_a3c.records import Episode
from nas_a3c.searchers.base import Proposal, Result, Searcher, Turn
from nas_a3c.space.catalogue import Catalogue, Path
from nas_a3c.space.codecs import CODECS, Codec
from nas_a3c.space.decisions import Space

PATIENCE = 10
"""After this many episodes of memo hits in a row, a worker plays a random new architecture."""

RANK_WORTH = 0.03
"""Beside rehearsals, a real change in score of this much counts as one standardised rank."""

CURRICULUM_END = 0.5
"""The share of the budget after which episodes have their full depth."""


class PolicySearcher(Searcher):
    """What the searchers with a policy share: their workers, and the learner's state."""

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
    """What the policy thought at one decision, under the names that `Step` has."""

    probability: float
    offered: int
    preference: float
    value: float


def belief_of(
    actor: Actor,
    decode: Callable[[np.ndarray], np.ndarray],
    allowed: np.ndarray,
    chosen: int,
    unit: float = 1.0,
) -> Belief:
    """Describe the actor's latest action. `decode` turns actions into places among the choices."""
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
    """Add the policy's beliefs to an episode's steps, and the returns that followed them."""
    known = zip(episode.steps, beliefs, outcomes, strict=True)
    steps = tuple(replace(step, **belief._asdict(), outcome=end) for step, belief, end in known)
    episode = replace(episode, steps=steps, greedy=worker.actor.greedy)
    return _with_statistics(episode, worker.actor, 0, worker.latest)


def _with_statistics(episode: Episode, actor: Actor, row: int, update: Update | None) -> Episode:
    """Add the actor's and the learner's figures to the episode that was played in this row."""
    episode = replace(episode, entropy=actor.entropy, deviation=actor.deviation)
    if actor.has_agents:
        chosen = zip(episode.steps, actor.agents, strict=False)
        episode = replace(episode, steps=tuple(replace(s, agent=int(a[row])) for s, a in chosen))
    return replace(episode, **vars(update)) if update else episode


@dataclass(frozen=True)
class _Rehearsed(Proposal):
    screened: Screened


@dataclass(frozen=True)
class _Acted(Proposal):
    """An episode that the policy decides step by step."""

    worker: Worker
    codec: Codec
    archive: Archive
    depth_limit: int | None
    reward_unit: float
    claims: list[Path] = field(default_factory=list)
    beliefs: list[Belief] = field(default_factory=list)

    def choose(self, taken: Path, reward: float) -> int:
        (observation,) = self.codec.observe(np.array([taken], dtype=int))
        if taken:
            self.worker.observe(reward / self.reward_unit, observation)
        catalogue = self.archive.catalogue
        allowed = catalogue.allowed(taken, self.depth_limit)
        keep = catalogue.menus[len(taken)].nothing
        if catalogue.stops_at_loss:
            # The mask is part of the policy, so what it then samples may still be learned from.
            fresh = [n == keep or self.archive.is_open((*taken, n)) for n in range(len(allowed))]
            allowed = allowed & fresh

        def decode(actions: np.ndarray) -> np.ndarray:
            return self.codec.decode(len(taken), actions, np.tile(allowed, (len(actions), 1)))

        actor = self.worker.actor
        index = int(decode(actor.act(observation[None], self.codec.action_masks(allowed[None])))[0])
        self.beliefs.append(belief_of(actor, decode, allowed, index, self.reward_unit))
        if catalogue.stops_at_loss and index != keep and self.archive.claim([(*taken, index)]):
            self.claims.append((*taken, index))
        return index


class ActorCritic(PolicySearcher):
    """A policy that starts from nothing."""

    def __init__(self, settings: ControllerSettings, space: Space, seed: int) -> None:
        self.codec = codec = CODECS[settings.actions](Catalogue(space))
        updates = make_controller(codec.observation_space, codec.action_space, settings, seed)
        super().__init__(settings, space, seed, updates)
        self._proposer = Proposer(codec, self.archive, updates, settings)

    def ask(self, turn: Turn) -> Proposal | None:
        settings, depth_limit = self.settings, self._depth_limit(turn.progress)
        if self._repeats[turn.worker] >= PATIENCE:
            return self.first_new(turn)
        if settings.guide and self.catalogue.stops_at_loss:
            # Where each decision depends on the last one's result, no whole path can be screened.
            if not self._repeats[turn.worker]:
                self._proposer.rehearse(turn.rng, turn.progress)
        elif settings.guide and not self._is_greedy(turn):
            screened = self._proposer.propose(turn.rng, turn.progress, depth_limit)
            return _Rehearsed(turn, screened.path, screened) if screened else self.first_new(turn)
        unit = RANK_WORTH if settings.guide else 1.0
        return _Acted(turn, (), self._begin(turn), self.codec, self.archive, depth_limit, unit)

    def tell(self, result: Result) -> Episode:
        episode, proposal = super().tell(result), result.proposal
        if isinstance(proposal, _Acted):
            for path in proposal.claims:
                self.archive.release(path)
        if result.complete and isinstance(proposal, _Rehearsed):
            screened = proposal.screened
            episode = replace(episode, predicted=screened.predicted)
            return _with_statistics(episode, screened.actor, screened.row, screened.update)
        if result.complete and isinstance(proposal, _Acted):
            rewards = np.array([[step.reward for step in result.steps]])
            proposal.worker.observe(rewards[0, -1] / proposal.reward_unit, None, over=True)
            (returns,) = discounted_returns(rewards, np.zeros(1), self.settings.discount).tolist()
            return annotated(episode, proposal.worker, proposal.beliefs, returns)
        return episode

    def _depth_limit(self, progress: float) -> int | None:
        if self.settings.start_depth is None:
            return None
        depths = [self.settings.start_depth, self.catalogue.depth]
        return round(np.interp(progress, [0, CURRICULUM_END], depths))

    def _description(self) -> str:
        settings = self.settings
        agents = f" --agents {settings.agents}" if settings.policy == "hierarchical" else ""
        options = f"--policy {settings.policy}{agents} --actions {settings.actions}"
        return f"{super()._description()} {options}"
