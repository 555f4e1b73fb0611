import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakes import LAYERS, POOL, FakeSpace
from nas_a3c.layers.choices import NOTHING, Choice
from nas_a3c.space.catalogue import Catalogue
from nas_a3c.space.codecs import ContinuousCodec, DiscreteCodec
from nas_a3c.space.decisions import GridSpace

CATALOGUE = Catalogue(FakeSpace(3))
CONTINUOUS, DISCRETE = ContinuousCodec(CATALOGUE), DiscreteCodec(CATALOGUE)
(SIZE,) = CONTINUOUS.action_space.shape
ANY = np.ones((1, len(LAYERS)), dtype=bool)

indices = st.integers(0, len(LAYERS) - 1)
paths = st.lists(indices, max_size=3).map(tuple)
masks = st.lists(st.booleans(), min_size=len(LAYERS), max_size=len(LAYERS)).filter(any)


@given(st.lists(st.floats(-1, 1), min_size=SIZE, max_size=SIZE), indices, masks)
def test_every_action_becomes_an_allowed_layer(point, index, mask):
    assert mask[CONTINUOUS.decode(0, np.array([point]), np.array([mask])).item()]
    repaired = DISCRETE.decode(0, np.array([index]), np.array([mask])).item()
    assert mask[repaired]
    assert repaired == index or not mask[index]


def test_every_layer_is_the_rounding_of_its_own_point():
    points = np.hstack(CATALOGUE.menus[0].encodings(use_order=True))
    assert CONTINUOUS.decode(0, points, ANY).tolist() == list(range(len(LAYERS)))


def test_an_ordered_option_cuts_its_dimension_into_equal_parts_in_order():
    codec = ContinuousCodec(Catalogue(GridSpace([[64, 8, 512, 16]])))
    actions = np.column_stack([np.zeros(8), np.linspace(-0.99, 0.99, 8)])
    assert codec.decode(0, actions, np.ones((8, 4), bool)).tolist() == [1, 1, 3, 3, 0, 0, 2, 2]


@pytest.mark.parametrize("codec", [CONTINUOUS, DISCRETE])
@given(paths, paths)
def test_observations_are_in_bounds_and_tell_paths_apart(codec, one, other):
    first, second = (codec.observe(np.array([path], dtype=int))[0] for path in (one, other))
    assert codec.observation_space.contains(first)
    assert np.array_equal(first, second) == (one == other)


@given(paths, paths)
def test_paths_share_a_key_exactly_if_they_build_the_same_network(one, other):
    first, second = ([x for x in CATALOGUE.decisions(p) if x != NOTHING] for p in (one, other))
    assert (CATALOGUE.key(one) == CATALOGUE.key(other)) == (first == second)
    assert CATALOGUE.key(one) == CATALOGUE.key_of(tuple(first))


@pytest.mark.parametrize("architecture", [(Choice("other"),), (POOL,) * 4])
def test_an_architecture_from_outside_the_space_has_no_key(architecture):
    assert CATALOGUE.key_of(architecture) is None
