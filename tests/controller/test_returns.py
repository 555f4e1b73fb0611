import numpy as np
import pytest

from nas_a3c.controller.returns import ReturnScale, discounted_returns


def test_returns_discount_later_rewards_and_the_bootstrap():
    returns = discounted_returns(np.array([[1.0, 2.0]]), np.array([8.0]), discount=0.5)
    assert returns.tolist() == [[1 + 2 / 2 + 8 / 4, 2 + 8 / 2]]


def test_a_segment_bootstrapped_with_the_true_value_has_the_episodes_returns():
    rewards = np.random.default_rng(0).normal(size=(3, 7))
    whole = discounted_returns(rewards, np.zeros(3), 0.9)
    assert discounted_returns(rewards[:, :4], whole[:, 4], 0.9) == pytest.approx(whole[:, :4])


def test_a_bootstrap_that_would_broadcast_is_refused():
    with pytest.raises(ValueError, match="do not match"):
        discounted_returns(np.zeros((3, 2)), np.zeros((3, 1)), 1.0)


def test_the_scale_of_a_few_equal_batches_is_their_mean_and_variance():
    batches = np.random.default_rng(0).normal(90, 3, size=(5, 4))
    scale = ReturnScale(variance=1.0)
    for batch in batches:
        scale = scale.including(batch)
    assert (scale.mean, scale.variance) == pytest.approx((batches.mean(), batches.var()))
    assert scale.restore(scale.standardise(batches)) == pytest.approx(batches)
