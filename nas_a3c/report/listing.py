"""What `show` reads: the top of the leaderboard, or one trial in detail."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cache
from typing import Any, TextIO

from nas_a3c.records import Evaluation
from nas_a3c.report.measures import CostName, LayerGain, ancestry, fronts, gains, prefixes
from nas_a3c.report.summary import Summary, read_summary
from nas_a3c.store import FirstScore, LeaderboardRow, RunFolder, Store
from nas_a3c.text import spreadsheet_cell

_COLUMNS = [field.name for field in fields(LeaderboardRow)]
_COLUMNS.insert(_COLUMNS.index("design"), "front")  # where programs have always found it
_FEW_ROWS = 500


@dataclass(frozen=True)
class TrialDetail:
    layers: list[LayerGain]
    evaluations: list[Evaluation]


@dataclass(frozen=True)
class Leaderboard:
    summary: Summary
    rows: list[LeaderboardRow]
    fronts: dict[int, tuple[CostName, ...]]
    gains: dict[int, float]
    """For each trial that an edit made, what that added to the first score."""
    detail: TrialDetail | None = None
    """This is set when a single trial was asked for, which is then the only row."""

    def to_json(self) -> dict[str, Any]:
        rows = [
            vars(row)
            | {"front": list(self.fronts.get(row.trial, ())), "gain": self.gains.get(row.trial)}
            for row in self.rows
        ]
        if self.detail:
            return self.summary.to_json() | {"trial": rows[0] | asdict(self.detail)}
        return self.summary.to_json() | {"leaderboard": rows}

    def write_csv(self, stream: TextIO) -> None:
        fronts = {trial: " ".join(costs) for trial, costs in self.fronts.items()}
        rows = (vars(row) | {"front": fronts.get(row.trial, "")} for row in self.rows)
        write_csv(_COLUMNS, rows, stream)


def write_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]], stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row[name]) for name in columns] for row in rows)


def read_listing(run: RunFolder, *, limit: int | None, trial_id: int | None = None) -> Leaderboard:
    with Store.open(run.database) as store, store.transaction():
        detail = None if trial_id is None else _read_detail(store, trial_id)
        leaders = store.leaderboard(1 if detail else limit)
        rows = store.leaderboard(trial_id=trial_id) if detail else leaders
        on_front = fronts(_rivals(store, rows))
        return Leaderboard(
            read_summary(store, run, leaders), rows, on_front, _edit_gains(store, rows), detail
        )


def _rivals(store: Store, rows: list[LeaderboardRow]) -> list[FirstScore]:
    """Read enough first scores to tell which rows are on a front."""
    if len(rows) > _FEW_ROWS:
        return store.first_scores()
    own = store.first_scores(trial_ids=[row.trial for row in rows])
    return store.first_scores(at_least=min(first.score for first in own)) if own else []


def _read_detail(store: Store, trial_id: int) -> TrialDetail:
    store.trial(trial_id)
    find = cache(lambda trial: store.leaderboard(trial_id=trial)[0])
    row = find(trial_id)
    names = (
        [each.architecture for each in ancestry(row, find)]
        if row.change
        else prefixes(row.architecture)
    )
    scores = {
        name: first.score
        for name in names
        if (ancestor := store.trial_id(name)) is not None
        for first in store.first_scores(trial_ids=[ancestor])
    }
    return TrialDetail(gains(row, find, scores), store.evaluations(trial_id=trial_id))


def _edit_gains(store: Store, rows: list[LeaderboardRow]) -> dict[int, float]:
    edits = {row.trial: row.parent for row in rows if row.change and row.parent}
    wanted = {*edits, *edits.values()} if len(edits) <= _FEW_ROWS else None
    scores = {first.trial: first.score for first in store.first_scores(trial_ids=wanted)}
    return {
        trial: scores[trial] - scores[parent]
        for trial, parent in edits.items()
        if trial in scores and parent in scores
    }


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if not isinstance(value, str):
        return value
    return spreadsheet_cell(value)
