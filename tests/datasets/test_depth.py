import imagecodecs
import numpy as np
import pytest
from PIL import Image

from nas_a3c.errors import InputError
from tests.datasets.samples import class_files, load, noise, read_image, rows

RAMP = np.linspace(0, 1, 32 * 32).reshape(32, 32)
LABELS = np.arange(12) % 2


def ramps(low, high, dtype, count=12):
    rng = np.random.default_rng(0)
    return [rng.permutation(low + (high - low) * RAMP).astype(dtype) for _ in range(count)]


def save(
    root, names, images, write=lambda path, values: Image.fromarray(values).save(path, "TIFF")
):
    for name, values in zip(names, images, strict=True):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        write(root / name, values)


def write_colour_png(path, values):
    path.write_bytes(imagecodecs.png_encode(values))  # Pillow cannot write 16-bit colour.


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0, 1023, np.uint16),
        (29_000, 31_000, np.uint16),
        (-1000, 3000, np.int32),
        (2**30, 2**30 + 1000, np.int32),
        (0, 0.01, np.float32),
        (-5, 5, np.float32),
    ],
)
def test_deep_files_keep_their_contrast_and_predict_can_repeat_it(tmp_path, low, high, dtype):
    save(tmp_path, class_files(each=6), ramps(low, high, dtype))
    dataset = load(tmp_path)
    assert dataset.inputs.pixel_range == pytest.approx((low, high))
    for name, image, _ in rows(dataset):
        assert len(np.unique(image)) == 256
        again = read_image(
            tmp_path / name, dataset.input_shape, "stretch", dataset.inputs.pixel_range
        )
        np.testing.assert_array_equal(image, again)


def test_twelve_bit_colour_keeps_its_contrast(tmp_path):
    colour = noise(10, 16, 16, 3)
    save(tmp_path, class_files(), colour.astype(np.uint16) * 16, write_colour_png)
    expected = dict(zip(class_files(), colour, strict=True))
    for name, image, _ in rows(load(tmp_path)):
        np.testing.assert_array_equal(image, expected[name])


def test_neither_the_test_split_nor_a_hot_pixel_sets_the_range(tmp_path):
    training = ramps(0, 4095, np.uint16)
    training[0][0, 0] = 65_535
    save(tmp_path, class_files(each=6, prefix="train/"), training)
    save(tmp_path, class_files(each=6, prefix="test/"), ramps(0, 60_000, np.uint16))
    assert 4095 <= load(tmp_path, force=True).inputs.pixel_range[1] < 5200


@pytest.mark.parametrize(
    ("images", "expected"),
    [
        (noise(12, 8, 8), None),
        (noise(12, 8, 8) // 16 * 1.0, (0, 255)),
        (noise(12, 8, 8) // 4 / 255, (0, 1)),
        (ramps(0.1, 0.9, float), (0, 1)),
        (ramps(100, 65_000, np.uint16), (0, 65_535)),
        (ramps(0, 4095, np.uint16), (0, 4095)),
    ],
)
def test_arrays_keep_their_usual_range_unless_it_costs_contrast(images, expected):
    assert load((images, LABELS)).inputs.pixel_range == expected


@pytest.mark.parametrize("brightest", [0.01, 3, 5000])
def test_floats_that_eight_bits_would_not_suit_are_taken_as_given(brightest):
    data = load((ramps(0, brightest, np.float32), LABELS))
    assert (data.inputs.is_picture, data.train.images.max()) == (False, pytest.approx(brightest))


@pytest.mark.parametrize(("train", "test"), [(1 / 255, 1.0), (1.0, 1 / 255)])
def test_a_split_on_another_scale_is_refused_with_both_ranges(tmp_path, train, test):
    x = noise(12, 8, 8)
    np.savez(tmp_path / "a.npz", x=x * train, y=LABELS, x_test=~x * test, y_test=LABELS)
    with pytest.raises(InputError, match=rf"0 to {255 * test:g}, .* 0 to {255 * train:g}\."):
        load(tmp_path / "a.npz")


def test_deep_test_files_on_another_scale_are_refused(tmp_path):
    save(tmp_path, class_files(each=6, prefix="train/"), ramps(100, 400, np.float32))
    save(tmp_path, class_files(each=6, prefix="test/"), ramps(0.1, 0.4, np.float32))
    with pytest.raises(InputError, match="test images are on another scale"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("marker", "dtype"),
    [(-9999, np.float32), (-3e38, np.float32), (65535, np.uint16), (0, np.uint16)],
)
def test_a_marker_for_no_data_does_not_set_the_range(tmp_path, marker, dtype):
    images = ramps(3100, 3400, dtype)
    images[0][:8] = images[7][:2] = marker
    save(tmp_path, class_files(each=6), images)
    assert min(len(np.unique(image)) for _, image, _ in rows(load(tmp_path))) > 128
