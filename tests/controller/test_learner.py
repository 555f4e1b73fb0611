from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.controller.experience import Gradient
from nas_a3c.controller.worker import epsilon_at
from nas_a3c.frameworks import keras


def moves(small, agent_steps, progress=0.0):
    """How far each part moves. Under a constant gradient, Adam's step is the learning rate."""
    before = small.learner.snapshot().weights
    ones = np.full_like(before, sum(agent_steps) / 1000)
    small.learner.apply(Gradient(ones, np.array(agent_steps), 0, 0), progress)
    parts = np.split(before - small.learner.snapshot().weights, np.cumsum(small.network.part_sizes))
    return pytest.approx([part.mean() for part in parts[:-1]], rel=0.01)


def test_actor_and_critic_have_their_own_rates_and_anneal_in_a_line(rig):
    small = rig(actor_learning_rate=0.01, critic_learning_rate=0.04, anneal_to=0)
    assert moves(small, [1]) == [0.01, 0.04]
    assert moves(small, [1], progress=0.75) == [0.0025, 0.01]


def test_an_agent_learns_from_its_own_steps_at_a_rate_annealed_on_its_own_count(rig):
    small = rig(
        policy="hierarchical", actor_learning_rate=0.06, critic_learning_rate=0.06, anneal_to=0
    )
    assert moves(small, [1, 0, 0]) == [0.06, 0.06, 0.02, 0.02, 0, 0, 0, 0]
    # The second agent has had half of all updates, so it is half as far along.
    assert moves(small, [1, 1, 0], 0.5) == [0.03, 0.03, 0.01, 0.01, 0.015, 0.015, 0, 0]


def test_steps_match_those_of_keras_adam_with_clipping(rig):
    small = rig(actor_learning_rate=0.01, critic_learning_rate=0.01, max_gradient_norm=200)
    variable = keras.Variable(small.learner.snapshot().weights)
    adam = keras.optimizers.Adam(0.01, beta_2=0.99, epsilon=1e-9, global_clipnorm=200)
    for size in (1, 100, 0.5):
        gradient = size * small.rng.uniform(0.5, 1, variable.shape).astype("float32")
        small.learner.apply(Gradient(gradient, np.ones(1), 0, 0), progress=0)
        adam.apply([keras.ops.convert_to_tensor(gradient)], [variable])
    np.testing.assert_allclose(small.learner.snapshot().weights, variable.numpy(), atol=1e-5)


def test_a_local_copy_does_not_change_with_the_central_network(rig):
    small = rig()
    local = small.learner.snapshot()
    kept = replace(local, weights=local.weights.copy())
    small.learner.apply(small.learner.gradient(local, [small.segment(3)]), 0)
    assert np.array_equal(local.weights, kept.weights)
    assert not np.array_equal(local.weights, small.learner.snapshot().weights)


def test_epsilon_decays_in_a_line_and_never_grows(rig):
    assert epsilon_at(rig(epsilon=0.5, final_epsilon=0.1).settings, 0.5) == pytest.approx(0.3)
    assert epsilon_at(rig(epsilon=0, final_epsilon=0.1).settings, 1) == 0
