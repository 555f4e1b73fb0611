"""The questions that `search.db` answers."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any

import sqlalchemy as sa

from nas_a3c.errors import InputError
from nas_a3c.layers.choices import EMPTY
from nas_a3c.records import Episode, Evaluation, FinalModel, Purpose, Step, Trial
from nas_a3c.store import records, schema
from nas_a3c.store.database import Database
from nas_a3c.store.records import FirstScore, LeaderboardRow, Progress, RunInfo, TrialCounts
from nas_a3c.store.schema import evaluations, trials

SAMPLES = "samples"
CONTROLLER = "controller"
TRAINED_ON = "trained on"
ROBUSTNESS = "robustness"

_LIGHT = [column for column in evaluations.c if column.name != "outcomes"]
_EVALUATIONS = sa.select(*_LIGHT, trials.c.architecture).join(trials)
_DECIDED = _EVALUATIONS.where(evaluations.c.status.in_(("done", "failed")))
_BY_KEY, _BY_SPEC = (
    _DECIDED.where(column == sa.bindparam("key")).order_by(evaluations.c.id.desc()).limit(1)
    for column in (evaluations.c.key, evaluations.c.spec)
)
_KEPT = trials.c.status != "dropped"


class Reader:
    """The reading half of a `Store`."""

    def __init__(self, database: Database, *, abandoned: bool = False) -> None:
        """`abandoned` means that no search is at work, so trials marked as running are dead."""
        self._database, self._abandoned = database, abandoned

    def transaction(self) -> AbstractContextManager[object]:
        """Inside this block, reads see one moment, and writes are kept together or not at all."""
        return self._database.transaction()

    @property
    def info(self) -> RunInfo:
        return records.read_info(dict(self._all(sa.select(schema.run))[0]))

    def created_at(self) -> str:
        return self._value(sa.select(schema.run.c.created_at))

    def progress(self) -> Progress:
        return records.record(Progress, self._all(sa.select(schema.progress))[0])

    def samples(self) -> bytes:
        """The calibration images, as they were handed to `create`."""
        return self._attachment(SAMPLES) or b""

    def controller_state(self) -> bytes | None:
        return self._attachment(CONTROLLER)

    def trained_on(self) -> bytes | None:
        """Eight bytes of hash for each input that the finished model learned from."""
        return self._attachment(TRAINED_ON)

    def trial_id(self, architecture: str) -> int | None:
        return self._value(
            sa.select(trials.c.id).where(trials.c.architecture == architecture, _KEPT)
        )

    def trial(self, trial_id: int) -> Trial:
        fits_sqlite = abs(trial_id) < 2**63
        query = sa.select(trials).where(trials.c.id == trial_id, _KEPT)
        if self._abandoned:
            query = query.where(trials.c.status != "running")
        if not (fits_sqlite and (found := self._all(query))):
            raise InputError(f"This run has no trial {trial_id}. `nas-a3c show` lists its trials.")
        return records.read_trial(found[0])

    def footprints(self) -> dict[int, tuple[int, int]]:
        """The `int8_bytes` and `ram_bytes` of each trial that has them."""
        columns = trials.c.id, trials.c.int8_bytes, trials.c.ram_bytes
        found = self._all(sa.select(*columns).where(trials.c.ram_bytes.is_not(None)))
        return {row["id"]: (row["int8_bytes"], row["ram_bytes"]) for row in found}

    def trial_counts(self) -> TrialCounts:
        count = sa.select(sa.func.count()).select_from(trials)
        done = count.where(trials.c.status == "done")
        with self.transaction():
            unscored = ~sa.exists().where(
                evaluations.c.trial == trials.c.id, evaluations.c.purpose == "score"
            )
            aside = self._value(done.where((trials.c.architecture == EMPTY) | unscored))
            return TrialCounts(
                trained=self._value(done) - aside,
                cached=self.progress().memo_hits,
                failed=self._value(count.where(trials.c.status == "failed")),
            )

    def lookup(self, key: str) -> Evaluation | None:
        """The latest result under this key that the network itself decided."""
        return next(map(records.read_evaluation, self._all(_BY_KEY, key=key)), None)

    def memoised(self, spec: str) -> Evaluation | None:
        """Return the latest result that answers the spec with this key."""
        return next(map(records.read_evaluation, self._all(_BY_SPEC, key=spec)), None)

    def published(self) -> Evaluation | None:
        """The evaluation whose weights `best.keras` holds."""
        model = self.final_model()
        return self.lookup(model.evaluation) if model else None

    def evaluations(
        self, purpose: Purpose | None = None, *, trial_id: int | None = None, skip: int = 0
    ) -> list[Evaluation]:
        """List evaluations in the order in which they ended, but for the first `skip`."""
        query = _EVALUATIONS.order_by(evaluations.c.id).offset(skip or None)
        if purpose is not None:
            query = query.where(evaluations.c.purpose == purpose)
        if trial_id is not None:
            query = query.where(evaluations.c.trial == trial_id)
        return [records.read_evaluation(row) for row in self._all(query)]

    def longest_evaluation(self, trial_id: int) -> Evaluation:
        """The evaluation that the trial's row of the leaderboard shows."""
        self.trial(trial_id)
        shown = sa.select(schema.standing.c.evaluation).where(schema.standing.c.trial == trial_id)
        if found := self._all(_EVALUATIONS.where(evaluations.c.id == shown.scalar_subquery())):
            return records.read_evaluation(found[0])
        errors = [attempt.error for attempt in self.evaluations(trial_id=trial_id) if attempt.error]
        state = f"failed ({errors[-1]})" if errors else "has not finished training"
        raise InputError(f"Trial {trial_id} {state}. `nas-a3c show` lists the finished trials.")

    def first_scores(
        self, *, trial_ids: Collection[int] | None = None, at_least: float | None = None
    ) -> list[FirstScore]:
        """Each trial's score after the first, equal amount of training, earliest first."""
        view = schema.first_scores
        query = sa.select(view)
        if trial_ids is not None:
            query = query.where(view.c.trial.in_(trial_ids))
        if at_least is not None:
            query = query.where(view.c.score >= at_least)
        with self._database.transaction() as connection:
            scores = map(FirstScore._make, connection.execute(query).all())
        return sorted(scores, key=lambda first: first.elapsed)

    def leaderboard(
        self, limit: int | None = None, *, trial_id: int | None = None
    ) -> list[LeaderboardRow]:
        view = schema.leaderboard
        query = sa.select(view).order_by(view.c.rank)
        if limit is not None:
            # Unlike LIMIT, this spares SQLite from filling in every other row first.
            query = query.where(view.c.rank <= min(limit, 2**62))
        if trial_id is not None:
            query = query.where(view.c.trial == trial_id)
        if self._abandoned:
            query = query.where(view.c.status != "running")
        with self._database.transaction() as connection:
            return [LeaderboardRow(*row) for row in connection.execute(query)]

    def episode_count(self) -> int:
        return self._value(sa.select(sa.func.count()).select_from(schema.episodes))

    def episodes(self) -> list[Episode]:
        """List episodes in the order in which the searcher learned from them."""
        steps = defaultdict(list)
        with self.transaction():
            for row in self._all(sa.select(schema.steps).order_by(*schema.steps.primary_key)):
                steps[row["episode"]].append(records.record(Step, row))
            found = self._all(sa.select(schema.episodes).order_by(schema.episodes.c.id))
        return [records.record(Episode, row, steps=tuple(steps[row["id"]])) for row in found]

    def decisions(self) -> list[dict[str, Any]]:
        return list(map(dict, self._all(sa.select(schema.decisions))))

    def final_model(self) -> FinalModel | None:
        models = schema.final_models
        latest = sa.select(models, evaluations.c.key).join(evaluations).order_by(models.c.id.desc())
        with self.transaction():
            if not (found := self._all(latest.limit(1))):
                return None
            details = (
                sa.select(table)
                .where(table.c.final_model == found[0]["id"])
                .order_by(*table.primary_key)
                for table in (schema.confusions, schema.mistakes)
            )
            cells, mistakes = map(self._all, details)
            return records.read_final_model(found[0], cells, mistakes, self._attachment(ROBUSTNESS))

    def _attachment(self, name: str) -> bytes | None:
        table = schema.attachments
        return self._value(sa.select(table.c.content).where(table.c.name == name))

    def _all(self, query: sa.Executable, **parameters: Any) -> Sequence[sa.RowMapping]:
        with self._database.transaction() as connection:
            return connection.execute(query, parameters).mappings().all()

    def _value(self, query: sa.Executable) -> Any:
        with self._database.transaction() as connection:
            return connection.scalar(query)
