"""The messages between a search and its trainers. Plain data, with no need of Keras."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from nas_a3c.backbones.folded import LayerWeights
from nas_a3c.evaluator.augmentation import Augmentation
from nas_a3c.evaluator.spec import Fit, TrainSpec
from nas_a3c.layers.cost import Speed
from nas_a3c.records import Status, Timing
from nas_a3c.space.network import Network
from nas_a3c.targets import Predictions


@dataclass(frozen=True)
class Train:
    """Or solve, if the spec has a `fit`."""

    spec: TrainSpec
    weights: bytes | None = None
    """Those that the spec inherits, or its backbone's."""
    cutoff: float | None = None
    """Give up after this many seconds."""
    hurry: float | None = None
    """End in good order within this many, with fewer steps than the spec's if need be."""


@dataclass(frozen=True)
class Trained:
    status: Status
    timing: Timing = field(default_factory=Timing)
    steps: int = 0
    images_seen: int = 0
    train_loss: float | None = None
    predictions: Predictions | None = None
    weights: bytes | None = None
    error: str | None = None


@dataclass(frozen=True)
class Probe:
    """Run a trained network on the first so many validation images, changed in each way."""

    network: Network
    weights: bytes
    changes: tuple[Augmentation, ...]
    images: int
    seed: int = 0
    practice: TrainSpec | None = None
    """A training that those weights get first, and that is not kept."""


@dataclass(frozen=True)
class Predict:
    """A finished model's `Predictions` for a whole split."""

    network: Network
    weights: bytes
    split: Literal["validation", "test"]


@dataclass(frozen=True)
class Embed:
    """What a network's `taps` head would read in some images."""

    network: Network
    published: LayerWeights
    start: int
    stop: int
    """Among the `Examples`."""


@dataclass(frozen=True)
class Embedded:
    features: np.ndarray
    seconds: float
    """For each image."""


@dataclass(frozen=True)
class Appraise:
    """Find how a design of fixed branches is best solved, and what each branch adds."""

    spec: TrainSpec


@dataclass(frozen=True)
class Appraisal:
    fit: Fit
    worths: list[float]
    """By how much the design's merit falls without each."""


@dataclass(frozen=True)
class Calibrate:
    """Name the device and, if `timed`, measure its speed."""

    timed: bool
    leads: bool = True


@dataclass(frozen=True)
class Calibration:
    device: str
    gpu: bool
    speed: Speed | None
    card: str = ""
    """Tells one GPU from another."""


Job = Train | Appraise | Probe | Embed | Predict | Calibrate
