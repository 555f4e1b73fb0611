import numpy as np
import pytest

from nas_a3c.evaluator.augmentation import asked_for
from nas_a3c.modes.methods.augmentation import camera_changes, measured, skill_kept
from nas_a3c.space.design import CAMERA
from tests.predictions import predictions

LABELS = np.arange(1000) % 20


def right(share, but=()):
    return predictions((np.arange(1000) < 1000 * share) & ~np.isin(LABELS, but), LABELS)


@pytest.mark.parametrize(
    ("plain", "changed", "safe"),
    [
        (right(0.8), right(0.78), True),
        (right(0.8), right(0.5), False),
        (right(0.8), right(0.8, but=[6, 9]), False),
        (right(0.06), right(0.06), False),
    ],
    ids=["kept", "lost", "two classes swapped", "nothing was learned"],
)
def test_a_change_is_safe_if_a_skilled_network_bears_it_in_every_class(plain, changed, safe):
    assert (skill_kept(plain, changed) >= 0.85) == safe


def choose(grid, epochs, harmful=lambda change: False, capacity=50, is_deep=False):
    def probe(changes, practice):
        return [right(0.9), *(right(0.2 if harmful(each) else 0.9) for each in changes)]

    return dict(measured(probe, grid, epochs, capacity, is_deep=is_deep).options)


def test_longer_trainings_get_more_of_what_is_safe():
    short, longer, longest = (choose((30, 30, 3), epochs) for epochs in (3, 15, 100))
    assert short == {"flip": True, "upend": True, "turn": True}
    assert longer == short | {"shift": 2}
    assert set(longest) > set(longer)


def test_a_network_too_small_to_overfit_gets_no_strong_changes():
    assert choose((30, 30, 3), 100, capacity=2) == choose((30, 30, 3), 15)


def test_a_deep_network_gets_shifts_twice_as_far_if_those_are_safe_too():
    assert choose((30, 30, 3), 100, is_deep=True) == choose((30, 30, 3), 100) | {"shift": 4}
    near = choose((30, 30, 3), 100, lambda change: change.shift == "4x4", is_deep=True)
    assert near == choose((30, 30, 3), 100)


def test_each_axis_is_judged_by_itself():
    chosen = choose((30, 45, 1), 15, lambda change: change.flip_vertical or change.shift == "2x0")
    assert chosen == {"flip": True, "shift": "0x3"}
    assert choose((120, 1, 6), 15, lambda change: change.flip_vertical) == {"shift": "8x0"}


@pytest.mark.parametrize("epochs", [15, 100])
@pytest.mark.parametrize(("practised", "moves"), [(0.9, True), (0.85, False)])
def test_shifts_that_still_harm_after_practice_change_the_label(epochs, practised, moves):
    def probe(changes, practice):
        shifted = practised if practice else 0.85
        return [right(0.9), *(right(shifted if each.shift else 0.9) for each in changes)]

    chosen = dict(measured(probe, (11, 11, 2), epochs, capacity=50).options)
    assert ("shift" in chosen, set(chosen) == {"flip", "upend", "turn"}) == (moves, not moves)


def camera(grid, **scores):
    def probe(changes, practice):
        varied = (next(name for name in CAMERA if getattr(e.camera, name)) for e in changes)
        return [right(0.9), *(right(scores.get(name, 0.9)) for name in varied)]

    return camera_changes(probe, grid)


def test_a_cameras_changes_are_weaker_where_they_do_more_harm():
    assert camera((30, 30, 3)) == CAMERA
    chosen = camera((30, 30, 3), light=0.72, grain=0.05)
    assert chosen == pytest.approx(CAMERA | {"light": 0.45, "grain": 0.011}, rel=0.05)


def test_light_and_colour_are_left_alone_where_they_are_the_label():
    assert set(camera((30, 30, 3), tint=0.45)) == {"light", "grain", "focus"}
    assert set(camera((30, 30, 1), light=0.45)) == {"grain", "focus"}


def test_what_the_user_asks_for_is_not_measured():
    assert str(asked_for("shift", (32, 32, 3))) == "augment(flip=false, shift=2)"
