"""What the trainer, the search and the run need to know of a kind of target."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from nas_a3c.records import Metric

Tensor = Any
Encoding = Callable[[np.ndarray], np.ndarray]
"""A function from labels to one row each, as wide as a network's last layer."""


def share_tolerance(error: float) -> float:
    """Allow rounding to cost a score 2 points, or a fifth of its error if that is less."""
    return min(0.02, error / 5)


def collapses(before: np.ndarray, after: np.ndarray) -> bool:
    """Tell whether any class's count of right answers falls to under a quarter, beyond noise."""
    return bool(np.any((before - after > 3 * np.sqrt(before + after)) & (after < before / 4)))


class Target(Protocol):
    """A network gives `logits`, a finished model `outputs`, and those are scored as `answers`."""

    kind: ClassVar[str]
    sharpnesses: ClassVar[Sequence[float]]
    """The factors that may turn a solved head's values into logits."""
    reach: ClassVar[float]
    """The factor on the distances between examples. Below 1, a solved head curves less."""
    is_shared_out: ClassVar[bool]
    """Whether a patch of an input may be given its share of the label."""
    float_layers: ClassVar[Sequence[str]]
    """The names of the last layers, which an int8 file leaves in floats."""

    def __hash__(self) -> int: ...

    @classmethod
    def of(cls, labels: np.ndarray, count: int, metric: Metric | None) -> Self:
        """Make the target for a training split with these labels and `count` named outputs."""

    @property
    def width(self) -> int:
        """The width of a network's last layer."""

    @property
    def metric(self) -> Metric:
        """The name of the figure that is the score."""

    def centred(self, labels: np.ndarray) -> np.ndarray:
        """Return the values that a head is solved towards."""

    def training_encoding(self, labels: np.ndarray) -> Encoding:
        """Return the encoding that a network is trained towards, on a split with these labels."""

    def training_loss(self, encoded: Tensor, logits: Tensor, ops: Any) -> Tensor:
        """Return the mean loss over a batch. `ops` is `keras.ops`."""

    def output_layer(self, layers: Any) -> Any:
        """Build the layer that turns logits into outputs. `layers` is `keras.layers`."""

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        """Turn logits into outputs, as the output layer does."""

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        """Return logits that give these outputs."""

    def answers(self, outputs: np.ndarray) -> np.ndarray: ...

    def weights(self, labels: np.ndarray) -> np.ndarray:
        """Return each input's weight in the score. The weights sum to 1."""

    def errors(self, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return each input's error. The score is 1 minus their weighted mean."""

    def losses(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return each input's loss, which tells models apart where errors are too few to."""

    def figures(self, answers: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        """Return every recorded metric by name. A perfect model scores 1 in each."""

    def baseline(self, labels: np.ndarray) -> np.ndarray:
        """Return the best outputs that a model can give without looking at its inputs."""

    def loses_a_part(self, before: np.ndarray, after: np.ndarray, labels: np.ndarray) -> bool:
        """Tell whether a change of the inputs spoils the answers in a way the score may hide."""

    def tolerance(self, error: float) -> float:
        """Return the most that rounding to int8 may add to a model's `error`."""
