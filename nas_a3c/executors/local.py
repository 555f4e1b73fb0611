"""A pool of trainer processes on this machine. It opens no network port."""

import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from nas_a3c.errors import SearchOver
from nas_a3c.evaluator.gpus import Gpu
from nas_a3c.evaluator.hardware import Placement, usable_cores
from nas_a3c.evaluator.jobs import Job, Probe, Train
from nas_a3c.evaluator.spec import Training
from nas_a3c.executors.base import TrainerSetup
from nas_a3c.executors.process import START_SECONDS, TrainerProcess, environment_of
from nas_a3c.space.network import Network

_TRY_A_STEP = "from nas_a3c.evaluator.calibration import calibrate; assert calibrate(False).gpu"


class LocalExecutor:
    def __init__(self, setup: TrainerSetup, placements: Sequence[Placement]) -> None:
        self._setup = setup
        self._changed = threading.Condition()
        self._closed = False
        self._trainers: list[TrainerProcess] = []
        self._holds: dict[TrainerProcess, list[str]] = {}
        """The networks that each trainer has compiled, the latest last."""
        self._apart: list[Placement] = []
        """The trainers that one with all the cores has replaced."""
        self.restart(placements)

    def capacity(self) -> int:
        return len(self._trainers)

    @property
    def uses_gpus(self) -> bool:
        return self._trainers[0].placement.gpu is not None

    def run(self, job: Job) -> Any:
        network = compiled_for(job)
        with self._changed:
            self._changed.wait_for(lambda: self._idle)
            idle = self._idle
            busy = [each.placement.gpu for each in self._trainers if each not in idle]
            # On the least busy GPU, the one that has this network compiled. Else the latest, so
            # that an episode tends to get back the trainer that holds its features.
            trainer = min(
                reversed(idle),
                key=lambda each: (
                    busy.count(each.placement.gpu),
                    bool(network) and network not in self._holds[each],
                ),
            )
            idle.remove(trainer)
            if network:
                others = [each for each in self._holds[trainer] if each != network]
                self._holds[trainer] = [*others, network][-trainer.placement.kept_models :]
        try:
            return trainer.run(job)
        finally:
            with self._changed:
                idle.append(trainer)
                self._changed.notify()

    def concentrate(self, network: Network) -> None:
        first = self._trainers[0].placement
        if first.gpu is None:
            if first.threads < usable_cores():
                self._apart = [each.placement for each in self._trainers]
                self.restart([replace(first, threads=usable_cores())])
            return
        with self._changed:
            kept = max(self._trainers, key=lambda e: repr(network.sections()) in self._holds[e])
            for trainer in set(self._trainers) - {kept}:
                trainer.close()
            self._trainers, self._idle = [kept], [kept]

    def spread(self) -> None:
        if len(self._apart) > len(self._trainers):
            self.restart(self._apart)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for trainer in self._trainers:
                trainer.close()

    def restart(self, placements: Sequence[Placement]) -> None:
        with self._changed:
            if self._closed:
                raise SearchOver
            for trainer in self._trainers:
                trainer.close()
            self._trainers = [TrainerProcess(self._setup, placement) for placement in placements]
            self._idle, self._holds = list(self._trainers), {each: [] for each in self._trainers}


def compiled_for(job: Job) -> str | None:
    """Name the network that a trainer compiles for the job."""
    if isinstance(job, Train) and isinstance(job.spec.method, Training):
        return repr(job.spec.network.sections())
    return repr(job.network.sections()) if isinstance(job, Probe) else None


@cache
def gpu_works(gpu: Gpu) -> bool:
    """Try a training step on the GPU in a new process, before there are any trainers."""
    command, env = [sys.executable, "-P", "-c", _TRY_A_STEP], environment_of(Placement(1, gpu))
    try:
        subprocess.run(command, env=env, capture_output=True, timeout=START_SECONDS, check=True)
    except subprocess.SubprocessError:
        return False
    return True
