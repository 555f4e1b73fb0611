"""Users' files that cannot be parents are refused, each for its own cause."""

import pytest

from nas_a3c import InputError
from nas_a3c.export import model_file
from nas_a3c.export.model_file import ModelFile
from nas_a3c.frameworks import keras

layers = keras.layers


@keras.saving.register_keras_serializable("tests")
class Doubling(layers.Layer):
    def call(self, x):
        return 2 * x


def own_function(x, y=None):
    return x


def saved(tmp_path, *stack, loss=None):
    model = keras.Sequential([keras.Input((4,)), *stack, layers.Dense(2)])
    if loss:
        model.compile("sgd", loss)
    model.save(path := tmp_path / "mine.keras")
    return path


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layers.Lambda(lambda x: x, name="mine"), "a Lambda layer, 'mine'"),
        (lambda: keras.Sequential([Doubling(name="mine")]), "a custom Doubling, 'mine'"),
        (lambda: layers.Activation(own_function), "a custom function, 'own_function'"),
    ],
)
def test_code_of_the_users_own_is_refused_by_name(tmp_path, make, message):
    with pytest.raises(InputError, match=message):
        _ = ModelFile(saved(tmp_path, make())).model


def test_a_loss_of_the_users_own_is_not_needed(tmp_path):
    assert ModelFile(saved(tmp_path, loss=own_function)).model.count_params() == 10


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:-2000] + bytes([content[-2000] ^ 1]) + content[-1999:],
    ],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    (path := saved(tmp_path)).write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="is damaged"):
        _ = ModelFile(path).model


def test_a_missing_file_and_an_older_format_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        _ = ModelFile(tmp_path / "gone.keras").model
    with pytest.raises(InputError, match="Load it in Keras 3"):
        _ = ModelFile(saved(tmp_path).rename(tmp_path / "old.h5")).model


@pytest.mark.parametrize(("inputs", "outputs"), [(2, 1), (1, 2)])
def test_several_inputs_or_outputs_are_refused(tmp_path, inputs, outputs):
    given = [keras.Input((4,)) for _ in range(inputs)]
    joined = layers.Add()([*given, given[0]])
    keras.Model(given, [layers.Dense(2)(joined) for _ in range(outputs)]).save(tmp_path / "m.keras")
    with pytest.raises(InputError, match=f"{inputs} inputs and {outputs} outputs"):
        _ = ModelFile(tmp_path / "m.keras").model


@pytest.mark.parametrize("limit", ["MOST_WEIGHTS", "MOST_LAYERS", "MOST_BYTES"])
def test_a_model_over_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(model_file, limit, 2)
    with pytest.raises(InputError, match=f"too large: it has .* {limit[5:].lower()}"):
        _ = ModelFile(saved(tmp_path, layers.Dense(3), layers.Dense(3))).model
