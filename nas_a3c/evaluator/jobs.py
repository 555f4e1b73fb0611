"""The messages between a search and its trainers. They are plain data, and need no Keras."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from nas_a3c.backbones.folded import LayerWeights
from nas_a3c.evaluator.augmentation import Augmentation
from nas_a3c.evaluator.spec import BranchFit, Spec, Training
from nas_a3c.layers.cost import Speed
from nas_a3c.records import Status, Timing
from nas_a3c.space.network import Network
from nas_a3c.targets import Predictions


@dataclass(frozen=True)
class Train:
    """Give a network its weights by the spec's method, and score it."""

    spec: Spec
    weights: bytes | None = None
    """The weights that the spec names as its start."""
    cutoff: float | None = None
    """The seconds after which the trainer gives up."""
    hurry: float | None = None
    """The seconds within which it ends in good order, with fewer steps if need be."""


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
    is_exact: bool = True
    """False if a lack of time or memory made the trainer depart from the spec."""


@dataclass(frozen=True)
class Probe:
    """Run a trained network on the first `images` validation images, under each change."""

    network: Network
    weights: bytes
    changes: tuple[Augmentation, ...]
    images: int
    seed: int = 0
    practice: Spec[Training] | None = None
    """A training that the network gets before the probe, and that is not kept."""
    spare: int = 0
    """The network has not learned from so many last training images, which are probed too."""


@dataclass(frozen=True)
class Predict:
    """Run a finished model on a whole split."""

    network: Network
    weights: bytes
    split: Literal["validation", "test"]


@dataclass(frozen=True)
class Embed:
    """Compute what a `taps` head reads in the examples from `start` to `stop`."""

    network: Network
    published: LayerWeights
    start: int
    stop: int


@dataclass(frozen=True)
class Embedded:
    features: np.ndarray
    seconds: float
    """The time that one image took."""


@dataclass(frozen=True)
class Appraise:
    """Find how a design of fixed branches is best solved, and what each branch adds."""

    spec: Spec[BranchFit]


@dataclass(frozen=True)
class Appraisal:
    fit: BranchFit
    worths: list[float]
    """By how much the design's merit falls without each branch."""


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
    """An identifier that tells one GPU from another."""


Job = Train | Appraise | Probe | Embed | Predict | Calibrate
