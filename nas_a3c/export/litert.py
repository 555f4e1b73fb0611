"""The LiteRT format (`.tflite`), in floats or in 8-bit integers."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nas_a3c.export.bands import Bands
from nas_a3c.export.card import append_card
from nas_a3c.export.folding import for_integers, needs_standardising, without
from nas_a3c.export.runtimes import INPUT_NAME, OUTPUT_NAME, load_litert
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import classify, keras_classifier
from nas_a3c.quiet import quiet
from nas_a3c.targets.regression import SCALING, SQUARING

with quiet():  # TensorFlow may be new to this process, and announces itself.
    import tensorflow as tf
    from tensorflow.lite.python import schema_py_generated as schema
    from tensorflow.lite.tools import flatbuffer_utils

    from nas_a3c.export.saved_model import write_saved_model

PEAKS = 0.01
"""The share of a channel's values, at each end, that a signal's ranges may leave out."""


def write_truest(
    model: keras.Model,
    card: ModelCard,
    path: Path,
    calibration: np.ndarray | None,
    integer_io: bool,
) -> None:
    """A signal's rare peaks can make every int8 step coarse, or be just what tells its class.

    So calibrate with them and without, and keep the file that is truer to the model.
    """
    if calibration is None or card.inputs.is_picture:
        write_litert(model, card, path, calibration, integer_io)
        return
    expected, files = classify(keras_classifier(model), calibration), {}
    classes = expected.argmax(axis=1)
    for trim in (0, PEAKS):
        write_litert(model, card, path, calibration, integer_io, trim)
        drifts = np.abs(classify(load_litert(path), calibration) - expected).sum(axis=1)
        # In the class where probabilities move most, so that a rare one counts.
        files[path.read_bytes()] = max(drifts[classes == n].mean() for n in np.unique(classes))
    path.write_bytes(min(files, key=files.__getitem__))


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
        converted = _convert(model, card)
    else:
        values = np.array(calibration, np.float32)
        converted, card = _quantised(model, card, values, integer_io, trim)
    _write(converted, card, path)


def write_rounded_weights(model: keras.Model, card: ModelCard, path: Path) -> None:
    """With int8 weights, and floats between the layers. One range for all inputs would not do for
    a spectrum's powers, or for likenesses that a solved head sets against each other."""
    _write(_convert(model, card, rounds_weights=True), card, path)


def write_for_floats(model: keras.Model, card: ModelCard, path: Path) -> None:
    """For one input at a time, as a microcontroller needs it."""
    _write(_convert(model, card, batch=1), card, path)


def write_behind_bands(
    bands: Bands, network: keras.Model, card: ModelCard, path: Path, calibration: np.ndarray
) -> None:
    """One file for one input at a time: the bands in floats, and then the network in int8."""
    signature = [tf.TensorSpec((1, *card.input_shape))]
    front = tf.function(bands.__call__, autograph=False).get_concrete_function(*signature)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([front], tf.Module())
    first = flatbuffer_utils.convert_bytearray_to_object(converter.convert())
    features = bands(calibration).numpy()
    whole = _convert(network, bands.card_behind(card), features, batch=1)
    _put_before(whole, first)
    _write(whole, card, path)


def _put_before(whole: schema.ModelT, first: schema.ModelT) -> None:
    """The first file's output becomes the input of the other, which takes in all that it has."""
    ours, theirs = whole.subgraphs[0], first.subgraphs[0]
    places = {n: len(ours.tensors) + n for n in range(len(theirs.tensors))}
    places |= {-1: -1, theirs.outputs[0]: ours.inputs[0]}
    for tensor in theirs.tensors:
        tensor.buffer += len(whole.buffers)
    for each in theirs.operators:
        each.opcodeIndex += len(whole.operatorCodes)
        each.inputs, each.outputs = ([places[n] for n in e] for e in (each.inputs, each.outputs))
    ours.tensors += theirs.tensors
    ours.operators, ours.inputs = theirs.operators + ours.operators, [places[theirs.inputs[0]]]
    whole.buffers += first.buffers
    whole.operatorCodes += first.operatorCodes
    whole.signatureDefs[0].inputs[0].tensorIndex = ours.inputs[0]


def _write(converted: schema.ModelT, card: ModelCard, path: Path) -> None:
    _shorten_names(converted.subgraphs[0])
    path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(converted))
    append_card(card, path)


