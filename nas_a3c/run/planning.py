"""Turning a budget and a measured speed into sizes and amounts of training.

Every rule here scales from one yardstick: ten minutes on two x86 cores, with 45,000 images.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nas_a3c.datasets import Dataset
from nas_a3c.evaluator.spec import GPU_BATCH, Recipe
from nas_a3c.run.augmenting import SHIFTING_EPOCHS, asked_for
from nas_a3c.run.budget import FINAL_SHARE, OVERHEAD_SECONDS, PATIENCE_SHARE, SEARCH_SHARE
from nas_a3c.run.description import card_of, choose_metric
from nas_a3c.run.limits import constraints_of
from nas_a3c.run.state import Plan
from nas_a3c.settings import DEFAULT_SECONDS, Settings
from nas_a3c.space.backbones import cuts_of
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.cost import Speed
from nas_a3c.space.definition import SpaceDefinition
from nas_a3c.space.design import Design
from nas_a3c.space.layers import Layer
from nas_a3c.space.network import Network, Task
from nas_a3c.space.openings import STEM_STEPS, openings
from nas_a3c.space.sizing import scaled, shaped, sized

YARDSTICK_TRAINERS = 1.7
"""Two cores that share one network do the work of this many."""
YARDSTICK_IMAGES = 45_000
YARDSTICK_SEEN = 630_000
"""The images that the costliest network on offer gets to see in its final training."""

CHILD_SECONDS = 6.5
CHILD_SEEN = 28_000
"""What an edited child gets."""

NARROWEST_CHILD = 24
LEAST_DEPTH = 5
MOST_FINAL_EPOCHS = 300
MOST_CHILD_EPOCHS = 12
FEWEST_CHILD_STEPS = 30
OVERFITTING_EPOCHS = 30
DETAIL_KEEPS = 0.8
"""The share of its weights that a network must keep within the limits, at twice the resolution."""


@dataclass(frozen=True)
class Machine:
    speed: Speed = field(default_factory=Speed)
    """One trainer's, during the search."""
    final_speedup: float = YARDSTICK_TRAINERS
    """How many times faster the final training goes."""
    gpus: int = 0


def default_side(settings: Settings, cores: int, images: int) -> int:
    """The side of the square that users' photos are reduced to. A GPU counts as many cores."""
    if settings.pretrained and settings.episode == "edit":
        return 256 if images <= 3_000 else 224 if images <= 10_000 else 128  # Each design resizes.
    effort = settings.seconds / DEFAULT_SECONDS * cores / 2 if settings.seconds else 1.0
    usual = 128 if settings.pretrained else 48 if settings.episode == "grow" else 80
    side = usual * (effort * min(1, 5_000 / images)) ** 0.2
    return int(np.clip(round(side / 8) * 8, 64 if settings.pretrained else 32, 224))


