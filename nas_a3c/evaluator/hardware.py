"""The cores, memory and GPUs that this process may really use, and how trainers share them."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import joblib
import psutil

from nas_a3c.datasets.cache import cache_folder
from nas_a3c.errors import InputError
from nas_a3c.evaluator.gpus import Gpu, find_gpus

DeviceKind = Literal["auto", "cpu", "gpu"]

TRAINER_BYTES = 2 * 2**30
COORDINATOR_BYTES = 2**30
MOST_CPU_TRAINERS = 16
KEPT_ON_A_GPU = 8
"""A GPU's trainer keeps this many networks compiled, as each takes it many seconds."""
RESIDENT_SHARE, RESIDENT_BYTES = 1 / 3, 2**30
"""Data may take this share of a trainer's GPU memory, or these bytes if that is unknown."""
COMPILED_BYTES = 2**30
_GPU_FIX = 'in the nas-a3c folder run: pip install ".[gpu]"'
NO_GPU = (
    "--device gpu found no GPU that TensorFlow can use. "
    f"Check that nvidia-smi lists one, and {_GPU_FIX}"
)
UNUSED_GPU = f"This machine has a GPU that TensorFlow cannot use. To train on it, {_GPU_FIX}"
MEMORY_ON_DEMAND = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
TRAINER_DEFAULTS = {"TF_ENABLE_ONEDNN_OPTS": "1"}
"""Where TensorFlow leaves oneDNN off, it speeds up training but can be very slow on one image.
So it is not for the coordinator, which measures latency as the model's users will find it."""
OWN_CGROUP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Placement:
    """One trainer's share of the machine."""

    threads: int
    gpu: Gpu | None = None
    sharers: int = 1
    """How many trainers share its GPU."""

    @property
    def resident_bytes(self) -> int:
        free = self.gpu.free_bytes if self.gpu else None
        return RESIDENT_BYTES if free is None else int(RESIDENT_SHARE * free / self.sharers)

    @property
    def kept_models(self) -> int:
        return KEPT_ON_A_GPU if self.gpu else 1

    def environment(self) -> dict[str, str]:
        """List the variables that must be set before TensorFlow is imported."""
        return {
            "CUDA_VISIBLE_DEVICES": self.gpu.identifier if self.gpu else "-1",
            "NAS_A3C_BFLOAT16": "1" if self.gpu and self.gpu.bfloat16 else "0",
            "JAX_PLATFORMS": "" if self.gpu else "cpu",
            "NAS_A3C_RESIDENT_BYTES": str(self.resident_bytes),
            "NAS_A3C_KEPT_MODELS": str(self.kept_models),
            "NAS_A3C_OWN_PROCESS": "1",
            **MEMORY_ON_DEMAND,
            "TF_NUM_INTRAOP_THREADS": str(self.threads),
            "TF_NUM_INTEROP_THREADS": str(min(2, self.threads)),
            "OMP_NUM_THREADS": str(self.threads),
            "OPENBLAS_NUM_THREADS": "1",
        }

    def defaults(self) -> dict[str, str]:
        """List further variables, which the user's own environment overrides."""
        if self.gpu is None:
            return TRAINER_DEFAULTS
        # TensorFlow has such a cache too. It has no bound, and misses designs in another order.
        return {
            "JAX_COMPILATION_CACHE_DIR": str(cache_folder() / "compiled"),
            "JAX_COMPILATION_CACHE_MAX_SIZE": str(COMPILED_BYTES),
        }


def usable_cores() -> int:
    cores = joblib.cpu_count()
    for folder in _cgroups("cpu"):
        match _limits(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                cores = min(cores, math.ceil(quota / period))
    return cores


def usable_memory() -> int:
    names = "memory.max", "memory.limit_in_bytes"
    limits = [each for folder in _cgroups("memory") for each in _limits(folder, *names)]
    return min([psutil.virtual_memory().available, *limits])


def place(workers: int | None, cores: int, memory: int, gpus: Sequence[Gpu]) -> list[Placement]:
    """Share the machine among trainers: one for each GPU, or for each core as memory allows.

    Trainers that share a GPU hold up each other's compiling, so only `workers` makes them share.
    """
    if not gpus:
        room = max(1, (memory - COORDINATOR_BYTES) // TRAINER_BYTES)
        count = workers or min(cores, room, MOST_CPU_TRAINERS)
        return [Placement(max(1, cores // count))] * count
    seats = [gpu for turn in range(workers or 1) for gpu in gpus if not (turn and gpu.is_exclusive)]
    sharers = Counter(seats := seats[:workers])
    return [Placement(max(1, cores // len(seats)), gpu, sharers[gpu]) for gpu in seats]


def place_here(workers: int | None, device: DeviceKind) -> list[Placement]:
    gpus = () if device == "cpu" else find_gpus()
    if device == "gpu" and not gpus:
        raise InputError(NO_GPU)
    return place(workers, usable_cores(), usable_memory(), gpus)


def leave_gpu_memory() -> None:
    """Make a framework that has yet to start in this process take GPU memory only on demand."""
    for name, value in MEMORY_ON_DEMAND.items():
        os.environ.setdefault(name, value)


def use_every_core() -> None:
    """Give this process all the cores, for a command that only runs a model on many inputs."""
    os.environ.update(TRAINER_DEFAULTS | dict(os.environ) | Placement(usable_cores()).environment())


def confine_this_process() -> None:
    """Keep a coordinator that has not imported TensorFlow yet on one thread, and off the GPUs."""
    find_gpus()
    os.environ.update(Placement(threads=1).environment())


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield this process's cgroup, v1 or v2, and each above it, as SLURM limits one far down."""
    for line in OWN_CGROUP.read_text().splitlines() if OWN_CGROUP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            yield from (CGROUPS / controllers / each for each in (own, *own.parents))


def _limits(folder: Path, *names: str) -> list[int]:
    """Read the limits in these files, skipping "max" and -1, which mean no limit."""
    words: list[str] = []
    for name in names:
        with suppress(OSError):
            words += (folder / name).read_text().split()
    return [int(word) for word in words if word.isdigit()]
