"""Finding a built-in set on this machine, or downloading it."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from nas_a3c.datasets.arrays import Part, list_parts
from nas_a3c.datasets.builtin.catalogue import CATALOGUE, DAMAGE, Layout
from nas_a3c.datasets.cache import cache_folder
from nas_a3c.datasets.dataset import SPLITS
from nas_a3c.datasets.listing import TEST, TRAIN, Listing, Progress
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.datasets.trees import stamp_files
from nas_a3c.errors import InputError

NAMES = ("digits", *CATALOGUE)
SYSTEM_FOLDER = Path("/usr/share/datasets")
"""Debian's packages put data sets here."""
MIRROR = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
_PICTURES = DataSettings(kind="picture")


@dataclass(frozen=True)
class Found:
    """A set that was found but not read, since the cache may already hold it."""

    stamp: str
    read: Callable[[], Listing]
    download_seconds: float = 0.0


def find(name: str, data_dir: Path | None, progress: Progress) -> Found:
    if name == "digits":
        return Found(name, _read_digits)
    if data_dir is not None and not data_dir.expanduser().is_dir():
        raise InputError(f"--data-dir {data_dir} is not a folder. Correct it, or leave it out.")
    chosen = (data_dir, os.environ.get("NAS_A3C_DATA"))
    downloads = cache_folder() / "downloads" / name
    keras_home = Path(os.environ.get("KERAS_HOME") or "~/.keras").expanduser()
    places = [*dict.fromkeys(Path(folder).expanduser().absolute() for folder in chosen if folder)]
    places += [SYSTEM_FOLDER, keras_home / "datasets", downloads]
    if found := _look(name, places):
        return found

    import pooch

    pooch.get_logger().setLevel("WARNING")
    started, checksums = time.monotonic(), CATALOGUE[name].checksums
    for file, checksum in checksums.items():
        downloader = pooch.HTTPDownloader(_Bar(progress), chunk_size=2**18)
        try:
            pooch.retrieve(MIRROR + file, checksum, file, downloads, downloader=downloader)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{name} needs {', '.join(checksums)}. It is not in {', '.join(map(str, places))}, "
                f"and downloading {MIRROR}{file} failed: {error}. Fetch it elsewhere, put it in a "
                "folder and pass that as --data-dir (or set NAS_A3C_DATA)."
            ) from error
    found = _look(name, [downloads])
    assert found, "every download is one of the set's layouts"
    return replace(found, download_seconds=time.monotonic() - started)


@dataclass
class _Bar:
    """Reports a download's bytes, with the methods that Pooch calls on a progress bar."""

    progress: Progress
    done: int = 0
    total: int = 0

    def update(self, count: int) -> None:
        self.done += count
        self.progress(min(self.done, self.total), self.total)

    def close(self) -> None:
        self.done = 0

    reset = close


def _look(name: str, places: list[Path]) -> Found | None:
    for place in places:
        for layout in CATALOGUE[name].layouts:
            folders = [place / folder for folder in layout.folders]
            # The user may have named the set's own folder rather than the one above it.
            folders += [place for folder in layout.folders if folder and place.match(folder)]
            for folder in folders:
                paths = [folder / file for file in layout.files]
                if all(os.access(path, os.R_OK) for path in paths) and layout.recognise(paths):
                    return Found(name + stamp_files(paths), partial(_read, name, layout, paths))
    return None


def _read(name: str, layout: Layout, paths: list[Path]) -> Listing:
    """Copies are often packed anew, so shapes and labels are checked, not checksums."""
    published, parts = CATALOGUE[name], {}
    try:
        pairs = zip((TRAIN, TEST), layout.read(paths), published.counts, strict=True)
        for split, (images, labels), count in pairs:
            expected = (count, *published.image_shape)
            if images.shape != expected or images.dtype != np.uint8 or labels.size != count:
                raise ValueError(f"{images.dtype} images of {images.shape}, not {expected}")
            if not np.array_equal(np.unique(labels), np.arange(len(published.classes))):
                raise ValueError(f"its labels are not 0 to {len(published.classes) - 1}")
            parts[split] = Part(images, labels, f"{SPLITS[split]} images")
    except DAMAGE as error:
        raise InputError(
            f"{os.path.commonpath(paths)} is damaged or is not {name} ({error}). "
            "Replace it, or remove it so that it is downloaded."
        ) from error
    listing = list_parts(name, parts, _PICTURES)
    return replace(listing, classes=published.classes, mirror=published.mirror, is_built_in=True)


def _read_digits() -> Listing:
    from sklearn.datasets import load_digits

    digits = load_digits()
    part = Part(digits.images / 16, digits.target)
    return replace(list_parts("digits", {TRAIN: part}, _PICTURES), mirror=False, is_built_in=True)
