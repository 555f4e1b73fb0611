"""Running each kind of model file in its own runtime, which is imported only when needed."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nas_a3c.errors import missing_extra
from nas_a3c.export.card import read_card
from nas_a3c.quiet import quiet

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

Classifier = Callable[[np.ndarray], np.ndarray]
"""A batch of raw float32 inputs in, probabilities out."""

INPUT_NAME = "pixels"
OUTPUT_NAME = "probabilities"

_VALUES_PER_BATCH = 2**19
_LARGE_WEIGHTS, _FEW = 5_000_000, 8
"""A large model is worth compiling, for a batch whose maps stay in the processor's cache."""


def batch_size(input_shape: tuple[int, ...]) -> int:
    """Counted in values, so that large inputs need no more memory than small ones."""
    return _FEW * max(1, _VALUES_PER_BATCH // math.prod(input_shape) // _FEW)


def classify(classifier: Classifier, images: np.ndarray) -> np.ndarray:
    """The probabilities for any number of images but none."""
    size = batch_size(images.shape[1:])
    batches = (images[start : start + size] for start in range(0, len(images), size))
    return np.concatenate([classifier(np.asarray(batch, np.float32)) for batch in batches])


def first_line(error: Exception) -> str:
    """The gist of a converter's or runtime's error, which may go on to list a whole graph."""
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


def keras_classifier(model: "keras.Model") -> Classifier:
    from nas_a3c.frameworks import keras

    is_large = model.count_params() > _LARGE_WEIGHTS

    def run(pixels: np.ndarray) -> np.ndarray:
        # A GPU may round products to 10 bits, which would drown the differences between formats.
        with keras.device("cpu:0"):
            if is_large and len(pixels) >= _FEW:
                padded = np.resize(pixels, (-(-len(pixels) // _FEW), _FEW, *pixels.shape[1:]))
                return np.concatenate(list(map(model.predict_on_batch, padded)))[: len(pixels)]
            return keras.ops.convert_to_numpy(model(pixels, training=False))

    return run


def load_keras(path: Path) -> Classifier:
    from nas_a3c.frameworks import keras

    with quiet():
        return keras_classifier(keras.saving.load_model(path, compile=False))


def load_onnx(path: Path) -> Classifier:
    with quiet():
        try:
            import onnxruntime
        except ImportError as error:
            raise missing_extra("Running an .onnx file", "onnx") from error
        session = onnxruntime.InferenceSession(
            path.read_bytes(), providers=["CPUExecutionProvider"]
        )
    return lambda pixels: session.run([OUTPUT_NAME], {INPUT_NAME: pixels})[0]


def load_litert(path: Path) -> Classifier:
    with quiet():
        try:
            from ai_edge_litert.interpreter import Interpreter
        except ImportError as error:
            raise missing_extra("Running a .tflite file", "litert") from error
        interpreter = Interpreter(model_content=path.read_bytes())
        interpreter.allocate_tensors()  # LiteRT announces its kernels here.
    (given,), (answer,) = interpreter.get_input_details(), interpreter.get_output_details()

    def run_floats(pixels: np.ndarray) -> np.ndarray:
        if given["shape_signature"][0] == 1:
            return np.concatenate([invoke(each[np.newaxis]) for each in pixels])
        if pixels.shape != tuple(interpreter.get_input_details()[0]["shape"]):
            interpreter.resize_tensor_input(given["index"], pixels.shape, strict=True)
            with quiet():
                interpreter.allocate_tensors()
        return invoke(pixels)

    def run_integers(pixels: np.ndarray) -> np.ndarray:
        scale, zero_point = answer["quantization"]
        rows = np.concatenate([invoke(each[np.newaxis]) for each in card.quantised(pixels)])
        return (rows.astype(np.float32) - zero_point) * np.float32(scale or 1)

    def invoke(batch: np.ndarray) -> np.ndarray:
        interpreter.set_tensor(given["index"], batch)
        interpreter.invoke()
        return interpreter.get_tensor(answer["index"])

    if given["dtype"] != np.int8:
        return run_floats
    card = read_card(path)
    return run_integers


def load_saved_model(path: Path) -> Classifier:
    with quiet():
        import tensorflow as tf

        loaded = tf.saved_model.load(str(path))

    def run(pixels: np.ndarray) -> np.ndarray:
        with tf.device("cpu:0"):
            signature = loaded.signatures["serving_default"]
            return signature(**{INPUT_NAME: tf.constant(pixels)})[OUTPUT_NAME].numpy()

    return run
