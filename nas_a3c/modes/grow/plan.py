"""How deep grown networks get, how their children train, and what the mode stores."""

import math
from dataclasses import replace

from nas_a3c.backbones.catalogue import cuts_of
from nas_a3c.evaluator.spec import Amount
from nas_a3c.modes import warm_start
from nas_a3c.run.budget import SEARCH_SHARE
from nas_a3c.run.planning import Brief, with_children
from nas_a3c.run.state import Notes, Plan

LEAST_DEPTH = 5
OVERFITTING_EPOCHS = 30

FROZEN_SECONDS = 3.5
"""What a frozen child gets for each step of depth, as it trains only one layer of its network."""


class GrowNotes(Notes, frozen=True):
    key = "grow"

    depth: int


class GrowRound(Notes, frozen=True):
    key, for_one_round = "grow", True

    finalists: tuple[str, ...] = ()
    """The keys of their first scores."""
    rungs: tuple[Amount, ...] = ()
    """What each finalist gets at each rung of the race."""


def make_plan(brief: Brief) -> tuple[Plan, GrowNotes]:
    plan, effort = brief.plan(tunes=bool(brief.backbones)), brief.effort
    earlier, trains_alike = warm_start.earlier_run(brief, GrowNotes)
    depth = 3 if brief.backbones else LEAST_DEPTH if effort < 2.5 else 6 if effort < 20 else 8
    # An earlier run's controller fits only its own depth.
    depth = brief.settings.max_depth or (earlier.read(GrowNotes).depth if earlier else depth)
    if brief.settings.inherit == "frozen":
        seen = brief.child_seen(FROZEN_SECONDS * depth, plan.cost_cap, plan.child_recipe.batch)
        images = min(brief.images, max(round(seen / 1.5), 2_000), _cacheable(brief))
        images = brief.images if brief.settings.child_epochs else images
        scored = min(len(brief.dataset.validation), max(500, images // 4))
        plan = replace(
            with_children(plan, seen, images), frozen_images=images, child_validation=scored
        )
    if earlier and trains_alike:
        plan = warm_start.with_children_of(earlier.settled_plan(), plan)
    # Where children are slow to build, as on a GPU, the winner would otherwise be a stump.
    return replace(plan, fewest_children=depth), GrowNotes(depth=depth)


def withheld(brief: Brief) -> tuple[str, ...]:
    """Kinds of layer that this search would only waste children on."""
    definition, tunes = brief.state.definition, bool(brief.backbones)
    has_convolutions = any(family.kind == "conv" for family in definition.layer)
    epochs = brief.final_epochs(tunes, is_timed=brief.state.round.seconds is not None)
    pointless = {
        # It saves weights and FLOPs, but takes as long to train as a convolution that learns more.
        # Only a limit or a wide backbone may leave no room for those.
        "sep": has_convolutions and not (brief.limits or tunes),
        "dropout": epochs < OVERFITTING_EPOCHS,
    }
    return tuple(kind for kind, useless in pointless.items() if useless and definition.priors)


def _cacheable(brief: Brief) -> int:
    """How many images' features fit into the cache, for a few layers at once."""
    cuts = cuts_of(brief.backbones[0]) if brief.backbones else ()
    float16_bytes = 2 * math.prod(brief.task.grown(cuts[:1]).costs[0].shape)
    fitting = max(500, brief.settings.cache_size // (5 * float16_bytes))
    if not cuts:
        return fitting
    # Passing the images through the backbone must leave time to search.
    forward = brief.device.speed.seconds(brief.task.grown(cuts[-1:]).cost) / 3
    return min(fitting, max(64, round(0.35 * SEARCH_SHARE * brief.seconds / forward)))
