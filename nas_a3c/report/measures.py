"""Small statistics behind the summary and the page. Numbers in, numbers out."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from nas_a3c.layers.choices import EMPTY
from nas_a3c.store import FirstScore, LeaderboardRow
from nas_a3c.store.fronts import CostName, front

COSTS: tuple[CostName, ...] = ("params", "flops")


@dataclass(frozen=True)
class LayerGain:
    layer: str
    """The name of the layer, the opening or the edit."""
    score: float | None
    """The first score of the network that it made."""
    gain: float | None
    """There is a gain only if the networks with and without the layer were both scored."""


def standard_error(accuracy: float, images: int) -> float:
    # A stored score that was corrected by a control may lie a little outside [0, 1].
    return math.sqrt(max(0.0, accuracy * (1 - accuracy)) / max(1, images))


def fronts(scores: list[FirstScore]) -> dict[int, tuple[CostName, ...]]:
    """Map each trial on a front to the costs whose front it is on."""
    costs: dict[int, tuple[CostName, ...]] = {}
    for cost in COSTS:
        for first in front(scores, cost):
            costs[first.trial] = (*costs.get(first.trial, ()), cost)
    return costs


def prefixes(architecture: str) -> list[str]:
    """List the networks on the way to a grown one, from the empty one to itself."""
    layers = _layers(architecture)
    return [EMPTY, *(" > ".join(layers[: n + 1]) for n in range(len(layers)))]


def layer_gains(architecture: str, first_scores: Mapping[str, float]) -> list[LayerGain]:
    """List what each layer of a grown network added to the first score before it."""
    return _gains(
        _layers(architecture), [first_scores.get(each) for each in prefixes(architecture)]
    )


def gains(
    row: LeaderboardRow, rows: Callable[[int], LeaderboardRow], first_scores: Mapping[str, float]
) -> list[LayerGain]:
    """List what each layer, or the opening and each edit, added on the way to a trial."""
    if row.change is None:
        return layer_gains(row.architecture, first_scores)
    line = ancestry(row, rows)
    scores = [first_scores.get(each.architecture) for each in line]
    return _gains([each.change or "" for each in line], [None, *scores])


def ancestry(row: LeaderboardRow, rows: Callable[[int], LeaderboardRow]) -> list[LeaderboardRow]:
    """List the trials that this one was made from, oldest first, and then itself.

    The list begins at a ranked parent, which has no score to gain on.
    """
    line = [row]
    while line[0].parent is not None and (line[0].purpose or line[0].status != "done"):
        line.insert(0, rows(line[0].parent))
    return line


def _gains(steps: list[str], scores: list[float | None]) -> list[LayerGain]:
    return [
        LayerGain(step, after, None if before is None or after is None else after - before)
        for step, before, after in zip(steps, scores, scores[1:], strict=False)
    ]


def _layers(architecture: str) -> list[str]:
    # Splitting is ten times quicker than parsing, and only the text is wanted.
    return [] if architecture == EMPTY else architecture.split(" > ")
