"""Opening a run, new or old: every check on the user's input, and then the lock and the store."""

import itertools
import math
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
from nas_a3c.executors.local import gpu_works
from nas_a3c.export.card import ModelCard
from nas_a3c.files import PARTIAL_PREFIX, is_whole_archive
from nas_a3c.models.pretrained import Pretrained, fetch_weights
from nas_a3c.run import budget, planning, preflight
from nas_a3c.run.children import trained_children
from nas_a3c.run.clock import Clock
from nas_a3c.run.data import Arrays, load_dataset, load_same_dataset
from nas_a3c.run.description import card_of, describe, samples, stored_settings
from nas_a3c.run.display import Display
from nas_a3c.run.state import Journal, Round, RunState
from nas_a3c.settings import AUTO, Settings, make_settings
from nas_a3c.space.backbones import BACKBONES
from nas_a3c.space.definition import SpaceDefinition, read_definition
from nas_a3c.space.design import Design
from nas_a3c.space.given import GivenDesign
from nas_a3c.space.taps import TAPS
from nas_a3c.store import RunFolder, Store, disk
from nas_a3c.store.folder import RUNS


@dataclass(frozen=True)
class Given:
    """What `train` is to train."""

    design: GivenDesign
    definition: SpaceDefinition
    image_side: int | None = None
    """Of the run that it comes from."""

    @property
    def side(self) -> int | None:
        size = self.design.size
        return self.image_side or (round(math.sqrt(math.prod(size))) if size else None)


@dataclass(frozen=True)
class Session:
    """A locked run, with its data."""

    folder: RunFolder
    store: Store
    settings: Settings
    journal: Journal
    dataset: Dataset
    clock: Clock
    pretrained: Mapping[str, Pretrained]
    """By backbone."""

    @property
    def backbone(self) -> str | None:
        """The one that layers grow on."""
        return next(iter(self.pretrained), None) if self.journal.state.growing else None

    @property
    def transfers(self) -> bool:
        """Whether heads are to be solved on a backbone's features."""
        state = self.journal.state
        is_open = state.given is None or Design.parse(state.given).head.kind == TAPS
        return bool(self.pretrained) and not state.growing and is_open

    @property
    def card(self) -> ModelCard:
        return card_of(self.dataset)


@contextmanager
def start(
    settings: Settings,
    arrays: Arrays | None,
    display: Display,
    started: float,
    given: Given | None = None,
) -> Iterator[Session]:
    definition = given.definition if given else read_definition(settings.space)
    preflight.check_options(settings)
    gpus = devices.find_gpus() if settings.device != "cpu" and not settings.scheduler else ()
    needs_room = settings.inherit == "frozen" and "cache_size" not in settings.model_fields_set
    if gpus and needs_room and gpu_works(gpus[0]):
        # A GPU gets through far more images for each score, and their features need room.
        room = devices.usable_memory() // (3 * (settings.workers or len(gpus)))
        size = int(np.clip(room, settings.cache_size, 25 * settings.cache_size))
        settings = settings.model_copy(update={"cache_size": size})
    side = None

    def choose_side(images: int) -> int:
        nonlocal side
        if not (side := given.side if given else None):
            cores = 200 if gpus and gpu_works(gpus[0]) else devices.usable_cores()
            side = planning.default_side(settings, cores, images)
        return side

    pretrained, digest, fetching = _fetch_pretrained(settings, display)
    dataset = load_dataset(settings, arrays, choose_side, display, limit=settings.seconds)
    started += dataset.download_seconds + fetching
    budget.require_time_after_decoding(settings.seconds, time.monotonic() - started)
    if not given and preflight.would_gain_from_pretraining(settings, dataset):
        display.say("With so few images, --pretrained auto is likely to do better.")
    if settings.pretrained == AUTO and not dataset.inputs.is_picture:
        display.say("Pretrained networks are for pictures, so this search starts from nothing.")
        settings, pretrained = settings.model_copy(update={"pretrained": None}), {}
    limits = Round(settings.seconds, settings.trials)
    state = RunState(definition, dataset.inputs, len(dataset.classes), side, limits, digest)
    state = replace(state, growing=settings.episode == "grow")
    if given:
        network = preflight.check_given(settings, state, dataset, given.design, pretrained)
        state = replace(state, given=str(network.design))
    preflight.check_data(settings, state, dataset, next(iter(pretrained), None))

    folder = RunFolder(settings.out or _new_folder(dataset.name))
    splits = {name: getattr(dataset, name).names for name in ("train", "validation", "test")}
    with folder.lock():
        info = describe(settings, state, dataset)
        store = Store.create(folder.database, info, splits=splits, samples=samples(dataset))
        try:
            clock = Clock(store.progress(), started)
            yield Session(
                folder, store, settings, Journal(store, state), dataset, clock, pretrained
            )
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
        limits = budget.extended(state.round, *more, store.progress().seconds, trained)
        if limits.finished and is_whole_archive(folder.model):
            yield None
            return

        preflight.check_options(settings, new=state.plan is None)
        pretrained, digest, fetching = _fetch_pretrained(settings, display)
        if state.pretrained not in (None, digest):
            raise InputError(
                f"{settings.pretrained} has changed since this run began. Put the original back, "
                "or start a new search."
            )
        dataset = load_same_dataset(info, settings, arrays, display)
        for partial in folder.path.glob(f"{PARTIAL_PREFIX}*"):
            partial.unlink(missing_ok=True)
        clock = Clock(store.progress(), started + dataset.download_seconds + fetching)
        plan = state.plan
        if plan and any(more):
            seconds = limits.seconds - limits.began if limits.seconds else None
            plan = planning.replan(plan, settings, seconds, dataset, state.definition)
        state = replace(state, round=limits, plan=plan)
        store.update_run(settings=stored_settings(settings), plan=state.to_json())
        yield Session(folder, store, settings, Journal(store, state), dataset, clock, pretrained)


def _fetch_pretrained(
    settings: Settings, display: Display
) -> tuple[dict[str, Pretrained], str | None, float]:
    """Also the digest of a single file, and the seconds taken, which the budget does not pay."""
    started, found, digest = time.monotonic(), [], None
    if settings.pretrained == AUTO:
        for name in BACKBONES:
            try:
                found.append(fetch_weights(name))
            except InputError as error:
                display.say(f"Skipping {name}: {error}")
    elif settings.pretrained:
        found = [fetch_weights(settings.pretrained)]
        digest = found[0].digest()
    return {each.backbone: each for each in found}, digest, time.monotonic() - started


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
