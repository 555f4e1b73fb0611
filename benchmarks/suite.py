"""Test accuracy on a suite of unlike tasks: a few minutes each on one core, side by side.

    python -m benchmarks.suite TASK... --only nas-a3c none [--seeds 0 1] [--earlier CHECKOUT]

A task is whatever `--dataset` takes. Each run is pinned to a core, and as many run at once as this
process has cores. Results are kept, so the same command goes on where it stopped; delete a
contender's folder to measure it anew. The contender `earlier` is run from another checkout.
Any other option, written as in `--max-ram=16KB`, goes to every search.
"""

import argparse
import atexit
import json
import math
import os
import platform
import queue
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import combinations, product
from pathlib import Path
from statistics import fmean, geometric_mean, median

import numpy as np

from benchmarks.policy.tasks import FOLDS, fold_of, weights_without
from benchmarks.seeds import RESULTS
from nas_a3c.backbones.catalogue import BACKBONES

CONTENDERS = {
    "nas-a3c": [],
    "none": ["--strategy", "none"],
    "alike": ["--strategy", "none"],
    "random": ["--strategy", "random"],
    "earlier": [],
    "from-nothing": ["--pretrained", "none"],
    "held-out": [],
}
"""`held-out` searches with the policy that was trained without the task's family."""
PEERS = {f"frozen-{name}": ["--backbone", name] for name in BACKBONES}
"""Run by `frozen_peer.py`, in place of a search."""
AEON = ("minirocket", "multirocket-hydra", "quant", "pls")
"""Run by `aeon_peer.py`, with the Python that `--aeon` names."""
TIMM = "timm-finetune"
"""Run by `timm_peer.py`, which trains with the Python that `--timm` names."""
BAD_INPUT = 2


@dataclass(frozen=True)
class Run:
    task: str
    contender: str
    seed: int
    results: Path
    extra: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        return self.results / self.contender / f"{Path(self.task).stem}-{self.seed}"

    @property
    def file(self) -> Path:
        return self.folder.with_suffix(".json")

    def limited(self, share: float) -> "Run":
        """To a share of the FLOPs that `none` took with no limit, which must have been measured."""
        flops = replace(self, contender="none", seed=0).result()["best"]["flops"]
        extra = (*self.extra, f"--max-flops={round(share * flops)}")
        return replace(self, results=Path(f"{self.results}-flops-{share}"), extra=extra)

    def measure(self, limit: str, checkout: Path, pythons: dict[str, str], core: int) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        options = ["--dataset", self.task, "--time", limit, "--seed", self.seed]
        python = pythons["aeon"] if self.contender in AEON else sys.executable
        if self.contender in PEERS:
            program = ["benchmarks.frozen_peer", *PEERS[self.contender], *self.extra]
        elif self.contender == TIMM:
            program = ["benchmarks.timm_peer", "--timm", pythons["timm"]]
        elif self.contender in AEON:
            program = ["benchmarks.aeon_peer", "--classifier", self.contender, *self.extra]
        else:
            module = "benchmarks.alike_peer" if self.contender == "alike" else "nas_a3c"
            program = [module, "search", "--json", "--out", self.folder]
            program += [*CONTENDERS[self.contender], *self.extra]
            if self.task.endswith(".npz") and "group_train" in np.load(self.task):
                program += ["--group", "group"]
        command = ["taskset", "-c", core, python, "-P", "-m", *program, *options]
        environment, started = os.environ | {"PYTHONPATH": str(checkout)}, time.monotonic()
        done = subprocess.run(list(map(str, command)), env=environment, capture_output=True)
        if done.returncode not in (0, BAD_INPUT):
            raise RuntimeError(f"{self.folder} failed: {done.stderr.decode()}")
        result = {"refused": done.stderr.decode()} if done.returncode else json.loads(done.stdout)
        self.file.write_text(json.dumps(result | {"wall_seconds": time.monotonic() - started}))

    def result(self) -> dict:
        return json.loads(self.file.read_text())


def score_of(result: dict) -> float:
    """On the test split, by the run's own metric. Under limits it is the int8 file's."""
    if small := result["best"].get("int8"):
        return small["test_score"]
    if "test_rmse" in result["best"]:
        return 1 - result["best"]["test_rmse"]  # So its error is the RMSE.
    return result["best"][f"test_{result['metric']}"]


@dataclass(frozen=True)
class Error:
    """A contender's on one task, as a mean over the seeds."""

    rate: float
    images: int
    flops: float
    children: float

    def excess(self, other: "Error") -> float:
        """In standard errors of the test sample. Seeds share it, so they do not narrow that."""
        variance = sum(abs(each.rate * (1 - each.rate)) / each.images for each in (self, other))
        return (self.rate - other.rate) / math.sqrt(variance + 1e-12)


