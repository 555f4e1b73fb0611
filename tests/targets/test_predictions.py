from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from nas_a3c.targets import Predictions, beats, lead
from tests.predictions import predictions, scoring


def test_figures_are_scikit_learns_and_survive_being_stored():
    rng = np.random.default_rng(0)
    found = predictions(rng.random(200) < 0.8, rng.choice(3, 200, p=[0.7, 0.2, 0.1]))
    again = Predictions.from_bytes(found.target, found.to_bytes())
    assert again.figures == {
        "accuracy": pytest.approx(metrics.accuracy_score(found.labels, found.answers)),
        "balanced_accuracy": pytest.approx(
            metrics.balanced_accuracy_score(found.labels, found.answers)
        ),
    }
    assert again.loss == pytest.approx(metrics.log_loss(found.labels, found.outputs))
    assert again.baseline.score == np.mean(found.labels == 0)


@pytest.mark.parametrize(("mistakes", "is_worse"), [(0, False), (1, False), (3, False), (8, True)])
def test_a_few_inputs_decide_nothing(mistakes, is_worse):
    assert beats(scoring(1, 320), scoring(1 - mistakes / 320, 320)) == is_worse


def test_a_gain_that_all_lies_in_one_group_is_luck():
    ours, theirs, groups = scoring(1, 400), scoring(0.95, 400), np.arange(400) // 20
    assert beats(ours, theirs)
    assert not beats(replace(ours, groups=groups), replace(theirs, groups=groups))


@pytest.mark.parametrize("groups", [1, 2, 3])
def test_a_model_that_guesses_is_beaten_however_few_the_groups(groups):
    rng = np.random.default_rng(0)
    found = (predictions(rng.random(300) < p, groups=np.arange(300) % groups) for p in (0.9, 0.5))
    assert beats(*found)


@pytest.mark.parametrize(("groups", "shared"), [(600, 600), (600, 150), (15, 600), (15, 150)])
def test_one_of_two_equal_models_seldom_beats_the_other(groups, shared):
    rng, members = np.random.default_rng(0), np.arange(600) % groups

    def model(count):
        right = rng.random(600) < rng.beta(4, 1, groups)[members]
        return predictions(right[:count], groups=members)

    assert np.mean([beats(model(600), model(shared)) for _ in range(500)]) < 0.04


def test_the_luck_of_shared_inputs_cancels():
    ours, theirs = scoring(0.74, 500), scoring(0.7, 500)
    apart = replace(theirs, rows=~theirs.rows, groups=~theirs.groups)
    assert lead(ours, theirs).value == lead(ours, apart).value == pytest.approx(0.04)
    assert (beats(ours, theirs), beats(ours, apart)) == (True, False)
