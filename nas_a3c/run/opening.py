"""Opening a run, new or old, as a `Session` that holds its lock and its database."""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from nas_a3c.backbones.catalogue import AUTO
from nas_a3c.backbones.pretrained import BackboneFiles
from nas_a3c.datasets.in_memory import Arrays
from nas_a3c.display import Display
from nas_a3c.errors import InputError, require_extra
from nas_a3c.evaluator.hardware import place_here
from nas_a3c.export.model_file import ModelFile
from nas_a3c.files import PARTIAL_PREFIX, atomic, is_whole_archive
from nas_a3c.run import budget
from nas_a3c.run.budget import Clock
from nas_a3c.run.data import load_same_dataset
from nas_a3c.run.description import describe, samples, stored_settings
from nas_a3c.run.problem import Problem
from nas_a3c.run.session import Session
from nas_a3c.run.state import Journal, Round, RunState
from nas_a3c.settings import Settings, make_settings
from nas_a3c.store import RunFolder, RunInfo, Store, disk


def check_options(settings: Settings, *, new: bool = True) -> None:
    """Refuse options that cannot work here, before any slow work."""
    if settings.tensorboard:
        require_extra("--tensorboard", "tensorboard", "tensorboard")
    if not settings.scheduler:
        place_here(settings.workers, settings.device)
    if new and settings.warm_start:
        Store.open(RunFolder.find(settings.warm_start).database).close()


def new_state(problem: Problem, mode: str, **fields: Any) -> RunState:
    settings, inputs = problem.settings, problem.dataset.inputs
    limits = Round(settings.seconds, settings.trials)
    state = RunState(mode, problem.definition, inputs, problem.target, limits, **fields)
    digest = problem.model.digest() if problem.model else _digest(problem.backbones, settings)
    return replace(state, given=problem.given, pretrained=digest, parents=dict(problem.parents))


@contextmanager
def create(
    problem: Problem, state: RunState, display: Display, started: float
) -> Iterator[Session]:
    settings, dataset = problem.settings, problem.dataset
    folder = RunFolder(settings.out) if settings.out else RunFolder.new(dataset.name)
    splits = {split: getattr(dataset, split).names for split in ("train", "validation", "test")}
    with folder.lock():
        info, kept = describe(settings, state, dataset), samples(dataset, settings.positive)
        with closing(Store.create(folder.database, info, splits=splits, samples=kept)) as store:
            try:
                if problem.model:
                    with disk.writing(folder.parent), atomic(folder.parent) as partial:
                        shutil.copyfile(problem.model.path, partial)
                    problem = replace(problem, model=ModelFile(folder.parent))
                session = _session(problem, folder, store, state, display, started)
                session.is_new = True
                yield session
            except InputError:
                # Some options prove unusable only with the trainers up. They must not use up --out.
                if not store.evaluations():
                    store.close()
                    folder.database.unlink()
                    folder.parent.unlink(missing_ok=True)
                raise


@contextmanager
def reopen(
    folder: RunFolder,
    changes: Mapping[str, Any],
    more: tuple[float | None, int | None],
    arrays: Arrays | None,
    display: Display,
    started: float,
) -> Iterator[Session | None]:
    """Add the seconds and trials in `more`. Yield None if the run has nothing left to do."""
    with folder.lock(), Store.open(folder.database, write=True) as store:
        info = store.info
        # Trainers belong to the machine and the moment, not to the run.
        elsewhere = {"workers": None} if changes.get("scheduler") else {"scheduler": None}
        settings = make_settings(info.settings | elsewhere | dict(changes))
        state = RunState.from_json(info.plan)
        store.drop_running()
        trained = len(budget.scored_designs(store.evaluations("score")))
        limits = budget.extended(state.round, *more, store.progress().seconds, trained)
        if limits.finished and is_whole_archive(folder.model):
            yield None
            return
        check_options(settings, new=state.plan is None)
        problem = _stored_problem(folder, info, settings, arrays, display)
        for partial in folder.path.glob(f"{PARTIAL_PREFIX}*"):
            partial.unlink(missing_ok=True)
        state = replace(state, round=limits)
        store.update_run(settings=stored_settings(settings), plan=state.to_json())
        yield _session(problem, folder, store, state, display, started)


@contextmanager
def scratch(
    folder: RunFolder, info: RunInfo, settings: Settings, arrays: Arrays | None, display: Display
) -> Iterator[Session]:
    """Open a temporary run with this one's data and plan, for work that must not change it."""
    problem = _stored_problem(folder, info, settings, arrays, display)
    state = replace(RunState.from_json(info.plan), round=Round(None, None))
    with tempfile.TemporaryDirectory() as path:
        own = RunFolder(Path(path))
        with Store.create(own.database, info, splits={}, samples=b"") as store:
            yield _session(problem, own, store, state, display, time.monotonic())


def _stored_problem(
    folder: RunFolder, info: RunInfo, settings: Settings, arrays: Arrays | None, display: Display
) -> Problem:
    state, backbones = RunState.from_json(info.plan), BackboneFiles(settings.backbone, display.say)
    model = ModelFile(folder.parent) if settings.parent_file else None
    if model and not (model.path.is_file() and model.digest() == state.pretrained):
        raise InputError(
            f"{model.path} is missing or has changed. Copy the model that this run began with "
            f"there, which was {settings.pretrained}, or start a new search."
        )
    if not model and state.pretrained not in (None, _digest(backbones, settings)):
        raise InputError(
            f"{settings.pretrained} has changed since this run began. Put the original back, "
            "or start a new search."
        )
    dataset = load_same_dataset(folder.path, info, settings, arrays, display)
    given = state.given, state.parents, model
    return Problem(settings, dataset, state.target, state.definition, backbones, *given)


def _session(
    problem: Problem,
    folder: RunFolder,
    store: Store,
    state: RunState,
    display: Display,
    started: float,
) -> Session:
    clock = Clock(store.progress(), started + problem.download_seconds)
    problem.backbones.on_fetch = clock.excuse
    return Session(problem, folder, store, Journal(store, state), clock, display)


def _digest(backbones: BackboneFiles, settings: Settings) -> str | None:
    """Return the digest of the backbone's weights, if the user named a single backbone."""
    return None if settings.backbone in (None, AUTO) else next(iter(backbones.values())).digest()
