"""Scoring a run or a model file on labelled data."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nas_a3c import datasets
from nas_a3c.datasets import DataSettings, cache
from nas_a3c.datasets.in_memory import gather
from nas_a3c.datasets.listing import hash_each
from nas_a3c.errors import InputError
from nas_a3c.export.runtimes import open_model
from nas_a3c.inference.assessment import Assessment, assess
from nas_a3c.settings import flag, make_settings
from nas_a3c.store import RunFolder, Store

if TYPE_CHECKING:
    from nas_a3c.api.run import Run

Place = str | os.PathLike[str]

OPTIONS = tuple(
    name
    for name in DataSettings.model_fields
    if name not in ("image_size", "rate", "window", "stride", "channels")
)
"""The others are the model's."""


def evaluate(
    model: "Place | Run", dataset: Any, *, card: Place | None = None, **options: Any
) -> dict[str, Any]:
    """Score a run or a model file on every labelled input of `dataset`, whatever its split.

    `dataset` and the keywords that say how to read it are those of `search`. `card` is a run or
    another model file, for a model that has lost its own. Returns what `evaluate --json` prints,
    whose figures leave out the inputs that the model was trained on.
    """
    path = Path(model if isinstance(model, str | os.PathLike) else model.folder)
    dataset, options = gather(dataset, options)
    return assessment(path, dataset, card, options).to_json()


def assessment(
    path: Path,
    source: Any,
    card: Place | None,
    options: Mapping[str, Any],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Assessment:
    settings = make_settings(options)
    if foreign := sorted(set(options) - set(OPTIONS)):
        raise InputError(f"{flag(foreign[0])} has no bearing on evaluating. Leave it out.")
    path, lender = path.expanduser(), card_file(card)
    if (run := RunFolder(path)).database.is_file():
        from nas_a3c.api.exporting import choose

        model = choose(run, trial=None).runnable()
    else:
        model, run = open_model(path, lender), RunFolder((lender or path).parent)
    if settings.task not in (None, model.card.task):
        raise InputError(f"This model is for {model.card.task}. Leave out --task.")
    settings = settings.model_copy(update={"task": model.card.task})
    listing = datasets.listing_of(source, settings, model.card.classes, model.card.inputs)
    return assess(model, listing, _trained_on(run, model.card.data), progress, settings.force)


def card_file(given: Place | None) -> Path | None:
    """What `--card` names: a model file, or a run's."""
    if given is None:
        return None
    run = RunFolder(Path(given).expanduser())
    return run.model if run.database.is_file() else run.path


def _trained_on(run: RunFolder, data: str | None) -> np.ndarray | None:
    """From the run that the model lies in, or else from the decoded data that is still cached."""
    if run.database.is_file():
        with Store.open(run.database) as store:
            fingerprint, hashes = store.info.fingerprint, store.trained_on()
        if fingerprint.startswith(data or ""):
            if hashes:
                return np.frombuffer(hashes, "<u8")
            data = fingerprint
    dataset = cache.with_fingerprint(data) if data else None
    return hash_each(dataset.train.images) if dataset else None
