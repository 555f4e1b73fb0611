"""Readers for the file formats in which the built-in sets are published.

Each takes a set's files and returns its training and test images and labels.
"""

import gzip
import pickletools
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

Labelled = tuple[np.ndarray, np.ndarray]

DAMAGE = (OSError, EOFError, ValueError, LookupError, tarfile.TarError, zipfile.error, zlib.error)
"""These readers raise one of these on a file that is not what its name says."""

_CIFAR_BYTES = 3 * 32 * 32


def read_npz(paths: Sequence[Path]) -> tuple[Labelled, Labelled]:
    with np.load(paths[0], allow_pickle=False) as arrays:
        return (arrays["x_train"], arrays["y_train"]), (arrays["x_test"], arrays["y_test"])


def read_idx(paths: Sequence[Path]) -> tuple[Labelled, Labelled]:
    train_images, train_labels, test_images, test_labels = map(_idx_array, paths)
    return (train_images, train_labels), (test_images, test_labels)


def idx_labels_begin(expected: tuple[int, ...], paths: Sequence[Path]) -> bool:
    try:
        return tuple(_idx_array(paths[1])[: len(expected)].tolist()) == expected
    except DAMAGE:
        return False


def read_cifar(
    paths: Sequence[Path], batches: Sequence[str], label_bytes: int
) -> tuple[Labelled, Labelled]:
    """Read batch files or their archive, in the binary or the Python version.

    `batches` names them without a suffix, the test batch last.
    """
    found = {}
    if len(paths) == 1:
        with tarfile.open(paths[0], "r|gz") as archive:
            for member in archive:
                name = PurePosixPath(member.name)
                if name.stem in batches and (file := archive.extractfile(member)):
                    found[name.stem] = _cifar_batch(file.read(), name.suffix, label_bytes)
    else:
        found = {
            path.stem: _cifar_batch(path.read_bytes(), path.suffix, label_bytes) for path in paths
        }
    *train, test = (found[batch] for batch in batches)
    images, labels = map(np.concatenate, zip(*train, strict=True))
    return (_cifar_images(images), labels), (_cifar_images(test[0]), test[1])


def _idx_array(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if content[:3] != b"\0\0\x08":
        raise ValueError("not an IDX file of bytes")
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def _cifar_images(rows: np.ndarray) -> np.ndarray:
    return rows.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)


def _cifar_batch(content: bytes, suffix: str, label_bytes: int) -> Labelled:
    if suffix != ".bin":
        return _scan_pickle(content)
    records = np.frombuffer(content, np.uint8).reshape(-1, label_bytes + _CIFAR_BYTES)
    return records[:, label_bytes:], records[:, label_bytes - 1]


def _scan_pickle(content: bytes) -> Labelled:
    """Pick pixels and labels out of a pickle's opcodes, without running any of them.

    Keras's cache holds this version. The pixels are its one long string, and the labels are the
    integers that follow their key.
    """
    pixels, labels, in_labels = b"", [], False
    for opcode, argument, _ in pickletools.genops(content):
        if isinstance(argument, str | bytes):
            text = argument.encode("latin-1") if isinstance(argument, str) else argument
            pixels = max(pixels, text, key=len)
            in_labels = text in (b"labels", b"fine_labels")
        elif in_labels and opcode.name.startswith(("INT", "BININT")):
            labels.append(argument)
    return np.frombuffer(pixels, np.uint8).reshape(len(labels), _CIFAR_BYTES), np.array(labels)
