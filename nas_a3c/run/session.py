"""Opening a run, new or old: every check on the user's input, and then the lock and the store."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from nas_a3c.backbones.catalogue import AUTO, NONE
from nas_a3c.backbones.pretrained import BackboneFiles, Pretrained
from nas_a3c.datasets import Dataset
from nas_a3c.display import Display
from nas_a3c.errors import InputError
from nas_a3c.files import PARTIAL_PREFIX, is_whole_archive
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.explain import WINDOWS
from nas_a3c.inputs import InputSpec
from nas_a3c.records import Episode
from nas_a3c.run import budget, preflight
from nas_a3c.run.budget import Clock
from nas_a3c.run.data import Arrays, load_dataset, load_same_dataset, require_time_after_decoding
from nas_a3c.run.description import card_of, choose_target, describe, samples, stored_settings
from nas_a3c.run.mode import Asked, Mode
from nas_a3c.run.planning import Brief, replanned
from nas_a3c.run.state import Journal, Round, RunState
from nas_a3c.settings import Settings, make_settings
from nas_a3c.space.definition import SpaceDefinition, read_definition
from nas_a3c.space.given import GivenDesign
from nas_a3c.store import RunFolder, Store

Modes = Mapping[str, type[Mode]]
"""By the name that runs store. A new run takes the first that suits it."""


@dataclass(frozen=True)
class Order:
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
    mode: type[Mode]
    display: Display
    on_episode: Callable[[Episode], None] | None = None

    @property
    def card(self) -> ModelCard:
        return card_of(self.dataset)

    @property
    def brief(self) -> Brief:
        brief = Brief(self.settings, self.dataset, self.journal.state, tuple(self.pretrained))
        return replace(brief, device=plan.device) if (plan := self.journal.state.plan) else brief

    @property
    def closing_passes(self) -> int:
        """How many inputs the finished model is run on."""
        inputs = len(self.dataset.validation) + len(self.dataset.test) + WINDOWS
        return inputs * (1 + self.settings.is_tight)


@contextmanager
def start(
    modes: Modes,
    settings: Settings,
    arrays: Arrays | None,
    display: Display,
    started: float,
    order: Order | None = None,
) -> Iterator[Session]:
    definition = order.definition if order else read_definition(settings.space)
    design, side = order.design if order else None, None
    preflight.check_options(settings)
    is_default = not order and preflight.is_pretrained_by_default(settings)
    shelf = BackboneFiles(AUTO if is_default else settings.backbone, display.say)
    lacking = cache(shelf.keep_what_can_be_had) if is_default or settings.backbone == AUTO else list

    def suitable(inputs: InputSpec | None = None) -> tuple[str, type[Mode]]:
        asked = Asked(settings, design, shelf, inputs)
        return next(row for row in modes.items() if row[1].suits(asked))

    def choose_side(images: int) -> int:
        nonlocal side
        lacking()
        own = settings.model_copy(update={"pretrained": AUTO if shelf else NONE})
        return (side := (order and order.side) or suitable()[1].photo_side(own, images))

    dataset = load_dataset(settings, arrays, choose_side, display, limit=settings.seconds)
    started += dataset.download_seconds + shelf.seconds
    require_time_after_decoding(settings.seconds, time.monotonic() - started)
    if settings.backbone == AUTO and not dataset.inputs.is_picture:
        display.say("Pretrained networks are for pictures, so this search starts from nothing.")
    if is_default or settings.backbone == AUTO:
        if not preflight.suits_a_backbone(dataset, is_default):
            shelf = BackboneFiles(None, display.say)
        elif missing := lacking():
            warning = preflight.going_without(missing, has_others=bool(shelf))
            display.say(f"Warning: {warning}")
            dataset = replace(dataset, warnings=(*dataset.warnings, warning))
        settings = settings.model_copy(update={"pretrained": AUTO if shelf else NONE})
    name, mode = suitable(dataset.inputs)
    settings, target = mode.completed(settings), choose_target(settings, dataset)
    limits = Round(settings.seconds, settings.trials)
    inputs = dataset.inputs
    state = RunState(
        name,
        definition,
        inputs,
        target,
        limits,
        mode.short_names,
        side,
        _digest_of(shelf, settings),
    )
    brief = Brief(settings, dataset, state, tuple(shelf))
    if design:
        state = replace(state, given=str(preflight.check_given(brief, design).design))
    preflight.check_data(brief)
    mode.check(replace(brief, state=state))

    folder = RunFolder(settings.out) if settings.out else RunFolder.new(dataset.name)
    splits = {split: getattr(dataset, split).names for split in ("train", "validation", "test")}
    with folder.lock():
        info, kept = describe(settings, state, dataset), samples(dataset, settings.positive)
        store = Store.create(folder.database, info, splits=splits, samples=kept)
        try:
            journal, clock = Journal(store, state), Clock(store.progress(), started)
            shelf.on_fetch = clock.excuse
            yield Session(folder, store, settings, journal, dataset, clock, shelf, mode, display)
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
    modes: Modes,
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
        trained = budget.trained_children(store.evaluations("score"))
        limits = budget.extended(state.round, *more, store.progress().seconds, trained)
        if limits.finished and is_whole_archive(folder.model):
            yield None
            return

        preflight.check_options(settings, new=state.plan is None)
        shelf = BackboneFiles(settings.backbone, display.say)
        if state.pretrained not in (None, _digest_of(shelf, settings)):
            raise InputError(
                f"{settings.pretrained} has changed since this run began. Put the original back, "
                "or start a new search."
            )
        dataset = load_same_dataset(folder.path, info, settings, arrays, display)
        for partial in folder.path.glob(f"{PARTIAL_PREFIX}*"):
            partial.unlink(missing_ok=True)
        clock = Clock(store.progress(), started + dataset.download_seconds + shelf.seconds)
        shelf.on_fetch = clock.excuse
        state, mode = replace(state, round=limits), modes[state.mode]
        if state.plan and any(more):
            brief = Brief(settings, dataset, state, tuple(shelf), state.plan.device)
            state = replace(state, plan=replanned(state.plan, mode.plan(brief)[0]))
        store.update_run(settings=stored_settings(settings), plan=state.to_json())
        journal = Journal(store, state)
        yield Session(folder, store, settings, journal, dataset, clock, shelf, mode, display)


def _digest_of(shelf: BackboneFiles, settings: Settings) -> str | None:
    """If the weights are a single file."""
    return None if settings.backbone in (None, AUTO) else next(iter(shelf.values())).digest()
