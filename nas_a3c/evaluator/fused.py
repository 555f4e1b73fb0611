"""TensorFlow's own kernels, where Keras spells a layer out in many operations.

On a CPU they are quicker both to trace and to train. On a GPU, and on JAX, XLA does the fusing.
"""

from functools import partial

import numpy as np

from nas_a3c.evaluator.backend import Tensor, gpu_name
from nas_a3c.frameworks import keras


def sped_up(model: keras.Model) -> keras.Model:
    """Switch each layer that has a fused kernel to it, in place."""
    if not gpu_name() and keras.backend.backend() == "tensorflow":
        for layer in filter(_is_ordinary_norm, model.layers):
            layer.call = partial(_normalise, layer)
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


def _is_ordinary_norm(layer: keras.Layer) -> bool:
    return (
        type(layer) is keras.layers.BatchNormalization
        and (len(layer.input.shape), layer.axis, layer.compute_dtype) == (4, -1, "float32")
        and layer.center
        and not getattr(layer, "renorm", False)
    )
