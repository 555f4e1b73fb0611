"""All that decides the result of a training. Plain data, with no need of Keras."""

import hashlib
import json
import math
from dataclasses import astuple, dataclass, replace

from nas_a3c.space.network import Network

VERSION = 1
"""Of the training code. Raise it when a spec would give another result, beyond a seed's luck."""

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

    None suits it to the steps. A training that the clock ends, or that comes in parts, needs
    `lasting`.
    """
    shifts: bool = False
    """Whether to use the design's shifts. They slow learning down, and pay in long trainings."""

    def lasting(self, steps: float) -> "Recipe":
        return replace(self, rate=rate_for(steps))


@dataclass(frozen=True)
class Amount:
    """How long to train: for `steps`, or for `seconds` if they run out first.

    The learning rate follows whichever is further along, so it ends where it should either way.
    With no steps, the weights are only validated.
    """

    steps: int
    seconds: float | None = None
    start: float = 0.0
    stop: float = 1.0
    """The part of the learning-rate schedule to cover. Long trainings come in several."""

    def share(self, done: float) -> float:
        """Of the whole schedule, once so much of this part is done."""
        return self.start + done * (self.stop - self.start)


@dataclass(frozen=True)
class Fit:
    """How to solve the head of fixed branches."""

    sample: int
    """The leading examples that settle how each branch is read."""
    examples: int = 0
    """Those that the head learns from, if more than the sample."""
    evenness: float = 0.0
    """As in `ridge.Reader.evened`."""
    penalties: tuple[float, ...] = ()
    """The best of these is taken. By default all the usual ones are tried."""
    sees_validation: bool = True
    keeps_weights: bool = False

    def for_delivery(self, examples: int, sees_validation: bool) -> "Fit":
        """More examples may want another penalty than the sample did."""
        (penalty,) = self.penalties
        nearby = penalty / 4, penalty, 4 * penalty
        return Fit(self.sample, examples, self.evenness, nearby, sees_validation, True)


@dataclass(frozen=True)
class TrainSpec:
    network: Network
    recipe: Recipe
    amount: Amount
    seed: int = 0
    data: str = ""
    """The fingerprint of the training and validation splits."""
    pretrained: str | None = None
    """The digest of the file that a backbone's weights come from."""
    inherits: str | None = None
    """The key of the evaluation whose weights it starts from. Sections they lack start anew."""
    frozen: int = 0
    """How many leading sections are fixed. The rest learn on their cached output, head anew."""
    train_images: int | None = None
    validation_images: int | None = None
    """Use only the first so many."""
    fit: Fit | None = None

    def settled_fit(self) -> Fit:
        assert self.fit is not None
        return self.fit

    def to_json(self) -> str:
        """The canonical form. Stored runs depend on these names, whatever the fields are called."""
        recipe, amount, definition = self.recipe, self.amount, self.network.task.definition
        is_balanced = self.network.task.target.metric == "balanced_accuracy"
        facts = {
            "version": VERSION,
            "design": str(self.network.design),
            "blocks": {each.kind: each.block for each in definition.layer if each.block},
            "recipe": [recipe.batch, recipe.rate, recipe.shifts, is_balanced],
            "amount": [amount.steps, amount.seconds, amount.start, amount.stop],
            "seed": self.seed,
            "data": self.data,
            "pretrained": self.pretrained,
            "inherits": self.inherits,
            "frozen": self.frozen,
            "images": [self.train_images, self.validation_images],
        }
        if self.fit:
            facts["fit"] = astuple(self.fit)
        return json.dumps(facts, sort_keys=True)

    @property
    def key(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()[:32]
