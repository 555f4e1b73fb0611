from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.datasets import Split
from nas_a3c.search.plan import Machine, choose_metric, make_plan
from nas_a3c.search.state import Round, RunState
from nas_a3c.settings import make_settings
from nas_a3c.space.cost import Speed
from nas_a3c.space.definition import read_definition

CONV = read_definition("conv")


@pytest.fixture
def photos(digits):
    train = Split(digits.train.images, np.arange(45_000) % 10, [])
    return replace(digits, input_shape=(32, 32, 3), train=train, mirror=True)


def plan(dataset, machine=None, **settings):
    return make_plan(make_settings(settings), dataset, CONV, machine or Machine())


def test_networks_and_scores_grow_with_the_budget(photos):
    fast = Speed(2e-14, 4e-12)
    short, usual = plan(photos, time="2m"), plan(photos, time="10m")
    long = plan(photos, Machine(fast, 1, gpu=True), time="2h", cache_size="16GB")
    flops = [p.allowance / p.speed.seconds_per_flop for p in (short, usual, long)]
    assert flops == sorted(flops)
    assert short.child_steps < usual.child_steps < long.child_steps
    assert (usual.depth, usual.stride, long.depth, long.stride) == (5, 2, 8, 1)


def test_only_frozen_children_are_held_to_the_images_that_can_be_cached(photos):
    assert plan(photos).child_images == 45_000
    # Five layers' worth of the stem's 16 x 16 x 24 values, at two bytes each.
    assert plan(photos, inherit="frozen", cache_size=5 * 12_288 * 700).child_images == 700


def test_layers_that_cannot_pay_are_withheld(photos, digits):
    assert plan(photos).withheld == ("sep", "dropout")
    assert plan(photos, max_params="50k").withheld == ("dropout",)
    assert plan(digits).withheld == ("sep",)
    assert plan(photos, final_epochs=100).withheld == ("sep",)
    assert plan(digits, final_epochs=5).withheld == ("sep", "dropout")
    without_priors = CONV.model_copy(update={"priors": False})
    assert make_plan(make_settings({}), photos, without_priors, Machine()).withheld == ()


def test_fixed_epochs_are_the_same_training_on_any_machine(photos):
    for machine in (Machine(), Machine(Speed(1e-12, 1e-10))):
        made = plan(photos, machine, child_epochs=2, final_epochs=8)
        assert made.child_steps * made.child_recipe.batch == pytest.approx(90_000, rel=0.01)
        assert made.final_steps * made.final_recipe.batch == pytest.approx(360_000, rel=0.01)


def test_digits_are_not_mirrored_and_augmentation_can_be_turned_off(digits, photos):
    assert not plan(digits).final_recipe.flip
    assert plan(photos).final_recipe.flip
    off = plan(photos, augment="none").final_recipe
    assert (off.flip, off.shift) == (False, 0)


@pytest.mark.parametrize(
    ("settings", "shift"),
    [
        ({"time": "10m"}, 2),
        ({"time": "3m"}, 0),
        ({"time": "3m", "augment": "shift"}, 2),
        ({"time": "10m", "final_epochs": 4}, 0),
        ({"trials": 5}, 0),
        ({"trials": 5, "final_epochs": 20}, 2),
    ],
)
def test_images_are_shifted_only_in_a_long_training(photos, settings, shift):
    assert plan(photos, **settings).final_recipe.shift == shift


def test_uneven_classes_are_balanced_unless_the_user_says_otherwise(digits):
    uneven = replace(digits, train=Split(digits.train.images, np.array([0] * 90 + [1] * 10), []))
    assert choose_metric(make_settings({}), digits) == "accuracy"
    assert choose_metric(make_settings({}), uneven) == "balanced_accuracy"
    assert plan(uneven).final_recipe.balance
    assert not plan(uneven, metric="accuracy").final_recipe.balance


def test_a_plan_survives_being_stored(photos):
    state = RunState(CONV, 48, Round(600, None), plan(photos))
    assert RunState.from_json(state.to_json()) == state
