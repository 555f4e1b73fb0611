"""The user's limits on the exported model: as constraints, and as checks by measurement."""

import math
from collections.abc import Callable

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.export import micro
from nas_a3c.export.latency import LatencyModel, stand_in
from nas_a3c.inference.card import ModelCard
from nas_a3c.settings import Settings, flag
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.network import Network

LATENCY_MARGIN = 1.1
"""Timings vary, so a network must pass with this much to spare."""
DESCRIPTION_BYTES = 600
SCALE_BYTES, THRESHOLD_BYTES = 44, 8
"""The room in a card for the architecture, each channel's int8 scale, and each threshold."""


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
        "max_latency_ms": lambda network: LATENCY_MARGIN * line.estimate_ms(network),
    }
    return [
        Constraint(flag(name), maximum, measure)
        for name, measure in measures.items()
        if (maximum := getattr(settings, name))
    ]


def holds_when_measured(
    settings: Settings, card: ModelCard, latency: LatencyModel | None, network: Network
) -> bool:
    """Check what the constraints could only estimate. Call this with the trainers idle."""
    if not all(each.allows(network) for each in constraints_of(settings, card, None)):
        return False
    if not network.design.architecture:
        return True
    limit = settings.max_latency_ms
    if limit and latency and not latency.is_within(limit / LATENCY_MARGIN, network, card):
        return False
    has_own_blocks = any(family.block for family in network.task.definition.layer)
    if not (settings.is_tight and (has_own_blocks or network.design.is_of_a_model)):
        return True
    from nas_a3c.export.litert import int8_file

    noise = np.random.default_rng(0).integers(0, 256, (8, *network.task.inputs.shape), np.uint8)
    try:
        content = int8_file(stand_in(network), card, noise, integer_io=bool(settings.max_ram))
    except Exception:  # The converter has no int8 form of one of the user's layers.
        return False
    outside = network.outside
    if len(content) + DESCRIPTION_BYTES + outside.size > (settings.max_size or math.inf):
        return False
    try:
        most = settings.max_ram
        return not most or micro.arena(content, 0).bytes + outside.ram <= most
    except InputError:  # A block has no kernel there.
        return False
