"""How busy trainers stay as their number grows. Children are simulated; all else is real.

    python -m benchmarks.scaling [--workers 1 8 32] [--update a3c a2c ga3c] [--seconds 120]

A child is a sleep of uneven length. The controller, guide, space, memo and store are those of a
search on 32 x 32 images. Time is real, so run this on an idle machine.
"""

import argparse
import math
import tempfile
import threading
import time
import zlib
from contextlib import ExitStack
from functools import partial
from typing import get_args

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.sampling import picture_task
from benchmarks.seeds import Figures, measure
from nas_a3c.controller.settings import UpdateMode
from nas_a3c.datasets.in_memory import gather
from nas_a3c.display import Display
from nas_a3c.errors import SearchOver
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.jobs import Train, Trained
from nas_a3c.evaluator.spec import Recipe
from nas_a3c.modes.choosing import pose
from nas_a3c.modes.grow import Growing
from nas_a3c.modes.grow_plan import GrowNotes
from nas_a3c.records import Episode
from nas_a3c.run import opening
from nas_a3c.run.state import Plan
from nas_a3c.searchers import make_searcher
from nas_a3c.searchers.loop import run_episodes
from nas_a3c.settings import Settings
from nas_a3c.targets import Predictions

SPREAD = 0.5
"""The standard deviation of the logarithm of a child's seconds."""
WEIGHTS = bytes(400_000)
WARM_UP_CHILDREN = 6
"""At the start all workers wait for the same few shallow children. This many lengths pass first."""

DEPTH = 6
TASK = picture_task("conv", (32, 32, 3), 10)
PLAN = Plan(
    base=TASK.base,
    device=Device(),
    cost_cap=3e-3,
    child_recipe=Recipe(),
    child_steps=100,
    child_validation=2_000,
    final_recipe=Recipe(),
    final_seconds=1.0,
    final_steps=1,
    short_final_steps=1,
)


class SimulatedExecutor:
    """Sleeps in place of training. Larger networks score better, with noise."""

    def __init__(self, trainers: int, mean_seconds: float) -> None:
        self.capacity = lambda: trainers
        self.spans: list[tuple[float, float]] = []
        self._mean_seconds = mean_seconds
        self._closed = threading.Event()

    def run(self, job: Train) -> Trained:
        rng = np.random.default_rng([job.spec.seed, zlib.crc32(job.spec.network.name.encode())])
        started = time.monotonic()
        cut = self._closed.wait(self._mean_seconds * rng.lognormal(-(SPREAD**2) / 2, SPREAD))
        self.spans.append((started, time.monotonic()))
        if cut:
            raise SearchOver
        accuracy = math.log(job.spec.network.cost.params) / 20 + rng.normal(0, 0.01)
        labels = np.zeros(PLAN.child_validation, int)
        outputs = TASK.target.encode(labels + (np.arange(len(labels)) >= accuracy * len(labels)))
        found = Predictions.of(TASK.target, outputs, labels, None)
        return Trained("done", predictions=found, weights=WEIGHTS)

    def close(self) -> None:
        self._closed.set()

    def busy_trainers(self, start: float, end: float) -> float:
        return sum(max(0, min(b, end) - max(a, start)) for a, b in self.spans) / (end - start)


def simulate(update: str, workers: int, seconds: float, child_seconds: float, seed: int) -> Figures:
    executor, warm_up = SimulatedExecutor(workers, child_seconds), WARM_UP_CHILDREN * child_seconds
    pictures = np.random.default_rng(0).integers(0, 256, (500, 32, 32, 3), np.uint8)
    arrays, display = gather((pictures, np.arange(500) % 10), {})[0], Display(quiet=True)
    episodes: list[Episode] = []

    with ExitStack() as stack:
        out = stack.enter_context(tempfile.TemporaryDirectory())
        settings = Settings(update=update, seed=seed, inherit="frozen", trials=10**9, out=out)
        problem, state = pose(settings, arrays, None, display, time.monotonic())
        run = stack.enter_context(opening.create(problem, state, display, time.monotonic()))
        run.journal.update(plan=PLAN)
        run.journal.note(GrowNotes, depth=DEPTH, frozen_images=5_000)
        run.attach(executor)
        children, store = Growing(run), run.store
        searcher = make_searcher(settings, children.space, seed)
        start, cpu = time.monotonic(), time.process_time()

        def record(episode: Episode) -> None:
            store.add_episode(episode, searcher.state())
            episodes.append(episode)

        threading.Timer(warm_up + seconds, executor.close).start()
        with threadpool_limits(1):
            run_episodes(
                searcher,
                children,
                workers=lambda: workers,
                on_episode=record,
                on_stop=executor.close,
            )
    end = start + warm_up + seconds
    return {
        "busy": executor.busy_trainers(start + warm_up, end) / workers,
        "busy_from_start": executor.busy_trainers(start, end) / workers,
        "children": len(executor.spans),
        "controller_seconds": float(np.median([each.controller_seconds for each in episodes])),
        "cores": (time.process_time() - cpu) / (end - start),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 8, 32])
    modes = get_args(UpdateMode)
    parser.add_argument("--update", nargs="+", choices=modes, default=modes)
    parser.add_argument("--seconds", type=float, default=120, help="measured, after the warm-up")
    parser.add_argument("--child-seconds", type=float, default=10)
    options = parser.parse_args()

    print("Busy after the warm-up, and from the start; children; seconds per proposal; cores used")
    for update in options.update:
        for workers in options.workers:
            arguments = (update, workers, options.seconds, options.child_seconds)
            name = "-".join(map(str, arguments))
            (run,) = measure(f"scaling/{name}", [0], partial(simulate, *arguments))
            print(
                f"| {update} | {workers} | {run['busy']:.1%} | {run['busy_from_start']:.1%} | "
                f"{run['children']} | {run['controller_seconds']:.2f} | {run['cores']:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
