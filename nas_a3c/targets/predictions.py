"""A model's outputs for inputs that it did not learn from, and the one test between two models."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nas_a3c.files import pack, unpack
from nas_a3c.targets.target import Target

CONFIDENCE = 0.977
"""The confidence that a lead is not luck. With many groups, it takes two standard errors."""

SMOOTHING = 0.7

FEWEST_DEGREES = 4
"""The fewest degrees of freedom. With fewer, not even a guessing model could be shown worse."""


@dataclass(frozen=True, eq=False)
class Predictions:
    target: Target
    outputs: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    rows: np.ndarray
    """Each input's place in its split. The training input at place n has the row -1 - n."""

    @classmethod
    def of(
        cls, target: Target, outputs: np.ndarray, labels: np.ndarray, groups: np.ndarray | None
    ) -> "Predictions":
        """Pair outputs with the labels and groups of the first inputs of a held-out split."""
        rows = np.arange(len(outputs))
        return cls(target, outputs, labels[rows], rows if groups is None else groups[rows], rows)

    @classmethod
    def from_bytes(cls, target: Target, content: bytes) -> "Predictions":
        return cls(target, **unpack(content))

    def only(self, places: np.ndarray) -> "Predictions":
        arrays = (self.outputs, self.labels, self.groups, self.rows)
        return Predictions(self.target, *(each[places] for each in arrays))

    def to_bytes(self) -> bytes:
        return pack({name: array for name, array in vars(self).items() if name != "target"})

    @property
    def answers(self) -> np.ndarray:
        return self.target.answers(self.outputs)

    @property
    def errors(self) -> np.ndarray:
        return self.target.errors(self.answers, self.labels)

    @property
    def losses(self) -> np.ndarray:
        return self.target.losses(self.outputs, self.labels)

    @property
    def weights(self) -> np.ndarray:
        return self.target.weights(self.labels)

    @property
    def figures(self) -> dict[str, float]:
        return self.target.figures(self.answers, self.labels)

    @property
    def score(self) -> float:
        return self.figures[self.target.metric]

    @property
    def loss(self) -> float:
        return float(self.weights @ self.losses)

    @property
    def merit(self) -> float:
        """The score, smoothed by the loss, which tells models apart where a few mistakes cannot.

        For classes, the smooth part is the geometric mean of the right answer's probability.
        """
        return (1 - SMOOTHING) * self.score + SMOOTHING * float(np.exp(-self.loss))

    @property
    def baseline(self) -> "Predictions":
        """The predictions of the best model that does not look at its inputs."""
        return replace(self, outputs=self.target.baseline(self.labels))

    @property
    def skill(self) -> float:
        """The score, rescaled so that the baseline has 0 and a perfect model 1."""
        least = self.baseline.score
        return (self.score - least) / max(1 - least, 1e-9)


class Answers(Predictions):
    """Predictions whose outputs are answers already, as a threshold has decided them."""

    @property
    def answers(self) -> np.ndarray:
        return self.outputs


class Lead(NamedTuple):
    value: float
    noise: float
    """The lead that luck might give between two models that are equally good."""


def lead(challenger: Predictions, holder: Predictions, *, by_loss: bool = False) -> Lead:
    """Measure by how much the challenger's error, or its loss, is the lower.

    The two need not be of the same inputs. The luck of those that they share cancels, and inputs
    of one group are lucky or unlucky together.
    """
    from scipy.special import stdtrit

    value, shifts = 0.0, []
    for sign, each in ((-1, challenger), (1, holder)):
        costs, weights = each.losses if by_loss else each.errors, each.weights
        value += sign * float(weights @ costs)
        shifts.append(sign * weights * (costs - weights @ costs))

    def noise(*units: np.ndarray) -> float:
        members = np.unique(np.concatenate(units), return_inverse=True)[1]
        totals = np.bincount(members, np.concatenate(shifts))
        degrees = max(1, len(totals) - 1)
        error = np.sqrt(totals @ totals * len(totals) / degrees)
        return float(error * stdtrit(max(FEWEST_DEGREES, degrees), CONFIDENCE))

    # A few groups may agree by chance, and are then no better evidence than their inputs.
    by_input = noise(challenger.rows, holder.rows)
    return Lead(value, max(by_input, noise(challenger.groups, holder.groups)))


def beats(
    challenger: Predictions, holder: Predictions, *, by_loss: bool = False, least: float = 0.0
) -> bool:
    """Tell whether the challenger leads beyond noise, and by more than `least`."""
    value, noise = lead(challenger, holder, by_loss=by_loss)
    return value > max(noise, least, 1e-9)
