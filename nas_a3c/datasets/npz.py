"""A user's `.npz` file, read a block at a time and never unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from nas_a3c.datasets.arrays import InMemory, Part, list_parts
from nas_a3c.datasets.listing import SPLIT_NAMES, TRAIN, Listing, some, stamp_files
from nas_a3c.errors import InputError

_PAIRS = (("x", "y"), ("images", "labels"))
_SPELLINGS = {"{kind}": TRAIN} | {
    template.replace("SPLIT", word): split
    for word, split in SPLIT_NAMES.items()
    for template in ("{kind}_SPLIT", "SPLIT_{kind}")
}


@dataclass(frozen=True)
class _Member:
    """An array in the archive. `numpy.load` would bring all of it into memory at once."""

    path: Path
    entry: str
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype

    @classmethod
    def open(cls, path: Path, entry: str) -> "_Member":
        with _archive(path) as archive, archive.open(entry) as file:
            member = cls(path, entry, *_header(file))
        if member.dtype.hasobject:
            raise InputError(
                f"{entry.removesuffix('.npy')} in {path} holds Python objects, which are unsafe to "
                "load. Save images as one array of numbers, and labels with .astype(str)."
            )
        return member

    def whole(self) -> np.ndarray:
        with _archive(self.path) as archive, archive.open(self.entry) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def chunks(self, length: int) -> Iterator[np.ndarray]:
        if self.fortran_order:  # Each image is spread over the whole file.
            yield from InMemory(self.whole()).chunks(length)
            return
        total, *image_shape = self.shape
        with _archive(self.path) as archive, archive.open(self.entry) as file:
            _header(file)
            for start in range(0, total, length):
                shape = (min(length, total - start), *image_shape)
                content = file.read(math.prod(shape) * self.dtype.itemsize)
                yield np.frombuffer(content, self.dtype).reshape(shape)

    def stamp(self) -> str:
        return f"{self.entry} {stamp_files([self.path.resolve()])}"


def read_npz(path: Path, group: str | None) -> Listing:
    with _archive(path) as archive:
        entries = {entry.removesuffix(".npy").lower(): entry for entry in archive.namelist()}
    parts, groups = {}, []
    for split, (images, labels, spelling) in sorted(_find_pairs(path, entries).items()):
        parts[split] = Part(
            _Member.open(path, entries[images]),
            _Member.open(path, entries[labels]).whole(),
            f"images in {images}",
        )
        if group is not None:
            groups.append(_groups(path, entries, spelling.format(kind=group.lower()), parts[split]))
    listing = list_parts(path.name, parts)
    if not groups:
        return listing
    return replace(listing, groups=np.unique(np.concatenate(groups), return_inverse=True)[1])


def _find_pairs(path: Path, entries: dict[str, str]) -> dict[int, tuple[str, str, str]]:
    """For each split, the names of its images and labels, and how such names are spelled."""
    pairs: dict[int, tuple[str, str, str]] = {}
    for spelling, split in _SPELLINGS.items():
        for kinds in _PAIRS:
            images, labels = (spelling.format(kind=kind) for kind in kinds)
            if images not in entries:
                continue
            if labels not in entries:
                raise InputError(f"{path} has {images} but no {labels}. Add it or remove {images}.")
            if split in pairs:
                raise InputError(f"{path} has both {pairs[split][0]} and {images}. Keep one.")
            pairs[split] = images, labels, spelling
    if TRAIN not in pairs:
        raise InputError(
            f"{path} holds {some(list(entries), 10) or 'nothing'}. Save the arrays as x and y, or "
            "as x_train and y_train: numpy.savez(file, x=images, y=labels)."
        )
    return pairs


def _groups(path: Path, entries: dict[str, str], name: str, part: Part) -> np.ndarray:
    groups = _Member.open(path, entries[name]).whole().ravel() if name in entries else None
    if groups is None or groups.shape != part.images.shape[:1]:
        raise InputError(
            f"--group needs an array '{name}' in {path}, with a value for each of the {part.title}."
        )
    return groups


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (OSError, EOFError, ValueError, zipfile.error, zlib.error) as error:
        raise InputError(
            f"{path} is not a readable .npz file ({error}). Save it again with numpy.savez."
        ) from error
