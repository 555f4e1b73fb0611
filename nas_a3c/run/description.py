"""What a run records about itself, so that reports and exports need no data."""

import platform
from collections.abc import Mapping
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from nas_a3c.backbones.catalogue import AUTO, BACKBONES, NONE
from nas_a3c.datasets import Dataset
from nas_a3c.datasets.builtin import NAMES
from nas_a3c.errors import InputError
from nas_a3c.files import pack
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.promise import Promise
from nas_a3c.records import Threshold
from nas_a3c.run.state import RunState
from nas_a3c.settings import Settings
from nas_a3c.space.design import Design
from nas_a3c.store import ImageCounts, RunInfo
from nas_a3c.targets import TARGETS, Target

SAMPLE_BYTES = 3_000_000
"""A run keeps this much of its training and of its validation images, to export with."""
PACKAGES = ("nas-a3c", "keras", "tensorflow", "numpy", "optuna", "sqlalchemy")


def choose_target(settings: Settings, dataset: Dataset) -> Target:
    metric = None if settings.metric == "auto" else settings.metric
    target = TARGETS[dataset.task].of(dataset.train.labels, len(dataset.classes), metric)
    if metric not in (None, target.metric):
        raise InputError(f"--metric {metric} is for one class an input. Leave it out.")
    return target


def model_card(
    info: RunInfo, architecture: str, threshold: Threshold | None, settled: Mapping[str, Any]
) -> ModelCard:
    """Make the whole card of a model that leaves the run."""
    state = RunState.from_json(info.plan)
    card = ModelCard.of(info.classes, state.inputs, architecture, state.target.kind)
    card = replace(card, data=info.fingerprint[:12], **settled)
    if threshold:
        card = replace(card, positive=threshold.positive, threshold=threshold.value)
    stem = Design.parse(architecture, state.settled_plan().base).branches[0].stem
    if backbone := BACKBONES.get(stem.kind):
        source, licence = backbone.source, backbone.licence
        if state.pretrained not in (None, backbone.sha256):
            source, licence = f"a file with the SHA-256 {state.pretrained}", "unknown"
        card = replace(card, backbone_source=source, backbone_licence=licence)
    return card


def stored_settings(settings: Settings) -> dict[str, Any]:
    """Make paths absolute, so that the run can go on from any working folder."""
    stored = settings.model_dump(mode="json", exclude={"out", "resume"})
    for name in ("dataset", "data_dir", "pretrained", "warm_start"):
        is_name = stored[name] in (*NAMES, *BACKBONES, AUTO, NONE) and name != "data_dir"
        if stored[name] and not is_name and (path := Path(stored[name]).expanduser()).exists():
            stored[name] = str(path.resolve())
    return stored


def count_images(dataset: Dataset) -> ImageCounts:
    return ImageCounts(len(dataset.train), len(dataset.validation), len(dataset.test))


def describe(settings: Settings, state: RunState, dataset: Dataset) -> RunInfo:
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
        metric=state.target.metric,
        images=count_images(dataset),
        skipped=tuple((each.name, each.reason) for each in dataset.skipped),
        warnings=dataset.warnings,
        caveats=dataset.caveats,
    )


def _versions() -> dict[str, str]:
    return {name: found.version for name in PACKAGES for found in metadata.distributions(name=name)}


def sample_count(example: np.ndarray) -> int:
    """Return how many inputs like this one an export is calibrated on, and checked on."""
    return int(np.clip(SAMPLE_BYTES // example.nbytes, 64, 500))


def samples(dataset: Dataset, positive: str | None) -> bytes:
    count = sample_count(dataset.train.images[0])
    held_out, raw = dataset.validation, dataset.inputs.from_grid
    kept = {"images": raw(held_out.images[:count]), "labels": held_out.labels[:count]}
    if positive:
        rows = np.flatnonzero(held_out.labels == dataset.classes.index(positive))[:count]
        kept |= {"positives": raw(held_out.images[rows]), "positive_groups": held_out.groups[rows]}
    return pack(kept | {"calibration": raw(dataset.train.images[:count])})


def promise_of(info: RunInfo, kept: dict[str, np.ndarray]) -> Promise | None:
    if not (positive := info.settings.get("positive")):
        return None
    return Promise(positive, info.classes.index(positive), info.settings["min_recall"], kept)
