"""The advantage actor-critic loss of Mnih et al. (2016), for a manager and its agents."""

from typing import NamedTuple

from nas_a3c.controller.distributions import Distribution, Tensor
from nas_a3c.controller.experience import Experience
from nas_a3c.controller.policies import Heads
from nas_a3c.frameworks import keras

ops = keras.ops


class Losses(NamedTuple):
    """The parts of the loss, each summed over the steps played."""

    total: Tensor
    policy: Tensor
    squared_error: Tensor


def actor_critic_loss(
    heads: Heads, played: Experience, distribution: Distribution, entropy_bonus: Tensor
) -> Losses:
    """Compute the loss by which each agent learns from its own steps, and the manager from all."""
    if not len(heads.manager_values.shape) == len(played.returns.shape) == 2:
        raise ValueError("Values and returns must both be indexed by segment and step alone.")
    real = ops.sum(played.agents, axis=-1)
    outputs = ops.sum(heads.actions * played.agents[..., None], axis=2)
    parameters = distribution.parameters(outputs, played.masks)
    manager = ops.log_softmax(heads.manager_logits)

    acting = distribution.log_probability(parameters, played.samples)
    managing = ops.sum(manager * played.agents, axis=-1)
    gain = (played.returns - played.values) * acting
    gain += (played.returns - played.manager_values) * managing
    policy = -ops.sum(played.on_policy * gain)

    entropy = distribution.entropy(parameters) - ops.sum(ops.exp(manager) * manager, axis=-1)
    manager_error = ops.sum(real * ops.square(played.returns - heads.manager_values))
    agent_error = ops.sum(played.agents * ops.square(played.returns[..., None] - heads.values))

    total = policy - entropy_bonus * ops.sum(real * entropy) + (manager_error + agent_error) / 4
    return Losses(total, policy, manager_error)
