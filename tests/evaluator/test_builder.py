import math

import numpy as np
import pytest

from nas_a3c.evaluator.builder import classifier
from tests.networks import task

EVERY_BLOCK = (
    "conv(width=8, kernel=5) > res(convs=1) > conv(width=12, pool=true) > res(convs=2) "
    "> sep(width=16, kernel=5) > pool > dropout(rate=0.1) > dense(width=20)"
)
CASES = [
    ("conv", (21, 30, 3), 2, EVERY_BLOCK),
    ("conv", (8, 8, 1), 1, "empty"),
    ("conv", (50, 41, 3), 3, "sep(width=8)"),
    ("dense", (8, 9, 1), 1, "dense(width=64) > dropout(rate=0.5) > dense(width=128)"),
    ("conv", (40, 56, 1), 2, "resnet18(stages=2) > conv(width=8)"),
]


def counted_flops(model):
    """From the built layers: each kernel weight is used once for each output position."""
    return sum(
        2 * math.prod(layer.kernel.shape) * math.prod(layer.output.shape[1:-1])
        for layer in model.layers
        if hasattr(layer, "kernel")
    )


@pytest.mark.parametrize(("space", "shape", "stride", "text"), CASES)
def test_counts_equal_those_of_the_built_model(space, shape, stride, text):
    network = task(space, shape, 7, stride).named(text)
    model, cost = classifier(network), network.cost
    assert (cost.params, cost.flops) == (model.count_params(), counted_flops(model))
    assert np.sum(model(np.zeros((2, *shape), np.float32)), axis=1) == pytest.approx([1, 1])
