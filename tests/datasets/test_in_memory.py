import numpy as np
import pandas as pd
import pytest

from nas_a3c.datasets.in_memory import gather
from nas_a3c.errors import InputError
from tests.datasets import samples
from tests.datasets.samples import splits_of

X = np.random.default_rng(0).normal(size=(90, 12)).astype(np.float32)
Y = np.array(["ant", "bee", "cat"])[np.arange(90) % 3]
IDS = np.arange(90) // 6
FRAME = pd.DataFrame(X, columns=[f"t{n}" for n in range(12)], index=np.arange(90)[::-1] + 100)
LABELS = pd.Series(Y, FRAME.index)


def load(dataset, **keywords):
    source, settings = gather(dataset, keywords)
    return samples.load(source, **settings)


def rows_in(split):
    return sorted(map(int, split.names))


@pytest.mark.parametrize(
    "ids", [IDS, IDS.tolist(), pd.Series(IDS).map("person {}".format).astype("category")]
)
def test_a_group_stays_in_one_split(ids):
    dataset = load((X, Y), group=ids)
    assert sum(len(set(IDS[rows_in(split)])) for split in splits_of(dataset)) == 15
    assert dataset.groups == 15


def test_given_splits_are_kept_and_match_the_same_arrays_in_a_file(tmp_path):
    train, validation, test = ((X[at], Y[at]) for at in np.split(np.arange(90), [60, 75]))
    dataset = load(train, validation=validation, test=test)
    for split, (x, y) in zip(splits_of(dataset), (train, validation, test), strict=True):
        order = list(map(int, split.names))
        assert sorted(order) == list(range(len(x)))
        np.testing.assert_array_equal(split.images[:, :, 0, 0], x[order])
        np.testing.assert_array_equal(np.array(dataset.classes)[split.labels], y[order])
    np.savez(tmp_path / "a.npz", x=X, y=Y, group=IDS)
    from_file = load(tmp_path / "a.npz", group="group")
    assert from_file.fingerprint == load((X, Y), group=IDS).fingerprint


def test_groups_divide_what_a_given_test_split_leaves():
    dataset = load((X[:72], Y[:72]), group=IDS[:72], test=(X[72:], Y[72:]))
    assert not set(IDS[rows_in(dataset.train)]) & set(IDS[rows_in(dataset.validation)])
    assert len(dataset.test) == 18


def test_the_fingerprint_follows_the_groups_and_not_their_names():
    def fingerprint(ids):
        held_out = {"validation": (X[60:75], Y[60:75]), "test": (X[75:], Y[75:])}
        return load((X[:60], Y[:60]), group=ids, **held_out).fingerprint

    assert len({fingerprint(ids) for ids in (None, IDS[:60], IDS[:60] // 2)}) == 3
    assert fingerprint(IDS[:60]) == fingerprint(50 - IDS[:60])


@pytest.mark.parametrize(
    "pair",
    [
        (FRAME, LABELS),
        (FRAME.astype("Float32"), LABELS.astype("string")),
        (FRAME.astype(object), LABELS.astype("category")),
        (pd.Series(list(X)), LABELS.to_frame("kind").reset_index(drop=True)),
    ],
)
def test_pandas_objects_give_what_their_arrays_give(pair):
    assert load(pair).fingerprint == load((X, Y)).fingerprint


@pytest.mark.parametrize(
    ("titles", "kept"),
    [
        (range(12), ()),
        (range(400, 424, 2), ("400", "402", "...", "422")),
        (["age", *FRAME.columns[1:]], ("age", *FRAME.columns[1:])),
    ],
)
def test_a_frames_titles_are_kept_for_the_model(titles, kept):
    load((X, Y))
    assert load((FRAME.set_axis(titles, axis=1), Y)).inputs.step_titles == kept


def test_held_out_columns_are_matched_by_title():
    train, test = (FRAME[:60], LABELS[:60]), (FRAME[60:], LABELS[60:])
    backwards = load(train, test=(test[0].iloc[:, ::-1], test[1]))
    assert backwards.test_fingerprint == load(train, test=test).test_fingerprint


def test_a_frame_of_flags_names_its_labels():
    flags = pd.DataFrame({"wet": X[:, 0] > 0, "cold": (X[:, 1] > 0).astype(int)}, FRAME.index)
    dataset = load((FRAME, flags))
    assert (dataset.task, dataset.classes) == ("multilabel", ("wet", "cold"))


def test_rows_without_a_number_are_left_out_and_counted():
    amounts = pd.Series(X[:, 0], dtype="Float64").mask(np.arange(90) < 2)
    dataset = load((X, amounts))
    assert [each.name for each in dataset.ignored()] == ["0", "1"]


@pytest.mark.parametrize(
    ("dataset", "keywords", "cause"),
    [
        ((X, Y), {"group": IDS[1:]}, "90 inputs but 89 group ids"),
        ((X, Y), {"group": "subject"}, "group=ids"),
        ((X, Y), {"validation": X}, r"validation= must be a pair"),
        ((X, Y), {"test": (X[:, :8], Y)}, "differ in shape"),
        ((X, Y), {"test": (X + 1, Y[1:])}, "90 test inputs but 89 labels"),
        (X, {}, "a name, a path or a pair"),
        ("digits", {"test": (X, Y)}, "test= need the data set as arrays"),
        ("digits", {"group": IDS}, "group= need the data set as arrays"),
        ((FRAME.assign(who="me"), Y), {}, "not numbers: who"),
        ((FRAME.astype("Float32").mask(X[7, 3] == FRAME), Y), {}, "Row 7 .* NaN"),
        ((FRAME, LABELS.astype("string").mask(IDS == 0)), {}, "marks a missing one"),
        ((FRAME, LABELS.sort_index()), {}, "labels have the index .* in another order"),
        ((FRAME, Y), {"group": LABELS.sort_index()}, "group ids have the index"),
        ((FRAME, Y), {"test": (FRAME.rename(columns={"t0": "id"}), Y)}, "columns id, t0"),
    ],
)
def test_unusable_arrays_are_refused_with_the_cause(dataset, keywords, cause):
    with pytest.raises(InputError, match=cause):
        load(dataset, **keywords)
