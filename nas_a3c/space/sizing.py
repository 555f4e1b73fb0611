"""Fitting a design to its input's shape, and to a cost: the same kind of network, at a size."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from nas_a3c.layers.choices import Choice
from nas_a3c.layers.cost import Shape, Unbuildable, pair
from nas_a3c.space.constraints import BUDGET, Constraint, excess, require_fit
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network, Task
from nas_a3c.space.openings import whitening

SMALLEST_SIDE = 3
WIDTHS = [round(4 * 2 ** (step / 8)) for step in range(57)]
"""A design's widest layer may be scaled to these widths, from 4 to 512."""
STARVED = 0.7
"""A stem's patches do not overlap where that would leave the network this share of its FLOPs."""


def sized(task: Task, design: Design, constraints: Sequence[Constraint]) -> Network | None:
    """Find the design's widest version within the constraints, with fewer layers if need be."""

    def broken(most: int) -> set[str]:
        network = task.network(scaled(fitted, most))
        return {each.option for each in constraints if not each.allows(network)}

    try:
        fitted = shaped(task, design)
    except Unbuildable:
        return None
    if not (fitting := bisect_left(WIDTHS, True, key=lambda most: bool(broken(most)))):
        return sized(task, less, constraints) if (less := _lesser(design)) else None
    network = task.network(scaled(fitted, WIDTHS[fitting - 1]))
    if fitting == len(WIDTHS) or broken(WIDTHS[fitting]) == {BUDGET}:
        return network
    network = _filled(network, constraints)
    if design.branch.stem.get("overlap") and (less := _lesser(design)):
        plain = sized(task, less, constraints)
        if plain and network.flops < STARVED * plain.flops:
            return plain
    return network


def _lesser(design: Design) -> Design | None:
    """Shrink a design that fits at no width: first the stem's weights, then the last layer."""
    stem, layers = design.branch.stem, design.branch.layers
    if stem.get("overlap"):
        return design.but(stem=whitening(int(stem["stride"]), overlap=False))
    return design.but(layers=layers[:-1]) if layers else None


def _filled(network: Network, constraints: Sequence[Constraint]) -> Network:
    """Widen one layer at a time, the last first, until none can grow.

    RAM stops the early layers and the file the late ones, so no one factor fills both.
    """
    growing = deque(n for n, layer in enumerate(network.design.branch.layers) if layer.get("width"))
    while growing:
        place, layers = growing.pop(), list(network.design.branch.layers)
        width = int(layers[place]["width"])
        step = 2 if width < 20 else 4 if width < 64 else 8
        layers[place] = layers[place].but(width=width + step)
        wider = network.task.network(network.design.but(layers=tuple(layers)))
        if width < WIDTHS[-1] and all(each.allows(wider) for each in constraints):
            network = wider
            growing.appendleft(place)
    return network


def require_room(task: Task, designs: Iterable[Design], constraints: Sequence[Constraint]) -> None:
    """Refuse constraints that no size of any of these designs keeps within."""
    narrowest = []
    waiting = list(designs)
    while waiting:
        design = waiting.pop()
        with suppress(Unbuildable):
            narrowest.append(task.network(scaled(shaped(task, design), WIDTHS[0])))
        waiting += filter(None, [_lesser(design)])
    require_fit(constraints, min(narrowest, key=partial(excess, constraints)))


def shaped(task: Task, design: Design) -> Design:
    """Give a sequence 1-D kernels, and drop the pooling of maps that are small already."""
    shape, layers = task.network(design.but(layers=())).costs[0].shape, []
    for layer in design.branch.layers:
        if shape[1] == 1 and (kernel := layer.get("kernel")):
            layer = layer.but(kernel=f"{max(pair(str(kernel)))}x1")
        if layer.get("pool") and _shortest(shape) < 2 * SMALLEST_SIDE:
            layer = layer.but(pool=False)
        layers.append(layer)
        shape = task.definition.block(layer).cost(shape).shape
    return design.but(layers=tuple(layers))


def _shortest(shape: Shape) -> int:
    return shape[0] if shape[1] == 1 else min(shape[:2])


def widest(design: Design) -> int:
    return max(1, *(int(part.get("width")) for part in (design.branch.stem, *design.branch.layers)))


def scaled(design: Design, most: int) -> Design:
    """Scale all widths alike, so that the largest is about `most`."""
    factor = most / widest(design)

    def scale(part: Choice) -> Choice:
        if not (width := factor * int(part.get("width"))):
            return part
        step = 8 if width > 20 else 2  # Vector units work on eight channels at a time.
        return part.but(width=max(step, step * round(width / step)))

    return design.but(
        stem=scale(design.branch.stem), layers=tuple(map(scale, design.branch.layers))
    )
