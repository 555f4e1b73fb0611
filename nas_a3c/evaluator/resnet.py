"""ResNet-18 from built-in Keras layers, loaded from timm's weights.

Each batch norm is folded into its convolution. That saves a pass over every feature map, and
leaves no statistics for fine-tuning on small batches to spoil.
"""

from collections.abc import Mapping

import numpy as np
import safetensors.numpy

from nas_a3c.evaluator.pretrained import NORM_PARTS, tensor_shapes
from nas_a3c.frameworks import keras
from nas_a3c.space.backbone import STEM, Convolution, ResidualBlock, resnet18_blocks

Weights = Mapping[str, np.ndarray]

LAYER_PREFIX = "resnet_"
"""Starts the name of each of the backbone's layers."""

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])
_NORM_EPSILON = 1e-5


def read_weights(content: bytes) -> dict[str, np.ndarray]:
    """The backbone's tensors, from the bytes of a file that `fetch_weights` accepted."""
    tensors = safetensors.numpy.load(content)
    return {name: tensors[name].astype(np.float32, copy=False) for name in tensor_shapes()}


def resnet18(x: keras.KerasTensor, stages: int, weights: Weights | None) -> keras.KerasTensor:
    """Apply the first stages to raw pixels, grey or RGB. Without weights, they are random."""
    for stage in range(1, stages + 1):
        x = resnet18_stage(x, stage, weights)
    return x


def resnet18_stage(x: keras.KerasTensor, stage: int, weights: Weights | None) -> keras.KerasTensor:
    """Apply one stage to the output of the one before. The first takes raw pixels."""
    if stage == 1:
        x = _convolve(_normalise(x), STEM, weights, activation="relu")
        # Zeros are as good as minus infinity here, since nothing is negative after a ReLU.
        x = keras.layers.ZeroPadding2D(1, name=_name("pool.pad"))(x)
        x = keras.layers.MaxPooling2D(3, strides=2, name=_name("pool"))(x)
    for block in resnet18_blocks(stage)[-2:]:
        x = _residual(x, block, weights)
    return x


def _normalise(x: keras.KerasTensor) -> keras.KerasTensor:
    if x.shape[-1] == 1:
        x = keras.layers.Concatenate(name=_name("rgb"))([x, x, x])
    return keras.layers.Rescaling(
        scale=(1 / (255 * _IMAGENET_DEVIATION)).tolist(),
        offset=(-_IMAGENET_MEAN / _IMAGENET_DEVIATION).tolist(),
        name=_name("normalise"),
    )(x)


def _residual(
    x: keras.KerasTensor, block: ResidualBlock, weights: Weights | None
) -> keras.KerasTensor:
    shortcut = _convolve(x, block.shortcut, weights) if block.shortcut else x
    x = _convolve(x, block.first, weights, activation="relu")
    x = _convolve(x, block.second, weights)
    x = keras.layers.Add(name=_name(f"{block.name}.add"))([x, shortcut])
    return keras.layers.ReLU(name=_name(f"{block.name}.relu"))(x)


def _convolve(
    x: keras.KerasTensor, spec: Convolution, weights: Weights | None, activation: str | None = None
) -> keras.KerasTensor:
    # With a stride, Keras's "same" pads one side more than the other. PyTorch pads both alike.
    if spec.stride > 1 and spec.kernel > 1:
        x = keras.layers.ZeroPadding2D(spec.kernel // 2, name=_name(f"{spec.name}.pad"))(x)
    layer = keras.layers.Conv2D(
        spec.outputs,
        spec.kernel,
        strides=spec.stride,
        padding="valid" if spec.stride > 1 else "same",
        activation=activation,
        name=_name(spec.name),
    )
    x = layer(x)
    if weights is not None:
        layer.set_weights(_folded(spec, weights))
    return x


def _folded(spec: Convolution, weights: Weights) -> list[np.ndarray]:
    """The kernel and bias that do the work of a convolution and its batch norm."""
    scale, shift, mean, variance = (weights[f"{spec.norm}.{part}"] for part in NORM_PARTS)
    gain = scale / np.sqrt(variance + _NORM_EPSILON)
    kernel = weights[f"{spec.name}.weight"].transpose(2, 3, 1, 0)
    return [kernel * gain, shift - mean * gain]


def _name(part: str) -> str:
    return LAYER_PREFIX + part.replace(".", "_")
