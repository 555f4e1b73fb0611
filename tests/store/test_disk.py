import errno
from types import SimpleNamespace

import psutil
import pytest

from nas_a3c.errors import NasError
from nas_a3c.store import disk


@pytest.mark.parametrize(
    ("kind", "expected"), [("nfs4", True), ("lustre", True), ("fuse.sshfs", True), ("xfs", False)]
)
def test_the_innermost_mount_decides_whether_a_disk_is_shared(
    tmp_path, monkeypatch, kind, expected
):
    mounts = [(tmp_path.anchor, "ext4"), (tmp_path, "autofs"), (tmp_path, kind)]
    table = [SimpleNamespace(mountpoint=str(at), fstype=fs, opts="rw") for at, fs in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
    assert disk.is_on_network(tmp_path / "search.db") == expected
    assert not disk.is_on_network(tmp_path.parent / "search.db")


@pytest.mark.parametrize(
    ("number", "words"), [(errno.ENOSPC, "is full"), (errno.EROFS, "read-only"), (errno.EIO, "why")]
)
def test_a_refused_write_names_its_cause(tmp_path, number, words):
    with pytest.raises(NasError, match=words), disk.writing(tmp_path):
        raise OSError(number, "why")
