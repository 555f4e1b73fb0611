"""What a searcher has tried, and what its workers are trying now."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from nas_a3c.space.catalogue import ABSENT, Catalogue, Key, Path

FAILED = -math.inf
"""The score of a child that failed by its own fault. It ranks below all others."""

AWAITED = 4
"""To wait for a child that another worker trains costs as much as training this many."""


class Archive:
    """Scores by architecture, in the order they came. Threads may share it."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._lock = threading.RLock()
        self._scores: dict[Key, float] = {}
        self._claimed: set[Key] = set()
        self._dead_ends: set[Key] = set()

    def record(self, key: Key, score: float) -> None:
        with self._lock:
            self._scores[key] = FAILED if math.isnan(score) else score
            # Episodes go on past a baseline that failed.
            if self._scores[key] == FAILED and max(key) != ABSENT:
                self.close(key)

    def close(self, key: Key) -> None:
        """Mark an architecture at which episodes end, so that none goes there again."""
        with self._lock:
            self._dead_ends.add(key)

    def is_open(self, path: Path) -> bool:
        """Whether a path is no dead end, and no other worker is heading for it."""
        key = self.catalogue.key(path)
        return key not in self._dead_ends and key not in self._claimed

    def results(self) -> tuple[list[Key], np.ndarray]:
        """Every architecture with a score, oldest first, and those scores."""
        with self._lock:
            return list(self._scores), np.fromiter(self._scores.values(), float)

    def __len__(self) -> int:
        return len(self._scores)

    def claimed(self) -> list[Key]:
        with self._lock:
            return list(self._claimed)

    def children_needed(self, keys: Sequence[Key], start: Path = ()) -> np.ndarray:
        """Count the networks with no score yet on the way from `start` to each architecture.

        One that another worker is heading for counts more: they would share a job, and a trainer
        would stand idle.
        """
        first = self.catalogue.key(start)
        with self._lock:
            awaited = {each for key in self._claimed for each in _way(first, key)}
            unscored = ([e for e in _way(first, key) if e not in self._scores] for key in keys)
            return np.array([sum(AWAITED if e in awaited else 1 for e in new) for new in unscored])

    def claim(self, paths: Iterable[Path], start: Path = ()) -> Path | None:
        """Reserve the first of these that is new, so that no other worker plays it."""
        for path in paths:
            key = self.catalogue.key(path)
            with self._lock:
                is_new = key not in self._scores and key not in self._claimed
                if is_new and not self._doomed(path, start):
                    self._claimed.add(key)
                    return path
        return None

    def release(self, path: Path) -> None:
        with self._lock:
            self._claimed.discard(self.catalogue.key(path))

    def claim_any(self, rng: np.random.Generator) -> Path | None:
        """Reserve a random new path. None means that the space is used up.

        The walk backs up only from what is known, so its cost does not follow the space's size.
        """
        visited: set[tuple[int, Key]] = set()
        stack: list[Path] = [()]
        while stack:
            path = stack.pop()
            place = (len(path), self.catalogue.key(path))
            if place in visited or place[1] in self._dead_ends:
                continue
            visited.add(place)
            if len(path) < self.catalogue.depth:
                choices = rng.permutation(np.flatnonzero(self.catalogue.allowed(path)))
                stack.extend((*path, index) for index in choices.tolist())
            elif self.claim([path]) is not None:
                return path
        return None

    def _doomed(self, path: Path, start: Path) -> bool:
        """Whether an episode on this path would end early, at a known dead end."""
        return bool(self._dead_ends) and any(
            self.catalogue.key(path[:steps] + start[steps:]) in self._dead_ends
            for steps in range(1, len(path))
        )


def _way(start: Key, end: Key) -> Iterator[Key]:
    """Yield the architecture after each step at which the two differ."""
    for steps, (old, new) in enumerate(zip(start, end, strict=True), start=1):
        if old != new:
            yield end[:steps] + start[steps:]
