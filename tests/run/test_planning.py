from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.datasets import Split
from nas_a3c.run.description import choose_metric
from nas_a3c.run.planning import Machine, final_cap, make_plan, replan
from nas_a3c.run.state import Round, RunState
from nas_a3c.settings import make_settings
from nas_a3c.space.cost import Speed
from nas_a3c.space.definition import read_definition

CONV = read_definition("conv")


@pytest.fixture
def photos(digits):
    train = Split(digits.train.images, np.arange(45_000) % 10, [])
    return replace(digits, input_shape=(32, 32, 3), train=train, mirror=True)


def plan(dataset, machine=None, **settings):
    made = make_settings({"episode": "grow"} | settings)
    return make_plan(made, made.seconds, dataset, CONV, machine or Machine())


def test_networks_and_scores_grow_with_the_budget(photos):
    fast = Speed(2e-14, 4e-12)
    short, usual = plan(photos, time="2m"), plan(photos, time="10m")
    long = plan(photos, Machine(fast, 1, gpus=1), time="2h", cache_size="16GB")
    flops = [p.cost_cap / p.speed.seconds_per_flop for p in (short, usual, long)]
    assert flops == sorted(flops)
    assert short.child_steps < usual.child_steps < long.child_steps
    assert [(p.depth, p.base.stem["stride"]) for p in (usual, long)] == [(5, 2), (8, 1)]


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
    assert make_plan(make_settings({}), 600, photos, without_priors, Machine()).withheld == ()


def test_fixed_epochs_are_the_same_training_on_any_machine(photos):
    for machine in (Machine(), Machine(Speed(1e-12, 1e-10))):
        made = plan(photos, machine, child_epochs=2, final_epochs=8)
        assert made.child_steps * made.child_recipe.batch == pytest.approx(90_000, rel=0.01)
        assert made.final_steps * made.final_recipe.batch == pytest.approx(360_000, rel=0.01)


def test_digits_are_not_mirrored_and_augmentation_can_be_turned_off(digits, photos):
    assert not plan(digits).base.augment["flip"]
    assert plan(photos).base.augment["flip"]
    assert str(plan(photos, augment="none").base.augment) == "augment(flip=false, shift=0)"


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
    made = plan(photos, **settings)
    assert made.base.augment["shift"] * made.final_recipe.shifts == shift


def test_uneven_classes_are_balanced_unless_the_user_says_otherwise(digits):
    uneven = replace(digits, train=Split(digits.train.images, np.array([0] * 90 + [1] * 10), []))
    assert choose_metric(make_settings({}), digits) == "accuracy"
    assert choose_metric(make_settings({}), uneven) == "balanced_accuracy"
    assert plan(uneven).final_recipe.balance
    assert not plan(uneven, metric="accuracy").final_recipe.balance


def test_a_plan_survives_being_stored(photos):
    state = RunState(CONV, photos.inputs, 10, 48, Round(600, None), plan=plan(photos))
    assert RunState.from_json(state.to_json()) == state


def test_a_longer_round_gets_its_own_final_training_and_the_same_children(photos):
    short, long = plan(photos, time="2m"), plan(photos, time="30m")
    again = replan(short, make_settings({"episode": "grow"}), 1800, photos, CONV)
    assert (short.final_recipe.shifts, again.final_recipe.shifts) == (False, True)
    assert (again.final_seconds, again.cost_cap) == (long.final_seconds, long.cost_cap)
    assert (again.child_recipe, again.child_steps) == (short.child_recipe, short.child_steps)


def test_edited_children_are_cheaper_than_the_final_network_and_both_follow_the_time(photos):
    short, long = (plan(photos, time=time, episode="edit") for time in ("4m", "1h"))
    assert short.child_cap < final_cap(short, 45_000) < final_cap(long, 45_000)
    assert short.child_steps < long.child_steps
    assert 1 <= short.patience < long.patience


def test_children_have_the_final_size_where_a_limit_decides_it(photos):
    free, held, loose = (
        plan(photos, time="30m", episode="edit", **limit)
        for limit in ({}, {"max_size": "96KB"}, {"max_size": "20MB"})
    )
    assert free.child_cap == loose.child_cap < held.child_cap < final_cap(held, 45_000)
    assert held.child_steps < free.child_steps


@pytest.mark.parametrize(
    ("time", "max_ram", "fine"),
    [("30m", "64KB", True), ("1m", "64KB", False), ("30m", "32KB", False)],
)
def test_a_small_model_sees_more_detail_if_time_and_ram_allow(photos, time, max_ram, fine):
    assert plan(photos, time=time, episode="edit", max_ram=max_ram, max_size="96KB").fine is fine
