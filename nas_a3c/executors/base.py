"""What every executor promises."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from nas_a3c.errors import NasError
from nas_a3c.evaluator.jobs import Job
from nas_a3c.space.network import Network


class TrainerFault(NasError):  # noqa: N818
    """The trainer died or hung. It is replaced, and the job may well succeed next time."""


class JobError(NasError):
    """The job raised an exception, as on a full disk. The trainer lives on."""


@dataclass(frozen=True)
class TrainerSetup:
    data: Path
    cache_bytes: int
    stall_seconds: float
    """How long a trainer may give no sign of life."""
    runner: str = "nas_a3c.evaluator.runner:JobRunner"
    """The class that runs jobs. Tests name a lighter one."""


class Executor(Protocol):
    """Runs jobs on trainers. It is safe to call from many threads."""

    def capacity(self) -> int:
        """How many jobs can run at once, now."""

    def run(self, job: Job) -> Any:
        """Wait for a trainer and the result. Raises `TrainerFault`, `JobError` or `SearchOver`."""

    def concentrate(self, network: Network) -> None:
        """Only this network is left to train, so one trainer may have all the cores and memory."""

    def spread(self) -> None:
        """Many small jobs are coming, so share out again the cores that one trainer was given."""

    def close(self) -> None:
        """End every trainer at once. Calls to `run`, present and future, raise `SearchOver`."""
