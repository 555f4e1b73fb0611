"""The space that episodes grow networks in: which layer may follow which, within constraints.

The priors are what is known of good convolutional networks. A search on a laptop affords a few
dozen children, and should spend none on learning these.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from nas_a3c.backbones.catalogue import cuts_of
from nas_a3c.layers import cost
from nas_a3c.layers.blocks import Block
from nas_a3c.layers.choices import NOTHING, Architecture, Choice, Decisions, architecture_of
from nas_a3c.layers.cost import Cost, Shape, Unbuildable
from nas_a3c.space.constraints import Constraint, excess, require_fit
from nas_a3c.space.network import Network, Task

SMALLEST_SIDE = 3
MOST_WIDENING = 3
FREE_WIDTH = 64
"""Any widening is allowed up to this width."""
WIDTHS_OFFERED = 2
LARGE_SIDE = 7
"""A map with longer sides is too costly, and sees too little, to stay on for long."""


class GrowingSpace:
    """Offers only layers that can be built, and that leave a way to end within the constraints."""

    stops_at_loss = False

    def __init__(
        self,
        task: Task,
        depth: int,
        constraints: Sequence[Constraint] = (),
        backbone: str | None = None,
        withheld: Collection[str] = (),
    ) -> None:
        """With a `backbone`, the first decision is its cut. A `withheld` kind is never offered."""
        self.task, self.depth = task, depth
        self._constraints = constraints
        self._cuts = cuts_of(backbone) if backbone else ()
        self._layers = task.definition.layers()
        offered = [layer for layer in self._layers[1:] if layer.kind not in withheld]
        self._blocks = {layer: task.definition.block(layer) for layer in offered}
        self._mask = lru_cache(maxsize=50_000)(self._compute_mask)
        self._endings = lru_cache(maxsize=1_000)(self._compute_endings)
        start = self._cuts[:1]
        require_fit(constraints, self._least(task.grown(start), depth - len(start)))

    def choices(self, step: int) -> Sequence[Choice]:
        return self._cuts if self._cuts and step == 0 else self._layers

    def allowed(self, decisions: Decisions) -> np.ndarray:
        return self._mask(architecture_of(decisions), len(decisions))

    def offers(self, architecture: Architecture) -> bool:
        """Say whether an episode could reach this architecture, the priors aside."""
        cut, layers = (architecture[:1], architecture[1:]) if self._cuts else ((), architecture)
        known = set(cut) <= set(self._cuts) and set(layers) <= set(self._blocks)
        if not architecture or not known or len(architecture) > self.depth:
            return not architecture
        return self._fits(self.task.grown(architecture))

    def _compute_mask(self, architecture: Architecture, step: int) -> np.ndarray:
        network = self.task.grown(architecture)
        if self._cuts and step == 0:
            offered = self._leading_in({cut: self.task.grown((cut,)) for cut in self._cuts}, step)
        elif self._fits(network):
            offered = {NOTHING, *self._next_layers(network, step)}
        else:
            over = partial(excess, self._constraints)
            options = self._extensions(network).items()
            nearer = {layer: each for layer, each in options if over(each) < over(network)}
            offered = self._leading_in(nearer, step)
        mask = np.array([layer in offered for layer in self.choices(step)])
        mask.setflags(write=False)
        return mask

    def _next_layers(self, network: Network, step: int) -> list[Choice]:
        extensions = self._extensions(network)
        if not self.task.definition.priors:
            return [layer for layer, longer in extensions.items() if self._fits(longer)]
        # Early layers must leave room for later ones.
        share = min(1.0, (step + 2) / self.depth)
        bare = self.task.network(network.design.but(layers=()))
        tighter = [
            replace(each, maximum=each.maximum - (1 - share) * room)
            for each in self._constraints
            for room in [max(0.0, each.maximum - each.measure(bare))]
        ]
        fitting = [
            layer
            for layer, longer in extensions.items()
            if all(each.allows(longer) for each in tighter)
            and _suits_its_place(longer.costs[-2], network.costs[:-1])
        ]
        architecture, last = network.design.architecture, step + 1 == self.depth
        widest = _widest(fitting)
        return [e for e in widest if not _is_redundant(e, architecture, self._blocks, last)]

    def _leading_in(self, options: dict[Choice, Network], step: int) -> set[Choice]:
        left = self.depth - step - 1
        return {layer for layer, each in options.items() if self._fits(self._least(each, left))}

    def _least(self, network: Network, steps: int) -> Network:
        """Add up to `steps` layers while that helps the network fit, as a narrow last one may."""
        over = partial(excess, self._constraints)
        if steps == 0 or self._fits(network):
            return network
        best = min([network, *self._extensions(network).values()], key=over)
        return network if best is network else self._least(best, steps - 1)

    def _extensions(self, network: Network) -> dict[Choice, Network]:
        """Count the network with each layer that can follow it, reusing the costs so far."""
        design, before = network.design, network.costs[:-1]
        body = cost.total(before)
        return {
            layer: Network(
                self.task,
                design.but(layers=(*design.branch.layers, layer)),
                (*before, own, head),
                body.then(both),
            )
            for layer, own, head, both in self._endings(body.shape, self.task.head(design))
        }

    def _compute_endings(self, shape: Shape, head: Block) -> list[tuple[Choice, Cost, Cost, Cost]]:
        endings = []
        for layer, block in self._blocks.items():
            with suppress(Unbuildable):
                own = block.cost(shape)
                endings.append((layer, own, last := head.cost(own.shape), own.then(last)))
        return endings

    def _fits(self, network: Network) -> bool:
        return all(each.allows(network) for each in self._constraints)


def _is_redundant(
    layer: Choice, network: Architecture, on_offer: Collection[Choice], last: bool
) -> bool:
    """Spot pooling that the head would do anyway, or that the convolution before does faster.

    Pooling twice in a row skips a resolution. That learns quickly, and then levels off early.
    """
    if layer.kind != "pool" or not network:
        return False
    return last or network[-1].but(pool=True) in on_offer


def _suits_its_place(cost: Cost, before: Sequence[Cost]) -> bool:
    last = before[-1]
    if not cost.params and (len(before) == 1 or not last.params):
        return False
    if len(cost.shape) != 3:
        return True
    side, width = cost.shape[0] if last.shape[1] == 1 else min(cost.shape[:2]), cost.shape[-1]
    if cost.shape[:2] != last.shape[:2]:
        if side < SMALLEST_SIDE:
            return False
    elif side > LARGE_SIDE and sum(c.shape[:2] == last.shape[:2] for c in before) >= 2:
        return False
    # The stem's width is not chosen, so a tight limit may have to go below it.
    narrowest = last.shape[-1] if len(before) > 1 else 1
    return narrowest <= width <= max(FREE_WIDTH, MOST_WIDENING * last.shape[-1])


def _widest(layers: list[Choice]) -> list[Choice]:
    """Keep the widest few of layers that differ only in width, so that widths follow the budget."""
    families = defaultdict(list)
    for layer in layers:
        options = dict(layer.options)
        width = options.pop("width", 0)
        families[Choice.of(layer.kind, **options)].append((width, layer))
    ranked = (sorted(family, key=lambda pair: pair[0]) for family in families.values())
    return [layer for family in ranked for _, layer in family[-WIDTHS_OFFERED:]]
