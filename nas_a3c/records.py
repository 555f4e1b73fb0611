"""What happened in a search: the plain records that its parts pass to the store and the report."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any, Literal

Metric = Literal["accuracy", "balanced_accuracy", "r2", "mean_average_precision"]

Phase = Literal["startup", "search", "final"]

Purpose = Literal["score", "control", "promotion", "final"]
"""Why a network was trained.

score: the first, equal amount of training, which rewards stand on.
control: a parent, which children are carved from or compared with. It ranks after all others.
promotion: a higher rung of the ladder. final: the winner's.
"""

Status = Literal["done", "failed", "fault", "cut"]
"""How a training ended. Only the first two are memoised.

failed: by the child's own fault, such as NaN. fault: by the machine's (too little memory, a
trainer killed or hung, a full disk). cut: stopped early by the deadline.
"""

OUT_OF_MEMORY = "Out of memory"


@dataclass(frozen=True)
class Origin:
    """Where a design that was not grown came from."""

    parent: str | None
    change: str


@dataclass(frozen=True)
class Trial:
    """A design. `parent` is the one that it was made from: by `change`, or by adding a layer."""

    architecture: str
    parent: str | None
    params: int
    flops: int
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """A label and an output shape for the input, the stem, each layer and the head."""
    design: str | None = None
    """The whole design. `architecture` leaves out the parts that the search did not vary."""
    change: str | None = None
    int8_bytes: int | None = None
    ram_bytes: int | None = None
    """Upper bounds on its int8 file, the card aside, and on that file's tensor arena."""


@dataclass(frozen=True)
class Timing:
    """Where a trainer's seconds went."""

    building: float = 0.0
    training: float = 0.0
    validating: float = 0.0


@dataclass(frozen=True)
class Evaluation:
    """One training of a trial. It never changes once stored."""

    key: str
    """The name that its weights are kept under."""
    architecture: str
    purpose: Purpose
    rung: int
    """The first score has rung 0, and each longer training of a finalist is one higher."""
    inherits: str | None
    """The key of the evaluation whose weights this one started from."""
    status: Status
    elapsed: float
    """Seconds of the run's budget spent when it ended."""
    steps: int = 0
    images_seen: int = 0
    """Training images behind these weights, the inherited evaluations' included."""
    score: float | None = None
    """What the search ranks by: the run's metric on validation images."""
    val_accuracy: float | None = None
    val_balanced_accuracy: float | None = None
    train_loss: float | None = None
    timing: Timing = Timing()
    error: str | None = None
    spec: str | None = None
    """The key of the spec that it answers in the memo. None if it departed from that spec."""

    @property
    def is_hopeless(self) -> bool:
        """Whether training it again on this machine would fail in the same way."""
        return self.status == "failed" or (self.error or "").startswith(OUT_OF_MEMORY)


def ranked(evaluations: Iterable[Evaluation | None]) -> list[Evaluation]:
    """List the evaluations that are done, best first."""
    done = [each for each in evaluations if each and each.status == "done"]
    return sorted(done, key=lambda each: -(each.score or 0))


@dataclass(frozen=True)
class Step:
    """One decision of an episode."""

    layer: str
    architecture: str
    """The network after this decision."""
    reward: float
    score: float | None
    """A child that failed has no score, nor has an unfinished network in a table."""
    agent: int | None = None
    """Which agent of a hierarchical policy chose."""
    offered: int | None = None
    """How many actions were allowed. The fields below are None unless a policy drew this one."""
    probability: float | None = None
    preference: float | None = None
    """The share of the policy's probability that would have to move for it to be uniform."""
    value: float | None = None
    outcome: float | None = None
    """What the critic expected the episode to earn from here on, and what it did earn."""


