"""The rule that chooses a child's widths: the least predicted harm that keeps within the limits.

Each group's widths have a harm and a price. At one rate of exchange between the two, every group
takes its best width, and that rate is the lowest at which the limits hold.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from nas_a3c.layers.graph import Graph, Widths
from nas_a3c.space.constraints import RAM, Constraint
from nas_a3c.space.network import Network

NARROWEST, MOST_NARROWING = 4, 12
"""A group that stays keeps at least so many channels, and a twelfth. Fewer learn badly."""
ROUNDS = 4
"""A width's price depends on its neighbours' widths, so the prices are found this many times."""
BOOKKEEPING_SHARE, BOOKKEEPING_BYTES = 0.35, 10
"""An arena may spend this share on its records, which take about so many bytes a channel."""
_RATES = np.geomspace(1e-5, 1e5, 512)


def levels(graph: Graph, group: int) -> np.ndarray:
    """List the widths that a group may have. Vector units suit multiples of 4 and 8."""
    size, may_drop = graph.widths[group], group in graph.droppable
    least = max(NARROWEST, size / MOST_NARROWING)
    steps = (n for n in range(size) if n % (2 if n < 16 else 4 if n < 48 else 8) == 0)
    return np.array([*([0] if may_drop else []), *(n for n in steps if n >= least), size])


def narrowest(whole: Network) -> Network:
    return whole.carved(tuple(int(levels(whole.graph, n)[0]) for n in range(whole.graph.free)))


class Rule:
    """Threads may share a rule."""

    def __init__(
        self, whole: Network, harms: Sequence[np.ndarray], limits: Sequence[Constraint]
    ) -> None:
        """`whole` is the parent at its full widths, and `harms` has an entry for every width."""
        self._graph = graph = whole.graph
        self.network = lru_cache(maxsize=256)(whole.carved)
        self.levels = [levels(graph, group) for group in range(graph.free)]
        scale = sum(own[len(own) // 2] for own in harms) + 1e-30
        self._harms = [own[each] / scale for own, each in zip(harms, self.levels, strict=True)]
        self._ram = [each for each in limits if each.option == RAM]
        self._sums = [each for each in limits if each.option != RAM] + [
            Constraint(RAM, BOOKKEEPING_SHARE * each.maximum, _bookkeeping) for each in self._ram
        ]
        self._prices = [each / each[-1] / graph.free for each in self.levels]
        self.ceilings = list(graph.widths)
        """The widest that each group may be, for the sake of the RAM."""
        self._settle()

    def widths(self, decided: Mapping[int, int] | None = None) -> Widths | None:
        """Fill in the groups that are not decided. Return None if no widths keep the limits."""
        return self._cheapest(decided or {}, [*self._sums, *self._ram])

    def _settle(self) -> None:
        """Find the prices and the ceilings, at the widths that they lead to."""
        widths, weights = self._graph.widths, np.ones(len(self._sums))
        for number in range(ROUNDS):
            if not self._holds(widths, self._sums) or (number and widths != tuple(self.ceilings)):
                use = self._use(widths)
                weights = weights * (use / use.max()) ** 3
                weights /= weights.sum()
                new = [self._price(widths, group, weights) for group in range(len(widths))]
                both = zip(self._prices, new, strict=True)
                self._prices = [(old + own) / 2 for old, own in both] if number else new
            if (found := self._cheapest({}, self._sums)) is None:
                return
            widths = self._within_ram(found)

    def _use(self, widths: Widths) -> np.ndarray:
        network = self.network(widths)
        return np.array([each.measure(network) / each.maximum for each in self._sums])

    def _price(self, widths: Widths, group: int, weights: np.ndarray) -> np.ndarray:
        """Price each of a group's widths as a share of the limits, the others being as they are."""
        own = self.levels[group]

        def use(width: int) -> float:
            present = widths
            if not widths[group]:  # The branch may have other groups, which come back with it.
                halves = (size // 2 for size in self._graph.widths)
                present = tuple(w or half for w, half in zip(widths, halves, strict=True))
            return float(weights @ self._use(_with(present, group, width)))

        low, high = int(own[own > 0][0]), int(own[-1])
        least = use(low)
        prices = (own - low) * (use(high) - least) / max(1, high - low)
        return np.where(own, prices, use(0) - least) if own[0] == 0 else prices

    def _cheapest(self, decided: Mapping[int, int], limits: Sequence[Constraint]) -> Widths | None:
        def at(rate: float) -> Widths:
            def best(group: int) -> int:
                own, totals = self.levels[group], self._harms[group] + rate * self._prices[group]
                totals = np.where(own <= self.ceilings[group], totals, math.inf)
                return int(own[::-1][totals[::-1].argmin()])

            return tuple(decided[n] if n in decided else best(n) for n in range(len(self.levels)))

        rates = [0.0, *_RATES]
        place = bisect_left(rates, True, key=lambda rate: self._holds(at(rate), limits))
        return self.network(at(rates[place])).graph.widths if place < len(rates) else None

    def _holds(self, widths: Widths, limits: Sequence[Constraint]) -> bool:
        return all(each.allows(self.network(widths)) for each in limits)

    def _within_ram(self, widths: Widths) -> Widths:
        """Lower the ceilings of the groups that fill the arena, where that harms least."""
        while not self._holds(widths, self._ram):
            alive = _alive(self.network(widths).graph)
            peak = alive[(alive @ self.network(widths).graph.sizes).argmax()]
            options = []
            for group in np.flatnonzero(peak[: len(widths)]).tolist():
                own, harms = self.levels[group], self._harms[group]
                place = int(np.searchsorted(own, widths[group]))
                for lower in range(place):
                    saved = peak[group] * (own[place] - own[lower])
                    step = max(lower, place - 1 - place // 8)
                    options.append(((harms[lower] - harms[place]) / saved, group, int(own[step])))
            if not options:
                break
            _, group, self.ceilings[group] = min(options)
            widths = self.network(_with(widths, group, self.ceilings[group])).graph.widths
        return widths


def _bookkeeping(network: Network) -> float:
    return BOOKKEEPING_BYTES * network.cost.channels


def _with(widths: Widths, group: int, width: int) -> Widths:
    return *widths[:group], width, *widths[group + 1 :]


def _alive(graph: Graph) -> np.ndarray:
    """Count the values that each channel of each group has in memory while each node runs."""
    places = {node.name: n for n, node in enumerate(graph.nodes)}
    alive = np.zeros((len(graph.nodes), len(graph.sizes)))
    for first, node in enumerate(graph.nodes):
        last = max((places[each.name] for each in graph.readers[node.name]), default=first)
        for group in node.groups:
            alive[first : last + 1, group] += math.prod(node.places)
    return alive
