"""The user's limits on the exported model: as masks on the space, and as checks by measurement."""

import statistics
import time
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from nas_a3c.export.card import ModelCard
from nas_a3c.search.state import LatencyModel
from nas_a3c.settings import Settings
from nas_a3c.space.blocks import Block, Conv, costs_in_turn
from nas_a3c.space.blueprint import Blueprint, Section
from nas_a3c.space.cost import Cost, Speed
from nas_a3c.space.layers import Architecture
from nas_a3c.space.networks import Limit
from nas_a3c.space.size import int8_bytes

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

LATENCY_MARGIN = 1.1
"""Timings vary, so a network must pass with this much to spare."""
NOMINAL = Speed(5e-11, 1e-8, winograd=False)
"""Latency is taken as linear in these seconds. Runs store the line, so they must not change."""
DESCRIPTION_BYTES = 500
"""Room in a model's card for its architecture."""


def limits_of(settings: Settings, card: ModelCard, latency: LatencyModel | None) -> list[Limit]:
    card_bytes = len(card.to_json()) + DESCRIPTION_BYTES

    def size(cost: Cost) -> float:
        return int8_bytes(cost.params, cost.channels, cost.operations, card_bytes)

    limits = [
        Limit(option, maximum, measure)
        for option, maximum, measure in (
            ("--max-params", settings.max_params, lambda cost: cost.params),
            ("--max-flops", settings.max_flops, lambda cost: cost.flops),
            ("--max-size", settings.max_size, size),
        )
        if maximum
    ]
    if settings.max_latency_ms and latency:
        limits.append(
            Limit(
                "--max-latency-ms",
                settings.max_latency_ms,
                lambda cost: (
                    LATENCY_MARGIN * (latency.base + latency.slope * NOMINAL.seconds(cost))
                ),
            )
        )
    return limits


def latency_ms(model: "keras.Model") -> float:
    """One image through `predict_on_batch`: the best of a few medians, since noise only adds."""
    image = np.zeros((1, *model.input_shape[1:]), np.float32)

    def once() -> float:
        started = time.perf_counter()
        model.predict_on_batch(image)
        return 1000 * (time.perf_counter() - started)

    once()
    return min(statistics.median(once() for _ in range(7)) for _ in range(3))


def fit_latency(blueprint: Blueprint) -> LatencyModel:
    """A line through the empty network's latency and a plain convolutional one's."""
    from nas_a3c.evaluator.builder import assemble, classifier

    shape = (16, 16, 32)
    blocks: list[Block] = [Conv(64), Conv(64, pool=True), Conv(128), blueprint.head(())]
    costs = costs_in_turn(blocks, shape)
    probe = assemble([Section(f"layer{n}", block) for n, block in enumerate(blocks)], shape)
    empty = latency_ms(classifier(blueprint, ()))
    slope = max(0.0, latency_ms(probe.model) - empty) / NOMINAL.seconds(reduce(Cost.then, costs))
    return LatencyModel(empty - slope * NOMINAL.seconds(blueprint.cost(())), slope)


def holds_when_measured(
    settings: Settings, blueprint: Blueprint, card: ModelCard, architecture: Architecture
) -> bool:
    """Checks what the masks could only estimate. Call it with the trainers idle."""
    own_blocks = any(family.block for family in blueprint.definition.layer)
    max_size = settings.max_size if own_blocks else None
    if not architecture or not (settings.max_latency_ms or max_size):
        return True
    from nas_a3c.evaluator.builder import classifier
    from nas_a3c.export.litert import int8_size

    model = classifier(blueprint, architecture)
    if settings.max_latency_ms and LATENCY_MARGIN * latency_ms(model) > settings.max_latency_ms:
        return False
    if not max_size:
        return True
    # The converter stores equal tensors once, so untrained zeros would make the file look small.
    rng = np.random.default_rng(0)
    model.set_weights([w + rng.uniform(0, 0.1, w.shape) for w in model.get_weights()])
    noise = rng.integers(0, 256, (8, *blueprint.input_shape), np.uint8)
    return int8_size(model, card, noise) + DESCRIPTION_BYTES <= max_size
