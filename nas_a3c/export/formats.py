"""Choosing a format from a name, and writing a model so that only a checked file appears."""

import importlib.util
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nas_a3c.errors import InputError, NasError, missing_extra
from nas_a3c.export import micro, runtimes
from nas_a3c.export.card import ModelCard, read_card
from nas_a3c.export.header import content_of, header
from nas_a3c.export.place import aside, check_place
from nas_a3c.export.promise import Promise
from nas_a3c.export.runtimes import Classifier, classify, keras_classifier
from nas_a3c.export.timing import keras_latency_ms, latency_ms
from nas_a3c.quiet import quiet

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

TOLERANCE = 1e-3
"""The most that a float file's probabilities may differ from Keras's. Rounding is far below it."""

MOST_CONVERTED, MOST_LAYERS = 1_500_000, 80
"""Weights and layers. A larger model is slow to convert just to time it."""

MOST_LOST = 0.1
"""Of accuracy, plain or balanced. An export that loses more is broken, and not just rounded."""


@dataclass(frozen=True)
class Exported:
    """A file that was written, loaded back and compared with the Keras model."""

    path: Path
    bytes: int
    difference: float
    """The largest difference from Keras in any probability."""
    accuracy: float
    keras_accuracy: float
    agreement: float
    images: int
    format: str
    quantize: str | None = None
    notes: tuple[str, ...] = ()

    def describe(self, is_held_out: bool = True) -> str:
        """Accuracy on inputs that the model has learned from would mislead, and is left out."""
        kind = f"{self.format}, {self.quantize}" if self.quantize else self.format
        accuracy = f"Accuracy {self.accuracy:.1%}, Keras {self.keras_accuracy:.1%}"
        if self.quantize:
            accuracy += f" ({100 * (self.accuracy - self.keras_accuracy):+.1f} points)"
        checked = f"{self.images:,} validation images. {accuracy}"
        if not is_held_out:
            checked = f"{self.images:,} inputs. It answers as Keras does for {self.agreement:.1%}"
        return (
            f"Wrote {self.path} ({kind}, {self.bytes:,} bytes).\n"
            f"Checked on {checked}. "
            f"Probabilities differ by at most {self.difference:.2g}."
        ) + "".join(f"\n{note}" for note in self.notes)


@dataclass(frozen=True)
class Job:
    model: "keras.Model"
    card: ModelCard
    calibration: np.ndarray | None = None
    """None unless the file is to be quantised."""
    integer_io: bool = False
    weights_only: bool = False
    """Whether quantising leaves what passes between the layers in floats."""


@dataclass(frozen=True)
class _Format:
    name: str
    write: Callable[[Job, Path], Classifier]
    """Writes the file and loads it back."""
    extra: str = ""
    modules: tuple[str, ...] = ()


def _keras(job: Job, path: Path) -> Classifier:
    from nas_a3c.export.keras_file import save_keras

    save_keras(job.model, job.card, path)
    return runtimes.load_keras(path)


def _onnx(job: Job, path: Path) -> Classifier:
    from nas_a3c.export.onnx_file import write_onnx

    write_onnx(job.model, job.card, path)
    return runtimes.load_onnx(path)


def _litert(job: Job, path: Path) -> Classifier:
    from nas_a3c.export.litert import write_rounded_weights, write_truest

    if job.weights_only and job.calibration is not None:
        write_rounded_weights(job.model, job.card, path)
    else:
        write_truest(job.model, job.card, path, job.calibration, job.integer_io)
    return runtimes.load_litert(path)


def _saved_model(job: Job, path: Path) -> Classifier:
    from nas_a3c.export.saved_model import write_saved_model

    write_saved_model(job.model, job.card, path)
    return runtimes.load_saved_model(path)


def _source(job: Job, path: Path) -> Classifier:
    from nas_a3c.export.source import run_source, write_source

    write_source(job.model, job.card, path)
    return keras_classifier(run_source(path, job.model))


FORMATS = {
    ".keras": _Format("Keras", _keras),
    ".onnx": _Format("ONNX", _onnx, "onnx", ("onnx", "onnxruntime", "tf2onnx")),
    ".tflite": _Format("LiteRT", _litert, "litert", ("ai_edge_litert",)),
    ".h": _Format("a C header", _litert, "litert", ("ai_edge_litert",)),
    ".py": _Format("Keras code", _source),
    "": _Format("SavedModel", _saved_model),
}


def write(
    job: Job, path: Path, suffix: str, promise: Promise | None
) -> tuple[Classifier, ModelCard]:
    """Also the file's card. Rounding moves the probabilities, so it may lower the threshold."""
    run, card = FORMATS[suffix].write(job, path), job.card
    is_rounded = job.calibration is not None
    if promise and is_rounded and (own := promise.threshold(run).value) < (card.threshold or 0):
        card = replace(card, threshold=own)
        run = FORMATS[suffix].write(replace(job, card=card), path)
    return run, card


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
        raise InputError("A header holds an integer-only model. Leave out --io float.")
    if io == "int8" and not quantize and output.suffix != ".h":
        raise InputError("--io int8 is for a .tflite file with --quantize int8.")
    chosen = FORMATS[output.suffix]
    if not all(map(importlib.util.find_spec, chosen.modules)):
        raise missing_extra(f"Exporting to {chosen.name}", chosen.extra)
    try:
        check_place(output, force)
    except OSError as error:
        raise InputError(f"{output} cannot be written: {error.strerror}.") from error


