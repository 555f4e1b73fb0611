"""Whatever the graph, its copy is true and its children are real Keras models."""

import math
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import example, given, settings

from nas_a3c.evaluator.carving import ranking, running
from nas_a3c.evaluator.carving.reading import read
from nas_a3c.evaluator.carving.repair import Child, Parent
from nas_a3c.frameworks import keras
from nas_a3c.layers import cost, nodes
from tests.evaluator.carving.models import (
    BLOCKS,
    assert_close,
    built,
    inputs_for,
    model_of,
    recipes,
)

EVERY_BLOCK = [("normed", 6), *((name, 6) for name in BLOCKS)]


def counted_flops(model):
    kernels = ((e, w) for e in model.layers for w in e.weights if "kernel" in w.name)
    return sum(2 * math.prod(w.shape) * math.prod(e.output.shape[1:-1]) for e, w in kernels)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(recipes)
@example(((7, 6, 2), EVERY_BLOCK, "flat", 1))
@example(((11, 3), EVERY_BLOCK, "both", 0))
def test_the_copy_is_true_and_any_child_is_the_model_that_was_scored_and_counted(recipe):
    model = model_of(*recipe)
    sample, (graph, weights) = inputs_for(model), read(model)
    expected = model(sample)
    assert_close(running.outputs(graph, weights, sample), expected)
    if graph.free:
        weights = ranking.rank(graph, weights, sample, lambda: None).weights
        assert_close(running.outputs(graph, weights, sample), expected)

    rng = np.random.default_rng(recipe[-1])
    drops = [n in graph.droppable and rng.random() < 0.4 for n in range(graph.free)]
    widths = tuple(map(int, np.where(drops, 0, rng.integers(1, np.add(graph.widths, 1)))))
    parent = Parent(graph, weights, sample, rows=256)
    child, masked = (Child(parent, widths, each) for each in (False, True))
    assert_close(masked.outputs(sample), child.outputs(sample), 1e-3)
    with tempfile.TemporaryDirectory() as folder:
        built(child.graph, child.weights).save(path := Path(folder, "child.keras"))
        loaded = keras.saving.load_model(path)
    assert all(type(each).__module__.startswith("keras.") for each in loaded.operations)
    assert_close(loaded(sample), child.outputs(sample))
    counted = cost.total(nodes.costs(child.graph))
    assert (counted.params, counted.flops) == (loaded.count_params(), counted_flops(loaded))
