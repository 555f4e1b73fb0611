"""The time that one input takes: a line through two timings, and the timing of a network.

Under a limit on size or RAM the user ships an int8 file, so that is timed, in LiteRT on one thread.
"""

import math
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from nas_a3c.export.bands import Bands
from nas_a3c.export.runtimes import load_litert
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import keras_latency_ms, latency_ms
from nas_a3c.inputs import InputSpec
from nas_a3c.layers.blocks import Block, Conv, Section, costs_in_turn
from nas_a3c.layers.cost import Speed, total
from nas_a3c.quiet import quiet
from nas_a3c.space.network import Network, Task
from nas_a3c.targets import Classes

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

NOMINAL = Speed(5e-11, 1e-8, winograd=False)
"""Keras's latency is linear in these seconds. Runs store the line, so they must not change."""
WRITING_FLOPS, FEEDING_FLOPS = 300, 1_000
"""An int8 file writes a value, and is fed one, in the time of this many FLOPs."""
PROBES = {
    8: "picture(size=8x8) | scale | empty | pooled | augment",
    128: "picture(size=128x128) | mobilenetv4(stages=3) | empty | pooled | augment",
}
"""These designs are timed as int8 files, on pictures of these sides. They need no weights."""
SURELY_WITHIN = 3
"""An int8 file is not timed if its estimate is this many times under the limit."""


@dataclass(frozen=True)
class LatencyModel:
    """One input takes `base` milliseconds, plus `slope` times the network's nominal seconds."""

    base: float
    slope: float
    runtime: Literal["Keras", "LiteRT"] = "Keras"

    def estimate_ms(self, network: Network) -> float:
        return self.base + self.slope * self._nominal(network) * network.mirrors.count

    def is_within(self, most_ms: float, network: Network, card: ModelCard) -> bool:
        """Time the network in this runtime, unless an int8 file's estimate leaves no doubt."""
        from nas_a3c.evaluator.builder import classifier

        if self.runtime == "LiteRT":
            if network.cost.graph and SURELY_WITHIN * self.estimate_ms(network) <= most_ms:
                return True
            with suppress(Exception):  # The converter may not know a user's block.
                return _timed_as_int8(network, card) <= most_ms
        return keras_latency_ms(classifier(network)) <= most_ms

    def _nominal(self, network: Network) -> float:
        return NOMINAL.seconds(network.cost) if self.runtime == "Keras" else _as_int8(network)


def fit_latency(task: Task, is_int8: bool) -> LatencyModel:
    """Fit a line through the latencies of an empty network and of a convolutional one."""
    if is_int8:
        with suppress(Exception):  # LiteRT is an extra, and a run goes on without its converter.
            return _fit_in_litert(task)
    return _fit_in_keras(task)


def int8_latency_ms(model: "keras.Model", card: ModelCard) -> float:
    """Time the model as an int8 file. Its ranges come from noise, as they do not bear on time."""
    from nas_a3c.export import litert

    noise = np.random.default_rng(0).uniform(0, 255, (2, *card.input_shape)).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder, quiet():
        path = Path(folder, "model.tflite")
        if parts := Bands.split(model, card):
            litert.write_behind_bands(*parts, card, path, noise)
        else:
            litert.write_int8(model, card, path, noise, integer_io=True)
        return latency_ms(load_litert(path), card.input_shape)


def stand_in(network: Network) -> "keras.Model":
    """Build the network with weights that all differ, as the converter merges equal tensors."""
    from nas_a3c.evaluator.builder import classifier

    model, rng = classifier(network), np.random.default_rng(0)
    model.set_weights([w + rng.uniform(0, 0.1, w.shape) for w in model.get_weights()])
    return model


def _timed_as_int8(network: Network, card: ModelCard) -> float:
    return int8_latency_ms(stand_in(network), replace(card, architecture=str(network.design)))


def _as_int8(network: Network) -> float:
    """Count an int8 file's work in nominal seconds. Its operators are bound by memory too."""
    written = sum(
        each.traffic if each.graph is None else sum(operator.size for operator in each.graph)
        for each in network.costs
    )
    moving = WRITING_FLOPS * written + FEEDING_FLOPS * math.prod(network.task.inputs.shape)
    return (network.cost.flops + moving) * NOMINAL.seconds_per_flop


def _fit_in_litert(task: Task) -> LatencyModel:
    points = []
    for side, design in PROBES.items():
        own = replace(task, inputs=InputSpec((side, side, 3)), target=Classes(2))
        network, card = own.named(design), ModelCard.of("ab", own.inputs, design)
        points.append((_as_int8(network), _timed_as_int8(network, card)))
    (little, quick), (much, slow) = points
    slope = max(0.0, slow - quick) / (much - little)
    return LatencyModel(quick - slope * little, slope, "LiteRT")


def _fit_in_keras(task: Task) -> LatencyModel:
    from nas_a3c.evaluator.builder import assemble, classifier

    shape = (16, 16, 32)
    blocks: list[Block] = [Conv(64), Conv(64, pool=True), Conv(128), task.head(task.base)]
    costs = costs_in_turn(blocks, shape)
    probe = assemble([Section(f"layer{n}", block) for n, block in enumerate(blocks)], shape)
    empty = keras_latency_ms(classifier(task.grown(())))
    slope = max(0.0, keras_latency_ms(probe.model) - empty) / NOMINAL.seconds(total(costs))
    return LatencyModel(empty - slope * NOMINAL.seconds(task.grown(()).cost), slope)
