"""A carved design as a network: its batch norms, and its int8 file."""

from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.evaluator.builder import assemble
from nas_a3c.evaluator.carving import norms
from nas_a3c.evaluator.carving.entry import entered
from nas_a3c.evaluator.carving.equalising import equalised
from nas_a3c.evaluator.carving.reading import read
from nas_a3c.evaluator.carving.weights import by_node, numbered
from nas_a3c.export import micro
from nas_a3c.export.latency import stand_in
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard
from nas_a3c.inputs import InputSpec
from nas_a3c.space.design import Design
from tests.evaluator.carving.models import assert_close, model_of
from tests.networks import task

PICTURES = InputSpec((12, 12, 3))
SIGNALS = InputSpec((48, 2), "float32", "none", mean=(3, -1), deviation=(2, 0.5))
BLOCKS = ["rescaled", "normed", "pooled", "residual", "joined", "norm", "relu", "separable"]
BLOCKS += ["excited", "strided", "depthwise", "leaky", "padded"]


def carved(inputs, head):
    inner = model_of(inputs.shape, [(name, 12) for name in BLOCKS], head)
    grid = keras.Input(inputs.grid)
    graph, weights = read(keras.Model(grid, inner(keras.layers.Reshape(inputs.shape)(grid))))
    design = Design.parse("model | augment | carved")
    own = replace(task(classes=3), inputs=inputs, parents={design.parent_name: graph})
    images = np.random.default_rng(0).uniform(0, 5, (16, *inputs.grid)).astype(np.float32)
    return own.network(design), numbered(weights), images


def outputs(network, weights, images, normalised=False):
    built = assemble(network.sections(normalised), images.shape[1:])
    built.load(weights)
    return built.model(images)


@pytest.mark.parametrize("inputs", [PICTURES, SIGNALS], ids=["pictures", "signals"])
def test_unfolding_folding_and_equalising_keep_the_function(inputs):
    network, weights, images = carved(inputs, "flat")
    expected, unfolded = outputs(network, weights, images), norms.unfolded(network, weights, images)
    assert_close(outputs(network, unfolded, images, normalised=True), expected)
    nodes = by_node(folded := norms.folded(network, unfolded))
    even = numbered(equalised(network.graph, nodes, entered(network, nodes, images)))
    assert_close(outputs(network, folded, images), expected)
    assert_close(outputs(network, even, images), expected)
    assert any(not np.allclose(folded[name], even[name]) for name in folded)
    assert_close(outputs(network, norms.for_int8(network, folded, images), images), expected, 0.05)


@pytest.mark.parametrize(("inputs", "head"), [(PICTURES, "both"), (SIGNALS, "flat")])
def test_the_estimates_bound_a_childs_int8_file_and_arena(inputs, head):
    pytest.importorskip("tflite_micro")
    from nas_a3c.export.litert import int8_file

    whole, _, images = carved(inputs, head)
    child = whole.carved(tuple(width - 2 - n % 3 for n, width in enumerate(whole.graph.widths)))
    card = ModelCard.of("abc", inputs, child.name)
    model, sample = stand_in(child), inputs.from_grid(images)
    for_a_board, for_batches = (int8_file(model, card, sample, each) for each in (True, False))
    estimate = child.file_bytes(len(card.to_json()) + 100) - child.outside.size
    assert len(for_a_board) <= len(for_batches) <= estimate <= 1.5 * len(for_batches)
    arena = micro.arena(for_a_board, 0).bytes
    assert arena <= child.ram_bytes - child.outside.ram <= 1.5 * arena
