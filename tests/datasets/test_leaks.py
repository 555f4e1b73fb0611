"""No held-out input is known from training: not as a copy, an overlap or one of its group."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from nas_a3c.datasets import describe
from nas_a3c.datasets.split import overlaps
from nas_a3c.datasets.summary import account
from nas_a3c.errors import InputError
from tests.datasets.samples import load, noise, splits_of, write_images

LABELS = np.arange(60) % 2
PATIENTS = np.arange(60) % 20


def waves(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def windows(recordings, length, stride):
    starts = range(0, recordings.shape[1] - length + 1, stride)
    return np.array([each[start : start + length] for each in recordings for start in starts])


def saved(folder, **arrays):
    np.savez(folder / "a.npz", **arrays)
    return folder / "a.npz"


def members(dataset, key=int):
    return [{key(name) for name in split.names} for split in splits_of(dataset)]


def are_apart(sets):
    return sum(map(len, sets)) == len(set().union(*sets))


def table(folder, title, ids, folders=False):
    names = [f"{label if folders else 'images'}/{n}.png" for n, label in enumerate(LABELS)]
    write_images(folder, names)
    lines = [",".join(map(str, row)) for row in zip(names, LABELS, ids, strict=True)]
    (folder / "labels.csv").write_text("\n".join([f"file,label,{title}", *lines]))
    return folder


def patient_of(name):
    return int(name.partition("/")[2][:-4]) % 20


def test_training_copies_of_held_out_inputs_are_left_out_and_counted(tmp_path):
    x = noise(60, 8, 8)
    dataset = load(saved(tmp_path, x=x, y=LABELS, x_test=x[:20], y_test=LABELS[:20]))
    train, validation, test = members(dataset)
    assert (train | validation, len(test)) == (set(range(20, 60)), 20)
    assert "Left out: 20 training inputs" in "".join(describe(dataset))
    assert len(account(dataset)["left_out"]) == 20


def test_a_test_split_that_is_the_training_split_is_refused(tmp_path):
    x = waves(60, 20)
    with pytest.raises(InputError, match="Every training input of '0', '1' is a copy"):
        load(saved(tmp_path, x=x, y=LABELS, x_test=x, y_test=LABELS))


def test_a_test_split_that_repeats_validation_is_a_caveat(tmp_path):
    x, held = waves(60, 20), waves(60, 20, seed=1)
    source = saved(tmp_path, x=x, y=LABELS, x_val=held, y_val=LABELS, x_test=held, y_test=LABELS)
    assert "repeats 60 test inputs" in load(source).caveats[0]


@pytest.mark.parametrize("folders", [False, True])
@pytest.mark.parametrize("title", ["patient_id", "Subject", "speakerID", "Case No."])
def test_a_column_that_names_a_subject_groups_by_default(tmp_path, title, folders):
    dataset = load(table(tmp_path, title, PATIENTS, folders))
    assert are_apart(members(dataset, patient_of))
    assert (account(dataset)["groups"], dataset.warnings) == (20, ())
    assert len(set(dataset.test.groups)) == len(dataset.test) / 3
    assert f"Groups: by '{title}'" in "".join(describe(dataset))
    assert not are_apart(members(load(tmp_path, group="none"), patient_of))


@pytest.mark.parametrize(
    ("title", "ids"),
    [("age", PATIENTS), ("patient", range(60)), ("patient", [7] * 60), ("person", PATIENTS // 10)],
)
def test_a_column_that_ties_nothing_together_changes_nothing(tmp_path, title, ids):
    dataset = load(table(tmp_path, title, ids))
    assert (dataset.groups, dataset.fingerprint) == (None, load(tmp_path, group="none").fingerprint)
    assert len(set(dataset.test.groups)) == len(dataset.test)


def test_an_id_is_one_group_however_it_is_written_and_a_missing_one_is_none(tmp_path):
    ids = [form.format(n) for form in ("{}", "{}.0", "{:03}") for n in range(20)]
    dataset = load(table(tmp_path, "patient", ["NA", "nan", *ids[2:]]))
    assert dataset.groups == 20


def test_an_array_that_names_a_subject_groups_by_default(tmp_path):
    dataset = load(saved(tmp_path, x=waves(60, 20), y=LABELS, subjects=PATIENTS))
    assert are_apart(members(dataset, lambda name: int(name) % 20))
    assert (dataset.groups, dataset.warnings) == (20, ())


def test_groups_that_cross_the_given_split_are_a_caveat_or_stop_a_user_who_named_them(tmp_path):
    test = {"x_test": waves(60, 20, seed=1), "y_test": LABELS, "patient_test": PATIENTS + 17.0}
    source = saved(tmp_path, x=waves(60, 20), y=LABELS, patient=PATIENTS, **test)
    dataset = load(source)
    assert (len(dataset.test), "share 3 groups" in dataset.caveats[0]) == (60, True)
    assert load(source, group="none").caveats == ()
    with pytest.raises(InputError, match="train and test splits share 3 groups"):
        load(source, group="patient")


def test_groups_too_few_to_hold_out_are_a_caveat_or_a_refusal(tmp_path):
    x = waves(60, 20)
    assert "share 2 groups" in load(saved(tmp_path, x=x, y=LABELS, subject=LABELS)).caveats[0]
    with pytest.raises(InputError, match="--group none"):
        load(saved(tmp_path, x=x, y=LABELS, subject=np.arange(60) // 30))


@pytest.mark.parametrize(
    "prepare",
    [
        lambda x: x,
        lambda x: x[..., 0],
        lambda x: x[..., :3].swapaxes(1, 2),
        lambda x: x.swapaxes(1, 2),
        lambda x: np.rint(4 * x).astype(np.int16),
        lambda x: (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True),
    ],
)
def test_shuffled_windows_of_one_recording_stay_together(prepare):
    order = np.random.default_rng(0).permutation(120)
    x = prepare(windows(waves(12, 264, 20), 48, 24))[order]
    dataset = load((x, order // 10 % 2))
    assert are_apart(members(dataset, lambda name: order[int(name)] // 10))
    assert (dataset.groups, dataset.caveats) == (12, ())
    assert len(set(dataset.test.groups)) == len(dataset.test) / 10


@settings(deadline=None, derandomize=True, database=None, max_examples=30)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=30), st.integers(1, 3))
def test_overlaps_give_each_windows_time(strides, channels):
    starts, recording = np.cumsum([0, *strides]), waves(1300, 1, channels).cumsum(axis=0)
    x = np.array([recording[start : start + 64] for start in starts])
    timeline = overlaps.find(x.__getitem__, len(x))
    assert (set(timeline.recordings), timeline.starts.tolist()) == ({0}, starts.tolist())


def test_one_long_recording_is_cut_by_time_with_gaps():
    x = windows(waves(1, 4848, 2), 64, 16)
    dataset = load((x, np.arange(300) // 10 % 2))
    steps = [{16 * n + step for n in own for step in range(64)} for own in members(dataset)]
    train, validation, test = members(dataset)
    assert are_apart(steps)
    assert np.median(list(train)) < min(validation) < min(test)
    assert (len(test), len(train) > 190, len(set(dataset.test.groups)) > 2) == (44, True, True)
    assert "recording that was trained on" in dataset.caveats[0]


def test_training_windows_that_overlap_the_given_test_split_are_left_out(tmp_path):
    x, y = windows(waves(1, 1648, 2), 64, 16), np.arange(100) % 2
    train, validation, _ = members(
        load(saved(tmp_path, x=x[:80], y=y[:80], x_test=x[80:], y_test=y[80:]))
    )
    assert max(train | validation) == 76


@pytest.mark.parametrize(
    "x",
    [
        np.sin(0.3 * np.arange(64) + 9 * waves(600, 1)),
        np.eye(4)[noise(600, 30) % 4],
        np.rint(waves(600, 64)),
        np.pad(waves(600, 20), ((0, 0), (20, 20))),
    ],
)
def test_windows_that_are_alike_by_chance_do_not_overlap(x):
    assert load((x, np.arange(600) % 2)).groups is None


def photo(seed):
    return Image.fromarray(noise(6, 6, 3, seed=seed)).resize((96, 96), Image.Resampling.BICUBIC)


def test_resized_and_recompressed_copies_stay_together(tmp_path):
    for number in range(30):
        (folder := tmp_path / str(number % 2)).mkdir(exist_ok=True)
        photo(number).save(folder / f"{number}_a.png")
        photo(number).save(folder / f"{number}_b.jpg", quality=50)
        photo(number).resize((48, 48)).save(folder / f"{number}_c.jpg")
    dataset = load(tmp_path, side=32)
    assert are_apart(members(dataset, lambda name: name[:-6]))
    assert len(set(dataset.test.groups)) == len(dataset.test) / 3


def test_a_recompressed_training_copy_of_a_test_picture_is_left_out(tmp_path):
    photo(0).save(copy := io.BytesIO(), "JPEG")
    x, test = [photo(n) for n in range(60)], [Image.open(copy), photo(99)]
    train, validation, _ = members(load(saved(tmp_path, x=x, y=LABELS, x_test=test, y_test=[0, 1])))
    assert train | validation == set(range(1, 60))


def test_pictures_of_like_parts_are_no_copies():
    x = np.array([photo(label) for label in LABELS]) // 2 + noise(60, 96, 96, 3) // 64
    assert len(set((train := load((x, LABELS)).train).groups)) == len(train)
