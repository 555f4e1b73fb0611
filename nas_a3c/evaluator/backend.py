"""The few things that Keras leaves to its backend, for TensorFlow and JAX."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

from nas_a3c.frameworks import keras

Tensor = Any

if keras.backend.backend() == "jax":
    import jax

    def compiled(function: Callable) -> Callable:
        return jax.jit(function)

    def gradients(loss: Callable, weights: list[Tensor]) -> tuple[list[Tensor], Any]:
        """The gradients of `loss(weights)[0]`, and whatever else it returns."""
        return jax.grad(loss, has_aux=True)(weights)

    def _gpus() -> list[str]:
        return [device.device_kind for device in jax.devices() if device.platform == "gpu"]

else:
    import tensorflow as tf

    def compiled(function: Callable) -> Callable:
        # On a CPU, XLA takes seconds to compile and then runs at half the speed.
        return tf.function(function, autograph=False, jit_compile=gpu_name() is not None)

    def gradients(loss: Callable, weights: list[Tensor]) -> tuple[list[Tensor], Any]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            value, extra = loss(weights)
        return tape.gradient(value, weights, unconnected_gradients="zero"), extra

    def _gpus() -> list[str]:
        details = map(
            tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU")
        )
        return [each.get("device_name", "GPU") for each in details]


@cache
def gpu_name() -> str | None:
    return next(iter(_gpus()), None)


def use_mixed_precision_if_asked() -> None:
    """bfloat16 has float32's range, so it needs no loss scaling."""
    if gpu_name() and os.environ.get("NAS_A3C_BFLOAT16") == "1":
        keras.config.set_dtype_policy("mixed_bfloat16")


def is_out_of_memory(error: BaseException) -> bool:
    described = f"{type(error).__name__} {error}"
    signs = ("ResourceExhausted", "RESOURCE_EXHAUSTED")
    return isinstance(error, MemoryError) or any(sign in described for sign in signs)
