"""A decoded, split data set, and its layout on disk: plain files in one flat folder."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import overload

import numpy as np
from pydantic import TypeAdapter

from nas_a3c.datasets.settings import CLASSIFICATION
from nas_a3c.datasets.trees import Tree
from nas_a3c.errors import NasError
from nas_a3c.inputs import InputSpec

MANIFEST = "dataset.json"
IGNORED = "ignored.json"
SPLITS = ("train", "validation", "test")
_INPUTS = TypeAdapter(InputSpec)


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class Split:
    images: np.ndarray
    """The inputs have the shape (N, *inputs.grid), and are mapped read-only from disk."""
    labels: np.ndarray
    """An input has an index into the classes, or a number, or a 0 or 1 for each label."""
    names: Sequence[str]
    """An input is named by its file, or by its index in the source."""
    groups: np.ndarray = field(default_factory=lambda: np.arange(0))
    """Inputs that are not independent, such as copies and overlapping windows, share a number."""

    def __post_init__(self) -> None:
        if not len(self.groups):
            object.__setattr__(self, "groups", np.arange(len(self)))

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Train and validation are shuffled so that any leading slice is about stratified.

    Every class has training images. A rare one may have none in validation or test.
    """

    name: str
    folder: Path
    classes: tuple[str, ...]
    inputs: InputSpec
    train: Split
    validation: Split
    test: Split
    skipped: tuple[Skipped, ...]
    warnings: tuple[str, ...]
    fingerprint: str
    """A hash of the classes and the training and validation data, then one of their groups."""
    test_fingerprint: str
    mirror: bool
    """This is true if a left-right flip keeps the label."""
    notes: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    """These sentences must stand beside the test score."""
    groups: int | None = None
    """So many groups, or else recordings, were found."""
    task: str = CLASSIFICATION
    """In any task but classification, `classes` are the names of the outputs."""
    download_seconds: float = 0.0
    photos: Tree | None = None
    """Where the inputs' names lead, if they are image files. Only `load` knows this."""

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.inputs.shape

    @property
    def examples(self) -> int:
        """The number of inputs that a model may learn from."""
        return len(self.train) + len(self.validation)

    def ignored(self) -> list[Skipped]:
        """Return the inputs that are sound and were left out. The warnings and notes count them."""
        return [Skipped(*pair) for pair in json.loads((self.folder / IGNORED).read_bytes())]

    @classmethod
    def open(cls, folder: Path | str) -> "Dataset":
        """Map a folder that `load` wrote, or a copy of it. No pixels are read."""
        folder = Path(folder)
        try:
            facts = json.loads((folder / MANIFEST).read_bytes())
            train, validation, test = (_open_split(folder, split) for split in SPLITS)
            facts |= {key: tuple(facts[key]) for key in ("classes", "warnings", "notes", "caveats")}
            facts["inputs"] = _INPUTS.validate_python(facts["inputs"])
            facts["skipped"] = tuple(Skipped(*pair) for pair in facts["skipped"])
            return cls(folder=folder, train=train, validation=validation, test=test, **facts)
        except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
            raise NasError(
                f"The decoded images in {folder} are missing or damaged ({error}). "
                "Run the command again to decode them anew."
            ) from error


class Names(Sequence[str]):
    """Strings read from a mapped array on demand, so that they take no private memory."""

    def __init__(self, encoded: np.ndarray) -> None:
        self._encoded = encoded

    @staticmethod
    def encode(name: str) -> bytes:
        # A file name need not be valid Unicode, but what is shown and stored must be.
        return name.encode(errors="backslashreplace")

    def __len__(self) -> int:
        return len(self._encoded)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> "Names": ...
    def __getitem__(self, index: int | slice) -> "str | Names":
        if isinstance(index, slice):
            return Names(self._encoded[index])
        return self._encoded[index].decode()


def array_file(folder: Path, split: str, content: str) -> Path:
    return folder / f"{split}-{content}.npy"


def _open_split(folder: Path, split: str) -> Split:
    images, labels, names, groups = (
        np.load(array_file(folder, split, content), mmap_mode="r", allow_pickle=False)
        for content in ("images", "labels", "names", "groups")
    )
    return Split(images, np.asarray(labels), Names(names), groups)
