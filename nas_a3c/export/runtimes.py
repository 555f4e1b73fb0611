"""Running each kind of model file in its own runtime, which is imported only when needed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from nas_a3c.errors import InputError, importing_frameworks, missing_extra
from nas_a3c.export.card import read_card
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import FEW, Classifier, Model, classify, keras_classifier
from nas_a3c.quiet import quiet

INPUT_NAME = "pixels"
OUTPUT_NAME = "probabilities"


def first_line(error: Exception) -> str:
    """Shorten a converter's or runtime's error, which may go on to list a whole graph."""
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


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
    return _few_at_a_time(lambda batch: session.run([OUTPUT_NAME], {INPUT_NAME: batch})[0])


def load_litert(path: Path) -> Classifier:
    return litert_classifier(path.read_bytes(), path)


def litert_classifier(content: bytes, card_of: Path = Path()) -> Classifier:
    """Run a LiteRT model. One that takes int8 is fed as the card in the file `card_of` says."""
    with quiet():
        try:
            from ai_edge_litert.interpreter import Interpreter
        except ImportError as error:
            raise missing_extra("Running a .tflite file", "litert") from error
        interpreter = Interpreter(model_content=content)
        interpreter.allocate_tensors()  # LiteRT announces its kernels here.
    (given,), (answer,) = interpreter.get_input_details(), interpreter.get_output_details()

    card = read_card(card_of) if given["dtype"] == np.int8 else None
    scale, zero_point = answer["quantization"]

    def run(batch: np.ndarray) -> np.ndarray:
        if batch.shape != tuple(interpreter.get_input_details()[0]["shape"]):
            interpreter.resize_tensor_input(given["index"], batch.shape, strict=True)
            with quiet():
                interpreter.allocate_tensors()
        interpreter.set_tensor(given["index"], card.quantised(batch) if card else batch)
        interpreter.invoke()
        outputs = interpreter.get_tensor(answer["index"]).astype(np.float32)
        return (outputs - zero_point) * np.float32(scale or 1)

    return partial(classify, run, size=1 if given["shape_signature"][0] == 1 else FEW)


def load_saved_model(path: Path) -> Classifier:
    with importing_frameworks(), quiet():
        import tensorflow as tf
    with quiet():
        loaded = tf.saved_model.load(str(path))

    def run(pixels: np.ndarray) -> np.ndarray:
        with tf.device("cpu:0"):
            signature = loaded.signatures["serving_default"]
            return signature(**{INPUT_NAME: tf.constant(pixels)})[OUTPUT_NAME].numpy()

    return _few_at_a_time(run)


def _few_at_a_time(run: Classifier) -> Classifier:
    """A small input can make megabytes of activations, and these runtimes do not say how many."""
    return partial(classify, run, size=FEW)


_LOADERS = {
    ".keras": load_keras,
    ".onnx": load_onnx,
    ".tflite": load_litert,
}


def open_model(path: Path, card_of: Path | None = None) -> Model:
    """Open a model file. `card_of` is another model file, whose card stands in for its own."""
    is_saved_model = (path / "saved_model.pb").is_file()
    if not is_saved_model and (path.suffix not in _LOADERS or path.is_dir()):
        raise InputError(
            f"{path} is not a .keras, .onnx or .tflite file. Name the model first, as in: "
            "nas-a3c predict model.keras photo.jpg"
        )
    loader = load_saved_model if is_saved_model else _LOADERS[path.suffix]
    card = read_card(card_of if card_of and path.exists() else path)
    return Model(card, partial(_load, loader, path, card))


def _load(loader: Callable[[Path], Classifier], path: Path, card: ModelCard) -> Classifier:
    try:
        classifier = loader(path)
    except InputError:
        raise
    except Exception as error:  # each runtime has errors of its own
        raise InputError(
            f"{path} cannot be loaded: {first_line(error)} Write it again with: nas-a3c export"
        ) from error
    try:
        answers = classifier(np.zeros((1, *card.input_shape), np.float32)).shape[1:]
    except Exception as error:
        raise InputError(f"{path} does not take its card's {card.input_shape}.") from error
    if answers != (len(card.classes),):
        raise InputError(f"{path} gives {answers}, and its card has {len(card.classes)} classes.")
    return classifier
