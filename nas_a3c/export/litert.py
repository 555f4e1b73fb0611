"""The LiteRT format (`.tflite`): in floats, in 8-bit integers, or with rounded weights."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from nas_a3c.export.bands import Bands
from nas_a3c.export.card import append_card
from nas_a3c.export.folding import for_integers, needs_standardising, without
from nas_a3c.export.runtimes import litert_classifier, load_litert
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import FEW, Classifier, classify, keras_classifier
from nas_a3c.quiet import quiet
from nas_a3c.targets import Target

with quiet():  # TensorFlow may be new to this process, and announces itself.
    import tensorflow as tf

    from nas_a3c.export import flatbuffer
    from nas_a3c.export.flatbuffer import Code, schema
    from nas_a3c.export.saved_model import write_saved_model

PEAKS = 0.01
"""The share of a channel's values, at each end, that a signal's ranges may leave out."""


def write_floats(model: keras.Model, card: ModelCard, path: Path, batch: int | None) -> None:
    _write(_convert(model, card, batch=batch), card, path)


def write_truest(
    model: keras.Model, card: ModelCard, path: Path, calibration: np.ndarray, integer_io: bool
) -> None:
    """Write an int8 file. For a signal, calibrate with and without its peaks, and keep the truer.

    Rare peaks can make every int8 step coarse, or be just what tells a signal's class.
    """
    if card.inputs.is_picture:
        write_int8(model, card, path, calibration, integer_io)
        return
    expected, files = classify(keras_classifier(model), calibration), {}
    classes = expected.argmax(axis=1)
    for trim in (0, PEAKS):
        write_int8(model, card, path, calibration, integer_io, trim)
        drifts = np.abs(classify(load_litert(path), calibration) - expected).sum(axis=1)
        # Go by the class whose probabilities move most, so that a rare one counts.
        files[path.read_bytes()] = max(drifts[classes == n].mean() for n in np.unique(classes))
    path.write_bytes(min(files, key=files.__getitem__))


def write_int8(
    model: keras.Model,
    card: ModelCard,
    path: Path,
    calibration: np.ndarray,
    integer_io: bool = False,
    trim: float = 0.0,
) -> None:
    """Write a file whose weights and arithmetic are all int8.

    With `integer_io` so are the input and the output, of one input at a time, and the card says
    how to scale it. The ranges leave out the share `trim` at each end of each channel's values.
    """
    inputs, factor, offset = card.inputs, np.ones(1), np.zeros(1)
    grids = inputs.to_grid(np.array(calibration, np.float32))
    unscaled = not inputs.is_picture and needs_standardising(grids)
    if trim:
        grids = np.clip(grids, *np.quantile(grids, [trim, 1 - trim], axis=(0, 1, 2)))
    if inputs.is_picture:
        grids.flat[:2] = 0, 255  # so that a pixel's int8 value is just 128 less
    elif unscaled:
        factor, offset = map(np.array, inputs.scaling)
        grids = grids * factor + offset
    folded = for_integers(model, unscaled, card.answering.targets[0].float_layers)
    with _stem_rounded(folded):
        converted = _convert(folded, card, inputs.from_grid(grids), integer_io)
    if integer_io:
        graph = converted.subgraphs[0]
        found = graph.tensors[graph.inputs[0]].quantization
        scale, zero_point = found.scale[0] / factor, found.zeroPoint[0] + offset / found.scale[0]
        card = replace(card, input_scale=scale, input_zero_point=zero_point)
    elif unscaled:
        shape = (-1, *[1] * (len(inputs.shape) - 1)) if inputs.channels_first else (-1,)
        flatbuffer.prepend(converted, Code.ADD, offset.reshape(shape))
        flatbuffer.prepend(converted, Code.MUL, factor.reshape(shape))
    _write(converted, card, path)


def write_behind_bands(
    bands: Bands, network: keras.Model, card: ModelCard, path: Path, calibration: np.ndarray
) -> None:
    """Write a file for one input at a time: the bands in floats, and then the network in int8."""
    signature = [tf.TensorSpec((1, *card.input_shape))]
    front = tf.function(bands.__call__, autograph=False).get_concrete_function(*signature)
    first = tf.lite.TFLiteConverter.from_concrete_functions([front], tf.Module()).convert()
    whole = _convert(network, bands.card_behind(card), bands(calibration).numpy(), batch=1)
    flatbuffer.put_before(whole, flatbuffer.unpacked(first))
    _write(whole, card, path)


def write_rounded_weights(
    model: keras.Model, card: ModelCard, path: Path, calibration: np.ndarray
) -> Iterator[int]:
    """Write a file with int8 weights and float arithmetic, and then ever truer ones in its place.

    Each keeps in floats the kernels whose rounding moves the logits most for their size, until the
    logits move half as far as in the file before. Yields how many weights each keeps.
    """
    content = flatbuffer.packed(_convert(model, card))
    sizes = {
        n: each.size for n, (each, _) in flatbuffer.kernels(flatbuffer.unpacked(content)).items()
    }

    def rounded(indices: Collection[int]) -> schema.ModelT:
        flatbuffer.round_kernels(converted := flatbuffer.unpacked(content), indices)
        return converted

    def logits(indices: Collection[int]) -> np.ndarray:
        run = litert_classifier(flatbuffer.packed(rounded(indices)))
        return card.answering.targets[0].logits(classify(run, calibration[: 2 * FEW]))

    _write(rounded(sizes), card, path)
    yield 0
    exact = logits([])
    harms = {n: float(np.square(logits([n]) - exact).mean()) for n in sizes}
    left = sorted(sizes, key=lambda n: harms[n] / sizes[n])
    while most := sum(harms[n] for n in left) / 4:
        while sum(harms[n] for n in left) > most:
            left.pop()
        _write(rounded(left), card, path)
        yield sum(size for n, size in sizes.items() if n not in left)


def with_exact_outputs(path: Path, target: Target) -> Classifier:
    """Run an int8 file as far as its logits, and turn those into outputs in floats."""
    if not flatbuffer.end_at_logits(converted := flatbuffer.unpacked(path.read_bytes())):
        return load_litert(path)
    run = litert_classifier(flatbuffer.packed(converted), path)
    return lambda batch: target.outputs(run(batch))


def int8_file(
    model: keras.Model, card: ModelCard, calibration: np.ndarray, integer_io: bool
) -> bytes:
    """Return an int8 file's content, to measure its size and its arena."""
    with tempfile.TemporaryDirectory() as folder, quiet():
        write_int8(model, card, path := Path(folder, "model.tflite"), calibration, integer_io)
        return path.read_bytes()


