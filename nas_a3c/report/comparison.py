"""Several runs on one page, with the mean and standard error over seeds."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nas_a3c.errors import InputError
from nas_a3c.records import Estimate
from nas_a3c.report import plots
from nas_a3c.report.output import check_page
from nas_a3c.report.render import write_page
from nas_a3c.report.summary import Summary, read_summary
from nas_a3c.store import FirstScore, RunFolder, Store
from nas_a3c.targets.scores import Figure

_INCIDENTAL = {
    *("cache_size", "data_dir", "dataset", "out", "resume", "scheduler"),
    *("seed", "split_seed", "stall_timeout", "tensorboard"),
}
"""Settings that may differ between repeats of one experiment."""


@dataclass(frozen=True)
class Entrant:
    summary: Summary
    first_scores: list[FirstScore]


@dataclass(frozen=True)
class Group:
    """Repeats of one experiment: the same data, strategy and settings."""

    name: str
    runs: list[Entrant]

    @property
    def finished(self) -> list[Summary]:
        return [run.summary for run in self.runs if run.summary.has_model]

    def estimate(self, field: str) -> Estimate | None:
        """Estimate a field of `Best`, over the runs that have a final model."""
        values = [getattr(summary.best, field) for summary in self.finished]
        return None if not values or None in values else Estimate.of(values)

    def tested(self, name: str) -> Estimate | None:
        """Estimate a figure on the test split."""
        values = [e.value for run in self.finished for e in run.every_figure if e.name == name]
        return Estimate.of(values) if values else None


@dataclass(frozen=True)
class Panel:
    """The runs on one data set."""

    dataset: str
    groups: list[Group]
    same_images: bool
    figures: list[Figure]
    """The figures of one finished run, whose names head the columns."""
    metric: str
    plot: str | None


def write_comparison(folders: Sequence[Path], output: Path) -> Path:
    check_page(output)
    by_dataset = defaultdict(list)
    for run in _read(folders):
        by_dataset[run.summary.info.dataset, run.summary.info.classes].append(run)
    sections = [_section(runs) for runs in by_dataset.values()]
    write_page("comparison.html", output, sections=sections, runs=len(folders))
    return output


def group_runs(runs: Sequence[Entrant]) -> list[Group]:
    """Group the runs, best first. A group's name has the settings that set it apart."""
    settings = [run.summary.info.settings for run in runs]
    names = {name for chosen in settings for name in chosen} - _INCIDENTAL - {"strategy"}
    differing = [
        name for name in sorted(names) if len({json.dumps(s.get(name)) for s in settings}) > 1
    ]
    members = defaultdict(list)
    for run, chosen in zip(runs, settings, strict=True):
        details = [f"{name}={chosen[name]}" for name in differing if chosen.get(name) is not None]
        members[", ".join([str(chosen.get("strategy")), *details])].append(run)

    def merit(group: Group) -> float:
        lead = next((each.figures[0] for each in group.finished if each.figures), None)
        estimate = lead and group.tested(lead.name)
        return estimate.mean * (1 if lead.is_share else -1) if lead and estimate else -math.inf

    return sorted((Group(*pair) for pair in members.items()), key=merit, reverse=True)


def _read(folders: Sequence[Path]) -> list[Entrant]:
    runs: dict[Path, Entrant] = {}
    for folder in map(RunFolder.find, folders):
        if (place := folder.path.resolve()) in runs:
            raise InputError(f"{folder.path} is named twice. Name each run once.")
        with Store.open(folder.database) as store, store.transaction():
            summary = read_summary(store, folder, store.leaderboard(limit=1))
            runs[place] = Entrant(summary, store.first_scores())
    return list(runs.values())


def _section(runs: Sequence[Entrant]) -> Panel:
    infos = [run.summary.info for run in runs]
    groups = group_runs(runs)
    lines = {group.name: [run.first_scores for run in group.runs] for group in groups}
    return Panel(
        dataset=infos[0].dataset,
        groups=groups,
        same_images=len({info.contents for info in infos}) == 1,
        figures=max((run.summary.figures for run in runs), key=len),
        metric=infos[0].metric,
        plot=plots.best_over_time(lines) if any(run.first_scores for run in runs) else None,
    )
