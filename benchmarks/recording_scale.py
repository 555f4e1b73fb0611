"""Time and private memory for few recordings and for many, and for a short sound and a long one.

    python -m benchmarks.recording_scale MODEL

MODEL is a file that was trained on sounds. All recordings are noise, and the cache begins empty.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import soundfile

RATE = 16_000


def write(file: Path, seconds: int, rng: np.random.Generator) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(file, "w", RATE, 1) as sound:
        for _ in range(seconds):
            sound.write(rng.normal(0, 0.02, RATE))


def measure(what: str, cache: Path, *arguments: object) -> None:
    command = [sys.executable, "-m", "nas_a3c", *map(str, arguments)]
    environment, started = os.environ | {"NAS_A3C_CACHE": str(cache)}, time.monotonic()
    process, peak = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - memory.shared)  # The cache's files are mapped, and shared.
        time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{what} failed")
    print(f"| {what} | {time.monotonic() - started:.1f} s | {peak / 1e6:.0f} MB |")


def main() -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (500, 5_000):
            for number in range(count):
                write(folder / str(count) / "ab"[number % 2] / f"{number}.wav", 1, rng)
            measure(f"inspect, {count:,} clips", folder / "cache", "inspect", folder / str(count))
        for minutes in (1, 60):
            write(file := folder / f"{minutes}.wav", 60 * minutes, rng)
            measure(f"predict, {minutes} min", folder / "cache", "predict", sys.argv[1], file)


if __name__ == "__main__":
    main()
