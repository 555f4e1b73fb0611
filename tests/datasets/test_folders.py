import shutil

import numpy as np
import pytest
from pydantic import ValidationError

from nas_a3c.datasets import DataSettings, Skipped, describe
from nas_a3c.datasets.loading import shrink
from nas_a3c.errors import InputError
from tests.datasets.samples import (
    assert_holds,
    class_files,
    load,
    read_image,
    rows,
    splits_of,
    write_images,
)


def parent_of(name):
    return name.split("/")[-2]


def test_sub_folders_are_classes(tmp_path):
    classes = ("2", "10", "crème brûlée", "train", "猫")
    pixels = write_images(tmp_path, class_files(classes))
    write_images(tmp_path, ["__MACOSX/2/0.png", ".ipynb_checkpoints/0.png", "2/._0.png"])
    (tmp_path / "2/Thumbs.db").touch()
    dataset = load(tmp_path)
    assert (dataset.classes, dataset.warnings, dataset.skipped) == (classes, (), ())
    assert_holds(dataset, pixels, parent_of)


@pytest.mark.parametrize("validation", ["val", "valid", "Validation"])
def test_split_folders_are_kept(tmp_path, validation):
    given = [class_files(prefix=f"{split}/") for split in ("train", validation, "test")]
    pixels = write_images(tmp_path, [name for names in given for name in names])
    dataset = load(tmp_path)
    assert [sorted(split.names) for split in splits_of(dataset)] == given
    assert_holds(dataset, pixels, parent_of)


def test_a_missing_split_comes_out_of_training_and_unlabelled_images_are_named(tmp_path):
    validation = class_files(prefix="val/")
    write_images(tmp_path, [*class_files(prefix="train/"), *validation, "test/unknown.png"])
    dataset = load(tmp_path)
    assert sorted(dataset.validation.names) == validation
    assert all(name.startswith("train/") for name in dataset.test.names)
    assert "test/unknown.png" in dataset.warnings[0]


def test_a_wrapping_folder_is_looked_into(tmp_path):
    pixels = write_images(tmp_path / "archive", class_files())
    assert_holds(load(tmp_path), pixels, parent_of)


def test_an_accent_is_one_class_however_it_is_encoded(tmp_path):
    names = class_files(("caf\u00e9", "tea"), prefix="train/")
    write_images(tmp_path, names + class_files(("cafe\u0301", "tea"), prefix="test/"))
    assert load(tmp_path).classes == ("caf\u00e9", "tea")


@pytest.mark.parametrize(
    ("shape", "channels", "mirror"), [((8, 8), 1, False), ((8, 8, 3), 3, True)]
)
def test_grey_files_stay_grey_and_are_not_mirrored(tmp_path, shape, channels, mirror):
    pixels = write_images(tmp_path, class_files(), shape)
    dataset = load(tmp_path)
    assert (dataset.input_shape, dataset.mirror) == ((8, 8, channels), mirror)
    assert_holds(dataset, pixels, parent_of)


def test_the_search_sees_what_predict_decodes(tmp_path):
    write_images(tmp_path, class_files(prefix="train/"), (30, 60))
    write_images(tmp_path, class_files(prefix="test/"), (50, 20, 3))
    dataset = load(tmp_path, side=14)
    assert dataset.input_shape == (10, 20, 1), "test images have no say"
    for name, image, _ in rows(dataset):
        decoded = read_image(tmp_path / name, dataset.input_shape, dataset.inputs.resize)
        np.testing.assert_array_equal(image, decoded)


@pytest.mark.parametrize(
    ("size", "side", "expected"),
    [((28, 30), 64, (28, 30)), ((300, 400), 64, (56, 72)), ((10, 1000), 20, (8, 200))],
)
def test_the_default_size_keeps_the_shape_and_never_enlarges(size, side, expected):
    assert shrink(size, side) == expected


@pytest.mark.parametrize("size", ["7", "2000", "big", "32x", 0])
def test_an_unusable_image_size_is_refused(size):
    with pytest.raises(ValidationError, match="image_size"):
        DataSettings(image_size=size)


def test_a_few_bad_files_are_skipped_and_named_but_many_stop_the_search(tmp_path):
    pixels = write_images(tmp_path, class_files(each=10))
    (tmp_path / "cat/3.png").write_bytes(b"")
    del pixels["cat/3.png"]
    dataset = load(tmp_path, image_size=8)
    assert dataset.skipped == (Skipped("cat/3.png", "empty file"),)
    assert_holds(dataset, pixels, parent_of)
    cats, dogs = (
        "/".join(str(sum(split.labels == label)) for split in splits_of(dataset))
        for label in (0, 1)
    )
    assert describe(dataset) == [
        f"Data: {tmp_path.name}, 19 images at 8 x 8, colour",
        "Labels: the folders' names",
        "Split: {} train, {} validation, {} test".format(*map(len, splits_of(dataset))),
        f"Classes (2): cat ({cats}), dog ({dogs})",
        "Skipped 1 image:",
        "  cat/3.png: empty file",
    ]

    (tmp_path / "dog/3.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"2 of 20 images .* more than 5% \(cat/3.png"):
        load(tmp_path)


def test_a_class_too_small_to_split_is_named_and_still_trained(tmp_path):
    write_images(tmp_path, [*class_files(), "yeti/0.png"])
    dataset = load(tmp_path)
    assert "yeti/0.png" in dataset.train.names
    assert "'yeti' (too few to split)" in dataset.warnings[0]


def test_a_training_copy_of_a_test_image_is_left_out_whatever_its_label(tmp_path):
    write_images(tmp_path, class_files(prefix="train/") + class_files(prefix="test/"))
    shutil.copy(tmp_path / "train/cat/0.png", tmp_path / "test/dog/0.png")
    assert [each.name for each in load(tmp_path).ignored()] == ["train/cat/0.png"]


def test_identical_images_with_different_labels_are_reported(tmp_path):
    write_images(tmp_path, class_files())
    shutil.copy(tmp_path / "cat/0.png", tmp_path / "dog/0.png")
    assert "different labels: cat/0.png (cat) = dog/0.png (dog)" in load(tmp_path).warnings[0]


def test_a_folder_of_untagged_images_is_no_class(tmp_path):
    write_images(tmp_path, class_files(("cat", "dog", "no_label")))
    dataset = load(tmp_path)
    assert dataset.classes == ("cat", "dog")
    assert "Ignored 5 files labelled 'no_label'" in dataset.warnings[0]
