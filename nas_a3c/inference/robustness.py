"""How a model of pictures fares in other light, and behind another camera."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter

from nas_a3c.datasets import Dataset
from nas_a3c.datasets.batches import batches
from nas_a3c.datasets.decode.images import FilePixels
from nas_a3c.datasets.decode.pictures import ArrayPixels
from nas_a3c.inference.model import Model
from nas_a3c.records import Robustness
from nas_a3c.targets import Answering, beats
from nas_a3c.targets.predictions import Answers

CHANGES = "dim", "warm", "noisy", "blurred", "nearest"
DIM, WARM = 0.6, (1.15, 1.0, 0.8)
NOISE, BLUR = 8.0, 1.0
"""The deviations of the noise, in levels of 255, and of the blur, in the model's pixels."""
LEAST_HARM = 0.02
FEWEST_PHOTOS, MOST_PHOTOS = 24, 480
"""A run measures its model on at least and at most this many test photos, or else on none."""


def answers_under_changes(
    model: Model,
    pixels: FilePixels | ArrayPixels,
    wanted: np.ndarray,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the places of the `wanted` pictures that can be read, and each change's answers."""
    coarse, inputs = replace(pixels, resampling=Image.Resampling.NEAREST), model.card.inputs
    rng, read = np.random.default_rng(0), np.zeros_like(wanted)
    found = defaultdict[str, list](list)
    for smooth, nearest in zip(batches(pixels, inputs), batches(coarse, inputs), strict=True):
        places = np.intersect1d(smooth.places, nearest.places)
        if len(places := places[wanted[places]]):
            plain, sharp = (e.inputs[np.isin(e.places, places)] for e in (smooth, nearest))
            outputs = model.classify(np.concatenate([*_changed(plain, rng), sharp]))
            for name, own in zip(CHANGES, np.split(outputs, len(CHANGES)), strict=True):
                found[name].extend(model.card.decide(own))
            read[places] = True
            progress(int(places[-1]) + 1, len(wanted))
    return np.flatnonzero(read), {name: np.array(each) for name, each in found.items()}


def _changed(pictures: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Make the pictures dim, warm, noisy and blurred. Warm light leaves grey ones as they are."""
    is_colour, blur = pictures.shape[-1] == 3, ImageFilter.GaussianBlur(BLUR)
    planes = pictures if is_colour else pictures[..., 0]
    changed = (
        pictures * np.float32(DIM),
        pictures * np.array(WARM if is_colour else 1, np.float32),
        pictures + NOISE * rng.standard_normal(pictures.shape, np.float32),
        np.reshape([Image.fromarray(each).filter(blur) for each in planes], pictures.shape),
    )
    return [each.clip(0, 255).round().astype(np.uint8) for each in changed]


def compared(
    answering: Answering,
    labels: np.ndarray,
    groups: np.ndarray,
    clean: np.ndarray,
    changed: Mapping[str, np.ndarray],
    balanced: bool = False,
) -> Robustness:
    """Score each change's answers by the headline figure, and test them against the clean ones."""
    figure = answering.scorecard(labels, clean, groups).figures(balanced)[0]
    target = next((e for e in answering.targets if e.metric == figure.key), answering.targets[0])
    before, scores, harmful = Answers.of(target, clean, labels, groups), {}, []
    for name, answers in changed.items():
        figures = answering.scorecard(labels, answers, groups).figures(balanced=True)
        scores[name] = next(each.value for each in figures if each.key == figure.key)
        if beats(before, replace(before, outputs=answers), least=LEAST_HARM):
            harmful.append(name)
    return Robustness(
        len(labels), figure.key, figure.is_share, figure.value, scores, tuple(harmful)
    )


def of_test_photos(
    model: Model,
    dataset: Dataset,
    clean: np.ndarray,
    balanced: bool,
    latency_ms: float,
    seconds: float,
) -> Robustness | None:
    """Measure on as many test photos as the `seconds` hold. `clean` are the answers to them all."""
    if dataset.photos is None:
        return None
    test, until = dataset.test, time.monotonic() + seconds
    order = np.random.default_rng(0).permutation(len(test))[:MOST_PHOTOS]
    rows, found = list[int](), defaultdict[str, list](list)
    price = min(FEWEST_PHOTOS, len(test)) * len(CHANGES) * latency_ms / 1000
    for some in np.split(order, range(FEWEST_PHOTOS, len(order), FEWEST_PHOTOS)):
        if time.monotonic() + price > until:
            break
        pixels = FilePixels(dataset.photos, [test.names[row] for row in some])
        places, answers = answers_under_changes(model, pixels, np.ones(len(some), bool))
        rows.extend(some[places])
        for name, own in answers.items():
            found[name].extend(own)
    if not rows:
        return Robustness()
    changed = {name: np.array(each) for name, each in found.items()}
    labels, groups = test.labels[rows], test.groups[rows]
    return compared(model.card.answering, labels, groups, clean[rows], changed, balanced)
