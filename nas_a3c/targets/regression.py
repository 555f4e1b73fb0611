"""A number for each input. Labels, answers and outputs are in the user's units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nas_a3c import text
from nas_a3c.records import Metric
from nas_a3c.targets.answering import Answering
from nas_a3c.targets.predictions import Predictions
from nas_a3c.targets.scores import Figure, Share, Table, resampled_interval
from nas_a3c.targets.target import Encoding, Tensor

COVERAGE, SKEWED = 0.9, 1.5
SCALING, SQUARING = "in_units", "squared"


@dataclass(frozen=True)
class Regression:
    kind: ClassVar[str] = "regression"
    sharpnesses: ClassVar[Sequence[float]] = (1.0,)
    width: ClassVar[int] = 1
    metric: ClassVar[Metric] = "r2"
    reach: ClassVar[float] = 0.4
    is_shared_out: ClassVar[bool] = False
    float_layers: ClassVar[Sequence[str]] = (SCALING, SQUARING)

    mean: float = 0.0
    deviation: float = 1.0
    """The mean and deviation of the training labels or their roots: a network's units."""
    is_rooted: bool = False
    """Whether networks learn the square root, so that a few large amounts do not drown the rest."""

    @classmethod
    def of(cls, labels: np.ndarray, count: int, metric: Metric | None) -> "Regression":
        skew = np.mean((labels - labels.mean()) ** 3) / (labels.std() or 1) ** 3
        is_rooted = bool(labels.min() >= 0 and skew > SKEWED)
        learned = np.sqrt(labels) if is_rooted else labels
        return cls(float(learned.mean()), float(learned.std()) or 1.0, is_rooted)

    def centred(self, labels: np.ndarray) -> np.ndarray:
        return self.logits(labels[:, None])

    def training_encoding(self, labels: np.ndarray) -> Encoding:
        return self.centred

    def training_loss(self, encoded: Tensor, logits: Tensor, ops: Any) -> Tensor:
        return ops.sum(ops.square(logits - encoded)) / encoded.shape[0]

    def output_layer(self, layers: Any) -> Any:
        scaling = layers.Rescaling(self.deviation, self.mean, name=SCALING)
        if not self.is_rooted:
            return scaling
        return lambda logits: layers.Multiply(name=SQUARING)([scaling(logits)] * 2)

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        learned = logits.astype(float) * self.deviation + self.mean
        return np.square(learned) if self.is_rooted else learned

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        learned = np.sqrt(outputs.clip(min=0)) if self.is_rooted else outputs
        return ((learned - self.mean) / self.deviation).astype(np.float32)

    def answers(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0].astype(float)

    def weights(self, labels: np.ndarray) -> np.ndarray:
        return np.full(len(labels), 1 / len(labels))

    def errors(self, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Squared errors are divided by the labels' variance, so that the score is R2."""
        return np.square(answers - labels) / (labels.var() or 1)

    def losses(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.square(self.logits(outputs) - self.centred(labels), dtype=float)[:, 0]

    def figures(self, answers: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        return {self.metric: 1 - float(self.errors(answers, labels).mean())}

    def baseline(self, labels: np.ndarray) -> np.ndarray:
        return np.full((len(labels), 1), labels.mean())

    def loses_a_part(self, before: np.ndarray, after: np.ndarray, labels: np.ndarray) -> bool:
        """A zoom that changes a count moves every answer, and may yet leave most of the score."""
        return bool(np.square(after - before).mean() > np.square(before - labels).mean() / 4)

    def tolerance(self, error: float) -> float:
        """Allow a fifth more RMSE. The `error` is a mean square."""
        return (1.2**2 - 1) * error


@dataclass(frozen=True)
class Numbers(Answering):
    margin: float | None
    """The true value is within this of the answer nine times in ten."""

    targets: ClassVar[Sequence[Regression]] = (Regression(),)

    @classmethod
    def of(cls, names: Sequence[str], fields: Mapping[str, Any]) -> "Numbers":
        return cls(None if fields.get("margin") is None else float(fields["margin"]))

    @classmethod
    def calibrated(cls, names: Sequence[str], held_out: Predictions | None) -> "Numbers":
        """The margin is a conformal quantile of the errors (Lei et al., 2018)."""
        if held_out is None:
            return cls(None)
        errors = np.sort(np.abs(held_out.answers - held_out.labels))
        rank = min(len(errors), math.ceil(COVERAGE * (len(errors) + 1)))
        return cls(float(f"{errors[rank - 1]:.5g}"))

    @property
    def fields(self) -> dict[str, Any]:
        return {"margin": self.margin}

    @property
    def sentences(self) -> list[str]:
        said = f"Nine times in ten, expect the true value within {text.figure(self.margin)}."
        return [] if self.margin is None else [said]

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0].astype(float)

    def agreement(self, ours: np.ndarray, theirs: np.ndarray) -> float:
        return float(np.mean(np.abs(ours - theirs) <= (self.margin or theirs.std()) / 4))

    def words(self, answer: Any) -> str:
        """Write a number to about a hundredth of the margin."""
        sizes = abs(answer) / self.margin if self.margin else 1
        return text.figure(float(answer), digits=min(9, max(4, 3 + int(math.log10(1 + sizes)))))

    def told(self, output: np.ndarray, answer: Any) -> dict[str, Any]:
        value, margin = float(answer), self.margin
        ends = None if margin is None else [value - margin, value + margin]
        return {"value": value, "range": ends}

    def cells(self, output: np.ndarray, answer: Any) -> list[str]:
        return list(map(self.words, (answer, *(self.told(output, answer)["range"] or ()))))

    def blame(self, outputs: np.ndarray, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        errors = np.abs(answers - labels)
        return errors * (errors > (self.margin or 0))

    def evidence(self, outputs: np.ndarray, answer: Any) -> np.ndarray:
        return -np.abs(outputs[:, 0] - answer)

    def scorecard(self, labels: np.ndarray, answers: np.ndarray, groups: np.ndarray) -> "Errors":
        return Errors(labels, answers, groups, self.margin)


@dataclass(frozen=True, eq=False)
class Errors:
    labels: np.ndarray
    answers: np.ndarray
    groups: np.ndarray
    margin: float | None

    @property
    def count(self) -> int:
        return len(self.labels)

    @property
    def beats_baseline(self) -> bool:
        return (rmse := self.figures()[0]).value < rmse.baseline

    @property
    def within_range(self) -> Share | None:
        errors = np.abs(self.answers - self.labels)
        return None if self.margin is None else Share.of(errors <= self.margin, self.groups)

    def figures(self, balanced: bool = False) -> list[Figure]:
        errors = np.abs(self.answers - self.labels)
        spread = np.abs(self.labels - self.labels.mean())

        def figure(name: str, power: int) -> Figure:
            def of(values: np.ndarray) -> float:
                return float(np.mean(values**power) ** (1 / power))

            interval = resampled_interval(lambda rows: of(errors[rows]), self.groups, (0, math.inf))
            return Figure(name, of(errors), interval, of(spread), is_share=False)

        return [figure("RMSE", 2), figure("MAE", 1)]

    def baseline(self, balanced: bool = False) -> str:
        rmse, mae = (text.figure(each.baseline) for each in self.figures())
        said = f"Always answering the mean gives an RMSE of {rmse} and an MAE of {mae}."
        return said if self.beats_baseline else f"{said} The model is no better."

    def table(self) -> Table:
        return (), ()

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {"count": self.count}
        for each in self.figures():
            found |= each.to_json() | {f"baseline_{each.key}": each.baseline}
        within = self.within_range
        return found | {"margin": self.margin, "within_range": within and within.value}
