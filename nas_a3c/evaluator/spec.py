"""A spec holds all that decides an evaluation's result. It is plain data, and needs no Keras."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, replace
from typing import Generic, TypeVar

from nas_a3c.space.network import Network

VERSION = 2
"""Raise this when the same spec would give another result. `test_recipe.py` fails until you do."""

RATE_SCALE = 1.3
MOST_RATE = 0.12
MODEL_TUNING, BACKBONE_TUNING = 0.5, 0.1
"""A user's model is tuned at the first share of the rate, and a whole backbone at the second."""


def rate_for(steps: float) -> float:
    """Return the peak rate for a training of about this length. Steps add up as a random walk."""
    return min(MOST_RATE, RATE_SCALE / math.sqrt(max(1, steps)))


def rate_share(network: Network) -> float:
    """Return the share of the usual rate. The less of a backbone is left, the more it learns."""
    if not (network.design.carving and network.design.is_pretrained):
        return 1.0
    if not network.design.backbone:
        return MODEL_TUNING
    return min(MODEL_TUNING, BACKBONE_TUNING / network.kept**0.8)


@dataclass(frozen=True)
class Recipe:
    batch: int = 128
    rate: float | None = None
    """The peak learning rate of convolutions, as the radians that a filter turns in a step.

    None suits the rate to the steps. Use `lasting` for a training that is timed or has parts.
    """
    shifts: bool = False
    """Whether to use the design's shifts. They slow learning down, and pay in long trainings."""

    def lasting(self, steps: float, share: float = 1.0) -> "Recipe":
        return replace(self, rate=share * rate_for(steps))


@dataclass(frozen=True)
class Amount:
    """A training lasts for `steps`, or for `seconds` if those run out first.

    The learning rate follows whichever is further along, so it ends where it should either way.
    With no steps, the weights are only validated.
    """

    steps: int
    seconds: float | None = None
    start: float = 0.0
    stop: float = 1.0
    """`start` and `stop` are shares of the learning-rate schedule. A long training has parts."""

    def share(self, done: float) -> float:
        """Return the place in the whole schedule when the share `done` of this part is over."""
        return self.start + done * (self.stop - self.start)


@dataclass(frozen=True)
class Training:
    """The method that trains a network by gradient descent."""

    recipe: Recipe
    amount: Amount
    frozen: int = 0
    """The number of leading sections that do not learn. The others start anew on their output."""
    train_images: int | None = None
    validation_images: int | None = None
    """If set, these two counts limit each split to its first images."""


@dataclass(frozen=True)
class BranchFit:
    """The method that solves the head of fixed branches."""

    sample: int
    """The number of leading examples that settle how each branch is read."""
    examples: int = 0
    """The number of examples that the head learns from, if that is more than the sample."""
    evenness: float = 0.0
    """How far `ridge.Reader.evened` shrinks each branch's strongest directions."""
    penalties: tuple[float, ...] = ()
    """The ridge penalties to choose from. By default all the usual ones are tried."""
    sees_validation: bool = True
    keeps_weights: bool = False

    def for_delivery(self, examples: int, sees_validation: bool) -> "BranchFit":
        """Also try nearby penalties, since more examples may want another than the sample did."""
        (penalty,) = self.penalties
        nearby = penalty / 4, penalty, 4 * penalty
        return BranchFit(self.sample, examples, self.evenness, nearby, sees_validation, True)


@dataclass(frozen=True)
class HeadFit:
    """The method that solves a head on a backbone's features of the first `images` examples."""

    images: int
    sees_validation: bool


@dataclass(frozen=True)
class Mix:
    """The method that mixes a trained network's logits with those of the evaluation `solved`."""

    solved: str


@dataclass(frozen=True)
class Ranking:
    """The method that sorts a parent's channels by their worth on a `sample` of the examples."""

    sample: int
    examples: int
    """The number of examples that it is scored on."""


HARMS = "harms"
"""A ranked parent keeps the harm of each width among its weights, as a section of this name."""


@dataclass(frozen=True)
class Carving:
    """The method that cuts a child from a ranked parent, and repairs it on `sample` examples."""

    sample: int
    rows: int
    """The number of places in those examples that each layer is solved on."""
    examples: int
    """The number of examples that it is scored on."""
    keeps_weights: bool = False


AnyMethod = TypeVar("AnyMethod", bound=Training | BranchFit | HeadFit | Mix | Ranking | Carving)


@dataclass(frozen=True)
class Start:
    """The weights that an evaluation starts from. Sections that they lack are drawn anew."""

    evaluation: str | None = None
    """The key of an earlier evaluation, whose weights come before a backbone's."""
    backbone: str | None = None
    digest: str | None = None
    """The SHA-256 of the backbone's file, if the user named one."""


@dataclass(frozen=True)
class Spec(Generic[AnyMethod]):
    network: Network
    method: AnyMethod
    seed: int = 0
    data: str = ""
    """The fingerprint of the training and validation splits."""
    start: Start = Start()

    def to_json(self) -> str:
        """Return the canonical form. A change to it makes stored runs score their designs anew."""
        task = self.network.task
        facts = {
            "version": VERSION,
            "design": str(self.network.design),
            "blocks": {each.kind: each.block for each in task.definition.layer if each.block},
            "metric": task.target.metric,
            "method": asdict(self.method),
            "seed": self.seed,
            "data": self.data,
            "start": asdict(self.start),
        }
        return json.dumps(facts, sort_keys=True)

    @property
    def key(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()[:32]
