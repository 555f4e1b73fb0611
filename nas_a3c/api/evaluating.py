"""Scoring a run or a model file on labelled data."""

import os
import re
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
from nas_a3c.inference.card import ModelCard
from nas_a3c.layers.solved import SOLVED, TAPS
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
"""The data settings that `evaluate` takes. The model's card fixes the others."""


def evaluate(
    model: "Place | Run",
    dataset: Any,
    *,
    card: Place | None = None,
    robustness: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Score a run or a model file on every labelled input of `dataset`, whatever its split.

    `dataset` and the keywords that say how to read it are those of `search`. `card` is a run or
    another model file, for a model that has lost its own. `robustness` also scores pictures in
    other light, with noise or blur, and resized by the nearest pixel. Returns what `evaluate
    --json` prints, whose figures leave out the inputs that the model was trained on.
    """
    path = Path(model if isinstance(model, str | os.PathLike) else model.folder)
    dataset, options = gather(dataset, options)
    return assessment(path, dataset, card, options, robustness).to_json()


def assessment(
    path: Path,
    source: Any,
    card: Place | None,
    options: Mapping[str, Any],
    robustness: bool,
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
    if robustness and not model.card.inputs.is_picture:
        raise InputError("--robustness is for models of pictures, and this is not. Leave it out.")
    settings = settings.model_copy(update={"task": model.card.task})
    listing = datasets.listing_of(source, settings, model.card.classes, model.card.inputs)
    return assess(
        model, listing, _trained_on(run, model.card), progress, settings.force, robustness
    )


def card_file(given: Place | None) -> Path | None:
    """Return the model file that `--card` names, which may be a run's."""
    if given is None:
        return None
    run = RunFolder(Path(given).expanduser())
    return run.model if run.database.is_file() else run.path


def _trained_on(run: RunFolder, card: ModelCard) -> np.ndarray | None:
    """Hash the model's training inputs: by the run that it lies in, or else by the cached data."""
    data, saw_validation = card.data, card.saw_validation
    if run.database.is_file():
        with Store.open(run.database) as store:
            info, hashes = store.info, np.frombuffer(store.trained_on() or b"", "<u8")
        if info.fingerprint.startswith(data or ""):
            # The run's are those of `best.keras`, and this may be another of its models.
            if len(hashes) and saw_validation in (None, len(hashes) > info.images.train):
                return hashes
            data = info.fingerprint
    if not (dataset := cache.with_fingerprint(data) if data else None):
        return None
    if saw_validation is None:  # Unless its card denies it, a solved head may have seen them.
        saw_validation = bool(re.search(rf"\| ({SOLVED}|{TAPS})\b", card.architecture))
    splits = [dataset.train, dataset.validation] if saw_validation else [dataset.train]
    return np.concatenate([hash_each(each.images) for each in splits])