@dataclass(frozen=True)
class Episode:
    """One network built layer by layer. The statistics are None where a strategy has none."""

    worker: int
    steps: tuple[Step, ...]
    greedy: bool = False
    entropy: float | None = None
    policy_loss: float | None = None
    value_error: float | None = None
    staleness: int | None = None
    deviation: float | None = None
    """Mean standard deviation of a Gaussian policy."""
    predicted: float | None = None
    """The last score that the guide expected, before it was measured."""
    controller_seconds: float = 0.0
    """Time spent proposing and learning, as opposed to waiting for scores."""


@dataclass(frozen=True)
class CurvePoint:
    """The final training's state at one checkpoint."""

    images_seen: int
    train_loss: float
    val_accuracy: float


@dataclass(frozen=True)
class Mistake:
    """An input whose label the finished model disagrees with."""

    name: str
    label: int | None
    predicted: int | None
    confidence: float | None
    """`label`, `predicted` and `confidence` are set only for classes."""
    png: bytes
    heat_map: bytes | None = None
    """The same picture, showing where the evidence for the wrong answer lies."""
    truth: str | None = None
    answer: str | None = None
    """The label and the answer in words. Formats up to 0004 lack them."""
    sound: bytes | None = None
    """The input as a WAV file, if it is a sound."""
    doubted_in: str | None = None
    """The input's split, if it is listed for a doubtful label, and not as a test mistake."""


@dataclass(frozen=True)
class Threshold:
    """The probability from which one class is the answer, and how that did on validation data."""

    positive: str
    value: float
    positives: int
    found: int
    recall_interval: tuple[float, float]
    """The 95% interval of the recall on new inputs like these."""
    negatives: int
    false_alarms: int
    promised_recall: float | None = None
    """The recall that new inputs like these get in at least nine runs of ten."""


@dataclass(frozen=True)
class Int8:
    """A finished model as the file that a microcontroller runs. Scores are the run's metric."""

    file_bytes: int
    ram_bytes: int
    ram_is_measured: bool
    validation_score: float
    validation_cost: float
    """What quantising took off the score, on the whole validation split."""
    test_score: float
    test_figures: Mapping[str, float] | None = None
    """Every test figure that is shown for the Keras model, by its key."""


@dataclass(frozen=True)
class Robustness:
    """A model's headline figure on `count` pictures, as they are and under each change."""

    count: int = 0
    figure: str = ""
    """The figure's key, such as balanced_accuracy or rmse."""
    is_share: bool = True
    clean: float = 0.0
    scores: Mapping[str, float] = field(default_factory=dict)
    harmful: tuple[str, ...] = ()
    """The changes that cost more than luck explains."""


@dataclass(frozen=True)
class FinalModel:
    """A model that became `best.keras`. The latest one stored is the run's answer."""

    evaluation: str
    """The key of the evaluation whose weights it holds."""
    confusion: Mapping[tuple[int, int], int]
    """Test images, counted by true and predicted class. Pairs with none are left out."""
    test_accuracy: float | None
    test_balanced_accuracy: float | None
    """The confusion and the two accuracies are set only for classes."""
    latency_ms: float
    file_bytes: int
    curve: tuple[CurvePoint, ...]
    mistakes: tuple[Mistake, ...]
    runtime: str = "Keras"
    """What `latency_ms` was measured in."""
    threshold: Threshold | None = None
    """If there is a threshold, the test figures follow it."""
    int8: Int8 | None = None
    answers: bytes | None = None
    """Each test input's `labels`, `answers` and `groups`, packed. Intervals are made of them."""
    settled: Mapping[str, Any] = field(default_factory=dict)
    """The fields of its card that held-out inputs set: a margin, or thresholds."""
    robustness: Robustness | None = None
    """This is set only for a user's photos."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    standard_error: float | None
    """A single sample has no standard error."""

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Estimate":
        count = len(samples)
        error = stdev(samples) / math.sqrt(count) if count > 1 else None
        return cls(fmean(samples), error)

    def __str__(self) -> str:
        error = "" if self.standard_error is None else f" ± {self.standard_error:.3f}"
        return f"{self.mean:.3f}{error}"
