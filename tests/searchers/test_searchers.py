"""What every searcher promises."""

import subprocess
import sys
from typing import get_args

import numpy as np
import pytest

from fakes import LAYERS, POOL, FakeScorer, FakeSpace, LayerTask
from nas_a3c import searchers
from nas_a3c.controller.settings import ControllerSettings, StrategyName
from nas_a3c.errors import InputError
from nas_a3c.layers.choices import NOTHING
from nas_a3c.searchers import make_searcher
from nas_a3c.searchers.environment import Score
from nas_a3c.searchers.loop import run_episodes
from nas_a3c.space.decisions import GridSpace
from tests.searchers.playing import play

TASK = LayerTask(seed=0, depth=4)
QUICK = {"rehearsals": 2, "rehearsal_batch": 16}
SEARCHERS = {
    "random": {"strategy": "random"},
    "evolution": {"strategy": "evolution"},
    "tpe": {"strategy": "tpe"},
    "guided": {},
    "guided-a2c": {"update": "a2c"},
    "guided-ga3c": {"update": "ga3c"},
    "plain": {"guide": False},
}
every_searcher = pytest.mark.parametrize("options", SEARCHERS.values(), ids=SEARCHERS)


def make(options, space=TASK.space, seed=0):
    return make_searcher(ControllerSettings(**QUICK, **options), space, seed)


def tried(options, seed=0):
    scorer = FakeScorer(TASK, children=40)
    play(make(options, seed=seed), scorer)
    return list(scorer.scores)


@every_searcher
def test_one_worker_and_a_seed_repeat_a_search(options):
    assert tried(options) == tried(options) != tried(options, seed=1)


@every_searcher
def test_a_restored_searcher_goes_on_as_if_it_had_never_stopped(options):
    first, scorer, saved = make(options), FakeScorer(TASK, children=40), []

    def save(_):
        saved.append((first.state(), dict(scorer.scores)))

    run_episodes(first, scorer, workers=lambda: 1, on_episode=save, on_stop=lambda: None)
    second, resumed = make(options), FakeScorer(TASK, children=40)
    state, resumed.scores = saved[4]
    second.restore(state)
    for architecture, score in [*resumed.scores.items()] * 2:
        second.observe(architecture, score.value)
    play(second, resumed)
    assert list(resumed.scores) == list(scorer.scores)


@every_searcher
@pytest.mark.parametrize("workers", [1, 3])
def test_a_search_ends_when_the_space_is_used_up_and_skips_what_follows_a_failure(options, workers):
    space = FakeSpace(2, [LAYERS[0], LAYERS[1], POOL, NOTHING])
    scorer = FakeScorer(lambda a: Score(None, failed=True) if a == (POOL,) else TASK(a), 1000)
    play(make(options, space), scorer, workers)
    assert len(scorer.scores) == 1 + 3 + 2 * 3


@every_searcher
def test_a_search_goes_on_past_a_baseline_that_failed(options):
    space = FakeSpace(2, [LAYERS[0], LAYERS[1], NOTHING])
    scorer = FakeScorer(lambda layers: TASK(layers) if layers else Score(None, failed=True), 1000)
    play(make(options, space), scorer)
    assert len(scorer.scores) == 1 + 2 + 4


def test_every_strategy_that_can_be_asked_for_is_registered():
    assert set(get_args(StrategyName)) == set(searchers.SEARCHERS)


@pytest.mark.parametrize("name", ["random", "evolution", "tpe", "guided", "guided-a2c"])
def test_parallel_workers_get_different_architectures(name):
    episodes = play(make({**SEARCHERS[name], "greedy_every": 0}), FakeScorer(TASK, 60), workers=4)
    assert len({episode.steps[-1].architecture for episode in episodes}) == len(episodes) > 8


@pytest.mark.parametrize("name", ["evolution", "tpe", "guided"])
def test_a_searcher_uses_scores_that_it_was_told(name):
    def total(architecture):
        return sum(dict(layer.options)["value"] for layer in architecture)

    space = GridSpace([range(10)] * 4)
    searcher = make({**SEARCHERS[name], "greedy_every": 0}, space)
    for values in np.random.default_rng(0).integers(10, size=(40, 4)).tolist():
        searcher.observe(space.architecture(values), sum(values))
    episodes = play(searcher, FakeScorer(lambda a: total(a) if len(a) == 4 else Score(None), 30))
    by_chance = 4 * 4.5
    assert np.mean([episode.steps[-1].score for episode in episodes]) > by_chance + 4


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: make({"strategy": "random"}).state(), "saved with --strategy random"),
        (lambda: make({"actions": "continuous"}).state(), "--actions continuous"),
        (lambda: make({}, FakeSpace(8)).state(), "another depth"),
        (lambda: make({}).state()[:100], "damaged"),
        (lambda: b"", "damaged"),
    ],
)
def test_a_state_that_does_not_fit_is_refused(other, message):
    with pytest.raises(InputError, match=message):
        make({}).restore(other())


def test_settings_import_nothing_heavy_and_peers_no_keras():
    script = """
import sys
from nas_a3c.controller.settings import ControllerSettings
assert not {"keras", "optuna", "gymnasium", "scipy"} & set(sys.modules)
from nas_a3c.searchers import make_searcher
from nas_a3c.space.decisions import GridSpace
for name in ("random", "evolution", "tpe"):
    make_searcher(ControllerSettings(strategy=name), GridSpace([[1, 2]]), 0)
assert not {"keras", "tensorflow"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""