def export_model(
    model: "keras.Model",
    card: ModelCard,
    output: Path,
    *,
    calibration: np.ndarray,
    images: np.ndarray,
    labels: np.ndarray,
    quantize: str | None = None,
    io: str | None = None,
    arena_estimate: int = 0,
    earlier: tuple[float, float] = (0, 0),
    promise: Promise | None = None,
    weights_only: bool = False,
    force: bool = False,
) -> Exported:
    """Write the model in the format that `output` names. If a check fails, nothing changes.

    `earlier` is the plain and the balanced accuracy of a trial that the model was trained on from.
    """
    check_output(output, quantize, io, force)
    chosen = FORMATS[output.suffix]
    if output.suffix == ".h":
        quantize = io = "int8"
    job = Job(model, card, calibration if quantize else None, io == "int8", weights_only)
    try:
        with quiet(), aside(output) as partial:
            expected = classify(keras_classifier(model), images)
            run, own = write(job, partial, output.suffix, promise)
            actual = classify(run, images)
            difference = _compare(actual, expected, quantized=bool(quantize))
            right, keras_right = own.decide(actual) == labels, card.decide(expected) == labels
            if not force:
                _require_accuracy(right, keras_right, labels, earlier)
            notes = [f"One input takes {latency_ms(run, card.input_shape):.3g} ms here."]
            if own != card:
                notes.append(f"To keep the recall, its threshold is {own.threshold:.3g}.")
            if job.integer_io:
                notes += _for_microcontrollers(partial, output, arena_estimate)
            elif read_card(partial) != own:
                raise ValueError("the class names did not read back")
    except NasError:
        raise
    except Exception as error:  # each converter has errors of its own
        cause = runtimes.first_line(error)
        raise NasError(f"{output} was not written. {chosen.name} failed: {cause}") from error
    files = output.rglob("*") if output.is_dir() else [output]
    return Exported(
        path=output,
        bytes=sum(file.stat().st_size for file in files if file.is_file()),
        difference=difference,
        accuracy=float(right.mean()),
        keras_accuracy=float(keras_right.mean()),
        agreement=float(np.mean(own.decide(actual) == card.decide(expected))),
        images=len(images),
        format=chosen.name,
        quantize=quantize,
        notes=tuple(notes),
    )


def _for_microcontrollers(partial: Path, output: Path, estimate: int) -> list[str]:
    """What their programmer needs to know. For a header, the LiteRT file is turned into one."""
    content, card = partial.read_bytes(), read_card(partial)
    scale, zero_point = (
        ", ".join(f"{value:.7g}" for value in each)
        for each in (card.input_scale, card.input_zero_point)
    )
    notes = [
        "The input is int8: round(value / scale + zero point). "
        f"Scale {scale}; zero point {zero_point}. Go by these, and not by the input tensor's."
    ]
    try:
        operators, arena = micro.operators(content), micro.arena(content, estimate)
    except InputError as error:
        if output.suffix == ".h":
            raise
        return [*notes, str(error)]
    if output.suffix == ".h":
        partial.write_text(text := header(content, card, arena, output), encoding="ascii")
        if content_of(text) != content:
            raise ValueError("the model did not read back")
        notes.append(f"The model in it has {len(content):,} bytes.")
    return [*notes, f"Tensor arena: {arena}.", f"Operators: {', '.join(operators)}."]


def shipped_latency(model: "keras.Model", card: ModelCard) -> tuple[float, str]:
    """As an exported file in its own runtime, if one is installed, and that runtime's name."""
    is_small = model.count_params() <= MOST_CONVERTED and len(model.layers) <= MOST_LAYERS
    for suffix in (".onnx", ".tflite") if is_small else ():
        chosen = FORMATS[suffix]
        if all(map(importlib.util.find_spec, chosen.modules)):
            # No model is lost for a converter's sake: it may not know a user's block, or JAX.
            with suppress(Exception), quiet(), tempfile.TemporaryDirectory() as folder:
                run = chosen.write(Job(model, card), Path(folder, f"model{suffix}"))
                return latency_ms(run, card.input_shape), chosen.name
    return keras_latency_ms(model), "Keras"


def _compare(actual: np.ndarray, expected: np.ndarray, quantized: bool) -> float:
    if actual.shape != expected.shape:
        raise ValueError(f"its output has shape {actual.shape}, and Keras's {expected.shape}")
    difference = float(np.abs(actual - expected).max())
    if not np.isfinite(difference) or (difference > TOLERANCE and not quantized):
        raise ValueError(f"its probabilities differ from Keras's by {difference:.2g}")
    return difference


def _require_accuracy(
    right: np.ndarray, keras_right: np.ndarray, labels: np.ndarray, earlier: tuple[float, float]
) -> None:
    """Balanced too, as a file that never answers a rare class loses little plain accuracy."""
    _, members, counts = np.unique(labels, return_inverse=True, return_counts=True)
    kinds = {"accuracy": np.ones(len(labels)), "balanced accuracy": 1 / counts[members]}
    for (name, weights), before in zip(kinds.items(), earlier, strict=True):
        weights /= weights.sum()
        score, source = weights @ right, max(weights @ keras_right, before)
        # The weights' norm is twice the most that the score's standard error can be.
        if source - score > max(MOST_LOST, np.linalg.norm(weights)):
            whose = "the trial before --train" if source == before else "the Keras model"
            raise InputError(
                f"Nothing was written: on {len(labels):,} validation inputs the export's {name} is "
                f"{score:.1%}, and that of {whose} {source:.1%}. Add --force to write it anyway."
            )
