"""Writing files whole or not at all, and packing arrays without pickle."""

import io
import os
import re
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

PARTIAL_PREFIX = ".partial-"
_PARTIAL = re.compile(re.escape(PARTIAL_PREFIX) + r"(?:(\d{1,9})-)?[0-9a-f]{8}(\.\w+)?")


def partial_beside(target: Path) -> Path:
    """Make a new name with this process's id, and the suffix by which Keras picks a format."""
    return target.with_name(f"{PARTIAL_PREFIX}{os.getpid()}-{uuid.uuid4().hex[:8]}{target.suffix}")


def clear_partials(folder: Path) -> None:
    """Remove what killed processes left half written, and nothing that a live one is writing."""
    for path in folder.glob(f"{PARTIAL_PREFIX}*"):
        found = _PARTIAL.fullmatch(path.name)
        if found and not (found[1] and psutil.pid_exists(int(found[1]))):
            with suppress(OSError):  # It may be another user's.
                shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path to write to. It replaces `target` only if the block succeeds."""
    partial = partial_beside(target)
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(target: Path, content: bytes) -> None:
    with atomic(target) as partial:
        partial.write_bytes(content)


def pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def unpack(content: bytes) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return dict(arrays)


def is_whole_archive(path: Path) -> bool:
    """Whether a zip archive, as a `.keras` file is, is there and passes its own checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error):
        return False
