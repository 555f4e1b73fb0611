"""The records that only the store keeps, and the conversion of any record to a row and back."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import TypeAdapter

from nas_a3c.records import (
    CurvePoint,
    Evaluation,
    FinalModel,
    Int8,
    Metric,
    Mistake,
    Purpose,
    Robustness,
    Threshold,
    Timing,
    Trial,
)


@dataclass(frozen=True)
class ImageCounts:
    train: int
    validation: int
    test: int


@dataclass(frozen=True)
class RunInfo:
    """What was asked for, and on which data."""

    settings: dict[str, Any]
    plan: dict[str, Any]
    versions: dict[str, str]
    device: str
    dataset: str
    fingerprint: str
    """The data set's fingerprint. In some runs it lacks the part after the dash, for the groups."""
    test_fingerprint: str
    classes: tuple[str, ...]
    input_shape: tuple[int, ...]
    metric: Metric
    images: ImageCounts
    skipped: tuple[tuple[str, str], ...] = ()
    """The name of each file that was left out, and why."""
    warnings: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    """Sentences that must stand beside the test score."""

    @property
    def contents(self) -> tuple[str, str]:
        """Hashes of the inputs and labels alone, which any two runs can be compared by."""
        return self.fingerprint.partition("-")[0], self.test_fingerprint.partition("-")[0]


@dataclass(frozen=True)
class Progress:
    """Running totals, carried over a resume."""

    seconds: float = 0.0
    """The seconds of the budget that are spent. The three phases' seconds add up to this."""
    memo_hits: int = 0
    startup_seconds: float = 0.0
    search_seconds: float = 0.0
    final_seconds: float = 0.0
    trainer_seconds: float = 0.0
    """The number of trainers times the seconds of the search phase."""


@dataclass(frozen=True)
class TrialCounts:
    trained: int
    """The search's finished trials, without the baseline or a winner at its final size."""
    cached: int
    """The number of requests that the memo answered."""
    failed: int


@dataclass(frozen=True)
class LeaderboardRow:
    """A row of the `leaderboard` view. docs/database.md describes the columns."""

    rank: int
    is_best: bool
    trial: int
    parent: int | None
    architecture: str
    status: Literal["running", "done", "failed"]
    metric: Metric
    score: float | None
    val_accuracy: float | None
    val_balanced_accuracy: float | None
    test_accuracy: float | None
    test_balanced_accuracy: float | None
    purpose: Purpose | None
    rung: int | None
    images_seen: int | None
    params: int
    flops: int
    seconds: float | None
    finished_at: str | None
    design: str | None
    change: str | None


class FirstScore(NamedTuple):
    """A trial's score after the first, equal amount of training.

    A tuple, because a long search reads these by the hundred thousand.
    """

    trial: int
    score: float
    params: int
    flops: int
    elapsed: float


Row = Mapping[Any, Any]
Record = TypeVar("Record")


def now() -> str:
    """The time in UTC, in the form that SQLite's date functions read."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def columns(record: Any, *, without: Iterable[str] = (), **more: Any) -> dict[str, Any]:
    """A record's fields as columns of the same names."""
    kept = (field.name for field in fields(record) if field.name not in without)
    return {name: getattr(record, name) for name in kept} | more


def record(kind: type[Record], row: Row, **given: Any) -> Record:
    """Build a record from a row. `given` holds the fields that are not plain columns."""
    names = kind.__dataclass_fields__  # type: ignore[attr-defined]
    return kind(**{name: row[name] for name in names if name not in given}, **given)


read_info = TypeAdapter(RunInfo).validate_python
ROBUSTNESS_JSON = TypeAdapter[Robustness | None](Robustness | None)


def read_trial(row: Row) -> Trial:
    shapes = tuple((label, tuple(shape)) for label, shape in row["shapes"])
    return record(Trial, row, parent=row["parent_architecture"], shapes=shapes)


def evaluation_columns(evaluation: Evaluation, trial: int) -> dict[str, Any]:
    seconds = {f"{part}_seconds": spent for part, spent in asdict(evaluation.timing).items()}
    return columns(
        evaluation, without=("architecture", "timing"), trial=trial, finished_at=now(), **seconds
    )


def read_evaluation(row: Row) -> Evaluation:
    timing = Timing(row["building_seconds"], row["training_seconds"], row["validating_seconds"])
    return record(Evaluation, row, timing=timing)


def read_final_model(
    row: Row, confusions: Iterable[Row], mistakes: Iterable[Row], robustness: bytes | None
) -> FinalModel:
    threshold = None
    if stored := row["threshold"]:
        threshold = Threshold(**stored | {"recall_interval": tuple(stored["recall_interval"])})
    return record(
        FinalModel,
        row,
        evaluation=row["key"],
        confusion={(each["label"], each["predicted"]): each["images"] for each in confusions},
        curve=tuple(CurvePoint(**point) for point in row["curve"]),
        mistakes=tuple(record(Mistake, mistake) for mistake in mistakes),
        threshold=threshold,
        int8=Int8(**row["int8"]) if row["int8"] else None,
        robustness=ROBUSTNESS_JSON.validate_json(robustness or b"null"),
    )
