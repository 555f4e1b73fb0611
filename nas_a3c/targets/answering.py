"""What the commands need to know of a finished model's outputs, whatever its kind of target."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np

from nas_a3c.targets.predictions import Predictions
from nas_a3c.targets.scores import Figure, Table
from nas_a3c.targets.target import Target


class Scorecard(Protocol):
    """How a model did on some inputs."""

    @property
    def count(self) -> int: ...

    @property
    def beats_baseline(self) -> bool: ...

    def figures(self, balanced: bool = False) -> list[Figure]:
        """Return the figures to show, the headline first."""

    def baseline(self, balanced: bool = False) -> str:
        """Say in a sentence what can be scored without looking at the inputs."""

    def table(self) -> Table:
        """Return a row for each class or label, the worst first."""

    def to_json(self) -> dict[str, Any]: ...


class Answering(Protocol):
    """How a finished model's outputs become answers, words and scores."""

    @classmethod
    def of(cls, names: Sequence[str], fields: Mapping[str, Any]) -> Self:
        """Read a model card's fields. Raise ValueError if they do not suit this task."""

    @classmethod
    def calibrated(cls, names: Sequence[str], held_out: Predictions | None) -> Self:
        """Set any margin or thresholds from a finished model's held-out predictions."""
        return cls.of(names, {})

    @property
    def fields(self) -> dict[str, Any]:
        """The calibrated margin or thresholds, as fields of a model card."""
        return {}

    @property
    def sentences(self) -> list[str]:
        """What the calibration means to a user, in sentences."""
        return []

    @property
    def targets(self) -> Sequence[Target]:
        """A target for each metric in which an export may lose too much, the plainest first."""

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """Turn outputs into answers, applying any threshold."""

    def agreement(self, ours: np.ndarray, theirs: np.ndarray) -> float:
        """Return the share of two models' answers that a user would take as the same."""

    def words(self, answer: Any) -> str:
        """Put one answer, or one input's label, into words."""

    def told(self, output: np.ndarray, answer: Any) -> dict[str, Any]:
        """Return the keys and values that `predict --json` gives for one input."""

    def cells(self, output: np.ndarray, answer: Any) -> list[str]:
        """Return the cells of the line that `predict` prints for one input."""

    def confidence(self, output: np.ndarray, answer: Any) -> float | None:
        """Return the answer's probability, or None if the answer is not one class."""
        return None

    def confusion(self, labels: np.ndarray, answers: np.ndarray) -> Mapping[tuple[int, int], int]:
        """Count inputs by true and predicted class. Other tasks have no counts."""
        return {}

    def blame(self, outputs: np.ndarray, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return how bad each input's mistake is, or 0 where there is none."""

    def evidence(self, outputs: np.ndarray, answer: Any) -> np.ndarray:
        """Return how strongly each row of outputs speaks for this answer."""

    def scorecard(
        self, labels: np.ndarray, answers: np.ndarray, groups: np.ndarray
    ) -> Scorecard: ...
