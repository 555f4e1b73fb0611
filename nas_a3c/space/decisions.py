"""What a searcher needs to know of a space, and the plainest one: a grid of values."""

from collections.abc import Iterable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from nas_a3c.layers.choices import Architecture, Choice, Decisions, Value


class Space(Protocol):
    """A fixed number of decisions, taken in order. Safe to share between threads."""

    @property
    def depth(self) -> int:
        """The number of steps in an episode."""

    @property
    def stops_at_loss(self) -> bool:
        """Whether an episode ends at its first decision that gains nothing."""

    def choices(self, step: int) -> Sequence[Choice]:
        """Every layer on offer at this step. Options whose values are numbers are ordered."""

    def allowed(self, decisions: Decisions) -> np.ndarray:
        """Which of `choices(len(decisions))` may come next: a read-only mask, never all false."""


@runtime_checkable
class Refining(Protocol):
    """A space whose start is good already, and in which no decision limits another.

    An episode may then begin from any earlier one's decisions, and change a few of them.
    Every step has as many choices, which lie on one scale in the order of their listing.
    """

    is_refining: bool


class GridSpace:
    """One decision for each list of values, with every combination allowed."""

    stops_at_loss = False

    def __init__(self, values: Sequence[Sequence[Value]]) -> None:
        self._steps = [
            {value: Choice.of("choice", value=value) for value in step} for step in values
        ]

    @property
    def depth(self) -> int:
        return len(self._steps)

    def choices(self, step: int) -> Sequence[Choice]:
        return tuple(self._steps[step].values())

    def allowed(self, decisions: Decisions) -> np.ndarray:
        return np.ones(len(self._steps[len(decisions)]), dtype=bool)

    def values(self, step: int) -> list[Value]:
        return list(self._steps[step])

    def architecture(self, values: Iterable[Value]) -> Architecture:
        return tuple(step[value] for step, value in zip(self._steps, values, strict=True))
