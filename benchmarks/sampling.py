"""Networks that no search has chosen, for the benchmarks that judge one."""

import numpy as np

from nas_a3c.inputs import InputSpec
from nas_a3c.layers.choices import Architecture, architecture_of
from nas_a3c.space.definition import read_definition
from nas_a3c.space.design import Design
from nas_a3c.space.moves.growing import GrowingSpace
from nas_a3c.space.network import Task
from nas_a3c.targets import Classes


def picture_task(space: str, shape: tuple[int, ...], classes: int, stride: int = 2) -> Task:
    definition = read_definition(space)
    stem = f"whiten(stride={stride})" if definition.stem == "whiten" else definition.stem
    view = f"picture(size={shape[0]}x{shape[1]})"
    base = Design.parse(f"{view} | {stem} | empty | pooled | augment(flip=true, shift=2)")
    return Task(InputSpec(shape), Classes(classes), definition, base)


def draw(space: GrowingSpace, rng: np.random.Generator) -> Architecture:
    """Each decision is uniform over what the space offers."""
    decisions = ()
    for step in range(space.depth):
        decisions += (space.choices(step)[rng.choice(np.flatnonzero(space.allowed(decisions)))],)
    return architecture_of(decisions)
