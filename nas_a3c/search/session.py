"""Opening a run, new or old: every check on the user's input, and then the lock and the store."""

import itertools
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from nas_a3c.datasets import Dataset
from nas_a3c.errors import InputError
from nas_a3c.evaluator import devices
from nas_a3c.evaluator.pretrained import fetch_weights
from nas_a3c.files import PARTIAL_PREFIX
from nas_a3c.search import plan, preflight
from nas_a3c.search.children import trained_children
from nas_a3c.search.clock import Clock
from nas_a3c.search.data import Arrays, load_dataset, load_same_dataset
from nas_a3c.search.description import card_of, describe, samples, stored_settings
from nas_a3c.search.display import Display
from nas_a3c.search.state import Round, RunState
from nas_a3c.settings import Settings, make_settings
from nas_a3c.space.definition import read_definition
from nas_a3c.store import RunFolder, Store, disk
from nas_a3c.store.folder import RUNS


@dataclass
class Session:
    """A locked run, with its data."""

    folder: RunFolder
    store: Store
    settings: Settings
    state: RunState
    dataset: Dataset
    clock: Clock
    pretrained: Path | None

    def update(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)
        self.store.update_plan(self.state.to_json(), stored_settings(self.settings))

    def update_round(self, **changes: Any) -> None:
        self.update(round=replace(self.state.round, **changes))


@contextmanager
def start(
    settings: Settings, arrays: Arrays | None, display: Display, started: float
) -> Iterator[Session]:
    definition = read_definition(settings.space)
    preflight.check_options(settings)
    gpus = devices.find_gpus() if settings.device != "cpu" and not settings.scheduler else ()
    if gpus and settings.inherit == "frozen" and "cache_size" not in settings.model_fields_set:
        # A GPU gets through far more images for each score, and their features need room.
        room = devices.usable_memory() // (3 * (settings.workers or len(gpus)))
        size = int(np.clip(room, settings.cache_size, 25 * settings.cache_size))
        settings = settings.model_copy(update={"cache_size": size})
    side = None

    def choose_side(images: int) -> int:
        nonlocal side
        side = plan.default_side(settings, 200 if gpus else devices.usable_cores(), images)
        return side

    pretrained, fetching = _fetch_pretrained(settings)
    dataset = load_dataset(settings, arrays, choose_side, display)
    if preflight.would_gain_from_pretraining(settings, dataset):
        display.say("With so few images, --pretrained resnet18 is likely to do better.")
    state = RunState(definition, side, Round(settings.seconds, settings.trials))
    preflight.check_limits(settings, definition, dataset, card_of(dataset))

    folder = RunFolder(settings.out or _new_folder(dataset.name))
    splits = {name: getattr(dataset, name).names for name in ("train", "validation", "test")}
    with folder.lock():
        info = describe(settings, state, dataset)
        store = Store.create(folder.database, info, splits=splits, samples=samples(dataset))
        try:
            clock = Clock(store.progress(), started + dataset.download_seconds + fetching)
            yield Session(folder, store, settings, state, dataset, clock, pretrained)
        except InputError:
            # Some options prove unusable only once the trainers are up. They must not use up --out.
            if not store.evaluations():
                store.close()
                folder.database.unlink()
            raise
        finally:
            store.close()


@contextmanager
def reopen(
    folder: RunFolder,
    changes: Mapping[str, Any],
    more: tuple[float | None, int | None],
    arrays: Arrays | None,
    display: Display,
    started: float,
) -> Iterator[Session | None]:
    """`more` is the seconds and trials to add. Yields None if the run has nothing left to do."""
    with folder.lock(), Store.open(folder.database, write=True) as store:
        info = store.info
        # Trainers belong to the machine and the moment, not to the run.
        elsewhere = {"workers": None} if changes.get("scheduler") else {"scheduler": None}
        settings = make_settings(info.settings | elsewhere | dict(changes))
        state = RunState.from_json(info.plan)
        store.drop_running()
        trained = trained_children(store.evaluations("score"))
        limits = state.round.extended(*more, store.progress().seconds, trained)
        if limits.finished and folder.model.exists():
            yield None
            return

        preflight.check_options(settings, new=state.plan is None)
        pretrained, fetching = _fetch_pretrained(settings)
        dataset = load_same_dataset(info, settings, arrays, display)
        for partial in folder.path.glob(f"{PARTIAL_PREFIX}*"):
            partial.unlink(missing_ok=True)
        clock = Clock(store.progress(), started + dataset.download_seconds + fetching)
        session = Session(folder, store, settings, state, dataset, clock, pretrained)
        session.update(round=limits)
        yield session


def _fetch_pretrained(settings: Settings) -> tuple[Path | None, float]:
    started = time.monotonic()
    path = fetch_weights(settings.pretrained) if settings.pretrained else None
    return path, time.monotonic() - started


def _new_folder(name: str) -> Path:
    plain = "".join(c if c.isalnum() else "-" for c in name).strip("-")[:40] or "run"
    stem = f"{plain}-{datetime.now():%Y%m%d-%H%M%S}"
    with disk.writing(RUNS):
        RUNS.mkdir(exist_ok=True)
        for number in itertools.count(1):
            path = RUNS / (stem if number == 1 else f"{stem}-{number}")
            try:
                path.mkdir()
            except FileExistsError:
                continue
            break
    return path
