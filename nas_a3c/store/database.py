"""One SQLite file: opening it safely, transactions, and errors in plain words."""

import json
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from nas_a3c.errors import InputError, NasError
from nas_a3c.store import disk, schema

BUSY_SECONDS = 60.0
CLOSE_SECONDS = 1.0
"""Closing waits this long for readers to leave. It is short, because Ctrl-C waits for it."""

_SIDE_FILES = ("-wal", "-journal")


class Database:
    """A single connection that threads take turns on."""

    def __init__(self, path: Path, *, write: bool, name: Path | None = None) -> None:
        """Connect to `path` as it is. `name` is the file that errors speak of, if another."""
        self._path = path
        self._name = name or path
        self._write = write
        self._lock = threading.RLock()
        self._current: sa.Connection | None = None
        self._closed = False
        self._cleanup = ExitStack()
        self._engine = sa.create_engine(
            "sqlite://",
            creator=partial(_connect, path, write=write),
            poolclass=sa.StaticPool,
            json_serializer=partial(json.dumps, default=_plain),
        )
        sa.event.listen(self._engine, "handle_error", _keep_connection)

    @classmethod
    def open(cls, path: Path, *, write: bool) -> Self:
        """Open an existing file in the current format. Nothing is written before it is checked."""
        if not path.is_file():
            raise InputError(f"{path} does not exist. Give the folder of a search.")
        with _explained(path), ExitStack() as scratch:
            try:
                readable, revision = path, _inspect(path, path, thorough=write)
            except sqlite3.OperationalError as error:
                if _code(error) not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                    raise
                # A killed search left a journal, and replaying it means writing.
                readable = _copy(path, scratch)
                revision = _inspect(readable, path, thorough=write, write=True)
            outdated = revision != schema.REVISION
            if outdated and not write:
                readable = _copy(readable, scratch)
            if outdated:
                with closing(cls(path if write else readable, write=True, name=path)) as old:
                    old.upgrade()
            database = cls(path if write else readable, write=write, name=path)
            if write:
                database._start_writing()
            else:
                database._cleanup = scratch.pop_all()
            return database

    def upgrade(self) -> None:
        from nas_a3c.store import migrations

        with self.transaction() as connection:
            migrations.upgrade(connection)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Write all or nothing, or read one moment's view. Transactions may be nested."""
        with self._lock:
            if self._closed:
                raise NasError(f"{self._name} has been closed.")
            if self._current is not None:
                yield self._current
                return
            with _explained(self._name), self._engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if self._write else "BEGIN")
                self._current = connection
                try:
                    yield connection
                finally:
                    self._current = None

    def close(self) -> None:
        with self._lock, self._cleanup:
            if self._closed:
                return
            self._closed = True
            self._engine.dispose()
            if self._write:
                # Whatever stops this, the rows are safe in the log, and the next open finds them.
                with suppress(sqlite3.Error):
                    _fold_log(self._path)

    def _start_writing(self) -> None:
        journal = "DELETE" if disk.is_on_network(self._path) else "WAL"
        with closing(_connect(self._path, write=True)) as connection:
            connection.execute(f"PRAGMA journal_mode = {journal}")
            # Meet a read-only file now, not after the first child has trained.
            connection.executescript("BEGIN IMMEDIATE; UPDATE progress SET id = id; ROLLBACK")


def _connect(path: Path, *, write: bool) -> sqlite3.Connection:
    # An empty authority, so that a Windows network path is not taken for a host.
    location = path.resolve().as_uri().removeprefix("file:")
    location = location if location.startswith("///") else f"//{location}"
    connection = sqlite3.connect(
        f"file:{location}?mode={'rw' if write else 'ro'}",
        uri=True,
        timeout=BUSY_SECONDS,
        isolation_level=None,  # `transaction` says BEGIN itself; sqlite3 would not before a read.
        check_same_thread=False,
    )
    connection.execute("PRAGMA foreign_keys = ON")
    return connection


def _keep_connection(context: sa.engine.ExceptionContext) -> None:
    """On Ctrl-C, roll back as for any error.

    SQLAlchemy would drop the connection instead, and SQLite would keep its lock for as long as
    the traceback holds the interrupted cursor.
    """
    context.is_disconnect = False


def _inspect(path: Path, name: Path, *, thorough: bool, write: bool = False) -> str:
    """Return the file's revision, and refuse a file that this version cannot use."""
    with closing(_connect(path, write=write)) as connection:
        tables = {table for (table,) in connection.execute("SELECT name FROM sqlite_master")}
        if "alembic_version" not in tables:
            raise _damaged(name, "it holds no search")
        (revision,) = connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()
        if revision is None or (revision == schema.REVISION and "run" not in tables):
            raise _damaged(name, "it holds no search")
        if revision != schema.REVISION:
            from nas_a3c.store import migrations

            if revision not in migrations.known_revisions():
                raise InputError(
                    f"{name} was written by a newer version of nas-a3c (format {revision!r}; this "
                    f"one knows up to {schema.REVISION!r}). Upgrade nas-a3c. The file is untouched."
                )
        if thorough and connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise _damaged(name, "it fails SQLite's integrity check")
        return revision


def _copy(path: Path, scratch: ExitStack) -> Path:
    """Make a private copy to repair or upgrade, so that a reader never changes a run."""
    copy = Path(scratch.enter_context(tempfile.TemporaryDirectory())) / path.name
    for suffix in ("", *_SIDE_FILES):
        source = Path(f"{path}{suffix}")
        try:
            if source.exists():
                shutil.copyfile(source, f"{copy}{suffix}")
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error.strerror}.") from error
    return copy


def _fold_log(path: Path) -> None:
    """Leave one self-contained file, which opens even in a read-only folder."""
    deadline = time.monotonic() + CLOSE_SECONDS
    with closing(_connect(path, write=True)) as connection:
        connection.execute("PRAGMA busy_timeout = 0")
        while True:
            # With a reader still connected the mode cannot change, but the rows can be moved.
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            try:
                connection.execute("PRAGMA journal_mode = DELETE")
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)


def _plain(value: Any) -> Any:
    """Convert NumPy's values and paths, which `json` does not know."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _code(error: BaseException | None) -> int:
    """SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _damaged(path: Path, sign: str) -> InputError:
    return InputError(
        f"{path} is damaged: {sign}. The file is untouched. "
        "Restore it from a copy, or start a new search in another folder."
    )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, sa.exc.DBAPIError) as error:
        cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
        match _code(cause):
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                raise _damaged(path, str(cause)) from error
            case sqlite3.SQLITE_ERROR if str(cause).startswith("no such"):
                raise _damaged(path, str(cause)) from error
            case sqlite3.SQLITE_FULL:
                raise disk.disk_full(path) from error
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                raise disk.read_only(path) from error
            case sqlite3.SQLITE_IOERR:
                raise NasError(
                    f"The disk failed while using {path} ({cause}). "
                    "Check that it is not full, over its quota or disconnected."
                ) from error
            case sqlite3.SQLITE_BUSY:
                raise NasError(
                    f"Another program has kept {path} locked for {BUSY_SECONDS:.0f} s. "
                    "End its transaction and try again."
                ) from error
        raise
