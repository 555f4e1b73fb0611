"""Compiling and differentiating, which Keras leaves to its backend. For TensorFlow and JAX."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any

import numpy as np

from nas_a3c.frameworks import keras

Tensor = Any
Shape = tuple[int | None, ...]

COMPILES_EACH_SHAPE = keras.backend.backend() == "jax"
"""Whether `on_arrays` compiles anew for each size of an axis that was given as None."""

if keras.backend.backend() == "jax":
    import jax

    def compiled(function: Callable) -> Callable:
        return jax.jit(function)

    def gradients(loss: Callable, weights: Tensor) -> tuple[Tensor, Any]:
        """Return the gradients of `loss(weights)[0]`, and the second value that `loss` returns."""
        return jax.grad(loss, has_aux=True)(weights)

    def _traced(function: Callable, shapes: Sequence[Shape]) -> Callable:
        run = jax.jit(function)
        return lambda *arrays: list(map(np.array, run(*arrays)))

    def optimise_graphs(wanted: bool) -> None:
        """Do nothing, as JAX always optimises."""

    def forbid_tf32() -> None:
        """Keep a GPU from rounding float32 products to 10 bits, which spoils solved heads."""
        if gpu_name():
            jax.config.update("jax_default_matmul_precision", "float32")

    def _gpus() -> list[str]:
        return [device.device_kind for device in jax.devices() if device.platform == "gpu"]

else:
    import tensorflow as tf

    if os.environ.get("CUDA_VISIBLE_DEVICES") == "-1":  # which hides no plug-in's GPU, as Apple's
        with suppress(RuntimeError):
            tf.config.set_visible_devices([], "GPU")

    def compiled(function: Callable) -> Callable:
        # On a CPU, XLA takes seconds to compile and then runs at half the speed.
        return tf.function(function, autograph=False, jit_compile=gpu_name() is not None)

    def gradients(loss: Callable, weights: Tensor) -> tuple[Tensor, Any]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            value, extra = loss(weights)
        return tape.gradient(value, weights, unconnected_gradients="zero"), extra

    def _traced(function: Callable, shapes: Sequence[Shape]) -> Callable:
        specs = map(tf.TensorSpec, shapes)
        run = tf.function(function, autograph=False).get_concrete_function(*specs)
        return lambda *arrays: [out.numpy() for out in run(*map(tf.constant, arrays))]

    def optimise_graphs(wanted: bool) -> None:
        """Switch the graph optimiser, which takes 0.5 s over a training step and gains 3%."""
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not wanted})

    def forbid_tf32() -> None:
        if gpu_name():
            tf.config.experimental.enable_tensor_float_32_execution(False)

    def _gpus() -> list[str]:
        details = tf.config.experimental.get_device_details
        return [details(e).get("device_name", "GPU") for e in tf.config.get_visible_devices("GPU")]


@cache
def gpu_name() -> str | None:
    return next(iter(_gpus()), None)


def on_the_cpu() -> AbstractContextManager:
    """Keep this thread's work off the GPUs, which are the trainers'."""
    return keras.device("cpu:0")


def on_arrays(function: Callable, *shapes: Shape) -> Callable[..., list[np.ndarray]]:
    """Compile a small function for the CPU, to take and return NumPy's arrays as float32."""
    with on_the_cpu():
        run = _traced(function, shapes)

    def call(*arrays: Any) -> list[np.ndarray]:
        with on_the_cpu():
            return run(*(np.asarray(each, np.float32) for each in arrays))

    return call
