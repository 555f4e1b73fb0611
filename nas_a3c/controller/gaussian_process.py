"""Gaussian process regression (Rasmussen and Williams, 2006). Arrays in, arrays out.

It is written out because it is refitted before every proposal: scikit-learn's takes several
times as long, and has neither priors on its length scales nor shared ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

PRIOR_AMPLITUDE = 2.0
PRIOR_NOISE = 0.05
RELEVANCE_SPREAD = 0.7
"""How far the log-relevance of one group may stray from the others', as a standard deviation."""
FIT_ITERATIONS = 6


@dataclass(frozen=True, eq=False)
class Kernel:
    """Matérn 5/2, with a relevance for each column: the inverse square of its length scale."""

    relevance: np.ndarray
    amplitude: float
    noise: float

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return self.with_slope(left, right)[0]

    def with_slope(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Covariances, and their derivatives by the weighted squared distance."""
        squared = (left**2 @ self.relevance)[:, None] + right**2 @ self.relevance
        squared -= 2 * (left * self.relevance) @ right.T
        reach = np.sqrt(5 * np.maximum(squared, 0))
        decay = self.amplitude * np.exp(-reach)
        return (1 + reach + reach**2 / 3) * decay, -5 / 6 * (1 + reach) * decay


class Posterior:
    """Beliefs after seeing `targets` at the first `points`.

    Any further points are being measured now. They leave the mean as it is and lower the
    uncertainty around them, as in Desautels et al. (2014).
    """

    def __init__(self, kernel: Kernel, points: np.ndarray, targets: np.ndarray) -> None:
        self._kernel, self._points = kernel, points
        self._whiten = _inverse_factor(kernel(points, points), kernel.noise)
        self._whitened_targets = self._whiten[: len(targets), : len(targets)] @ targets

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation at each point."""
        whitened = self._kernel(points, self._points) @ self._whiten.T
        mean = whitened[:, : len(self._whitened_targets)] @ self._whitened_targets
        return mean, np.sqrt(np.maximum(self._kernel.amplitude - (whitened**2).sum(axis=1), 0))


def fit_kernel(
    points: np.ndarray, targets: np.ndarray, groups: np.ndarray, prior_relevance: np.ndarray
) -> Kernel:
    """The likeliest kernel under log-normal priors, for standardised targets.

    `groups` gives each column's group. The columns of a group share one relevance.
    """
    prior = np.log([*prior_relevance, PRIOR_AMPLITUDE, PRIOR_NOISE])

    def kernel_at(offsets: np.ndarray) -> Kernel:
        values = np.exp(prior + offsets)
        return Kernel(values[groups], values[-2], values[-1])

    def loss(offsets: np.ndarray) -> tuple[float, np.ndarray]:
        misfit, by_column, by_scale = negative_log_likelihood(kernel_at(offsets), points, targets)
        by_group = np.bincount(groups, by_column, len(prior_relevance))
        common = offsets[:-2].mean()
        apart = (offsets[:-2] - common) / RELEVANCE_SPREAD**2
        pull = np.r_[apart + common / len(by_group), offsets[-2:]]
        return misfit + offsets @ pull / 2, np.r_[by_group, by_scale] + pull

    best = minimize(
        loss,
        np.zeros(len(prior)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-4, 4)] * len(prior),
        options={"maxiter": FIT_ITERATIONS},
    )
    return kernel_at(best.x)


def negative_log_likelihood(
    kernel: Kernel, points: np.ndarray, targets: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The misfit up to a constant, and its derivatives by log relevance, amplitude and noise."""
    covariance, slope = kernel.with_slope(points, points)
    whiten = _inverse_factor(covariance, kernel.noise)
    precision = whiten.T @ whiten
    weights = precision @ targets
    sensitivity = (precision - np.outer(weights, weights)) / 2
    # Sums of pairs[i, j] * (points[i] - points[j]) ** 2, without an array of all differences.
    pairs = sensitivity * slope
    by_column = 2 * (pairs.sum(axis=1) @ points**2 - (points * (pairs @ points)).sum(axis=0))
    by_scale = np.array([(sensitivity * covariance).sum(), kernel.noise * np.trace(sensitivity)])
    misfit = targets @ weights / 2 - np.log(np.diag(whiten)).sum()
    return float(misfit), by_column * kernel.relevance, by_scale


def _inverse_factor(covariance: np.ndarray, noise: float) -> np.ndarray:
    factor = np.linalg.cholesky(covariance + noise * np.eye(len(covariance)))
    return lapack.dtrtri(factor, lower=1)[0]
