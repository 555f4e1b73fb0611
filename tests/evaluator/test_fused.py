import numpy as np
import pytest

from nas_a3c.evaluator import backend, fused
from nas_a3c.frameworks import keras

ops = keras.ops


@pytest.mark.parametrize("options", [{}, {"scale": False}, {"trainable": False}])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("channels", [6, 8])
def test_a_fused_batch_norm_gives_the_outputs_statistics_and_gradients_of_keras(
    options, training, channels
):
    rng, norm = np.random.default_rng(0), keras.layers.BatchNormalization(momentum=0.8, **options)
    model = keras.Model(inputs := keras.Input((9, 7, channels)), norm(inputs))
    model.set_weights([rng.uniform(0.5, 2, channels) for _ in model.weights])
    maps, mixture = (
        ops.convert_to_tensor(rng.normal(1, 3, (32, 9, 7, channels)), "float32") for _ in "ab"
    )

    def everything():
        def loss(given):
            fixed = [each.value for each in model.non_trainable_variables]
            outputs, updated = model.stateless_call(given[1:], fixed, given[0], training=training)
            return ops.sum(outputs * mixture), [outputs, *updated]

        weights = [ops.convert_to_tensor(each.numpy()) for each in model.trainable_variables]
        gradients, results = backend.gradients(loss, [maps, *weights])
        return [*gradients, *results]

    plain = everything()
    fused.sped_up(model)
    assert "call" in vars(norm)
    for found, expected in zip(everything(), plain, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)
