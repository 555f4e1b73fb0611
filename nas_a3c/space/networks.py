"""The space of networks that a search explores: which layer may follow which, within limits."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import compress

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.space import priors
from nas_a3c.space.blueprint import BACKBONE_CUTS, Blueprint, backbone_stages
from nas_a3c.space.cost import Cost, Shape, Unbuildable
from nas_a3c.space.ends import Head
from nas_a3c.space.layers import NOTHING, Architecture, Decisions, Layer, architecture_of


@dataclass(frozen=True)
class Limit:
    """An upper bound on a measure of the whole network, which must be linear in its cost."""

    option: str
    maximum: float
    measure: Callable[[Cost], float]


class NetworkSpace:
    """Offers only layers that can be built and keep the network within its limits."""

    def __init__(
        self,
        blueprint: Blueprint,
        depth: int,
        limits: Sequence[Limit] = (),
        allowance: Limit | None = None,
        pretrained: bool = False,
        withheld: Collection[str] = (),
    ) -> None:
        """`allowance` bounds what the layers add to the stem or backbone, to suit the budget.

        Layers of a `withheld` kind are never offered.
        """
        self.blueprint = blueprint
        self._depth = depth
        self._limits = limits
        self._allowances = [allowance] if allowance else []
        self._pretrained = pretrained
        self._layers = blueprint.definition.layers()
        offered = [layer for layer in self._layers[1:] if layer.kind not in withheld]
        self._blocks = {layer: blueprint.definition.block(layer) for layer in offered}
        self._mask = lru_cache(maxsize=50_000)(self._compute_mask)
        self._offers = lru_cache(maxsize=1_000)(self._compute_offers)
        self._refuse_impossible_limits()

    @property
    def depth(self) -> int:
        return self._depth

    def choices(self, step: int) -> Sequence[Layer]:
        return BACKBONE_CUTS if self._pretrained and step == 0 else self._layers

    def allowed(self, decisions: Decisions) -> np.ndarray:
        return self._mask(architecture_of(decisions), len(decisions))

    def admits(self, architecture: Architecture) -> bool:
        """Whether the network is short enough, of layers on offer, and within the user's limits."""
        offered = all(layer in self.choices(step) for step, layer in enumerate(architecture))
        fits = offered and len(architecture) <= self._depth
        return fits and self._within(self.blueprint.cost(architecture))

    def _compute_mask(self, architecture: Architecture, step: int) -> np.ndarray:
        if self._pretrained and step == 0:
            offered = {cut for cut in BACKBONE_CUTS if self._within(self.blueprint.cost((cut,)))}
        else:
            offered = {NOTHING, *self._next_layers(architecture, step)}
        mask = np.array([layer in offered for layer in self.choices(step)])
        mask.setflags(write=False)
        return mask

    def _next_layers(self, architecture: Architecture, step: int) -> list[Layer]:
        before = self.blueprint.costs(architecture)[:-1]
        body = reduce(Cost.then, before)
        bare = self.blueprint.cost(architecture[:1] if backbone_stages(architecture) else ())
        with_priors = self.blueprint.definition.priors
        # Early layers must leave room for later ones.
        share = min(1.0, (step + 2) / self._depth) if with_priors else 1.0

        rooms = [limit.maximum - limit.measure(bare) for limit in self._limits]
        rooms += [allowance.maximum for allowance in self._allowances]
        left = share * np.array(rooms) + self._measures(bare) - self._measures(body)
        buildable, prices = self._offers(body.shape, self.blueprint.head(architecture))
        affordable = dict(compress(buildable.items(), (prices <= left).all(axis=1)))
        if not with_priors:
            return list(affordable)
        last = step + 1 == self._depth
        return priors.suitable(affordable, architecture, before, self._blocks, last)

    def _compute_offers(self, shape: Shape, head: Head) -> tuple[dict[Layer, Cost], np.ndarray]:
        """Layers that can follow this shape, and what each and its head add to each measure."""
        buildable = {}
        for layer, block in self._blocks.items():
            with suppress(Unbuildable):
                buildable[layer] = block.cost(shape)
        nothing = self._measures(Cost(shape, operations=0))
        prices = [self._measures(cost.then(head.cost(cost.shape))) for cost in buildable.values()]
        return buildable, np.reshape(prices, (len(prices), len(nothing))) - nothing

    def _measures(self, cost: Cost) -> np.ndarray:
        return np.array([limit.measure(cost) for limit in (*self._limits, *self._allowances)])

    def _within(self, whole: Cost) -> bool:
        return all(limit.measure(whole) <= limit.maximum for limit in self._limits)

    def _refuse_impossible_limits(self) -> None:
        smallest = self.blueprint.cost(BACKBONE_CUTS[:1] if self._pretrained else ())
        for limit in self._limits:
            if (least := limit.measure(smallest)) > limit.maximum:
                shown = f"{least:.0f}" if float(least).is_integer() else f"{least:.3f}"
                raise InputError(
                    f"No network fits {limit.option}. The smallest possible value, with no "
                    f"layers added, is {shown}."
                )
