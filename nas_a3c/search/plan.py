"""Turning a budget and a measured speed into sizes and amounts of training, once.

Every rule here scales from one yardstick: ten minutes on two x86 cores, with 45,000 images.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from nas_a3c.datasets import Dataset
from nas_a3c.evaluator.jobs import Recipe
from nas_a3c.records import Metric
from nas_a3c.settings import DEFAULT_SECONDS, Settings
from nas_a3c.space.blueprint import BACKBONE_CUTS, Blueprint
from nas_a3c.space.cost import Cost, Speed
from nas_a3c.space.definition import SpaceDefinition

SEARCH_SHARE = 0.18
PROMOTION_SHARE = 0.07
FINAL_SHARE = 0.70
"""Of the time. Starting up and finishing take the rest."""

YARDSTICK_TRAINERS = 1.7
"""Two cores that share one network do the work of this many."""
YARDSTICK_IMAGES = 45_000
YARDSTICK_SEEN = 630_000
"""The images that the costliest network on offer gets to see in its final training."""

MOST_FINAL_EPOCHS = 300
MOST_CHILD_EPOCHS = 12
FEWEST_CHILD_STEPS = 30
SHIFTING_EPOCHS = 10
"""Shifts slow learning down, and pay only when images come round this many times."""
OVERFITTING_EPOCHS = 30
UNEVEN = 2.0
"""Classes are uneven if the largest has this many times the images of the smallest."""


@dataclass(frozen=True)
class Machine:
    speed: Speed = field(default_factory=Speed)
    """One trainer's, during the search."""
    final_trainers: float = YARDSTICK_TRAINERS
    """How many times faster the final training goes."""
    gpu: bool = False


@dataclass(frozen=True)
class Plan:
    """Stored with the run. `resume` and `--warm-start` use it again, so memo keys still match."""

    speed: Speed
    stride: int
    depth: int
    allowance: float
    """The most seconds of training per image, at `speed`, that a network's layers may cost."""
    child_recipe: Recipe
    child_steps: int
    child_images: int
    child_validation: int
    final_recipe: Recipe
    final_seconds: float
    """Of one trainer at `speed`: about what the final training will get."""
    final_steps: int
    """When time does not run out first."""
    short_final_steps: int
    """When --trials ended the search."""
    withheld: tuple[str, ...] = ()
    """Kinds of layer that this search would only waste children on."""

    def step_seconds(self, network: Cost) -> float:
        """One step of the final recipe, on one trainer."""
        return self.final_recipe.batch * self.speed.seconds(network)


def choose_metric(settings: Settings, dataset: Dataset) -> Metric:
    if settings.metric != "auto":
        return settings.metric
    counts = np.bincount(dataset.train.labels)
    return "balanced_accuracy" if counts.max() >= UNEVEN * counts.min() else "accuracy"


def default_side(settings: Settings, cores: int, images: int) -> int:
    """The side of the square that users' photos are reduced to. A GPU counts as many cores."""
    effort = settings.seconds / DEFAULT_SECONDS * cores / 2 if settings.seconds else 1.0
    side = (128 if settings.pretrained else 48) * (effort * min(1, 5_000 / images)) ** 0.2
    return int(np.clip(round(side / 8) * 8, 64 if settings.pretrained else 32, 224))


def default_stride(input_shape: tuple[int, ...]) -> int:
    """The stem leaves a map with sides of about 14 to 28."""
    side = math.sqrt(input_shape[0] * input_shape[1])
    return 1 if min(input_shape[:2]) < 16 else max(2, math.ceil(side / 28))


