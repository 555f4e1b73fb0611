"""Time and peak memory for few recordings and for many, and for a short sound and a long one.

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
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{what} failed")
    print(f"| {what} | {time.monotonic() - started:.1f} s | {usage.ru_maxrss / 1024:.0f} MB |")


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
