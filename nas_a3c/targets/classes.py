"""One class for each input. Labels and answers are indices, and outputs are probabilities."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nas_a3c.records import Metric
from nas_a3c.targets.answering import Answering
from nas_a3c.targets.scores import UNEVEN, Scores
from nas_a3c.targets.target import Encoding, Tensor, collapses, share_tolerance

LABEL_SMOOTHING = 0.1


@dataclass(frozen=True)
class Classes:
    kind: ClassVar[str] = "classification"
    sharpnesses: ClassVar[Sequence[float]] = tuple(np.geomspace(2, 32, 13))
    reach: ClassVar[float] = 1.0
    is_shared_out: ClassVar[bool] = True
    float_layers: ClassVar[Sequence[str]] = ()

    width: int
    metric: Metric = "accuracy"

    @classmethod
    def of(cls, labels: np.ndarray, count: int, metric: Metric | None) -> "Classes":
        """Unless a metric is asked for, uneven classes are scored by balanced accuracy."""
        sizes = np.bincount(labels)
        is_uneven = sizes.max() >= UNEVEN * sizes.min()
        return cls(count, metric or ("balanced_accuracy" if is_uneven else "accuracy"))

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return (labels[:, None] == np.arange(self.width)).astype(np.float32)

    def centred(self, labels: np.ndarray) -> np.ndarray:
        return self.encode(labels) - np.float32(1 / self.width)

    def training_encoding(self, labels: np.ndarray) -> Encoding:
        """Smoothing is spread evenly over inputs, not scaled by their class's weight.

        Otherwise a rare class's few heavy inputs would outweigh it in the common ones.
        """
        sizes = np.maximum(np.bincount(labels, minlength=self.width), 1)
        weights = len(labels) / (self.width * sizes) if self._is_balanced else 1
        own = np.float32((1 - LABEL_SMOOTHING) * weights)
        return lambda batch: own * self.encode(batch) + LABEL_SMOOTHING / self.width

    def training_loss(self, encoded: Tensor, logits: Tensor, ops: Any) -> Tensor:
        return -ops.sum(encoded * ops.log_softmax(logits)) / encoded.shape[0]

    def output_layer(self, layers: Any) -> Any:
        return layers.Softmax(name="probabilities")

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        powers = np.exp(logits - logits.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        return np.log(outputs.clip(min=1e-30))

    def answers(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)

    def weights(self, labels: np.ndarray) -> np.ndarray:
        weights = 1 / np.bincount(labels)[labels] if self._is_balanced else np.ones(len(labels))
        return weights / weights.sum()

    def errors(self, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return (answers != labels).astype(float)

    def losses(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return each input's cross-entropy, in nats."""
        return -np.log(outputs[np.arange(len(labels)), labels].clip(min=1e-30), dtype=float)

    def figures(self, answers: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        """Balanced accuracy is the mean recall of the classes that occur."""
        sizes, hits = np.bincount(labels), np.bincount(labels, answers == labels)
        return {
            "accuracy": float(np.mean(answers == labels)),
            "balanced_accuracy": float(np.mean(hits[sizes > 0] / sizes[sizes > 0])),
        }

    def baseline(self, labels: np.ndarray) -> np.ndarray:
        return np.tile(np.bincount(labels, self.weights(labels), self.width), (len(labels), 1))

    def loses_a_part(self, before: np.ndarray, after: np.ndarray, labels: np.ndarray) -> bool:
        """Two classes that turn into each other, as 6 and 9 do, cost little of the whole score."""
        return collapses(*(np.bincount(labels, each == labels) for each in (before, after)))

    def tolerance(self, error: float) -> float:
        return share_tolerance(error)

    @property
    def _is_balanced(self) -> bool:
        return self.metric == "balanced_accuracy"


@dataclass(frozen=True)
class OneOf(Answering):
    names: tuple[str, ...]
    positive: str | None = None
    threshold: float | None = None
    """`positive` is the answer from this probability on, and below it the likeliest other class."""

    @classmethod
    def of(cls, names: Sequence[str], fields: Mapping[str, Any]) -> "OneOf":
        positive, threshold = fields.get("positive"), fields.get("threshold")
        if positive is not None and not (positive in names and isinstance(threshold, int | float)):
            raise ValueError("a threshold needs a number, and one of the classes")
        return cls(tuple(names), positive, threshold)

    @property
    def targets(self) -> Sequence[Classes]:
        """A file that never answers a rare class loses little plain accuracy."""
        return Classes(len(self.names)), Classes(len(self.names), "balanced_accuracy")

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        if self.positive is None:
            return outputs.argmax(axis=1)
        column, adjusted = self.names.index(self.positive), outputs.copy()
        adjusted[:, column] = np.where(outputs[:, column] >= self.threshold, 2, -1)
        return adjusted.argmax(axis=1)

    def agreement(self, ours: np.ndarray, theirs: np.ndarray) -> float:
        return float(np.mean(ours == theirs))

    def words(self, answer: Any) -> str:
        return self.names[answer]

    def told(self, output: np.ndarray, answer: Any) -> dict[str, Any]:
        probabilities = dict(zip(self.names, output.tolist(), strict=True))
        return {"label": self.names[answer], "probabilities": probabilities}

    def cells(self, output: np.ndarray, answer: Any) -> list[str]:
        return [self.names[answer], f"{output[answer]:.3f}"]

    def confidence(self, output: np.ndarray, answer: Any) -> float:
        return float(output[answer])

    def confusion(self, labels: np.ndarray, answers: np.ndarray) -> Counter[tuple[int, int]]:
        return Counter(zip(labels.tolist(), answers.tolist(), strict=True))

    def blame(self, outputs: np.ndarray, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """A mistake is as bad as the wrong answer is probable."""
        return outputs[np.arange(len(answers)), answers].clip(min=1e-9) * (answers != labels)

    def evidence(self, outputs: np.ndarray, answer: Any) -> np.ndarray:
        """The evidence for a class is the logarithm of its odds."""
        chances = outputs.astype(float) + 1e-9
        return np.log(chances[:, answer] / np.delete(chances, answer, axis=1).sum(axis=1))

    def scorecard(self, labels: np.ndarray, answers: np.ndarray, groups: np.ndarray) -> Scores:
        return Scores.of_answers(labels, answers, groups, self.names)
