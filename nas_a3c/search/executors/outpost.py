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

from nas_a3c.evaluator import devices
from nas_a3c.evaluator.jobs import Job
from nas_a3c.search.executors.base import TrainerFault, TrainerSetup
from nas_a3c.search.executors.process import TrainerProcess

_outposts: dict[str, "_Outpost"] = {}


class _Outpost:
    def __init__(self, parent: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="nas-a3c-", dir=parent))
        self.renewed = time.monotonic()
        self.trainer: TrainerProcess | None = None


def establish(token: str, lease_seconds: float, dask_worker: Any) -> None:
    """The outpost is removed when its lease is not renewed, as after the coordinator is killed."""
    remove(token)
    outpost = _outposts[token] = _Outpost(dask_worker.local_directory)

    def expire() -> None:
        while _outposts.get(token) is outpost:
            if time.monotonic() - outpost.renewed > lease_seconds:
                remove(token)
            time.sleep(0.5)

    threading.Thread(target=expire, daemon=True).start()


def renew(token: str) -> bool:
    if outpost := _outposts.get(token):
        outpost.renewed = time.monotonic()
    return outpost is not None


def receive(token: str, name: str, chunk: bytes) -> None:
    renew(token)
    with (_outposts[token].folder / name).open("ab") as file:
        file.write(chunk)


def start_trainer(
    token: str, setup: TrainerSetup, device: devices.Device, dask_worker: Any
) -> None:
    outpost = _outposts[token]
    gpu = devices.place_here(1, device)[0].gpu
    placement = devices.Placement(dask_worker.state.nthreads, gpu)
    outpost.trainer = TrainerProcess(replace(setup, data=outpost.folder), placement)


def run(token: str, job: Job) -> Any:
    outpost = _outposts.get(token)
    if outpost is None or outpost.trainer is None:
        raise TrainerFault("The worker had lost touch with the search.")
    return outpost.trainer.run(job)


def remove(token: str) -> None:
    if outpost := _outposts.pop(token, None):
        if outpost.trainer:
            outpost.trainer.close()
        shutil.rmtree(outpost.folder, ignore_errors=True)
