from functools import partial

import numpy as np
import pytest

from nas_a3c.evaluator import backend, winograd
from nas_a3c.frameworks import keras
from nas_a3c.layers import cost

ops = keras.ops


def assert_close(found, expected):
    assert np.linalg.norm(found - expected) < 3e-4 * np.linalg.norm(expected)


def assert_all_close(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert one.shape == other.shape
        assert_close(one, other)


def outputs_and_gradients(convolve, shapes):
    """`shapes` are those of the inputs, the kernel and the outputs."""
    rng = np.random.default_rng(0)
    *arguments, mixture = (ops.convert_to_tensor(rng.normal(size=s), "float32") for s in shapes)

    def loss(arguments):
        outputs = convolve(*arguments)
        return ops.sum(outputs * mixture), outputs

    gradients, outputs = backend.gradients(loss, arguments)
    return outputs, *gradients


@pytest.mark.parametrize("sides", [(1, 1), (2, 5), (3, 3), (8, 8), (7, 9), (16, 14), (25, 6)])
@pytest.mark.parametrize("dilation", [1, 2, 4])
def test_outputs_and_gradients_are_those_of_a_plain_convolution(sides, dilation):
    shapes = (2, *sides, 5), (3, 3, 5, 7), (2, *sides, 7)
    plain = outputs_and_gradients(partial(ops.conv, padding="same", dilation_rate=dilation), shapes)
    tiled = partial(winograd.convolve, dilation=dilation)
    assert_all_close(outputs_and_gradients(tiled, shapes), plain)


@pytest.mark.parametrize(
    ("options", "changed"),
    [
        ({}, True),
        ({"activation": "relu", "bias_initializer": "ones"}, True),
        ({"kernel_size": 5}, False),
        ({"padding": "valid"}, False),
        ({"strides": 2}, False),
        ({"dilation_rate": 2}, True),
        ({"dilation_rate": (2, 1)}, False),
        ({"groups": 2}, False),
        ({"dtype": "mixed_bfloat16"}, False),
    ],
)
def test_only_layers_that_it_suits_are_changed(options, changed):
    layer = keras.layers.Conv2D(**{"filters": 48, "kernel_size": 3, "padding": "same", **options})
    model = keras.Sequential([keras.Input((8, 8, 48)), layer])
    winograd.sped_up(model)
    assert (getattr(layer.convolution_op, "func", None) is winograd.convolve) == changed
    if changed:
        images = np.random.default_rng(0).normal(size=(2, 8, 8, 48)).astype(np.float32)
        found = model(images)
        del layer.convolution_op
        assert_close(found, model(images))


@pytest.mark.parametrize(
    ("sides", "kernel", "options"),
    [
        ((5, 1), (3, 1), {}),
        ((24, 1), (3, 1), {}),
        ((61, 1), (3, 1), {}),
        ((200, 1), (3, 1), {}),
        ((21, 1), (3, 1), {"strides": (2, 1)}),
        ((9, 1), (5, 1), {"dilation_rate": (2, 1)}),
        ((672, 1), (15, 1), {"strides": (7, 1)}),
        ((1000, 1), (23, 1), {"strides": (11, 1)}),
        ((16_000, 1), (335, 1), {"strides": (167, 1)}),
        ((50, 1), (16, 1), {"strides": (20, 1)}),
        ((5, 1), (16, 1), {"strides": (2, 1)}),
        ((30, 41), (17, 17), {"strides": 8}),
    ],
)
def test_sequences_and_wide_kernels_give_the_outputs_and_gradients_of_keras(
    sides, kernel, options, monkeypatch
):
    layer = keras.layers.Conv2D(7, kernel, padding="same", **options)
    model = keras.Sequential([keras.Input((*sides, 5)), layer])
    shapes = (2, *sides, 5), (*kernel, 5, 7), (2, *model.output_shape[1:])
    expected = outputs_and_gradients(layer.convolution_op, shapes)

    def narrow_only(images, kernel, *arguments, conv=ops.conv):
        assert kernel.shape[1] <= 14 or keras.backend.backend() == "jax"
        return conv(images, kernel, *arguments)

    monkeypatch.setattr(ops, "conv", narrow_only)
    winograd.sped_up(model)
    assert_all_close(outputs_and_gradients(layer.convolution_op, shapes), expected)
    assert "convolution_op" in vars(layer) or keras.backend.backend() == "jax"


@pytest.mark.skipif(keras.backend.backend() == "jax", reason="JAX is not slowed by wide kernels")
def test_a_long_kernel_that_folding_cannot_shorten_stays_upright():
    layer = keras.layers.Conv2D(7, (15, 1), padding="same")
    winograd.sped_up(keras.Sequential([keras.Input((48, 1, 5)), layer]))
    assert "convolution_op" not in vars(layer)


def test_the_saving_counts_on_a_cpu_only_and_never_in_flops():
    wide = cost.convolution((8, 8, 128), 128, kernel=3)
    assert wide.flops == 2 * 8 * 8 * 9 * 128 * 128
    assert cost.Speed().seconds(wide) < 0.6 * cost.Speed(winograd=False).seconds(wide)
    assert cost.convolution((8, 8, 128), 128, kernel=5).spared < 0


def test_a_narrow_layer_on_a_large_map_is_left_to_the_cpus_own_kernel():
    assert (cost.suits_winograd((31, 31, 24), 16), cost.suits_winograd((8, 8, 24), 24)) == (
        False,
        True,
    )
