"""What one layer costs on long signals, as Keras does it and as a trainer does.

    python -m benchmarks.long_signals

Gives milliseconds of CPU time for a batch of 32, in a trainer's environment with one thread.
"""

import os
import time
import timeit

import numpy as np

from nas_a3c.evaluator.hardware import Placement
from nas_a3c.layers.blocks import Conv, Section, Separable
from nas_a3c.layers.ends import Learned, Whitening

BATCH = 32
CASES = [
    ((96, 1, 3), Learned(1, 64)),
    ((576, 1, 12), Learned(6, 64)),
    ((672, 1, 12), Learned(7, 64)),
    ((1000, 1, 12), Learned(11, 64)),
    ((4000, 1, 2), Learned(42, 64)),
    ((16_000, 1, 1), Learned(167, 64)),
    ((19_200, 1, 3), Learned(200, 64)),
    ((224, 224, 3), Learned(8, 16)),
    ((1000, 1, 12), Whitening(11)),
    ((16_000, 1, 1), Whitening(167)),
    ((96, 1, 96), Conv(96, "5x1")),
    ((96, 1, 96), Conv(96, "15x1")),
    ((96, 1, 96), Conv(96, "3x1", dilation=2)),
    ((96, 1, 96), Conv(96, "5x1", dilation=8)),
    ((96, 1, 96), Separable(96, "5x1")),
]


def milliseconds(model, batch: np.ndarray) -> str:
    from nas_a3c.evaluator import backend
    from nas_a3c.frameworks import keras

    weights = [keras.ops.convert_to_tensor(each) for each in model.trainable_variables]

    def forward(weights, batch):
        outputs, _ = model.stateless_call(weights, model.non_trainable_variables, batch)
        return keras.ops.mean(outputs**2)

    def step(weights, batch):
        return backend.gradients(lambda each: (forward(each, batch),) * 2, weights)

    def least(function) -> float:
        def run():
            return list(map(np.asarray, keras.tree.flatten(function(weights, batch))))

        return 1000 * min(timeit.repeat(run, timer=time.process_time, number=1, repeat=6))

    passing, stepping = (least(backend.compiled(each)) for each in (forward, step))
    return f"forward {passing:5.1f}, with gradients {stepping:6.1f}"


def main() -> None:
    placement = Placement(threads=1)
    os.environ.update(placement.defaults() | os.environ | placement.environment())
    # TensorFlow reads the environment as it is imported.
    from nas_a3c.evaluator.builder import assemble
    from nas_a3c.evaluator.winograd import sped_up

    for shape, block in CASES:
        model = assemble([Section("layer", block)], shape).model
        batch = np.random.default_rng(0).normal(size=(BATCH, *shape)).astype(np.float32)
        print(f"{block} on {shape}")
        print(f"  Keras:   {milliseconds(model, batch)}")
        print(f"  trainer: {milliseconds(sped_up(model), batch)}", flush=True)


if __name__ == "__main__":
    main()
