"""A run read at one moment: its answer, behind `--json` and `show`, and its page's history."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.files import unpack
from nas_a3c.records import Episode, Evaluation, FinalModel, Int8, Threshold, Trial
from nas_a3c.report import carving, wording
from nas_a3c.report.gains import bought
from nas_a3c.store import (
    FirstScore,
    LeaderboardRow,
    Progress,
    RunFolder,
    RunInfo,
    Store,
    TrialCounts,
)
from nas_a3c.targets import ANSWERINGS, Answering, Classes, Scorecard
from nas_a3c.targets.scores import Figure, Scores


@dataclass(frozen=True)
class Best:
    """The leading trial. The fields from `test_accuracy` on are None until a model is finished."""

    trial: int
    architecture: str
    score: float | None
    val_accuracy: float | None
    val_balanced_accuracy: float | None
    images_seen: int | None
    params: int
    flops: int
    test_accuracy: float | None
    test_balanced_accuracy: float | None
    test_interval: tuple[float, float] | None
    """The 95% confidence interval of `test_accuracy`."""
    latency_ms: float | None
    file_bytes: int | None
    design: str | None
    runtime: str | None = None
    """What `latency_ms` was measured in."""
    limit_runtime: str | None = None
    """What `--max-latency-ms` was timed in, if it was given."""
    ram_bytes: int | None = None
    int8: Int8 | None = None
    threshold: Threshold | None = None


@dataclass(frozen=True)
class ParentFigures:
    """The network that the winner, or the smaller models, were carved from."""

    params: int
    flops: int
    score: float | None


@dataclass(frozen=True)
class Summary:
    run: Path
    info: RunInfo
    seconds: float
    trials: TrialCounts
    best: Best | None
    """There is no best until a trial has a score."""
    scores: Scorecard | None = None
    """The finished model's scores on the test split."""
    bought: str | None = None
    """What the search gained over the default design, in words."""
    settled: Sequence[str] = ()
    """Sentences on what a user may expect of the model's answers."""
    cheaper: LeaderboardRow | None = None
    """Beside a pretrained winner, the best trial with a tenth of its FLOPs."""
    is_cross_validated: bool = False
    """Whether the model learned from the validation split, and was scored by leaving parts out."""
    smaller: Sequence[LeaderboardRow] = ()
    """The carved models that are offered beside the winner, largest first."""
    parent: ParentFigures | None = None
    episodes: int = 0
    models: Sequence[carving.Entry] = ()
    """The parent, the winner and the smaller models, if any of them is carved."""

    @property
    def validation_remarks(self) -> str:
        """How the validation score was measured, where that differs from the test score."""
        is_left_out = any(e.is_cross_validated for e in self.models if e.role == carving.WINNER)
        remarks = ["cross-validated"] if self.is_cross_validated or is_left_out else []
        if self.best and self.best.threshold:
            remarks.append("without the threshold")
        return f" ({', '.join(remarks)})" if remarks else ""

    @property
    def figures(self) -> list[Figure]:
        return self.scores.figures(self.info.metric == "balanced_accuracy") if self.scores else []

    @property
    def every_figure(self) -> list[Figure]:
        return self.scores.figures(balanced=True) if self.scores else []

    @property
    def caveats(self) -> list[str]:
        """The warnings that belong beside the headline figure."""
        threshold, asked = self.best and self.best.threshold, self.info.settings.get("min_recall")
        return [
            *self.info.caveats,
            *(wording.shortfall(threshold, asked) if threshold and asked else ()),
        ]

    @property
    def has_model(self) -> bool:
        return self.best is not None and self.best.file_bytes is not None

    @property
    def task(self) -> str:
        return _task(self.info)

    def to_json(self) -> dict[str, Any]:
        best = asdict(self.best) if self.best else None
        if best and best["test_interval"]:
            best["test_interval"] = list(best["test_interval"])
        if best:
            best |= {f"test_{each.key}": each.value for each in self.figures}
        if best and (threshold := best["threshold"]):
            threshold["recall_interval"] = list(threshold["recall_interval"])
        return {
            "run": str(self.run),
            "dataset": self.info.dataset,
            "strategy": self.info.settings.get("strategy"),
            "device": self.info.device,
            "task": self.task,
            "metric": self.info.metric,
            "seconds": self.seconds,
            "classes": list(self.info.classes),
            "input_shape": list(self.info.input_shape),
            "images": asdict(self.info.images) | {"skipped": len(self.info.skipped)},
            "trials": asdict(self.trials),
            "best": best,
            "test": self.scores.to_json() if self.scores else None,
            "cheaper": vars(self.cheaper) if self.cheaper else None,
            "smaller": [
                {name: getattr(row, name) for name in ("trial", "params", "flops", "score")}
                for row in self.smaller
            ],
            "parent": asdict(self.parent) if self.parent else None,
            "episodes": self.episodes,
            "caveats": self.caveats,
            "warnings": list(self.info.warnings),
        }


def summarise(folder: Path) -> Summary:
    run = RunFolder.find(folder)
    with Store.open(run.database) as store, store.transaction():
        return read_summary(store, run, store.leaderboard(limit=1))


