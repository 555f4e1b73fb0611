from functools import partial

import numpy as np
import pytest

from nas_a3c.modes.incumbent import LEAST_GAIN, promises
from nas_a3c.run import ladder
from tests.predictions import predictions

unseats = partial(ladder.unseats, margin=LEAST_GAIN)


def wrong_on(*spans, loss=0.3, **options):
    right = np.ones(1000, bool)
    for span in spans:
        right[slice(*span)] = False
    return predictions(right, sure=np.exp(-loss), **options)


@pytest.mark.parametrize(
    ("challenger", "wins"),
    [
        (wrong_on((0, 85)), True),
        (wrong_on((500, 585)), False),  # as accurate, but on other images: that may be luck
        (wrong_on((0, 94)), False),  # surely better, by too little to last
        (wrong_on((0, 100), loss=0.1), False),
    ],
)
def test_only_a_sure_and_worthwhile_gain_unseats(challenger, wins):
    assert unseats(challenger, wrong_on((0, 100))) == wins


@pytest.mark.parametrize(
    ("mistakes", "loss", "wins"), [(2, 0.2, True), (2, 0.26, False), (9, 0.2, False)]
)
def test_where_accuracy_has_saturated_the_loss_decides(mistakes, loss, wins):
    assert unseats(wrong_on((0, mistakes), loss=loss), wrong_on((0, 2))) == wins


def test_a_rare_class_counts_in_full_when_accuracy_is_balanced():
    labels = (np.arange(1000) < 50).astype(int)
    for metric, wins in (("balanced_accuracy", True), ("accuracy", False)):
        holder = wrong_on((0, 40), labels=labels, metric=metric)
        challenger = wrong_on((0, 5), (100, 160), labels=labels, metric=metric)
        assert unseats(challenger, holder) == wins


@pytest.mark.parametrize(
    ("mistakes", "as_deep", "deeper"), [(50, True, True), (100, False, True), (150, False, True)]
)
def test_a_rematch_takes_a_lead_or_a_deeper_design(mistakes, as_deep, deeper):
    first_scores = wrong_on((0, mistakes)), wrong_on((0, 100))
    assert (promises(*first_scores, False), promises(*first_scores, True)) == (as_deep, deeper)
