from dataclasses import replace

import numpy as np
import pytest

import nas_a3c
from nas_a3c.evaluator.augmentation import ANY, Augmentation, Draws, asked_for
from nas_a3c.evaluator.camera import Camera
from nas_a3c.evaluator.examples import Examples
from nas_a3c.evaluator.features import _varied
from nas_a3c.frameworks import keras
from nas_a3c.layers.choices import Choice
from nas_a3c.space import starts
from nas_a3c.space.definition import read_definition
from nas_a3c.space.design import CAMERA
from nas_a3c.space.given import GivenDesign
from tests.networks import task

GREY = np.full((400, 12, 10, 3), 100, np.uint8)
NOISE = np.random.default_rng(0).integers(90, 160, GREY.shape, np.uint8)


def changed(images, **options):
    augment = Augmentation.of(Choice.of("augment", **options))
    draws = augment.draw(images.shape[1:], np.zeros(len(images), bool), np.random.default_rng(0))
    return augment.apply(images, draws), draws


@pytest.mark.parametrize(("throughout", "varied"), [(False, 200), (True, 300)])
def test_part_of_a_batch_stays_clean_and_the_rest_stays_a_picture(throughout, varied):
    found, _ = changed(bright := NOISE + 90, **CAMERA, throughout=throughout)
    np.testing.assert_array_equal(found[varied:], bright[varied:])
    assert np.mean(np.abs(found - bright)[:varied].max(axis=(1, 2, 3)) > 1) > 0.9
    assert found.min() >= 0 and found.max() == 255


def test_light_scales_all_channels_alike():
    found, _ = changed(GREY, light=np.log(4))
    assert np.ptp(found, axis=(1, 2, 3)).max() == 0
    assert (found.min(), found.max()) == pytest.approx((25, 200), rel=0.1)


def test_a_tint_trades_red_for_blue_and_leaves_a_grey_picture_alone():
    red, _, blue = changed(GREY, tint=np.log(1.5))[0][:, 0, 0].T
    assert red * blue == pytest.approx(100**2, rel=1e-4)
    assert (red.min(), red.max()) == pytest.approx((67, 150), rel=0.05)
    np.testing.assert_array_equal(changed(GREY[..., :1], tint=0.3)[0], GREY[..., :1])


def test_grain_is_noise_of_up_to_its_share_of_white():
    assert changed(GREY, grain=0.04)[0].std(axis=(1, 2, 3)).max() == pytest.approx(10.2, rel=0.1)


def test_focus_blurs_and_sharpens_and_moves_nothing():
    found, _ = changed(NOISE, focus=0.25)
    contrast = found.std(axis=(1, 2, 3)) / NOISE.std(axis=(1, 2, 3))
    assert contrast.min() < 0.4 and contrast.max() > 2
    dot = np.zeros((400, 9, 9, 1), np.uint8)
    dot[:, 4, 4] = 100
    found, _ = changed(dot, focus=0.25)
    np.testing.assert_allclose(found, found[:, ::-1, ::-1], atol=1e-4)


def test_a_probe_makes_each_change_in_full_in_both_directions():
    found = Augmentation(camera=Camera(light=np.log(4))).surely(GREY[:4])
    assert sorted(found[:, 0, 0, 0]) == pytest.approx([25, 25, 200, 200])


def test_a_probe_changes_two_classes_that_alternate_in_both_directions():
    for change in Augmentation(camera=Camera(light=0.5)), Augmentation(gain=0.2):
        is_dimmed = change.surely(GREY)[:, 0, 0, 0] < 100
        assert 0.4 < is_dimmed[::2].mean() < 0.6


def test_a_training_ends_on_clean_photos_unless_the_changes_were_asked_for():
    measured = Augmentation(flip=True, camera=Camera(**CAMERA))
    assert measured.at(0.7, GREY.shape[1:]) == measured
    assert measured.at(0.8, GREY.shape[1:]) == Augmentation(flip=True)
    asked = Augmentation.of(asked_for("camera", GREY.shape[1:]))
    assert asked.at(0.99, GREY.shape[1:]).camera == Camera(**CAMERA)


def test_a_device_makes_the_same_changes():
    expected, draws = changed(NOISE[:7], flip=True, shift=1, **CAMERA)
    tensors = map(keras.ops.convert_to_tensor, (np.float32(NOISE[:7]), *draws))
    found = ANY.apply(next(tensors), Draws(*tensors), keras.ops)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_flag_adds_to_what_auto_chose_and_its_text_parses_back():
    augment = asked_for("camera", (8, 8, 1), Choice.of("augment", flip=True))
    assert Augmentation.of(augment) == Augmentation(
        flip=True, camera=Camera(**CAMERA), throughout=True
    )
    own = replace(task(), base=task().base.but(augment=augment))
    assert GivenDesign(str(own.base), read_definition("conv")).network(task()).design == own.base
    tapped = starts.tapped(own, "resnet18", 2, Choice.of("picture", size="16x16"))
    assert dict(tapped.design.augment.options) == CAMERA


def test_a_solved_head_sees_half_of_its_training_images_changed_however_they_are_batched(digits):
    examples, camera = Examples.of(digits)[:300], Camera(**CAMERA)
    found = _varied(examples, camera)
    differs = (found != examples.images).any(axis=(1, 2, 3))
    assert 0.35 < differs[examples.is_training].mean() < 0.55
    assert not differs[~examples.is_training].any()
    np.testing.assert_array_equal(_varied(examples[7:30], camera), found[7:30])


def test_signals_are_refused(tmp_path):
    data = np.random.default_rng(0).normal(size=(60, 30)), np.arange(60) % 2
    with pytest.raises(nas_a3c.InputError, match="--augment camera is for pictures"):
        nas_a3c.search(data, augment="camera", out=tmp_path / "a")
    design = "raw | learned(stride=2, width=8) | empty | flat | augment(light=0.5)"
    with pytest.raises(nas_a3c.InputError, match="design's light is for pictures"):
        nas_a3c.train(design, data, out=tmp_path / "b")
