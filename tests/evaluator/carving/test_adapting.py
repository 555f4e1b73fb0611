"""A user's model is measured, and its graph then goes from raw inputs to our logits."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from nas_a3c import InputError, datasets
from nas_a3c.evaluator.builder import classifier
from nas_a3c.evaluator.carving.adapting import adapt
from nas_a3c.evaluator.carving.weights import numbered
from nas_a3c.export.folding import for_integers
from nas_a3c.files import pack
from nas_a3c.frameworks import keras
from nas_a3c.space.design import Design
from nas_a3c.targets import TARGETS
from tests.evaluator.carving.models import assert_close, seeded
from tests.networks import task

layers = keras.layers
RNG = np.random.default_rng(0)
PHOTOS = (RNG.uniform(0, 1, (400, 1, 1, 3)) * RNG.uniform(60, 230, (400, 8, 8, 3))).astype("u1")
SIGNALS = np.float32(RNG.normal(size=(400, 1, 2)) + RNG.normal(0, 0.3, (400, 30, 2)))
SIGNALS = SIGNALS * np.float32([5, 0.1]) + np.float32([40, -1])


def unit(x):
    return x / 255


def fitted(seen, wanted, activation=None, padding="same", last=()):
    """Solve the head of random filters, so that it gives `wanted` from the inputs as `seen`."""
    stack = [layers.Dense(24, "relu")]
    if rank := seen.ndim - 2:
        filters = getattr(layers, f"Conv{rank}D")(24, 3, padding=padding, activation="relu")
        stack = [filters, getattr(layers, f"GlobalAveragePooling{rank}D")()]
    body = seeded(keras.Sequential([keras.Input(seen.shape[1:]), *stack]))
    solved, head = Ridge(1e-3).fit(body(seen), wanted), layers.Dense(wanted.shape[1], activation)
    model = keras.Sequential([keras.Input(seen.shape[1:]), body, head, *last])
    head.set_weights([solved.coef_.T.reshape(24, -1), np.ravel(solved.intercept_)])
    return model


def adapted(model, raw, labels, kind=None, **options):
    """Return what was found, and the model that a user would get."""
    settings = datasets.DataSettings(task=kind, group="none")
    data = datasets.load((raw, labels), settings, default_side=lambda _: 8)
    target = TARGETS[data.task].of(data.train.labels, len(data.classes), None)
    found, design = adapt(model, data, target, **options), Design.parse("model | augment | carved")
    own = replace(
        task(), inputs=data.inputs, target=target, parents={design.parent_name: found.graph}
    )
    return found, classifier(own.network(design), pack(numbered(found.weights)))


def delivered(model, raw, *arguments, **options):
    found, ours = adapted(model, raw, *arguments, **options)
    return found, ours(np.float32(raw))


def thirds(raw):
    amounts = raw.reshape(len(raw), -1, raw.shape[-1]).mean(axis=1)
    return np.argsort(np.argsort(amounts[:, 0])) * 3 // len(raw)


@pytest.mark.parametrize(
    ("raw", "scale", "scaling"),
    [
        (PHOTOS, "raw", np.float32),
        (PHOTOS, "unit", unit),
        (PHOTOS, "signed", lambda x: x / 127.5 - 1),
        (PHOTOS, "torch", keras.applications.densenet.preprocess_input),
        (PHOTOS, "caffe", keras.applications.resnet.preprocess_input),
        (PHOTOS[..., :1], "unit", lambda x: np.repeat(x, 3, axis=3) / 255),
        (PHOTOS[..., :1], "unit", lambda x: x.reshape(len(x), -1) / 255),
        (SIGNALS, "raw", np.float32),
    ],
)
def test_the_scale_is_found_and_put_inside(raw, scale, scaling):
    seen, labels = scaling(np.float32(raw)), thirds(raw)
    model = fitted(seen, 8 * np.eye(3)[labels], "softmax")
    found, outputs = delivered(model, raw, labels)
    assert (found.scale.name, found.whole, found.graph.widths) == (scale, [], (24,))
    assert found.drift < 1e-3
    assert_close(outputs, model(seen), 2e-3)


def test_a_scale_that_only_makes_the_model_surer_is_not_taken():
    labels = np.arange(400) % 3
    tinted = PHOTOS // 4 + np.uint8(150 * np.eye(3)[labels][:, None, None])
    stack = layers.GlobalAveragePooling2D(), layers.Dense(3, "softmax", use_bias=False)
    model = keras.Sequential([keras.Input((8, 8, 3)), *stack])
    model.set_weights([12 * np.eye(3)])
    assert_close(delivered(model, tinted, labels)[1], model(unit(tinted)), 0.01)
    assert delivered(model, tinted, labels)[0].scale.name not in ("raw", "caffe")


def test_a_signal_that_was_standardised_outside_is_standardised_inside():
    seen, labels = (SIGNALS - SIGNALS.mean((0, 1))) / SIGNALS.std((0, 1)), thirds(SIGNALS)
    found, outputs = delivered(fitted(seen, 8 * np.eye(3)[labels]), SIGNALS, labels)
    assert found.scale.name == "standard"
    assert np.mean(np.argmax(outputs, axis=1) == labels) > 0.85
    assert "norm" not in [node.kind for node in found.graph.nodes]


def test_an_int8_file_can_take_a_raw_signals_model_standardised():
    labels = thirds(SIGNALS)
    model = fitted(SIGNALS, 8 * np.eye(3)[labels], "softmax")
    ours = adapted(model, SIGNALS, labels)[1]
    (scaling,) = (each for each in ours.layers if isinstance(each, layers.Rescaling))
    assert_close(for_integers(ours, unscaled=True)(scaling(SIGNALS)), model(SIGNALS), 2e-3)
    assert np.abs(np.mean(scaling(SIGNALS), axis=(0, 1))).max() < 0.2


@pytest.mark.parametrize("activation", ["sigmoid", None])
def test_one_output_for_two_classes_becomes_two(activation):
    labels = thirds(PHOTOS) // 2
    model = fitted(unit(PHOTOS), 8 * labels[:, None] - 4, activation)
    given = model(unit(PHOTOS))
    assert_close(
        delivered(model, PHOTOS, labels)[1][:, 1:],
        given if activation else keras.ops.sigmoid(given),
    )


def test_several_sigmoids_are_several_labels():
    labels = (PHOTOS.mean(axis=(1, 2)) > 70).astype(int)
    model = fitted(unit(PHOTOS), 8 * labels - 4, last=[layers.Activation("sigmoid")])
    assert_close(delivered(model, PHOTOS, labels, "multilabel")[1], model(unit(PHOTOS)))


@pytest.mark.parametrize("activation", [None, "relu"])
def test_a_number_keeps_its_units(activation):
    numbers = 300 + PHOTOS.mean(axis=(1, 2, 3))
    model = fitted(unit(PHOTOS), numbers[:, None], activation)
    assert_close(delivered(model, PHOTOS, numbers, "regression")[1], model(unit(PHOTOS)))


@pytest.mark.parametrize(("order", "known"), [([1, 2, 0], ()), ([2, 0, 1], ("11", "9", "10"))])
def test_outputs_in_the_order_of_keras_folders_or_of_a_card_are_put_in_ours(order, known):
    labels = thirds(PHOTOS)
    model = fitted(unit(PHOTOS), 8 * np.eye(3)[labels][:, order], "softmax")
    outputs = delivered(model, PHOTOS, labels + 9, classes=known)[1]
    assert_close(np.asarray(outputs)[:, order], model(unit(PHOTOS)))


def test_layers_that_stay_whole_are_named():
    labels, last = thirds(PHOTOS), [layers.UnitNormalization(name="odd"), layers.Softmax()]
    model = fitted(unit(PHOTOS), 8 * np.eye(3)[labels], last=last)
    assert delivered(model, PHOTOS, labels)[0].whole == ["odd"]


@pytest.mark.parametrize(
    ("raw", "labels", "message"),
    [
        (PHOTOS, np.arange(400) % 3, "no better than chance"),
        (PHOTOS, np.arange(400) % 4, "has 3 outputs, and the data needs 4"),
        (SIGNALS, thirds(SIGNALS), r"takes inputs of \(8, 8, 3\)"),
    ],
)
def test_a_model_of_another_task_is_refused(raw, labels, message):
    with pytest.raises(InputError, match=message):
        delivered(fitted(unit(PHOTOS), 8 * np.eye(3)[thirds(PHOTOS)]), raw, labels)
