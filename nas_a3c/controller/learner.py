"""The central network: its weights, its optimiser, and the one lock that guards them."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from nas_a3c.controller.experience import Experience, Gradient, Snapshot, total
from nas_a3c.controller.network import PolicyNetwork
from nas_a3c.controller.policies import Component
from nas_a3c.controller.returns import ReturnScale
from nas_a3c.controller.settings import ControllerSettings

BETA_1, BETA_2 = 0.9, 0.99


@dataclass(frozen=True)
class Update:
    """The figures of one step of the optimiser."""

    policy_loss: float
    value_error: float
    """The critic's root mean squared error, in the units of the rewards."""
    staleness: int


class Learner:
    """Applies gradients with Adam (Kingma and Ba, 2015).

    Adam is written out because each part of a policy has its own rate and count of updates, and
    a Keras optimiser for each would cost more than the rest of a proposal.
    """

    def __init__(
        self, network: PolicyNetwork, settings: ControllerSettings, rng: np.random.Generator
    ) -> None:
        self.network = network
        self.lock = threading.RLock()
        self._settings = settings
        # Imagined episodes come in large batches, which bear much longer steps than real ones.
        self._actor_rate, self._entropy_bonus = (
            (settings.rehearsal_learning_rate, settings.rehearsal_entropy_bonus)
            if settings.guide
            else (settings.actor_learning_rate, settings.entropy_bonus)
        )
        self._weights = network.initial_weights(rng)
        self._moments = np.zeros((2, len(self._weights)), np.float32)
        self._updates = np.zeros(len(network.parts), int)
        self._scale = ReturnScale(variance=1.0)

    @property
    def version(self) -> int:
        return int(self._updates.max())

    def snapshot(self) -> Snapshot:
        with self.lock:
            return Snapshot(self._weights, self._scale, self.version)

    def standardise(self, segments: Sequence[Experience]) -> list[Experience]:
        """Take these returns into the running scale, and express them in it."""
        if self._settings.guide:
            # The guide's ranks have a fixed scale already. Stretching them as the policy narrows
            # would narrow it further, until it proposed one architecture only.
            return list(segments)
        returns = np.concatenate([segment.returns.ravel() for segment in segments])
        with self.lock:
            scale = self._scale = self._scale.including(returns)
        return [each._replace(returns=scale.standardise(each.returns)) for each in segments]

    def gradient(self, snapshot: Snapshot, segments: Sequence[Experience]) -> Gradient:
        """Accumulate the gradients of standardised segments, at a copy's weights."""
        weights, bonus = snapshot.weights, self._entropy_bonus
        return total(self.network.gradient(weights, each, bonus) for each in segments)

    def apply(
        self, gradient: Gradient, progress: float, staleness: int = 0, stride: float = 1.0
    ) -> Update:
        """Take one step of the optimiser. `stride` lengthens it beyond the learning rate."""
        mean = gradient.weights / gradient.steps
        mean /= max(1.0, float(np.linalg.norm(mean)) / self._settings.max_gradient_norm)
        with self.lock:
            # Workers hold the old array as their local copy, so it must not change.
            weights, end = self._weights.copy(), 0
            for index, part in enumerate(self.network.parts):
                span = slice(end, end := end + self.network.part_sizes[index])
                if part.agent is None or gradient.agent_steps[part.agent]:
                    self._updates[index] += 1
                    rate = self.learning_rate(part, self._updates[index] / self.version * progress)
                    step = self._adam(span, mean[span], int(self._updates[index]))
                    weights[span] -= stride * rate * step
            self._weights = weights
            error = self._scale.deviation * (gradient.squared_error / gradient.steps) ** 0.5
        return Update(gradient.policy_loss / gradient.steps, error, staleness)

    def learning_rate(self, part: Component, progress: float) -> float:
        """A part's learning rate, which falls with `progress` and is shared among the agents."""
        settings = self._settings
        rate = settings.critic_learning_rate if part.is_critic else self._actor_rate
        sharers = 1 if part.agent is None else self.network.agents
        return float(rate / sharers * np.interp(progress, [0, 1], [1, settings.anneal_to]))

    def _adam(self, span: slice, gradient: np.ndarray, count: int) -> np.ndarray:
        first, second = self._moments[:, span]
        first += (1 - BETA_1) * (gradient - first)
        second += (1 - BETA_2) * (gradient**2 - second)
        return first / (1 - BETA_1**count) / (np.sqrt(second / (1 - BETA_2**count)) + 1e-6)

    def state(self) -> dict[str, np.ndarray]:
        with self.lock:
            return {
                "weights": self._weights,
                "moments": self._moments.copy(),
                "updates": self._updates.copy(),
                "scale": np.array(astuple(self._scale)),
            }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        mean, variance, batches = state["scale"].tolist()
        with self.lock:
            self._weights, self._moments = state["weights"], state["moments"].copy()
            self._updates = state["updates"].copy()
            self._scale = ReturnScale(mean, variance, int(batches))
