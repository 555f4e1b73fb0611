import numpy as np
import pytest

from nas_a3c.evaluator.initial import whitening_weights
from nas_a3c.export import runtimes
from nas_a3c.export.litert import round_keeping_sums, write_int8
from nas_a3c.frameworks import keras
from nas_a3c.inference.model import classify, keras_classifier
from nas_a3c.layers.ends import Whitening
from tests.export.models import card_for
from tests.networks import PIXELS


def test_rounded_filters_lie_on_the_int8_grid_and_keep_their_sums():
    kernel = np.random.default_rng(0).normal(size=(4, 4, 3, 32)).astype("float32")
    step = np.abs(kernel).max(axis=(0, 1, 2)) / 127
    levels = round_keeping_sums(kernel) / step
    np.testing.assert_allclose(levels, np.round(levels), atol=1e-4)
    np.testing.assert_allclose(np.abs(levels).max(axis=(0, 1, 2)), 127, atol=1e-4)
    errors = levels - kernel / step
    assert np.abs(errors).max() <= 1
    assert np.abs(errors.sum(axis=(0, 1, 2))).max() <= 0.5


def test_a_filter_of_zeros_stays_zero():
    np.testing.assert_array_equal(round_keeping_sums(np.zeros((2, 2, 1, 3), "float32")), 0)


def test_faint_edges_on_a_bright_page_survive_int8_and_the_model_is_left_as_it_was(tmp_path):
    rng = np.random.default_rng(0)
    shape = (8, 8, 3)
    pages = rng.integers(200, 250, (32, 1, 1, 1)) + rng.integers(0, 6, (32, *shape))
    pages = pages.astype(np.uint8)
    pixels = keras.Input(shape)
    model = keras.Model(pixels, Whitening(2).build(PIXELS.build(pixels)))
    weights = list(whitening_weights(Whitening(2), pages / 127.5 - 1).values())
    model.set_weights(weights)

    write_int8(model, card_for(shape), tmp_path / "stem.tflite", pages)

    expected = classify(keras_classifier(model), pages)
    actual = classify(runtimes.load_litert(tmp_path / "stem.tflite"), pages)
    assert np.abs(actual - expected).mean() < 0.2 * expected.mean()
    np.testing.assert_array_equal(model.get_weights()[0], weights[0])


def test_a_channel_costs_an_int8_file_twelve_bytes_where_its_width_is_not_new(tmp_path):
    def overhead(width):
        stack = [keras.layers.Conv2D(width, 1, bias_initializer="normal") for _ in range(9)]
        maps = given = keras.Input((4, 4, 3))
        for layer in stack:
            maps = layer(maps)
        model = keras.Model(given, maps)
        pixels = np.random.default_rng(0).integers(0, 256, (2, 4, 4, 3), np.uint8)
        write_int8(model, card_for((4, 4, 3)), path := tmp_path / "m.tflite", pixels)
        return path.stat().st_size - sum(layer.kernel.numpy().size for layer in stack)

    assert (overhead(80) - overhead(16)) / (9 * 64) == pytest.approx(12 + 8 / 9, abs=0.5)
