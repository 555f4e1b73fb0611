"""Do first scores rank networks as a training ten times as long does?

    python -m benchmarks.ranking --dataset cifar10 --networks 24

Samples whole networks from the space that a 10-minute search on two cores grows in, and scores each
as that search does, under every kind of inheritance. The long training starts from scratch, with
all layers learning, and has ten times the steps of a default score. Nothing depends on the clock.
Run the command again to go on, and delete its results after a change to the evaluator.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import monotonic

import numpy as np
from scipy.stats import kendalltau

from benchmarks.sampling import SEED, sample
from nas_a3c.display import Display
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.spec import Amount, TrainSpec
from nas_a3c.executors import trainers
from nas_a3c.layers.choices import Architecture, format_architecture
from nas_a3c.modes import MODES
from nas_a3c.modes.children import Children
from nas_a3c.modes.grow.mode import Growing
from nas_a3c.run import session
from nas_a3c.run.training import Training
from nas_a3c.settings import make_settings
from nas_a3c.store import WeightCache


class Table:
    """Accuracies by column and network, saved as they come."""

    def __init__(self, file: Path, networks: list[Architecture]) -> None:
        self._file, self._networks = file, {format_architecture(n): n for n in networks}
        self._columns = json.loads(file.read_text()) if file.exists() else {}
        file.parent.mkdir(parents=True, exist_ok=True)

    def column(self, title: str, measure: Callable, threads: ThreadPoolExecutor) -> np.ndarray:
        known = self._columns.setdefault(title, {})
        missing = {name: each for name, each in self._networks.items() if name not in known}
        for name, value in zip(missing, threads.map(measure, missing.values()), strict=True):
            known[name] = value
            self._file.write_text(json.dumps(self._columns, indent=2))
        return np.array([known[name] for name in self._networks])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--networks", type=int, default=24)
    parser.add_argument("--inherit", nargs="+", default=["none", "frozen"])
    parser.add_argument("--workers", type=int)
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results/ranking")
    arguments, display = parser.parse_args(), Display(quiet=True)
    with tempfile.TemporaryDirectory() as folder:
        values = {"dataset": arguments.dataset, "trials": 10**6, "out": Path(folder)}
        values["episode"] = "grow"
        settings = make_settings(values | {"workers": arguments.workers})
        with (
            session.start(MODES, settings, None, display, monotonic()) as run,
            closing(trainers.start(settings, run.dataset, settings.workers, display)) as executor,
            ThreadPoolExecutor(executor.capacity()) as threads,
        ):
            cache = WeightCache(run.folder.weights, settings.cache_size)

            def on_two_cores(inherit: str | None) -> Training:
                own = make_settings(values | {"inherit": inherit})
                plan, notes = Growing.plan(replace(run.brief, settings=own))
                run.journal.write(replace(run.journal.state.with_notes(notes), plan=plan))
                return Training.of(run.store, run.journal, run.clock, executor, cache, {})

            networks = sample(Growing(run, on_two_cores(None)).space, arguments.networks)
            plan, task = run.journal.plan, run.journal.state.task()
            table = Table(arguments.results / f"{Path(arguments.dataset).name}.json", networks)
            steps = 10 * plan.child_steps

            def train_long(network: Architecture) -> float:
                recipe = plan.child_recipe.lasting(steps)
                spec = TrainSpec(task.grown(network), recipe, Amount(steps), SEED)
                return executor.run(Train(spec)).predictions.score

            for inherit in arguments.inherit:
                children = Children(on_two_cores(inherit))
                scores = table.column(inherit, lambda n, c=children: c.score(n).value, threads)
                long = table.column("long", train_long, threads)
                better = long >= np.median(long)
                tau, top = (kendalltau(scores[part], long[part])[0] for part in (..., better))
                print(f"{inherit}: tau {tau:.2f}, in the better half {top:.2f}", flush=True)
            print(f"{len(long)} networks, {long.min():.1%} to {long.max():.1%} after {steps} steps")


if __name__ == "__main__":
    main()
