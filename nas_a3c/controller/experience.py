"""What passes between workers and the learner: weights one way, experience and gradients back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nas_a3c.controller.returns import ReturnScale


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A worker's local copy of the central network."""

    weights: np.ndarray
    scale: ReturnScale
    version: int  # The number of updates so far.


class Experience(NamedTuple):
    """Segments of episodes. All arrays but `memory` are indexed by segment and step."""

    memory: np.ndarray
    """The recurrent state that each segment began with."""
    inputs: np.ndarray
    masks: np.ndarray
    samples: np.ndarray
    """Actions as they were drawn, before any squashing or rounding."""
    agents: np.ndarray
    """The agent that acted, one-hot. All zero on the steps that pad a short segment."""
    on_policy: np.ndarray
    """The weight of the action in the policy gradient, which is 0 unless the policy drew it."""
    values: np.ndarray
    """The baseline of each action: the critics' estimate when it was played, standardised."""
    manager_values: np.ndarray
    """The baseline of each choice of agent. Any that depended on the choice would bias it."""
    returns: np.ndarray

    @property
    def steps(self) -> int:
        return int(self.agents.sum())


def join(parts: Sequence[Experience]) -> Experience:
    """Join segments into one batch, padding short ones at their end."""
    length = max(part.returns.shape[1] for part in parts)
    padded = [_padded(part, len(part.returns), length) for part in parts]
    return Experience._make(map(np.concatenate, zip(*padded, strict=True)))


def rounded_up(played: Experience) -> Experience:
    """Pad to a power of two of segments and of steps, so that few shapes ever occur."""
    return _padded(played, *(1 << (size - 1).bit_length() for size in played.returns.shape))


def _padded(played: Experience, *shape: int) -> Experience:
    def pad(array: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
        full = sizes + array.shape[len(sizes) :]
        return np.pad(array, [(0, new - old) for new, old in zip(full, array.shape, strict=True)])

    memory, *by_step = played
    return Experience(pad(memory, shape[:1]), *(pad(array, shape) for array in by_step))


class Gradient(NamedTuple):
    """A sum over steps, so that the `total` of several is that of their joined experience."""

    weights: np.ndarray
    agent_steps: np.ndarray
    policy_loss: float
    squared_error: float

    @property
    def steps(self) -> int:
        return int(self.agent_steps.sum())


def total(gradients: Iterable[Gradient]) -> Gradient:
    return Gradient._make(map(sum, zip(*gradients, strict=True)))
