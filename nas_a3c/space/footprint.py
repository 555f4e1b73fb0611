"""The size of a network's int8 file, and its arena in LiteRT for Microcontrollers, unbuilt.

The constants are those of a 64-bit build with the reference kernels. `benchmarks/arena.py` and
`int8_size.py` compare the bounds with real files and the real interpreter.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nas_a3c.layers.cost import Cost, Operator, Shape

_ALIGNMENT = 16
_INTERPRETER = 1_120
_PER_TENSOR = 24
_PER_OPERATOR = 64 + 80
"""Each operator has a node of 64 bytes, and its kernel keeps 80."""
_PER_CHANNEL = 8
"""Each channel has a multiplier and a shift."""


class _Buffer(NamedTuple):
    size: int
    first: int
    last: int
    """The buffer is kept from operator `first` to operator `last`."""


class Outside(NamedTuple):
    """What a board needs beside the int8 file and its arena, in bytes."""

    ram: int = 0
    size: int = 0


OF_PICTURES = Outside(256, 2_000)
"""The stack and the code with which a header resizes a frame. The frame is the camera's own."""


def of_bands(sample_bytes: int, window: int, features: int) -> Outside:
    """Count the bands' RAM (the samples and an FFT's buffers) and size (their code and tables)."""
    return Outside(sample_bytes + 8 * window + 512, 6_200 + 24 * window + 8 * features)


def arena_bytes(shape: Shape, costs: Sequence[Cost]) -> int:
    """Bound the arena from above: what is kept for good, and the room that activations share."""
    given, softmax = Operator(math.prod(shape), reads=()), Operator(costs[-1].shape[0])
    graph = [given, *_operators(shape, costs), softmax]
    tensors, buffers = sum(1 + each.constants for each in graph), _buffers(graph)
    kept = _INTERPRETER + _PER_TENSOR * tensors + _PER_OPERATOR * (len(graph) - 1)
    kept += _PER_CHANNEL * sum(each.channels for each in graph)
    # The planner does its own work in that room, which a tiny network may not otherwise need.
    planning = 32 * tensors + 72 * len(buffers)
    return _aligned(kept + max(planning, _packed(buffers), _packed(buffers[::-1])))


def _operators(shape: Shape, costs: Sequence[Cost]) -> Iterator[Operator]:
    """Yield the operators. A user's block is taken to hold its input and two larger maps."""
    shapes = shape, *(each.shape for each in costs)
    for before, cost in zip(shapes, costs, strict=False):
        if cost.graph is not None:
            yield from cost.graph
            continue
        size = max(math.prod(before), math.prod(cost.shape))
        yield from [Operator(size, constants=2)] * (cost.operations - 1)
        yield Operator(math.prod(cost.shape), (1, cost.operations), cost.channels, 2)


def _buffers(graph: Sequence[Operator]) -> list[_Buffer]:
    last = list(range(len(graph)))
    for place, each in enumerate(graph):
        for back in each.reads:
            last[max(0, place - back)] = place
    outputs = [
        _Buffer(_aligned(each.size), *((0, len(graph)) if each.kept else (n, last[n])))
        for n, each in enumerate(graph)
    ]
    return outputs + [_Buffer(_aligned(e.scratch), n, n) for n, e in enumerate(graph) if e.scratch]


def _packed(buffers: Sequence[_Buffer]) -> int:
    """Measure the buffers as LiteRT's planner packs them: largest first, each as low as it fits."""
    placed: list[tuple[int, _Buffer]] = []
    for new in sorted(buffers, key=lambda each: -each.size):
        offset = 0
        beside = [
            (at, old) for at, old in placed if old.first <= new.last and new.first <= old.last
        ]
        for start, old in sorted(beside):
            if start - offset >= new.size:
                break
            offset = max(offset, start + old.size)
        placed.append((offset, new))
    return max(start + each.size for start, each in placed)


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


_FILE_PER_CHANNEL, _ZERO_POINT = 12, 8
"""A channel has a bias and two scales. Layers of the same width share their zero points."""

_FILE_PER_OPERATION, _FILE_PER_KERNEL = 230, 120
"""An operation's records take the first, and those of its weights and bias the second as well."""

_FILE_BASE = 1_500
"""The header, the signature, the conversions from and to floats, and the card's zip records."""


def int8_bytes(cost: Cost, card_bytes: int) -> int:
    """Bound the file's size from above. `card_bytes` is the length of `ModelCard.to_json()`."""
    kernels, zero_points = cost.operations, cost.channels
    if cost.graph is not None:
        widths = [each.channels for each in cost.graph if each.channels]
        kernels, zero_points = len(widths), sum(set(widths))
    channels = _FILE_PER_CHANNEL * cost.channels + _ZERO_POINT * zero_points
    records = _FILE_PER_OPERATION * cost.operations + _FILE_PER_KERNEL * kernels + _FILE_BASE
    return cost.params + channels + records + card_bytes
