"""The plain algorithm: a worker that learns from the episodes that it plays."""

import numpy as np
from gymnasium import spaces

from nas_a3c.controller.actor import Actor
from nas_a3c.controller.distributions import distribution_for
from nas_a3c.controller.experience import Experience
from nas_a3c.controller.learner import Learner, Update
from nas_a3c.controller.network import shared_network
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.updates import Handover, Updates, make_updates


def make_controller(
    observations: spaces.Space, actions: spaces.Space, settings: ControllerSettings, seed: int
) -> Updates:
    """Make a central learner, behind the update mode that the settings name."""
    network = shared_network(
        settings.policy, settings.agents, spaces.flatdim(observations), distribution_for(actions)
    )
    return make_updates(Learner(network, settings, np.random.default_rng(seed)), settings)


def epsilon_at(settings: ControllerSettings, progress: float) -> float:
    """The chance of a random action, which falls in a straight line over the budget."""
    ends = [settings.epsilon, min(settings.epsilon, settings.final_epsilon)]
    return float(np.interp(progress, [0, 1], ends))


class Worker:
    """Keeps a local copy of the policy, and hands over what it has played every so often.

    In each episode, call `begin`, and then `actor.act` and `observe` in turn. If an episode is
    abandoned, its steps since the last hand-over are forgotten.
    """

    actor: Actor

    def __init__(self, updates: Updates, settings: ControllerSettings) -> None:
        self.latest: Update | None = None
        """The last update that this worker heard of in its last episode."""
        self._updates, self._settings = updates, settings
        self._snapshot = updates.learner.snapshot()
        self._segments: list[Experience] = []
        self._steps, self._progress = 0, 0.0

    def begin(
        self,
        rng: np.random.Generator,
        progress: float,
        *,
        greedy: bool = False,
        asking: float = 1.0,
    ) -> None:
        """Start an episode. A greedy one uses the central policy, and teaches it nothing."""
        learner = self._updates.learner
        if not self._segments:
            self._snapshot = learner.snapshot()
        if greedy:
            self.actor = Actor(learner.network, learner.snapshot(), rng, greedy=True, asking=asking)
        else:
            epsilon = epsilon_at(self._settings, progress)
            self.actor = Actor(learner.network, self._snapshot, rng, epsilon=epsilon, asking=asking)
        self.latest, self._progress = None, progress
        self._steps = sum(segment.steps for segment in self._segments)

    def observe(self, reward: float, following: np.ndarray | None, *, over: bool = False) -> None:
        """`following` is the next observation, or None if nothing follows the episode's end."""
        self.actor.reward(np.array([reward], dtype=float))
        self._steps += 1
        every = self._settings.steps_per_update
        due = self._steps >= every if every else over
        if self.actor.greedy or not (over or due):
            return
        observations = None if following is None else following[None]
        self._segments.append(self.actor.cut(self._settings.discount, observations))
        if due:
            segments, self._segments, self._steps = self._segments, [], 0
            handover = Handover(segments, self._snapshot, self._progress)
            self.latest = self._updates.hand_over(handover)
            self.actor.snapshot = self._snapshot = self._updates.learner.snapshot()
