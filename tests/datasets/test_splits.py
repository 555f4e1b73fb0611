import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nas_a3c.datasets import splits
from nas_a3c.datasets.listing import TEST, TRAIN, VALIDATION
from tests.datasets.samples import load, noise, splits_of

UNEVEN = np.repeat([0, 1, 2], [700, 200, 100])


def cut(labels, units, seed=0):
    return splits.complete(np.full(len(labels), TRAIN), np.array(labels), np.array(units), seed)


@pytest.mark.parametrize(
    ("images", "validation", "test"),
    [(200, 30, 30), (4_000, 500, 500), (20_000, 2_000, 2_000), (500_000, 5_000, 10_000)],
)
def test_small_sets_hold_out_a_larger_share(images, validation, test):
    assert splits.held_out_size(images, VALIDATION) == validation
    assert splits.held_out_size(images, TEST) == test


def test_class_sorted_input_is_split_in_proportion():
    assigned = cut(UNEVEN, range(1000))
    for split in (VALIDATION, TEST):
        assert np.bincount(UNEVEN[assigned == split]).tolist() == [105, 30, 15]


def test_the_seed_alone_decides_the_split():
    first, again, other = (cut(UNEVEN, range(1000), seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_huge_group_stays_in_training():
    units = np.where(np.arange(1000) < 690, 0, np.arange(1000))
    assert all((cut(UNEVEN, units, seed)[:690] == TRAIN).all() for seed in range(5))


@settings(deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 12)), min_size=1, max_size=40))
def test_groups_stay_whole_and_every_class_is_trained(images):
    labels, units = np.array(images).T
    assigned = cut(labels, units)
    assert set(labels[assigned == TRAIN]) == set(labels)
    assert all(len(set(assigned[units == unit])) == 1 for unit in units)


def test_a_duplicate_links_two_groups():
    units = splits.join(np.array([7, 8, 8, 9, 5]), np.array([0, 0, 1, 1, 2]))
    assert (units == units[0]).tolist() == [True, True, True, True, False]


def test_identical_images_stay_together_and_any_leading_slice_is_stratified():
    dataset = load((noise(500, 8, 8).repeat(2, axis=0), UNEVEN))
    for split in splits_of(dataset):
        assert {int(name) ^ 1 for name in split.names} == {int(name) for name in split.names}
    for split in (dataset.train, dataset.validation):
        for length in (10, 30, 100):
            counts = np.bincount(split.labels[:length], minlength=3)
            np.testing.assert_allclose(counts, np.array([0.7, 0.2, 0.1]) * length, atol=1)


def test_the_image_size_does_not_change_the_split():
    source = noise(60, 16, 16), np.arange(60) % 2
    assert list(load(source).test.names) == list(load(source, image_size=8).test.names)
