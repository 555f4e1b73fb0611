"""Children's weights on disk, under a cap. Losing an entry costs time, never correctness."""

import hashlib
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from nas_a3c.files import PARTIAL_PREFIX, write_bytes
from nas_a3c.store import disk

SUFFIX = ".weights"
_DIGEST_BYTES = hashlib.sha256().digest_size


class WeightCache:
    """A folder with a file for each entry: a checksum, then the content. Threads may share it.

    Only `put` evicts. It spares the pinned entries and the one it has just written, so those
    alone can take the cache over its cap.
    """

    def __init__(self, folder: Path, cap_bytes: int) -> None:
        self._folder = folder
        self._cap_bytes = cap_bytes
        self._pins: dict[str, set[Path]] = {}
        self._lock = threading.Lock()

    def put(self, key: str, content: bytes) -> None:
        path = self._path(key)
        entry = hashlib.sha256(content).digest() + content
        with self._lock, disk.writing(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
            self._make_room(len(entry), spare=path)
            write_bytes(path, entry)
            self._sizes.pop(path, None)
            self._sizes[path] = len(entry)

    def get(self, key: str) -> bytes | None:
        """Read an entry, or return None if it was evicted, lost or damaged."""
        path = self._path(key)
        with self._lock:
            try:
                entry = path.read_bytes()
            except OSError:
                return None
            self._mark_used(path)
        digest, content = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
        return content if hashlib.sha256(content).digest() == digest else None

    def discard(self, key: str) -> None:
        with self._lock, disk.writing(self._folder):
            self._remove(self._path(key))

    def pin(self, owner: str, keys: Iterable[str]) -> None:
        """Spare these from eviction, in place of those that this owner asked for before."""
        with self._lock:
            self._pins[owner] = set(map(self._path, keys))

    @cached_property
    def _sizes(self) -> dict[Path, int]:
        """Each entry's bytes, least recently used first.

        They are listed at the first write, so that a mere reader never clears away a file that a
        running search is still writing.
        """
        for partial in self._folder.glob(f"{PARTIAL_PREFIX}*"):
            partial.unlink(missing_ok=True)
        stats = {path: path.stat() for path in self._folder.glob(f"*{SUFFIX}")}
        by_age = sorted(stats, key=lambda path: stats[path].st_mtime_ns)
        return {path: stats[path].st_size for path in by_age}

    def _make_room(self, size: int, *, spare: Path) -> None:
        others = {path: taken for path, taken in self._sizes.items() if path != spare}
        excess = sum(others.values()) + size - self._cap_bytes
        for path, taken in others.items():
            if excess <= 0:
                return
            if not any(path in pinned for pinned in self._pins.values()):
                self._remove(path)
                excess -= taken

    def _mark_used(self, path: Path) -> None:
        with suppress(OSError):  # The file's time carries the order over a resume.
            os.utime(path)
        if "_sizes" in vars(self) and path in self._sizes:
            self._sizes[path] = self._sizes.pop(path)

    def _remove(self, path: Path) -> None:
        self._sizes.pop(path, None)
        path.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}{SUFFIX}"
