"""Every searcher in the space of widths, on a made-up reward."""

from itertools import compress, pairwise, product
from types import SimpleNamespace

import numpy as np
import pytest

from fakes import FakeScorer, LayerTask
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.layers.choices import NOTHING, format_architecture
from nas_a3c.searchers import make_searcher
from nas_a3c.searchers.environment import Score
from nas_a3c.space.moves.carving import CarvingSpace
from tests.searchers.playing import play


class WidthTask:
    """Each layer has a best width near the start's, most are near it already, and few can go."""

    def __init__(self, seed, depth=12):
        rng = np.random.default_rng([seed, depth])
        rule = SimpleNamespace(levels=[np.arange(0, 129, 4)] * depth, ceilings=[128] * depth)
        self.space = CarvingSpace(rule, (64,) * depth)
        self._slopes, self._bends = rng.normal(0, 2, depth), rng.exponential(5, depth)
        self._drops = rng.normal(-3, 2.5, depth)

    def __call__(self, architecture):
        total = 0.0
        for choice in architecture:
            layer, times = choice["layer"] - 1, choice["times"]
            step = np.log(times or 1)
            bent = self._slopes[layer] * step - self._bends[layer] * step**2
            total += bent if times else self._drops[layer]
        return 0.8 + total / 100


def search(task, children, seed=0, workers=1, reward=None, **options):
    scorer = FakeScorer(reward or task, 1 + children)
    searcher = make_searcher(ControllerSettings(**options), task.space, seed)
    return scorer, play(searcher, scorer, workers)


def assert_on_record(episodes):
    assert episodes
    for step in (step for episode in episodes for step in episode.steps):
        assert 0 < step.probability <= 1
        assert np.isfinite([step.value, step.outcome, step.preference]).all()


@pytest.mark.parametrize(
    ("policy", "actions"),
    list(product(("mlp", "lstm", "hierarchical"), ("discrete", "continuous"))),
)
def test_every_policy_and_update_carves_and_records_each_decision(policy, actions):
    for update, guide in product(("a3c", "a2c", "ga3c"), (True, False)):
        options = {"policy": policy, "actions": actions, "update": update, "guide": guide}
        scorer, episodes = search(WidthTask(0, 6), 30, workers=2, greedy_every=4, **options)
        assert len(scorer.scores) == 31
        assert_on_record(episodes)
        assert {len(episode.steps) for episode in episodes} == {6}
        assert any(episode.policy_loss is not None for episode in episodes)


@pytest.mark.parametrize("strategy", ["random", "evolution", "tpe"])
def test_every_peer_carves(strategy):
    scorer, episodes = search(WidthTask(0, 6), 40, strategy=strategy)
    assert len(scorer.scores) == 41
    assert episodes


def test_a_held_group_keeps_its_width_whatever_room_the_others_leave():
    rule = SimpleNamespace(levels=[np.arange(0, 129, 4)] * 2, ceilings=[128] * 2, network=tuple)
    rule.widths = lambda decided: (decided[0], decided.get(1, 128))
    space = CarvingSpace(rule, (64, 64), held=(1,))
    assert space.network((space.choices(0)[1],)) == (40, 64)
    assert list(compress(space.choices(1), space.allowed((NOTHING,)))) == [NOTHING]


def test_screened_episodes_of_growing_are_on_record():
    task = LayerTask(0, depth=4)
    _, episodes = search(task, 20)
    assert any(episode.predicted is not None for episode in episodes)
    assert_on_record(episodes)


def test_the_random_paths_that_use_up_a_small_space_are_on_record():
    scorer, episodes = search(WidthTask(0, 2), 1000, guide=False)
    assert len(scorer.scores) == 6 * 6
    assert_on_record(episodes)


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_the_recorded_probabilities_match_how_often_the_start_is_kept(actions):
    options = {"guide": False, "freeze_controller": True, "greedy_every": 0, "actions": actions}
    _, episodes = search(WidthTask(0), 150, reward=lambda changes: -len(changes), **options)
    steps = [step for episode in episodes for step in episode.steps]
    kept = [step.probability for step in steps if step.layer == "nothing"]
    assert np.mean(kept) == pytest.approx(len(kept) / len(steps), abs=0.04)


@pytest.mark.parametrize("options", [{}, {"guide": False}])
def test_an_episode_goes_on_from_the_best_child_and_pays_only_for_its_changes(options):
    task = WidthTask(0, 24)
    scorer, episodes = search(task, 40, **options)
    assert len(episodes) >= 10
    values = {format_architecture(key): each.value for key, each in scorer.scores.items()}
    best = task(())
    for episode in episodes:
        scores = [best, *(values[step.architecture] for step in episode.steps)]
        changes = [after - before for before, after in pairwise(scores)]
        assert [step.reward for step in episode.steps] == pytest.approx(changes)
        best = max(scores)
    assert best > task(())


def test_a_change_that_leaves_no_room_ends_its_episode_and_not_the_search():
    task = WidthTask(0, 6)

    def reward(changes):
        is_over = sum(each["times"] - 1 for each in changes) > 0.3
        return Score(None, failed=True) if is_over else task(changes)

    scorer, episodes = search(task, 60, reward=reward)
    assert len(scorer.scores) == 61
    ends = [each.steps[-1].architecture for each in episodes if each.steps[-1].score is None]
    assert len(set(ends)) == len(ends) > 0


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_the_actor_critic_finds_in_25_children_what_random_search_finds_in_100(actions):
    tasks = [WidthTask(seed) for seed in range(5)]
    ours = [search(task, 25, actions=actions)[0].best for task in tasks]
    random = [search(task, 100, strategy="random")[0].best for task in tasks]
    assert np.mean(ours) > np.mean(random)
