"""Searchers that choose a whole architecture from the archive's results, with no policy."""

from collections.abc import Iterator

import numpy as np

from nas_a3c.searchers.base import Proposal, Searcher, Turn
from nas_a3c.space.catalogue import Path


class RandomSearch(Searcher):
    """Each decision is uniform over what is allowed, and no architecture is tried twice."""

    def ask(self, turn: Turn) -> Proposal | None:
        return self.first_new(turn)


class Evolution(Searcher):
    """Regularised evolution (Real et al., 2019): mutate a tournament's winner; the oldest dies."""

    POPULATION = 10
    TOURNAMENT = 3
    ATTEMPTS = 30

    def ask(self, turn: Turn) -> Proposal | None:
        for parent, mutant in self._mutants(turn.rng):
            start = parent if self.catalogue.is_refining else ()
            if self.archive.claim([mutant], start):
                return Proposal(turn, mutant, start=start)
        return self.first_new(turn)

    def _mutants(self, rng: np.random.Generator) -> Iterator[tuple[Path, Path]]:
        """Yield parents with a mutant each. A good start is the first parent."""
        keys, scores = self.archive.results()
        if self.catalogue.is_refining and not keys:
            keys, scores = [self.catalogue.key(())], np.zeros(1)
        alive = min(len(keys), self.POPULATION)
        if alive < self.POPULATION and not self.catalogue.is_refining:
            return
        for _ in range(self.ATTEMPTS):
            rivals = len(keys) - 1 - rng.choice(alive, min(alive, self.TOURNAMENT), replace=False)
            parent = self.catalogue.repair(keys[rivals[scores[rivals].argmax()]], rng)
            step = int(rng.integers(self.catalogue.depth))
            mutation = int(rng.choice(np.flatnonzero(self.catalogue.allowed(parent[:step]))))
            wanted = (*parent[:step], mutation, *parent[step + 1 :])
            yield parent, self.catalogue.repair(wanted, rng)
