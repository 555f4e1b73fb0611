"""The guide: a Gaussian process from architectures to ranks, refitted at a bounded cost."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import rankdata

from nas_a3c.controller.archive import Archive
from nas_a3c.controller.gaussian_process import Posterior, fit_kernel
from nas_a3c.space.catalogue import Catalogue, Key, Menu

Predictor = Callable[[Sequence[Key]], tuple[np.ndarray, np.ndarray]]

PLACE_RELEVANCE = 0.4
TOTAL_RELEVANCE = 0.1
"""These priors say how much it matters where a layer is, and how much of it there is in all."""

FIRST_FIT = 5
"""The first model needs this many scores, those of prefixes included."""

MOST_FITTED = 200
"""The model sees this many results at most: the best half of them, and then the latest."""

MANY_WORKERS = 4
"""With this many other episodes in flight, nobody waits for a refit."""

OPTIMISM = 1.5
"""This many standard deviations are added to a predicted rank."""

CHILD_PRICE = 0.15
"""Each child that an episode would train takes this off its acquisition value, in ranks."""


class Embedding:
    """Architectures as points: each step's layer, and the sum over steps with the same choices.

    The sums let what is learned of a layer in one place carry over to the others.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        menus = catalogue.menus
        self._codes = [_coordinates(menu) for menu in menus]
        alike = [[i for i, other in enumerate(menus) if other is m] for m in dict.fromkeys(menus)]
        totals = [steps for steps in alike if len(steps) > 1]
        self._summed = [[step] for step in range(catalogue.depth)] + totals
        widths = [self._codes[steps[0]].shape[1] for steps in self._summed]
        self.groups = np.repeat(np.arange(len(widths)), widths)
        relevance = [PLACE_RELEVANCE] * catalogue.depth + [TOTAL_RELEVANCE] * len(totals)
        self.prior_relevance = np.array(relevance) / catalogue.depth

    def __call__(self, keys: Sequence[Key]) -> np.ndarray:
        layers = [code[column] for code, column in zip(self._codes, np.array(keys).T, strict=True)]
        return np.hstack([sum(layers[step] for step in steps) for steps in self._summed])


def _coordinates(menu: Menu) -> np.ndarray:
    """Encode a menu as a row for each choice, and a last one that `ABSENT` indexes.

    Attributes count alike, and two random choices lie at a mean squared distance of 1.
    """
    spreads = [(block, block.var(axis=0).sum()) for block in menu.encodings(use_order=True)]
    blocks = [block / np.sqrt(spread) for block, spread in spreads if spread > 0]
    rows = np.hstack([np.empty((len(menu.choices), 0)), *blocks]) / np.sqrt(2 * len(blocks) or 1)
    return np.vstack([rows, rows.mean(axis=0) if menu.nothing is None else rows[menu.nothing]])


class Surrogate:
    """A model of the ranks of scores, in which one very bad score cannot drown the others."""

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
        """Predict standardised ranks and their deviations, as if `pending` had been scored too."""
        posterior = self._posterior
        if pending:
            points = np.vstack([self._points, self._embed(pending)])
            posterior = Posterior(self._kernel, points, self._targets)
        return lambda keys: posterior.predict(self._embed(keys))

    def expected_score(self, key: Key) -> float | None:
        """The score at the predicted rank, or None if every child so far failed."""
        (rank,), _ = self._posterior.predict(self._embed([key]))
        known = [place for place in np.argsort(self._scores) if np.isfinite(self._scores[place])]
        return float(np.interp(rank, self._targets[known], self._scores[known])) if known else None


class Forecast:
    """The model's view, allowing for the episodes that were in flight when it was made."""

    def __init__(self, model: Surrogate, archive: Archive) -> None:
        self.model = model
        self._archive = archive
        self._predict = model.predictor(pending=archive.claimed())

    def acquisition(self, keys: Sequence[Key]) -> np.ndarray:
        """The upper confidence bound of each architecture, less the price of its children."""
        mean, deviation = self._predict(keys)
        return mean + OPTIMISM * deviation - CHILD_PRICE * self._archive.children_needed(keys)


class Guide:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._embedding = Embedding(archive.catalogue)
        self._fitting = threading.Lock()
        self._fitted_on = 0
        self._model: Surrogate | None = None

    def forecast(self) -> Forecast | None:
        """Return None until there are enough scores. With many workers it may lack the latest."""
        if self._model is None or len(self._archive.claimed()) < MANY_WORKERS:
            self._refit()
        elif not self._fitting.locked():
            threading.Thread(target=self._refit, name="guide").start()
        return Forecast(self._model, self._archive) if self._model else None

    def _refit(self) -> None:
        with self._fitting:
            keys, scores = self._archive.results()
            if len(keys) >= FIRST_FIT and len(keys) > self._fitted_on:
                kept = bounded(scores)
                self._model = Surrogate(self._embedding, [keys[i] for i in kept], scores[kept])
                self._fitted_on = len(keys)


def bounded(scores: np.ndarray) -> np.ndarray:
    """Choose the places of the results to fit on."""
    priority = np.arange(len(scores))
    priority[np.argsort(scores, kind="stable")[-MOST_FITTED // 2 :]] = len(scores)
    return np.sort(np.argsort(priority, kind="stable")[-MOST_FITTED:])
