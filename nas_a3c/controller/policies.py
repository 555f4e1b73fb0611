"""The policies, as Keras layers with one shape of output.

A flat policy is a hierarchy of one agent, so the actor and the loss need no cases.
"""

from collections.abc import Iterator
from typing import NamedTuple

from nas_a3c.controller.distributions import Distribution, Gaussian, Tensor
from nas_a3c.frameworks import keras
from nas_a3c.space.moves.observations import COLUMNS

ops = keras.ops

UNITS = 64
BY_ROWS = "rows"
FOCUS, NARROWING = 2.0, 0.6
"""A Gaussian blurs the choices that it covers, so it follows sharper logits, and is narrower."""
_BLANK = {"dtype": "float32", "kernel_initializer": "zeros"}
"""A layer's own weights are never read, and JAX takes seconds to compile random ones."""


class Heads(NamedTuple):
    """A policy's outputs, indexed by segment and step, and then by agent where they have one."""

    actions: Tensor
    values: Tensor
    manager_logits: Tensor
    manager_values: Tensor
    memory: Tensor
    """The recurrent state after the last step."""


class Component(NamedTuple):
    """A piece of a policy with a learning rate of its own."""

    layer: keras.Layer
    is_critic: bool
    agent: int | None = None


class Tower(keras.Layer):
    def __init__(self, outputs: int, hidden_layers: int = 2) -> None:
        super().__init__(dtype="float32")
        self.stack = [
            *(keras.layers.Dense(UNITS, "tanh", **_BLANK) for _ in range(hidden_layers)),
            keras.layers.Dense(outputs, name="head", **_BLANK),
        ]

    def call(self, inputs: Tensor) -> Tensor:
        for layer in self.stack:
            inputs = layer(inputs)
        return inputs


class Policy(keras.Layer):
    agents = 1
    memory_size = 0

    def __init__(self) -> None:
        super().__init__(dtype="float32")

    def parts(self) -> Iterator[Component]:
        yield Component(self.actor, is_critic=False)
        yield Component(self.critic, is_critic=True)


def _flat(actions: Tensor, values: Tensor, memory: Tensor) -> Heads:
    return Heads(actions[:, :, None], values, ops.zeros_like(values), values[..., 0], memory)


class MlpPolicy(Policy):
    """An actor and a critic that read the encoded layers so far."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.actor, self.critic = Tower(outputs), Tower(1)

    def call(self, inputs: Tensor, memory: Tensor) -> Heads:
        return _flat(self.actor(inputs), self.critic(inputs), memory)


class LstmPolicy(Policy):
    """A recurrent policy. The critic reads the LSTM's output, but only the actor trains it."""

    memory_size = 2 * UNITS

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.lstm = keras.layers.LSTM(
            UNITS,
            return_sequences=True,
            return_state=True,
            use_cudnn=False,
            recurrent_initializer="zeros",
            **_BLANK,
        )
        self.actor, self.critic = Tower(outputs, hidden_layers=1), Tower(1)

    def parts(self) -> Iterator[Component]:
        yield Component(self.lstm, is_critic=False)
        yield from super().parts()

    def call(self, inputs: Tensor, memory: Tensor) -> Heads:
        state = [memory[:, :UNITS], memory[:, UNITS:]]
        if inputs.shape[1] == 1:
            # Acting is one step at a time, where the layer's loop costs more than its cell.
            output, state = self.lstm.cell(inputs[:, 0], state)
            outputs = output[:, None]
        else:
            outputs, *state = self.lstm(inputs, initial_state=state)
        actions = self.actor(ops.concatenate([inputs, outputs], axis=-1))
        values = self.critic(ops.concatenate([inputs, ops.stop_gradient(outputs)], axis=-1))
        return _flat(actions, values, ops.concatenate(state, axis=-1))


class HierarchicalPolicy(Policy):
    """A manager picks an agent at each step, and that agent picks the action."""

    def __init__(self, outputs: int, agents: int) -> None:
        super().__init__()
        self.agents = agents
        self.actor, self.critic = Tower(agents), Tower(1)
        self.actors = [Tower(outputs) for _ in range(agents)]
        self.critics = [Tower(1) for _ in range(agents)]

    def parts(self) -> Iterator[Component]:
        yield from super().parts()
        for agent in range(self.agents):
            yield Component(self.actors[agent], is_critic=False, agent=agent)
            yield Component(self.critics[agent], is_critic=True, agent=agent)

    def call(self, inputs: Tensor, memory: Tensor) -> Heads:
        return Heads(
            ops.stack([actor(inputs) for actor in self.actors], axis=2),
            ops.concatenate([critic(inputs) for critic in self.critics], axis=2),
            self.actor(inputs),
            self.critic(inputs)[..., 0],
            memory,
        )


class RowPolicy(Policy):
    """A policy that reads a row for each choice, and scores all with the same weights.

    A Gaussian action has the mean and spread that the rows' first columns have under those logits.
    """

    def __init__(self, distribution: Distribution) -> None:
        super().__init__()
        self.actor, self.critic, self._distribution = Tower(1), Tower(1), distribution

    def call(self, inputs: Tensor, memory: Tensor) -> Heads:
        segments, steps = ops.shape(inputs)[:2]
        rows = ops.reshape(inputs, (segments, steps, inputs.shape[-1] // COLUMNS, COLUMNS))
        allowed, actions = rows[..., -1:], self.actor(rows)
        shares = ops.softmax(FOCUS * actions - 1e4 * (1 - allowed), axis=2)
        values = self.critic(ops.sum(ops.stop_gradient(shares) * rows, axis=2))
        if not isinstance(self._distribution, Gaussian):
            return _flat(actions[..., 0], values, memory)
        points = rows[..., : self._distribution.size]
        means = ops.sum(shares * points, axis=2)
        variances = ops.sum(shares * ops.square(points - means[:, :, None]), axis=2)
        deviations = NARROWING * ops.sqrt(variances + 1e-4)
        return _flat(self._distribution.outputs_for(means, deviations), values, memory)


def make_policy(name: str, distribution: Distribution, agents: int) -> Policy:
    if name == BY_ROWS:
        return RowPolicy(distribution)
    if name == "hierarchical":
        return HierarchicalPolicy(distribution.outputs, agents)
    return {"mlp": MlpPolicy, "lstm": LstmPolicy}[name](distribution.outputs)
