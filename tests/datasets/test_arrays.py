import numpy as np
import pytest

from nas_a3c.datasets import listing
from nas_a3c.datasets.decode import stacks
from nas_a3c.errors import InputError
from tests.datasets.samples import assert_holds_arrays, load, noise, splits_of

GREY = noise(30, 8, 10)
COLOUR = noise(30, 8, 10, 3)
LABELS = np.arange(30) // 10


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(listing, "BLOCK_BYTES", 1000)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (GREY, GREY),
        (GREY[..., None], GREY),
        (GREY.astype(np.int64), GREY),
        (GREY.astype(np.uint16) * 257, GREY),
        (GREY / 255, GREY),
        (GREY.astype(np.float32), GREY),
        (GREY > 127, (GREY > 127) * 255),
        (list(COLOUR), COLOUR),
        (COLOUR.transpose(0, 3, 1, 2), COLOUR),
        (np.concatenate([COLOUR, np.full((30, 8, 10, 1), 255)], axis=3), COLOUR),
    ],
)
def test_every_form_of_images_gives_the_same_pixels(given, expected):
    assert_holds_arrays(load((given, LABELS)), expected, LABELS)


@pytest.mark.parametrize(
    ("given", "classes"),
    [
        (LABELS[:, None], ("0", "1", "2")),
        (LABELS[None], ("0", "1", "2")),
        (np.eye(3)[LABELS].T, ("0", "1", "2")),
        (LABELS.astype(float), ("0", "1", "2")),
        (np.eye(3)[LABELS], ("0", "1", "2")),
        (np.array([-1, 2, 10])[LABELS], ("-1", "2", "10")),
        (np.array(["007", "NA", "猫"], object)[LABELS], ("007", "NA", "猫")),
        (np.array([b"a2", b"a10", b"b"])[LABELS], ("a2", "a10", "b")),
    ],
)
def test_every_form_of_labels_gives_its_classes_in_natural_order(given, classes):
    dataset = load((GREY, given))
    assert dataset.classes == classes
    assert_holds_arrays(dataset, GREY, np.array(classes)[LABELS])


@pytest.mark.parametrize(
    ("images", "labels", "cause"),
    [
        (GREY, LABELS[:-1], "30 inputs but 29 labels"),
        (GREY, np.zeros(30), "only one class"),
        (GREY[:0], LABELS[:0], "empty"),
        (np.where(np.arange(30)[:, None, None] == 17, np.nan, GREY), LABELS, "Row 17 .* NaN"),
        (GREY[:, 0, 0], LABELS, "Reshape"),
        (COLOUR[..., None], LABELS, "Reshape"),
        ([GREY[0], GREY[1, :, :8]], [0, 1], "differ in shape"),
        (GREY, LABELS / 2, "could be classes or amounts"),
        (GREY, [None, *LABELS[1:]], "Some labels are NaN"),
        (GREY, ["", *"ab" * 14, "a"], "A label is empty"),
        (GREY, ["nan", *"ab" * 14, "a"], "'nan', which marks a missing one"),
        (GREY, ["None", *"01" * 14, "0"], "'None', which marks a missing one"),
        (GREY, np.ones((30, 3)), "have the same label"),
        (GREY[:2], [0, 1], "at least 3 different ones"),
        (np.zeros((5001, 8, 8)), np.arange(5001), "5,001 numbers from 0 to 5000"),
    ],
)
def test_unusable_arrays_are_refused_with_the_cause(images, labels, cause):
    with pytest.raises(InputError, match=cause):
        load((images, labels))


def test_arrays_are_resized_when_asked():
    flat = np.broadcast_to(COLOUR[:, :1, :1], COLOUR.shape)
    dataset = load((flat, LABELS), image_size="12x9")
    assert_holds_arrays(dataset, np.broadcast_to(COLOUR[:, :1, :1], (30, 12, 9, 3)), LABELS)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", ["C", "F"])
def test_an_npz_gives_what_its_arrays_give(tmp_path, save, order):
    save(tmp_path / "a.npz", X=np.asarray(COLOUR / 255, order=order), y=LABELS)
    assert load(tmp_path / "a.npz").fingerprint == load((COLOUR, LABELS)).fingerprint


