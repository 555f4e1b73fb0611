"""Finding a built-in set on this machine, or downloading it."""

import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from nas_a3c.datasets.arrays import Part, list_parts
from nas_a3c.datasets.cache import cache_folder
from nas_a3c.datasets.catalogue import CATALOGUE, Reader
from nas_a3c.datasets.decode.stacks import InMemory
from nas_a3c.datasets.download import DownloadError, download
from nas_a3c.datasets.listing import TEST, TRAIN, Listing, Progress
from nas_a3c.datasets.published import DAMAGE
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.datasets.trees import stamp_files
from nas_a3c.errors import InputError

NAMES = ("digits", *CATALOGUE)
SYSTEM_FOLDER = Path("/usr/share/datasets")
"""Where Debian's packages put data sets."""
_PICTURES = DataSettings(kind="picture")


class BuiltIn(Protocol):
    """A set that was found but not read, since the cache may already hold it."""

    @property
    def download_seconds(self) -> float: ...

    def stamp(self) -> str: ...

    def read(self) -> Listing: ...


class Digits:
    download_seconds = 0.0

    def stamp(self) -> str:
        return "digits"

    def read(self) -> Listing:
        from sklearn.datasets import load_digits

        digits = load_digits()
        part = Part(InMemory(digits.images / 16), digits.target)
        return replace(
            list_parts("digits", {TRAIN: part}, _PICTURES), mirror=False, is_built_in=True
        )


@dataclass(frozen=True)
class OnDisk:
    name: str
    paths: tuple[Path, ...]
    reader: Reader
    download_seconds: float = 0.0

    def stamp(self) -> str:
        return f"{self.name} {stamp_files(self.paths)}"

    def read(self) -> Listing:
        """Copies are often packed anew, so shapes and labels are checked, not checksums."""
        published = CATALOGUE[self.name]
        try:
            train, test = self.reader(self.paths)
            for (images, labels), count in zip((train, test), published.counts, strict=True):
                expected = (count, *published.image_shape)
                if images.shape != expected or images.dtype != np.uint8 or labels.size != count:
                    raise ValueError(f"{images.dtype} images of {images.shape}, not {expected}")
                if not np.array_equal(np.unique(labels), np.arange(len(published.classes))):
                    raise ValueError(f"its labels are not 0 to {len(published.classes) - 1}")
        except DAMAGE as error:
            place = self.paths[0] if len(self.paths) == 1 else self.paths[0].parent
            raise InputError(
                f"{place} is damaged or is not {self.name} ({error}). "
                "Replace it, or remove it so that it is downloaded."
            ) from error
        parts = {
            TRAIN: Part(InMemory(train[0]), train[1]),
            TEST: Part(InMemory(test[0]), test[1], "test images"),
        }
        listing = list_parts(self.name, parts, _PICTURES)
        return replace(
            listing, classes=published.classes, mirror=published.mirror, is_built_in=True
        )


def find(name: str, data_dir: Path | None, progress: Progress) -> BuiltIn:
    if name == "digits":
        return Digits()
    downloads = cache_folder() / "downloads" / name
    keras_home = Path(os.environ.get("KERAS_HOME") or "~/.keras").expanduser()
    places = [*_chosen_folders(data_dir), SYSTEM_FOLDER, keras_home / "datasets", downloads]
    if found := _look(name, places):
        return found

    started = time.monotonic()
    remotes = CATALOGUE[name].remotes
    for remote in remotes:
        try:
            download(remote, downloads, progress)
        except DownloadError as error:
            raise InputError(
                f"{name} needs {', '.join(wanted.file_name for wanted in remotes)}. It is not in "
                f"{', '.join(map(str, places))}, and downloading {remote.url} failed: {error}. "
                "Fetch it elsewhere, put it in a folder and pass that as --data-dir "
                "(or set NAS_A3C_DATA)."
            ) from error
    found = _look(name, [downloads])
    assert found, "every download is one of the set's layouts"
    return replace(found, download_seconds=time.monotonic() - started)


def _chosen_folders(data_dir: Path | None) -> list[Path]:
    if data_dir is not None and not data_dir.expanduser().is_dir():
        raise InputError(f"--data-dir {data_dir} is not a folder. Correct it, or leave it out.")
    chosen = (data_dir, os.environ.get("NAS_A3C_DATA"))
    return list(dict.fromkeys(Path(folder).expanduser().absolute() for folder in chosen if folder))


def _look(name: str, places: list[Path]) -> OnDisk | None:
    for place in places:
        for layout in CATALOGUE[name].layouts:
            folders = [place / folder for folder in layout.folders]
            # The user may have named the set's own folder rather than the one above it.
            folders += [place for folder in layout.folders if folder and place.match(folder)]
            for folder in folders:
                paths = tuple(folder / file for file in layout.files)
                if all(os.access(path, os.R_OK) for path in paths) and layout.recognise(paths):
                    return OnDisk(name, paths, layout.read)
    return None
