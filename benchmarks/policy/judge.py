"""Regret of each searcher on replays, with policies that never saw the task's family.

    python -m benchmarks.policy.judge [--seeds 8] [--only NAME...] [--seen]

A search starts from the default branches that fit a limit of about three. Regret is how far the
merit of what it would deliver, on examples that it did not see, is below the best that any search
reached on that task. `--seen` judges on the search's own examples, for tuning.
"""

import argparse
from contextlib import suppress
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.policy.replay import Recording, Replay
from benchmarks.policy.tasks import RECORDINGS, fold_of, weights_without
from benchmarks.policy.train import ROOMS
from benchmarks.seeds import Figures, measure
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.errors import SearchOver
from nas_a3c.searchers import make_searcher
from nas_a3c.searchers.environment import SearchEnv
from nas_a3c.searchers.loop import play_episode
from nas_a3c.searchers.shipped import ShippedPolicy

MARKS = 0, 8, 16, 24, 32
TRAINED = {"shipped": {}, "continuous": {"actions": "continuous"}}
FROM_NOTHING = {
    "random": {"strategy": "random"},
    "evolution": {"strategy": "evolution"},
    "tpe": {"strategy": "tpe"},
    "guide": {"guide": True},
}


def merits(recording: Recording, name: str, seed: int) -> Figures:
    replay = Replay(recording, ROOMS[0], np.arange(len(recording.groups)), MARKS[-1])
    settings = ControllerSettings(**{"guide": False} | (TRAINED | FROM_NOTHING)[name])
    if name in TRAINED:
        weights = weights_without(fold_of(recording.name))
        searcher = ShippedPolicy(settings, replay.observer, seed, weights)
        assert searcher.is_trained
    else:
        searcher = make_searcher(settings, replay.space, seed)
    environment = SearchEnv(searcher.catalogue, replay, settings.failure_penalty)
    with suppress(SearchOver):
        while True:
            play_episode(searcher, environment, searcher.next_turn(0, replay.progress()))
    designs = {n: [design for count, design in replay.history if count <= n][-1] for n in MARKS}
    unseen = {design: replay.unseen_merit(design) for design in set(designs.values())}
    seen = {f"seen {mark}": replay.merit(design) for mark, design in designs.items()}
    return seen | {f"unseen {mark}": unseen[design] for mark, design in designs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--only", nargs="+", default=[*TRAINED, *FROM_NOTHING])
    parser.add_argument("--seen", action="store_true")
    options, regrets = parser.parse_args(), {"archive": [], "real": []}
    keys = [f"{'seen' if options.seen else 'unseen'} {mark}" for mark in MARKS]
    for file in sorted(RECORDINGS.glob("[!.]*.npz")):
        if "+" not in file.stem:
            recording, seeds = Recording(file), range(options.seeds)
            with threadpool_limits(1):
                runs = [
                    measure(f"policy/{name}/{file.stem}", seeds, partial(merits, recording, name))
                    for name in options.only
                ]
            found = np.array([[[run[key] for key in keys] for run in own] for own in runs])
            regrets[recording.source].append(100 * (found.max() - found))
    for source, each in regrets.items():
        found = np.array(each)  # by task, searcher, seed and mark
        errors = np.sqrt(found.var(axis=2, ddof=1).sum(axis=0) / options.seeds) / len(found)
        print(f"{source}, {len(found)} tasks: regret in points after {MARKS} children")
        for name, means, own in zip(options.only, found.mean(axis=(0, 2)), errors, strict=True):
            cells = (f"{mean:.2f} ± {error:.2f}" for mean, error in zip(means, own, strict=True))
            print("", name, *cells, "", sep=" | ")


if __name__ == "__main__":
    main()
