"""What a network costs, counted without building it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

Shape = tuple[int, ...]
Sides = int | str
"""A size is one number for both axes, or rows and columns as in "5x1"."""

LONGEST_TILE = 8
RESHAPE = 4
"""A reshape takes this many operations in an exported file, which must work out the batch."""
DILATED = 6
"""A dilated convolution may take as much of an exported file as this many operations."""


class Unbuildable(Exception):  # noqa: N818
    """A block cannot follow this shape, so the space does not offer it there."""


class Operator(NamedTuple):
    """One step of an int8 file, as far as it bears on RAM. `size` is its output's, in bytes."""

    size: int
    reads: tuple[int, ...] = (1,)
    """How many operators back its inputs were made."""
    channels: int = 0
    constants: int = 0
    scratch: int = 0
    kept: bool = False
    """Whether its output is held all through the network."""


@dataclass(frozen=True)
class Cost:
    """The output shape and the price, for one image, of a block or a whole network."""

    shape: Shape
    params: int = 0
    """Every weight, trainable or not, as Keras's `count_params` has it."""
    flops: int = 0
    """Twice the multiply-adds of convolutions and dense layers."""
    traffic: int = 0
    """Values that pass through pooling, normalisation and the like: few FLOPs, but much time."""
    channels: int = 0
    """Outputs of convolutions and dense layers. Each has its own scale in an int8 file."""
    operations: int = 1
    """The number of operations in an exported file."""
    spared: int = 0
    """The FLOPs' worth of time that Winograd's convolutions save, where they are used."""
    graph: tuple[Operator, ...] | None = field(default=None, compare=False, repr=False)
    """The steps of its int8 file, or None for a user's own block."""

    def then(self, after: "Cost") -> "Cost":
        return Cost(
            after.shape,
            self.params + after.params,
            self.flops + after.flops,
            self.traffic + after.traffic,
            self.channels + after.channels,
            self.operations + after.operations,
            self.spared + after.spared,
            None if self.graph is None or after.graph is None else self.graph + after.graph,
        )

    def work(self, winograd: bool) -> tuple[int, int]:
        return self.flops - winograd * self.spared, self.traffic


@dataclass(frozen=True)
class Speed:
    """How fast one trainer trains. The defaults are about those of one x86 core."""

    seconds_per_flop: float = 3e-11
    seconds_per_value: float = 5e-9
    winograd: bool = True
    """Whether 3 x 3 convolutions use Winograd's method, as a trainer's do on a CPU."""
    least_step: float = 0.0
    """The seconds that a GPU's step takes however small the network."""
    compile_seconds: float = 0.0
    """The seconds that a CPU spends compiling each new network for a GPU."""

    def seconds(self, cost: Cost) -> float:
        """Estimate the time to train on one image."""
        flops, traffic = cost.work(self.winograd)
        return flops * self.seconds_per_flop + traffic * self.seconds_per_value

    def step(self, cost: Cost, batch: int) -> float:
        return max(self.least_step, batch * self.seconds(cost))


def pair(sides: Sides) -> tuple[int, int]:
    rows, _, columns = str(sides).partition("x")
    return int(rows), int(columns or rows)


def window(shape: Shape, side: int) -> tuple[int, int]:
    """Make a square window, or a line on a sequence, which is a map of one column."""
    return side, side if shape[1] > 1 else 1


def total(costs: Iterable[Cost]) -> Cost:
    return reduce(Cost.then, costs)


def unchanged(shape: Shape) -> Cost:
    return Cost(shape, operations=0, graph=())


def copied(shape: Shape, operations: int, copies: int) -> Cost:
    """Count a rearrangement or scaling that makes `copies` of the values in an int8 file."""
    copy = Operator(math.prod(shape), constants=1)
    return Cost(shape, operations=operations, graph=(copy,) * copies)


