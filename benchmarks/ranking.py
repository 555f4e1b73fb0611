"""Do first scores rank networks as a training ten times as long does?

    python benchmarks/ranking.py --dataset cifar10 --networks 24

Samples whole networks uniformly from the space of a 10-minute search, and scores each as a search
does under every kind of inheritance. The long training starts from scratch, with all layers
learning, and has ten times a score's steps. Nothing depends on the clock.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import monotonic

import numpy as np
from scipy.stats import kendalltau

from nas_a3c.evaluator.jobs import Amount, Train
from nas_a3c.search import session, setup
from nas_a3c.search.children import Children
from nas_a3c.search.display import Display
from nas_a3c.settings import make_settings
from nas_a3c.space.layers import architecture_of

SEED = 0


def sample(space, count: int) -> list:
    rng, networks = np.random.default_rng(SEED), {}
    while len(networks) < count:
        decisions = ()
        for step in range(space.depth):
            index = rng.choice(np.flatnonzero(space.allowed(decisions)))
            decisions += (space.choices(step)[index],)
        networks[architecture_of(decisions)] = None
    return list(networks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--networks", type=int, default=24)
    parser.add_argument("--inherit", nargs="+", default=["frozen", "weights", "none"])
    arguments, display = parser.parse_args(), Display(quiet=True)
    with tempfile.TemporaryDirectory() as folder:
        values = {"dataset": arguments.dataset, "trials": 10**6, "out": Path(folder)}
        with (
            session.start(make_settings(values), None, display, monotonic()) as run,
            closing(setup.start_trainers(run, None, display)) as executor,
            ThreadPoolExecutor(executor.capacity()) as threads,
        ):
            nursery, memo = setup.calibrate(run, executor), setup.make_memo(run, executor)
            networks = sample(setup.make_space(run, nursery), arguments.networks)
            steps = 10 * nursery.plan.child_steps
            recipe, amount = nursery.plan.child_recipe.lasting(steps), Amount(steps)
            jobs = [Train(nursery.blueprint, each, recipe, amount, SEED) for each in networks]
            long = np.array([result.accuracy for result in threads.map(executor.run, jobs)])
            better = long >= np.median(long)
            print(f"{len(long)} networks, {long.min():.1%} to {long.max():.1%} after {steps} steps")

            for inherit in arguments.inherit:
                settings = run.settings.model_copy(update={"inherit": inherit})
                scorer = Children(
                    replace(nursery, settings=settings), memo, run.clock, run.state.round
                )
                scores = np.array([score.value for score in threads.map(scorer.score, networks)])
                tau, top = (kendalltau(scores[part], long[part])[0] for part in (..., better))
                print(
                    f"{inherit}: Kendall's tau {tau:.2f}, in the better half {top:.2f}", flush=True
                )


if __name__ == "__main__":
    main()
