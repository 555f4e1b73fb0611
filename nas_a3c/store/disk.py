"""What kind of disk a run is on, and what to say when it cannot be written."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from nas_a3c.errors import NasError

_NETWORK_KINDS = (
    *("9p", "afp", "afs", "beegfs", "ceph", "cifs", "davfs", "fuse", "glusterfs", "gpfs"),
    *("lustre", "nfs", "panfs", "smb", "vboxsf", "virtiofs", "webdav", "wekafs"),
)


def is_on_network(path: Path) -> bool:
    """Whether other machines may share this path, which rules out SQLite's shared memory."""
    path = path.resolve()
    if path.drive.startswith("\\\\"):
        return True
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    if not mounts:
        return True  # The rollback journal is the one that is safe everywhere.
    # Of two mounts at one point, such as autofs and then NFS, the later one is in force.
    mount = max(reversed(mounts), key=lambda m: len(m.mountpoint))
    return mount.fstype.lower().startswith(_NETWORK_KINDS) or "remote" in mount.opts.split(",")


def disk_full(path: Path) -> NasError:
    return NasError(f"Cannot write {path}: the disk is full. Free some space and try again.")


def read_only(path: Path) -> NasError:
    return NasError(
        f"Cannot write {path}: it is read-only. Make it writable, or use a folder that is."
    )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the operating system's refusal to write `path` into an error that names the fix."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise disk_full(path) from error
        if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
            raise read_only(path) from error
        raise NasError(f"Cannot write {path}: {error.strerror or error}.") from error
