import numpy as np
import pytest
from scipy import stats

from nas_a3c.controller.distributions import Gaussian
from nas_a3c.controller.experience import join


@pytest.mark.parametrize(
    ("policy", "actions"),
    [
        ("mlp", "discrete"),
        ("mlp", "continuous"),
        ("lstm", "discrete"),
        ("hierarchical", "discrete"),
    ],
)
def test_gradients_accumulated_over_episodes_equal_those_of_the_joined_batch(rig, policy, actions):
    small = rig(policy=policy, actions=actions)
    episodes, snapshot = [small.segment(steps) for steps in (2, 5, 3)], small.learner.snapshot()
    accumulated = small.learner.gradient(snapshot, episodes)
    joined = small.learner.gradient(snapshot, [join(episodes)])
    assert accumulated.steps == joined.steps == 10
    assert np.abs(joined.weights).max() > 0.1
    np.testing.assert_allclose(accumulated.weights, joined.weights, atol=1e-4)


def test_training_replays_a_segment_from_the_memory_it_began_with(rig):
    small = rig(policy="lstm")
    actor = small.actor()
    small.segment(3, actor)
    later = small.segment(3, actor)

    def error(segment):
        as_acted = segment._replace(returns=segment.values)
        return small.learner.gradient(actor.snapshot, [as_acted]).squared_error

    assert error(later) < 1e-10 < error(later._replace(memory=np.zeros_like(later.memory)))


def test_an_exploratory_action_gives_the_actor_no_gradient(rig):
    small = rig(entropy_bonus=0)
    segment = small.segment(4, small.actor(epsilon=1))
    gradient = small.learner.gradient(small.learner.snapshot(), [segment]).weights
    actor, critic = np.split(gradient, small.network.part_sizes[:1])
    assert not actor.any()
    assert critic.any()


def test_gaussian_log_probabilities_and_entropies_match_scipy():
    gaussian = Gaussian((-1.0, -1.0), (1.0, 1.0))
    means, deviations, sample = np.array([[0.5, -1], [0.2, 1.1], [3, -0.5]], "float32")
    parameters, normal = np.r_[means, deviations], stats.norm(means, deviations)
    assert float(gaussian.log_probability(parameters, sample)) == pytest.approx(
        normal.logpdf(sample).sum(), rel=1e-5
    )
    assert float(gaussian.entropy(parameters)) == pytest.approx(normal.entropy().sum(), rel=1e-5)
