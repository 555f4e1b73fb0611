"""Train the policy for branches on the recordings, with the controller's own actor and learner.

    python -m benchmarks.policy.train [--without FOLD]

With `--without`, it leaves out that fold's families, and the weights are kept for `judge.py`.
Otherwise they replace the shipped ones.
"""

import argparse
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.policy.replay import QuickReplay, Recording
from benchmarks.policy.tasks import FOLDS, RECORDINGS, family_of, fold_of, weights_without
from nas_a3c.controller.actor import Actor
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.updates import Handover, Updates
from nas_a3c.files import pack, write_bytes
from nas_a3c.searchers.shipped import SHIPPED, make_learner
from nas_a3c.space.moves import observations

SETTINGS = ControllerSettings(
    guide=False, actor_learning_rate=0.004, entropy_bonus=0.007, anneal_to=0.1
)
SIDE_BY_SIDE, EXAMPLES, ROOMS = 48, 160, (3, 7)
ROWS = 25
SOURCES = {"archive": 0.3, "real": 0.3, "derived": 0.28, "generated": 0.12}
"""How often each kind of task is drawn. Within a kind, families are drawn evenly."""


def chances_of(recordings: list[Recording]) -> np.ndarray:
    kinds = [(each.source, family_of(each.name)) for each in recordings]
    families = {source: len({e for e in kinds if e[0] == source}) for source in SOURCES}
    chances = np.array([SOURCES[e[0]] / families[e[0]] / kinds.count(e) for e in kinds])
    return chances / chances.sum()


def drawn(
    recordings: list[Recording], chances: np.ndarray, rng: np.random.Generator
) -> QuickReplay:
    """Some of a task's examples, now and then of only some classes, under one of two limits."""
    recording = recordings[rng.choice(len(recordings), p=chances)]
    labels = recording.labels[: len(recording.groups)]
    classes = rng.permutation(np.unique(labels))
    count = min(len(classes), 12, 12 if rng.random() < 0.5 else rng.integers(3, 8))
    rows = rng.permutation(np.flatnonzero(np.isin(labels, classes[:count])))[:EXAMPLES]
    return QuickReplay(recording, int(rng.choice(ROOMS)), rows, int(rng.choice([20, 40, 100])))


def work(updates: Updates, recordings: list[Recording], total: int, seed: int) -> None:
    """One worker: an episode in each of many searches, and then a hand-over."""
    rng, chances, learner = np.random.default_rng(seed), chances_of(recordings), updates.learner
    searches = [drawn(recordings, chances, rng) for _ in range(SIDE_BY_SIDE)]
    earnings = []
    while (progress := learner.version / total) < 1:
        actor = Actor(learner.network, learner.snapshot(), rng, len(searches))
        earnings.append(play(actor, searches))
        updates.hand_over(Handover([actor.cut(SETTINGS.discount)], actor.snapshot, progress))
        for number, search in enumerate(searches):
            if search.children + 3 > search.budget or rng.random() < 0.005:
                searches[number] = drawn(recordings, chances, rng)
        if len(earnings) % 100 == 0:
            mean = np.mean(earnings[-100:])
            print(f"{learner.version}: earns {mean:.3f}, entropy {actor.entropy:.2f}", flush=True)


def play(actor: Actor, searches: list[QuickReplay]) -> np.ndarray:
    episodes = [(search, [], []) for search in searches]
    for search in searches:
        search.score(())
    for step in range(depth := searches[0].space.depth):
        rows = np.zeros((len(searches), ROWS, observations.COLUMNS), np.float32)
        for own, (search, decisions, gains) in zip(rows, episodes, strict=True):
            own[: search.observer.rows] = search.observer.observe(tuple(decisions), gains)
        actions = actor.act(rows.reshape(len(rows), -1), rows[..., -1])
        for action, (search, decisions, gains) in zip(actions, episodes, strict=True):
            decisions.append(search.space.choices(step)[action])
            is_new = search.observer.is_new(tuple(decisions))
            gains += [search.score(tuple(decisions)).value] * is_new
        is_last = step + 1 == depth
        earned = np.array([s.observer.earnings(g) if is_last else 0 for s, _, g in episodes])
        actor.reward(earned)
    return earned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--without", type=int, choices=range(len(FOLDS)))
    parser.add_argument("--updates", type=int, default=2_000)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    files = sorted(RECORDINGS.glob("[!.]*.npz"))
    is_held_out = options.without is not None
    recordings = [
        Recording(e) for e in files if not (is_held_out and fold_of(e.stem) == options.without)
    ]
    gc.disable()  # The caches hold millions of small objects, and little is ever garbage.
    updates = make_learner(SETTINGS, ROWS, seed=0)
    with threadpool_limits(1), ThreadPoolExecutor(options.workers) as threads:
        seeds = range(options.workers)
        list(threads.map(lambda seed: work(updates, recordings, options.updates, seed), seeds))
    state = updates.learner.state()
    facts = {"space": observations.fingerprint(), "tasks": [each.name for each in recordings]}
    kept = {name: state[name] for name in ("weights", "scale")}
    write_bytes(weights_without(options.without) if is_held_out else SHIPPED, pack(kept | facts))


if __name__ == "__main__":
    main()
