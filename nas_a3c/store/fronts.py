"""The front of score against cost."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Literal, Protocol, TypeVar

CostName = Literal["params", "flops"]


class _Scored(Protocol):
    @property
    def score(self) -> float: ...


Scored = TypeVar("Scored", bound=_Scored)


def front(scores: Iterable[Scored], cost: CostName) -> list[Scored]:
    """List the trials that no other beats at the same cost or less, cheapest first."""
    price = attrgetter(cost)
    kept: list[Scored] = []
    for trial in sorted(scores, key=price):
        if not kept or trial.score > kept[-1].score:
            if kept and price(kept[-1]) == price(trial):
                kept.pop()
            kept.append(trial)
    return kept
