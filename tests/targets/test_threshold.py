import numpy as np
import pytest
from scipy.special import ndtr

from nas_a3c import InputError
from nas_a3c.report import wording
from nas_a3c.targets import threshold


def choose(recall, chances, positives, groups=None):
    places = np.arange(len(chances))
    groups = places if groups is None else groups
    return threshold.choose("x", recall, chances, places < positives, groups[:positives])


@pytest.mark.parametrize(
    ("positives", "likeness", "promise", "typical"),
    [(20, 0, 0.875, 0.966), (60, 0, 0.95, 0.989), (300, 0, 0.95, 0.968), (300, 0.4, 0.95, 0.99)],
)
def test_the_promised_recall_holds_in_nine_runs_of_ten(positives, likeness, promise, typical):
    rng, groups = np.random.default_rng(0), np.arange(positives) // (10 if likeness else 1)
    chosen = []
    for _ in range(400):
        own, shared = rng.normal(size=(2, positives))
        chances = ndtr(likeness**0.5 * shared[groups] + (1 - likeness) ** 0.5 * own)
        chosen.append(choose(0.95, chances, positives, groups))
    recalls = np.array([1 - each.value for each in chosen])  # as the chances are uniform
    promises = np.array([min(0.95, each.promised_recall) for each in chosen])
    low, high = np.transpose([each.recall_interval for each in chosen])
    assert np.mean(recalls >= promises) >= 0.9
    assert np.mean((low <= recalls) & (recalls <= high)) > 0.94
    assert np.median(promises) == pytest.approx(promise, abs=1e-3)
    # A threshold of 0 would keep any promise, and raise an alarm for every input.
    assert np.median(recalls) == pytest.approx(typical, abs=0.006)


def test_a_model_that_finds_more_than_asked_is_not_made_to_miss_any():
    chosen = choose(0.8, np.where(np.arange(200) < 50, np.linspace(0.6, 1, 200), 0.1), 50)
    assert (chosen.value, chosen.found, chosen.false_alarms, chosen.negatives) == (0.5, 50, 0, 150)


def test_with_too_few_positives_the_recall_that_can_be_promised_is_named():
    chosen = choose(0.95, np.linspace(0.1, 1, 200), 20)
    assert (chosen.found, wording.shortfall(chosen, 0.85)) == (20, [])
    assert "only 87.5% can be promised" in wording.shortfall(chosen, 0.95)[0]


def test_an_unknown_class_is_refused(digits):
    with pytest.raises(InputError, match=r"no class 'seven'.*It has 0, 1"):
        threshold.require_positives("seven", digits.classes, digits.validation.labels)
