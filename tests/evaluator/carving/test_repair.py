"""Ranking channels, and repairing a child that has lost some."""

import numpy as np
import pytest

from nas_a3c.evaluator.carving import ranking, repair, running
from nas_a3c.evaluator.carving.reading import read
from nas_a3c.evaluator.carving.repair import Child, Parent
from nas_a3c.evaluator.carving.weights import taken
from nas_a3c.evaluator.features import ArrayCache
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


@pytest.mark.parametrize("masked", [False, True])
def test_children_share_their_first_stages_and_are_the_same_for_it(parent, masked, monkeypatch):
    family = (12, 8, 12, 9), (12, 8, 12, 5), (12, 0, 12, 5), (12, 0, 6, 5), (8, 0, 6, 5)
    alone = [Child(parent, each, masked).outputs(parent.sample) for each in family]
    cache, solved, counts = ArrayCache(10**8), [], []
    solve = repair._solved
    monkeypatch.setattr(repair, "_solved", lambda *given: solved.append(1) or solve(*given))
    for widths, expected in zip(family, alone, strict=True):
        solved.clear()
        found = Child(parent, widths, masked, cache).outputs(parent.sample)
        np.testing.assert_array_equal(found, expected)
        counts.append(len(solved))
    assert counts[1] == 2 < counts[0]


def test_a_child_that_keeps_every_channel_is_its_parent(parent):
    child = Child(parent, parent.graph.widths, masked=False)
    expected = running.outputs(parent.graph, parent.weights, parent.sample)
    assert_close(child.outputs(parent.sample), expected)
