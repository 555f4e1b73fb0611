"""A number, and several labels."""

import numpy as np
import pytest
from sklearn import metrics

from nas_a3c.targets import ANSWERINGS, Numbers, Predictions, Tags, beats
from nas_a3c.targets.multilabel import Multilabel
from nas_a3c.targets.regression import Regression


def numbers(count, noise, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.linspace(1000, 1020, count)
    outputs = (labels + rng.normal(0, noise, count))[:, None]
    return Predictions.of(Regression.of(labels, 1, None), outputs, labels, None)


def flags(count=400, noise=0.4):
    rng = np.random.default_rng(0)
    labels = np.uint8(rng.random((count, 3)) < [0.5, 0.2, 0.05])
    chances = (0.6 * labels + rng.normal(0, noise, labels.shape)).clip(0.01, 0.99).round(1)
    return Predictions.of(Multilabel(3), chances, labels, None)


def scorecard(found, groups=None):
    answering = ANSWERINGS[found.target.kind].calibrated(
        ["a", "b", "c"][: found.target.width], found
    )
    return answering.scorecard(
        found.labels, found.answers, found.groups if groups is None else groups
    )


def test_the_scores_of_a_number_are_scikit_learns():
    found = numbers(200, noise=2)
    pair, told = (found.labels, found.answers), scorecard(found).to_json()
    assert found.score == pytest.approx(metrics.r2_score(*pair))
    assert told["rmse"] == pytest.approx(metrics.root_mean_squared_error(*pair))
    assert told["mae"] == pytest.approx(metrics.mean_absolute_error(*pair))
    assert told["baseline_rmse"] == pytest.approx(found.labels.std())


def test_the_range_holds_nine_new_values_in_ten():
    held_out, new = numbers(2000, noise=2), numbers(2000, noise=2, seed=1)
    answering = Numbers.calibrated(["a"], held_out)
    assert 0.87 < answering.scorecard(new.labels, new.answers, new.groups).within_range.value < 0.93


def test_an_interval_is_wider_where_groups_err_together():
    found, groups = numbers(200, noise=0.1), np.arange(200) // 20
    found.outputs[:, 0] += groups % 3
    alone, together = (np.ptp(scorecard(found, e).figures()[0].interval) for e in (None, groups))
    assert together > 3 * alone


def test_skewed_amounts_are_learned_by_their_roots_and_answered_as_they_are():
    labels = np.random.default_rng(0).lognormal(size=200)
    target = Regression.of(labels, 1, None)
    assert target.is_rooted and not Regression.of(-labels, 1, None).is_rooted
    np.testing.assert_allclose(target.outputs(target.centred(labels))[:, 0], labels, rtol=1e-4)


def test_a_change_that_moves_the_answers_is_not_taken_for_one_that_keeps_the_label():
    found = numbers(200, noise=1)
    assert found.target.loses_a_part(found.answers, found.answers + 1, found.labels)
    assert not found.target.loses_a_part(found.answers, found.answers + 0.1, found.labels)


def test_mean_average_precision_is_scikit_learns_with_ties_too():
    found = flags()
    assert found.score == pytest.approx(
        metrics.average_precision_score(found.labels, found.outputs)
    )
    assert found.baseline.score == pytest.approx(found.labels.mean())


def test_each_label_gets_the_threshold_with_the_best_f1():
    found = flags()
    thresholds = Tags.calibrated("abc", found).thresholds
    for truth, chances, own in zip(found.labels.T, found.outputs.T, thresholds, strict=True):
        best = max(metrics.f1_score(truth, chances >= each) for each in np.unique(chances))
        assert metrics.f1_score(truth, chances >= own) == pytest.approx(best)


def test_a_better_model_of_either_kind_leads_beyond_noise_and_an_equal_one_does_not():
    assert beats(numbers(200, 1), numbers(200, 2, seed=1))
    assert not beats(numbers(200, 1), numbers(200, 1, seed=1))
    assert beats(flags(noise=0.2), flags(noise=0.5))
