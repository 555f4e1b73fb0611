from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.export.formats import FORMATS, Conversion
from nas_a3c.frameworks import keras
from nas_a3c.inference.model import classify
from tests.export.models import card_for

SHAPE = (32, 1)
CARD = replace(card_for(SHAPE, ("low", "high")), dtype="float32", mean=(0,), deviation=(1,))


def int8_labels(signals, pooling, bound, path, integer_io):
    """Of a model that says whether the pooled signal is above the bound."""
    values, dense = keras.Input(SHAPE), keras.layers.Dense(2, activation="softmax")
    model = keras.Model(values, dense(pooling(values)))
    dense.set_weights([np.array([[-2, 2]]) / bound, np.array([2, -2])])
    run = FORMATS[".tflite"].write(
        Conversion(model, CARD, signals, integer_io), path / "model.tflite"
    )
    return classify(run, signals).argmax(axis=1)


@pytest.mark.parametrize("integer_io", [False, True])
def test_a_stray_peak_does_not_drown_a_quiet_signal(tmp_path, integer_io):
    labels = np.arange(100) % 2
    signals = np.ones((100, *SHAPE), np.float32) * (0.8 + 0.4 * labels)[:, None, None]
    signals[1, 5] = 1_000
    found = int8_labels(signals, keras.layers.GlobalAveragePooling1D(), 1, tmp_path, integer_io)
    np.testing.assert_array_equal(found, labels)


@pytest.mark.parametrize("noise", [0, 1])
def test_peaks_that_tell_a_rare_class_are_kept(tmp_path, noise):
    labels = np.arange(100) < 2
    signals = np.random.default_rng(0).normal(0, noise, (100, *SHAPE)).astype(np.float32)
    signals[labels, 5] = 100
    found = int8_labels(signals, keras.layers.GlobalMaxPooling1D(), 50, tmp_path, True)
    np.testing.assert_array_equal(found, labels)
