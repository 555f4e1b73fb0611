"""A run's database: everything that the search records."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from nas_a3c.errors import InputError
from nas_a3c.files import atomic
from nas_a3c.records import Episode, Evaluation, FinalModel, Trial
from nas_a3c.store import disk, records, schema
from nas_a3c.store.database import Database
from nas_a3c.store.folder import RunFolder
from nas_a3c.store.reader import CONTROLLER, ROBUSTNESS, SAMPLES, TRAINED_ON, Reader
from nas_a3c.store.records import Progress, RunInfo
from nas_a3c.store.schema import evaluations, trials


def _has_evaluation(*conditions: sa.ColumnElement[bool]) -> sa.Exists:
    """A condition on trials: that one of their evaluations meets these conditions."""
    return sa.exists().where(evaluations.c.trial == trials.c.id, *conditions)


class Store(Reader):
    """An open `search.db`. Threads may share one; each call is a transaction."""

    @classmethod
    def create(
        cls, path: Path, info: RunInfo, *, splits: Mapping[str, Sequence[str]], samples: bytes
    ) -> Self:
        """Create a database and open it for writing. The file appears whole or not at all."""
        if path.exists():
            raise InputError(f"{path} already holds a search. Resume it, or choose another folder.")
        with disk.writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic(path) as partial:
                partial.touch()
                with cls(Database(partial, write=True, name=path)) as new, new.transaction():
                    new._database.upgrade()
                    new._describe(info, splits, samples)
        return cls.open(path, write=True)

    @classmethod
    def open(cls, path: Path, *, write: bool = False) -> Self:
        """Open a database. Only a writer changes the file, even to upgrade its format."""
        database = Database.open(Path(path), write=write)
        return cls(database, abandoned=not (write or RunFolder(Path(path).parent).is_searching()))

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def update_run(self, **fields: Any) -> None:
        """Change fields of the run's `RunInfo`."""
        self._execute(sa.update(schema.run).values(fields))

    def save_progress(self, progress: Progress) -> None:
        self._execute(sa.update(schema.progress).values(records.columns(progress)))

    def start_trial(self, trial: Trial) -> int:
        """Return the trial's number, and mark it `running` unless it has a result of its own."""
        this = trials.c.architecture == trial.architecture
        with self.transaction():
            trial_id = self._value(sa.select(trials.c.id).where(this))
            if trial_id is None:
                row = records.columns(trial, without=["parent"], parent_architecture=trial.parent)
                return self._insert(trials, row | {"status": "running"})
            failed_itself = _has_evaluation(evaluations.c.status == "failed")
            self._set_status("running", this, trials.c.status != "done", ~failed_itself)
            return trial_id

    def drop_running(self) -> None:
        """Forget unfinished trials. One whose trainers only ever broke down counts as failed.

        Their rows stay, hidden from the views, because their evaluations took time.
        """
        running = trials.c.status == "running"
        fault = evaluations.c.status == "fault"
        with self.transaction():
            self._set_status("failed", running, _has_evaluation(fault), ~_has_evaluation(~fault))
            self._set_status("dropped", running)

    def add_evaluation(self, evaluation: Evaluation) -> None:
        this = trials.c.architecture == evaluation.architecture
        with self.transaction():
            trial_id = self._value(sa.select(trials.c.id).where(this))
            if trial_id is None:
                raise LookupError(f"No trial was started for {evaluation.architecture}.")
            self._insert(evaluations, records.evaluation_columns(evaluation, trial_id))
            if evaluation.status in ("done", "failed"):
                # A longer training that fails does not take away the trial's first score.
                self._set_status(evaluation.status, this, trials.c.status != "done")

    def add_episode(self, episode: Episode, controller_state: bytes) -> None:
        """Commit an episode together with the state of the searcher that has learned from it."""
        with self.transaction():
            row = records.columns(episode, without=["steps"], finished_at=records.now())
            number = self._insert(schema.episodes, row)
            steps = [
                records.columns(step, episode=number, depth=depth)
                for depth, step in enumerate(episode.steps, start=1)
            ]
            self._insert_all(schema.steps, steps)
            self._attach(CONTROLLER, controller_state)

    def add_final_model(self, model: FinalModel, trained_on: bytes = b"") -> None:
        """Record the run's answer, and its inputs' hashes. Its evaluation must be stored."""
        trained = sa.select(evaluations.c.id, evaluations.c.trial).where(
            evaluations.c.key == model.evaluation, evaluations.c.status.in_(("done", "cut"))
        )
        with self.transaction():
            if not (found := self._all(trained.order_by(evaluations.c.id))):
                raise LookupError(f"No evaluation with weights has the key {model.evaluation}.")
            row = records.columns(
                model,
                without=["confusion", "mistakes", "robustness"],
                evaluation=found[-1]["id"],
                settled=dict(model.settled),
                curve=[asdict(point) for point in model.curve],
                threshold=asdict(model.threshold) if model.threshold else None,
                int8=asdict(model.int8) if model.int8 else None,
            )
            number = self._insert(schema.final_models, row)
            cells = [
                {"final_model": number, "label": label, "predicted": predicted, "images": images}
                for (label, predicted), images in model.confusion.items()
            ]
            self._insert_all(schema.confusions, cells)
            mistakes = [records.columns(mistake, final_model=number) for mistake in model.mistakes]
            self._insert_all(schema.mistakes, mistakes)
            self._set_status("done", trials.c.id == found[-1]["trial"])
            self._attach(TRAINED_ON, trained_on)
            self._attach(ROBUSTNESS, records.ROBUSTNESS_JSON.dump_json(model.robustness))

    def _describe(self, info: RunInfo, splits: Mapping[str, Sequence[str]], samples: bytes) -> None:
        self._insert(schema.run, asdict(info) | {"created_at": records.now()})
        self._insert(schema.progress, records.columns(Progress()))
        for split, names in splits.items():
            self._insert_all(schema.images, [{"name": name, "split": split} for name in names])
        self._attach(SAMPLES, samples)

    def _attach(self, name: str, content: bytes) -> None:
        new = insert(schema.attachments).values(name=name, content=content)
        self._execute(new.on_conflict_do_update(["name"], set_={"content": new.excluded.content}))

    def _set_status(self, status: str, *conditions: sa.ColumnElement[bool]) -> None:
        self._execute(sa.update(trials).where(*conditions).values(status=status))

    def _insert(self, table: sa.Table, row: records.Row) -> int:
        return self._execute(table.insert(), row).lastrowid

    def _insert_all(self, table: sa.Table, many: Sequence[records.Row]) -> None:
        if many:
            self._execute(table.insert(), many)

    def _execute(self, statement: sa.Executable, rows: Any = None) -> sa.CursorResult:
        with self._database.transaction() as connection:
            return connection.execute(statement, rows)
