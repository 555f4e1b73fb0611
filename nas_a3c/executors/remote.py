"""What a search keeps on a Dask worker: a copy of the data, and a trainer process.

Dask cannot stop a thread that hangs, so a task only drives the same process as a local search.
"""

import shutil
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from nas_a3c.evaluator import hardware
from nas_a3c.evaluator.jobs import Job
from nas_a3c.executors.base import TrainerFault, TrainerSetup
from nas_a3c.executors.process import TrainerProcess

_leases: dict[str, "_Lease"] = {}


class _Lease:
    def __init__(self, parent: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="nas-a3c-", dir=parent))
        self.renewed = time.monotonic()
        self.trainer: TrainerProcess | None = None


def establish(token: str, lease_seconds: float, dask_worker: Any) -> None:
    """Start a lease. Its data and trainer are removed unless the coordinator keeps renewing it."""
    remove(token)
    lease = _leases[token] = _Lease(dask_worker.local_directory)

    def expire() -> None:
        while _leases.get(token) is lease:
            if time.monotonic() - lease.renewed > lease_seconds:
                remove(token)
            time.sleep(0.5)

    threading.Thread(target=expire, daemon=True).start()


def renew(token: str) -> bool:
    if lease := _leases.get(token):
        lease.renewed = time.monotonic()
    return lease is not None


def receive(token: str, name: str, chunk: bytes) -> None:
    renew(token)
    with (_leases[token].folder / name).open("ab") as file:
        file.write(chunk)


def start_trainer(
    token: str, setup: TrainerSetup, device: hardware.DeviceKind, dask_worker: Any
) -> None:
    lease = _leases[token]
    placement = replace(hardware.place_here(1, device)[0], threads=dask_worker.state.nthreads)
    lease.trainer = TrainerProcess(replace(setup, data=lease.folder), placement)


def run(token: str, job: Job) -> Any:
    lease = _leases.get(token)
    if lease is None or lease.trainer is None:
        raise TrainerFault("The worker had lost touch with the search.")
    return lease.trainer.run(job)


def remove(token: str) -> None:
    if lease := _leases.pop(token, None):
        if lease.trainer:
            lease.trainer.close()
        shutil.rmtree(lease.folder, ignore_errors=True)