def base_design(
    settings: Settings, dataset: Dataset, definition: SpaceDefinition, fine: bool = False
) -> Design:
    """The stem leaves a map with sides of about 14 to 28, or twice that if `fine`."""
    rows, columns, _ = grid = dataset.inputs.grid
    stride = 1 if min(rows, columns) < 16 else max(2, math.ceil(math.sqrt(rows * columns) / 28))
    if columns == 1:
        stride = math.ceil(rows / STEM_STEPS)
    stem = Layer(definition.stem)
    if definition.stem == "whiten":
        stem = Layer.of("whiten", stride=max(1, stride // 2) if fine else stride)
    auto = "both" if dataset.mirror else "shift"
    augment = asked_for(auto if settings.augment == "auto" else settings.augment, grid)
    return Design(Layer.of("picture", size=f"{rows}x{columns}"), stem, (), Layer("pooled"), augment)


def make_plan(
    settings: Settings,
    limit: float | None,
    dataset: Dataset,
    definition: SpaceDefinition,
    machine: Machine,
    backbone: str | None = None,
    given: str | None = None,
) -> Plan:
    """For a round of `limit` seconds, or with None one that only --trials limits."""
    seconds, images = limit or DEFAULT_SECONDS, len(dataset.train)
    final_seconds = FINAL_SHARE * seconds * machine.final_speedup
    effort, seen = (
        _effort(final_seconds, machine.speed),
        _seen(final_seconds, images, machine.speed),
    )
    limits = constraints_of(settings, card_of(dataset), latency=None)
    fine = effort > 100 and not limits
    base = base_design(settings, dataset, definition, fine)
    task = Task(dataset.inputs, len(dataset.classes), definition, base)
    own = task.named(given) if given else None
    tunes = bool(settings.pretrained and (settings.episode == "grow" or own))
    depth = 3 if tunes else LEAST_DEPTH if effort < 2.5 else 6 if effort < 20 else 8
    depth = settings.max_depth or depth
    cost_cap = max(final_seconds / seen, _least_cap(task, machine.speed))

    batch = GPU_BATCH if machine.gpus else 128
    batch = 32 if tunes else batch if images >= 10_000 else 64
    balance = choose_metric(settings, dataset) == "balanced_accuracy"
    child_recipe = _recipe(settings, max(32, batch // 2), balance, epochs=1)
    short_epochs = 3 if tunes else min(30, max(3, 20_000 / images))
    final_epochs = settings.final_epochs or (seen / images if limit else short_epochs)
    final_recipe = _recipe(settings, batch, balance, final_epochs)

    frozen = settings.inherit == "frozen"
    # What the costliest network would take for these images. A frozen child trains one layer of it.
    child_seconds = (3.5 * depth if frozen else 9.5) * (seconds / DEFAULT_SECONDS) ** 0.7
    child_seen = min(child_seconds / cost_cap, MOST_CHILD_EPOCHS * images)
    child_seen = max(child_seen, FEWEST_CHILD_STEPS * child_recipe.batch)
    child_images = images
    if frozen:
        cacheable = _cacheable(settings, task, backbone, machine.speed, seconds)
        child_images = min(images, max(round(child_seen / 1.5), 2_000), cacheable)
    if settings.child_epochs:
        child_seen, child_images = settings.child_epochs * images, images

    child_steps = math.ceil(child_seen / min(child_recipe.batch, child_images))
    child_validation = child_images // 4 if frozen else round(child_seen / 3)

    def steps(epochs: float) -> int:
        return math.ceil((settings.final_epochs or epochs) * images / min(batch, images))

    plan = Plan(
        base=base,
        speed=machine.speed,
        depth=depth,
        cost_cap=cost_cap,
        child_recipe=child_recipe.lasting(child_steps),
        child_steps=child_steps,
        child_images=child_images,
        child_validation=min(len(dataset.validation), max(500, child_validation)),
        final_recipe=final_recipe,
        final_speedup=machine.final_speedup,
        final_seconds=final_seconds,
        final_steps=steps(MOST_FINAL_EPOCHS),
        short_final_steps=steps(short_epochs),
        withheld=_withheld(definition, bool(limits or tunes), final_epochs),
        fine=fine,
        gpus=machine.gpus,
    )
    if settings.episode == "grow":
        return plan
    if own:
        cap = plan.speed.seconds(own.cost)
    else:
        if settings.is_tight:
            plan = replace(plan, fine=_has_room_for_detail(plan, task, limits, images))
        default, *_ = openings(task.inputs.grid, plan.fine, settings.is_tight).values()
        cap = _child_cap(plan, task, default, seconds, images)
        if held := _held_by(limits, plan, task, default, images):
            # Smaller children would favour designs that fill a limit cheaply.
            cap = max(cap, plan.speed.seconds(held.cost))
    return _for_editing(plan, cap, seconds, images, settings.child_epochs)


def final_cap(plan: Plan, images: int) -> float:
    """The seconds per image of the network that makes the most of the final training's time."""
    free = plan.speed.least_step / plan.final_recipe.batch  # A smaller one would be no faster.
    return max(free, plan.final_seconds / _seen(plan.final_seconds, images, plan.speed))


def replan(
    plan: Plan,
    settings: Settings,
    limit: float | None,
    dataset: Dataset,
    definition: SpaceDefinition,
) -> Plan:
    """For a round with another limit. Children train as before, to be compared with the old."""
    new = make_plan(settings, limit, dataset, definition, Machine(plan.speed, plan.final_speedup))
    return replace(
        plan,
        cost_cap=max(plan.cost_cap, new.cost_cap),
        final_recipe=replace(plan.final_recipe, shifts=new.final_recipe.shifts),
        final_seconds=new.final_seconds,
        patience=_patience(limit or DEFAULT_SECONDS, plan),
        withheld=tuple(kind for kind in plan.withheld if kind in new.withheld),
    )


def _effort(final_seconds: float, speed: Speed) -> float:
    """As a multiple of the yardstick's."""
    yardstick = FINAL_SHARE * DEFAULT_SECONDS * YARDSTICK_TRAINERS / Speed().seconds_per_flop
    return final_seconds / speed.seconds_per_flop / yardstick


def _seen(final_seconds: float, images: int, speed: Speed) -> float:
    """More effort goes about equally into a larger network and a longer training."""
    seen = (
        YARDSTICK_SEEN * (images / YARDSTICK_IMAGES) ** 0.3 * _effort(final_seconds, speed) ** 0.45
    )
    return min(seen, MOST_FINAL_EPOCHS * images)


def _held_by(
    limits: Sequence[Constraint], plan: Plan, task: Task, design: Design, images: int
) -> Network | None:
    """The design at its final size, if the limits and not the time decide that."""
    network = sized(task, design, limits) if limits else None
    is_held = network and plan.speed.seconds(network.cost) <= final_cap(plan, images)
    return network if is_held else None


def _has_room_for_detail(plan: Plan, task: Task, limits: Sequence[Constraint], images: int) -> bool:
    """Time that cannot go into weights goes into resolution, unless that starves the layers."""
    defaults = (
        next(iter(openings(task.inputs.grid, fine, True).values())) for fine in (False, True)
    )
    usual, detailed = (_held_by(limits, plan, task, each, images) for each in defaults)
    return bool(usual and detailed and detailed.cost.params >= DETAIL_KEEPS * usual.cost.params)


def _child_seconds(seconds: float) -> float:
    return CHILD_SECONDS * (seconds / DEFAULT_SECONDS) ** 0.7


def _child_cap(plan: Plan, task: Task, default: Design, seconds: float, images: int) -> float:
    """Children are smaller than the final network, so that a few seconds take them far enough."""
    if plan.keeps_size:  # The winner's compiled step then serves its final training too.
        return final_cap(plan, images)
    seen = CHILD_SEEN * _effort(plan.final_seconds, plan.speed) ** 0.45
    least = plan.speed.seconds(task.network(scaled(shaped(task, default), NARROWEST_CHILD)).cost)
    return max(least, min(_child_seconds(seconds) / seen, final_cap(plan, images)))


def _for_editing(
    plan: Plan, cap: float, seconds: float, images: int, child_epochs: float | None
) -> Plan:
    """With the training that children get, at a cost of `cap` seconds an image."""
    if plan.keeps_size:
        plan = replace(plan, child_recipe=replace(plan.final_recipe, shifts=False))
    cap = max(cap, plan.speed.least_step / plan.child_recipe.batch)
    batch = min(plan.child_recipe.batch, images)
    seen = min(_child_seconds(seconds) / cap, MOST_CHILD_EPOCHS * images)
    seen = max(seen, FEWEST_CHILD_STEPS * batch)
    steps = math.ceil((child_epochs * images if child_epochs else seen) / batch)
    plan = replace(
        plan,
        child_cap=cap,
        child_steps=steps,
        child_recipe=plan.child_recipe.lasting(steps),
        final_recipe=replace(plan.final_recipe, shifts=True),
    )
    return replace(plan, patience=_patience(seconds, plan))


def _patience(seconds: float, plan: Plan) -> int:
    child = OVERHEAD_SECONDS + plan.speed.compile_seconds
    child += plan.child_steps * plan.child_recipe.batch * plan.child_cap
    return max(1, round(PATIENCE_SHARE * seconds / child))


def _recipe(settings: Settings, batch: int, balance: bool, epochs: float) -> Recipe:
    shifts = settings.augment != "auto" or epochs >= SHIFTING_EPOCHS
    return Recipe(batch, shifts=shifts, balance=balance)


def _withheld(definition: SpaceDefinition, cramped: bool, epochs: float) -> tuple[str, ...]:
    """`cramped` is whether a limit or a wide backbone may leave no room for full convolutions."""
    kinds = {family.kind for family in definition.layer}
    pointless = {
        # It saves weights and FLOPs, but takes as long to train as a convolution that learns more.
        "sep": "conv" in kinds and not cramped,
        "dropout": epochs < OVERFITTING_EPOCHS,
    }
    return tuple(kind for kind, useless in pointless.items() if useless and definition.priors)


def _least_cap(task: Task, speed: Speed) -> float:
    """However short the time, room for a few small layers."""
    return speed.seconds_per_flop * 1_000 * math.prod(task.grown(()).costs[0].shape)


def _cacheable(
    settings: Settings, task: Task, backbone: str | None, speed: Speed, seconds: float
) -> int:
    """How many images' features fit into the cache, for a few layers at once."""
    cuts = cuts_of(backbone) if backbone else ()
    float16_bytes = 2 * math.prod(task.grown(cuts[:1]).costs[0].shape)
    fitting = max(500, settings.cache_size // (5 * float16_bytes))
    if not cuts:
        return fitting
    # Passing the images through the backbone must leave time to search.
    forward = speed.seconds(task.grown(cuts[-1:]).cost) / 3
    return min(fitting, max(64, round(0.35 * SEARCH_SHARE * seconds / forward)))
