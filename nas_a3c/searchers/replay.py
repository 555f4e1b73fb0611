"""Running a searcher on a table of published results, in place of training children."""

import threading

import numpy as np

from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.errors import SearchOver
from nas_a3c.layers.choices import Architecture
from nas_a3c.searchers import make_searcher
from nas_a3c.searchers.environment import Score
from nas_a3c.searchers.loop import run_episodes
from nas_a3c.searchers.tables import Table


class TableScorer:
    """Scores each architecture by one of its published runs, up to `trials` distinct ones."""

    def __init__(self, table: Table, trials: int, seed: int) -> None:
        rows, runs = table.accuracies.shape
        shown_run = np.random.default_rng(seed).integers(runs, size=rows)
        self._accuracies = table.accuracies[np.arange(rows), shown_run]
        self._table = table
        self._trials = trials
        self._lock = threading.Lock()
        self.asked: dict[Architecture, float] = {}

    def score(self, architecture: Architecture) -> Score:
        with self._lock:
            if len(self.asked) >= self._trials:
                raise SearchOver
            if len(architecture) < self._table.space.depth:
                return Score(None, cached=True)
            cached = architecture in self.asked
            self.asked[architecture] = float(self._accuracies[self._table.rows[architecture]])
            return Score(self.asked[architecture], cached=cached)

    def progress(self) -> float:
        return len(self.asked) / self._trials

    def regret(self, trials: int) -> float:
        """The regret of the best-looking architecture among the first `trials`."""
        return self._table.regret(max(list(self.asked)[:trials], key=self.asked.__getitem__))


def search_table(table: Table, settings: ControllerSettings, trials: int, seed: int) -> TableScorer:
    """Search the table with one worker. The scorer that comes back knows what was asked."""
    scorer = TableScorer(table, trials, seed)
    run_episodes(make_searcher(settings, table.space, seed), scorer)
    return scorer
