"""The space of networks that a search explores: which layer may follow which, within limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.space import priors
from nas_a3c.space.blueprint import BACKBONE_CUTS, Blueprint, backbone_stages
from nas_a3c.space.cost import Cost, Unbuildable
from nas_a3c.space.layers import NOTHING, Architecture, Decisions, Layer, architecture_of


@dataclass(frozen=True)
class Limit:
    """An upper bound on some measure of the whole network."""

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
    ) -> None:
        """`allowance` bounds what the layers add to the stem or backbone, to suit the budget."""
        self.blueprint = blueprint
        self._depth = depth
        self._limits = limits
        self._allowance = allowance
        self._pretrained = pretrained
        self._layers = blueprint.definition.layers()
        self._blocks = {layer: blueprint.definition.block(layer) for layer in self._layers[1:]}
        self._mask = lru_cache(maxsize=50_000)(self._compute_mask)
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

        affordable = {}
        for layer, block in self._blocks.items():
            try:
                cost = block.cost(body.shape)
            except Unbuildable:
                continue
            whole = body.then(cost).then(self.blueprint.head(architecture).cost(cost.shape))
            if self._has_room(whole, bare, share):
                affordable[layer] = cost
        return priors.suitable(affordable, before) if with_priors else list(affordable)

    def _has_room(self, whole: Cost, bare: Cost, share: float) -> bool:
        rooms = [(limit, limit.maximum - limit.measure(bare)) for limit in self._limits]
        if self._allowance:
            rooms.append((self._allowance, self._allowance.maximum))
        return all(
            limit.measure(whole) - limit.measure(bare) <= share * room for limit, room in rooms
        )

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
