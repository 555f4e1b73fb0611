"""Telling classes from amounts and from lists of labels."""

import numpy as np
import pytest

from nas_a3c import InputError, datasets
from nas_a3c.datasets.summary import members
from tests.datasets.samples import write_images

RNG = np.random.default_rng(0)


def load(source, **options):
    if not isinstance(source, str):
        source = RNG.normal(size=(len(source), 8)), source
    return datasets.load(source, datasets.DataSettings(**options), default_side=lambda _: 8)


def table(root, header, cells, delimiter=","):
    write_images(root, [f"{n}.png" for n in range(len(cells))])
    rows = [f"file{delimiter}{header}", *(f"{n}.png{delimiter}{e}" for n, e in enumerate(cells))]
    (root / "labels.csv").write_text("\n".join(rows))
    return str(root / "labels.csv")


def labels_of(dataset):
    return {name: label for name, label, _ in members(dataset)}


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (np.arange(200) % 10, "classification"),
        (np.arange(400.0) % 40, "classification"),
        (np.repeat([101, 205, 340], 20), "classification"),
        (np.eye(3)[np.arange(60) % 3], "classification"),
        (RNG.normal(size=100), "regression"),
        (RNG.random((100, 3)) < 0.4, "multilabel"),
    ],
)
def test_a_plain_task_is_read_from_the_labels(labels, task):
    assert load(labels).task == task


@pytest.mark.parametrize(
    "labels",
    [
        np.tile(np.arange(125, -1, -1), 8),
        RNG.permutation(np.minimum(125, np.tile(np.arange(200), 8))),
        RNG.permutation(np.concatenate([np.arange(n) for n in range(60, 120, 2)])),
        RNG.poisson(30, 500),
    ],
    ids=["counting down", "capped", "lives of many lengths", "counts"],
)
def test_whole_numbers_that_may_be_amounts_need_the_task(labels):
    with pytest.raises(InputError, match="--task classification or --task regression"):
        load(labels)
    assert load(labels, task="regression").train.labels.dtype.kind == "f"


def test_every_split_has_the_range_of_values_and_missing_ones_are_counted():
    values = np.r_[RNG.lognormal(size=300), [np.nan] * 40]
    dataset = load(values)
    splits = dataset.train, dataset.validation, dataset.test
    assert sorted(np.concatenate([each.labels for each in splits])) == sorted(values[:300])
    low, high = np.nanquantile(values, [0.2, 0.8])
    assert all(each.labels.min() < low and each.labels.max() > high for each in splits)
    assert "Ignored 40 inputs without a number." in dataset.warnings


def test_every_split_has_a_rare_label():
    flags = RNG.random((300, 3)) < [0.5, 0.5, 0]
    flags[:6, 2] = True
    dataset = load(flags)
    assert all(
        each.labels[:, 2].any() for each in (dataset.train, dataset.validation, dataset.test)
    )


def test_decimal_commas_are_numbers_and_an_empty_cell_is_left_out(tmp_path):
    dataset = load(table(tmp_path, "mass", [*(f"{n},5" for n in range(30)), "", "", ""], ";"))
    assert (dataset.task, dataset.classes) == ("regression", ("mass",))
    assert (labels_of(dataset)["7.png"], len(dataset.ignored())) == ("7.5", 3)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("rust,scab", ["1,0", "0,1", "1,1", "0,0"]),
        ("defects", ["rust", "scab", "scab|Rust", ""]),
        ("defects", ["rust", "scab", '"rust, scab"', ""]),
        ("tags", ["rust", "scab", "rust scab", ""]),
    ],
)
def test_several_labels_read_alike_from_columns_and_from_a_cell(tmp_path, header, cells):
    dataset = load(table(tmp_path, header, cells * 6 + cells[:1]))
    assert (dataset.task, dataset.classes) == ("multilabel", ("rust", "scab"))
    assert [labels_of(dataset)[f"{n}.png"] for n in range(4)] == ["rust", "scab", "rust;scab", ""]


def test_labels_in_a_cell_are_respelled_as_classes_are(tmp_path):
    cells = ["rust;CO", "Rust;Co", "rust.", "CO;Co"] * 6
    assert set(load(table(tmp_path, "labels", cells)).classes) == {"rust", "CO", "Co"}


def test_words_that_may_be_one_class_or_two_labels_need_the_task(tmp_path):
    source = table(tmp_path, "label", ["rust", "scab", "rust scab"] * 8)
    with pytest.raises(InputError, match="--task classification or --task multilabel"):
        load(source)
    assert len(load(source, task="classification").classes) == 3
    assert len(load(source, task="multilabel").classes) == 2
