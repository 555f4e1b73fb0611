"""Strategies that choose a whole architecture from the ledger's results, with no policy."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nas_a3c.search.environment import SearchEnv
from nas_a3c.search.strategies.base import Player, Strategy
from nas_a3c.space.catalogue import Path


class Peer(Strategy):
    @abstractmethod
    def candidates(self, rng: np.random.Generator) -> Iterator[Path]:
        """A few paths to try. The first new one is played, or else a random new one."""

    @contextmanager
    def player(self, env: SearchEnv) -> Iterator[Player]:
        yield lambda turn: self.follow(env, self.ledger.claim(self.candidates(turn.rng)), turn)


class RandomSearch(Peer):
    """Each decision is uniform over what is allowed, and no architecture is tried twice."""

    def candidates(self, rng: np.random.Generator) -> Iterator[Path]:
        return iter(())


class Evolution(Peer):
    """Regularised evolution (Real et al., 2019): mutate a tournament's winner; the oldest dies."""

    POPULATION = 10
    TOURNAMENT = 3
    ATTEMPTS = 30

    def candidates(self, rng: np.random.Generator) -> Iterator[Path]:
        keys, scores = self.ledger.results()
        if len(keys) < self.POPULATION:
            return
        for _ in range(self.ATTEMPTS):
            rivals = len(keys) - 1 - rng.choice(self.POPULATION, self.TOURNAMENT, replace=False)
            parent = self.catalogue.repair(keys[rivals[scores[rivals].argmax()]], rng)
            step = int(rng.integers(self.catalogue.depth))
            mutation = int(rng.choice(np.flatnonzero(self.catalogue.allowed(parent[:step]))))
            yield self.catalogue.repair((*parent[:step], mutation, *parent[step + 1 :]), rng)
