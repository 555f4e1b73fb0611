"""Labelling images, recordings and arrays with a model."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nas_a3c.datasets import batches
from nas_a3c.datasets.decode import scale
from nas_a3c.datasets.decode.images import FilePixels
from nas_a3c.datasets.decode.stacks import Stored
from nas_a3c.datasets.formats import (
    ARRAY_SUFFIXES,
    IMAGE_SUFFIXES,
    LOGS,
    SERIES_SUFFIXES,
    SOUNDS,
    has_suffix,
)
from nas_a3c.datasets.listing import Pixels
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.errors import InputError
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.explain import SUFFIX, Explainer
from nas_a3c.inference.model import Model, block_size
from nas_a3c.inputs import LOG, SOUND, InputSpec

_HERE = DiskTree(Path())


class _Input(NamedTuple):
    file: Path
    values: np.ndarray
    span: tuple[float, float] | tuple[None, None] = None, None


@dataclass(frozen=True)
class Prediction:
    file: Path
    """The input's file. A row of an array is named as in data.npz[3]."""
    cells: tuple[str, ...]
    """The answer as the command prints it."""
    label: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    """Each class's probability, in the model's order."""
    labels: list[str] | None = None
    """The labels that are present, for a model of several labels."""
    value: float | None = None
    range: list[float] | None = None
    """For a model of a number: its answer, and where the true value lies nine times in ten."""
    explanation: Path | None = None
    """The input's heat map, if heat maps were asked for."""
    start: float | None = None
    end: float | None = None
    """A window's start and end in its recording: in seconds, or without a rate in samples."""

    def to_json(self) -> dict[str, Any]:
        told = {k: v for k, v in vars(self).items() if v not in (None, {}) and k != "cells"}
        return {k: str(v) if isinstance(v, Path) else v for k, v in told.items()}


@dataclass(frozen=True)
class Skipped:
    """A path that gave no prediction."""

    path: Path
    reason: str


@dataclass(frozen=True)
class Labelling:
    labelled: tuple[Prediction, ...]
    skipped: tuple[Skipped, ...]

    @property
    def labels(self) -> list[Any]:
        """Each input's class, or its list of labels."""
        return [each.label or each.labels for each in self.labelled]

    @property
    def values(self) -> np.ndarray:
        """Each input's number."""
        return np.array([each.value for each in self.labelled], float)

    @property
    def probabilities(self) -> np.ndarray:
        """A row for each labelled input, and a column for each class."""
        return np.array([list(each.probabilities.values()) for each in self.labelled])


def label_array(model: Model, array: np.ndarray, force: bool = False) -> Labelling:
    """Every row gets a label, or none does, so that the two always line up."""
    inputs, labelled = model.card.inputs, list[Prediction]()
    try:
        stack = batches.stack_of(array, inputs)
    except InputError as error:
        raise InputError(f"The array does not suit this model: {error}.") from error
    if not force:
        scale.check(scale.sample_rows(stack), inputs, "inputs")
    for block, places, unreadable in batches.batches(batches.pixels_of([stack], inputs), inputs):
        if unreadable:
            row = unreadable[0][0]
            raise InputError(f"The array does not suit this model: row {row} has NaN or infinity.")
        rows = [_Input(_row_name("", n), row) for n, row in zip(places, block, strict=True)]
        labelled += _label(model, rows, None)
    return Labelling(tuple(labelled), ())


def label_files(
    model: Model,
    paths: str | Path | Iterable[str | Path],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    explain: Path | None = None,
    force: bool = False,
) -> Labelling:
    card = model.card
    files, skipped = _list_files([paths] if isinstance(paths, str | Path) else paths, card)
    if not force:
        _check_scale(files, card.inputs)
    explainer = Explainer(explain.expanduser(), card) if explain else None
    labelled, done = [], 0
    for batch in _batches(files, card.inputs):
        for ready in _read(card, batch):
            skipped += [each for each in ready if isinstance(each, Skipped)]
            inputs = [each for each in ready if not isinstance(each, Skipped)]
            labelled += _label(model, inputs, explainer)
        done += len(batch)
        on_progress(done, len(files))
    return Labelling(tuple(labelled), tuple(skipped))


def _check_scale(files: list[Path], inputs: InputSpec) -> None:
    """Refuse a batch on another scale. An array is one, and so are the small files together."""
    arrays, strays = [file for file in files if _is_array(file, inputs)], list[np.ndarray]()
    others = [file for file in files if not _is_array(file, inputs)]
    if inputs.is_picture:
        photos = FilePixels(_HERE, list(map(str, others)))
        photos.check_scale(np.arange(len(others)), inputs, "images")
    else:
        firsts = (
            itertools.islice(_windows(inputs, others[n]), 8) for n in scale.picks(len(others))
        )
        strays += [each.values for own in firsts for each in own if isinstance(each, _Input)]
    picked = set(scale.picks(len(arrays)))
    for number, file in enumerate(arrays):
        samples = {}
        with suppress(InputError, OSError):  # Labelling reports it.
            stacks = batches.stacks_in(file, inputs)
            samples = {name: scale.sample_rows(stack) for name, stack in stacks.items()}
        for name, sample in samples.items():
            if len(sample) >= scale.FEW:
                scale.check(sample, inputs, f"inputs in {file}{name}")
            elif number in picked:
                strays += sample
    scale.check(strays, inputs, "inputs")


