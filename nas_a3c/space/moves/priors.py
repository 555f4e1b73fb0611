"""What is known of good convolutional networks, as rules on which layer may come next.

A search on a laptop affords a few dozen children, and should spend none on learning these.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from nas_a3c.layers.choices import Architecture, Choice
from nas_a3c.layers.cost import Cost

SMALLEST_SIDE = 3
MOST_WIDENING = 3
FREE_WIDTH = 64
"""Any widening is allowed up to this width."""
WIDTHS_OFFERED = 2
LARGE_SIDE = 7
"""A map with longer sides is too costly, and sees too little, to stay on for long."""


def suitable(
    affordable: Mapping[Choice, Cost],
    network: Architecture,
    before: Sequence[Cost],
    on_offer: Collection[Choice],
    last: bool,
) -> list[Choice]:
    """Pick the layers worth trying next. `before` holds the costs of the stem and each layer."""
    fitting = [layer for layer, cost in affordable.items() if _fits(cost, before)]
    return [each for each in _widest(fitting) if not _is_redundant(each, network, on_offer, last)]


def _is_redundant(
    layer: Choice, network: Architecture, on_offer: Collection[Choice], last: bool
) -> bool:
    """Spot pooling that the head would do anyway, or that the convolution before does faster.

    Pooling twice in a row skips a resolution. That learns quickly, and then levels off early.
    """
    if layer.kind != "pool" or not network:
        return False
    return last or network[-1].but(pool=True) in on_offer


def _fits(cost: Cost, before: Sequence[Cost]) -> bool:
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
