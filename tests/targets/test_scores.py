from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from nas_a3c.targets.scores import Scores, Share


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40))
def test_every_figure_is_scikit_learns(pairs):
    true, said = np.transpose(pairs)
    found = Scores.of(Counter(pairs), "abcd").to_json()
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(true, said))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(true, said))
    low, high = found["balanced_accuracy_interval"]
    assert -1e-9 <= low <= found["balanced_accuracy"] <= high <= 1 + 1e-9
    precision, recall, _, count = metrics.precision_recall_fscore_support(
        true, said, labels=range(4), zero_division=0
    )
    for key, expected in (("precision", precision), ("recall", recall), ("count", count)):
        assert [each[key] for each in found["classes"].values()] == pytest.approx(expected)


def test_a_model_below_the_commonest_class_is_called_that_and_leads_with_balanced_accuracy():
    scores = Scores.of({(0, 0): 847, (0, 1): 100, (1, 1): 40, (1, 0): 13}, ["good", "faulty"])
    assert [(e.name, round(e.value, 3), e.baseline) for e in scores.figures()] == [
        ("balanced accuracy", 0.825, 0.5),
        ("accuracy", 0.887, 0.947),
    ]
    assert not scores.beats_baseline
    assert scores.baseline(False).endswith("94.7% accuracy. The model's accuracy is no better.")


@pytest.mark.parametrize(("truth", "strength"), [(0.8, 4), (0.9, 1), (0.97, 4)])
def test_intervals_hold_the_truth_though_groups_are_few_and_unlike(truth, strength):
    rng, groups, held = np.random.default_rng(0), np.arange(450) % 15, []
    for _ in range(200):
        right = rng.random(450) < rng.beta(truth * strength, (1 - truth) * strength, 15)[groups]
        labels = groups % 3
        scores = Scores.of_answers(labels, np.where(right, labels, 3), groups, "abcd")
        held.append(
            [e.interval[0] <= truth <= e.interval[1] for e in scores.figures(balanced=True)]
        )
    assert np.all(np.mean(held, axis=0) >= 0.92)


def test_groups_that_are_right_throughout_count_as_one_input_each():
    labels = np.arange(200) % 2
    grouped, few = (
        Scores.of_answers(labels[:count], labels[:count], np.arange(count) % 10, "ab")
        for count in (200, 10)
    )
    assert grouped.accuracy.interval == pytest.approx(few.accuracy.interval)


@pytest.mark.parametrize(
    ("hits", "count", "expected"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611))],
)
def test_the_interval_is_wilsons(hits, count, expected):
    assert Share(hits, count).interval == pytest.approx(expected, abs=1e-4)


def test_few_groups_round_neither_the_share_nor_what_the_inputs_are_worth():
    assert Share(540, 600, effect=150).interval == pytest.approx((0.4168, 0.9913), abs=1e-4)
    assert Share(540, 600, effect=135).interval == pytest.approx((0.4387, 0.9904), abs=1e-4)
