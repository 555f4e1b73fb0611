"""The LiteRT format (`.tflite`), in floats or in 8-bit integers."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.export.card import ModelCard, append_card
from nas_a3c.export.folding import for_integers, needs_own_scales
from nas_a3c.export.runtimes import INPUT_NAME, OUTPUT_NAME
from nas_a3c.frameworks import keras
from nas_a3c.quiet import quiet

with quiet():  # TensorFlow may be new to this process, and announces itself.
    import tensorflow as tf
    from tensorflow.lite.tools import flatbuffer_utils

    from nas_a3c.export.saved_model import write_saved_model


def write_litert(
    model: keras.Model,
    card: ModelCard,
    path: Path,
    calibration: np.ndarray | None = None,
    integer_io: bool = False,
    trim: float = 0.0,
) -> None:
    """With calibration inputs, all weights and arithmetic are int8.

    With `integer_io` so are the input and the output, of one input at a time, and the card says
    how to scale it. The ranges leave out the share `trim` at each end of each channel's values.
    """
    if calibration is None:
        content = _convert(model, card)
    else:
        values = np.array(calibration, np.float32)
        content, card = _quantised(model, card, values, integer_io, trim)
    path.write_bytes(_with_short_names(content))
    append_card(card, path)


def _quantised(
    model: keras.Model, card: ModelCard, calibration: np.ndarray, integer_io: bool, trim: float
) -> tuple[bytes, ModelCard]:
    inputs, factor, offset = card.inputs, np.ones(1), np.zeros(1)
    unscaled = not inputs.is_picture and needs_own_scales(inputs.to_grid(calibration))
    if trim:
        grids = inputs.to_grid(calibration)
        lows, highs = np.quantile(grids, [trim, 1 - trim], axis=(0, 1, 2))
        calibration = inputs.from_grid(np.clip(grids, lows, highs))
    if inputs.is_picture:
        calibration.flat[:2] = 0, 255  # so that a pixel's int8 value is just 128 less
    elif unscaled and not integer_io:
        raise InputError(
            "This model's channels differ too much in scale to share one int8 scale. "
            "Add --io int8, which gives each its own."
        )
    elif unscaled:
        factor, offset = map(np.array, inputs.scaling)
        calibration = inputs.from_grid(inputs.to_grid(calibration) * factor + offset)
    folded = for_integers(model, unscaled)
    with _stem_rounded(folded):
        content = _convert(folded, card, calibration, integer_io)
    if not integer_io:
        return content, card
    graph = flatbuffer_utils.convert_bytearray_to_object(content).subgraphs[0]
    found = graph.tensors[graph.inputs[0]].quantization
    scale, zero_point = found.scale[0] / factor, found.zeroPoint[0] + offset / found.scale[0]
    return content, replace(card, input_scale=scale, input_zero_point=zero_point)


def _convert(
    model: keras.Model,
    card: ModelCard,
    calibration: np.ndarray | None = None,
    integer_io: bool = False,
) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write_saved_model(model, card, Path(folder), batch=1 if integer_io else None)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, ["serving_default"])
        if calibration is not None:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.representative_dataset = lambda: (
                [np.asarray(image[np.newaxis], np.float32)] for image in calibration
            )
        if integer_io:
            converter.inference_input_type = converter.inference_output_type = tf.int8
        return converter.convert()


def int8_file(
    model: keras.Model, card: ModelCard, calibration: np.ndarray, integer_io: bool
) -> bytes:
    """An int8 file, to measure the size and the arena of."""
    with tempfile.TemporaryDirectory() as folder, quiet():
        path = Path(folder, "model.tflite")
        write_litert(model, card, path, calibration, integer_io)
        return path.read_bytes()


def round_keeping_sums(kernel: np.ndarray) -> np.ndarray:
    """Move each filter onto its int8 grid, passing each weight's rounding error on to the next.

    A filter that finds edges sums to about zero. With its weights rounded one by one it would not,
    and a bright background would swamp the edges.
    """
    by_colour = kernel.transpose(2, 0, 1, 3)
    filters = by_colour.reshape(-1, kernel.shape[-1]).astype(np.float64)
    step = np.maximum(np.abs(filters).max(axis=0), 1e-30) / 127
    levels = np.diff(np.floor(np.cumsum(filters / step, axis=0) + 0.5), axis=0, prepend=0)
    return (levels * step).reshape(by_colour.shape).transpose(1, 2, 0, 3).astype(kernel.dtype)


@contextmanager
def _stem_rounded(model: keras.Model) -> Iterator[None]:
    """Round the convolution that reads the pixels, for as long as the converter needs it."""
    stem = next((layer for layer in model.layers if layer.weights), None)
    if not isinstance(stem, keras.layers.Conv2D):
        yield
        return
    kernel, *others = stem.get_weights()
    stem.set_weights([round_keeping_sums(kernel), *others])
    try:
        yield
    finally:
        stem.set_weights([kernel, *others])


def _with_short_names(content: bytes) -> bytes:
    """Number the tensors.

    The converter names each after all the operations fused into it. That wastes kilobytes, and
    makes the size of the file depend on how many layers the process has built before.
    """
    model = flatbuffer_utils.convert_bytearray_to_object(content)
    graph = model.subgraphs[0]
    for index, tensor in enumerate(graph.tensors):
        tensor.name = str(index)
    graph.tensors[graph.inputs[0]].name = INPUT_NAME
    graph.tensors[graph.outputs[0]].name = OUTPUT_NAME
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
