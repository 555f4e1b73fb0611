"""The default set of branches for the time and the limits, and what the mode stores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.evaluator.spec import BranchFit
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.solved import SOLVED
from nas_a3c.modes.methods import trained
from nas_a3c.modes.methods.branches import (
    MOST_LIKENESSES,
    of_branches,
    sample_fit,
    solving_seconds,
)
from nas_a3c.modes.methods.joining import FEWEST_VALIDATED
from nas_a3c.run.planning import Planner
from nas_a3c.run.problem import Problem
from nas_a3c.run.state import Notes, Plan, StoredDesign
from nas_a3c.space.constraints import BUDGET, Constraint, excess, require_fit
from nas_a3c.space.design import Branch, Design
from nas_a3c.space.moves.branching import default_branches, front_ends
from nas_a3c.space.network import Task

FEWEST_CENTRES, MOST_CENTRES = 64, 4_096
COUNTS = (256, 128, 64, 32, 16, 8)
"""The numbers of kernels in a layer. The first is for small sets, which leave time to spare."""
FEWEST_BRANCHES = 6
"""Rather than have fewer branches than this, the default set has smaller ones."""
FEATURES_SHARE, SOLVING_SHARE = 0.15, 0.1
"""The shares of the time for passing all examples through the default set, and for solving it."""
SMALL_SET, FEWEST_CHILDREN = 300, 160


class BranchNotes(Notes, frozen=True):
    key = "branch"

    default: StoredDesign
    count: int
    """The number of kernels in each of the default set's layers."""
    is_limited: bool
    """Whether the user's limits, and not the time, made the default set as small as it is."""
    fit: BranchFit
    kept: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    """The best branches so far, and what each adds."""


class BranchRound(Notes, frozen=True):
    key, for_one_round = "branch", True

    episodes: int = 0
    fruitless: int = 0
    """The number of episodes since one last added a branch."""


def plan(planner: Planner) -> tuple[Plan, BranchNotes]:
    dataset, timely = planner.problem.dataset, [time_limit(planner)]
    design, count = default_design(planner, [*planner.problem.limits(), *timely])
    is_limited = design != default_design(planner, timely)[0]
    # The search may run far over its time only if no trained branch could have a use for it.
    fewest = 0 if len(dataset.validation) >= FEWEST_VALIDATED else FEWEST_CHILDREN
    notes = BranchNotes(default=design, count=count, is_limited=is_limited, fit=sample_fit(dataset))
    return replace(trained.plan(planner)[0], fewest_children=fewest), notes


def default_design(planner: Planner, constraints: Sequence[Constraint]) -> tuple[Design, int]:
    """Return the default set and its count of kernels, which is halved until enough fit."""
    task, views, most = planner.task, usable_views(planner.problem)[0], _centres(planner)
    counts = COUNTS if planner.problem.dataset.examples < SMALL_SET else COUNTS[1:]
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


def packed(
    task: Task, head: Choice, wanted: Sequence[Branch], constraints: Sequence[Constraint]
) -> Design:
    """Take each of the wanted branches in turn, if there is room for it."""

    def fits(branches: Sequence[Branch]) -> bool:
        return excess(constraints, task.network(of_branches(branches, head))) <= 0

    # Most often all but the last few fit, so looking from the end counts the fewest networks.
    count = next((n for n in range(len(wanted), 0, -1) if fits(wanted[:n])), 0)
    taken = list(wanted[:count])
    for branch in wanted[count + 1 :]:
        if fits([*taken, branch]):
            taken.append(branch)
    return of_branches(taken, head)


def usable_views(problem: Problem) -> tuple[list[Choice], list[Choice]]:
    """List the default set's front ends, and the others. Normalised inputs need one less."""
    usual, others = front_ends(problem.dataset.inputs.grid[0], problem.dataset.inputs.rate)
    sample = problem.dataset.train.images[:16].astype(np.float32)
    spreads = sample.std(axis=1)
    if np.ptp(sample.mean(axis=1), axis=0).max() + np.ptp(spreads) < 0.05 * spreads.mean():
        usual.remove(Choice("normalised"))
    return usual, others


def time_limit(planner: Planner) -> Constraint:
    inputs = min(planner.problem.dataset.examples, MOST_CENTRES) + len(planner.problem.dataset.test)
    most = FEATURES_SHARE * planner.seconds / inputs
    return Constraint(BUDGET, most, lambda network: planner.device.forward_seconds(network.cost))


def _centres(planner: Planner) -> int:
    examples, seconds = planner.problem.dataset.examples, SOLVING_SHARE * planner.seconds
    most = min(MOST_CENTRES, MOST_LIKENESSES // examples)
    options = [examples] if examples <= most else []
    options += range(most // 64 * 64, 0, -64)
    affordable = (n for n in options if solving_seconds(planner.device, examples, n) <= seconds)
    return next(affordable, min(examples, FEWEST_CENTRES))
