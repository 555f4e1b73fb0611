"""Opening a run, new or old: every check on the user's input, and then the lock and the store."""

import itertools
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from nas_a3c import datasets
from nas_a3c.datasets import Dataset
from nas_a3c.datasets.catalogue import CATALOGUE
from nas_a3c.errors import InputError
from nas_a3c.evaluator import devices
from nas_a3c.evaluator.pretrained import HUB_NAME, fetch_weights
from nas_a3c.export.card import ModelCard
from nas_a3c.files import PARTIAL_PREFIX, pack
from nas_a3c.search import plan, preflight
from nas_a3c.search.children import trained_children
from nas_a3c.search.clock import Clock
from nas_a3c.search.display import Display
from nas_a3c.search.state import Round, RunState
from nas_a3c.settings import ARRAYS, Settings, make_settings
from nas_a3c.space.definition import read_definition
from nas_a3c.store import ImageCounts, RunFolder, RunInfo, Store, disk
from nas_a3c.store.folder import RUNS

Arrays = tuple[Any, Any]

SAMPLE_BYTES = 3_000_000
"""Of training images, and again of validation ones, kept so that exporting needs no data."""
PACKAGES = ("nas-a3c", "keras", "tensorflow", "numpy", "optuna", "sqlalchemy")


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


def card_of(dataset: Dataset) -> ModelCard:
    return ModelCard(dataset.classes, dataset.input_shape, dataset.resize, architecture="")


def stored_settings(settings: Settings) -> dict[str, Any]:
    """With whole paths, so that the run can go on from any working folder."""
    stored = settings.model_dump(mode="json", exclude={"out", "resume"})
    for name in ("dataset", "data_dir", "pretrained", "warm_start"):
        is_name = stored[name] in ("digits", *CATALOGUE, HUB_NAME) and name != "data_dir"
        if stored[name] and not is_name and (path := Path(stored[name]).expanduser()).exists():
            stored[name] = str(path.resolve())
    return stored


@contextmanager
def start(
    settings: Settings, arrays: Arrays | None, display: Display, started: float
) -> Iterator[Session]:
    definition = read_definition(settings.space)
    preflight.check_options(settings)
    gpus = devices.find_gpus() if settings.device != "cpu" and not settings.scheduler else ()
    if gpus and "cache_size" not in settings.model_fields_set:
        # A GPU gets through far more images for each score, and their features need room.
        room = devices.usable_memory() // (3 * (settings.workers or len(gpus)))
        size = int(np.clip(room, settings.cache_size, 16 * settings.cache_size))
        settings = settings.model_copy(update={"cache_size": size})
    side = None

    def choose_side(images: int) -> int:
        nonlocal side
        side = plan.default_side(settings, 200 if gpus else devices.usable_cores(), images)
        return side

    pretrained, fetching = _fetch_pretrained(settings)
    dataset = load_dataset(settings, arrays, choose_side, display)
    state = RunState(definition, side, Round(settings.seconds, settings.trials))
    preflight.check_limits(settings, definition, dataset, card_of(dataset))

    folder = RunFolder(settings.out or _new_folder(dataset.name))
    splits = {name: getattr(dataset, name).names for name in ("train", "validation", "test")}
    with folder.lock():
        info = _describe(settings, state, dataset)
        store = Store.create(folder.database, info, splits=splits, samples=_samples(dataset))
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


def load_dataset(settings: Settings, arrays: Arrays | None, side: Any, display: Display) -> Dataset:
    if arrays is None and settings.dataset == ARRAYS:
        raise InputError(
            "This run was given arrays. Pass them again, as dataset=(images, labels) in Python, "
            "or as an .npz file with --dataset."
        )
    with display.loading() as progress:
        source = settings.dataset if arrays is None else arrays
        dataset = datasets.load(source, settings, default_side=side, progress=progress)
    for line in datasets.describe(dataset):
        display.say(line)
    return dataset


def load_same_dataset(
    info: RunInfo, settings: Settings, arrays: Arrays | None, display: Display
) -> Dataset:
    side = RunState.from_json(info.plan).image_side
    dataset = load_dataset(settings, arrays, lambda _: side or max(info.input_shape), display)
    if (dataset.fingerprint, dataset.test_fingerprint) == (info.fingerprint, info.test_fingerprint):
        return dataset
    counts = _counts(dataset)
    if dataset.classes != info.classes:
        change = "its classes differ"
    elif counts != info.images:
        now, then = (sum(vars(each).values()) for each in (counts, info.images))
        change = f"it has {now:,} images, and had {then:,}"
    else:
        change = "some pixels or labels differ"
    raise InputError(
        f"The data has changed since this run began: {change}. Old and new scores could not be "
        "compared. Give the original with --dataset, or start a new search."
    )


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


def _counts(dataset: Dataset) -> ImageCounts:
    return ImageCounts(len(dataset.train), len(dataset.validation), len(dataset.test))


def _describe(settings: Settings, state: RunState, dataset: Dataset) -> RunInfo:
    return RunInfo(
        settings=stored_settings(settings),
        plan=state.to_json(),
        versions={"python": platform.python_version()} | _versions(),
        device="not yet known",
        dataset=dataset.name,
        fingerprint=dataset.fingerprint,
        test_fingerprint=dataset.test_fingerprint,
        classes=dataset.classes,
        input_shape=dataset.input_shape,
        metric=plan.choose_metric(settings, dataset),
        images=_counts(dataset),
        skipped=tuple((each.name, each.reason) for each in dataset.skipped),
        warnings=dataset.warnings,
    )


def _versions() -> dict[str, str]:
    return {name: found.version for name in PACKAGES for found in metadata.distributions(name=name)}


def _samples(dataset: Dataset) -> bytes:
    count = int(np.clip(SAMPLE_BYTES // np.prod(dataset.input_shape), 64, 500))
    train, validation = dataset.train, dataset.validation
    return pack(
        {
            "calibration": train.images[: min(count, 200)],
            "images": validation.images[:count],
            "labels": validation.labels[:count],
            "resize": np.array(dataset.resize),
        }
    )
