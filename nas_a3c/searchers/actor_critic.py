"""The default searcher: the controller's two algorithms behind `ask` and `tell`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np

from nas_a3c.controller.actor import Actor
from nas_a3c.controller.archive import Archive
from nas_a3c.controller.learner import Update
from nas_a3c.controller.rehearsal import Proposer, Screened
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.worker import Worker, make_controller
from nas_a3c.records import Episode
from nas_a3c.searchers.base import Proposal, Result, Searcher, Turn
from nas_a3c.space.catalogue import Path
from nas_a3c.space.codecs import CODECS, Codec
from nas_a3c.space.decisions import Space

PATIENCE = 10
"""After this many episodes of memo hits in a row, a worker plays a random new architecture."""

RANK_WORTH = 0.03
"""Beside rehearsals, a real change in score of this much counts as one standardised rank."""

CURRICULUM_END = 0.5
"""The share of the budget after which episodes have their full depth."""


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

    def choose(self, taken: Path, reward: float) -> int:
        (observation,) = self.codec.observe(np.array([taken], dtype=int))
        if taken:
            self.worker.observe(reward / self.reward_unit, observation)
        catalogue = self.archive.catalogue
        allowed, keep = (
            catalogue.allowed(taken, self.depth_limit),
            catalogue.menus[len(taken)].nothing,
        )
        if catalogue.stops_at_loss:
            # The mask is part of the policy, so what it then samples may still be learned from.
            fresh = [n == keep or self.archive.is_open((*taken, n)) for n in range(len(allowed))]
            allowed = allowed & fresh
        actions = self.worker.actor.act(observation[None], self.codec.action_masks(allowed[None]))
        index = int(self.codec.decode(len(taken), actions, allowed[None])[0])
        if catalogue.stops_at_loss and index != keep and self.archive.claim([(*taken, index)]):
            self.claims.append((*taken, index))
        return index


class ActorCritic(Searcher):
    def __init__(self, settings: ControllerSettings, space: Space, seed: int) -> None:
        super().__init__(settings, space, seed)
        self.codec = codec = CODECS[settings.actions](self.catalogue)
        self.updates = make_controller(codec.observation_space, codec.action_space, settings, seed)
        self._proposer = Proposer(codec, self.archive, self.updates, settings)
        self._workers: dict[int, Worker] = {}
        self._repeats: Counter[int] = Counter()

    def ask(self, turn: Turn) -> Proposal | None:
        settings, depth_limit = self.settings, self._depth_limit(turn.progress)
        greedy = bool(settings.greedy_every) and turn.number % settings.greedy_every == 0
        if self._repeats[turn.worker] >= PATIENCE:
            return self.first_new(turn)
        if settings.guide and self.catalogue.stops_at_loss:
            # Where each decision depends on the last one's result, no whole path can be screened.
            if not self._repeats[turn.worker]:
                self._proposer.rehearse(turn.rng, turn.progress)
        elif settings.guide and not greedy:
            screened = self._proposer.propose(turn.rng, turn.progress, depth_limit)
            return _Rehearsed(turn, screened.path, screened) if screened else self.first_new(turn)
        worker = self._workers.setdefault(turn.worker, Worker(self.updates, settings))
        worker.begin(turn.rng, turn.progress, greedy=greedy)
        unit = RANK_WORTH if settings.guide else 1.0
        return _Acted(turn, (), worker, self.codec, self.archive, depth_limit, unit)

    def tell(self, result: Result) -> Episode:
        episode, proposal = super().tell(result), result.proposal
        for path in proposal.claims if isinstance(proposal, _Acted) else ():
            self.archive.release(path)
        if not result.complete:
            return episode
        self._repeats[episode.worker] = 0 if result.novel else self._repeats[episode.worker] + 1
        if isinstance(proposal, _Rehearsed):
            screened = proposal.screened
            episode = replace(episode, predicted=screened.predicted)
            return self._annotate(episode, screened.actor, screened.agents, screened.update)
        if isinstance(proposal, _Acted):
            worker = proposal.worker
            worker.observe(result.steps[-1].reward / proposal.reward_unit, None, over=True)
            agents = [int(step[0]) for step in worker.actor.agents]
            episode = replace(episode, greedy=worker.greedy)
            return self._annotate(episode, worker.actor, agents, worker.latest)
        return episode

    def seat(self) -> AbstractContextManager[None]:
        return self.updates.seat()

    def _annotate(
        self, episode: Episode, actor: Actor, agents: Sequence[int], update: Update | None
    ) -> Episode:
        episode = replace(episode, entropy=actor.entropy, deviation=actor.deviation)
        if self.settings.policy == "hierarchical":
            chosen = zip(episode.steps, agents, strict=False)
            episode = replace(episode, steps=tuple(replace(s, agent=agent) for s, agent in chosen))
        if update is None:
            return episode
        return replace(
            episode,
            policy_loss=update.policy_loss,
            value_error=update.value_error,
            staleness=update.staleness,
        )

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

    def _learned(self) -> Mapping[str, np.ndarray]:
        return self.updates.learner.state()

    def _relearn(self, saved: Mapping[str, np.ndarray]) -> None:
        self.updates.learner.restore(saved)
