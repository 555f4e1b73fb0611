"""The default set of branches for the time and the limits, and what the mode stores."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.spec import Fit
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.solved import SOLVED
from nas_a3c.modes.edit import plan as editing
from nas_a3c.run.planning import Brief
from nas_a3c.run.state import Notes, Plan, StoredDesign
from nas_a3c.space.constraints import BUDGET, Constraint, excess, require_fit
from nas_a3c.space.design import Branch, Design
from nas_a3c.space.moves.branching import default_branches, front_ends
from nas_a3c.space.network import Network, Task

SAMPLE, SAMPLE_VALUES = 800, 20_000_000
"""The most examples that a search scores its children on, and the most values in them."""
FEWEST_SAMPLED = 200
MOST_CENTRES, MOST_LIKENESSES = 4_096, 30_000_000
"""The second is centres times examples, which takes about half a GB to solve."""
FEWEST_CENTRES = 64
COUNTS = (256, 128, 64, 32, 16, 8)
"""Kernels in a layer. The first is for small sets, which leave time to spare."""
FEWEST_BRANCHES = 6
"""Rather than have fewer, the default set has smaller ones."""
FEATURES_SHARE, SOLVING_SHARE = 0.15, 0.1
"""Of the time, for a pass of all examples through the default set, and for solving its head."""
SMALL_SET = 300
FEWEST_CHILDREN = 160
FEWEST_VALIDATED = 120
"""Inputs. With fewer, nothing could tell whether a trained branch helps."""


class BranchNotes(Notes, frozen=True):
    key = "branch"

    default: StoredDesign
    count: int
    """Kernels in each of its layers."""
    is_limited: bool
    """Whether the user's limits, and not the time, made it as small as it is."""
    fit: Fit
    child_cap: float
    """The seconds of training per input that a trained branch's first trainings are sized to."""
    kept: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    """The best branches so far, and what each adds."""


class BranchRound(Notes, frozen=True):
    key, for_one_round = "branch", True

    episodes: int = 0
    fruitless: int = 0
    """Episodes since one last added a branch."""
    winner: StoredDesign | None = None
    fit: Fit | None = None
    """The winner's."""


def make_plan(brief: Brief) -> tuple[Plan, BranchNotes]:
    values = math.prod(brief.state.inputs.grid)
    sample = min(brief.dataset.examples, SAMPLE, max(FEWEST_SAMPLED, SAMPLE_VALUES // values))
    timely = [time_limit(brief)]
    design, count = default_design(brief, [*brief.limits, *timely])
    is_limited = design != default_design(brief, timely)[0]
    plan, notes = editing.make_plan(brief)
    if brief.state.given:
        design = Design.parse(brief.state.given)
    # The search may run far over its time only if no trained branch could have a use for it.
    may_train = len(brief.dataset.validation) >= FEWEST_VALIDATED
    return replace(plan, fewest_children=0 if may_train else FEWEST_CHILDREN), BranchNotes(
        default=replace(design, branches=design.fixed, augment=Choice("augment")),
        count=count,
        is_limited=is_limited,
        fit=Fit(sample),
        child_cap=notes.child_cap,
    )


def default_design(brief: Brief, constraints: Sequence[Constraint]) -> tuple[Design, int]:
    """And its layers' count of kernels, which is halved with the centres until enough fit."""
    task, views, most = brief.task, usable_views(brief)[0], _centres(brief)
    counts = COUNTS if brief.dataset.examples < SMALL_SET else COUNTS[1:]
    for count in counts:
        centres = most * min(count, COUNTS[1]) // COUNTS[1]
        is_worth_it = centres == most or (centres >= FEWEST_CENTRES and count > COUNTS[-1])
        head = Choice.of(SOLVED, centres=centres) if is_worth_it else Choice(SOLVED)
        if not (offered := default_branches(task.inputs, views, count)):
            raise InputError("These inputs are too short for branches. Use --episode edit.")
        found = packed(task, head, offered, constraints)
        if len(found.branches) >= min(FEWEST_BRANCHES, len(offered)):
            break
    if not found.branches:
        alone = [task.network(of_branches([each], head)) for each in offered]
        limits = [each for each in constraints if each.option != BUDGET]
        require_fit(limits, least := min(alone, key=lambda e: (excess(limits, e), e.cost.flops)))
        return least.design, count
    return found, count


def of_branches(branches: Iterable[Branch], head: Choice) -> Design:
    """In one order, so that the memo knows it however it was come by."""
    return Design(tuple(sorted(set(branches), key=str)), head)


def packed(
    task: Task, head: Choice, wanted: Sequence[Branch], constraints: Sequence[Constraint]
) -> Design:
    """All of these that there is room for, taken in turn."""

    def fits(branches: Sequence[Branch]) -> bool:
        return excess(constraints, task.network(of_branches(branches, head))) <= 0

    if fits(wanted):
        return of_branches(wanted, head)
    taken: list[Branch] = []
    for branch in wanted:
        taken += [branch] * fits([*taken, branch])
    return of_branches(taken, head)


def usable_views(brief: Brief) -> tuple[list[Choice], list[Choice]]:
    """Those of the default set, and the others. Inputs that come normalised need it no more."""
    usual, others = front_ends(brief.state.inputs.grid[0], brief.state.inputs.rate)
    sample = brief.dataset.train.images[:16].astype(np.float32)
    spreads = sample.std(axis=1)
    if np.ptp(sample.mean(axis=1), axis=0).max() + np.ptp(spreads) < 0.05 * spreads.mean():
        usual.remove(Choice("normalised"))
    return usual, others


def forward_seconds(device: Device, network: Network) -> float:
    """For one input. A forward pass costs a third of a training step."""
    return device.speed.seconds(network.cost) / 3


def time_limit(brief: Brief) -> Constraint:
    inputs = min(brief.dataset.examples, MOST_CENTRES) + len(brief.dataset.test)
    most = FEATURES_SHARE * brief.seconds / inputs
    return Constraint(BUDGET, most, lambda network: forward_seconds(brief.device, network))


def solving_seconds(device: Device, examples: int, centres: int) -> float:
    """On a CPU, whatever computes the features."""
    flops = 4 * examples**3 if centres >= examples else (5 * examples + 25 * centres) * centres**2
    return flops * max(1e-11, device.speed.seconds_per_flop)


def _centres(brief: Brief) -> int:
    examples, seconds = brief.dataset.examples, SOLVING_SHARE * brief.seconds
    most = min(MOST_CENTRES, MOST_LIKENESSES // examples)
    options = [examples] * (examples <= most) + list(range(most // 64 * 64, 0, -64))
    affordable = (n for n in options if solving_seconds(brief.device, examples, n) <= seconds)
    return next(affordable, min(examples, FEWEST_CENTRES))
