"""Returns, and the scale on which the critic predicts them. Arrays in, arrays out."""

import math
from dataclasses import dataclass

import numpy as np

SCALE_MEMORY = 500
"""The scale remembers about this many batches. If it moved faster, so would every value."""


def discounted_returns(rewards: np.ndarray, bootstrap: np.ndarray, discount: float) -> np.ndarray:
    """The n-step returns of Mnih et al. (2016), for rewards indexed by episode and step.

    `bootstrap` is the value of the state after the last step, and 0 where the episode ended.
    """
    if rewards.ndim != 2 or bootstrap.shape != rewards.shape[:1]:
        raise ValueError(f"Rewards {rewards.shape} do not match a bootstrap {bootstrap.shape}.")
    returns = np.empty(rewards.shape)
    later = bootstrap
    for step in reversed(range(rewards.shape[1])):
        later = returns[:, step] = rewards[:, step] + discount * later
    return returns


@dataclass(frozen=True)
class ReturnScale:
    """A running mean and variance of returns.

    Networks work in these units, so one set of defaults serves fractions, percentages and losses.
    """

    mean: float = 0.0
    variance: float = 0.0
    batches: int = 0

    def including(self, returns: np.ndarray) -> "ReturnScale":
        rate = 1 / min(self.batches + 1, SCALE_MEMORY)
        shift = float(returns.mean()) - self.mean
        variance = (1 - rate) * (self.variance + rate * shift**2) + rate * float(returns.var())
        return ReturnScale(self.mean + rate * shift, variance, self.batches + 1)

    @property
    def deviation(self) -> float:
        return math.sqrt(self.variance) + 1e-8

    def standardise(self, returns: np.ndarray) -> np.ndarray:
        return (returns - self.mean) / self.deviation

    def restore(self, standardised: np.ndarray) -> np.ndarray:
        return self.mean + self.deviation * standardised.astype(float)
