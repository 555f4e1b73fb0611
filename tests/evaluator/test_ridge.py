import numpy as np
import pytest

from nas_a3c.evaluator.builder import assemble
from nas_a3c.evaluator.ridge import Labels, Reader, solve
from nas_a3c.layers.blocks import Section
from nas_a3c.layers.ends import Chain, Logits
from nas_a3c.layers.solved import Reading
from nas_a3c.targets import Classes


def solved(features, labels, groups, centres, directions=0, **options):
    reader = Reader.of(features := np.float32(features), directions)
    reader = reader.evened(30) if directions else reader
    points = reader.points(features)
    columns = reader.likeness(points, centres) if centres else points
    found = solve(columns, Labels(Classes(3), labels, groups), centres, **options)
    return found, [*reader.weights(points, centres), found.kernel, found.bias]


@pytest.mark.parametrize(
    ("width", "centres", "directions"),
    [(12, 0, 0), (300, 0, 0), (12, 50, 0), (12, 200, 0), (12, 120, 9), (12, 0, 9)],
)
def test_the_weights_make_a_head_that_does_as_cross_validation_said(width, centres, directions):
    labels = np.arange(1120) % 3
    rng = np.random.default_rng(0)
    means = 2 * rng.normal(size=(3, width)) / width**0.5
    features = 50 + rng.normal(size=(1120, width)) + means[labels]
    solution, weights = solved(features[:120], labels[:120], np.arange(120), centres, directions)
    block = Chain((Reading(directions, centres), Logits(3)))
    head = assemble([Section("head", block)], (width,)).model
    head.set_weights(weights)
    fresh = np.mean(np.argmax(head(features[120:]), axis=1) == labels[120:])
    assert fresh > 0.55
    assert np.mean(solution.logits.argmax(axis=1) == labels[:120]) == pytest.approx(fresh, abs=0.1)


@pytest.mark.parametrize("centres", [0, 5, 60])
@pytest.mark.parametrize("size", [1, 3, 20])
def test_a_groups_own_labels_have_no_bearing_on_its_answers(centres, size):
    rng = np.random.default_rng(0)
    features, labels, groups = rng.normal(size=(60, 8)), np.arange(60) % 3, np.arange(60) // size
    changed = np.where(groups == 0, (labels + 1) % 3, labels)
    before, after = (
        solved(features, e, groups, centres, penalties=[1])[0] for e in (labels, changed)
    )
    sharpnesses = [np.abs(each.logits[:size]).max() for each in (before, after)]
    np.testing.assert_allclose(
        before.logits[:size] / sharpnesses[0], after.logits[:size] / sharpnesses[1], atol=5e-3
    )
    assert not np.allclose(before.logits[size:], after.logits[size:], atol=0.01)


def test_copies_of_one_photo_cannot_vouch_for_each_other():
    groups = np.arange(240) // 3
    rng = np.random.default_rng(0)
    copies = rng.normal(size=(80, 100))[groups] + 0.01 * rng.normal(size=(240, 100))

    def accuracy(together):
        return np.mean(
            solved(copies, groups % 3, together, 0)[0].logits.argmax(axis=1) == groups % 3
        )

    assert accuracy(np.arange(240)) > 0.95
    assert accuracy(groups) < 0.5
