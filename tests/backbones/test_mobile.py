import math

import pytest

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.evaluator.builder import assemble
from nas_a3c.layers.blocks import Section
from nas_a3c.layers.choices import Choice, parse_choice
from nas_a3c.layers.ends import Chain


@pytest.mark.parametrize("name", BACKBONES)
def test_a_backbones_name_is_read_back_from_a_design(name):
    stem = Choice.of(name, stages=3)
    assert parse_choice(str(stem)) == stem


@pytest.mark.parametrize(
    ("name", "published", "head"),
    [
        ("mobilenetv4", 3_774_024, 960 * 1280 + 2 * 1280 + 1281 * 1000),
        ("efficientnet-lite", 4_652_008, 1281 * 1000),
    ],
)
def test_the_rows_hold_as_many_weights_as_timms_network(name, published, head):
    shapes = BACKBONES[name].family.tensor_shapes()
    learned = (shape for part, shape in shapes.items() if "running" not in part)
    assert sum(map(math.prod, learned)) + head == published


def test_mobilenetv4_is_built_as_it_is_counted():
    whole, shape = Chain(tuple(BACKBONES["mobilenetv4"].family.stages())), (45, 70, 3)
    model, cost = assemble([Section("backbone", whole)], shape).model, whole.cost(shape)
    assert (model.count_params(), model.output_shape[1:]) == (cost.params, (2, 3, 960))
    assert sum(type(layer).__name__ == "Add" for layer in model.layers) == 10
