"""Time, memory and accuracy of a search on many signals, or on long ones.

    python -m benchmarks.signal_scale --examples 100000 --steps 128 --time 2m

Each signal is noise with three short bursts. Its class is the order of their pitches.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from itertools import permutations
from pathlib import Path

import numpy as np
import psutil

TESTED = 0.05


def bursts(count: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
    rng, orders = np.random.default_rng(0), np.array(list(permutations((0.5, 0.8, 1.2))))
    labels, signals = rng.integers(len(orders), size=count), np.empty((count, steps, 1), np.float32)
    places = np.arange(steps)
    for signal, label in zip(signals, labels, strict=True):
        middles = np.sort(rng.uniform(0.1, 0.9, 3))[:, None] * steps
        waves = np.sin(orders[label][:, None] * places + rng.uniform(0, 7, (3, 1)))
        shaped = waves * np.exp(-np.square((places - middles) / (1.2 * steps**0.5)))
        signal[:, 0] = 1.5 * shaped.sum(axis=0) + rng.normal(size=steps)
    return signals, labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--examples", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=128)
    parser.add_argument("--time", default="2m")
    options = parser.parse_args()
    count = options.examples
    x, y = bursts(count + max(80, round(TESTED * count)), options.steps)
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "bursts.npz")
        np.savez(data, x_train=x[:count], y_train=y[:count], x_test=x[count:], y_test=y[count:])
        command = [sys.executable, "-m", "nas_a3c", "search", "--json", "--time", options.time]
        command += ["--dataset", str(data), "--out", str(Path(folder, "run"))]
        started, peak = time.monotonic(), 0
        with tempfile.TemporaryFile() as output:
            search = psutil.Popen(command, stdout=output)
            while search.poll() is None:
                with suppress(psutil.Error):
                    peak = max([peak, *(each.memory_info().rss for each in search.children())])
                time.sleep(0.2)
            seconds, _ = time.monotonic() - started, output.seek(0)
            result = json.load(output)
    print(
        f"{result['best']['test_accuracy']:.1%} in {seconds:.0f} s, after "
        f"{result['trials']['trained']} children. A trainer took at most {peak / 1e9:.1f} GB."
    )


if __name__ == "__main__":
    main()
