"""TensorFlow's own kernels, where Keras spells a layer out in many operations.

On a CPU they are quicker both to trace and to train. On a GPU, and on JAX, XLA does the fusing.
"""

from functools import partial

import numpy as np

from nas_a3c.evaluator.backend import Tensor, gpu_name
from nas_a3c.frameworks import keras

ops = keras.ops

VECTOR = 8
"""oneDNN's batch norm is five times as slow unless the channels are a multiple of this."""


def sped_up(model: keras.Model) -> keras.Model:
    """Switch each layer that has a fused kernel to it, in place."""
    if not gpu_name() and keras.backend.backend() == "tensorflow":
        for layer in filter(_is_ordinary_norm, model.layers):
            fills_vectors = layer.input.shape[-1] % VECTOR == 0
            layer.call = partial(_normalise if fills_vectors else _normalise_flat, layer)
    return model


def _normalise(
    layer: keras.Layer, maps: Tensor, training: bool = False, mask: None = None
) -> Tensor:
    import tensorflow as tf

    learns = bool(training and layer.trainable)
    outputs, mean, variance, *_ = tf.raw_ops.FusedBatchNormV3(
        x=maps,
        scale=layer.gamma.value if layer.scale else np.ones(maps.shape[-1], np.float32),
        offset=layer.beta.value,
        mean=layer.moving_mean.value,
        variance=layer.moving_variance.value,
        epsilon=layer.epsilon,
        exponential_avg_factor=1 - layer.momentum,
        is_training=learns,
    )
    if learns:
        layer.moving_mean.assign(mean)
        layer.moving_variance.assign(variance)
    return outputs


def _normalise_flat(
    layer: keras.Layer, maps: Tensor, training: bool = False, mask: None = None
) -> Tensor:
    """Normalise with each example as one row, which is long enough for vector instructions."""
    _, rows, columns, channels = maps.shape
    flat = ops.reshape(maps, (-1, rows * columns * channels))

    def averaged(values: Tensor) -> Tensor:
        return ops.mean(ops.reshape(ops.mean(values, axis=0), (-1, channels)), axis=0)

    def repeated(values: Tensor) -> Tensor:
        return ops.reshape(ops.broadcast_to(values, (rows * columns, channels)), (-1,))

    mean, variance = layer.moving_mean.value, layer.moving_variance.value
    if training and layer.trainable:
        mean = averaged(flat)
        variance = ops.relu(averaged(flat * flat) - mean * mean)
        for moving, now in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
            moving.assign(layer.momentum * moving + (1 - layer.momentum) * now)
    scale = ops.rsqrt(variance + layer.epsilon) * (layer.gamma if layer.scale else 1)
    outputs = flat * repeated(scale) + repeated(layer.beta - mean * scale)
    return ops.reshape(outputs, (-1, rows, columns, channels))


def _is_ordinary_norm(layer: keras.Layer) -> bool:
    return (
        type(layer) is keras.layers.BatchNormalization
        and (len(layer.input.shape), layer.axis, layer.compute_dtype) == (4, -1, "float32")
        and layer.center
        and not getattr(layer, "renorm", False)
    )
