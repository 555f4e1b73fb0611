"""The cores, memory and GPUs that this process may really use, and how trainers share them."""

import itertools
import os
import platform
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Literal

import joblib
import psutil

from nas_a3c.datasets.cache import cache_folder
from nas_a3c.errors import InputError

DeviceKind = Literal["auto", "cpu", "gpu"]

TRAINER_BYTES = 2 * 2**30
COORDINATOR_BYTES = 2**30
MOST_CPU_TRAINERS = 16
TRAINERS_PER_GPU = 6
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
_MEMORY_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Gpu:
    identifier: str
    """As CUDA_VISIBLE_DEVICES takes it."""
    bfloat16: bool


@dataclass(frozen=True)
class Placement:
    """One trainer's share of the machine."""

    threads: int
    gpu: Gpu | None = None

    def environment(self) -> dict[str, str]:
        """Set before TensorFlow is imported, as nothing can change these afterwards."""
        return {
            "CUDA_VISIBLE_DEVICES": self.gpu.identifier if self.gpu else "-1",
            "NAS_A3C_BFLOAT16": "1" if self.gpu and self.gpu.bfloat16 else "0",
            "JAX_PLATFORMS": "" if self.gpu else "cpu",
            **MEMORY_ON_DEMAND,
            "TF_NUM_INTRAOP_THREADS": str(self.threads),
            "TF_NUM_INTEROP_THREADS": str(min(2, self.threads)),
            "OMP_NUM_THREADS": str(self.threads),
            "OPENBLAS_NUM_THREADS": "1",
        }

    def defaults(self) -> dict[str, str]:
        """What the user's own environment overrides."""
        if self.gpu is None:
            return TRAINER_DEFAULTS
        # TensorFlow's cache does not tell cards or its own versions apart.
        versions = "".join(each.version for each in metadata.distributions(name="tensorflow"))
        name = re.sub(r"\W", "_", f"{platform.node()} {self.gpu.identifier} {versions}")
        folder = str(cache_folder() / "compiled" / name)
        return {
            "JAX_COMPILATION_CACHE_DIR": folder,
            "TF_XLA_FLAGS": f'--tf_xla_persistent_cache_directory="{folder}"',
        }


def usable_cores() -> int:
    """Allows for CPU affinity and a container's quota."""
    return joblib.cpu_count()


def usable_memory() -> int:
    limits = [psutil.virtual_memory().available]
    for file in map(Path, _MEMORY_LIMIT_FILES):
        if file.exists() and (text := file.read_text().strip()).isdigit():
            limits.append(int(text))
    return min(limits)


@cache
def find_gpus() -> tuple[Gpu, ...]:
    """Asks nvidia-smi, since asking TensorFlow would take memory on each of them."""

    def ask(*arguments: str) -> str:
        command = ["nvidia-smi", *arguments]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=20, check=True
        ).stdout

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    try:
        listing = ask("--query-gpu=index,uuid,compute_cap", "--format=csv,noheader")
        slices = re.findall(r"MIG-[\w/-]+", ask("-L")) if "MIG-" in (visible or "") else []
    except (OSError, subprocess.SubprocessError):
        return ()
    return parse_gpus(listing, visible, slices)


def parse_gpus(listing: str, visible: str | None, slices: Sequence[str] = ()) -> tuple[Gpu, ...]:
    """As CUDA reads `visible`: up to the first name of no device, and not at all if one repeats."""
    rows = [[cell.strip() for cell in line.split(",")] for line in listing.splitlines() if line]
    # bfloat16 has been fast since compute capability 8.
    fast = all(row[2][:1].isdigit() and float(row[2]) >= 8 for row in rows)
    if visible is None:
        return tuple(Gpu(row[1], fast) for row in rows)

    def exists(name: str) -> bool:
        if name.isdecimal():
            return int(name) < len(rows)
        if name.startswith("MIG-GPU-"):  # The older form, which nvidia-smi no longer lists.
            return exists(name.removeprefix("MIG-").partition("/")[0])
        known = [each for each in (*(row[1] for row in rows), *slices) if each.startswith(name)]
        return name.startswith(("GPU-", "MIG-")) and len(known) == 1

    names = list(itertools.takewhile(exists, map(str.strip, visible.split(","))))
    return tuple(Gpu(name, fast) for name in names) if len(set(names)) == len(names) else ()


def place(workers: int | None, cores: int, memory: int, gpus: Sequence[Gpu]) -> list[Placement]:
    """By default one trainer for each core, as far as memory allows.

    Several share each GPU, so that some compile while others train.
    """
    room = max(1, (memory - COORDINATOR_BYTES) // TRAINER_BYTES)
    count = workers or min(cores, room, MOST_CPU_TRAINERS)
    if gpus and not workers:
        count = len(gpus) * max(1, min(TRAINERS_PER_GPU, min(cores, room) // 2 // len(gpus)))
    threads = max(1, cores // count)
    return [Placement(threads, gpus[n % len(gpus)] if gpus else None) for n in range(count)]


def place_here(workers: int | None, device: DeviceKind) -> list[Placement]:
    gpus = () if device == "cpu" else find_gpus()
    if device == "gpu" and not gpus:
        raise InputError(NO_GPU)
    return place(workers, usable_cores(), usable_memory(), gpus)


def leave_gpu_memory() -> None:
    """In a user's own process, a framework that has yet to start is to take only what it needs."""
    for name, value in MEMORY_ON_DEMAND.items():
        os.environ.setdefault(name, value)


def use_every_core() -> None:
    """For a command that only runs a model, on many inputs."""
    os.environ.update(TRAINER_DEFAULTS | dict(os.environ) | Placement(usable_cores()).environment())


def confine_this_process() -> None:
    """Keep a coordinator that has not imported TensorFlow yet on one thread, and off the GPUs."""
    find_gpus()
    os.environ.update(Placement(threads=1).environment())
