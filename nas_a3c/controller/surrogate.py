"""A Gaussian process over architectures (Rasmussen and Williams, 2006)."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular
from scipy.stats import rankdata

from nas_a3c.space.catalogue import Catalogue, Key


class Embedding:
    def __init__(self, catalogue: Catalogue) -> None:
        codes = [np.hstack(menu.encodings(use_order=True)) for menu in catalogue.menus]
        self._codes = [np.vstack([code, np.zeros(code.shape[1])]) for code in codes]

    def __call__(self, keys: Sequence[Key]) -> np.ndarray:
        columns = np.array(keys).T
        return np.hstack([code[column] for code, column in zip(self._codes, columns, strict=True)])


class Surrogate:
    def __init__(self, embedding: Embedding, keys: Sequence[Key], scores: np.ndarray) -> None:
        self._embed = embedding
        self._points = embedding(keys)
        ranks = rankdata(scores)
        targets = (ranks - ranks.mean()) / (ranks.std() or 1)
        self._scores, self._targets = scores, targets
        covariance = self._kernel(self._points) + 0.05 * np.eye(len(keys))
        factor = np.linalg.cholesky(covariance)
        self._whiten = solve_triangular(factor, np.eye(len(keys)), lower=True)
        self._weights = self._whiten @ targets

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        own = self._points
        squared = (points**2).sum(1)[:, None] + (own**2).sum(1) - 2 * points @ own.T
        return np.exp(-squared / 16)

    def promise(self, keys: Sequence[Key], pending: Sequence[Key] = ()) -> np.ndarray:
        whitened = self._kernel(self._embed(keys)) @ self._whiten.T
        return whitened @ self._weights + np.sqrt(np.maximum(1 - (whitened**2).sum(1), 0))

    def expected_score(self, key: Key) -> float | None:
        mean = self._kernel(self._embed([key])) @ self._whiten.T @ self._weights
        order = [i for i in np.argsort(self._scores) if np.isfinite(self._scores[i])]
        return (
            float(np.interp(mean[0], self._targets[order], self._scores[order])) if order else None
        )
