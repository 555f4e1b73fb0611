"""Arrays of inputs, in memory or in `.npy` files, read a block at a time and never unpickled."""

import hashlib
import math
import tokenize
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np

from nas_a3c.datasets.decode.depth import sample_of
from nas_a3c.datasets.formats import has_suffix
from nas_a3c.datasets.listing import block_length
from nas_a3c.datasets.trees import ZIP_DAMAGE, Tree, ZipTree
from nas_a3c.errors import InputError

_MOST_SAMPLES = 200


@dataclass(frozen=True)
class Stored:
    """An `.npy` file. `numpy.load` would bring all of one in an archive into memory at once."""

    tree: Tree
    name: str
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype

    @classmethod
    def open(cls, tree: Tree, name: str) -> "Stored":
        with _opened(tree, name) as file:
            stored = cls(tree, name, *_header(file))
        if stored.dtype.hasobject:
            raise InputError(
                f"{tree.path / name} holds Python objects, which are unsafe to load. "
                "Save images as one array of numbers, and labels with .astype(str)."
            )
        return stored

    def whole(self) -> np.ndarray:
        with _opened(self.tree, self.name) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def chunks(self, length: int) -> Iterator[np.ndarray]:
        if self.fortran_order:
            try:
                whole = self.whole()
            except MemoryError as error:
                raise InputError(
                    f"{self.tree.path / self.name} is in Fortran order, so it must be read whole, "
                    "and memory is too small for that. Save it with numpy.ascontiguousarray(x)."
                ) from error
            yield from chunks_of(whole, length)
            return
        total, *image_shape = self.shape
        with _opened(self.tree, self.name) as file:
            _header(file)
            for start in range(0, total, length):
                shape = (min(length, total - start), *image_shape)
                content = file.read(math.prod(shape) * self.dtype.itemsize)
                yield np.frombuffer(content, self.dtype).reshape(shape)


Stack = np.ndarray | Stored
"""An array with a row for each input, which is read a few rows at a time."""


def arrays_in(tree: Tree, name: str) -> dict[str, Callable[[], Stored]]:
    """Return what opens each array of an `.npz` or `.npy` file, by the array's name."""
    if not has_suffix(name, (".npz",)):
        return {name.rpartition("/")[2][: -len(".npy")]: partial(Stored.open, tree, name)}
    archive = ZipTree.within(tree, name)
    return {e.removesuffix(".npy"): partial(Stored.open, archive, e) for e in archive.names}


def chunks_of(stack: Stack, longest: int | None = None) -> Iterator[np.ndarray]:
    length = block_length(math.prod(stack.shape[1:]) * stack.dtype.itemsize)
    length = min(length, longest or length)
    if isinstance(stack, Stored):
        return stack.chunks(length)
    return (stack[start : start + length] for start in range(0, len(stack), length))


def stamp_of(stack: Stack) -> str:
    if isinstance(stack, Stored):
        return stack.tree.stamp([stack.name])
    digest = hashlib.sha256(f"{stack.shape} {stack.dtype}".encode())
    for chunk in chunks_of(stack):
        digest.update(chunk.tobytes())
    return digest.hexdigest()


def first_rows(stack: Stack) -> np.ndarray:
    return next(chunks_of(stack, 1_000)).astype(np.float64)


def survey(stack: Stack, title: str) -> np.ndarray:
    """Check that all values are finite, and return a sample of them with their extremes."""
    if stack.dtype == np.uint8:
        return np.arange(256, dtype=np.uint8)
    samples, start = [], 0
    for chunk in chunks_of(stack):
        if gaps := without_gaps(chunk)[1]:
            raise InputError(
                f"Row {start + gaps[0][0]} of the {title} has NaN or infinite values. Remove such "
                "rows, or fill each gap from its neighbours, as numpy.interp does."
            )
        samples.append(sample_of(chunk))
        if len(samples) > _MOST_SAMPLES:
            samples = [sample_of(np.concatenate(samples))]
        start += len(chunk)
    return np.concatenate(samples)


def without_gaps(chunk: np.ndarray) -> tuple[np.ndarray, tuple[tuple[int, str], ...]]:
    """Zero the values that are not finite in float32, and list their rows as a `Block` does."""
    if chunk.dtype.kind != "f":
        return chunk, ()
    with np.errstate(over="ignore"):
        finite = np.isfinite(chunk.astype(np.float32, copy=False))
    if finite.all():
        return chunk, ()
    rows = np.flatnonzero(~finite.reshape(len(chunk), -1).all(axis=1)).tolist()
    return np.where(finite, chunk, 0), tuple((n, "it has NaN or infinite values") for n in rows)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


@contextmanager
def _opened(tree: Tree, name: str) -> Iterator[IO[bytes]]:
    try:
        with tree.open(name) as file:
            yield file
    except (OSError, ValueError, tokenize.TokenError, *ZIP_DAMAGE) as error:
        raise InputError(
            f"{tree.path / name} is not a readable array ({error}). Save it again with NumPy."
        ) from error
