"""Upper bounds on whole networks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from nas_a3c.errors import InputError
from nas_a3c.layers.cost import Speed
from nas_a3c.space.network import Network

BUDGET = "the budget"
"""The `option` of a bound that follows from the time, and that no user has set."""
RAM = "--max-ram"
"""The `option` of the one bound that a network's largest maps set, and not its sum of layers."""


@dataclass(frozen=True)
class Constraint:
    option: str
    """The name that messages give the bound."""
    maximum: float
    measure: Callable[[Network], float]
    """This is called for every layer on offer, so it must count and not build."""

    def allows(self, network: Network) -> bool:
        return self.measure(network) <= self.maximum


def excess(constraints: Iterable[Constraint], network: Network) -> float:
    """Give the share by which the network is over its tightest bound: at most 0 if it fits."""
    return max((each.measure(network) / each.maximum - 1 for each in constraints), default=0.0)


def require_fit(constraints: Iterable[Constraint], smallest: Network) -> None:
    """Refuse a limit that even the smallest network misses, and name the least that would do."""
    for each in constraints:
        if not each.allows(smallest):
            value = each.measure(smallest)
            shown = f"{value:.0f}" if float(value).is_integer() else f"{value:.3f}"
            how = smallest.name if smallest.design.branches[0].layers else "no layers added"
            raise InputError(
                f"No network fits {each.option}. The smallest possible value, with {how}, "
                f"is {shown}."
            )


def cost_cap(seconds: float, speed: Speed) -> Constraint:
    """Bound the time that the layers between stem and head take to train on one image."""

    def measure(network: Network) -> float:
        stem, head = network.costs[0], network.costs[-1]
        return speed.seconds(network.cost) - speed.seconds(stem) - speed.seconds(head)

    return Constraint(BUDGET, seconds, measure)


def whole_cost_cap(seconds: float, speed: Speed) -> Constraint:
    """Bound the time that a whole network, with stem and head, takes to train on one image."""
    return Constraint(BUDGET, seconds, lambda network: speed.seconds(network.cost))
