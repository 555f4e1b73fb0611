"""What the trainer, the search and the run need to know of a kind of target."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from nas_a3c.records import Metric

if TYPE_CHECKING:
    from nas_a3c.targets.answering import Answering
    from nas_a3c.targets.predictions import Predictions

Tensor = Any
Encoding = Callable[[np.ndarray], np.ndarray]
"""From labels to a row for each, as wide as a network's last layer."""


class Target(Protocol):
    """A network gives `logits`, a finished model `outputs`, and those are scored as `answers`."""

    kind: ClassVar[str]
    sharpnesses: ClassVar[Sequence[float]]
    """The factors that may turn a solved head's values into logits."""
    reach: ClassVar[float]
    """Scales the distances between examples. Below 1 a solved head curves less."""
    is_shared_out: ClassVar[bool]
    """Whether a patch of an input may be given its share of the label."""

    def __hash__(self) -> int: ...

    @classmethod
    def of(cls, labels: np.ndarray, count: int, metric: Metric | None) -> Self:
        """For a training split whose outputs have so many names."""

    @property
    def width(self) -> int:
        """Of a network's last layer."""

    @property
    def metric(self) -> Metric:
        """Which of its `figures` is the score."""

    def centred(self, labels: np.ndarray) -> np.ndarray:
        """What a head is solved towards."""

    def training_encoding(self, labels: np.ndarray) -> Encoding:
        """What a network is trained towards, on a split with these labels."""

    def training_loss(self, encoded: Tensor, logits: Tensor, ops: Any) -> Tensor:
        """The mean over a batch. `ops` is Keras's."""

    def output_layer(self, layers: Any) -> Any:
        """From logits to outputs, made of Keras's own `layers`."""

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        """The same in NumPy."""

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        """Some that give these outputs."""

    def answers(self, outputs: np.ndarray) -> np.ndarray: ...

    def weights(self, labels: np.ndarray) -> np.ndarray:
        """What each input counts for in the score. They sum to 1."""

    def errors(self, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each input's. The score is 1 less their weighted mean."""

    def losses(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each input's. They tell models apart where errors are too few to."""

    def figures(self, answers: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        """Every metric that is recorded, by name. The best of each is 1."""

    def baseline(self, labels: np.ndarray) -> np.ndarray:
        """The best outputs that a model can give without looking at its inputs."""

    def loses_a_part(self, before: np.ndarray, after: np.ndarray, labels: np.ndarray) -> bool:
        """Whether a change of the inputs spoils the answers in a way that the score may hide."""

    def answering(self, names: Sequence[str], held_out: "Predictions | None") -> "Answering":
        """For the finished model that made these predictions."""
