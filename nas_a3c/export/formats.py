"""Choosing a format from a name, and writing a model so that only a checked file appears."""

import importlib.util
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nas_a3c.errors import InputError, NasError, missing_extra
from nas_a3c.export import micro, runtimes
from nas_a3c.export.bands import Bands
from nas_a3c.export.card import read_card
from nas_a3c.export.header import content_of, header
from nas_a3c.export.place import aside, check_place
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import Classifier, classify, keras_classifier
from nas_a3c.inference.promise import Promise
from nas_a3c.inference.timing import keras_latency_ms, latency_ms
from nas_a3c.quiet import quiet
from nas_a3c.text import metric_name

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

TOLERANCE = 1e-3
"""The most that a float file's outputs may differ from Keras's, as a share of the largest."""

MOST_CONVERTED, MOST_LAYERS = 1_500_000, 80
"""Weights and layers. A larger model is slow to convert just to time it."""

MOST_LOST = 0.1
"""Of any score. An export that loses more is broken, and not just rounded."""


@dataclass(frozen=True)
class Exported:
    """A file that was written, loaded back and compared with the Keras model."""

    path: Path
    bytes: int
    difference: float
    """The largest difference from Keras in any output."""
    metric: str
    score: float
    keras_score: float
    agreement: float
    images: int
    format: str
    quantize: str | None = None
    notes: tuple[str, ...] = ()

    def describe(self, is_held_out: bool = True) -> str:
        """A score on inputs that the model has learned from would mislead, and is left out."""
        kind = f"{self.format}, {self.quantize}" if self.quantize else self.format
        name = metric_name(self.metric).capitalize()
        score = f"{name} {self.score:.1%}, Keras {self.keras_score:.1%}"
        if self.quantize:
            score += f" ({100 * (self.score - self.keras_score):+.1f} points)"
        checked = f"{self.images:,} validation inputs. {score}"
        if not is_held_out:
            checked = f"{self.images:,} inputs. It answers as Keras does for {self.agreement:.1%}"
        return (
            f"Wrote {self.path} ({kind}, {self.bytes:,} bytes).\n"
            f"Checked on {checked}. "
            f"Outputs differ by at most {self.difference:.2g}."
        ) + "".join(f"\n{note}" for note in self.notes)


@dataclass(frozen=True)
class Job:
    model: "keras.Model"
    card: ModelCard
    calibration: np.ndarray | None = None
    """None unless the file is to be quantised."""
    integer_io: bool = False
    needs_floats: bool = False
    """Between its layers, as solved branches do. Quantising then rounds only the weights."""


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
    from nas_a3c.export import litert

    if job.calibration is None:
        litert.write_litert(job.model, job.card, path)
    elif job.needs_floats:
        litert.write_rounded_weights(job.model, job.card, path)
    elif parts := Bands.split(job.model, job.card):
        litert.write_behind_bands(*parts, job.card, path, job.calibration)
    else:
        litert.write_truest(job.model, job.card, path, job.calibration, job.integer_io)
    return runtimes.load_litert(path)


