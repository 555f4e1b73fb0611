"""The default strategy: what an actor-critic worker does with each turn."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from nas_a3c.controller.actor import Actor
from nas_a3c.controller.learner import Update
from nas_a3c.controller.rehearsal import Proposer
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.worker import Worker, make_controller
from nas_a3c.records import Episode
from nas_a3c.search.environment import SearchEnv
from nas_a3c.search.strategies.base import Player, Strategy, Turn
from nas_a3c.space.protocol import Space

PATIENCE = 10
"""After this many episodes of memo hits in a row, a worker plays a random new architecture."""

CURRICULUM_END = 0.5
"""The share of the budget after which episodes have their full depth."""


class ActorCritic(Strategy):
    def __init__(self, settings: ControllerSettings, space: Space, seed: int) -> None:
        super().__init__(settings, space, seed)
        codec = self.codec
        self.updates = make_controller(codec.observation_space, codec.action_space, settings, seed)
        self.proposer = Proposer(codec, self.ledger, self.updates, settings)

    @contextmanager
    def player(self, env: SearchEnv) -> Iterator[Player]:
        settings = self.settings
        worker = Worker(self.updates, settings, env.scorer.progress)
        repeats = 0

        def play(turn: Turn) -> Episode:
            nonlocal repeats
            env.depth_limit = self._depth_limit(env.scorer.progress())
            if repeats >= PATIENCE:
                episode = self.follow(env, None, turn)
            elif settings.greedy_every and turn.number % settings.greedy_every == 0:
                episode = self._act(worker, env, turn, greedy=True)
            elif settings.guide:
                episode = self._rehearse_and_screen(env, turn)
            else:
                episode = self._act(worker, env, turn, greedy=False)
            repeats = 0 if env.found_new else repeats + 1
            return episode

        with self.updates.seat():
            yield play

    def _act(self, worker: Worker, env: SearchEnv, turn: Turn, *, greedy: bool) -> Episode:
        actor = worker.play(env, turn.rng, greedy=greedy)
        episode = Episode(worker=0, steps=tuple(env.steps), greedy=greedy)
        return self._annotate(episode, actor, [int(a[0]) for a in actor.agents], worker.latest)

    def _rehearse_and_screen(self, env: SearchEnv, turn: Turn) -> Episode:
        proposal = self.proposer.propose(turn.rng, env.scorer.progress(), env.depth_limit)
        if proposal is None:
            return self.follow(env, None, turn)
        episode = replace(self.follow(env, proposal.path, turn), predicted=proposal.predicted)
        return self._annotate(episode, proposal.actor, proposal.agents, proposal.update)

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