def _list_files(paths: Iterable[str | Path], card: ModelCard) -> tuple[list[Path], list[Skipped]]:
    is_picture = card.inputs.is_picture
    suffixes, kind = (IMAGE_SUFFIXES, "images") if is_picture else (ARRAY_SUFFIXES, "arrays")
    if card.source:
        own = {SOUND: SOUNDS.suffixes, LOG: LOGS.suffixes}.get(card.source, SERIES_SUFFIXES)
        suffixes, kind = own, "recordings of this model's kind"
    is_recording = partial(has_suffix, suffixes=SOUNDS.suffixes + SERIES_SUFFIXES)
    files: list[Path] = []
    skipped: list[Skipped] = []
    for path in map(Path, paths):
        try:
            names = DiskTree(path).names if path.is_dir() else None
        except (InputError, OSError) as error:
            skipped.append(Skipped(path, str(error).rstrip(".")))
            continue
        if names is not None:
            files += (found := [path / name for name in names if _is_input(name, suffixes)])
            if not found:
                skipped.append(Skipped(path, f"the folder holds no {kind}"))
        elif (
            is_picture
            or has_suffix(path.name, ARRAY_SUFFIXES)
            or (card.inputs.is_sequence and is_recording(path.name))
        ):
            files.append(path)
        else:
            takes = f"values of shape {card.input_shape} in an .npy or .npz file"
            takes = f"{', '.join(suffixes)} files" if card.source else takes
            skipped.append(Skipped(path, f"this model takes {takes}, not images"))
    return files, skipped


def _is_input(name: str, suffixes: tuple[str, ...]) -> bool:
    return has_suffix(name, suffixes) and not name.endswith(SUFFIX)


def _is_array(file: Path, inputs: InputSpec) -> bool:
    """Tell whether a file holds whole inputs. To a model of logs, an array of two axes is a log."""
    if inputs.source == LOG and has_suffix(file.name, (".npy",)):
        with suppress(InputError):
            return len(Stored.open(_HERE, str(file)).shape) > 2
    return has_suffix(file.name, ARRAY_SUFFIXES)


def _batches(files: list[Path], inputs: InputSpec) -> Iterator[list[Path]]:
    """Group the photos or recordings into batches, and leave each file of arrays alone."""
    for is_array, group in itertools.groupby(files, partial(_is_array, inputs=inputs)):
        run, step = list(group), 1 if is_array else block_size(inputs.shape)
        yield from (run[start : start + step] for start in range(0, len(run), step))


def _read(card: ModelCard, files: list[Path]) -> Iterator[list[_Input | Skipped]]:
    if _is_array(files[0], card.inputs):
        yield from _rows(card, files[0])
    elif card.inputs.is_picture:
        photos = FilePixels(_HERE, list(map(str, files)))
        yield list(itertools.chain(*_decoded(photos, card.inputs, files.__getitem__)))
    else:
        windows = (each for file in files for each in _windows(card.inputs, file))
        while some := list(itertools.islice(windows, block_size(card.input_shape))):
            yield some


def _windows(inputs: InputSpec, file: Path) -> Iterator[_Input | Skipped]:
    from nas_a3c.datasets.signals.finding import windows_in

    try:
        for row, span, grid in windows_in(_HERE, str(file), inputs):
            name = file if row is None else Path(f"{file}[{row}]")
            yield _Input(name, inputs.from_grid(grid[None])[0], span or (None, None))
    except InputError as error:
        yield Skipped(file, str(error).rstrip("."))


def _decoded(
    pixels: Pixels, inputs: InputSpec, name: Callable[[int], Path]
) -> Iterator[list[_Input | Skipped]]:
    for block, places, unreadable in batches.batches(pixels, inputs):
        skipped = [Skipped(name(n), reason) for n, reason in unreadable]
        yield [*map(_Input, map(name, places), block), *skipped]


def _rows(card: ModelCard, file: Path) -> Iterator[list[_Input | Skipped]]:
    if not file.exists():
        yield [Skipped(file, "no such file")]
        return
    try:
        for array, stack in batches.stacks_in(file, card.inputs).items():
            pixels = batches.pixels_of([stack], card.inputs)
            yield from _decoded(pixels, card.inputs, partial(_row_name, f"{file}{array}"))
    except InputError as error:
        yield [Skipped(file, str(error).rstrip("."))]


def _row_name(array: str, row: int) -> Path:
    return Path(f"{array}[{row}]")


def _label(model: Model, inputs: list[_Input], explainer: Explainer | None) -> list[Prediction]:
    if not inputs:
        return []
    answering, rows = model.card.answering, model.classify(np.stack([e.values for e in inputs]))
    labelled = []
    for each, row, answer in zip(inputs, rows, answering.decide(rows), strict=True):
        told = answering.told(row, answer)
        told |= {"start": each.span[0], "end": each.span[1]}
        if explainer:
            told["explanation"] = explainer.write(model.classifier, each.file, each.values, answer)
        labelled.append(Prediction(each.file, tuple(answering.cells(row, answer)), **told))
    return labelled
