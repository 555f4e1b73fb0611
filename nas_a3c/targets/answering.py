"""What the commands need to know of a finished model's outputs, whatever its kind of target."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np

from nas_a3c.targets.scores import Figure
from nas_a3c.targets.target import Target

Table = tuple[Sequence[str], Sequence[Sequence[str]]]
"""Headers and rows. The last column is words, and the others are figures."""


class Scorecard(Protocol):
    """How a model did on some inputs."""

    @property
    def count(self) -> int: ...

    @property
    def beats_baseline(self) -> bool: ...

    def figures(self, balanced: bool = False) -> list[Figure]:
        """The headline first."""

    def baseline(self, balanced: bool = False) -> str:
        """A sentence on the best that can be done without looking at the inputs."""

    def table(self) -> Table:
        """A row for each class or label, the worst first."""

    def to_json(self) -> dict[str, Any]: ...


class Answering(Protocol):
    @classmethod
    def of(cls, names: Sequence[str], fields: Mapping[str, Any]) -> Self:
        """From a model card's. Raises ValueError if they do not suit."""

    @property
    def fields(self) -> dict[str, Any]:
        """What held-out inputs have settled, as the card's fields."""

    @property
    def sentences(self) -> list[str]:
        """The same in words."""

    @property
    def targets(self) -> Sequence[Target]:
        """One for each metric by which an export may lose too much. The plainest is first."""

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """The answers."""

    def agreement(self, ours: np.ndarray, theirs: np.ndarray) -> float:
        """The share of the answers that a user would take as the same."""

    def words(self, answer: Any) -> str:
        """One answer, or one input's label."""

    def told(self, output: np.ndarray, answer: Any) -> dict[str, Any]:
        """What `predict` says of one input, by the keys of its JSON."""

    def cells(self, output: np.ndarray, answer: Any) -> list[str]:
        """The same in its line."""

    def confidence(self, output: np.ndarray, answer: Any) -> float | None:
        """The answer's probability, if it is one class."""

    def confusion(self, labels: np.ndarray, answers: np.ndarray) -> Mapping[tuple[int, int], int]:
        """Inputs by their true and their predicted class, if they have one each."""

    def blame(self, outputs: np.ndarray, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """How bad each input's mistake is. 0 where there is none."""

    def evidence(self, outputs: np.ndarray, answer: Any) -> np.ndarray:
        """How strongly each row speaks for this answer."""

    def scorecard(
        self, labels: np.ndarray, answers: np.ndarray, groups: np.ndarray
    ) -> Scorecard: ...
