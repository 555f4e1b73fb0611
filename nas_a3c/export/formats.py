"""Choosing a format from a name, and writing a model so that only a checked file appears."""

import importlib.util
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nas_a3c.errors import InputError, NasError, missing_extra
from nas_a3c.export import runtimes
from nas_a3c.export.card import ModelCard, read_card
from nas_a3c.export.runtimes import Classifier, classify, keras_classifier
from nas_a3c.files import PARTIAL_PREFIX, atomic
from nas_a3c.quiet import quiet

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

TOLERANCE = 1e-3
"""The most that a float file's probabilities may differ from Keras's. Rounding is far below it."""

_SAVED_MODEL_ENTRIES = {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"}


@dataclass(frozen=True)
class Exported:
    """A file that was written, loaded back and compared with the Keras model."""

    path: Path
    bytes: int
    difference: float
    """The largest difference from Keras in any probability."""
    accuracy: float
    keras_accuracy: float
    images: int
    format: str
    quantize: str | None = None

    def describe(self) -> str:
        kind = f"{self.format}, {self.quantize}" if self.quantize else self.format
        accuracy = f"Accuracy {self.accuracy:.1%}, Keras {self.keras_accuracy:.1%}"
        if self.quantize:
            accuracy += f" ({100 * (self.accuracy - self.keras_accuracy):+.1f} points)"
        return (
            f"Wrote {self.path} ({kind}, {self.bytes:,} bytes).\n"
            f"Checked on {self.images:,} validation images. {accuracy}. "
            f"Probabilities differ by at most {self.difference:.2g}."
        )


@dataclass(frozen=True)
class _Job:
    model: "keras.Model"
    card: ModelCard
    calibration: np.ndarray | None
    """None unless the file is to be quantised."""


@dataclass(frozen=True)
class _Format:
    name: str
    write: Callable[[_Job, Path], Classifier]
    """Writes the file and loads it back."""
    extra: str = ""
    modules: tuple[str, ...] = ()


def _keras(job: _Job, path: Path) -> Classifier:
    from nas_a3c.export.keras_file import save_keras

    save_keras(job.model, job.card, path)
    return runtimes.load_keras(path)


def _onnx(job: _Job, path: Path) -> Classifier:
    from nas_a3c.export.onnx_file import write_onnx

    write_onnx(job.model, job.card, path)
    return runtimes.load_onnx(path)


def _litert(job: _Job, path: Path) -> Classifier:
    from nas_a3c.export.litert import write_litert

    write_litert(job.model, job.card, path, job.calibration)
    return runtimes.load_litert(path)


def _saved_model(job: _Job, path: Path) -> Classifier:
    from nas_a3c.export.saved_model import write_saved_model

    write_saved_model(job.model, job.card, path)
    return runtimes.load_saved_model(path)


def _source(job: _Job, path: Path) -> Classifier:
    from nas_a3c.export.source import run_source, write_source

    write_source(job.model, job.card, path)
    return keras_classifier(run_source(path, job.model))


_FORMATS = {
    ".keras": _Format("Keras", _keras),
    ".onnx": _Format("ONNX", _onnx, "onnx", ("onnx", "onnxruntime", "tf2onnx")),
    ".tflite": _Format("LiteRT", _litert, "litert", ("ai_edge_litert",)),
    ".py": _Format("Keras code", _source),
    "": _Format("SavedModel", _saved_model),
}


def check_output(output: Path, quantize: str | None) -> None:
    """Refuse at once whatever can be refused without loading a model."""
    if output.suffix not in _FORMATS:
        raise InputError(
            f"{output} names no format. End it with .keras, .onnx, .tflite or .py, "
            "or leave out the suffix for a SavedModel folder."
        )
    if quantize not in (None, "int8"):
        raise InputError(f"--quantize takes int8, not {quantize!r}.")
    if quantize and output.suffix != ".tflite":
        raise InputError("--quantize is for LiteRT files. End the output with .tflite.")
    chosen = _FORMATS[output.suffix]
    if not all(map(importlib.util.find_spec, chosen.modules)):
        raise missing_extra(f"Exporting to {chosen.name}", chosen.extra)
    try:
        _check_place(output)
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
) -> Exported:
    """Write the model in the format that `output` names. If a check fails, nothing changes."""
    check_output(output, quantize)
    chosen = _FORMATS[output.suffix]
    job = _Job(model, card, calibration if quantize else None)
    try:
        with quiet(), _aside(output) as partial:
            expected = classify(keras_classifier(model), images)
            actual = classify(chosen.write(job, partial), images)
            difference = _compare(actual, expected, quantized=bool(quantize))
            if read_card(partial) != card:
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
        accuracy=float(np.mean(actual.argmax(axis=1) == labels)),
        keras_accuracy=float(np.mean(expected.argmax(axis=1) == labels)),
        images=len(images),
        format=chosen.name,
        quantize=quantize,
    )


def _compare(actual: np.ndarray, expected: np.ndarray, quantized: bool) -> float:
    if actual.shape != expected.shape:
        raise ValueError(f"its output has shape {actual.shape}, and Keras's {expected.shape}")
    difference = float(np.abs(actual - expected).max())
    if not np.isfinite(difference) or (difference > TOLERANCE and not quantized):
        raise ValueError(f"its probabilities differ from Keras's by {difference:.2g}")
    return difference


def _check_place(output: Path) -> None:
    if not output.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Create it first.")
    if not os.access(output.parent, os.W_OK):
        raise InputError(f"The folder {output.parent} is read-only. Choose another.")
    if output.suffix:
        if output.is_dir():
            raise InputError(f"{output} is a folder. Choose another name for the file.")
    elif output.resolve() == Path.cwd():
        raise InputError("A SavedModel cannot replace the current folder. Name a new one.")
    elif output.exists() and not _is_replaceable(output):
        raise InputError(
            f"{output} exists and holds something other than a SavedModel. Name a new folder, "
            "or a file that ends with .keras, .onnx, .tflite or .py."
        )


def _is_replaceable(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    entries = {entry.name for entry in folder.iterdir()}
    return not entries or ("saved_model.pb" in entries and entries <= _SAVED_MODEL_ENTRIES)


@contextmanager
def _aside(output: Path) -> Iterator[Path]:
    """Yield a path to write to. It replaces `output` only if the block succeeds."""
    if output.suffix:
        with atomic(output) as partial:
            yield partial
        return
    output = output.resolve()
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=output.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        yield new
        # No system renames one full folder over another in a single step.
        try:
            if output.exists():
                output.rename(old)
            new.rename(output)
        finally:
            if old.exists() and not output.exists():
                old.rename(output)
