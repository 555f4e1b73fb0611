import threading
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from nas_a3c.controller import guide as guides
from nas_a3c.controller.archive import AWAITED, FAILED, Archive
from nas_a3c.controller.gaussian_process import Kernel, Posterior, negative_log_likelihood
from nas_a3c.space.catalogue import ABSENT, Catalogue
from nas_a3c.space.decisions import GridSpace

KERNEL = Kernel(np.array([0.5, 2.0]), amplitude=1.5, noise=0.1)
POINTS, QUERIES = np.random.default_rng(0).normal(size=(2, 12, 2))
TARGETS = np.sin(POINTS.sum(axis=1))


def guide_knowing(scores, values=range(40)):
    archive = Archive(Catalogue(GridSpace([list(values)])))
    for index, score in scores.items():
        archive.record((index,), score)
    return guides.Guide(archive), archive


def test_predictions_match_scikit_learn():
    kernel = 1.5 * Matern(KERNEL.relevance**-0.5, nu=2.5)
    peer = GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None).fit(POINTS, TARGETS)
    np.testing.assert_allclose(
        Posterior(KERNEL, POINTS, TARGETS).predict(QUERIES), peer.predict(QUERIES, True), atol=1e-6
    )


def test_the_likelihoods_gradient_matches_finite_differences():
    def at(logs):
        values = np.exp(logs)
        return negative_log_likelihood(Kernel(values[:2], *values[2:]), POINTS, TARGETS)

    logs = np.log([*KERNEL.relevance, KERNEL.amplitude, KERNEL.noise])
    numeric = approx_fprime(logs, lambda logs: at(logs)[0], 1e-6)
    assert np.concatenate(at(logs)[1:]) == pytest.approx(numeric, abs=1e-3)


def test_points_being_measured_lower_the_uncertainty_and_keep_the_mean():
    kernel = replace(KERNEL, noise=0.01)
    mean, deviation = Posterior(kernel, POINTS, TARGETS).predict(QUERIES)
    awaited = Posterior(kernel, np.vstack([POINTS, QUERIES]), TARGETS).predict(QUERIES)
    assert awaited[0] == pytest.approx(mean)
    assert (awaited[1] < deviation).all()


def test_the_order_of_ordered_choices_is_used_however_they_are_listed():
    widths = [8, 64, 16, 56, 24, 48, 32, 40, 60, 12]
    guide, _ = guide_knowing(dict(enumerate(widths[:8])), widths)
    assert guide.forecast().model.expected_score((8,)) > 48
    assert guide.forecast().model.expected_score((9,)) < 24


def test_failures_rank_last_and_do_not_spoil_predictions():
    guide, _ = guide_knowing({0: FAILED, 4: float("nan"), 20: 0.5, 30: 0.6, 39: 0.7})
    low, high = guide.forecast().acquisition([(2,), (35,)])
    assert low < high
    assert 0.5 <= guide.forecast().model.expected_score((2,)) <= 0.7


def test_there_is_no_model_of_too_few_scores():
    assert guide_knowing({0: 0.1, 1: 0.2})[0].forecast() is None


def test_the_fitted_set_is_bounded_and_holds_the_best_and_the_latest():
    half = guides.MOST_FITTED // 2
    kept = guides.bounded(-np.arange(5000.0))
    assert kept.tolist() == [*range(half), *range(5000 - half, 5000)]


def test_with_many_workers_nobody_waits_for_a_refit(monkeypatch):
    guide, archive = guide_knowing({index: index for index in range(6)})
    old, allowed, fit = guide.forecast().model, threading.Event(), guides.Surrogate
    monkeypatch.setattr(guides, "Surrogate", lambda *data: allowed.wait(60) and fit(*data))
    claims = [archive.claim([(10 + index,)]) for index in range(guides.MANY_WORKERS)]
    archive.record((7,), 7)
    assert guide.forecast().model is old
    allowed.set()
    archive.release(claims[0])
    assert guide.forecast().model is not old


def test_an_episode_costs_its_new_prefixes_and_more_for_those_that_others_await():
    archive = Archive(Catalogue(GridSpace([[0, 1]] * 3)))
    archive.record((0, ABSENT, ABSENT), 0.5)
    archive.claim([(0, 1, 1)])
    needed = archive.children_needed([(0, 0, 0), (1, 0, 0), (0, 0, ABSENT), (0, 1, 0)])
    assert needed.tolist() == [2, 3, 1, AWAITED + 1]
