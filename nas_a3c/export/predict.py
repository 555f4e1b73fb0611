"""Labelling image files and arrays with a model file alone."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nas_a3c.datasets import scale, unlabelled
from nas_a3c.datasets.formats import ARRAY_SUFFIXES, IMAGE_SUFFIXES, has_suffix
from nas_a3c.datasets.images import Photo, UnreadableImage, quiet_pillow, read_image
from nas_a3c.datasets.stacks import InMemory
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.errors import InputError
from nas_a3c.export import runtimes
from nas_a3c.export.card import ModelCard
from nas_a3c.export.explain import SUFFIX, Explainer
from nas_a3c.export.model import Model
from nas_a3c.inputs import InputSpec

_DECODERS = 4
"""Threads. Each may hold a full-size photo."""

_Input = tuple[Path, np.ndarray]


@dataclass(frozen=True)
class Prediction:
    file: Path
    """For a row of an array, as data.npz[3]."""
    label: str
    probabilities: dict[str, float]
    """By class, in the model's order."""
    explanation: Path | None = None
    """Its heat map, if they were asked for."""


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
    def labels(self) -> list[str]:
        return [each.label for each in self.labelled]

    @property
    def probabilities(self) -> np.ndarray:
        """A row for each labelled input, and a column for each class."""
        return np.array([list(each.probabilities.values()) for each in self.labelled])


def predict(
    model_path: str | Path,
    paths: str | Path | Iterable[str | Path],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    card: str | Path | None = None,
    explain: str | Path | None = None,
    force: bool = False,
) -> Labelling:
    """Label images and the rows of arrays, in order. Folders are searched for the model's kind.

    A path that cannot be read is returned as skipped, and costs none of the others.
    `card` is another model file, whose card to use. `explain` is a folder for heat maps.
    `force` labels inputs that are on another scale than the model's, which are otherwise refused.
    """
    model = Model.open(Path(model_path), Path(card) if card else None)
    return label_files(model, paths, on_progress, Path(explain) if explain else None, force)


def label_array(model: Model, array: np.ndarray, force: bool = False) -> Labelling:
    """Every row gets a label, or none does, so that the two always line up."""
    inputs, labelled = model.card.inputs, list[Prediction]()
    names = (Path(f"[{row}]") for row in itertools.count())
    try:
        stack = unlabelled.batch_of(InMemory(array), inputs)
    except InputError as error:
        raise InputError(f"The array does not suit this model: {error}.") from error
    if not force:
        scale.check(unlabelled.sample_of(stack), inputs, "inputs")
    for block, finite in unlabelled.prepared(stack, inputs):
        if not finite.all():
            row = len(labelled) + finite.argmin()
            raise InputError(f"The array does not suit this model: row {row} has NaN or infinity.")
        labelled += _label(model, [(next(names), row) for row in block], None)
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
    explainer = Explainer(explain.expanduser(), card.inputs) if explain else None
    labelled, done = [], 0
    with ThreadPoolExecutor(_DECODERS) as pool, quiet_pillow():
        for batch in _batches(files, runtimes.batch_size(card.input_shape)):
            is_array = _is_array(batch[0])
            for ready in _rows(card, batch[0]) if is_array else [_photos(card, batch, pool)]:
                skipped += [each for each in ready if isinstance(each, Skipped)]
                inputs = [each for each in ready if not isinstance(each, Skipped)]
                labelled += _label(model, inputs, explainer)
            done += len(batch)
            on_progress(done, len(files))
    return Labelling(tuple(labelled), tuple(skipped))


def _check_scale(files: list[Path], inputs: InputSpec) -> None:
    """An array is a batch. So are the photos together, and the files of an input or a few."""
    tree, arrays, strays = DiskTree(Path()), list(filter(_is_array, files)), []
    photos = [Photo(tree, str(file)) for file in files if not _is_array(file)]
    unlabelled.check_photos(photos, inputs, "images")
    picked = set(scale.picks(len(arrays)))
    for number, file in enumerate(arrays):
        samples = {}
        with suppress(InputError, OSError):  # Labelling reports it.
            stacks = unlabelled.stacks_in(file, inputs)
            samples = {name: unlabelled.sample_of(stack) for name, stack in stacks.items()}
        for name, sample in samples.items():
            if len(sample) >= scale.FEW:
                scale.check(sample, inputs, f"inputs in {file}{name}")
            elif number in picked:
                strays += sample
    scale.check(strays, inputs, "inputs")


def _list_files(paths: Iterable[str | Path], card: ModelCard) -> tuple[list[Path], list[Skipped]]:
    is_picture = card.inputs.is_picture
    suffixes, kind = (IMAGE_SUFFIXES, "images") if is_picture else (ARRAY_SUFFIXES, "arrays")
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
        elif is_picture or _is_array(path):
            files.append(path)
        else:
            takes = f"values of shape {card.input_shape} in an .npy or .npz file"
            skipped.append(Skipped(path, f"this model takes {takes}, not images"))
    return files, skipped


def _is_input(name: str, suffixes: tuple[str, ...]) -> bool:
    return has_suffix(name, suffixes) and not name.endswith(SUFFIX)


def _is_array(file: Path) -> bool:
    return has_suffix(file.name, ARRAY_SUFFIXES)


def _batches(files: list[Path], size: int) -> Iterator[list[Path]]:
    """Runs of photos, and each file of arrays alone."""
    for is_array, group in itertools.groupby(files, _is_array):
        run, step = list(group), 1 if is_array else size
        yield from (run[start : start + step] for start in range(0, len(run), step))


def _photos(card: ModelCard, files: list[Path], pool: ThreadPoolExecutor) -> list[_Input | Skipped]:
    def read(file: Path) -> _Input | Skipped:
        try:
            return file, read_image(file, card.input_shape, card.resize, card.pixel_range)
        except UnreadableImage as error:
            return Skipped(file, error.reason)

    return list(pool.map(read, files))


def _rows(card: ModelCard, file: Path) -> Iterator[list[_Input | Skipped]]:
    if not file.exists():
        yield [Skipped(file, "no such file")]
        return
    try:
        for array, stack in unlabelled.stacks_in(file, card.inputs).items():
            names = (Path(f"{file}{array}[{row}]") for row in itertools.count())
            for block, finite in unlabelled.prepared(stack, card.inputs):
                rows = iter(block)
                yield [
                    (name, next(rows)) if sound else Skipped(name, "it has NaN or infinite values")
                    for sound, name in zip(finite, names, strict=False)
                ]
    except InputError as error:
        yield [Skipped(file, str(error).rstrip("."))]


def _label(model: Model, inputs: list[_Input], explainer: Explainer | None) -> list[Prediction]:
    if not inputs:
        return []
    classes, rows = model.card.classes, model.classify(np.stack([values for _, values in inputs]))
    return [
        Prediction(
            file,
            classes[label],
            dict(zip(classes, row.tolist(), strict=True)),
            explainer.write(model.classifier, file, values, label) if explainer else None,
        )
        for (file, values), row, label in zip(inputs, rows, model.card.decide(rows), strict=True)
    ]
