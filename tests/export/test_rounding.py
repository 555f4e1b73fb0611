"""What int8 may cost a model, and what becomes of one that it costs more."""

from dataclasses import replace

import numpy as np
import pytest

from nas_a3c import InputError
from nas_a3c.export.runtimes import open_model
from nas_a3c.export.writing import export_model
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard
from nas_a3c.inputs import InputSpec
from nas_a3c.targets import Classes

INPUTS = InputSpec((64,), "float32", "none", mean=(0,), deviation=(1,))
X = np.random.default_rng(0).normal(size=(600, 64)).astype(np.float32)
X[:, 1] = 0
SEEN, NEW = X[:300], X[300:]


def cancelling(width, activation=None):
    """It gives the first input plus 16 times the second, as a small difference of large sums."""
    rng, values = np.random.default_rng(1), keras.Input((64,))
    hidden, padding = keras.layers.Dense(128, use_bias=False), keras.layers.Dense(512, "relu")
    head = keras.layers.Dense(width, activation, use_bias=False)
    both = keras.layers.Concatenate()([hidden(values), padding(values)])
    model, large = keras.Model(values, head(both)), rng.normal(0, 8, (64, 128))
    large[:, 0] = large[:, 1] + large[:, 2] + np.eye(64)[0] + 16 * np.eye(64)[1]
    hidden.set_weights([large])
    padding.set_weights([rng.normal(0, 0.1, (64, 512)), np.zeros(512)])
    kernel = np.zeros((640, width))
    kernel[:3, 0], kernel[128:, 0] = (1, -1, -1), 1e-4
    head.set_weights([kernel])
    return model


def test_the_kernel_that_rounding_harms_stays_in_floats_and_no_other(tmp_path):
    model, card = cancelling(1), ModelCard.of(["y"], INPUTS, "", "regression")
    labels = X[:, 0] + np.random.default_rng(2).normal(0, 0.1, len(X))
    given = {"calibration": SEEN, "images": SEEN, "labels": labels[:300], "needs_floats": True}
    exported = export_model(model, card, tmp_path / "m.tflite", quantize="int8", **given)
    errors = open_model(exported.path).classify(NEW)[:, 0] - labels[300:]
    assert errors.std() < 0.11
    assert "but for 8,192 that rounding harms" in exported.describe()
    assert "RMSE (Keras 0." in exported.describe()
    assert exported.bytes < 2 * model.count_params()


def test_a_model_that_int8_arithmetic_harms_gets_floats_or_is_refused(tmp_path):
    model, card = cancelling(2, "softmax"), ModelCard.of("ab", INPUTS, "")
    given = {"calibration": SEEN, "images": SEEN, "labels": np.int32(SEEN[:, 0] < 0)}
    with pytest.raises(InputError, match="Nothing was written"):
        export_model(model, card, tmp_path / "m.tflite", quantize="int8", io="int8", **given)
    exported = export_model(model, card, tmp_path / "m.tflite", quantize="int8", **given)
    assert "int8 arithmetic harmed it" in exported.describe()
    answers = open_model(exported.path).classify(NEW).argmax(axis=1)
    assert np.mean(answers == (NEW[:, 0] < 0)) > 0.98


@pytest.mark.parametrize("options", [{"needs_floats": True}, {"io": "int8", "force": True}])
def test_a_head_that_is_sure_of_its_examples_is_checked_by_cross_validation(tmp_path, options):
    model, card = cancelling(2, "softmax"), ModelCard.of("ab", INPUTS, "")
    sure = SEEN.copy()
    sure[:, 1] = np.sign(sure[:, 0])  # As the likeness of an example to itself does.
    given = {"calibration": sure, "images": sure, "labels": np.int32(sure[:, 0] < 0)}
    exported = export_model(
        model,
        replace(card, saw_validation=True),
        tmp_path / "m.tflite",
        quantize="int8",
        cross_validated=np.asarray(model(SEEN)),
        target=Classes(2, "balanced_accuracy"),
        **given | options,
    )
    file = open_model(exported.path)
    seen, new = (np.mean(file.classify(x).argmax(axis=1) == (x[:, 0] < 0)) for x in (sure, NEW))
    assert seen == 1
    for agreement in (new, exported.comparison.agreement):
        assert agreement < 0.7 if "force" in options else agreement > 0.98
    assert "balanced accuracy (Keras 100.0%)" in exported.describe()
