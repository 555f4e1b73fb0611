import pytest
from gymnasium.utils.env_checker import check_env

from fakes import LAYERS, POOL, FakeScorer, LayerTask
from nas_a3c.layers.choices import NOTHING
from nas_a3c.searchers.environment import EpisodeLost, Score, SearchEnv
from nas_a3c.space.catalogue import Catalogue

TASK = LayerTask(seed=0, depth=5)
SKIP, HALVE = LAYERS.index(NOTHING), LAYERS.index(POOL)


def accuracy(architecture):
    return 0.4 + TASK(architecture) / 10


def environment(function=accuracy, failure_penalty=0.05):
    scorer = FakeScorer(function, children=1000)
    return SearchEnv(Catalogue(TASK.space), scorer, failure_penalty), scorer


def follow(env, path):
    env.reset()
    for action in path:
        if env.step(action)[2]:
            break
    return env.steps


def test_the_environment_passes_gymnasiums_checks():
    env, scorer = environment()
    check_env(env, skip_render_check=True)
    assert scorer.scores


def test_an_episodes_rewards_sum_to_its_last_accuracy_minus_the_baseline():
    env, _ = environment()
    env.action_space.seed(0)
    for _ in range(10):
        env.reset()
        _, rewards, over, *_ = zip(
            *(env.step(env.action_space.sample()) for _ in range(5)), strict=True
        )
        assert over == (False, False, False, False, True)
        assert sum(rewards) == pytest.approx(env.steps[-1].score - 0.4)


def test_adding_nothing_uses_a_step_and_costs_and_earns_nothing():
    env, scorer = environment()
    steps = follow(env, (SKIP, 0, SKIP, SKIP, SKIP))
    assert list(scorer.scores) == [(), (LAYERS[0],)]
    assert [step.reward != 0 for step in steps] == [False, True, False, False, False]


def test_an_action_that_is_not_allowed_is_repaired():
    steps = follow(environment()[0], [HALVE] * 4)
    assert [step.layer == "pool" for step in steps] == [True, True, True, False]


@pytest.mark.parametrize("failure", [Score(None, failed=True), Score(float("nan"))])
def test_a_failed_child_ends_the_episode_with_a_fixed_penalty(failure):
    env, _ = environment(lambda layers: failure if len(layers) == 2 else 0.5, 0.03)
    steps = follow(env, (0, 1, 2, 3, 4))
    assert [(step.reward, step.score) for step in steps] == [(0, 0.5), (-0.03, None)]


def test_a_passing_fault_loses_the_episode():
    env, _ = environment(lambda layers: Score(None, lost=True) if layers else 0.5)
    with pytest.raises(EpisodeLost):
        follow(env, (0,) * 5)


def test_a_scorer_of_finished_networks_pays_at_the_last_step():
    env, _ = environment(lambda layers: 93.0 if len(layers) == 5 else Score(None))
    assert [step.reward for step in follow(env, (0,) * 5)] == [0, 0, 0, 0, 93]
