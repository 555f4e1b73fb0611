"""The messages between a search and its trainers. Plain data, with no need of Keras."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from nas_a3c.records import Status, Timing
from nas_a3c.space.blueprint import Blueprint
from nas_a3c.space.cost import Speed
from nas_a3c.space.layers import Architecture

RATE_SCALE = 1.3
MOST_RATE = 0.12


def rate_for(steps: float) -> float:
    """The peak rate for a training of about this length. Steps add up like a random walk."""
    return min(MOST_RATE, RATE_SCALE / math.sqrt(max(1, steps)))


@dataclass(frozen=True)
class Recipe:
    """How to train."""

    batch: int = 128
    rate: float | None = None
    """The peak learning rate of convolutions: how far, in radians, a filter turns in a step.

    None suits it to the job's steps. A training that the clock ends, or that comes in parts, needs
    `lasting`.
    """
    flip: bool = False
    shift: int = 0
    """Pixels by which an image may move each way."""
    balance: bool = False
    """Whether to weight the loss so that every class counts alike."""

    def lasting(self, steps: float) -> "Recipe":
        return replace(self, rate=rate_for(steps))


@dataclass(frozen=True)
class Amount:
    """How long to train: for `steps`, or for `seconds` if they run out first.

    The learning rate follows whichever is further along, so it ends where it should either way.
    """

    steps: int
    seconds: float | None = None
    start: float = 0.0
    stop: float = 1.0
    """The part of the learning-rate schedule to cover. Long trainings come in several."""


@dataclass(frozen=True)
class Train:
    blueprint: Blueprint
    architecture: Architecture
    recipe: Recipe
    amount: Amount
    seed: int
    weights: bytes | None = None
    """An earlier result's. Sections that it lacks start anew."""
    frozen: int = 0
    """How many leading sections are fixed. The rest learn on their cached output, head anew."""
    train_images: int | None = None
    validation_images: int | None = None
    """Use only the first so many."""
    cutoff: float | None = None
    """Give up after this many seconds."""


@dataclass(frozen=True)
class Trained:
    status: Status
    timing: Timing = field(default_factory=Timing)
    steps: int = 0
    images_seen: int = 0
    train_loss: float | None = None
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    weights: bytes | None = None
    error: str | None = None


@dataclass(frozen=True)
class PredictTest:
    """Run a finished model on the test split."""

    blueprint: Blueprint
    architecture: Architecture
    weights: bytes


@dataclass(frozen=True)
class Predicted:
    classes: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True)
class Calibrate:
    """Name the device and, if `timed`, measure its speed."""

    timed: bool


@dataclass(frozen=True)
class Calibration:
    device: str
    gpu: bool
    speed: Speed | None


Job = Train | PredictTest | Calibrate
