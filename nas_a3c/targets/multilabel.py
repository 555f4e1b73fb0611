"""Any number of labels for each input. Labels are 0 or 1, and answers their probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nas_a3c import text
from nas_a3c.records import Metric
from nas_a3c.targets.answering import Answering
from nas_a3c.targets.predictions import Predictions
from nas_a3c.targets.scores import ClassScore, Figure, Share, Table, class_table, resampled_interval
from nas_a3c.targets.target import Encoding, Tensor, collapses, share_tolerance

SMOOTHING = 0.02
FEWEST_POSITIVES = 5
"""The fewest positives that a label's threshold is set by. With fewer, it stays at 0.5."""


@dataclass(frozen=True)
class Multilabel:
    kind: ClassVar[str] = "multilabel"
    sharpnesses: ClassVar[Sequence[float]] = tuple(np.geomspace(2, 24, 10))
    reach: ClassVar[float] = 1.0
    is_shared_out: ClassVar[bool] = True
    float_layers: ClassVar[Sequence[str]] = ()
    metric: ClassVar[Metric] = "mean_average_precision"

    width: int

    @classmethod
    def of(cls, labels: np.ndarray, count: int, metric: Metric | None) -> "Multilabel":
        return cls(count)

    def centred(self, labels: np.ndarray) -> np.ndarray:
        return labels - np.float32(0.5)

    def training_encoding(self, labels: np.ndarray) -> Encoding:
        shares = np.float32(SMOOTHING * labels.mean(axis=0))
        return lambda batch: np.float32(1 - SMOOTHING) * batch + shares

    def training_loss(self, encoded: Tensor, logits: Tensor, ops: Any) -> Tensor:
        return ops.sum(ops.softplus(logits) - encoded * logits) / encoded.shape[0]

    def output_layer(self, layers: Any) -> Any:
        return layers.Activation("sigmoid", name="probabilities")

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits))

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        kept = outputs.astype(float).clip(1e-9, 1 - 1e-7)
        return np.log(kept / (1 - kept))

    def answers(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def weights(self, labels: np.ndarray) -> np.ndarray:
        return np.full(len(labels), 1 / len(labels))

    def errors(self, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Share the precision lost where a negative outranks a positive between those inputs."""
        blames, present = np.zeros(len(labels)), np.flatnonzero(labels.any(axis=0))
        for chances, truth in zip(answers.T[present], labels.T[present] > 0, strict=True):
            positives, negatives = np.sort(chances[truth]), np.sort(chances[~truth])
            order = np.flatnonzero(truth)[np.argsort(chances[truth])]
            outranking = len(negatives) - negatives.searchsorted(positives)
            ranks = outranking + len(positives) - positives.searchsorted(positives)
            costs = 1 / (ranks * len(positives) * len(present))
            blames[order] += outranking * costs
            blames[~truth] += np.r_[0, costs.cumsum()][
                positives.searchsorted(chances[~truth], "right")
            ]
        return len(labels) * blames - blames.sum() / 2

    def losses(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return each input's cross-entropy in nats, divided by 1 + the usual count of labels."""
        logits = self.logits(outputs)
        losses = np.logaddexp(0, logits) - labels * logits
        return losses.sum(axis=1) / (1 + labels.mean() * self.width)

    def figures(self, answers: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        """The mean average precision is taken over the labels that occur."""
        return {self.metric: 1 - float(self.errors(answers, labels).mean())}

    def baseline(self, labels: np.ndarray) -> np.ndarray:
        return np.tile(labels.mean(axis=0), (len(labels), 1))

    def loses_a_part(self, before: np.ndarray, after: np.ndarray, labels: np.ndarray) -> bool:
        return collapses(*(((each >= 0.5) & (labels > 0)).sum(axis=0) for each in (before, after)))

    def tolerance(self, error: float) -> float:
        return share_tolerance(error)


def _best_threshold(chances: np.ndarray, truth: np.ndarray) -> float:
    """Return the threshold with the highest F1, midway between two inputs' probabilities."""
    if truth.sum() < FEWEST_POSITIVES:
        return 0.5
    order = np.argsort(-chances, kind="stable")
    ranked = np.r_[chances[order], 0]
    scores = truth[order].cumsum() / (np.arange(1, len(order) + 1) + truth.sum())
    best = int(np.argmax(scores * (ranked[:-1] > ranked[1:])))
    return float(f"{ranked[best : best + 2].mean():.4g}")


@dataclass(frozen=True)
class Tags(Answering):
    names: tuple[str, ...]
    thresholds: tuple[float, ...]

    @classmethod
    def of(cls, names: Sequence[str], fields: Mapping[str, Any]) -> "Tags":
        thresholds = tuple(map(float, fields.get("thresholds") or [0.5] * len(names)))
        if len(thresholds) != len(names):
            raise ValueError("each label needs a threshold")
        return cls(tuple(names), thresholds)

    @classmethod
    def calibrated(cls, names: Sequence[str], held_out: Predictions | None) -> "Tags":
        if held_out is None:
            return cls.of(names, {})
        columns = zip(held_out.outputs.T, held_out.labels.T > 0, strict=True)
        return cls(tuple(names), tuple(_best_threshold(*each) for each in columns))

    @property
    def fields(self) -> dict[str, Any]:
        return {"thresholds": self.thresholds}

    @property
    def targets(self) -> Sequence[Multilabel]:
        return (Multilabel(len(self.names)),)

    def present(self, answers: np.ndarray) -> np.ndarray:
        return answers >= np.array(self.thresholds)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def agreement(self, ours: np.ndarray, theirs: np.ndarray) -> float:
        return float(np.mean(np.all(self.present(ours) == self.present(theirs), axis=1)))

    def words(self, answer: Any) -> str:
        return "; ".join(self.told(answer, answer)["labels"]) or "none"

    def told(self, output: np.ndarray, answer: Any) -> dict[str, Any]:
        labels = [self.names[n] for n in np.flatnonzero(self.present(answer))]
        probabilities = dict(zip(self.names, output.tolist(), strict=True))
        return {"labels": labels, "probabilities": probabilities}

    def cells(self, output: np.ndarray, answer: Any) -> list[str]:
        chances = (f"{each:.3f}" for each in output[self.present(answer)])
        return [";".join(self.told(output, answer)["labels"]), ";".join(chances)]

    def blame(self, outputs: np.ndarray, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return (np.abs(outputs - labels) * (self.present(answers) != labels)).max(axis=1)

    def evidence(self, outputs: np.ndarray, answer: Any) -> np.ndarray:
        return self.targets[0].logits(outputs[:, np.argmax(answer)])

    def scorecard(self, labels: np.ndarray, answers: np.ndarray, groups: np.ndarray) -> "Ranks":
        return Ranks(self, labels > 0, answers, groups)


@dataclass(frozen=True, eq=False)
class Ranks:
    tags: Tags
    labels: np.ndarray
    chances: np.ndarray
    groups: np.ndarray

    @property
    def count(self) -> int:
        return len(self.labels)

    @property
    def beats_baseline(self) -> bool:
        return self._mean.value > self._mean.baseline

    @cached_property
    def classes(self) -> list[ClassScore]:
        columns = zip(
            self.tags.names, self.labels.T, self.tags.present(self.chances).T, strict=True
        )
        return [
            ClassScore(
                name,
                Share.of(said[truth], self.groups[truth]),
                Share.of(truth[said], self.groups[said]),
            )
            for name, truth, said in columns
        ]

    @cached_property
    def _mean(self) -> Figure:
        (target,) = self.tags.targets

        def of(rows: np.ndarray | slice, chances: np.ndarray = self.chances) -> float:
            return target.figures(chances[rows], self.labels[rows])[target.metric]

        interval = resampled_interval(of, self.groups, (0, 1))
        baseline = of(slice(None), target.baseline(self.labels))
        return Figure("mean average precision", of(slice(None)), interval, baseline)

    def figures(self, balanced: bool = False) -> list[Figure]:
        return [self._mean]

    def baseline(self, balanced: bool = False) -> str:
        said = f"Giving every input the same answer scores {text.percent(self._mean.baseline)}."
        return said if self.beats_baseline else f"{said} The model is no better."

    def table(self) -> Table:
        return class_table(self.classes, "Label")

    def to_json(self) -> dict[str, Any]:
        own = zip(self.classes, self.tags.thresholds, strict=True)
        labels = {each.name: each.to_json() | {"threshold": value} for each, value in own}
        mean = self._mean
        return {"count": self.count, **mean.to_json(), "baseline": mean.baseline, "labels": labels}
