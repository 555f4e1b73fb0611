"""How deep grown networks get, how their children train, and what the mode stores."""

import math
from dataclasses import replace

from nas_a3c.backbones.catalogue import cuts_of
from nas_a3c.evaluator.spec import Amount
from nas_a3c.run import warm_start
from nas_a3c.run.budget import SEARCH_SHARE
from nas_a3c.run.planning import Planner
from nas_a3c.run.state import Notes, Plan

LEAST_DEPTH = 5
OVERFITTING_EPOCHS = 30
FROZEN_SECONDS = 3.5
"""A frozen child trains only one layer of its network, and gets this for each step of depth."""


class GrowNotes(Notes, frozen=True):
    key = "grow"

    depth: int
    frozen_images: int | None = None
    """If set, a child trains only its last layer and its head, on this many images' features."""


class GrowRound(Notes, frozen=True):
    key, for_one_round = "grow", True

    finalists: tuple[str, ...] = ()
    """The keys of the finalists' first scores."""
    rungs: tuple[Amount, ...] = ()
    """The training that each finalist gets at each rung."""


def plan(planner: Planner) -> tuple[Plan, GrowNotes]:
    problem, effort, images = planner.problem, planner.effort, None
    made, settings = planner.plan(tunes=bool(problem.backbones)), problem.settings
    depth = 3 if problem.backbones else LEAST_DEPTH if effort < 2.5 else 6 if effort < 20 else 8
    # An earlier run's controller fits only its own depth.
    earlier = warm_start.adopt_plan(planner, made, GrowNotes)[1]
    depth = settings.max_depth or (earlier.depth if earlier else depth)
    if settings.inherit == "frozen":
        made = planner.with_children(made, FROZEN_SECONDS * depth, made.cost_cap)
        seen = made.child_steps * min(made.child_recipe.batch, planner.images)
        images = min(planner.images, max(round(seen / 1.5), 2_000), _cacheable(planner))
        images = planner.images if settings.child_epochs else images
        scored = min(len(problem.dataset.validation), max(500, images // 4))
        made = replace(made, child_validation=scored)
    made, earlier, is_adopted = warm_start.adopt_plan(planner, made, GrowNotes)
    if images and earlier and is_adopted:
        images = earlier.frozen_images or images
    # Where children are slow to build, as on a GPU, the winner would otherwise be a stump.
    return replace(made, fewest_children=depth), GrowNotes(depth=depth, frozen_images=images)


def withheld(planner: Planner) -> tuple[str, ...]:
    """List the kinds of layer that this search would only waste children on."""
    problem, tunes = planner.problem, bool(planner.problem.backbones)
    has_convolutions = any(family.kind == "conv" for family in problem.definition.layer)
    is_useless = {
        # It saves weights and FLOPs, but takes as long to train as a convolution that learns more.
        # Only a limit or a wide backbone may leave no room for those.
        "sep": has_convolutions and not (problem.limits() or tunes),
        "dropout": planner.final_epochs(tunes, bool(planner.length)) < OVERFITTING_EPOCHS,
    }
    return tuple(kind for kind in is_useless if is_useless[kind] and problem.definition.priors)


def _cacheable(planner: Planner) -> int:
    """Return how many images' features fit into the cache, for a few layers at once."""
    cuts = next(map(cuts_of, planner.problem.backbones), ())
    float16_bytes = 2 * math.prod(planner.task.grown(cuts[:1]).costs[0].shape)
    fitting = max(500, planner.problem.settings.cache_size // (5 * float16_bytes))
    if not cuts:
        return fitting
    # Passing the images through the backbone must leave time to search.
    forward = planner.device.forward_seconds(planner.task.grown(cuts[-1:]).cost)
    return min(fitting, max(64, round(0.35 * SEARCH_SHARE * planner.seconds / forward)))
