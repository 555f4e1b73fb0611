from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.errors import InputError
from nas_a3c.evaluator.builder import classifier
from nas_a3c.evaluator.carving import running
from nas_a3c.evaluator.carving.reading import read
from nas_a3c.frameworks import keras
from nas_a3c.inputs import InputSpec
from nas_a3c.layers import cost, nodes
from tests.evaluator.carving.models import assert_close, built, inputs_for, model_of, seeded
from tests.networks import task

layers = keras.layers


def true_copy(shape, *stack):
    model = seeded(keras.Sequential([keras.Input(shape), *stack]))
    sample, (graph, weights) = inputs_for(model), read(model)
    assert_close(built(graph, weights)(sample), model(sample, training=False))
    return graph


def kinds(graph):
    return [node.kind for node in graph.nodes[1:]]


def test_augmentation_and_dropout_are_left_out_and_the_scaling_is_folded_in():
    varying = layers.Pipeline([layers.RandomFlip(), layers.RandomRotation(0.2)])
    standardising = layers.Normalization(mean=[1, 2, 3], variance=[4, 5, 6])
    stack = varying, layers.Rescaling(0.5, -1), standardising, layers.Conv2D(6, 3)
    graph = true_copy((6, 6, 3), *stack, layers.Dropout(0.5), layers.Flatten(), layers.Dense(2))
    assert kinds(graph) == ["conv", "reshape", "conv"]


@pytest.mark.parametrize(("offset", "first"), [(0, "conv"), (-1, "norm")])
def test_a_shift_stays_before_a_layer_that_pads_with_zeros(offset, first):
    graph = true_copy((6, 6, 3), layers.Rescaling(0.5, offset), layers.Conv2D(6, 3, padding="same"))
    assert kinds(graph)[0] == first


def test_a_normalisation_of_each_place_keeps_its_statistics():
    standardising = layers.Normalization(axis=(1, 2))
    standardising.adapt(np.random.default_rng(0).normal(3, 2, (20, 5, 2)))
    true_copy((5, 2), standardising, layers.Flatten(), layers.Dense(2))


def test_the_layer_before_a_softmax_output_can_be_narrowed():
    graph = true_copy((4,), layers.Dense(8, "relu"), layers.Dense(6, "softmax"))
    assert graph.widths == (8,)


def test_a_layer_that_is_not_understood_holds_its_channels_and_is_counted():
    recurrent = layers.LSTM(6, name="memory")
    stack = layers.Conv1D(7, 1), layers.Conv1D(8, 1), recurrent, layers.Dense(9), layers.Dense(2)
    graph = true_copy((5, 2), *stack)
    assert graph.widths == (7, 9)
    assert (graph.nodes[3].kind, graph.nodes[3].label) == ("whole", "memory")
    assert nodes.costs(graph)[2].flops == 2 * 5 * (8 + 6) * 4 * 6


@pytest.mark.parametrize("block", ["excited", "excited by a vector", "residual"])
def test_a_gate_or_a_sum_ties_channels_and_leaves_them_free(block):
    graph, _ = read(model_of((9, 2), [("normed", 8), (block, 5)]))
    assert graph.widths == (8, 5)


def test_a_model_that_averages_over_mirror_images_is_read_as_one_pass():
    design = "picture(size=8x8) | scale | conv(width=8) | pooled | augment(flip=true{})"
    plain, averaging = (task().named(design.format(e)) for e in ("", ", average=true"))
    once, twice = seeded(classifier(plain)), seeded(classifier(averaging))
    sample, (graph, weights) = 100 * inputs_for(once), read(twice)
    assert_close(running.outputs(graph, weights, sample), once(sample))
    assert cost.total(nodes.costs(graph)).flops == plain.flops


def test_the_front_end_before_a_logarithm_stays_whole():
    sounds = InputSpec((256, 1), "float32", "none", mean=(0.1,), deviation=(2,), source="sound")
    design = "bands(window=32, hop=16, count=8) | scale | conv(width=12) | pooled | augment"
    model = seeded(classifier(replace(task(), inputs=sounds).named(design)))
    fourier, shares, floors, *others = model.get_weights()
    model.set_weights([fourier, np.abs(shares), -np.abs(floors), *others])
    sample, (graph, weights) = inputs_for(model), read(model)
    expected = model(sample)
    assert np.isfinite(expected).all()
    assert_close(built(graph, weights)(sample), expected)
    assert (graph.widths, kinds(graph).count("conv")) == ((12,), 2)


def test_a_backbone_under_a_solved_head_is_copied():
    design = "picture(size=32x32) | mobilenetv4(stages=3) | empty | taps(centres=5) | augment"
    model = seeded(classifier(task().named(design)))
    sample, (graph, weights) = inputs_for(model, 2), read(model)
    assert graph.free > 5
    assert_close(running.outputs(graph, weights, sample), model(sample))


def test_a_layer_with_several_outputs_is_refused_by_name():
    given = keras.Input((5, 2))
    model = keras.Model(given, layers.GRU(3, return_state=True, name="memory")(given)[1])
    with pytest.raises(InputError, match="memory must give one array"):
        read(model)
