"""Timing a device on small networks, since FLOPs alone predict a CPU's speed badly."""

import os
import platform
import statistics
import time
import timeit
from collections.abc import Sequence

import numpy as np

from nas_a3c.evaluator import backend
from nas_a3c.evaluator.augmentation import Augmentation
from nas_a3c.evaluator.batches import batches
from nas_a3c.evaluator.device import GPU_BATCH
from nas_a3c.evaluator.feeds import STEPS_PER_CALL, DeviceFeed, resident
from nas_a3c.evaluator.jobs import Calibration
from nas_a3c.evaluator.step import CompiledModel
from nas_a3c.frameworks import keras
from nas_a3c.layers.blocks import Block, Conv, Pool, Section, Separable, costs_in_turn
from nas_a3c.layers.cost import Cost, Shape, Speed, total
from nas_a3c.layers.ends import Logits, Pooling
from nas_a3c.targets import Classes

TARGET = Classes(10)
STEPS, BATCH = 7, 64
FLOPS_PER_VALUE = (50, 1000)
"""The measured price of moving a value, in FLOPs, is clipped to this range."""
GPU_FLOPS_PER_VALUE = 1000
LEAST_GPU_STEP = 2e-3
"""A narrow network's step took these seconds on an H100. Timing it would cost a compilation."""
REAL_COMPILING = 3
"""A real network compiles about this many times as long as the one that is timed here."""


def calibrate(timed: bool, leads: bool = True) -> Calibration:
    """Name the device and, if `timed`, time it. On a shared GPU only one trainer `leads`."""
    if (gpu := backend.gpu_name()) is None:
        return Calibration("CPU", False, _cpu_speed() if timed else None)
    card = f"{platform.node()} {os.environ.get('CUDA_VISIBLE_DEVICES')}"
    if not (timed and leads):
        # A framework may see a card that it cannot run on, and only a real step shows that.
        _time_on_gpu([Conv(16)], (8, 8, 16))
        return Calibration(gpu, True, None, card)
    cost, seconds, compiling = _time_on_gpu([Conv(512), Conv(512, pool=True)], (16, 16, 512))
    per_flop = seconds / GPU_BATCH / (cost.flops + GPU_FLOPS_PER_VALUE * cost.traffic)
    prices = per_flop, GPU_FLOPS_PER_VALUE * per_flop
    speed = Speed(*prices, False, LEAST_GPU_STEP, REAL_COMPILING * compiling)
    return Calibration(gpu, True, speed, card)


def _cpu_speed() -> Speed:
    # The first is mostly arithmetic, and the second nearly all memory traffic.
    first, first_seconds = _time_on_cpu([Conv(64), Conv(96, pool=True)], (8, 8, 64))
    second, second_seconds = _time_on_cpu([Separable(48), Pool(), Separable(96)], (12, 12, 24))
    work = [cost.work(winograd=True) for cost in (first, second)]
    per_flop, per_value = np.linalg.solve(work, [first_seconds, second_seconds])
    ratio = float(np.clip(per_value / per_flop if per_flop > 0 else np.inf, *FLOPS_PER_VALUE))
    per_flop = first_seconds / float(np.dot(work[0], (1, ratio)))
    return Speed(per_flop, ratio * per_flop)


def _compiled(blocks: Sequence[Block], shape: Shape) -> tuple[Cost, CompiledModel]:
    blocks = [*blocks, Pooling(), Logits(TARGET.width)]
    sections = tuple(Section(f"layer{n}", block, repr(block)) for n, block in enumerate(blocks))
    return total(costs_in_turn(blocks, shape)), CompiledModel(sections, shape, TARGET, seed=0)


def _time_on_gpu(blocks: Sequence[Block], shape: Shape) -> tuple[Cost, float, float]:
    started, labels = time.perf_counter(), np.arange(GPU_BATCH) % TARGET.width
    cost, compiled = _compiled(blocks, shape)
    data = resident(np.random.default_rng(0).integers(0, 256, (GPU_BATCH, *shape), np.uint8))
    stream = batches(shape, labels, GPU_BATCH, Augmentation(), 0)
    state = compiled.start(compiled.fresh)
    feed = DeviceFeed(compiled, data, stream, TARGET.encode, STEPS_PER_CALL)
    feed.run(state, [0.01])
    ready = time.perf_counter()
    feed.run(state, [0.01] * feed.most)
    return cost, (time.perf_counter() - ready) / feed.most, ready - started


def _time_on_cpu(blocks: Sequence[Block], shape: Shape) -> tuple[Cost, float]:
    cost, compiled = _compiled(blocks, shape)
    state, targets = compiled.start(compiled.fresh), TARGET.encode(np.arange(BATCH) % TARGET.width)
    noise = np.random.default_rng(0).random((BATCH, *shape), np.float32)
    inputs = keras.ops.convert_to_tensor(noise)
    seconds = timeit.repeat(
        lambda: float(compiled.step(state, inputs, targets, rate=0.01)), repeat=STEPS, number=1
    )
    return cost, statistics.median(seconds[1:]) / BATCH
