"""Acting with a local copy of the policy, in one episode or many at once."""

from statistics import fmean

import numpy as np
from scipy.special import softmax

from nas_a3c.controller.distributions import Categorical, Distribution, Gaussian
from nas_a3c.controller.experience import Experience, Snapshot
from nas_a3c.controller.network import Outlook, PolicyNetwork
from nas_a3c.controller.returns import discounted_returns


class Actor:
    """Plays episodes side by side. Call `act` and `reward` in turn, and `cut` to end a segment.

    It acts uniformly with the chance `epsilon`. If `greedy`, it takes the likeliest action.
    Its action counts only at the steps at which it is asked, which have the chance `asking`.
    """

    def __init__(
        self,
        network: PolicyNetwork,
        snapshot: Snapshot,
        rng: np.random.Generator,
        episodes: int = 1,
        *,
        epsilon: float = 0.0,
        greedy: bool = False,
        asking: float = 1.0,
    ) -> None:
        self.snapshot = snapshot
        self.agents: list[np.ndarray] = []
        """For each step so far, the agent that acted in each episode."""
        self.distribution, self.has_agents = network.distribution, network.agents > 1
        self.epsilon, self.greedy, self.asking = epsilon, greedy, asking
        self.parameters: list[np.ndarray] = []
        self.values: list[np.ndarray] = []
        """For each step so far, the distributions, and the critic's estimates in rewards' units."""
        self.asked = np.ones(episodes, bool)
        """The episodes in which the latest action counts."""
        self._network = network
        self._rng = rng
        self._rows = np.arange(episodes)
        self._memory = self._first_memory = np.zeros((episodes, network.memory_size), np.float32)
        self._last_sample = np.zeros((episodes, network.distribution.size), np.float32)
        self._last_reward = np.zeros(episodes)
        self._segment: list[tuple[np.ndarray, ...]] = []
        self._rewards: list[np.ndarray] = []
        self._entropies: list[float] = []
        self._deviations: list[float] = []

    @property
    def entropy(self) -> float:
        return fmean(self._entropies)

    @property
    def deviation(self) -> float | None:
        return fmean(self._deviations) if self._deviations else None

    def act(self, observations: np.ndarray, masks: np.ndarray | None = None) -> np.ndarray:
        distribution, manager = self._network.distribution, Categorical(self._network.agents)
        masks = np.ones_like(self._last_sample) if masks is None else masks.astype(np.float32)
        inputs = self._inputs(observations)
        outlook = self._network.look(self.snapshot.weights, inputs, self._memory, masks)

        agents = self._choose(manager, outlook.manager_logits)
        acting = manager.action(agents)
        parameters = outlook.parameters[self._rows, acting]
        samples = self._choose(distribution, parameters)
        on_policy = self._rng.random(len(samples)) >= self.epsilon
        if not on_policy.all():
            samples[~on_policy] = distribution.uniform(masks[~on_policy], self._rng)
        weights = on_policy.astype(np.float32)
        if self.asking < 1:
            self.asked = self._rng.random(len(samples)) < self.asking
            # The entropy bonus is paid at every step, so the few that count weigh as much as all.
            weights *= self.asked / self.asking

        baselines = self._values(outlook)[self._rows, acting], outlook.manager_values
        self._segment.append((inputs, masks, samples, agents, weights, *baselines))
        self.parameters.append(parameters)
        self.values.append(self.snapshot.scale.restore(baselines[0]))
        self._memory, self._last_sample = outlook.memory, samples
        self.agents.append(acting)
        self._entropies.append(float(outlook.entropies[self._rows, acting].mean()))
        if isinstance(distribution, Gaussian):
            self._deviations.append(distribution.mean_deviation(parameters))
        return distribution.action(samples)

    def reward(self, rewards: np.ndarray) -> None:
        self._rewards.append(rewards)
        self._last_reward = rewards

    def cut(self, discount: float, next_observations: np.ndarray | None = None) -> Experience:
        """Return the steps since the last cut. Give the next observations if the episodes go on."""
        bootstrap = np.zeros(len(self._rows))
        if next_observations is not None:
            inputs, masks = self._inputs(next_observations), np.ones_like(self._last_sample)
            outlook = self._network.look(self.snapshot.weights, inputs, self._memory, masks)
            # Over whoever may act next. The last agent's estimate would reward its optimism.
            expected = softmax(outlook.manager_logits, axis=1) * self._values(outlook)
            bootstrap = self.snapshot.scale.restore(expected.sum(axis=1))
        returns = discounted_returns(np.stack(self._rewards, axis=1), bootstrap, discount)
        columns = [np.stack(column, axis=1) for column in zip(*self._segment, strict=True)]
        experience = Experience._make([self._first_memory, *columns, returns])
        self._first_memory, self._segment, self._rewards = self._memory, [], []
        return experience

    def _choose(self, distribution: Distribution, parameters: np.ndarray) -> np.ndarray:
        if self.greedy:
            return distribution.mode(parameters)
        return distribution.sample(parameters, self._rng)

    def _inputs(self, observations: np.ndarray) -> np.ndarray:
        if not self._network.memory_size:
            return observations
        reward = self._last_reward[:, None] / self.snapshot.scale.deviation
        return np.hstack([observations, np.tanh(self._last_sample), np.tanh(reward)])

    def _values(self, outlook: Outlook) -> np.ndarray:
        """Take each agent's estimate or the manager's, whichever is larger in magnitude."""
        manager, agent = outlook.manager_values[:, None], outlook.values
        restore = self.snapshot.scale.restore
        return np.where(np.abs(restore(agent)) > np.abs(restore(manager)), agent, manager)