def _quantised(
    model: keras.Model, card: ModelCard, calibration: np.ndarray, integer_io: bool, trim: float
) -> tuple[schema.ModelT, ModelCard]:
    inputs, factor, offset = card.inputs, np.ones(1), np.zeros(1)
    grids = inputs.to_grid(calibration)
    unscaled = not inputs.is_picture and needs_standardising(grids)
    if trim:
        grids = np.clip(grids, *np.quantile(grids, [trim, 1 - trim], axis=(0, 1, 2)))
    if inputs.is_picture:
        grids.flat[:2] = 0, 255  # so that a pixel's int8 value is just 128 less
    elif unscaled:
        factor, offset = map(np.array, inputs.scaling)
        grids = grids * factor + offset
    folded = for_integers(model, unscaled)
    with _stem_rounded(folded):
        converted = _convert(folded, card, inputs.from_grid(grids), integer_io)
    if integer_io:
        graph = converted.subgraphs[0]
        found = graph.tensors[graph.inputs[0]].quantization
        scale, zero_point = found.scale[0] / factor, found.zeroPoint[0] + offset / found.scale[0]
        return converted, replace(card, input_scale=scale, input_zero_point=zero_point)
    if unscaled:
        shape = (-1, *[1] * (len(inputs.shape) - 1) * inputs.channels_first)
        _prepend(converted, schema.BuiltinOperator.ADD, offset.reshape(shape))
        _prepend(converted, schema.BuiltinOperator.MUL, factor.reshape(shape))
    return converted, card


def _prepend(converted: schema.ModelT, code: int, constant: np.ndarray) -> None:
    """Do this to the input first, in floats. The converter would round the input before it."""
    graph = converted.subgraphs[0]
    (given,), result = graph.inputs, len(graph.tensors)
    for each in graph.operators:
        each.inputs = [result if tensor == given else tensor for tensor in each.inputs]
    graph.operators.insert(0, _operator(converted, code, given, constant))


def _append(converted: schema.ModelT, code: int, constant: np.ndarray) -> None:
    """Do this to the output last, in floats."""
    graph = converted.subgraphs[0]
    graph.operators.append(last := _operator(converted, code, graph.outputs[0], constant))
    graph.outputs, converted.signatureDefs[0].outputs[0].tensorIndex = last.outputs, last.outputs[0]


def _operator(converted: schema.ModelT, code: int, given: int, constant: np.ndarray) -> Any:
    """On a tensor and a constant. Its result is the next new tensor, and is like the given one."""
    graph, content = converted.subgraphs[0], np.frombuffer(constant.astype("<f4"), np.uint8)
    result, kind = len(graph.tensors), len(converted.operatorCodes)
    operand = _made(schema.TensorT, shape=constant.shape, buffer=len(converted.buffers))
    graph.tensors += [copy(graph.tensors[given]), operand]
    converted.buffers.append(_made(schema.BufferT, data=content))
    converted.operatorCodes.append(
        _made(schema.OperatorCodeT, deprecatedBuiltinCode=code, builtinCode=code)
    )
    return _made(schema.OperatorT, opcodeIndex=kind, inputs=[given, result + 1], outputs=[result])


def _made(kind: type, **fields: object) -> object:
    vars(made := kind()).update(fields)
    return made


def _convert(
    model: keras.Model,
    card: ModelCard,
    calibration: np.ndarray | None = None,
    integer_io: bool = False,
    rounds_weights: bool = False,
    batch: int | None = None,
) -> schema.ModelT:
    # An int8 range must hold 0, which would leave a value such as 1013 plus or minus 5 two steps.
    tail = [e for e in model.layers if e.name in (SCALING, SQUARING) and calibration is not None]
    model = without(tail, model) if tail else model
    with tempfile.TemporaryDirectory() as folder:
        write_saved_model(model, card, Path(folder), batch=1 if integer_io else batch)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, ["serving_default"])
        if rounds_weights or calibration is not None:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if calibration is not None:
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.representative_dataset = lambda: (
                [np.asarray(image[np.newaxis], np.float32)] for image in calibration
            )
            # Many boards' copies of tflite-micro refuse such layers, or miscompute them.
            converter._experimental_disable_per_channel_quantization_for_dense_layers = True
        if integer_io:
            converter.inference_input_type = tf.int8
            converter.inference_output_type = tf.float32 if tail else tf.int8
        converted = flatbuffer_utils.convert_bytearray_to_object(converter.convert())
    if tail:
        _append(converted, schema.BuiltinOperator.MUL, np.array([tail[0].scale]))
        _append(converted, schema.BuiltinOperator.ADD, np.array([tail[0].offset]))
    if tail[1:]:
        _append(converted, schema.BuiltinOperator.MUL, np.ones(1))
        square = converted.subgraphs[0].operators[-1]
        square.inputs = square.inputs[:1] * 2
    return converted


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


def _shorten_names(graph: schema.SubGraphT) -> None:
    """Number the tensors.

    The converter names each after all the operations fused into it. That wastes kilobytes, and
    makes the size of the file depend on how many layers the process has built before.
    """
    for index, tensor in enumerate(graph.tensors):
        tensor.name = str(index)
    graph.tensors[graph.inputs[0]].name = INPUT_NAME
    graph.tensors[graph.outputs[0]].name = OUTPUT_NAME