def elementwise(shape: Shape, passes: int = 1) -> Cost:
    """Count passes that go only forward, and so take about half of what one in training does."""
    return Cost(shape, traffic=passes * math.prod(shape) // 2, operations=passes)


def weighted(shape: Shape) -> tuple[Operator]:
    """Describe a convolution or a dense layer with this output as a step of an int8 file."""
    return (Operator(math.prod(shape), channels=shape[-1], constants=2),)


def added(branch: Cost) -> Cost:
    """Count a residual branch together with the sum of its input and its output."""
    graph = branch.graph or ()
    graph += (Operator(math.prod(branch.shape), (1, len(graph) + 1)),)
    return replace(branch, operations=branch.operations + 1, graph=graph)


def feature_map(shape: Shape) -> Shape:
    if len(shape) != 3:
        raise Unbuildable(f"needs a feature map, not {shape}")
    return shape


def convolution(
    shape: Shape, width: int, kernel: Sides, stride: int = 1, dilation: int = 1
) -> Cost:
    rows, columns = (math.ceil(side / stride) for side in feature_map(shape)[:2])
    weights = math.prod(pair(kernel)) * shape[-1] * width
    # The optimiser's share of a step, which for a wide layer on a small map rivals the layer's own.
    updating = weights * (width + 75) // 4800
    flops, form = 2 * rows * columns * weights, (*pair(kernel), stride)
    # A CPU's speed is measured on matrix products. Other convolutions take about twice as long.
    spared = 0 if form in ((1, 1, 1), (3, 1, 1)) else -flops
    if form == (3, 3, 1):
        by_tiles = suits_winograd(shape, width, dilation)
        spared = flops - (_tiled(shape, width, dilation) if by_tiles else _direct(shape, width))
    output = rows, columns, width
    operations = DILATED if dilation > 1 else 1
    return Cost(output, weights, flops, updating, width, operations, spared, weighted(output))


def tiling(side: int, dilation: int = 1) -> tuple[int, int]:
    """Give the number and the length of the tiles that Winograd's method cuts an axis into."""
    pixels = math.ceil(side / dilation)
    tiles = math.ceil(pixels / LONGEST_TILE)
    return tiles * min(side, dilation), math.ceil(pixels / tiles)


def suits_winograd(shape: Shape, width: int, dilation: int = 1) -> bool:
    """Whether a 3 x 3 convolution is quicker by that method. A dilated one always is."""
    return dilation > 1 or _tiled(shape, width, dilation) < _direct(shape, width)


def _tiled(shape: Shape, width: int, dilation: int) -> int:
    """Estimate Winograd's time in FLOPs. The factors are fitted to timings."""
    rows, columns, channels = shape
    tilings = tiling(rows, dilation), tiling(columns, dilation)
    points = math.prod(tiles * (size + 2) for tiles, size in tilings)
    transforms = (70 + 2.5 * (rows + columns)) * (channels + width)
    return round(points * (2.6 * channels * width + transforms))


def _direct(shape: Shape, width: int) -> int:
    """Estimate in FLOPs the time of a CPU's own kernel, which makes eight channels at once."""
    return round(1.3 * 18 * math.prod(shape) * 8 * math.ceil(width / 8))


def depthwise(shape: Shape, kernel: Sides) -> Cost:
    channels, values, taps = feature_map(shape)[-1], math.prod(shape), math.prod(pair(kernel))
    return Cost(shape, taps * channels, 2 * taps * values, values, channels, graph=weighted(shape))


def pooling(shape: Shape) -> Cost:
    rows, columns, channels = feature_map(shape)
    if rows < 2:
        raise Unbuildable(f"cannot pool a {rows} x {columns} map")
    output = rows // 2, max(1, columns // 2), channels
    return Cost(output, traffic=math.prod(shape), graph=(Operator(math.prod(output)),))


def normalisation(shape: Shape, *, scale: bool = False) -> Cost:
    """Count a batch norm and its ReLU. An int8 file folds both into the layer before."""
    params = (4 if scale else 3) * shape[-1]
    return Cost(shape, params, traffic=math.prod(shape), operations=0, graph=())


def activated(before: Cost, silu: bool) -> Cost:
    """Add any SiLU, a sigmoid and a product in int8. A ReLU is counted with its batch norm."""
    if not silu:
        return before
    sigmoid = Operator(values := math.prod(before.shape))
    graph = sigmoid, sigmoid._replace(reads=(1, 2))
    return before.then(Cost(before.shape, traffic=values // 4, operations=2, graph=graph))


def dense(shape: Shape, units: int, *, bias: bool) -> Cost:
    weights = math.prod(shape) * units
    # With so few uses of each weight, updating it takes about as long as using it.
    params, traffic = weights + (units if bias else 0), weights // 100
    return Cost((units,), params, 2 * weights, traffic, units, graph=weighted((units,)))
