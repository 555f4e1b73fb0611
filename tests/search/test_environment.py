import pytest
from gymnasium.utils.env_checker import check_env

from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.search.environment import EpisodeLost
from nas_a3c.search.scorer import Score
from nas_a3c.search.strategies import make_strategy
from nas_a3c.space.layers import NOTHING
from tests.fakes import LAYERS, POOL, FakeScorer, LayerTask

TASK = LayerTask(seed=0, depth=5)
SKIP, HALVE = LAYERS.index(NOTHING), LAYERS.index(POOL)


def accuracy(architecture):
    return 0.4 + TASK(architecture) / 10


def environment(function=accuracy, **settings):
    strategy = make_strategy(ControllerSettings(strategy="random", **settings), TASK.space, 0)
    return strategy.environment(FakeScorer(function, children=1000))


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_the_environment_passes_gymnasiums_checks(actions):
    env = environment(actions=actions)
    check_env(env, skip_render_check=True)
    assert env.scorer.scores


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_an_episodes_rewards_sum_to_its_last_accuracy_minus_the_baseline(actions):
    env = environment(actions=actions)
    env.action_space.seed(0)
    for _ in range(10):
        env.reset()
        _, rewards, over, *_ = zip(
            *(env.step(env.action_space.sample()) for _ in range(5)), strict=True
        )
        assert over == (False, False, False, False, True)
        assert sum(rewards) == pytest.approx(env.steps[-1].score - 0.4)


def test_adding_nothing_uses_a_step_and_costs_and_earns_nothing():
    env = environment()
    env.follow((SKIP, 0, SKIP, SKIP, SKIP))
    assert list(env.scorer.scores) == [(), (LAYERS[0],)]
    assert [step.reward != 0 for step in env.steps] == [False, True, False, False, False]


def test_an_action_that_is_not_allowed_is_masked_and_repaired():
    env = environment()
    env.reset()
    *_, info = [env.step(HALVE) for _ in range(3)][-1]
    assert not info["action_mask"][HALVE]
    env.step(HALVE)
    assert env.steps[-1].layer != "pool"


@pytest.mark.parametrize("failure", [Score(None, failed=True), Score(float("nan"))])
def test_a_failed_child_ends_the_episode_with_a_fixed_penalty(failure):
    env = environment(lambda layers: failure if len(layers) == 2 else 0.5, failure_penalty=0.03)
    env.follow((0, 1, 2, 3, 4))
    assert [(step.reward, step.score) for step in env.steps] == [(0, 0.5), (-0.03, None)]


def test_a_passing_fault_loses_the_episode():
    with pytest.raises(EpisodeLost):
        environment(lambda layers: Score(None, lost=True) if layers else 0.5).follow((0,) * 5)


def test_a_scorer_of_finished_networks_pays_at_the_last_step():
    env = environment(lambda layers: 93.0 if len(layers) == 5 else Score(None))
    env.follow((0,) * 5)
    assert [step.reward for step in env.steps] == [0, 0, 0, 0, 93]
