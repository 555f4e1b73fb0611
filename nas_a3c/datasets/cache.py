"""The folder of decoded data sets, which any number of searches may share.

An entry is built under a temporary name and renamed, so it is whole or absent. A guard lock is held
while an entry is built, opened or removed, and each user holds a pin lock for as long as it needs
the files. A killed search holds neither.
"""

import contextlib
import errno
import os
import shutil
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path

from filelock import BaseFileLock, Timeout
from platformdirs import user_cache_path

from nas_a3c.datasets.dataset import Dataset
from nas_a3c.errors import InputError, NasError
from nas_a3c.files import PARTIAL_PREFIX
from nas_a3c.locks import lock_at

MAX_GIGABYTES = 10.0


def cache_folder() -> Path:
    if chosen := os.environ.get("NAS_A3C_CACHE"):
        return Path(chosen).expanduser().absolute()
    return user_cache_path("nas-a3c", appauthor=False, opinion=False)


def fetch(key: str, build: Callable[[Path], None]) -> Dataset:
    """Open the entry under `key`. If there is none, `build` fills an empty folder with it."""
    limit = _limit_in_bytes()
    entry = cache_folder() / "datasets" / key
    try:
        _locks(entry).mkdir(parents=True, exist_ok=True)
        entry.parent.mkdir(exist_ok=True)
        with _guard(entry):
            try:
                dataset = Dataset.open(entry)
            except NasError:
                _prune(entry, limit)  # Make room first: a killed build may have filled the disk.
                _create(entry, build)
                dataset = Dataset.open(entry)
            _pin(dataset)
            os.utime(entry)
            _prune(entry, limit)
    except OSError as error:
        kind = NasError if error.errno == errno.ENOSPC else InputError
        raise kind(
            f"Cannot write decoded images to {entry.parent}: {error.strerror or error}. "
            "Set NAS_A3C_CACHE to a writable folder with enough room."
        ) from error
    return dataset


def with_fingerprint(start: str) -> Dataset | None:
    for entry in (cache_folder() / "datasets").glob("*"):
        with contextlib.suppress(NasError):
            if (dataset := Dataset.open(entry)).fingerprint.startswith(start):
                return dataset
    return None


def _create(entry: Path, build: Callable[[Path], None]) -> None:
    partial = entry.with_name(PARTIAL_PREFIX + entry.name)
    for leftover in (entry, partial):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir()
    try:
        build(partial)
        for path in partial.iterdir():
            with path.open("rb+") as written:
                os.fsync(written.fileno())
        partial.rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _prune(current: Path, limit: float) -> None:
    """Remove what killed builds left, then the longest unused entries until the rest fit."""
    entries = []
    for folder in current.parent.iterdir():
        with contextlib.suppress(OSError):  # Another search may be removing it.
            if folder.name.startswith(PARTIAL_PREFIX):
                _remove_if_unused(folder)
            else:
                size = sum(path.stat().st_size for path in folder.iterdir())
                entries.append((folder.stat().st_mtime_ns, size, folder))
    total = sum(size for _, size, _ in entries)
    for _, size, folder in sorted(entries):
        if total > limit and folder != current and _remove_if_unused(folder):
            total -= size


def _remove_if_unused(folder: Path) -> bool:
    entry = folder.with_name(folder.name.removeprefix(PARTIAL_PREFIX))
    try:
        with _guard(entry).acquire(blocking=False):
            if folder == entry and _is_pinned(entry):
                return False
            shutil.rmtree(folder, ignore_errors=True)
    except Timeout:
        return False
    return True


def _locks(entry: Path) -> Path:
    return entry.parent.with_name("locks")


def _guard(entry: Path) -> BaseFileLock:
    # A lock's file cannot be deleted safely while others may wait for it, so entries share a
    # fixed number of them. As a singleton, the lock is re-entrant for the thread that holds it.
    return lock_at(_locks(entry) / f"{entry.name[:2]}.guard", is_singleton=True)


def _pin(dataset: Dataset) -> None:
    """Keep the files while the data set lives, for trainers that have yet to open them."""
    entry = dataset.folder
    _is_pinned(entry)  # Clears the pins of dead searches.
    pin = lock_at(_locks(entry) / f"{entry.name}-{uuid.uuid4().hex}.pin", thread_local=False)
    pin.acquire()
    weakref.finalize(dataset.train, _unpin, pin)


def _unpin(pin: BaseFileLock) -> None:
    pin.release()
    with contextlib.suppress(OSError):
        Path(pin.lock_file).unlink()


def _is_pinned(entry: Path) -> bool:
    pinned = False
    for path in _locks(entry).glob(f"{entry.name}-*.pin"):
        pin = lock_at(path)
        try:
            pin.acquire(blocking=False)
        except Timeout:
            pinned = True
        else:
            _unpin(pin)
    return pinned


def _limit_in_bytes() -> float:
    text = os.environ.get("NAS_A3C_CACHE_GB") or MAX_GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError:
        raise InputError(f"NAS_A3C_CACHE_GB is '{text}'. Set it to a number, such as 50.") from None
