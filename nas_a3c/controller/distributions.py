"""The two action distributions. Sampling is in NumPy, and what needs gradients is in Keras.

`parameters` reads a network's `outputs` numbers. A sample is a vector of `size` numbers, which
`action` turns into what an environment takes. `outcomes` lists one step's actions and chances.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from gymnasium import spaces

from nas_a3c.frameworks import keras

ops = keras.ops
Tensor = Any

MASKED_LOGIT = -1e9
MEAN_BOUND = 2.5
MIN_DEVIATION, MAX_DEVIATION = 0.05, 1.5
DRAWS = 500
"""A Gaussian's chance of each choice is estimated from this many draws."""


@dataclass(frozen=True)
class Categorical:
    """Parameters are log-probabilities, and samples are one-hot."""

    size: int

    @property
    def outputs(self) -> int:
        return self.size

    def parameters(self, outputs: Tensor, masks: Tensor) -> Tensor:
        return ops.log_softmax(outputs + MASKED_LOGIT * (1 - masks))

    def log_probability(self, parameters: Tensor, samples: Tensor) -> Tensor:
        return ops.sum(parameters * samples, axis=-1)

    def entropy(self, parameters: Tensor) -> Tensor:
        return -ops.sum(ops.exp(parameters) * parameters, axis=-1)

    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.mode(parameters + rng.gumbel(size=parameters.shape))

    def mode(self, parameters: np.ndarray) -> np.ndarray:
        return (np.arange(self.size) == parameters.argmax(axis=-1)[:, None]).astype(np.float32)

    def uniform(self, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.sample(MASKED_LOGIT * (1 - masks), rng)

    def action(self, samples: np.ndarray) -> np.ndarray:
        return samples.argmax(axis=-1)

    def outcomes(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(self.size), np.exp(parameters)


@dataclass(frozen=True)
class Gaussian:
    """Parameters are means and then deviations. An action is a sample squashed into the bounds."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def outputs(self) -> int:
        return 2 * self.size

    def parameters(self, outputs: Tensor, masks: Tensor) -> Tensor:
        means = MEAN_BOUND * ops.tanh(outputs[..., : self.size] / MEAN_BOUND)
        spread = ops.sigmoid(outputs[..., self.size :])
        return ops.concatenate(
            [means, MIN_DEVIATION + (MAX_DEVIATION - MIN_DEVIATION) * spread], -1
        )

    def log_probability(self, parameters: Tensor, samples: Tensor) -> Tensor:
        means, deviations = self._split(parameters)
        squared = ops.square((samples - means) / deviations)
        return -ops.sum((squared + math.log(2 * math.pi)) / 2 + ops.log(deviations), axis=-1)

    def entropy(self, parameters: Tensor) -> Tensor:
        _, deviations = self._split(parameters)
        return ops.sum(ops.log(deviations) + math.log(2 * math.pi * math.e) / 2, axis=-1)

    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        means, deviations = self._split(parameters)
        return rng.normal(means, deviations, means.shape).astype(np.float32)

    def mode(self, parameters: np.ndarray) -> np.ndarray:
        return self._split(parameters)[0]

    def uniform(self, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.arctanh(rng.uniform(-0.9999, 0.9999, masks.shape)).astype(np.float32)

    def action(self, samples: np.ndarray) -> np.ndarray:
        low, high = np.array([self.low, self.high], dtype=np.float32)
        return low + (high - low) * (np.tanh(samples) + 1) / 2

    def outcomes(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, deviations = self._split(parameters)
        return self.action(means + deviations * _standard_draws(self.size)), np.full(
            DRAWS, 1 / DRAWS
        )

    def outputs_for(self, means: Tensor, deviations: Tensor) -> Tensor:
        """Invert `parameters`, as far as its bounds allow."""
        spread = ops.clip(deviations / (MAX_DEVIATION - MIN_DEVIATION), 1e-3, 0.99)
        means = MEAN_BOUND * ops.arctanh(ops.clip(means / MEAN_BOUND, -0.99, 0.99))
        return ops.concatenate([means, ops.log(spread / (1 - spread))], axis=-1)

    def mean_deviation(self, parameters: np.ndarray) -> float:
        return float(self._split(parameters)[1].mean())

    def _split(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        return parameters[..., : self.size], parameters[..., self.size :]


Distribution = Categorical | Gaussian


@cache
def _standard_draws(size: int) -> np.ndarray:
    half = np.random.default_rng(0).standard_normal((DRAWS // 2, size), np.float32)
    return np.vstack([half, -half])


def distribution_for(actions: spaces.Space) -> Distribution:
    if isinstance(actions, spaces.Discrete):
        return Categorical(int(actions.n))
    if isinstance(actions, spaces.Box):
        return Gaussian(tuple(actions.low.tolist()), tuple(actions.high.tolist()))
    raise TypeError(f"Actions must be Discrete or a Box, not {actions}.")
