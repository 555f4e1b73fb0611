"""The tasks that the policy is trained and judged on, each with its family.

A family is a source and all that is derived from it. A policy is judged only on families that it
was not trained on.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import signal

from benchmarks.seeds import RESULTS
from nas_a3c.datasets.signals.series import series_in
from nas_a3c.space.moves.branching import VERSION

RECORDINGS = RESULTS / f"branches-{VERSION}"

SEARCHED, UNSEEN = 400, 300
"""The most examples that a search scores its children on, and that judge what it chose."""

SIGNALS = ["sounds", "gestures", "crops", "words", "heartbeats", "splices", "motion", "bearings"]
PICTURES = ["spoken-digits", "steel", "digit-sums", "languages"]
AEON = ["ACSF1", "ArrowHead", "BasicMotions", "ItalyPowerDemand", "JapaneseVowels_eq", "OSULeaf"]
AEON += ["PickupGestureWiimoteZ_eq"]
RATES = {"sounds": 8_000, "words": 8_000}
GENERATED = 10

FAMILIES = {"Phalan": "Phalanx", "GunPoint": "GunPoint", "Sony": "Sony", "spoken": "words"}
FAMILIES |= {"BeetleFly": "MPEG-7", "BirdChicken": "MPEG-7"}

FOLDS = (
    "sounds gestures crops bearings steel languages ArrowHead BasicMotions ItalyPowerDemand "
    "Phalanx BME Coffee Earthquakes Lightning2 MPEG-7 ShapeletSim SmoothSubspace",
    "words heartbeats splices motion digit-sums ACSF1 JapaneseVowels_eq OSULeaf "
    "PickupGestureWiimoteZ_eq GunPoint Sony Adiac CBF Herring Plane PowerCons SyntheticControl "
    "Wine WormsTwoClass",
)
"""The families that each of the judged policies never sees."""

Source = Literal["archive", "real", "derived", "generated"]


@dataclass(frozen=True)
class Examples:
    signals: np.ndarray
    """Indexed by example, step and channel. The unseen ones come last."""
    labels: np.ndarray
    groups: np.ndarray
    unseen: int = 0
    rate: float | None = None


@dataclass(frozen=True)
class Task:
    name: str
    source: Source
    load: Callable[[], Examples]


def family_of(name: str) -> str:
    known = (family for part, family in FAMILIES.items() if part in name)
    return next(known, re.sub(r"\+.*", "", name))


def fold_of(name: str) -> int | None:
    return next((n for n, fold in enumerate(FOLDS) if family_of(name) in fold.split()), None)


def weights_without(fold: int) -> Path:
    return RECORDINGS.with_name(f"{RECORDINGS.name}-without-{fold}.npz")


def tasks(suite: Path, archive: Path, aeon: Path) -> Iterator[Task]:
    for path in sorted(archive.glob("*.npz")):
        yield Task(path.stem, "archive", partial(_from_npz, path))
    for name in SIGNALS:
        yield Task(name, "real", partial(_from_npz, suite / f"{name}.npz"))
    for number, name in enumerate(SIGNALS):
        for change in (CHANGES[number % len(CHANGES)], CHANGES[(number + 2) % len(CHANGES)]):
            load = partial(_derived, suite / f"{name}.npz", change)
            yield Task(f"{name}+{change.__name__}", "derived", load)
    for name in PICTURES:
        yield Task(f"{name}+rows", "derived", partial(_derived, suite / f"{name}.npz", rows))
    for seed in range(GENERATED):
        yield Task(f"generated+{seed}", "generated", partial(_generated, seed))
    for name in AEON:
        yield Task(name, "real", partial(_from_ts, aeon / name.removesuffix("_eq") / name))


def slower(examples: Examples, rng: np.random.Generator) -> Examples:
    factor = 8 if examples.rate else 2
    signals = signal.resample_poly(examples.signals, 1, factor, axis=1)
    return replace(examples, signals=signals, rate=examples.rate and examples.rate / factor)


def noisy(examples: Examples, rng: np.random.Generator) -> Examples:
    noise = rng.standard_normal(examples.signals.shape, np.float32)
    return replace(examples, signals=examples.signals + noise * examples.signals.std() / 3)


def shifted(examples: Examples, rng: np.random.Generator) -> Examples:
    """Half of each signal, from anywhere."""
    half = examples.signals.shape[1] // 2
    cuts = [each[(start := rng.integers(half)) : start + half] for each in examples.signals]
    return replace(examples, signals=np.stack(cuts))


def one_channel(examples: Examples, rng: np.random.Generator) -> Examples:
    """At another level in each example."""
    levels = rng.lognormal(0, 0.5, (len(examples.signals), 1, 1))
    return replace(examples, signals=examples.signals[..., :1] * levels, rate=None)


def rows(examples: Examples, rng: np.random.Generator) -> Examples:
    """A picture's, as they are. Its many classes become six at most."""
    return replace(examples, labels=examples.labels * 6 // (examples.labels.max() + 1))


CHANGES = slower, shifted, one_channel, noisy, shifted


def _derived(path: Path, change: Callable) -> Examples:
    whole = _from_npz(path, unseen=0)
    return change(whole, np.random.default_rng(0))


def _from_npz(path: Path, unseen: int = UNSEEN) -> Examples:
    arrays = np.load(path)
    train, test = ((arrays[f"x_{split}"], arrays[f"y_{split}"]) for split in ("train", "test"))
    groups = arrays.get("group_train", np.arange(len(train[1])))
    return replace(_sampled(train, test, groups, unseen), rate=RATES.get(path.stem))


def _from_ts(stem: Path) -> Examples:
    def read(split: str) -> tuple[np.ndarray, np.ndarray]:
        with Path(f"{stem}_{split}.ts").open() as file:
            labels, signals = zip(*series_in(file, stem.name), strict=True)
        return np.stack(signals), np.array(labels)

    train, test = read("TRAIN"), read("TEST")
    return _sampled(train, test, np.arange(len(train[1])), UNSEEN)


def _sampled(train: tuple, test: tuple, groups: np.ndarray, unseen: int) -> Examples:
    rng = np.random.default_rng(0)
    ours, theirs = (rng.permutation(len(each[1])) for each in (train, test))
    ours, theirs = ours[:SEARCHED], theirs[:unseen]
    signals, labels = (
        np.concatenate([a[ours], b[theirs]]) for a, b in zip(train, test, strict=True)
    )
    return Examples(
        signals.reshape(*signals.shape[:2], -1).astype(np.float32),
        np.unique(labels, return_inverse=True)[1],
        np.unique(groups[ours], return_inverse=True)[1],
        len(theirs),
    )


def _generated(seed: int) -> Examples:
    """Coloured noise, in which each class hides a tone, a shape or a rhythm of its own."""
    rng = np.random.default_rng(seed)
    steps, channels = int(2 ** rng.uniform(5.5, 10.5)), rng.choice([1, 1, 3, 6])
    labels, time = rng.integers(rng.integers(2, 7), size=300), np.arange(steps)
    noise = rng.normal(size=(len(labels), steps, channels))
    signals = signal.lfilter([1], [1, -rng.uniform(0, 0.95)], noise, axis=1)
    signals /= signals.std()
    width, period = steps // rng.integers(3, 9), 2 ** rng.uniform(1.5, 4)
    shapes = signal.resample(rng.normal(size=(labels.max() + 1, 6)), width, axis=1)
    for each, label in zip(signals[..., 0], labels, strict=True):
        phase = 2 * np.pi * (time / (period * 1.12**label) + rng.random())
        match seed % 4:
            case 0:
                each += 4 / np.sqrt(steps) * np.sin(phase)
            case 1 | 2:
                start = rng.integers(steps - width) if seed % 4 == 1 else steps // 3
                each[start : start + width] += shapes[label] * (1.5 if seed % 4 == 1 else 0.7)
            case 3:
                each *= 1 + 0.7 * np.sin(phase / 4)
    return Examples(signals, labels, np.arange(len(labels)))
