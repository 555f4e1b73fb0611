"""A decoded, split data set, and its layout on disk: plain files in one flat folder."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import overload

import numpy as np

from nas_a3c.errors import NasError
from nas_a3c.inputs import InputSpec, Range

MANIFEST = "dataset.json"
IGNORED = "ignored.json"
SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Skipped:
    """An image that was left out."""

    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class Split:
    images: np.ndarray
    """Of shape (N, *inputs.grid): read-only, mapped from disk and shared by processes."""
    labels: np.ndarray
    """Each image's index into the classes."""
    names: Sequence[str]
    """Each image's file name, or its index in the source."""
    groups: np.ndarray = field(default_factory=lambda: np.arange(0))
    """Equal for inputs that are not independent: copies, overlapping windows, one group's members.

    A long recording that is cut by time counts as stretches of a few windows' length.
    """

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
    input_shape: tuple[int, ...]
    train: Split
    validation: Split
    test: Split
    skipped: tuple[Skipped, ...]
    warnings: tuple[str, ...]
    fingerprint: str
    """A hash of all that a search may see: classes, and train and validation pixels and labels."""
    test_fingerprint: str
    mirror: bool
    """Whether a left-right flip keeps the label."""
    resize: str
    """How a photo is fitted to `input_shape`."""
    pixel_range: Range | None = None
    """This and the next three are as in `InputSpec`."""
    channels_first: bool = False
    mean: tuple[float, ...] = ()
    deviation: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()
    """How the source was understood."""
    caveats: tuple[str, ...] = ()
    """Whole sentences that must stand beside the test score."""
    groups: int | None = None
    """How many groups, or else recordings, were found."""
    download_seconds: float = 0.0

    @property
    def inputs(self) -> InputSpec:
        return InputSpec(
            self.input_shape,
            self.train.images.dtype.name,
            self.resize,
            self.pixel_range,
            self.channels_first,
            self.mean,
            self.deviation,
        )

    def ignored(self) -> list[Skipped]:
        """The inputs that are sound and were left out. The warnings and notes count them."""
        return [Skipped(*pair) for pair in json.loads((self.folder / IGNORED).read_bytes())]

    @classmethod
    def open(cls, folder: Path | str) -> "Dataset":
        """Map a folder that `load` wrote, or a copy of it. No pixels are read."""
        folder = Path(folder)
        try:
            facts = json.loads((folder / MANIFEST).read_bytes())
            train, validation, test = (_open_split(folder, split) for split in SPLITS)
            inputs = facts["inputs"]
            return cls(
                name=facts["name"],
                folder=folder,
                classes=tuple(facts["classes"]),
                input_shape=tuple(inputs["shape"]),
                train=train,
                validation=validation,
                test=test,
                skipped=tuple(Skipped(*pair) for pair in facts["skipped"]),
                warnings=tuple(facts["warnings"]),
                fingerprint=facts["fingerprint"],
                test_fingerprint=facts["test_fingerprint"],
                mirror=facts["mirror"],
                resize=inputs["resize"],
                pixel_range=tuple(inputs["pixel_range"]) if inputs["pixel_range"] else None,
                channels_first=inputs["channels_first"],
                mean=tuple(inputs["mean"]),
                deviation=tuple(inputs["deviation"]),
                notes=tuple(facts["notes"]),
                caveats=tuple(facts["caveats"]),
                groups=facts["groups"],
            )
        except (OSError, EOFError, ValueError, KeyError) as error:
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
