"""Linux's limits on this process. A container sets them at the root, and SLURM far below it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

OWN, ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limits() -> Iterator[int]:
    for folder in _folders("memory"):
        yield from _numbers(folder / "memory.max", folder / "memory.limit_in_bytes")


def core_limits() -> Iterator[int]:
    for folder in _folders("cpu"):
        names = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
        match _numbers(*(folder / name for name in names)):
            case [quota, period]:
                yield math.ceil(quota / period)


def _folders(controller: str) -> Iterator[Path]:
    """Yield the folder of this process's group and of each above it, in cgroups v1 or v2."""
    for line in OWN.read_text().splitlines() if OWN.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            yield from (ROOT / controllers / each for each in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """Read the limits in these files, skipping "max" and -1, which mean no limit."""
    words: list[str] = []
    for file in files:
        with suppress(OSError):
            words += file.read_text().split()
    return [int(word) for word in words if word.isdigit()]
