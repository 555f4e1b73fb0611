"""The files under a folder or in a zip archive, behind one interface. Nothing is unpacked."""

import errno
import hashlib
import os
import posixpath
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO

from nas_a3c.datasets.formats import PICTURES, Medium
from nas_a3c.errors import InputError

ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
"""Reading a damaged archive raises one of these, or an OSError."""

_JUNK = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


@dataclass(frozen=True)
class DiskTree:
    path: Path
    medium: Medium = PICTURES

    @cached_property
    def names(self) -> list[str]:
        """The files' paths, sorted and with forward slashes, without hidden files and litter."""
        try:
            return sorted(_walk(self.path, "", frozenset()))
        except OSError as error:
            raise InputError(f"Cannot list {error.filename}: {error.strerror}.") from error

    def has(self, name: str) -> bool:
        # Path.is_file raises on text that is too long for a name.
        return os.path.isfile(self.path / name)  # noqa: PTH113

    def open(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")

    def size(self, name: str) -> int:
        return (self.path / name).stat().st_size

    def below(self, folder: str) -> "DiskTree":
        return DiskTree(self.path / folder, self.medium)

    def stamp(self, names: Iterable[str]) -> str:
        """Return a value that changes when any of these files does, without reading them."""
        root = self.path.resolve()
        return stamp_files(root / name for name in names)


@dataclass(frozen=True)
class ZipTree:
    path: Path
    archive: zipfile.ZipFile
    members: dict[str, zipfile.ZipInfo]
    archive_stamp: str
    medium: Medium = PICTURES

    @classmethod
    def within(cls, tree: "Tree", name: str, encoding: str | None = None) -> "ZipTree":
        """Open an archive. `encoding` is that of its members' names, where it does not say."""
        path = tree.path / name
        try:
            # An archive closes a file that it opened itself.
            source = path if isinstance(tree, DiskTree) else tree.open(name)
            archive = zipfile.ZipFile(source, metadata_encoding=encoding or "utf-8")
        except UnicodeDecodeError as error:
            raise InputError(
                f"The names in {path} are not {encoding or 'UTF-8'}. "
                "Unpack it, or name their encoding, as in --encoding cp437."
            ) from error
        except (OSError, ValueError, *ZIP_DAMAGE) as error:
            raise InputError(
                f"{path} is not a readable {path.suffix} file ({error}). Copy or save it again."
            ) from error
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError(f"{path} needs a password. Unpack it, and pass the folder.")
        members = {
            posixpath.normpath(spelled).lstrip("/"): member
            for member in archive.infolist()
            if not (spelled := member.filename.replace("\\", "/")).endswith("/")
        }
        return cls(path, archive, members, tree.stamp([name]))

    @cached_property
    def names(self) -> list[str]:
        return sorted(name for name in self.members if not any(map(_is_junk, name.split("/"))))

    def has(self, name: str) -> bool:
        return posixpath.normpath(name) in self.members

    def open(self, name: str) -> IO[bytes]:
        if not self.has(name):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.path / name)
        return self.archive.open(self.members[posixpath.normpath(name)])

    def size(self, name: str) -> int:
        return self.members[posixpath.normpath(name)].file_size if self.has(name) else 0

    def below(self, folder: str) -> "ZipTree":
        members = {
            name.removeprefix(f"{folder}/"): member
            for name, member in self.members.items()
            if name.startswith(f"{folder}/")
        }
        return replace(self, path=self.path / folder, members=members)

    def stamp(self, names: Iterable[str]) -> str:
        return hashlib.sha256(ascii((self.archive_stamp, *names)).encode()).hexdigest()


Tree = DiskTree | ZipTree


def inputs_in(tree: Tree) -> list[str]:
    return [name for name in tree.names if tree.medium.holds(name)]


def stamp_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        try:
            status = path.stat()
            facts = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except (OSError, ValueError):
            facts = None
        digest.update(ascii((str(path), facts)).encode())
    return digest.hexdigest()


def _is_junk(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _JUNK


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
    """Follow links, since splits are often made of them, but not round a loop."""
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_junk(entry.name):
                continue
            if entry.is_dir():
                yield from _walk(Path(entry), f"{prefix}{entry.name}/", above | {real})
            else:
                yield prefix + entry.name
