import numpy as np
import pytest

from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.explain import heat_map
from nas_a3c.inputs import InputSpec


def test_a_burst_in_a_signal_is_found_whichever_way_its_channels_lie():
    inputs = InputSpec((2, 96), "float32", "none", channels_first=True)
    signal = np.zeros((1, 2, 96), np.float32)
    signal[0, 1, 70:74] = 5

    def classifier(batch):
        chance = 1 / (1 + np.exp(2 - batch[:, 1].max(axis=1)))
        return np.stack([1 - chance, chance], axis=1)

    found = heat_map(classifier, ModelCard.of("ab", inputs, ""), inputs.to_grid(signal)[0], 1)[:, 0]
    assert (found[71], found[:55].max()) == pytest.approx((1, 0))
