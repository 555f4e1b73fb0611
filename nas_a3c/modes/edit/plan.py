"""What edited children cost, how long they train, and what the mode stores."""

import math
from dataclasses import replace

from nas_a3c.modes import warm_start
from nas_a3c.run.planning import Brief, final_seen, with_children
from nas_a3c.run.state import Notes, Plan
from nas_a3c.settings import DEFAULT_SECONDS
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network
from nas_a3c.space.openings import openings_for
from nas_a3c.space.sizing import scaled, shaped, sized

CHILD_SECONDS, CHILD_SEEN = 7.0, 28_000
"""What a child gets in a rematch, in the yardstick's time."""

REMATCH = 5
"""How many times longer that is than a first score."""

FEWEST_FIRST_STEPS = 45
"""With fewer, even a design that suits the data shows too little skill to be told from others."""

FIRST_VALIDATION = 1_000
"""The least that a first score is measured on, as far as there are so many."""

NARROWEST_CHILD = 24
FEWEST_CHILDREN = 5

COMPILING_SHARE = 0.05
"""Of the final training's time, the most that compiling another size of the winner may take."""

DETAIL_KEEPS = 0.8
"""The share of its weights that a network must keep within the limits, at twice the resolution."""

PATIENCE_SHARE = 0.025
"""Of a round's time, what edits may take without unseating the incumbent."""

TELLING_MISTAKES = 400
"""With so many, a gain of a tenth stands out from noise. Fewer show only larger, rarer gains."""


class EditNotes(Notes, frozen=True):
    key = "edit"

    child_cap: float
    """The seconds of training per image that every child is sized to."""
    fine: bool
    """Whether there is time, and room within the limits, for twice the usual resolution."""
    keeps_size: bool
    """Whether children have the final size, so that the winner need not be compiled again."""
    rematch_steps: int = 0
    """With none, first scores decide."""
    incumbent: str | None = None
    """The key of the best design's first score."""


class EditRound(Notes, frozen=True):
    key, for_one_round = "edit", True

    fruitless: int = 0
    """Children since the incumbent last changed. A rematch counts for as many as it costs."""
    unseated: bool = False
    """Whether it has, in this round."""


def make_plan(brief: Brief) -> tuple[Plan, EditNotes]:
    plan, speed, is_tight = brief.plan(), brief.device.speed, brief.settings.is_tight
    keeps_size = speed.compile_seconds > COMPILING_SHARE * plan.final_seconds
    fine = _has_room_for_detail(brief, plan) if is_tight else brief.is_fine
    default, cap = _default(brief, fine), final_cap(plan, brief.images)
    if keeps_size:
        plan = replace(plan, child_recipe=replace(plan.final_recipe, shifts=False))
    else:
        # Smaller than the final network, so that a few seconds take them far enough.
        seconds = CHILD_SECONDS * (brief.seconds / DEFAULT_SECONDS) ** 0.7
        least = brief.task.network(scaled(shaped(brief.task, default), NARROWEST_CHILD))
        cap = max(speed.seconds(least.cost), min(seconds / (CHILD_SEEN * brief.effort**0.45), cap))
        plan = replace(plan, fewest_children=FEWEST_CHILDREN)
    if held := _held_by_limits(brief, plan, default):
        # Smaller children would favour designs that fill a limit cheaply.
        cap = max(cap, speed.seconds(held.cost))
    cap = max(cap, speed.least_step / plan.child_recipe.batch)
    plan, rematch = _with_short_first_scores(brief, for_children(brief, plan, cap), cap)
    earlier, trains_alike = warm_start.earlier_run(brief, EditNotes)
    if earlier and trains_alike:
        plan = warm_start.with_children_of(earlier.settled_plan(), plan)
        cap, rematch = (notes := earlier.read(EditNotes)).child_cap, notes.rematch_steps
    return plan, EditNotes(child_cap=cap, fine=fine, keeps_size=keeps_size, rematch_steps=rematch)


def for_children(brief: Brief, plan: Plan, cap: float) -> Plan:
    """That cost `cap` seconds an image. Their winner's augmentation is measured, and all used."""
    seen = brief.child_seen(CHILD_SECONDS, cap, min(plan.child_recipe.batch, brief.images))
    plan = replace(plan, final_recipe=replace(plan.final_recipe, shifts=True))
    return with_children(plan, seen, brief.images)


def _with_short_first_scores(brief: Brief, plan: Plan, cap: float) -> tuple[Plan, int]:
    """And the steps of a rematch. None, if the user fixed the steps or fewer would save little."""
    steps = max(FEWEST_FIRST_STEPS, math.ceil(plan.child_steps / REMATCH))
    saved = (plan.child_steps - steps) * plan.child_recipe.batch * cap
    is_worth_it = 2 * steps <= plan.child_steps and saved > plan.device.setup_seconds
    if brief.settings.child_epochs or not is_worth_it:
        return plan, 0
    seen = steps * min(plan.child_recipe.batch, brief.images)
    images = min(plan.child_validation, max(FIRST_VALIDATION, seen // 3))
    return replace(
        with_children(plan, seen, brief.images), child_validation=images
    ), plan.child_steps


def final_cap(plan: Plan, images: int) -> float:
    """The seconds per image of the network that makes the most of the final training's time."""
    free = plan.device.speed.least_step / plan.final_recipe.batch  # No smaller one is faster.
    return max(free, plan.final_seconds / final_seen(plan.device, plan.final_seconds, images))


def patience(seconds: float, plan: Plan, cap: float, mistakes: float) -> int:
    """How many children in a row may bring nothing, for each trainer, in a round of so long.

    `mistakes` are the incumbent's, on the validation split.
    """
    child = plan.device.setup_seconds + plan.child_steps * plan.child_recipe.batch * cap
    return max(1, round(PATIENCE_SHARE * min(1, mistakes / TELLING_MISTAKES) * seconds / child))


def _default(brief: Brief, fine: bool) -> Design:
    return next(iter(openings_for(brief.state.inputs, fine, brief.settings.is_tight).values()))


def _held_by_limits(brief: Brief, plan: Plan, design: Design) -> Network | None:
    """The design at its final size, if the limits and not the time decide that."""
    network = sized(brief.task, design, brief.limits) if brief.limits else None
    is_held = network and plan.device.speed.seconds(network.cost) <= final_cap(plan, brief.images)
    return network if is_held else None


def _has_room_for_detail(brief: Brief, plan: Plan) -> bool:
    """Time that cannot go into weights goes into resolution, unless that starves the layers."""
    usual, fine = (_held_by_limits(brief, plan, _default(brief, each)) for each in (False, True))
    return bool(usual and fine and fine.cost.params >= DETAIL_KEEPS * usual.cost.params)
