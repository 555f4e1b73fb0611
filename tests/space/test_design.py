from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nas_a3c import InputError
from nas_a3c.layers.choices import Choice
from nas_a3c.space.design import Branch, Design
from tests.networks import task
from tests.space.test_choices import layers

branches = st.builds(Branch, layers, layers, st.lists(layers, max_size=3).map(tuple))


@given(st.builds(Design, st.tuples(branches), layers, layers))
def test_the_one_line_form_parses_back(design):
    assert Design.parse(str(design)) == design


def test_a_design_with_a_part_missing_is_refused():
    with pytest.raises(InputError, match=r"view \| stem \| layers"):
        Design.parse("whiten(stride=2) | empty | pooled")


@pytest.mark.parametrize("name", ["empty", "conv(width=8) > res", "resnet18(stages=2) > res"])
def test_a_name_leaves_out_only_what_the_run_does_not_vary(name):
    photos = task(shape=(32, 32, 3))
    network = photos.named(name)
    assert network.name == name
    varied = photos.network(replace(network.design, augment=Choice.of("augment", flip=True)))
    assert varied.name == str(varied.design)
    assert photos.named(varied.name) == varied
