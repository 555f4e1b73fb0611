"""A policy as two compiled functions of a vector of weights: one acts, one differentiates.

The Keras layers hold no state that matters. So threads share one network without a lock, a local
copy is one NumPy array, and the functions are compiled once for each shape of problem.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nas_a3c import autodiff
from nas_a3c.controller.distributions import Distribution, Tensor
from nas_a3c.controller.experience import Experience, Gradient, rounded_up
from nas_a3c.controller.losses import Losses, actor_critic_loss
from nas_a3c.controller.policies import Heads, make_policy
from nas_a3c.errors import InputError
from nas_a3c.frameworks import keras
from nas_a3c.quiet import STDERR, silenced

ops = keras.ops

HEAD_SCALE = 0.1
"""Output layers start small, so that the first policy is close to uniform."""


class Outlook(NamedTuple):
    """What a policy makes of one step of some episodes. Indexed by episode, then by agent."""

    parameters: np.ndarray
    entropies: np.ndarray
    values: np.ndarray
    manager_logits: np.ndarray
    manager_values: np.ndarray
    memory: np.ndarray


class PolicyNetwork:
    def __init__(
        self, policy: str, agents: int, observation_size: int, distribution: Distribution
    ) -> None:
        if keras.backend.backend() not in ("tensorflow", "jax"):
            raise InputError(
                "The actor-critic needs Keras's TensorFlow or JAX backend. "
                "Set KERAS_BACKEND=tensorflow, or choose another --strategy."
            )
        self.distribution = distribution
        with silenced(STDERR):
            self._policy = make_policy(policy, distribution, agents)
            self.agents: int = self._policy.agents
            self.memory_size: int = self._policy.memory_size
            # A recurrent policy is also fed its last action and reward.
            self._width = observation_size + (distribution.size + 1 if self.memory_size else 0)
            self._build()
            self._compile()

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Draw kernels as in LeCun et al. (1998), and set biases to zero."""

        def draw(variable: keras.Variable) -> np.ndarray:
            if variable.ndim == 1:
                return np.zeros(variable.shape)
            scale = HEAD_SCALE if "/head/" in variable.path else 1.0
            return rng.normal(0, scale / np.sqrt(variable.shape[0]), variable.shape).ravel()

        return np.concatenate([draw(variable) for variable in self._variables], dtype=np.float32)

    def look(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray, masks: np.ndarray
    ) -> Outlook:
        return Outlook(*self._look(weights, inputs, memory, masks))

    def gradient(self, weights: np.ndarray, played: Experience, entropy_bonus: float) -> Gradient:
        """The loss's gradient, for experience whose returns are standardised."""
        if autodiff.COMPILES_EACH_SHAPE:
            played = rounded_up(played)
        gradient, policy_loss, error = self._differentiate(weights, entropy_bonus, *played)
        return Gradient(gradient, played.agents.sum(axis=(0, 1)), float(policy_loss), float(error))

    def _build(self) -> None:
        self._policy(np.zeros((1, 2, self._width), "f"), np.zeros((1, self.memory_size), "f"))
        self.parts = list(self._policy.parts())
        self._variables = [each for part in self.parts for each in part.layer.trainable_variables]
        self.part_sizes = [part.layer.count_params() for part in self.parts]
        """How many of the weights, in order, belong to each part."""

    def _compile(self) -> None:
        sizes = [int(np.prod(variable.shape)) for variable in self._variables]
        starts = np.cumsum(sizes)[:-1].tolist()

        def forward(weights: Tensor, inputs: Tensor, memory: Tensor) -> Heads:
            pieces = zip(self._variables, ops.split(weights, starts), strict=True)
            values = [(variable, ops.reshape(piece, variable.shape)) for variable, piece in pieces]
            with keras.StatelessScope(values):
                return self._policy(inputs, memory)

        def look(weights: Tensor, inputs: Tensor, memory: Tensor, masks: Tensor) -> list[Tensor]:
            *heads, memory = forward(weights, inputs[:, None], memory)
            actions, *estimates = (head[:, 0] for head in heads)
            parameters = self.distribution.parameters(actions, masks[:, None])
            return [parameters, self.distribution.entropy(parameters), *estimates, memory]

        def differentiate(weights: Tensor, entropy_bonus: Tensor, *arrays: Tensor) -> list[Tensor]:
            played = Experience(*arrays)

            def loss(weights: Tensor) -> tuple[Tensor, Losses]:
                heads = forward(weights, played.inputs, played.memory)
                losses = actor_critic_loss(heads, played, self.distribution, entropy_bonus)
                return losses.total, losses

            gradient, losses = autodiff.gradients(loss, weights)
            return [gradient, losses.policy, losses.squared_error]

        weights, memory, size = (sum(sizes),), (None, self.memory_size), self.distribution.size
        vectors = [(None, None, width) for width in (self._width, size, size, self.agents)]
        self._look = autodiff.on_arrays(look, weights, (None, self._width), memory, (None, size))
        self._differentiate = autodiff.on_arrays(
            differentiate, weights, (), memory, *vectors, *[(None, None)] * 4
        )


shared_network = lru_cache(maxsize=16)(PolicyNetwork)
"""Networks with the same arguments are built and compiled only once."""
