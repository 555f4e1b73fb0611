"""Timing two small networks, since FLOPs alone predict a CPU's speed badly."""

import statistics
import time
from functools import reduce

import numpy as np

from nas_a3c.evaluator import backend
from nas_a3c.evaluator.jobs import Calibration
from nas_a3c.evaluator.learner import Learner
from nas_a3c.space.blocks import Block, Conv, Separable
from nas_a3c.space.blueprint import Section
from nas_a3c.space.cost import Cost, Shape, Speed
from nas_a3c.space.ends import Head

CLASSES = 10
STEPS = 7
FLOPS_PER_VALUE = (50, 1000)
"""The range in which the price of moving a value, in FLOPs, is believed."""


def calibrate(timed: bool) -> Calibration:
    gpu = backend.gpu_name()
    return Calibration(gpu or "CPU", gpu is not None, _speed(gpu is not None) if timed else None)


def _speed(gpu: bool) -> Speed:
    scale, batch = (4, 512) if gpu else (1, 64)
    # The first is nearly all arithmetic, and the second nearly all memory traffic.
    probes = [
        _time([Conv(64 * scale), Conv(96 * scale, pool=True)], (8, 8, 64 * scale), batch),
        _time([Separable(16 * scale), Separable(16 * scale)], (16, 16, 16 * scale), batch),
    ]
    (first, first_seconds), (second, second_seconds) = probes
    per_flop, per_value = np.linalg.solve(
        [[first.flops, first.traffic], [second.flops, second.traffic]],
        [first_seconds, second_seconds],
    )
    ratio = float(np.clip(per_value / per_flop if per_flop > 0 else np.inf, *FLOPS_PER_VALUE))
    per_flop = first_seconds / (first.flops + ratio * first.traffic)
    return Speed(per_flop, ratio * per_flop)


def _time(blocks: list[Block], shape: Shape, batch: int) -> tuple[Cost, float]:
    blocks, costs = [*blocks, Head(CLASSES)], [Cost(shape)]
    for block in blocks:
        costs.append(block.cost(costs[-1].shape))
    sections = tuple(Section(f"layer{n}", block, repr(block)) for n, block in enumerate(blocks))
    learner = Learner(sections, shape, seed=0)
    state = learner.start(learner.fresh)
    inputs = np.random.default_rng(0).random((batch, *shape), np.float32)
    targets = np.eye(CLASSES, dtype=np.float32)[np.arange(batch) % CLASSES]
    seconds = []
    for _ in range(STEPS):
        started = time.perf_counter()
        learner.step(state, inputs, targets, rate=0.01)
        seconds.append(time.perf_counter() - started)
    return reduce(Cost.then, costs), statistics.median(seconds[1:]) / batch