def _for_a_board(job: Job, path: Path) -> Classifier:
    """The LiteRT file that a header holds. What is returned includes the header's front end."""
    from nas_a3c.export import litert

    if job.needs_floats:
        litert.write_for_floats(job.model, job.card, path)
        return runtimes.load_litert(path)
    if not (parts := Bands.split(job.model, job.card)):
        return _litert(job, path)
    bands, network = parts
    features = bands(job.calibration).numpy()
    litert.write_litert(network, bands.card_behind(job.card), path, features, integer_io=True)
    run = runtimes.load_litert(path)
    return lambda batch: run(bands(batch).numpy())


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
    ".h": _Format("a C header", _for_a_board, "litert", ("ai_edge_litert",)),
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
    earlier: Mapping[str, float] | None = None,
    promise: Promise | None = None,
    needs_floats: bool = False,
    force: bool = False,
) -> Exported:
    """Write the model in the format that `output` names. If a check fails, nothing changes.

    `earlier` are the figures of a trial that the model was trained on from.
    """
    check_output(output, quantize, io, force)
    chosen = FORMATS[output.suffix]
    if output.suffix == ".h":
        quantize = io = None if needs_floats else "int8"
    job = Job(model, card, calibration if quantize else None, io == "int8", needs_floats)
    try:
        with quiet(), aside(output) as partial:
            expected = classify(keras_classifier(model), images)
            run, own = write(job, partial, output.suffix, promise)
            actual = classify(run, images)
            difference = _compare(actual, expected, quantized=bool(quantize))
            answers = own.decide(actual), card.decide(expected)
            if not force:
                _require_the_score(card, *answers, labels, earlier or {})
            notes = [f"One input takes {latency_ms(run, card.input_shape):.3g} ms here."]
            if own != card:
                notes.append(f"To keep the recall, its threshold is {own.threshold:.3g}.")
            if output.suffix == ".h":
                notes += _into_header(partial, replace(job, card=own), output, arena_estimate)
            elif job.integer_io:
                notes += _for_microcontrollers(partial, arena_estimate)
            elif read_card(partial) != own:
                raise ValueError("the class names did not read back")
    except NasError:
        raise
    except Exception as error:  # each converter has errors of its own
        cause = runtimes.first_line(error)
        raise NasError(f"{output} was not written. {chosen.name} failed: {cause}") from error
    target = card.answering.targets[0]
    score, keras_score = (target.figures(each, labels)[target.metric] for each in answers)
    files = output.rglob("*") if output.is_dir() else [output]
    return Exported(
        path=output,
        bytes=sum(file.stat().st_size for file in files if file.is_file()),
        difference=difference,
        metric=target.metric,
        score=score,
        keras_score=keras_score,
        agreement=card.answering.agreement(*answers),
        images=len(images),
        format=chosen.name,
        quantize=quantize,
        notes=tuple(notes),
    )


def _for_microcontrollers(file: Path, estimate: int) -> list[str]:
    """What their programmer needs to know."""
    card = read_card(file)
    if not card.input_scale:
        return ["Its bands need floats, so it takes and gives those. For a board, export a header."]
    scale, zero_point = (
        ", ".join(f"{value:.7g}" for value in each)
        for each in (card.input_scale, card.input_zero_point)
    )
    note = (
        "The input is int8: round(value / scale + zero point). "
        f"Scale {scale}; zero point {zero_point}. Go by these, and not by the input tensor's."
    )
    try:
        content = file.read_bytes()
        operators, arena = micro.operators(content), micro.arena(content, estimate)
    except InputError as error:
        return [note, str(error)]
    return [note, f"Tensor arena: {arena}.", f"Operators: {', '.join(operators)}."]


def _into_header(file: Path, job: Job, output: Path, estimate: int) -> list[str]:
    content, own, parts = file.read_bytes(), read_card(file), Bands.split(job.model, job.card)
    operators, arena = micro.operators(content), micro.arena(content, estimate)
    card, behind = (job.card, (parts[0], own)) if parts else (own, None)
    file.write_text(text := header(content, card, arena, output, behind), encoding="ascii")
    if content_of(text) != content:
        raise ValueError("the model did not read back")
    notes = [f"The model in it has {len(content):,} bytes.", f"Tensor arena: {arena}."]
    if job.needs_floats:
        notes.append("Solved branches need floats. For an int8 model, search with --max-ram.")
    return [*notes, f"Operators: {', '.join(operators)}."]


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
    if not np.isfinite(difference) or (
        difference > TOLERANCE * np.abs(expected).max() and not quantized
    ):
        raise ValueError(f"its outputs differ from Keras's by {difference:.2g}")
    return difference


def _require_the_score(
    card: ModelCard,
    ours: np.ndarray,
    keras: np.ndarray,
    labels: np.ndarray,
    earlier: Mapping[str, float],
) -> None:
    for target in card.answering.targets:
        score, source = (target.figures(each, labels)[target.metric] for each in (ours, keras))
        source = max(source, before := earlier.get(target.metric, -1.0))
        # The weights' norm is twice the most that an accuracy's standard error can be.
        if source - score > max(MOST_LOST, float(np.linalg.norm(target.weights(labels)))):
            whose = "the trial before --train" if source == before else "the Keras model"
            raise InputError(
                f"Nothing was written: on {len(labels):,} validation inputs the export's "
                f"{metric_name(target.metric)} is {score:.1%}, and that of {whose} {source:.1%}. "
                "Add --force to write it anyway."
            )
