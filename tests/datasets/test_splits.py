import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nas_a3c.datasets.listing import TEST, TRAIN, VALIDATION
from nas_a3c.datasets.split import shuffled, splits
from tests.datasets.samples import class_files, load, noise, splits_of, write_images

UNEVEN = np.repeat([0, 1, 2], [700, 200, 100])


def cut(labels, units, seed=0):
    units, untouched = np.array(units, np.uint64), np.full(len(labels), TRAIN)
    return splits.complete(untouched, np.array(labels), units, units, seed)


@pytest.mark.parametrize(
    ("images", "validation", "test"),
    [(200, 30, 30), (4_000, 500, 500), (20_000, 2_000, 2_000), (500_000, 5_000, 10_000)],
)
def test_shuffled_splits_hold_out_a_larger_share_of_small_sets(images, validation, test):
    assert shuffled.held_out_size(images, VALIDATION) == validation
    assert shuffled.held_out_size(images, TEST) == test


@pytest.mark.parametrize("seed", range(5))
def test_class_sorted_input_is_split_in_proportion(seed):
    assigned, fair = cut(UNEVEN, range(1000), seed), np.array([105, 30, 15])
    for split in (VALIDATION, TEST):
        assert (abs(np.bincount(UNEVEN[assigned == split]) - fair) <= np.sqrt(fair)).all()


@pytest.mark.parametrize(("images", "classes"), [(300, 10), (2_500, 6), (50_000, 100)])
def test_doubling_the_images_moves_few_of_the_old_ones(images, classes):
    labels = np.arange(2 * images) % classes
    before, after = cut(labels[:images], range(images)), cut(labels, range(2 * images))
    assert np.mean(before != after[:images]) < 0.05


def test_a_files_split_goes_by_its_content_and_not_by_its_name_or_the_size(tmp_path):
    def places(dataset, pixels):
        return {
            pixels[name].tobytes(): at
            for at, split in enumerate(splits_of(dataset))
            for name in split.names
        }

    old = write_images(tmp_path / "a", class_files(each=40), (16, 16))
    new = write_images(tmp_path / "b", [name.replace("/", "/x") for name in old], (16, 16))
    new |= write_images(tmp_path / "b", list(old), (16, 16), seed=1)
    before, after = places(load(tmp_path / "a"), old), places(load(tmp_path / "b", side=8), new)
    assert np.mean([after[image] != place for image, place in before.items()]) < 0.05


def test_a_group_keeps_its_split_when_it_gains_images(tmp_path):
    stems = [f"{label}/{label}{number}" for label in ("cup", "pen") for number in range(10)]
    tested = []
    for shot in range(2):
        write_images(tmp_path, [f"{stem}_{shot}.png" for stem in stems], seed=shot)
        tested.append({name[:-6] for name in load(tmp_path, group="(.+)_").test.names})
    assert tested[0] == tested[1]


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
    units = splits.join(np.array([7, 8, 8, 9, 5]), np.array([1, 1, 2, 2, 3]))
    assert (units == units[0]).tolist() == [True, True, True, True, False]


def test_identical_images_stay_together_and_any_leading_slice_is_stratified():
    dataset = load((noise(500, 8, 8).repeat(2, axis=0), UNEVEN))
    for split in splits_of(dataset):
        assert {int(name) ^ 1 for name in split.names} == {int(name) for name in split.names}
    for split in (dataset.train, dataset.validation):
        for length in (10, 30, 100):
            counts = np.bincount(split.labels[:length], minlength=3)
            shares = np.bincount(split.labels) / len(split)
            np.testing.assert_allclose(counts, shares * length, atol=1.5)


def test_the_image_size_does_not_change_the_split():
    source = noise(60, 16, 16), np.arange(60) % 2
    assert list(load(source).test.names) == list(load(source, image_size=8).test.names)
