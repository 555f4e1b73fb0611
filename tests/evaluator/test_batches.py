import itertools

import numpy as np
import pytest

from nas_a3c.evaluator.augmentation import Augmentation
from nas_a3c.evaluator.batches import batches
from nas_a3c.frameworks import keras
from nas_a3c.targets import Classes

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 6, 9, 3), np.uint8)
LABELS = np.arange(12)


def seen(augment, count, inputs=IMAGES, step=0):
    stream = batches(inputs.shape[1:], LABELS, 4, augment, 1, step)
    return [
        (int(label), image)
        for batch in itertools.islice(stream, count)
        for image, label in zip(batch.inputs(inputs), batch.labels, strict=True)
    ]


def test_only_pictures_end_without_the_strong_changes():
    strong = Augmentation(flip=True, shift=2, zoom=0.1, gain=0.2, cutmix=0.5)
    assert strong.at(0.9, (6, 9, 3)) == Augmentation(flip=True, shift=2)
    assert strong.at(0.5, (6, 9, 3)) == strong.at(0.9, (54, 1, 3)) == strong


def test_two_epochs_show_each_image_both_ways():
    pairs = seen(Augmentation(flip=True), 6)
    for label, original in enumerate(IMAGES):
        views = {image.tobytes() for own, image in pairs if own == label}
        assert views == {original.tobytes(), original[:, ::-1].tobytes()}


def test_a_shifted_image_is_a_crop_of_its_padded_self():
    offsets = set()
    for label, image in seen(Augmentation(shift=1), 30):
        padded = np.pad(IMAGES[label], ((1, 1), (1, 1), (0, 0)), "edge")
        (offset,) = (
            (row, column)
            for row, column in itertools.product(range(3), repeat=2)
            if np.array_equal(padded[row : row + 6, column : column + 9], image)
        )
        offsets.add(offset)
    assert len(offsets) == 9


def test_a_stream_taken_up_at_any_step_is_the_same_stream():
    augment = Augmentation(flip=True, shift=1)
    np.testing.assert_equal(seen(augment, 4) + seen(augment, 5, step=4), seen(augment, 9))


def test_flips_and_turns_give_all_eight_ways_that_a_square_can_lie():
    square = IMAGES[:, :, :6]
    pairs = seen(Augmentation(flip=True, flip_vertical=True, turn=True), 300, square)
    ways = [np.rot90(side, turns) for side in (square[0], square[0, ::-1]) for turns in range(4)]
    assert {image.tobytes() for label, image in pairs if label == 0} == {w.tobytes() for w in ways}


def test_a_sequence_is_shifted_along_its_steps_only():
    sequences = np.arange(12 * 10 * 2, dtype=np.float32).reshape(12, 10, 1, 2)
    moved = {
        image[5, 0, 1] - sequences[n, 5, 0, 1]
        for n, image in seen(Augmentation(shift="2x0"), 30, sequences)
    }
    assert moved == {-4, -2, 0, 2, 4}


def test_a_label_is_shared_as_its_pixels_are():
    plain = np.broadcast_to(LABELS[:, None, None, None], IMAGES.shape).astype(np.float32)
    batch = next(batches(plain.shape[1:], LABELS, 12, Augmentation(cutmix=0.5), seed=0))
    targets = batch.targets(Classes(12).encode)
    assert batch.shares.min() < 1
    assert targets @ LABELS == pytest.approx(batch.inputs(plain).mean(axis=(1, 2, 3)), abs=1e-4)


@pytest.mark.parametrize("ops", [np, keras.ops], ids=["numpy", "device"])
def test_a_sound_is_zoomed_smoothly_and_some_get_a_hiss(ops):
    ramps = np.tile(np.linspace(0, 1, 400, dtype=np.float32)[:, None, None], (40, 1, 1, 1))
    change = Augmentation(zoom=0.15, noise=0.25)
    draws = change.draw(ramps.shape[1:], np.zeros(40, bool), np.random.default_rng(0))
    changed = np.asarray(change.apply(ramps, draws, ops))[:, 100:300, 0, 0]
    roughness = np.diff(changed, 2).std(axis=1) / np.sqrt(6) / ramps.std()
    assert 8 < np.sum(roughness < 1e-5) < 25
    assert 0.007 < roughness[roughness > 1e-5].min() < 0.1 < roughness.max() < 0.3