def test_an_npz_keeps_its_own_splits(tmp_path):
    parts = {"train": slice(0, 30, 3), "val": slice(1, 30, 3), "test": slice(2, 30, 3)}
    arrays = {f"x_{name}": GREY[part] for name, part in parts.items()}
    np.savez(
        tmp_path / "a.npz", **arrays, **{f"y_{name}": LABELS[at] for name, at in parts.items()}
    )
    for split, part in zip(splits_of(load(tmp_path / "a.npz")), parts.values(), strict=True):
        order = [int(name) for name in split.names]
        assert sorted(order) == list(range(10))
        np.testing.assert_array_equal(split.images[..., 0], GREY[part][order])
        np.testing.assert_array_equal(split.labels, LABELS[part][order])


def test_test_labels_change_nothing_that_a_search_sees(tmp_path):
    def with_test_labels(name, labels):
        np.savez(tmp_path / name, x_train=GREY, y_train=LABELS, x_test=~GREY[::3], y_test=labels)
        return load(tmp_path / name)

    first, second = with_test_labels("a.npz", LABELS[::3]), with_test_labels("b.npz", [0] * 10)
    assert first.fingerprint == second.fingerprint
    assert list(first.validation.names) == list(second.validation.names)
    assert first.test_fingerprint != second.test_fingerprint


def test_an_array_in_the_npz_can_group_images(tmp_path):
    np.savez(tmp_path / "a.npz", x=GREY, y=LABELS, patient=np.arange(30) // 2)
    for split in splits_of(load(tmp_path / "a.npz", group="patient")):
        assert {int(name) ^ 1 for name in split.names} == {int(name) for name in split.names}


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": GREY, "y": LABELS.astype(object)}, "Python objects"),
        ({"arr_0": GREY, "arr_1": LABELS}, "holds arr_0, arr_1"),
        (
            {"x": GREY, "y": np.eye(3)[LABELS], "x_val": ~GREY, "y_val": np.eye(2)[LABELS % 2]},
            "number of columns: 3 for the inputs in x and 2",
        ),
        ({"x": GREY, "y": LABELS, "x_val": GREY}, "no y_val"),
        ({"x": GREY, "y": LABELS, "x_val": COLOUR, "y_val": LABELS}, "differ in shape"),
        ({"x": GREY, "y": LABELS, "x_val": GREY, "y_val": LABELS + 1}, "no images of '3'"),
    ],
)
def test_an_unusable_npz_is_refused_with_the_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "names",
    [
        ("X_train", "y_train", "X_dev", "y_dev"),
        ("trainX", "trainY", "validX", "validY"),
        ("train_set_x", "train_set_y", "val_set_x", "val_set_y"),
        ("train_data", "train_labels", "validation_data", "validation_labels"),
    ],
)
@pytest.mark.parametrize("as_files", [False, True])
def test_arrays_are_found_under_their_usual_names(tmp_path, names, as_files):
    arrays = dict(zip(names, (GREY, LABELS, ~GREY[::5], LABELS[::5]), strict=True))
    if as_files:
        for name, array in arrays.items():
            np.save(tmp_path / name, array)
    else:
        np.savez(tmp_path / "a.npz", **arrays)
    dataset = load(tmp_path)
    assert (len(dataset.validation), dataset.warnings) == (6, ())


def test_an_npz_for_each_split_is_kept_and_unlabelled_arrays_are_named(tmp_path):
    np.savez(tmp_path / "train.npz", x=GREY, y=LABELS)
    np.savez(tmp_path / "val.npz", x=~GREY[::5], y=LABELS[::5])
    np.savez(tmp_path / "test.npz", x=GREY[:3])
    dataset = load(tmp_path)
    assert len(dataset.validation) == 6
    assert "x of test.npz" in dataset.warnings[0]


def test_a_fortran_array_that_does_not_fit_in_memory_names_the_fix(tmp_path, monkeypatch):
    def whole(stored, read=stacks.Stored.whole):
        if stored.fortran_order:
            raise MemoryError
        return read(stored)

    monkeypatch.setattr(stacks.Stored, "whole", whole)
    np.savez(tmp_path / "a.npz", x=np.asfortranarray(GREY), y=LABELS)
    with pytest.raises(InputError, match=r"Fortran.*ascontiguousarray"):
        load(tmp_path / "a.npz")


def test_a_truncated_npz_is_refused(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, x=GREY, y=LABELS)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(InputError, match="not a readable"):
        load(path)
