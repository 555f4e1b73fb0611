import runpy

import numpy as np
import pytest

from nas_a3c.errors import InputError
from nas_a3c.export.card import read_card
from nas_a3c.frameworks import keras
from nas_a3c.layers.blocks import Residual
from nas_a3c.layers.ends import Whitening
from tests.export.models import card_for, export, finish, network, random_images
from tests.networks import pooled_head

layers = keras.layers
SHAPE = (8, 10, 3)


class Gain(keras.Layer):
    def __init__(self, factor=1.0, **options):
        super().__init__(**options)
        self.factor = factor

    def call(self, x):
        return x * self.factor


def with_block(block):
    pixels = keras.Input(SHAPE)
    return finish(pixels, pooled_head(3).build(block(layers.Rescaling(1 / 255)(pixels))))


def test_keras_still_has_the_private_graph_that_the_code_is_written_from():
    """Keras has no public name for any of these. If one goes, mend `_calls_in_order`."""
    first, second, layer = keras.Input((2,)), keras.Input((2,)), layers.Dropout(0.5)
    layer(first)
    output = layer(second, training=True)
    operation, index, _ = output._keras_history
    call = operation._inbound_nodes[index]
    assert call.operation is layer
    for tensors, expected in (
        (call.input_tensors, second),
        (call.arguments.args, second),
        (call.outputs, output),
    ):
        assert [id(tensor) for tensor in tensors] == [id(expected)]
    assert call.arguments.kwargs["training"] is True


def test_the_code_is_plain_keras_and_loads_the_keras_file(tmp_path):
    model = network(SHAPE, [Whitening(2), Residual(convs=1)])[0]
    path = export(model, tmp_path / "model.py").path
    code = path.read_text(encoding="utf-8")
    assert "x = layers.BatchNormalization(momentum=0.8" in code
    assert "x = layers.Add()([branch_1, x])" in code
    assert "nas_a3c" not in code

    rebuilt = runpy.run_path(str(path))["build_model"]()
    assert all(layer.trainable for layer in rebuilt.layers)
    rebuilt.load_weights(export(model, tmp_path / "model.keras").path)
    pixels = random_images(SHAPE).astype("float32")
    np.testing.assert_array_equal(rebuilt(pixels), model(pixels))


def test_class_names_stay_text(tmp_path):
    path = export(with_block(lambda x: x), tmp_path / "model.py").path
    assert runpy.run_path(str(path))["CARD"]["classes"] == card_for(SHAPE).classes
    assert read_card(path) == card_for(SHAPE)
    assert "\x1b" not in path.read_text(encoding="utf-8")


def operations(x):
    gate = keras.ops.sigmoid(keras.ops.mean(x, axis=(1, 2), keepdims=True))
    left, right = keras.ops.split(x * gate + 0.5, 2, axis=2)
    return keras.ops.concatenate([right, left[..., :2]], axis=-1)


def shared_layer(x):
    twice = layers.Conv2D(3, 3, padding="same", kernel_regularizer=keras.regularizers.L2(0.1))
    return twice(layers.LeakyReLU(0.2)(twice(x)))


def nested_model(x):
    inner = keras.Sequential([layers.Conv2D(3, 1, activation="gelu"), layers.LayerNormalization()])
    return layers.Multiply()([x, inner(x)])


def own_layer(x):
    return layers.MaxPooling2D(3, strides=2)(Gain(2.5)(x))


@pytest.mark.parametrize("block", [operations, shared_layer, nested_model, own_layer])
def test_a_users_own_block_is_rebuilt_exactly(tmp_path, block):
    assert export(with_block(block), tmp_path / "model.py").difference == 0


def test_a_lambda_is_refused_with_the_alternative(tmp_path):
    with pytest.raises(InputError, match=r"Use keras\.ops"):
        export(with_block(layers.Lambda(lambda x: x * 2)), tmp_path / "model.py")
    assert not list(tmp_path.iterdir())
