"""The user's limits on the exported model: as constraints, and as checks by measurement."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.export import micro
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import keras_latency_ms
from nas_a3c.layers.blocks import Block, Conv, Section, costs_in_turn
from nas_a3c.layers.cost import Speed, total
from nas_a3c.settings import Settings, flag
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.network import Network, Task

LATENCY_MARGIN = 1.1
"""Timings vary, so a network must pass with this much to spare."""
NOMINAL = Speed(5e-11, 1e-8, winograd=False)
"""Latency is taken as linear in these seconds. Runs store the line, so they must not change."""
DESCRIPTION_BYTES = 600
SCALE_BYTES, THRESHOLD_BYTES = 44, 8
"""The room in a card for the architecture, each channel's int8 scale, and each threshold."""


@dataclass(frozen=True)
class LatencyModel:
    """One input takes `base` milliseconds, plus `slope` times the layers' nominal seconds."""

    base: float
    slope: float


def constraints_of(
    settings: Settings, card: ModelCard, latency: LatencyModel | None
) -> list[Constraint]:
    """Return the limits that the user has set. A new one is a setting, and a row here."""
    card_bytes = len(card.to_json()) + DESCRIPTION_BYTES + SCALE_BYTES * len(card.mean)
    card_bytes += THRESHOLD_BYTES * len(card.answering.fields.get("thresholds", ()))
    line = latency or LatencyModel(0, 0)  # Until it has been measured, nothing is too slow.
    measures: dict[str, Callable[[Network], float]] = {
        "max_params": lambda network: network.cost.params,
        "max_flops": lambda network: network.flops,
        "max_size": lambda network: network.file_bytes(card_bytes),
        "max_ram": lambda network: network.ram_bytes,
        "max_latency_ms": lambda network: (
            LATENCY_MARGIN
            * (line.base + line.slope * NOMINAL.seconds(network.cost) * network.mirrors.count)
        ),
    }
    return [
        Constraint(flag(name), maximum, measure)
        for name, measure in measures.items()
        if (maximum := getattr(settings, name))
    ]


def fit_latency(task: Task) -> LatencyModel:
    """Fit a line through the latencies of the empty network and of a plain convolutional one."""
    from nas_a3c.evaluator.builder import assemble, classifier

    shape = (16, 16, 32)
    blocks: list[Block] = [Conv(64), Conv(64, pool=True), Conv(128), task.head(task.base)]
    costs = costs_in_turn(blocks, shape)
    probe = assemble([Section(f"layer{n}", block) for n, block in enumerate(blocks)], shape)
    empty = keras_latency_ms(classifier(task.grown(())))
    slope = max(0.0, keras_latency_ms(probe.model) - empty) / NOMINAL.seconds(total(costs))
    return LatencyModel(empty - slope * NOMINAL.seconds(task.grown(()).cost), slope)


def holds_when_measured(settings: Settings, card: ModelCard, network: Network) -> bool:
    """Check what the constraints could only estimate. Call this with the trainers idle."""
    if not all(each.allows(network) for each in constraints_of(settings, card, None)):
        return False
    if not network.design.architecture:
        return True
    from nas_a3c.evaluator.builder import classifier

    limit = settings.max_latency_ms
    if limit and LATENCY_MARGIN * keras_latency_ms(classifier(network)) > limit:
        return False
    has_own_blocks = any(family.block for family in network.task.definition.layer)
    if not (has_own_blocks and settings.is_tight):
        return True
    from nas_a3c.export.litert import int8_file

    # The converter stores equal tensors once, so untrained zeros would make the file look small.
    model, rng = classifier(network), np.random.default_rng(0)
    model.set_weights([w + rng.uniform(0, 0.1, w.shape) for w in model.get_weights()])
    noise = rng.integers(0, 256, (8, *network.task.inputs.shape), np.uint8)
    content = int8_file(model, card, noise, integer_io=bool(settings.max_ram))
    if len(content) + DESCRIPTION_BYTES > (settings.max_size or math.inf):
        return False
    try:
        return not settings.max_ram or micro.arena(content, 0).bytes <= settings.max_ram
    except InputError:  # A block has no kernel there.
        return False
