from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.backbones.pretrained import BackboneFiles
from nas_a3c.datasets import Split
from nas_a3c.evaluator.device import Device
from nas_a3c.inputs import InputSpec
from nas_a3c.layers.cost import Speed
from nas_a3c.modes import MODES
from nas_a3c.modes.grow_plan import withheld
from nas_a3c.modes.incumbent import patience
from nas_a3c.modes.methods.trained import final_cap
from nas_a3c.run.description import choose_target
from nas_a3c.run.opening import new_state
from nas_a3c.run.planning import Planner, affordable_side, replanned
from nas_a3c.run.problem import Problem
from nas_a3c.run.state import RunState
from nas_a3c.settings import make_settings
from nas_a3c.space.definition import read_definition

CONV = read_definition("conv")


@pytest.fixture
def photos(digits):
    train = Split(digits.train.images, np.arange(45_000) % 10, [])
    return replace(digits, inputs=InputSpec((32, 32, 3)), train=train, mirror=True)


def planner(dataset, device=None, definition=CONV, **settings):
    made = make_settings({"episode": "grow"} | settings)
    backbones = BackboneFiles(None, print)
    problem = Problem(made, dataset, choose_target(made, dataset), definition, backbones)
    return Planner(problem, device or Device(), made.seconds)


def planned(*given, **settings):
    asked = planner(*given, **settings)
    return MODES[asked.problem.settings.episode].plan(asked)


def plan(*given, **settings):
    return planned(*given, **settings)[0]


def test_networks_and_scores_grow_with_the_budget(photos):
    fast = Speed(2e-14, 4e-12)
    short, usual = plan(photos, time="2m"), plan(photos, time="10m")
    long = plan(photos, Device(fast, 1, gpus=1), time="2h", cache_size="16GB")
    flops = [p.cost_cap / p.device.speed.seconds_per_flop for p in (short, usual, long)]
    assert flops == sorted(flops)
    assert short.child_steps < usual.child_steps < long.child_steps
    assert [(p.fewest_children, p.base.branch.stem["stride"]) for p in (usual, long)] == [
        (5, 2),
        (8, 1),
    ]


def test_only_frozen_children_are_held_to_the_images_that_can_be_cached(photos):
    assert planned(photos)[1].frozen_images is None
    # Five layers' worth of the stem's 16 x 16 x 24 values, at two bytes each.
    assert planned(photos, inherit="frozen", cache_size=5 * 12_288 * 700)[1].frozen_images == 700


def test_layers_that_cannot_pay_are_withheld(photos, digits):
    assert withheld(planner(photos)) == ("sep", "dropout")
    assert withheld(planner(photos, max_params="50k")) == ("dropout",)
    assert withheld(planner(digits)) == ("sep",)
    assert withheld(planner(photos, final_epochs=100)) == ("sep",)
    assert withheld(planner(digits, final_epochs=5)) == ("sep", "dropout")
    without_priors = CONV.model_copy(update={"priors": False})
    assert withheld(planner(photos, definition=without_priors)) == ()


def test_fixed_epochs_are_the_same_training_on_any_machine(photos):
    for device in (Device(), Device(Speed(1e-12, 1e-10))):
        made = plan(photos, device, child_epochs=2, final_epochs=8)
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
    assert planner(digits).problem.target.metric == "accuracy"
    assert planner(uneven).problem.target.metric == "balanced_accuracy"
    assert planner(uneven, metric="accuracy").problem.target.metric == "accuracy"


def test_a_plan_survives_being_stored(photos):
    made, notes = planned(photos)
    stored = {notes.key: notes.model_dump(mode="json")}
    state = new_state(planner(photos).problem, "grow", plan=made, notes=stored)
    assert RunState.from_json(state.to_json()) == state
    assert state.read(type(notes)) == notes


def test_a_longer_round_gets_its_own_final_training_and_the_same_children(photos):
    short, long = plan(photos, time="2m"), plan(photos, time="30m")
    again = replanned(short, long)
    assert (short.final_recipe.shifts, again.final_recipe.shifts) == (False, True)
    assert (again.final_seconds, again.cost_cap) == (long.final_seconds, long.cost_cap)
    assert (again.child_recipe, again.child_steps) == (short.child_recipe, short.child_steps)


def test_edited_children_are_cheaper_than_the_final_network_and_both_follow_the_time(photos):
    short, long = (plan(photos, time=t, episode="edit") for t in ("4m", "1h"))
    assert short.child_cap < final_cap(short, 45_000) < final_cap(long, 45_000)
    assert short.child_steps < long.child_steps
    assert 1 < patience(240, short, 900) < patience(3600, long, 900)


def test_an_hour_on_sixteen_quick_cores_keeps_the_usual_depth(photos):
    cores, card = Device(Speed(1e-11, 2e-9), 1.7**4), Device(Speed(4.1e-15, 4.1e-12), 1, gpus=1)
    assert not planned(photos, cores, time="1h", episode="edit")[1].deep
    assert planned(photos, card, time="2m", episode="edit")[1].deep
    assert not planned(photos, card, time="2m", episode="edit", max_params="50k")[1].deep


def test_edits_get_less_time_where_the_validation_split_can_show_less(photos):
    made = plan(photos, time="1h", episode="edit")
    tried = [patience(3600, made, mistakes) for mistakes in (0, 100, 400, 4_000)]
    assert 1 == tried[0] < tried[1] < tried[2] == tried[3]


def test_first_scores_are_short_unless_the_user_fixes_their_length(photos):
    made, notes = planned(photos, time="10m", episode="edit")
    assert notes.rematch_steps == pytest.approx(5 * made.child_steps, abs=5)
    assert planned(photos, time="10m", episode="edit", child_epochs=1)[1].rematch_steps == 0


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
    _, notes = planned(photos, time=time, episode="edit", max_ram=max_ram, max_size="96KB")
    assert notes.fine is fine


def test_photos_are_decoded_larger_for_more_time_and_fewer_of_them(monkeypatch):
    monkeypatch.setattr("nas_a3c.run.planning.expected_device", lambda settings: Device())
    cases = ("10m", 5_000), ("10m", 200_000), ("2h", 5_000)
    sides = [affordable_side(make_settings({"time": t}), count, 80, 32) for t, count in cases]
    assert sides == [80, 40, 128]
