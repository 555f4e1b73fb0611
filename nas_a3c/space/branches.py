"""A design of several branches as the sections of one model.

input -+-> front end -> kernels -> pooling -> reading -+-> solved head -+-> answer
       +-> front end ------------> pooling -> reading -+                |
       +-> front end -> layers that are trained, and their own head ----+
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from nas_a3c.inputs import InputSpec
from nas_a3c.layers import cost
from nas_a3c.layers.blocks import Block, Section
from nas_a3c.layers.cost import Cost, Shape
from nas_a3c.layers.ends import Chain, Logits, Scaling
from nas_a3c.layers.fixed import KERNELS, POOLINGS, Kernels
from nas_a3c.layers.front_ends import front_end
from nas_a3c.layers.solved import Merged, Reading
from nas_a3c.space.design import Branch, Design

DIRECTIONS = 32
"""The head reads this many directions of a branch. More gained nothing, and cost size."""
INPUT, HEAD, JOIN, TRAINED = "input", "head", "join", "trained "

Route = tuple[Block, ...]
"""A route is the blocks from the input on. Branches share the equal starts of their routes."""


@lru_cache(maxsize=4096)
def route(inputs: InputSpec, branch: Branch) -> Route:
    """List the blocks from the input to a fixed branch's features."""
    (pooling,) = branch.layers
    options: dict[str, Any] = dict(branch.stem.options)
    kernels = [Kernels(**options)] if branch.stem.kind == KERNELS else []
    ending = POOLINGS[pooling.kind](**dict(pooling.options))
    return Scaling(inputs), *front_end(branch.view), *kernels, ending


@lru_cache(maxsize=4096)
def costs_along(inputs: InputSpec, branch: Branch) -> list[Cost]:
    found: list[Cost] = []
    for block in route(inputs, branch):
        found.append(_cost(block, found[-1].shape if found else inputs.grid))  # type: ignore[arg-type]
    return found


def reading(design: Design, features: int) -> Reading:
    """Make the block that reads a branch. Its extra direction is the constant `ridge.LIFT`."""
    return Reading(1 + min(DIRECTIONS, features), int(design.head.get("centres")))


def names(inputs: InputSpec, design: Design) -> dict[Route, str]:
    """Name the section that ends each route, after the first branch that takes it."""
    found: dict[Route, str] = {}
    for number, branch in enumerate(design.fixed):
        blocks = route(inputs, branch)
        for place in range(len(blocks)):
            found.setdefault(blocks[: place + 1], f"branch{number}.{place}" if place else INPUT)
    return found


def sections(
    inputs: InputSpec, width: int, design: Design, trained: Sequence[Section]
) -> list[Section]:
    """List a design's sections, given those of its `trained` branch as a network of its own."""
    named, ends = names(inputs, design), []
    found = [
        Section(name, blocks[-1], reads=(named[blocks[:-1]],) if blocks[1:] else ())
        for blocks, name in named.items()
    ]
    for number, branch in enumerate(design.fixed):
        block = reading(design, costs_along(inputs, branch)[-1].shape[0])
        ends.append(Section(f"reading{number}", block, reads=(named[route(inputs, branch)],)))
    reads = tuple(each.name for each in ends)
    merged = Merged(len(ends), adds=bool(design.head.get("centres")))
    found += [*ends, Section(HEAD, Chain((merged, Logits(width))), reads=reads)]
    if trained:
        first, *others = (replace(each, name=TRAINED + each.name) for each in trained)
        assert isinstance(first.block, Chain)
        unscaled = Chain(first.block.blocks[1:])
        found += [replace(first, block=unscaled, reads=(INPUT,)), *others]
        joining = Chain((Merged(2), Logits(width)))
        found.append(Section(JOIN, joining, reads=(HEAD, found[-1].name)))
    return found


def costs(sections: Sequence[Section], shape: Shape) -> tuple[Cost, Cost]:
    """Count all the branches together, and the last section. No arena is worked out for them."""
    found: dict[str, Cost] = {}
    for section in sections:
        first, *others = [found[name].shape for name in section.reads] or [shape]
        shape = (first[0] + sum(each[0] for each in others), *first[1:])
        found[section.name] = own = _cost(section.block, shape)  # type: ignore[arg-type]
        shape = own.shape
    *body, last = found.values()
    return cost.total(body), last


@lru_cache(maxsize=4096)
def _cost(block: Block, shape: Shape) -> Cost:
    return replace(block.cost(shape), graph=None)
