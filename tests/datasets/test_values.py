import numpy as np
import pytest
from pydantic import TypeAdapter

from nas_a3c.datasets import describe
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec
from tests.datasets.samples import load, noise, rows

LABELS = np.arange(30) % 3


def measurements(*shape):
    return np.random.default_rng(0).normal(-5, 300, (30, *shape))


@pytest.mark.parametrize(
    ("shape", "grid", "channels_first", "said"),
    [
        ((50,), (50, 1, 1), False, "50 steps of one channel"),
        ((50, 3), (50, 1, 3), False, "last axis taken as 3 channels"),
        ((3, 50), (50, 1, 3), True, "first axis taken as 3 channels"),
        ((32, 48), (32, 48, 1), False, "a map of one channel"),
        ((9, 10, 13), (9, 10, 13), False, "last axis"),
        ((5, 10, 12), (10, 12, 5), True, "first axis"),
        ((13, 9, 9), (9, 9, 13), True, "first axis"),
        ((32, 1, 48), (32, 1, 48), False, "last axis taken as 48"),
    ],
)
def test_values_are_kept_as_they_were_given(shape, grid, channels_first, said):
    x = measurements(*shape)
    dataset = load((x, LABELS), side=8)
    inputs = dataset.inputs
    assert (inputs.shape, inputs.grid, inputs.channels_first) == (shape, grid, channels_first)
    assert (inputs.dtype, dataset.train.images.shape[1:], dataset.mirror) == (
        "float32",
        grid,
        False,
    )
    assert said in describe(dataset)[0]
    for name, image, label in rows(dataset):
        np.testing.assert_array_equal(inputs.from_grid(image[None])[0], np.float32(x[int(name)]))
        assert label == str(LABELS[int(name)])


def test_each_channel_is_standardised_by_the_training_split_and_may_be_constant():
    x = measurements(3, 50) * np.array([[1e-9], [0], [1]]) + np.array([[0], [0.1], [1e5]])
    dataset = load((x, LABELS))
    factor, offset = dataset.inputs.scaling
    scaled = dataset.train.images * np.array(factor) + np.array(offset)
    np.testing.assert_allclose(scaled.mean((0, 1, 2)), 0, atol=1e-6)
    np.testing.assert_allclose(scaled.std((0, 1, 2)), [1, 0, 1], atol=1e-6)


@pytest.mark.parametrize(
    "x",
    [
        noise(30, 8, 8, 4),
        noise(30, 8, 8, 2),
        noise(30, 8, 8, 5),
        noise(30, 8, 8, 4) * np.uint8([1, 1, 1, 0]),
        noise(30, 8, 8).astype(np.int16) - 100,
        noise(30, 8, 8).astype(np.int32) * 1000,
        noise(30, 8, 8) / 200,
        noise(30, 7, 8),
    ],
)
def test_what_is_no_picture_is_values(x):
    inputs = load((x, LABELS)).inputs
    assert (inputs.dtype, inputs.shape) == ("float32", x.shape[1:])


def test_a_channel_that_is_clear_or_opaque_is_transparency():
    x = noise(30, 8, 8, 4)
    x[..., 3] = np.where(x[..., 3] < 128, 0, 255)
    x[:, 0, 0, 3] = 77
    assert load((x, LABELS), kind="picture").inputs == InputSpec((8, 8, 3))
    x[x[..., 3] == 0] = 0
    assert load((x, LABELS)).inputs == InputSpec((8, 8, 3))


@pytest.mark.parametrize("planes", [2, 4])
@pytest.mark.parametrize("kind", [np.uint8, np.float32])
def test_the_last_plane_of_a_board_hides_none_of_the_others(planes, kind):
    x = np.eye(planes + 1, dtype=kind)[noise(30, 8, 8) % (planes + 1)][..., 1:]
    data = load((x, LABELS))
    assert data.inputs.shape == (8, 8, planes)
    assert data.train.images[0].tolist() in x.tolist()


@pytest.mark.parametrize("top", [np.uint8(1), np.uint8(255), np.float32(1)])
def test_a_boards_white_pieces_are_not_lost_on_its_empty_squares(top):
    squares = noise(30, 8, 8) % 3
    x = np.stack([squares == 2, squares > 0], axis=-1) * top
    assert load((x, LABELS)).train.images[0].tolist() in x.tolist()


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e300])
def test_nan_and_infinity_are_refused_with_the_array_and_the_row(tmp_path, bad):
    x, damaged = measurements(20, 3), measurements(20, 3)
    damaged[17, 4, 1] = bad
    np.savez(tmp_path / "a.npz", x_train=x, y_train=LABELS, x_test=damaged, y_test=LABELS)
    with pytest.raises(InputError, match="Row 17 of the inputs in x_test"):
        load(tmp_path / "a.npz")


def test_values_are_never_resized():
    with pytest.raises(InputError, match="Leave out --image-size"):
        load((measurements(16, 16), LABELS), image_size=8)


def test_the_inputs_survive_being_stored_as_json():
    adapter, inputs = TypeAdapter(InputSpec), load((measurements(3, 50), LABELS)).inputs
    assert adapter.validate_json(adapter.dump_json(inputs)) == inputs
    assert adapter.validate_python({"shape": [8, 8, 1]}) == InputSpec((8, 8, 1))


@pytest.mark.parametrize("marker", [-9999, -999.9, 99999, -32768, -3.4028235e38])
def test_a_marker_for_no_data_is_refused_by_name(marker):
    x = measurements(50, 3) / 300 + [0, 0, -5e4]
    x[7, 10:14, 1] = marker
    with pytest.raises(InputError, match=r"Channel 1 holds .* marker for no data"):
        load((x, LABELS))
    assert load((x, LABELS), force=True).inputs.grid == (50, 1, 3)


def test_clipped_sound_holds_no_marker():
    x = (measurements(50) * 100).clip(-32768, 32767).astype(np.int16)
    assert load((x, LABELS)).warnings == ()


@pytest.mark.parametrize("split", ["val", "test"])
@pytest.mark.parametrize("factor", [1 / 32768, 1000])
def test_a_split_in_another_unit_is_refused_unless_forced(tmp_path, split, factor):
    x = measurements(50, 3)
    held_out = {f"x_{split}": x[:, ::-1] * factor, f"y_{split}": LABELS}
    np.savez(tmp_path / "a.npz", x=x, y=LABELS, **held_out)
    assert len(load(tmp_path / "a.npz", force=True).train)
    with pytest.raises(InputError, match="another scale"):
        load(tmp_path / "a.npz")
