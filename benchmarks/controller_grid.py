"""Every policy, update mode and action kind against random search, on a layer-by-layer task.

    python -m benchmarks.controller_grid [--seeds 6] [--children 1200] [--workers 2]

Scores run from 0 to the optimum's 1. Each seed draws another task, so differences are paired.
"""

import argparse
import itertools
from functools import partial
from typing import get_args

import numpy as np

from benchmarks.seeds import Figures, measure
from fakes import FakeScorer, LayerTask
from nas_a3c.controller.actor import Actor
from nas_a3c.controller.rehearsal import imagine
from nas_a3c.controller.settings import ActionKind, ControllerSettings, PolicyName, UpdateMode
from nas_a3c.layers.choices import architecture_of
from nas_a3c.records import Estimate
from nas_a3c.searchers import make_searcher
from nas_a3c.searchers.actor_critic import ActorCritic
from nas_a3c.searchers.loop import run_episodes

PROPOSALS = 256
GUIDED_CHILDREN = 80


def search(settings: ControllerSettings, children: int, workers: int, seed: int) -> Figures:
    task = LayerTask(seed)
    searcher, scorer = make_searcher(settings, task.space, seed), FakeScorer(task, children)
    run_episodes(searcher, scorer, workers=lambda: workers)
    figures = {"best": scorer.best}
    if isinstance(searcher, ActorCritic):
        figures["actor"] = proposals(searcher, task, epsilon=0)
        figures["uniform"] = proposals(searcher, task, epsilon=1)
    return figures


def proposals(searcher: ActorCritic, task: LayerTask, epsilon: float) -> float:
    """The mean true score of unscreened proposals."""
    learner, rng = searcher.updates.learner, np.random.default_rng(0)
    actor = Actor(learner.network, learner.snapshot(), rng, PROPOSALS, epsilon=epsilon)
    decisions = map(searcher.catalogue.decisions, imagine(actor, searcher.codec, PROPOSALS))
    return float(np.mean([task(architecture_of(each)) for each in decisions]))


def report(name: str, ours: list[float], theirs: list[float]) -> None:
    lead = Estimate.of(np.subtract(ours, theirs).tolist())
    print(f"| {name} | {np.mean(ours):.3f} | {np.mean(theirs):.3f} | {lead} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--children", type=int, default=1200)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()

    def runs(children: int, workers: int, **settings: object) -> list[Figures]:
        name = "-".join(map(str, [*settings.values(), children, workers]))
        run = partial(search, ControllerSettings(**settings), children, workers)
        return measure(f"grid/{name}", range(options.seeds), run)

    print("No guide: best score, random search's, and the lead")
    random = [each["best"] for each in runs(options.children, 1, strategy="random")]
    for policy, update, actions in itertools.product(
        get_args(PolicyName), get_args(UpdateMode), get_args(ActionKind)
    ):
        settings = {"policy": policy, "update": update, "actions": actions, "guide": False}
        ours = [each["best"] for each in runs(options.children, options.workers, **settings)]
        report(f"{policy} | {update} | {actions}", ours, random)

    print("Guided: mean score of the actor's proposals, of uniform ones, and the lead")
    for policy, actions in itertools.product(get_args(PolicyName), get_args(ActionKind)):
        guided = runs(GUIDED_CHILDREN, 1, policy=policy, actions=actions)
        report(f"{policy} | {actions}", *([r[k] for r in guided] for k in ("actor", "uniform")))


if __name__ == "__main__":
    main()
