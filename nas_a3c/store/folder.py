"""A run's folder: the names of its files, and the lock that a search holds on it."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from filelock import SoftFileLease, Timeout

from nas_a3c import locks
from nas_a3c.errors import InputError
from nas_a3c.store import disk
from nas_a3c.text import command

RUNS = Path("runs")
DATABASE = "search.db"

LOCK_SECONDS = 1.0
"""`is_searching` takes the lock for an instant, which must not turn a search away."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def find(cls, path: Path | str | None = None) -> Self:
        """Find an existing run: by default, the one under ./runs that was written to last."""
        if path is None:
            runs = [cls(database.parent) for database in RUNS.glob(f"*/{DATABASE}")]
            if not runs:
                raise InputError(
                    f"There is no run under {RUNS.resolve()}. "
                    "Give a run's folder, or start one with: nas-a3c search"
                )
            return max(runs, key=lambda run: (run._written_at(), run.path))
        path = Path(path).expanduser()
        run = cls(path.parent if path.name == DATABASE and path.is_file() else path)
        if not run.database.is_file():
            problem = f"holds no {DATABASE}" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}. Give the folder that a search wrote to.")
        return run

    @classmethod
    def new(cls, name: str) -> Self:
        """Make an empty folder under ./runs, named for the data and the moment."""
        plain = "".join(c if c.isalnum() else "-" for c in name).strip("-")[:40] or "run"
        stem = f"{plain}-{datetime.now():%Y%m%d-%H%M%S}"
        with disk.writing(RUNS):
            RUNS.mkdir(exist_ok=True)
            for number in itertools.count(1):
                with suppress(FileExistsError):
                    (path := RUNS / (stem if number == 1 else f"{stem}-{number}")).mkdir()
                    break
        return cls(path)

    @property
    def database(self) -> Path:
        return self.path / DATABASE

    @property
    def model(self) -> Path:
        return self.path / "best.keras"

    @property
    def parent(self) -> Path:
        """The run's copy of the user's model that it carves."""
        return self.path / "parent.keras"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def log(self) -> Path:
        return self.path / "search.log"

    @property
    def weights(self) -> Path:
        return self.path / "weights"

    def require_free(self) -> None:
        """Refuse a folder in which a new run would overwrite anything."""
        if self.database.exists():
            raise InputError(
                f"{self.path} already holds a search. Go on with it "
                f"({command('resume', self.path)}), or choose another --out."
            )
        if file := next((path for path in (self.path, *self.path.parents) if path.is_file()), None):
            raise InputError(f"--out needs a folder, and {file} is a file.")
        for taken in (self.model, self.parent, self.report, self.weights):
            if taken.exists():
                raise InputError(f"{taken} would be overwritten. Choose another --out.")

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep other searches out. The lock is freed if this process dies."""
        with disk.writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            lock = locks.lock_at(self._lock_file, thread_local=False)
            lapse = locks.LEASE_SECONDS if isinstance(lock, SoftFileLease) else 0
            try:
                lock.acquire(timeout=LOCK_SECONDS + 1.25 * lapse)
            except Timeout:
                raise InputError(
                    f"Another search is using {self.path}. Wait for it to end, or stop it."
                ) from None
        try:
            yield
        finally:
            lock.release()

    def is_searching(self) -> bool:
        if not self._lock_file.exists():
            return False
        try:
            with (lock := locks.lock_at(self._lock_file, timeout=0)):
                return False
        except Timeout:
            is_lease = isinstance(lock, SoftFileLease)
            return (
                not is_lease or time.time() - self._lock_file.stat().st_mtime < locks.LEASE_SECONDS
            )
        except OSError:  # A read-only folder cannot be asked.
            return False

    @property
    def _lock_file(self) -> Path:
        return self.path / "search.lock"

    def _written_at(self) -> float:
        # A running search writes to the log, and only now and then to the database itself.
        with suppress(FileNotFoundError):
            if (log := Path(f"{self.database}-wal").stat()).st_size:
                return log.st_mtime
        return self.database.stat().st_mtime
