import numpy as np
import pytest

from nas_a3c.evaluator import optimiser


def muon(weight, gradient, rate):
    moved, _ = optimiser.muon(weight, gradient, np.zeros_like(weight), np.float32(rate))
    return np.asarray(moved).reshape(-1, weight.shape[-1])


@pytest.mark.parametrize("shape", [(3, 3, 16, 32), (1, 1, 8, 24)])
@pytest.mark.parametrize("spread", [1, 1e-4])
def test_muon_turns_filters_along_the_gradient_with_its_singular_values_evened_out(shape, spread):
    weight, noise = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    filters = weight.reshape(-1, shape[-1])
    left, values, right = np.linalg.svd(noise.reshape(filters.shape), full_matrices=False)
    values *= np.geomspace(1, spread, len(values))
    gradient = ((left * values) @ right).reshape(shape)

    a, b, c = optimiser.NEWTON_SCHULZ
    values /= np.linalg.norm(values)
    for _ in range(3):
        values = a * values + b * values**3 + c * values**5
    direction, lengths = (left * values) @ right, np.linalg.norm(filters, axis=0)
    expected = filters - 0.1 * lengths * direction / np.linalg.norm(direction, axis=0)
    expected *= lengths / np.linalg.norm(expected, axis=0)
    np.testing.assert_allclose(muon(weight, gradient, 0.1), expected, atol=1e-3)


def test_muon_leaves_filters_without_a_gradient_alone():
    weight = np.random.default_rng(0).normal(size=(3, 3, 4, 8)).astype(np.float32)
    np.testing.assert_allclose(muon(weight, 0 * weight, 0.1), weight.reshape(-1, 8), atol=1e-6)
