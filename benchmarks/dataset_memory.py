"""Private memory needed to load, and then to read, 50,000 and 500,000 images of 64 x 64.

    python benchmarks/dataset_memory.py [COUNT ...]

The larger size needs 13 GB of free space in the temporary folder. Mapped pixels are not counted:
every process shares those pages, and the system takes them back when it needs to.
"""

import multiprocessing
import os
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from nas_a3c.datasets import Dataset, DataSettings, load

SHAPE = (64, 64, 3)


def private_megabytes() -> float:
    memory = psutil.Process().memory_info()
    if sys.platform == "linux":
        return (memory.rss - memory.shared) / 1e6
    return getattr(memory, "private", memory.rss) / 1e6


def different_images(count: int) -> np.ndarray:
    """Overlapping windows on one short run of noise, so that the source takes no memory."""
    pixels = int(np.prod(SHAPE))
    noise = np.random.default_rng(0).integers(0, 256, count + pixels - 1, np.uint8)
    return np.lib.stride_tricks.sliding_window_view(noise, pixels).reshape(count, *SHAPE)


def decode(count: int) -> tuple[Path, float, float, float]:
    """The cached folder, the seconds it took, and private memory at the peak and afterwards."""
    samples, finished = [], threading.Event()

    def watch() -> None:
        while not finished.wait(0.005):
            samples.append(private_megabytes())

    threading.Thread(target=watch, daemon=True).start()
    started = time.monotonic()
    source = different_images(count), np.arange(count) % 10
    dataset = load(source, DataSettings(), default_side=lambda count: 64)
    finished.set()
    return dataset.folder, time.monotonic() - started, max(samples), private_megabytes()


def read_everything(folder: Path) -> float:
    """Private memory after one epoch, as a trainer would read it."""
    train = Dataset.open(folder).train
    for start in range(0, len(train), 256):
        train.images[start : start + 256].max()
        train.labels[start : start + 256].max()
    return private_megabytes()


def main() -> None:
    print("| Images | Loading, s | Peak while loading, MB | After loading, MB | A reader, MB |")
    print("| --- | --- | --- | --- | --- |")
    for count in map(int, sys.argv[1:] or (50_000, 500_000)):
        with tempfile.TemporaryDirectory() as cache:
            os.environ["NAS_A3C_CACHE"] = cache
            spawn = multiprocessing.get_context("spawn")
            with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh_process:
                folder, *loading = fresh_process.submit(decode, count).result()
                reading = fresh_process.submit(read_everything, folder).result()
        figures = " | ".join(f"{figure:.0f}" for figure in (*loading, reading))
        print(f"| {count:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
