"""Every measurement of the GPU path, in about half an hour and two minutes for each signal task.

    KERAS_BACKEND=jax python -m benchmarks.gpu [SIGNAL_TASK...]
    python -m benchmarks.gpu --device cpu --dataset digits --times 1m --steps 20

First come the prices of compiling and of a step, under XLA's settings that may shorten compiling.
Then the search and `--strategy none` run for each time, and the search on each signal task. The
busy share is the time in which any trainer was taking steps, out of all after start-up.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.suite import score_of
from nas_a3c.store import RunFolder, Store

FLAGS = (
    "--xla_gpu_autotune_level=0",
    "--xla_gpu_enable_triton_gemm=false",
    "--xla_gpu_experimental_enable_fusion_autotuner=false",
)
WAYS = {
    "As it is": {},
    **{flag: {"XLA_FLAGS": flag} for flag in FLAGS},
    "All three": {"XLA_FLAGS": " ".join(FLAGS)},
    "Uncompiled, on JAX": {"JAX_DISABLE_JIT": "1"},
}


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """The length of their union."""
    total = reached = 0.0
    for start, stop in sorted(spans):
        total, reached = total + max(0.0, stop - max(start, reached)), max(reached, stop)
    return total


def prices(way: dict[str, str], options: list[str]) -> str:
    """With an empty cache. A version of XLA that does not know a flag ends the process."""
    command = [sys.executable, "-m", "benchmarks.evaluator", *options]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | way | {"JAX_COMPILATION_CACHE_DIR": cache}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return done.stdout + (f"Failed: {done.stderr[-300:]}" if done.returncode else "")


def measure(options: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "nas_a3c", "search", "--json", "--out", folder]
        result = json.loads(subprocess.check_output([*command, *options]))
        with Store.open(RunFolder(Path(folder)).database) as store:
            evaluations, progress = store.evaluations(), store.progress()
    ends = [(each.elapsed - each.timing.validating, each.timing.training) for each in evaluations]
    busy, best = covered((end - seconds, end) for end, seconds in ends), result["best"]
    return (
        f"| {' '.join(options)} | {result['device']} | {score_of(result):.1%} "
        f"| {result['trials']['trained']} | {best['flops'] / 1e6:,.0f} | {best['images_seen']:,} "
        f"| {busy / (progress.seconds - progress.startup_seconds):.0%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("signals", nargs="*")
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--times", nargs="+", default=["2m", "10m"])
    parser.add_argument("--steps", default="200")
    asked = parser.parse_args()
    device, data = f"--device={asked.device}", f"--dataset={asked.dataset}"
    for name, way in WAYS.items():
        print(name, prices(way, [device, data, f"--steps={asked.steps}"]), sep="\n", flush=True)
    runs = [
        [data, f"--time={time}", f"--strategy={strategy}"]
        for time in asked.times
        for strategy in ("actor-critic", "none")
    ]
    print("| Run | Device | Test score | Children | MFLOP | Inputs seen | Busy |")
    print("| --- " * 7 + "|")
    for options in (
        *runs,
        *([f"--dataset={e}", f"--time={asked.times[0]}"] for e in asked.signals),
    ):
        print(measure([*options, device]), flush=True)


if __name__ == "__main__":
    main()
