"""The guide: a Gaussian process from architectures to ranks, refitted at a bounded cost."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from nas_a3c.controller.archive import Archive
from nas_a3c.controller.gaussian_process import Kernel, Posterior, fit_kernel
from nas_a3c.space.catalogue import Catalogue, Key, Menu, Path

Predictor = Callable[[Sequence[Key]], tuple[np.ndarray, np.ndarray]]

PLACE_RELEVANCE = 0.4
TOTAL_RELEVANCE = 0.1
"""These priors say how much it matters where a layer is, and how much of it there is in all."""

FIRST_FIT = 5
"""The first model needs this many scores, those of prefixes included."""

MOST_FITTED = 200
"""The model sees this many results at most: the best half of them, and then the latest."""

ALWAYS_REFITTED, REFIT_EVERY = 100, 25
"""Beyond the first count of results, the kernel is fitted anew only after so many more."""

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
        totals = [{step: self._codes[step] for step in steps} for steps in alike if len(steps) > 1]
        if catalogue.is_refining:  # These count how often each place on the scale is taken.
            counts = _coordinates(menus[0], use_order=False)
            totals = [dict.fromkeys(range(catalogue.depth), counts)]
        self._parts = [{step: code} for step, code in enumerate(self._codes)] + totals
        widths = [next(iter(part.values())).shape[1] for part in self._parts]
        self.groups = np.repeat(np.arange(len(widths)), widths)
        relevance = [PLACE_RELEVANCE] * catalogue.depth + [TOTAL_RELEVANCE] * len(totals)
        self.prior_relevance = np.array(relevance) / catalogue.depth

    def __call__(self, keys: Sequence[Key]) -> np.ndarray:
        columns = np.array(keys).T
        return np.hstack([sum(code[columns[n]] for n, code in e.items()) for e in self._parts])


def _coordinates(menu: Menu, use_order: bool = True) -> np.ndarray:
    """Encode a menu as a row for each choice, and a last one that `ABSENT` indexes.

    Attributes count alike, and two random choices lie at a mean squared distance of 1.
    """
    spreads = [(block, block.var(axis=0).sum()) for block in menu.encodings(use_order=use_order)]
    blocks = [block / np.sqrt(spread) for block, spread in spreads if spread > 0]
    rows = np.hstack([np.empty((len(menu.choices), 0)), *blocks]) / np.sqrt(2 * len(blocks) or 1)
    return np.vstack([rows, rows.mean(axis=0) if menu.nothing is None else rows[menu.nothing]])


class Surrogate:
    """A model of the ranks of scores, in which one very bad score cannot drown the others."""

    def __init__(
        self, embedding: Embedding, keys: Sequence[Key], scores: np.ndarray, kernel: Kernel | None
    ) -> None:
        """With no `kernel`, one is fitted."""
        kept = bounded(scores)
        self._embed, scores = embedding, scores[kept]
        self._points = embedding([keys[place] for place in kept])
        order = np.sort(scores)
        ranks = (order.searchsorted(scores, "left") + order.searchsorted(scores, "right") + 1) / 2
        self._scores, self._targets = scores, (ranks - ranks.mean()) / (ranks.std() or 1)
        self.kernel = kernel or fit_kernel(
            self._points, self._targets, embedding.groups, embedding.prior_relevance
        )
        self._posterior = Posterior(self.kernel, self._points, self._targets)

    def predictor(self, pending: Sequence[Key]) -> Predictor:
        """Predict standardised ranks and their deviations, as if `pending` had been scored too."""
        posterior = self._posterior
        if pending:
            points = np.vstack([self._points, self._embed(pending)])
            posterior = Posterior(self.kernel, points, self._targets)
        return lambda keys: posterior.predict(self._embed(keys))

    def expected_score(self, key: Key) -> float | None:
        """The score at the predicted rank, or None if every child so far failed."""
        (rank,), _ = self._posterior.predict(self._embed([key]))
        order = np.argsort(self._scores)
        if not len(known := order[np.isfinite(self._scores[order])]):
            return None
        return float(np.interp(rank, self._targets[known], self._scores[known]))


class Forecast:
    """The model's view, allowing for the episodes that were in flight when it was made."""

    def __init__(self, model: Surrogate, archive: Archive) -> None:
        self.model = model
        self._archive = archive
        self._predict = model.predictor(pending=archive.claimed())

    def acquisition(self, keys: Sequence[Key], start: Path = ()) -> np.ndarray:
        """The upper confidence bound of each architecture, less the price of its children."""
        mean, deviation = self._predict(keys)
        children = self._archive.children_needed(keys, start)
        return mean + OPTIMISM * deviation - CHILD_PRICE * children


class Guide:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._embedding = Embedding(archive.catalogue)
        self._fitting = threading.Lock()
        self._fitted_on = self._kernel_fitted_on = 0
        self._kernel: Kernel | None = None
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
            if (count := len(keys)) < FIRST_FIT or count == self._fitted_on:
                return
            # The kernel follows from the count alone, so that a resumed search has the same one.
            due = count if count <= ALWAYS_REFITTED else count - count % REFIT_EVERY
            if due != self._kernel_fitted_on:
                self._kernel = Surrogate(self._embedding, keys[:due], scores[:due], None).kernel
                self._kernel_fitted_on = due
            self._model = Surrogate(self._embedding, keys, scores, self._kernel)
            self._fitted_on = count


def bounded(scores: np.ndarray) -> np.ndarray:
    """Choose the places of the results to fit on."""
    priority = np.arange(len(scores))
    priority[np.argsort(scores, kind="stable")[-MOST_FITTED // 2 :]] = len(scores)
    return np.sort(np.argsort(priority, kind="stable")[-MOST_FITTED:])
