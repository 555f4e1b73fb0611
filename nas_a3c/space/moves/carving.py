"""The space in which episodes carve: one step for each group of channels, from input to output."""

from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from nas_a3c.layers.choices import NOTHING, Architecture, Choice, Decisions
from nas_a3c.layers.graph import Widths
from nas_a3c.space.network import Network
from nas_a3c.space.rule import Rule

SHARES = (0.0, 0.6, 0.8, 1.0, 1.25, 1.6)
"""A decision makes a group so many times as wide as in the rule's child. 1 sets nothing."""


class CarvingSpace:
    """A step sets a group's width, or leaves it to the rule, which fills in whatever is not set.

    So each step gives a whole network within the limits.
    """

    stops_at_loss, is_refining = False, True

    def __init__(self, rule: Rule, start: Widths, held: Collection[int] = ()) -> None:
        """The `held` groups keep their width in `start`."""
        self._held = {group: width for group, width in enumerate(start) if group in held}
        self._rule, self.depth = rule, len(start)
        self.network = lru_cache(maxsize=64)(self._network)
        self._choices = [
            [NOTHING if e == 1 else Choice.of("width", layer=group + 1, times=e) for e in SHARES]
            for group in range(self.depth)
        ]
        self._widths: dict[Choice, int] = {}
        for group, width in enumerate(start):
            if group in held:
                continue
            levels = rule.levels[group]
            levels, taken = levels[levels <= rule.ceilings[group]], {width}
            # Small groups round several shares to one width, which goes to the mildest of them.
            changes = zip(SHARES, self._choices[group], strict=True)
            for share, choice in sorted(changes, key=lambda each: abs(each[0] - 1))[1:]:
                wanted = share * (width or (share > 1) * levels[-1] / 4)
                new = int(levels[np.abs(levels - wanted).argmin()])
                if new not in taken and (new == 0) == (share == 0):
                    self._widths[choice] = new
                    taken.add(new)

    def choices(self, step: int) -> Sequence[Choice]:
        return self._choices[step]

    def allowed(self, decisions: Decisions) -> np.ndarray:
        return np.array([e == NOTHING or e in self._widths for e in self._choices[len(decisions)]])

    def _network(self, decided: Architecture) -> Network | None:
        """Return the child that these decisions lead to, unless they leave no room for the rest."""
        chosen = {int(each["layer"]) - 1: self._widths[each] for each in decided}
        widths = self._rule.widths(self._held | chosen if chosen else {})
        return None if widths is None else self._rule.network(widths)
