"""Ranking channels, and repairing a child that has lost some."""

import numpy as np
import pytest

from nas_a3c.evaluator.carving import ranking, running
from nas_a3c.evaluator.carving.reading import read
from nas_a3c.evaluator.carving.repair import Child, Parent
from nas_a3c.evaluator.carving.weights import taken
from nas_a3c.frameworks import keras
from tests.evaluator.carving.models import assert_close, inputs_for, model_of, seeded


def test_dead_and_duplicated_channels_rank_last_and_are_not_missed():
    stack = keras.layers.Conv1D(8, 3, activation="relu"), keras.layers.Conv1D(4, 3)
    model = seeded(keras.Sequential([keras.Input((9, 4)), *stack, keras.layers.Flatten()]))
    kernel, bias = stack[0].get_weights()
    # The dead channel and the copy have the largest filters, which their norms would keep.
    kernel[..., 0], bias[0] = 3 * kernel[..., 0], -100
    kernel[..., 1], bias[1] = 2 * kernel[..., 5], 2 * bias[5]
    stack[0].set_weights([kernel, bias])
    sample, (graph, weights) = inputs_for(model, 200), read(model)
    ranked = ranking.rank(graph, weights, sample, lambda: None)
    last = set(ranked.weights[graph.nodes[1].name][1][6:])
    assert last in ({bias[0], bias[1]}, {bias[0], bias[5]})
    (harms,) = ranked.harms
    assert harms[6] < harms[5] / 10
    child = Child(Parent(graph, ranked.weights, sample, 2_000), (6,), masked=False)
    assert_close(child.outputs(sample), model(sample), 0.02)


@pytest.fixture(scope="module", params=[(8, 8, 2), (24, 2)])
def parent(request):
    model = model_of(request.param, [("normed", 16), ("residual", 16), ("strided", 16)], "flat")
    sample, (graph, weights) = inputs_for(model, 200), read(model)
    return Parent(graph, ranking.rank(graph, weights, sample, lambda: None).weights, sample, 2_000)


@pytest.mark.parametrize("inner", [8, 0])
def test_repair_beats_slicing_on_new_inputs(parent, inner):
    graph, widths = parent.graph, (12, inner, 12, 9)
    child = Child(parent, widths, masked=False)
    new = np.random.default_rng(1).normal(size=parent.sample.shape).astype(np.float32)
    sliced = {
        name: taken(graph, graph[name], parent.weights, lambda e: graph.kept(e, child.graph.sizes))
        for name in child.weights
    }
    expected = running.outputs(graph, parent.weights, new)
    found = child.outputs(new), running.outputs(child.graph, sliced, new)
    repaired, unrepaired = (np.square(each - expected).mean() for each in found)
    assert repaired < 0.8 * unrepaired


def test_a_child_that_keeps_every_channel_is_its_parent(parent):
    child = Child(parent, parent.graph.widths, masked=False)
    expected = running.outputs(parent.graph, parent.weights, parent.sample)
    assert_close(child.outputs(parent.sample), expected)