def read_summary(store: Store, run: RunFolder, leaders: list[LeaderboardRow]) -> Summary:
    """Summarise a run, given the top of its leaderboard, which is the slow part to read."""
    info, model = store.info, store.final_model()
    answering = ANSWERINGS[_task(info)].of(info.classes, model.settled if model else {})
    scores = _scores(model, info, answering) if model else None
    best = _best(leaders[0], model, scores) if leaders and leaders[0].is_best else None
    if best and info.settings.get("max_ram") and not best.ram_bytes:
        best = replace(best, ram_bytes=store.trial(best.trial).ram_bytes)
    if best and (line := info.plan.get("latency")):
        best = replace(best, limit_runtime=line.get("runtime", "Keras"))
    smaller = _smaller(store, info, best) if best else []
    cheaper = _cheaper(store, best, smaller) if best else None
    # A gain on validation means nothing if the test split shows that the model only guesses.
    is_real = scores is None or scores.beats_baseline
    gain = bought(store, best.trial) if best and is_real else None
    is_cross_validated = bool(model and model.evaluation in info.plan.get("saw_validation", ()))
    return Summary(
        run.path,
        info,
        store.progress().seconds,
        store.trial_counts(),
        best,
        scores,
        gain,
        answering.sentences,
        cheaper,
        is_cross_validated,
        smaller,
        _parent(store, info),
        store.episode_count(),
        carving.lineup(store, best.trial, [row.trial for row in smaller], model) if best else (),
    )


def _task(info: RunInfo) -> str:
    return info.plan.get("target", {}).get("kind", Classes.kind)


def _scores(model: FinalModel, info: RunInfo, answering: Answering) -> Scorecard | None:
    if model.answers:
        return answering.scorecard(**unpack(model.answers))
    # Formats up to 0004 kept only the counts.
    return Scores.of(model.confusion, info.classes) if model.confusion else None


def _smaller(store: Store, info: RunInfo, best: Best) -> list[LeaderboardRow]:
    offered = filter(None, map(store.lookup, info.plan.get("offered", ())))
    trials = (store.trial_id(each.architecture) for each in offered)
    rows = (row for trial in dict.fromkeys(trials) for row in store.leaderboard(trial_id=trial))
    return sorted((row for row in rows if row.flops < best.flops), key=lambda row: -row.flops)


def _parent(store: Store, info: RunInfo) -> ParentFigures | None:
    if not (ranked := store.lookup(info.plan.get("parent") or "")):
        return None
    whole = store.trial(store.trial_id(ranked.architecture) or 0)
    return ParentFigures(whole.params, whole.flops, ranked.score)


def _cheaper(store: Store, best: Best, smaller: list[LeaderboardRow]) -> LeaderboardRow | None:
    if not any(f"| {name}(" in best.architecture for name in BACKBONES):
        return None
    rows = (
        row for row in smaller or store.leaderboard() if row.score and 10 * row.flops <= best.flops
    )
    return max(rows, key=lambda row: row.score or 0, default=None)


def _best(row: LeaderboardRow, model: FinalModel | None, scores: Scorecard | None) -> Best:
    figures = scores.figures() if scores else []
    return Best(
        trial=row.trial,
        architecture=row.architecture,
        score=row.score,
        val_accuracy=row.val_accuracy,
        val_balanced_accuracy=row.val_balanced_accuracy,
        images_seen=row.images_seen,
        params=row.params,
        flops=row.flops,
        test_accuracy=row.test_accuracy,
        test_balanced_accuracy=row.test_balanced_accuracy,
        test_interval=next((e.interval for e in figures if e.key == "accuracy"), None),
        latency_ms=model.latency_ms if model else None,
        file_bytes=model.file_bytes if model else None,
        design=row.design,
        runtime=model.runtime if model else None,
        ram_bytes=model.int8.ram_bytes if model and model.int8 else None,
        int8=model.int8 if model else None,
        threshold=model.threshold if model else None,
    )


@dataclass(frozen=True)
class History:
    summary: Summary
    created_at: str
    progress: Progress
    leaderboard: list[LeaderboardRow]
    first_scores: list[FirstScore]
    evaluations: list[Evaluation]
    episodes: list[Episode]
    best_trial: Trial | None
    final_model: FinalModel | None
    footprints: dict[int, tuple[int, int]]
    """Each trial's int8 file and arena."""

    @classmethod
    def read(cls, run: RunFolder) -> Self:
        with Store.open(run.database) as store, store.transaction():
            leaderboard = store.leaderboard()
            summary = read_summary(store, run, leaderboard)
            return cls(
                summary=summary,
                created_at=store.created_at(),
                progress=store.progress(),
                leaderboard=leaderboard,
                first_scores=store.first_scores(),
                evaluations=store.evaluations(),
                episodes=store.episodes(),
                best_trial=store.trial(summary.best.trial) if summary.best else None,
                final_model=store.final_model(),
                footprints=store.footprints(),
            )

    @property
    def rivals(self) -> list[FirstScore]:
        """The first scores that compare with each other: those of carved children, if any."""
        return self.carved_scores or self.first_scores

    @cached_property
    def carved_scores(self) -> list[FirstScore]:
        carved = {row.trial for row in self.leaderboard if carving.is_carved(row.architecture)}
        return [first for first in self.first_scores if first.trial in carved]

    def first_score_images(self) -> int:
        """Count the validation images behind a first score, which may be only some of them."""
        info = self.summary.info
        planned = (info.plan.get("plan") or {}).get("child_validation")
        return min(planned or info.images.validation, info.images.validation)

    def first_score_by_architecture(self) -> dict[str, float]:
        architectures = {row.trial: row.architecture for row in self.leaderboard}
        return {architectures[first.trial]: first.score for first in self.first_scores}
