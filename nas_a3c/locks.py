"""Locks that a killed process does not keep, on any file system."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, SoftFileLease

LEASE_SECONDS = 20.0
"""How long a lock must go unrenewed before another machine takes its holder for dead."""


def lock_at(path: Path, **options: Any) -> BaseFileLock:
    """Make the system's lock on a file or, on clusters' disks that have none, a renewed lease."""
    if _has_flock(path.parent):
        return FileLock(path, **options)
    return SoftFileLease(path, lease_duration=LEASE_SECONDS, **options)


def _has_flock(folder: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True
