"""Designs that start from a backbone and end in a `taps` head, at each resolution worth trying."""

import math
from collections.abc import Callable, Iterator, Sequence

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.cost import Shape, pair
from nas_a3c.layers.solved import TAPS
from nas_a3c.space.design import Branch, Design, camera_of
from nas_a3c.space.network import Network, Task

SMALLEST_SIDE, FAIR_SIDE = 48, 72


def start(
    task: Task, backbone: str, cuts: Sequence[int], allowed: Callable[[Network], bool]
) -> Network | None:
    """Find the finest start that is allowed. Backbones see more in enlarged small pictures."""
    finest = (next(filter(allowed, resolutions(task, backbone, cut)), None) for cut in cuts)
    found = [each for each in finest if each]
    # Depth is worth more than resolution, as long as the deepest cut leaves a fair one.
    fair = [each for each in found if side(each) >= FAIR_SIDE]
    return fair[-1] if fair else max(found, key=lambda each: each.cost.flops, default=None)


def resolutions(task: Task, backbone: str, cut: int) -> Iterator[Network]:
    """Yield the backbone at this cut in each resolution, from the finest down."""
    row = BACKBONES[backbone]
    sides = range(row.finest, SMALLEST_SIDE - 1, -row.family.unit // 2)
    for size in dict.fromkeys(size_like(task.inputs.grid, each, row.family.unit) for each in sides):
        yield tapped(task, backbone, cut, Choice.of("picture", size=size))


def tapped(task: Task, backbone: str, cut: int, view: Choice) -> Network:
    stem = Choice.of(backbone, stages=cut)
    return task.network(Design((Branch(view, stem),), Choice(TAPS), camera_of(task.base.augment)))


def is_coarse(network: Network) -> bool:
    """Tell whether the network has no resolution to spare."""
    return side(network) < FAIR_SIDE + 16


def size_like(grid: Shape, side: float, unit: int) -> str:
    """Return a size with the grid's proportions, and about the area of this square."""
    stretch = math.sqrt(grid[0] / grid[1])
    return "x".join(
        str(unit * max(1, round(side * each / unit))) for each in (stretch, 1 / stretch)
    )


def side(network: Network) -> float:
    return math.sqrt(math.prod(pair(str(network.design.branch.view["size"]))))