def report(runs: list[Run], tasks: list[str], contenders: list[str]) -> None:
    errors: dict[str, dict[str, Error]] = {name: {} for name in contenders}
    print("| Task |", " | ".join(contenders), "|\n|" + " --- |" * (1 + len(contenders)))
    for task in tasks:
        cells, stem = [], Path(task).stem
        for name in contenders:
            results = [run.result() for run in runs if (run.task, run.contender) == (task, name)]
            if any("refused" in each for each in results):
                cells.append("refused")
                continue
            scores = list(map(score_of, results))
            errors[name][stem] = Error(
                1 - fmean(scores),
                results[0]["images"]["test"],
                fmean(each["best"].get("flops", math.nan) for each in results),
                fmean(each.get("trials", {}).get("trained", 0) for each in results),
            )
            is_amount = "test_rmse" in results[0]["best"]
            cells.append(
                ", ".join(f"RMSE {1 - e:.3f}" if is_amount else f"{e:.1%}" for e in scores)
            )
        print(f"| {stem} |", " | ".join(cells), "|")
    for (name, ours), (rival, theirs) in combinations(errors.items(), 2):
        if shared := ours.keys() & theirs.keys():
            ratio, eased = (
                geometric_mean((ours[t].rate + more) / (theirs[t].rate + more) for t in shared)
                for more in (1e-9, 0.01)
            )
            flops = math.exp(fmean(math.log(ours[t].flops / theirs[t].flops) for t in shared))
            excess, worst = max((ours[task].excess(theirs[task]), task) for task in shared)
            print(
                f"Error of {name} over {rival}, on {len(shared)} tasks: {ratio:.3f}, or "
                f"{eased:.3f} with a point added to each. FLOPs: {flops:.2f}. "
                f"At worst, on {worst}: {excess:+.1f} standard errors."
            )
    for name, own in errors.items():
        mean, children = 1 - fmean(e.rate for e in own.values()), [e.children for e in own.values()]
        print(
            f"{name}: a mean score of {mean:.2%}, and a median of {median(children):.0f} children."
        )
    print(f"The longest run took {max(run.result()['wall_seconds'] for run in runs):.0f} s.")


def with_policy(fold: int) -> Path:
    """A copy of the package whose shipped weights are that fold's."""
    checkout = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, checkout)
    package = shutil.copytree(Path(__file__).parents[1] / "nas_a3c", checkout / "nas_a3c")
    shutil.copy(weights_without(fold), package / "searchers" / "branch_policy.npz")
    return checkout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+")
    names = [*CONTENDERS, *PEERS, *AEON, TIMM]
    parser.add_argument("--only", nargs="+", choices=names, default=["nas-a3c", "none"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--time", default="4m")
    parser.add_argument("--earlier", type=Path, help="A checkout of an earlier release.")
    parser.add_argument("--aeon", default=sys.executable, help="A Python that has aeon and torch.")
    parser.add_argument("--timm", default=sys.executable, help="A Python that has timm.")
    parser.add_argument("--flops", type=float, help="Limit each task to this share of none's.")
    options, extra = parser.parse_known_args()
    if "earlier" in options.only and not options.earlier:
        parser.error("give the earlier release's checkout with --earlier")
    results = RESULTS / "suite" / f"{platform.node()}-{options.time}{''.join(extra)}"
    runs = [
        Run(task, name, seed, results, tuple(extra))
        for seed, task, name in product(options.seeds, options.tasks, options.only)
    ]
    if options.flops:
        runs = [run.limited(options.flops) for run in runs]
    cores: queue.Queue[int] = queue.Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    held_out = [with_policy(fold) for fold in range(len(FOLDS)) if "held-out" in options.only]

    def measure(run: Run) -> None:
        checkout = options.earlier if run.contender == "earlier" else Path(__file__).parents[1]
        if run.contender == "held-out":
            checkout = held_out[fold_of(Path(run.task).stem)]
        pythons, core = {"aeon": options.aeon, "timm": options.timm}, cores.get()
        try:
            run.measure(options.time, checkout.resolve(), pythons, core)
        finally:
            cores.put(core)

    with ThreadPoolExecutor(cores.qsize()) as threads:
        list(threads.map(measure, [run for run in runs if not run.file.exists()]))
    report(runs, options.tasks, options.only)


if __name__ == "__main__":
    main()
