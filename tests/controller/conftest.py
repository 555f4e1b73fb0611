import numpy as np
import pytest

from nas_a3c.controller.actor import Actor
from nas_a3c.controller.distributions import Categorical, Gaussian
from nas_a3c.controller.learner import Learner
from nas_a3c.controller.network import shared_network
from nas_a3c.controller.settings import ControllerSettings

OBSERVATION = 4
DISTRIBUTIONS = {"discrete": Categorical(3), "continuous": Gaussian((-2.0, 0.0), (2.0, 1.0))}


class Rig:
    """A small learner, and a way to give it experience."""

    def __init__(self, **settings):
        self.settings = ControllerSettings(guide=False, **settings)
        distribution = DISTRIBUTIONS[self.settings.actions]
        self.network = shared_network(self.settings.policy, 3, OBSERVATION, distribution)
        self.rng = np.random.default_rng(0)
        self.learner = Learner(self.network, self.settings, self.rng)

    def actor(self, episodes=1, **exploration):
        return Actor(self.network, self.learner.snapshot(), self.rng, episodes, **exploration)

    def observations(self, episodes=1):
        return self.rng.normal(size=(episodes, OBSERVATION))

    def segment(self, steps, actor=None):
        actor = actor or self.actor()
        for _ in range(steps):
            actor.act(self.observations())
            actor.reward(self.rng.normal(size=1))
        return actor.cut(1.0)


@pytest.fixture
def rig():
    return Rig
