"""Tables of series as instruments write them."""

import numpy as np
import pytest

from nas_a3c import InputError, datasets
from nas_a3c.datasets.signals import cells
from nas_a3c.datasets.signals.finding import windows_in
from nas_a3c.datasets.summary import members
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.inference.card import ModelCard
from tests.datasets.field_files import FIRSTS, MOVES, STEPS, values, write, write_series
from tests.datasets.samples import load, rows


@pytest.mark.parametrize(
    ("titles", "shape"),
    [
        (["label", *(f"{axis}_{n}" for axis in "xyz" for n in range(8))], (8, 3)),
        (["label", *(f"{n / 10 - 0.6:.1f}" for n in range(12))], (12, 1)),
        (["Variety", *range(1, 13)], (12, 1)),
        (list(range(13)), (12, 1)),
    ],
    ids=["three axes", "below zero", "numbers", "as pandas numbers them"],
)
def test_every_step_of_a_series_is_kept(tmp_path, titles, shape):
    dataset = load(write_series(tmp_path / "a.csv", titles, FIRSTS, len(titles) - 1))
    assert (dataset.classes, dataset.input_shape, len(list(rows(dataset)))) == (MOVES, shape, 30)
    (grid,) = (image for name, image, _ in rows(dataset) if name == "a.csv[0]")
    np.testing.assert_allclose(grid[:, 0].T.ravel(), values(30, len(titles) - 1)[0], atol=1e-6)


@pytest.mark.parametrize("form", ["ch{c}_t{t}", "t{t}_ch{c}", "Sensor {c} {t}", "acc{c}_step{t}"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_titles_may_number_channels_and_steps(tmp_path, form, order):
    grid = np.array([[form.format(c=c, t=t) for t in range(32)] for c in range(3)])
    dataset = load(write_series(tmp_path / "a.csv", ["label", *grid.ravel(order)], FIRSTS, 96))
    (learned,) = (image for name, image, _ in rows(dataset) if name == "a.csv[0]")
    predicted = next(windows_in(DiskTree(tmp_path), "a.csv", dataset.inputs))[2]
    for found in (learned, predicted):
        expected = values(30, 96)[0].reshape(3, 32, order=order).T
        np.testing.assert_allclose(found[:, 0], expected, atol=1e-6)


@pytest.mark.parametrize(
    "titles",
    [
        [f"202{n // 12}-{n % 12 + 1:02}" for n in range(24)],
        [f"day{n // 8}_t{n % 8}" for n in range(24)],
        [f"t{n}-{n + 1}" for n in range(24)],
    ],
    ids=["months", "days", "bins"],
)
def test_two_numbers_that_count_on_together_are_one_channel(tmp_path, titles):
    path = write_series(tmp_path / "a.csv", ["label", *titles], FIRSTS, 24)
    assert load(path).input_shape == (24, 1)


@pytest.mark.parametrize(("form", "count"), [("a{}_b{}", 24), ("ch{}_t{}", 22)])
def test_titles_that_may_number_channels_are_asked_about(tmp_path, form, count):
    titles = [form.format(*divmod(n, 8)) for n in range(count)]
    with pytest.raises(InputError, match="may be several channels"):
        load(write_series(tmp_path / "a.csv", ["label", *titles], FIRSTS, count))


def test_numbered_titles_are_told_from_curves_that_rise_too():
    curves = np.cumsum(np.abs(values(9, 12)) + 0.01, axis=1).round(3)
    table = cells.parse("\n".join(",".join(map(str, row)) for row in [range(1, 13), *curves]))
    assert (table.has_titles, len(table.frame)) == (True, 9)


def test_channels_of_unlike_length_are_refused(tmp_path):
    titles = ["label", *STEPS, *(f"y{n}" for n in range(10))]
    with pytest.raises(InputError, match="leaves out y0, y1"):
        load(write_series(tmp_path / "a.csv", titles, FIRSTS, 22))


def test_series_may_have_row_numbers_splits_and_classes_that_begin_with_a_hash(tmp_path):
    firsts = [[f"#{n % 2}", 97 * n % 40, "train" if n < 30 else "test"] for n in range(40)]
    dataset = load(write_series(tmp_path / "a.csv", ["kind", "index", "split", *STEPS], firsts))
    assert (dataset.classes, len(dataset.test)) == (("#0", "#1"), 10)
    assert "Rows: 40 read; other lines: 1 titles, units or settings" in dataset.notes


def test_a_series_may_have_several_labels(tmp_path):
    firsts = [[("a", "b", "a;b", "b;a")[n % 4]] for n in range(40)]
    dataset = load(write_series(tmp_path / "a.csv", ["label", *STEPS], firsts))
    assert (dataset.task, dataset.classes) == ("multilabel", ("a", "b"))


def test_a_target_that_marks_no_data_is_left_out(tmp_path):
    firsts = [[-9999 if n < 3 else n + 0.5] for n in range(40)]
    dataset = load(write_series(tmp_path / "a.csv", ["label", *STEPS], firsts))
    assert min(float(label) for _, label, _ in members(dataset)) == 3.5
    assert len(dataset.ignored()) == 3


@pytest.mark.parametrize("titles", [range(400, 424, 2), [400 + n * n for n in range(12)]])
def test_series_are_matched_to_a_model_by_their_titles(tmp_path, titles):
    titles, own = list(titles), values(30, 12)
    dataset = load(write_series(tmp_path / "a.csv", ["label", *titles], FIRSTS))
    card = ModelCard.of(dataset.classes, dataset.inputs, "")
    inputs = ModelCard.from_fields(card.to_fields()).inputs

    def read(columns):
        header = ["label", *(f"{titles[n]}.0" for n in columns)]
        body = ([*first, *row[columns]] for first, row in zip(FIRSTS, own, strict=True))
        path = write(tmp_path / "new.csv", [header, *body])
        listing = datasets.listing_of(path, datasets.DataSettings(), card.classes, inputs)
        evaluated = next(listing.pixels.blocks((12, 1), None)).images
        return evaluated, [grid for *_, grid in windows_in(DiskTree(tmp_path), "new.csv", inputs)]

    for grids in read(list(range(12))[::-1]):
        np.testing.assert_allclose(np.reshape(grids, own.shape), own, atol=1e-6)
    with pytest.raises(InputError, match="has 10 of the 12 steps"):
        read(list(range(10)))


def test_a_test_table_is_matched_to_the_training_table_by_its_titles(tmp_path):
    write_series(tmp_path / "train.csv", ["label", *STEPS], FIRSTS)
    own = values(4, 12, seed=1)
    write(tmp_path / "test.csv", [["label", *STEPS[::-1]], *(["rest", *row[::-1]] for row in own)])
    np.testing.assert_allclose(load(tmp_path).test.images.reshape(4, 12), own, atol=1e-6)