def _write(converted: schema.ModelT, card: ModelCard, path: Path) -> None:
    path.write_bytes(flatbuffer.packed(converted))
    append_card(card, path)


def _convert(
    model: keras.Model,
    card: ModelCard,
    calibration: np.ndarray | None = None,
    integer_io: bool = False,
    batch: int | None = None,
) -> schema.ModelT:
    # An int8 range must hold 0, which would leave a value such as 1013 plus or minus 5 two steps.
    in_floats = () if calibration is None else card.answering.targets[0].float_layers
    tail = [layer for layer in model.layers if layer.name in in_floats]
    model = without(tail, model) if tail else model
    with tempfile.TemporaryDirectory() as folder:
        write_saved_model(model, card, Path(folder), batch=1 if integer_io else batch)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, ["serving_default"])
        if calibration is not None:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.representative_dataset = lambda: (
                [np.asarray(image[np.newaxis], np.float32)] for image in calibration
            )
            # Many boards' copies of tflite-micro refuse such layers, or miscompute them.
            converter._experimental_disable_per_channel_quantization_for_dense_layers = True
        if integer_io:
            converter.inference_input_type = tf.int8
            converter.inference_output_type = tf.float32 if tail else tf.int8
        converted = flatbuffer.unpacked(converter.convert())
    for layer in tail:
        if isinstance(layer, keras.layers.Rescaling):
            flatbuffer.append(converted, Code.MUL, np.array([layer.scale]))
            flatbuffer.append(converted, Code.ADD, np.array([layer.offset]))
        else:
            flatbuffer.append(converted, Code.MUL)
    return converted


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
