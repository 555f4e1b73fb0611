"""The plain algorithm: a worker that plays any Gymnasium environment and learns from it."""

from collections.abc import Callable

import gymnasium
import numpy as np
from gymnasium import spaces

from nas_a3c.controller.actor import Actor, Manner
from nas_a3c.controller.distributions import distribution_for
from nas_a3c.controller.experience import Experience
from nas_a3c.controller.learner import Learner, Update
from nas_a3c.controller.network import shared_network
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.updates import Handover, Updates, make_updates


def make_controller(
    observations: spaces.Space, actions: spaces.Space, settings: ControllerSettings, seed: int
) -> Updates:
    """A new central learner, behind the update mode that the settings name."""
    network = shared_network(
        settings.policy, settings.agents, spaces.flatdim(observations), distribution_for(actions)
    )
    return make_updates(Learner(network, settings, np.random.default_rng(seed)), settings)


def exploring(settings: ControllerSettings, progress: float) -> Manner:
    """Epsilon-greedy, decaying in a straight line over the budget."""
    ends = [settings.epsilon, min(settings.epsilon, settings.final_epsilon)]
    return Manner(epsilon=float(np.interp(progress, [0, 1], ends)))


class Worker:
    """Keeps a local copy of the policy, and hands over what it has played every so often."""

    def __init__(
        self, updates: Updates, settings: ControllerSettings, progress: Callable[[], float]
    ) -> None:
        self.latest: Update | None = None
        """The last update that this worker heard of in its last episode."""
        self._updates = updates
        self._settings = settings
        self._progress = progress
        self._snapshot = updates.learner.snapshot()
        self._segments: list[Experience] = []

    def play(self, env: gymnasium.Env, rng: np.random.Generator, *, greedy: bool = False) -> Actor:
        """Play one episode. A greedy one uses the central policy, and nothing is learned from it.

        If the environment raises, the steps since the last hand-over are forgotten.
        """
        learner, settings = self._updates.learner, self._settings
        if not self._segments:
            self._snapshot = learner.snapshot()
        if greedy:
            actor = Actor(learner.network, learner.snapshot(), rng, Manner(greedy=True))
        else:
            actor = Actor(
                learner.network, self._snapshot, rng, exploring(settings, self._progress())
            )
        self.latest = None
        steps = sum(segment.steps for segment in self._segments)
        observation, info = env.reset(seed=int(rng.integers(2**31)))
        over = False
        while not over:
            mask = info.get("action_mask")
            (action,) = actor.act(observation[None], None if mask is None else mask[None])
            observation, reward, terminated, truncated, info = env.step(action)
            actor.reward(np.array([reward], dtype=float))
            steps += 1
            over = terminated or truncated
            due = steps >= settings.steps_per_update if settings.steps_per_update else over
            if (over or due) and not greedy:
                following = None if terminated else observation[None]
                self._segments.append(actor.cut(settings.discount, following))
                if due:
                    self._hand_over()
                    actor.snapshot, steps = self._snapshot, 0
        return actor

    def _hand_over(self) -> None:
        segments, self._segments = self._segments, []
        self.latest = self._updates.hand_over(Handover(segments, self._snapshot, self._progress()))
        self._snapshot = self._updates.learner.snapshot()
