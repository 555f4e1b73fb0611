import numpy as np
import pytest

from nas_a3c.evaluator.ridge import Examples, solve
from nas_a3c.models.builder import assemble
from nas_a3c.space.network import Section
from nas_a3c.space.taps import Solved
from nas_a3c.targets import Classes

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(("width", "centres"), [(12, 0), (300, 0), (12, 50), (12, 200)])
def test_the_weights_make_a_head_that_does_as_cross_validation_said(width, centres):
    labels = np.arange(1120) % 3
    features = (
        50 + RNG.normal(size=(1120, width)) + 2 * RNG.normal(size=(3, width))[labels] / width**0.5
    )
    solution = solve(Examples(features[:120], labels[:120], np.arange(120)), Classes(3), centres)
    head = assemble([Section("head", Solved(3, centres))], (width,)).model
    head.set_weights(solution.weights)
    fresh = np.mean(np.argmax(head(features[120:]), axis=1) == labels[120:])
    assert fresh > 0.55
    assert np.mean(solution.logits.argmax(axis=1) == labels[:120]) == pytest.approx(fresh, abs=0.1)


def test_copies_of_one_photo_cannot_vouch_for_each_other():
    groups = np.arange(240) // 3
    copies = RNG.normal(size=(80, 100))[groups] + 0.01 * RNG.normal(size=(240, 100))

    def accuracy(together):
        logits = solve(Examples(copies, groups % 2, together), Classes(2), 0).logits
        return np.mean(logits.argmax(axis=1) == groups % 2)

    assert accuracy(np.arange(240)) > 0.95
    assert accuracy(groups) < 0.65
