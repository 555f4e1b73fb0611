import numpy as np
import pytest
from pydantic import TypeAdapter

from nas_a3c.datasets.summary import account
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec
from tests.datasets.samples import class_files, load, noise, rows, write_images

LABELS = np.arange(30) % 3


def uniform(*shape):
    return np.random.default_rng(0).random((30, *shape))


def walks(steps, channels):
    return 128 + (uniform(steps, channels) - 0.5).cumsum(axis=1) * 10


def text():
    return np.where(uniform(8, 40) < 0.3, 0, 255).astype(np.uint8).repeat(4, 1).repeat(4, 2)


@pytest.mark.parametrize(
    "x",
    [
        (uniform(1000, 12) * 4095).astype(np.uint16),
        (uniform(32, 500) * 4095).astype(np.int32),
        uniform(1000, 12),
        uniform(1000, 12, 1),
        uniform(200, 20, 3),
        uniform(30, 14),
        noise(30, 12, 300),
        noise(30, 300, 20),
        walks(200, 24).astype(np.uint8).swapaxes(1, 2),
        walks(30, 14).astype(np.uint8),
    ],
)
def test_what_may_be_a_signal_is_neither_resampled_nor_rounded(x):
    dataset = load((x, LABELS), side=8)
    assert account(dataset)["kind"] == "signal"
    for name, grid, _ in rows(dataset):
        np.testing.assert_array_equal(
            dataset.inputs.from_grid(grid[None])[0], np.float32(x[int(name)])
        )


@pytest.mark.parametrize("x", [text(), text() / 255, uniform(32, 32), uniform(16, 32, 3)])
def test_pictures_stay_pictures(x):
    assert account(load((x, LABELS)))["kind"] == "picture"


@pytest.mark.parametrize("arrange", [np.array, lambda x: x.swapaxes(1, 2), lambda x: x[..., None]])
@pytest.mark.parametrize(
    ("swings", "levels"), [(np.logspace(-3, 7, 14), 0), (1, np.eye(14)[5] * 1013)]
)
def test_unlike_sensors_are_scaled_apart(arrange, swings, levels):
    dataset = load((arrange((uniform(30, 14) - 0.5) * swings + levels), LABELS))
    inputs, adapter = dataset.inputs, TypeAdapter(InputSpec)
    assert inputs.grid == adapter.validate_json(adapter.dump_json(inputs)).grid == (30, 1, 14)
    np.testing.assert_allclose((dataset.train.images * inputs.scaling[0]).std((0, 1, 2)), 1, 1e-3)


def test_a_stored_map_stays_a_map():
    assert InputSpec((30, 14), "float32", mean=(3,), deviation=(2,)).grid == (30, 14, 1)


def test_the_user_may_say_what_arrays_are(tmp_path):
    assert load((noise(30, 16, 16), LABELS), kind="signal").inputs.kind == "signal"
    assert load((uniform(100, 12) - 3, LABELS), kind="picture").input_shape == (100, 12, 1)
    with pytest.raises(InputError, match="cannot be pictures"):
        load((uniform(100, 3), LABELS), kind="picture")
    write_images(tmp_path, class_files())
    with pytest.raises(InputError, match="Image files are pictures"):
        load(tmp_path, kind="signal")


@pytest.mark.parametrize("shape", [(512, 512, 13), (1_000_001,), (1024, 1024)])
def test_values_over_the_limit_are_refused(shape):
    with pytest.raises(InputError, match=r"limit is 1,000,000\. Cut them"):
        load((np.broadcast_to(np.int8(-1), (4, *shape)), [0, 1, 0, 1]))


def test_a_size_over_the_limit_is_refused_before_decoding(tmp_path):
    write_images(tmp_path, class_files(each=3))
    with pytest.raises(InputError, match=r"768 x 1024 x 3 .* Lower --image-size"):
        load(tmp_path, image_size="768x1024")
    assert load(tmp_path, image_size=512).input_shape == (512, 512, 3)
