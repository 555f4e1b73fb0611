"""A model of scores with uncertainty: a Gaussian process from architectures to ranks."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import rankdata

from nas_a3c.controller.gaussian_process import Posterior, fit_kernel
from nas_a3c.space.catalogue import ABSENT, Catalogue, Key, Menu

Predictor = Callable[[Sequence[Key]], tuple[np.ndarray, np.ndarray]]

PLACE_RELEVANCE = 0.4
TOTAL_RELEVANCE = 0.1
"""Before any data: how much it matters where a layer is, and how much of it there is in all."""
TRAIT_RELEVANCE = 0.05


class Embedding:
    """Architectures as points: each step's layer, the sums over like steps, and the space's traits.

    The sums let what is learned of a layer in one place carry over to the others. The traits carry
    it over to architectures that have no layer in common.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        menus = catalogue.menus
        self._codes = [_coordinates(menu) for menu in menus]
        alike = [[i for i, other in enumerate(menus) if other is m] for m in dict.fromkeys(menus)]
        totals = [steps for steps in alike if len(steps) > 1]
        self._summed = [[step] for step in range(catalogue.depth)] + totals
        widths = [self._codes[steps[0]].shape[1] for steps in self._summed]
        self._traits = catalogue.traits
        traits = len(self._traits((ABSENT,) * catalogue.depth))
        self.groups = np.repeat(np.arange(len(widths) + traits), widths + [1] * traits)
        relevance = [PLACE_RELEVANCE] * catalogue.depth + [TOTAL_RELEVANCE] * len(totals)
        per_step = np.array(relevance) / catalogue.depth
        self.prior_relevance = np.r_[per_step, [TRAIT_RELEVANCE] * traits]

    def __call__(self, keys: Sequence[Key]) -> np.ndarray:
        layers = [code[column] for code, column in zip(self._codes, np.array(keys).T, strict=True)]
        sums = [sum(layers[step] for step in steps) for steps in self._summed]
        return np.hstack([*sums, np.array([self._traits(key) for key in keys])])


def _coordinates(menu: Menu) -> np.ndarray:
    """A row for each choice, and a last one that `ABSENT` indexes.

    Attributes count alike, and two random choices lie at a mean squared distance of 1.
    """
    spreads = [(block, block.var(axis=0).sum()) for block in menu.encodings(use_order=True)]
    blocks = [block / np.sqrt(spread) for block, spread in spreads if spread > 0]
    rows = np.hstack([np.empty((len(menu.choices), 0)), *blocks]) / np.sqrt(2 * len(blocks) or 1)
    return np.vstack([rows, rows.mean(axis=0) if menu.nothing is None else rows[menu.nothing]])


class Surrogate:
    """Fitted to ranks, so that a failure or one very bad score cannot drown the others."""

    def __init__(self, embedding: Embedding, keys: Sequence[Key], scores: np.ndarray) -> None:
        self._embed = embedding
        self._points = embedding(keys)
        ranks = rankdata(scores)
        self._scores, self._targets = scores, (ranks - ranks.mean()) / (ranks.std() or 1)
        self._kernel = fit_kernel(
            self._points, self._targets, embedding.groups, embedding.prior_relevance
        )
        self._posterior = Posterior(self._kernel, self._points, self._targets)

    def predictor(self, pending: Sequence[Key]) -> Predictor:
        """Means and deviations of standardised ranks, as sure as if `pending` had been scored."""
        posterior = self._posterior
        if pending:
            points = np.vstack([self._points, self._embed(pending)])
            posterior = Posterior(self._kernel, points, self._targets)
        return lambda keys: posterior.predict(self._embed(keys))

    def expected_score(self, key: Key) -> float | None:
        """The score at the predicted rank. None if every child so far failed."""
        (rank,), _ = self._posterior.predict(self._embed([key]))
        known = [place for place in np.argsort(self._scores) if np.isfinite(self._scores[place])]
        return float(np.interp(rank, self._targets[known], self._scores[known])) if known else None
