"""A search whose parent is narrowed alike in every layer, to show what the rule adds to that.

python -m benchmarks.alike_peer search --strategy none --dataset PHOTOS --max-size 512KB
"""

from collections.abc import Sequence

import numpy as np

from nas_a3c.cli import main
from nas_a3c.layers.graph import Widths
from nas_a3c.modes import children
from nas_a3c.space.constraints import Constraint, excess
from nas_a3c.space.network import Network
from nas_a3c.space.rule import Rule


class Alike(Rule):
    """Channels are still ranked and repaired. Only the widths are not chosen by their harm."""

    def __init__(
        self, whole: Network, harms: Sequence[np.ndarray], limits: Sequence[Constraint]
    ) -> None:
        super().__init__(whole, harms, limits)
        self._limits = limits

    def widths(self, decided: object = None) -> Widths | None:
        kept = [each[each > 0] for each in self.levels]
        for share in np.linspace(1, 0, 51):
            widths = tuple(int(e[np.abs(e - share * e[-1]).argmin()]) for e in kept)
            if excess(self._limits, self.network(widths)) <= 0:
                return widths
        return None


if __name__ == "__main__":
    children.Rule = Alike
    main()