def make_plan(
    settings: Settings, dataset: Dataset, definition: SpaceDefinition, machine: Machine
) -> Plan:
    seconds, images = settings.seconds or DEFAULT_SECONDS, len(dataset.train)
    final_seconds = FINAL_SHARE * seconds * machine.final_trainers
    effort = final_seconds / (FINAL_SHARE * DEFAULT_SECONDS * YARDSTICK_TRAINERS)
    effort *= Speed().seconds_per_flop / machine.speed.seconds_per_flop
    # More effort goes about equally into a larger network and a longer training.
    seen = YARDSTICK_SEEN * (images / YARDSTICK_IMAGES) ** 0.3 * effort**0.45
    seen = min(seen, MOST_FINAL_EPOCHS * images)

    stride = default_stride(dataset.input_shape)
    limits = settings.max_params, settings.max_flops, settings.max_latency_ms, settings.max_size
    if effort > 100 and not any(limits):
        stride = max(1, stride // 2)
    blueprint = Blueprint(definition, dataset.input_shape, len(dataset.classes), stride)
    depth = 3 if settings.pretrained else 5 if effort < 2.5 else 6 if effort < 20 else 8
    depth = settings.max_depth or depth
    allowance = max(final_seconds / seen, _least_allowance(blueprint, machine.speed))

    batch = 512 if machine.gpu else 128
    batch = 32 if settings.pretrained else batch if images >= 10_000 else 64
    balance = choose_metric(settings, dataset) == "balanced_accuracy"
    child_recipe = _recipe(settings, dataset, max(32, batch // 2), balance, epochs=1)
    short_epochs = 3 if settings.pretrained else min(30, max(3, 20_000 / images))
    final_epochs = settings.final_epochs or (seen / images if settings.seconds else short_epochs)
    final_recipe = _recipe(settings, dataset, batch, balance, final_epochs)

    frozen = settings.inherit == "frozen"
    # What the costliest network would take for these images. A frozen child trains one layer of it.
    child_seconds = (3.5 * depth if frozen else 9.5) * (seconds / DEFAULT_SECONDS) ** 0.7
    child_seen = min(child_seconds / allowance, MOST_CHILD_EPOCHS * images)
    child_seen = max(child_seen, FEWEST_CHILD_STEPS * child_recipe.batch)
    child_images = images
    if frozen:
        cacheable = _cacheable(settings, blueprint, machine.speed, seconds)
        child_images = min(images, max(round(child_seen / 1.5), 2_000), cacheable)
    if settings.child_epochs:
        child_seen, child_images = settings.child_epochs * images, images

    child_steps = math.ceil(child_seen / min(child_recipe.batch, child_images))
    child_validation = child_images // 4 if frozen else round(child_seen / 3)

    def steps(epochs: float) -> int:
        return math.ceil((settings.final_epochs or epochs) * images / min(batch, images))

    return Plan(
        speed=machine.speed,
        stride=stride,
        depth=depth,
        allowance=allowance,
        child_recipe=child_recipe.lasting(child_steps),
        child_steps=child_steps,
        child_images=child_images,
        child_validation=min(len(dataset.validation), max(500, child_validation)),
        final_recipe=final_recipe,
        final_seconds=final_seconds,
        final_steps=steps(MOST_FINAL_EPOCHS),
        short_final_steps=steps(short_epochs),
        withheld=_withheld(definition, any(limits) or bool(settings.pretrained), final_epochs),
    )


def _recipe(
    settings: Settings, dataset: Dataset, batch: int, balance: bool, epochs: float
) -> Recipe:
    auto = settings.augment == "auto"
    shift = settings.augment in ("shift", "both") or (auto and epochs >= SHIFTING_EPOCHS)
    return Recipe(
        batch=batch,
        flip=settings.augment in ("flip", "both") or (auto and dataset.mirror),
        shift=round(min(dataset.input_shape[:2]) / 15) if shift else 0,
        balance=balance,
    )


def _withheld(definition: SpaceDefinition, cramped: bool, epochs: float) -> tuple[str, ...]:
    """`cramped` is whether a limit or a wide backbone may leave no room for full convolutions."""
    kinds = {family.kind for family in definition.layer}
    pointless = {
        # It saves weights and FLOPs, but takes as long to train as a convolution that learns more.
        "sep": "conv" in kinds and not cramped,
        "dropout": epochs < OVERFITTING_EPOCHS,
    }
    return tuple(kind for kind, useless in pointless.items() if useless and definition.priors)


def _least_allowance(blueprint: Blueprint, speed: Speed) -> float:
    """However short the time, room for a few small layers."""
    stem = blueprint.costs(())[0]
    return speed.seconds_per_flop * 1_000 * math.prod(stem.shape)


def _cacheable(settings: Settings, blueprint: Blueprint, speed: Speed, seconds: float) -> int:
    """How many images' features fit into the cache, for a few layers at once."""
    start = BACKBONE_CUTS[:1] if settings.pretrained else ()
    float16_bytes = 2 * math.prod(blueprint.costs(start)[0].shape)
    fitting = max(500, settings.cache_size // (5 * float16_bytes))
    if not settings.pretrained:
        return fitting
    # Passing the images through the backbone must leave time to search.
    forward = speed.seconds(blueprint.cost(BACKBONE_CUTS[-1:])) / 3
    return min(fitting, max(64, round(0.35 * SEARCH_SHARE * seconds / forward)))
