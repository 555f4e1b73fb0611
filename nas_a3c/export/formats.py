"""The formats: which one a name asks for, and how each is written and loaded back."""

import importlib.util
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nas_a3c.errors import InputError, missing_extra
from nas_a3c.export import runtimes
from nas_a3c.export.bands import Bands
from nas_a3c.export.card import append_card
from nas_a3c.export.place import check_place
from nas_a3c.files import atomic
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import Classifier, keras_classifier, keras_latency_ms, latency_ms
from nas_a3c.quiet import quiet

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

MOST_CONVERTED, MOST_LAYERS = 1_500_000, 80
"""The most weights and layers of a model that is converted just to be timed."""


@dataclass(frozen=True)
class Conversion:
    model: "keras.Model"
    card: ModelCard
    calibration: np.ndarray | None = None
    """The inputs that set the ranges of an int8 file. None for a file of floats."""
    integer_io: bool = False


@dataclass(frozen=True)
class Format:
    name: str
    write: Callable[[Conversion, Path], Classifier]
    """Writes the file and loads it back."""
    extra: str = ""
    modules: tuple[str, ...] = ()


def save_keras(model: "keras.Model", card: ModelCard, path: Path) -> None:
    """Write the model and its card whole, or not at all. The file loads with Keras alone."""
    from nas_a3c.frameworks import keras

    # A fresh view of the same layers leaves out the optimiser, whose state would triple the file.
    bare = keras.Model(model.inputs[0], model.outputs[0], name=model.name)
    with atomic(path) as partial:
        bare.save(partial)
        append_card(card, partial)


def _keras(given: Conversion, path: Path) -> Classifier:
    save_keras(given.model, given.card, path)
    return runtimes.load_keras(path)


def _onnx(given: Conversion, path: Path) -> Classifier:
    from nas_a3c.export.onnx_file import write_onnx

    write_onnx(given.model, given.card, path)
    return runtimes.load_onnx(path)


def _litert(given: Conversion, path: Path) -> Classifier:
    from nas_a3c.export import litert

    if given.calibration is None:
        litert.write_floats(given.model, given.card, path, 1 if given.integer_io else None)
    elif parts := Bands.split(given.model, given.card):
        litert.write_behind_bands(*parts, given.card, path, given.calibration)
    else:
        litert.write_truest(given.model, given.card, path, given.calibration, given.integer_io)
    return runtimes.load_litert(path)


def _for_a_board(given: Conversion, path: Path) -> Classifier:
    """Write the LiteRT file that a header holds. The classifier includes the header's front end."""
    from nas_a3c.export import litert

    if not (parts := Bands.split(given.model, given.card)):
        return _litert(given, path)
    bands, network = parts
    features = bands(given.calibration).numpy()
    litert.write_int8(network, bands.card_behind(given.card), path, features, integer_io=True)
    run = runtimes.load_litert(path)
    return lambda batch: run(bands(batch).numpy())


def _saved_model(given: Conversion, path: Path) -> Classifier:
    from nas_a3c.export.saved_model import write_saved_model

    write_saved_model(given.model, given.card, path)
    return runtimes.load_saved_model(path)


def _source(given: Conversion, path: Path) -> Classifier:
    from nas_a3c.export.source import run_source, write_source

    write_source(given.model, given.card, path)
    return keras_classifier(run_source(path, given.model))


FORMATS = {
    ".keras": Format("Keras", _keras),
    ".onnx": Format("ONNX", _onnx, "onnx", ("onnx", "onnxruntime", "tf2onnx")),
    ".tflite": Format("LiteRT", _litert, "litert", ("ai_edge_litert",)),
    ".h": Format("a C header", _for_a_board, "litert", ("ai_edge_litert",)),
    ".py": Format("Keras code", _source),
    "": Format("SavedModel", _saved_model),
}


def check_output(
    output: Path, quantize: str | None, io: str | None = None, force: bool = False
) -> None:
    """Refuse at once whatever can be refused without loading a model."""
    if output.suffix not in FORMATS:
        raise InputError(
            f"{output} names no format. End it with .keras, .onnx, .tflite, .h or .py, "
            "or leave out the suffix for a SavedModel folder."
        )
    if quantize not in (None, "int8"):
        raise InputError(f"--quantize takes int8, not {quantize!r}.")
    if quantize and output.suffix not in (".tflite", ".h"):
        raise InputError("--quantize is for LiteRT files. End the output with .tflite or .h.")
    if io not in (None, "float", "int8"):
        raise InputError(f"--io takes float or int8, not {io!r}.")
    if output.suffix == ".h" and io == "float":
        raise InputError("A header is integer-only wherever it can be. Leave out --io float.")
    if io == "int8" and not quantize and output.suffix != ".h":
        raise InputError("--io int8 is for a .tflite file with --quantize int8.")
    chosen = FORMATS[output.suffix]
    if not all(map(importlib.util.find_spec, chosen.modules)):
        raise missing_extra(f"Exporting to {chosen.name}", chosen.extra)
    try:
        check_place(output, force)
    except OSError as error:
        raise InputError(f"{output} cannot be written: {error.strerror}.") from error


def shipped_latency(model: "keras.Model", card: ModelCard) -> tuple[float, str]:
    """Time the model in a file's own runtime, if one is installed, and name that runtime."""
    is_small = model.count_params() <= MOST_CONVERTED and len(model.layers) <= MOST_LAYERS
    for suffix in (".onnx", ".tflite") if is_small else ():
        chosen = FORMATS[suffix]
        if all(map(importlib.util.find_spec, chosen.modules)):
            # No model is lost for a converter's sake: it may not know a user's block, or JAX.
            with suppress(Exception), quiet(), tempfile.TemporaryDirectory() as folder:
                run = chosen.write(Conversion(model, card), Path(folder, f"model{suffix}"))
                return latency_ms(run, card.input_shape), chosen.name
    return keras_latency_ms(model), "Keras"
