"""Writing a model so that only a file that has passed its checks appears."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nas_a3c.errors import InputError, NasError
from nas_a3c.export import micro, resizing, runtimes
from nas_a3c.export.bands import Bands
from nas_a3c.export.card import read_card, replace_card
from nas_a3c.export.checks import Comparison, as_if_unseen, largest_difference
from nas_a3c.export.formats import FORMATS, Conversion, check_output
from nas_a3c.export.header import content_of, header
from nas_a3c.export.place import aside
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import Classifier, classify, keras_classifier, latency_ms
from nas_a3c.inference.promise import Promise
from nas_a3c.quiet import quiet
from nas_a3c.targets import Target

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras


@dataclass(frozen=True)
class Exported:
    """A file that was written, loaded back and compared with the Keras model."""

    path: Path
    kind: str
    bytes: int
    difference: float
    """The largest difference from Keras in any output."""
    comparison: Comparison
    basis: str | None
    """What the compared inputs are to the model. None if it has learned from them."""
    notes: list[str]

    def describe(self) -> str:
        checked = f"{len(self.comparison.labels):,} {self.basis or 'inputs that it learned from'}"
        if self.basis:
            pairs = self.comparison.figures
            checked += ": " + ", ".join(f"{a.shown} {a.name} (Keras {b.shown})" for a, b in pairs)
            checked += f". It answers as Keras does for {self.comparison.agreement:.1%}"
        wrote = f"Wrote {self.path} ({self.kind}, {self.bytes:,} bytes)."
        checked = f"Checked on {checked}. Outputs differ by at most {self.difference:.2g}."
        return "\n".join([wrote, checked, *self.notes])


def export_model(
    model: "keras.Model",
    card: ModelCard,
    output: Path,
    *,
    calibration: np.ndarray,
    images: np.ndarray,
    labels: np.ndarray,
    cross_validated: np.ndarray | None = None,
    target: Target | None = None,
    quantize: str | None = None,
    io: str | None = None,
    arena_estimate: int = 0,
    earlier: Mapping[str, float] | None = None,
    promise: Promise | None = None,
    needs_floats: bool = False,
    allows_floats: bool = True,
    force: bool = False,
) -> Exported:
    """Write the model in the format that `output` names. If a check fails, nothing changes.

    The file is checked on `images`. If the model's head has learned from those, `cross_validated`
    are their outputs from heads that have not. `earlier` are the figures of a trial that the model
    was trained on from. A model that `needs_floats` between its layers has only its weights
    rounded. So has one that int8 harms, if its device `allows_floats`.
    """
    check_output(output, quantize, io, force)
    name, target = FORMATS[output.suffix].name, target or card.answering.targets[0]
    if is_header := output.suffix == ".h":
        quantize, io = None if needs_floats else "int8", "int8"
    given = Conversion(model, card, calibration if quantize else None, io == "int8")
    try:
        with quiet(), aside(output) as partial:
            expected = classify(keras_classifier(model), images)
            for run, note in _versions(given, partial, needs_floats, allows_floats):
                own = with_own_threshold(card, partial, run, promise if quantize else None)
                ours, theirs = classify(run, images), expected
                difference = largest_difference(ours, expected, bool(quantize))
                if cross_validated is not None:
                    if quantize and not note:  # Steps of 1/256 hide any change in a sure answer.
                        from nas_a3c.export.litert import with_exact_outputs

                        ours = classify(with_exact_outputs(partial, target), images)
                    theirs = cross_validated
                    ours = as_if_unseen(target, theirs, expected, ours)
                answers = own.decide(ours), card.decide(theirs)
                found = Comparison(card, labels, *answers, target.metric == "balanced_accuracy")
                # Floats cost only room, so a file that has some must be clearly harmless.
                if found.is_close if note else not found.is_harmful:
                    break
            if not force:
                found.require_the_score(earlier or {})
            notes = [f"One input takes {latency_ms(run, card.input_shape):.3g} ms here."]
            if note:
                notes.append(note)
            if own != card:
                notes.append(f"To keep the recall, its threshold is {own.threshold:.3g}.")
            if is_header:
                notes += _into_header(partial, replace(given, card=own), output, arena_estimate)
            elif given.integer_io:
                notes += _for_microcontrollers(partial, arena_estimate)
            elif read_card(partial) != own:
                raise ValueError("the class names did not read back")
            if card.inputs.is_picture and output.suffix not in (".h", ".py"):
                notes += resizing.advice(card.inputs, given.integer_io)
    except NasError:
        raise
    except Exception as error:  # each converter has errors of its own
        cause = runtimes.first_line(error)
        raise NasError(f"{output} was not written. {name} failed: {cause}") from error
    files = output.rglob("*") if output.is_dir() else [output]
    size = sum(file.stat().st_size for file in files if file.is_file())
    basis = None if card.saw_validation else "validation inputs"
    basis = basis if cross_validated is None else "inputs, by cross-validation"
    kind = f"{name}, {quantize}" if quantize else name
    return Exported(output, kind, size, difference, found, basis, notes)


def with_own_threshold(
    card: ModelCard, file: Path, run: Classifier, promise: Promise | None
) -> ModelCard:
    """Lower the threshold in a LiteRT file and its card, if rounding has cost the recall."""
    if not promise or (own := promise.threshold(run).value) >= (card.threshold or 0):
        return card
    replace_card(replace(read_card(file), threshold=own), file)
    return replace(card, threshold=own)


def _versions(
    given: Conversion, file: Path, needs_floats: bool, allows_floats: bool
) -> Iterator[tuple[Classifier, str]]:
    """Write the file as it was asked for, and then with ever more floats, which a note tells of."""
    if given.calibration is None or given.integer_io:
        yield FORMATS[file.suffix].write(given, file), ""
        return
    from nas_a3c.export.litert import write_rounded_weights

    if not needs_floats:
        yield FORMATS[file.suffix].write(given, file), ""
    if needs_floats or allows_floats:
        for kept in write_rounded_weights(given.model, given.card, file, given.calibration):
            why = "Its arithmetic needs floats" if needs_floats else "int8 arithmetic harmed it"
            but = f", but for {kept:,} that rounding harms" if kept else ""
            yield runtimes.load_litert(file), f"{why}, so only the weights are rounded{but}."


def _for_microcontrollers(file: Path, estimate: int) -> list[str]:
    """Say what a board's programmer needs to know of an integer-only file."""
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


def _into_header(file: Path, given: Conversion, output: Path, estimate: int) -> list[str]:
    content, own, parts = file.read_bytes(), read_card(file), Bands.split(given.model, given.card)
    operators, arena = micro.operators(content), micro.arena(content, estimate)
    card, behind = (given.card, (parts[0], own)) if parts else (own, None)
    file.write_text(text := header(content, card, arena, output, behind), encoding="ascii")
    if content_of(text) != content:
        raise ValueError("the model did not read back")
    notes = [f"The model in it has {len(content):,} bytes.", f"Tensor arena: {arena}."]
    if given.calibration is None:
        notes.append("Solved branches need floats. For an int8 model, search with --max-ram.")
    if card.inputs.is_picture:
        notes.append("Feed it with its prepare function, which resizes a frame as training did.")
    return [*notes, f"Operators: {', '.join(operators)}."]
