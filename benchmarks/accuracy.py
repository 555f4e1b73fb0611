"""Test accuracy for the time: the search beside its rivals, on all the cores.

    python -m benchmarks.accuracy --dataset cifar10 --time 10m --seeds 0 1 2 \
        --earlier CHECKOUT --autokeras-python ENV/bin/python

Contenders run one after another under one wall-clock limit, so leave the machine otherwise idle.
Each result is kept under this machine's name. Run the command again to go on; add `--again` to
repeat nas-a3c's own runs after a change. AutoKeras needs an environment of its own:
`pip install autokeras tensorflow tensorboard`.
"""

import argparse
import json
import os
import platform
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from benchmarks.suite import CONTENDERS, score_of
from nas_a3c import datasets
from nas_a3c.evaluator.hardware import usable_cores
from nas_a3c.text import parse_seconds

HERE = Path(__file__).parent
OWN = {name: CONTENDERS[name] for name in ("nas-a3c", "none", "random", "earlier")}
PEERS = {"reference": "reference.py", "autokeras": "autokeras_peer.py"}


def watch(command: list, checkout: Path = HERE.parent) -> dict:
    """Run a command that prints JSON. Adds its seconds and the peak memory of all its processes."""
    started, peak = time.monotonic(), 0
    process = psutil.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": str(checkout)},
    )
    while True:
        try:
            output = process.communicate(timeout=3)[0]
            break
        except subprocess.TimeoutExpired:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
    if process.returncode:
        sys.exit(f"{command} failed with status {process.returncode}.")
    measured = {"wall_seconds": time.monotonic() - started, "peak_gb": peak / 1e9}
    return json.loads(output[output.index("{") :]) | measured


def run_own(arguments: argparse.Namespace, name: str, seed: int, folder: Path) -> dict:
    shutil.rmtree(folder, ignore_errors=True)
    options = ["--dataset", arguments.dataset, "--time", arguments.time, "--seed", seed]
    options += ["--metric", "accuracy"]  # As the peers are scored, however uneven the classes.
    options += [*OWN[name], *arguments.options.split(), "--out", folder, "--json"]
    checkout = arguments.earlier if name == "earlier" else HERE.parent
    result = watch([sys.executable, "-P", "-m", "nas_a3c", "search", *options], checkout.resolve())
    with closing(sqlite3.connect(folder / "search.db")) as database:
        (share,) = database.execute(
            "SELECT sum(training_seconds) / (SELECT trainer_seconds FROM progress) "
            "FROM evaluations WHERE purpose IN ('score', 'control')"
        ).fetchone()
    return result | {"test_accuracy": score_of(result), "training_share": share}


def run_peer(arguments: argparse.Namespace, name: str, seed: int, folder: Path) -> dict:
    """Peers get the same split, from the same decoded files."""
    data = datasets.load(arguments.dataset, datasets.DataSettings(), default_side=lambda _: 48)
    python = arguments.autokeras_python if name == "autokeras" else sys.executable
    seconds, mirror = parse_seconds(arguments.time), int(data.mirror)
    return watch([python, HERE / "peers" / PEERS[name], data.folder, seconds, seed, mirror, folder])


def describe(name: str, results: list[dict]) -> str:
    def each(form: str, pick) -> str:
        return ", ".join(format(pick(result), form) for result in results)

    mean = statistics.mean(result["test_accuracy"] for result in results)
    line = f"{name:10} {mean:.2%} ({each('.2%', lambda r: r['test_accuracy'])})"
    line += f"; seconds {each('.0f', lambda r: r['wall_seconds'])}"
    line += f"; peak GB {each('.1f', lambda r: r['peak_gb'])}"
    if name in OWN:
        line += f"; children {each('d', lambda r: r['trials']['trained'])}"
        line += f"; share of training steps {each('.0%', lambda r: r['training_share'])}"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--time", default="10m")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", nargs="+", choices=[*OWN, *PEERS], default=[*OWN, *PEERS])
    parser.add_argument("--options", default="", help="More options for nas-a3c's own runs.")
    parser.add_argument("--earlier", type=Path, help="A checkout of an earlier release.")
    parser.add_argument("--autokeras-python")
    parser.add_argument("--again", action="store_true")
    parser.add_argument("--results", type=Path, default=HERE / "results" / "accuracy")
    arguments = parser.parse_args()
    if "autokeras" in arguments.only and not arguments.autokeras_python:
        parser.error("give --autokeras-python, or leave AutoKeras out with --only")
    if "earlier" in arguments.only and not arguments.earlier:
        parser.error("give --earlier, or leave that release out with --only")

    machine = arguments.results / f"{platform.node()}-{usable_cores()}"
    machine.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        results = []
        for seed in arguments.seeds:
            options = "".join(filter(str.isalnum, arguments.options)) if name in OWN else ""
            parts = (Path(arguments.dataset).name, arguments.time, name, options, str(seed))
            folder = machine / "-".join(filter(None, parts))
            file = Path(f"{folder}.json")
            if not file.exists() or (arguments.again and name in OWN):
                run = run_own if name in OWN else run_peer
                file.write_text(json.dumps(run(arguments, name, seed, folder), indent=2))
            results.append(json.loads(file.read_text()))
        print(describe(name, results), flush=True)


if __name__ == "__main__":
    main()
