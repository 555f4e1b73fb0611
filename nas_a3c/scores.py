"""How well a classifier did, from its answers: each figure with its interval and baseline."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import Any

import numpy as np

Interval = tuple[float, float]
"""At 95%."""

UNEVEN = 2.0
"""Classes are uneven if the largest has this many times the inputs of the smallest."""

_Z = NormalDist().inv_cdf(0.975)


def wilson_interval(share: float, count: float) -> Interval:
    """The score interval (Wilson, 1927), which stays honest near 100% and on few inputs."""
    weight = _Z**2 / count
    centre = (share + weight / 2) / (1 + weight)
    half = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(0.0, centre - half), min(1.0, centre + half)


def design_effect(hits: np.ndarray, groups: np.ndarray, strata: np.ndarray | None = None) -> float:
    """How many inputs are worth one independent input, for their mean or their strata's.

    It is the variance that leaving out each group gives, over that of leaving out each input, and
    more where few groups leave that in doubt (Korn and Graubard, 1998). At worst, a whole group is
    worth one input.
    """
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) == len(groups):
        return 1.0
    from scipy.special import stdtrit

    strata = np.zeros(len(hits), int) if strata is None else strata
    _, cells, shared = np.unique(
        strata * len(sizes) + members, return_inverse=True, return_counts=True
    )
    counts, worst = np.bincount(strata)[strata], float(sizes @ sizes / len(groups))
    deviations, others = hits - np.bincount(strata, hits)[strata] / counts, counts - shared[cells]
    if not (deviations.any() and others.all()):
        return worst  # Nothing shows how far groups differ.
    together = np.square(np.bincount(members, deviations / others)).sum()
    doubt = (stdtrit(len(groups) / worst, 0.975) / _Z) ** 2
    seen = float(np.clip(doubt * together / np.square(deviations / counts).sum(), 1, worst))
    # Groups that fail as a whole are rare, and a few mistakes may well show none of them.
    witnesses = min(len(np.unique(members[hits == outcome])) for outcome in (False, True))
    return seen + max(0.0, worst / 2 - seen) * 2 / (2 + witnesses)


@dataclass(frozen=True)
class Share:
    hits: int
    count: int
    effect: float = 1.0
    """The `design_effect` of the inputs' groups."""

    @classmethod
    def of(cls, hits: np.ndarray, groups: np.ndarray) -> "Share":
        return cls(int(hits.sum()), len(hits), design_effect(hits, groups))

    @property
    def value(self) -> float:
        """0 where there is nothing to count, as in scikit-learn."""
        return self.hits / max(1, self.count)

    @property
    def interval(self) -> Interval | None:
        return wilson_interval(self.value, self.count / self.effect) if self.count else None


@dataclass(frozen=True)
class ClassScore:
    name: str
    recall: Share
    precision: Share


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    interval: Interval
    baseline: float
    """What always answering the commonest class scores."""


@dataclass(frozen=True)
class Scores:
    classes: tuple[ClassScore, ...]
    right: Share
    balanced_effect: float
    """The `design_effect` on the mean recall."""

    @classmethod
    def of_answers(
        cls, labels: np.ndarray, answers: np.ndarray, groups: np.ndarray, names: Sequence[str]
    ) -> "Scores":
        """Each input's true and predicted class, and its group. There must be some."""
        hits = labels == answers

        def among(chosen: np.ndarray) -> Share:
            return Share.of(hits[chosen], groups[chosen])

        classes = tuple(
            ClassScore(name, among(labels == n), among(answers == n))
            for n, name in enumerate(names)
        )
        return cls(classes, Share.of(hits, groups), design_effect(hits, groups, labels))

    @classmethod
    def of(cls, confusion: Mapping[tuple[int, int], int], names: Sequence[str]) -> "Scores":
        """Of independent inputs, counted by true and predicted class."""
        labels, answers = np.repeat(list(confusion), list(confusion.values()), axis=0).T
        return cls.of_answers(labels, answers, np.arange(len(labels)), names)

    @property
    def count(self) -> int:
        return self.right.count

    @property
    def commonest(self) -> ClassScore:
        return max(self.classes, key=lambda each: each.recall.count)

    @property
    def worst_first(self) -> list[ClassScore]:
        """Those that occur, or were answered."""
        used = [each for each in self.classes if each.recall.count or each.precision.count]
        return sorted(used, key=lambda each: each.recall.value if each.recall.count else 2)

    @property
    def accuracy(self) -> Figure:
        value, baseline = self.right.value, self.commonest.recall.count / self.count
        interval = wilson_interval(value, self.count / self.right.effect)
        return Figure("accuracy", value, interval, baseline)

    @property
    def balanced(self) -> Figure:
        """The mean recall. Its interval combines those of the classes (Zou and Donner, 2008)."""
        recalls = [Share(each.hits, each.count, self.balanced_effect) for each in self._recalls]
        value = fmean(each.value for each in recalls)
        gaps = [[end - each.value for end in each.interval or ()] for each in recalls]
        below, above = (math.hypot(*side) / len(recalls) for side in zip(*gaps, strict=True))
        # That is too narrow where a class is worth few inputs, and Wilson's of the mean is not.
        worth = len(recalls) ** 2 / sum(each.effect / each.count for each in recalls)
        low, high = wilson_interval(value, worth)
        interval = min(low, value - below), max(high, value + above)
        return Figure("balanced accuracy", value, interval, 1 / len(recalls))

    def figures(self, balanced: bool = False) -> list[Figure]:
        """The headline first. That is balanced accuracy if asked for, or if classes are uneven."""
        counts = [each.count for each in self._recalls]
        if balanced or max(counts) >= UNEVEN * min(counts):
            return [self.balanced, self.accuracy]
        return [self.accuracy]

    @property
    def beats_baseline(self) -> bool:
        return all(each.value > each.baseline for each in (self.accuracy, self.balanced))

    def to_json(self) -> dict[str, Any]:
        def listed(interval: Interval | None) -> list[float] | None:
            return None if interval is None else list(interval)

        return {
            "count": self.count,
            "accuracy": self.accuracy.value,
            "accuracy_interval": listed(self.accuracy.interval),
            "balanced_accuracy": self.balanced.value,
            "balanced_accuracy_interval": listed(self.balanced.interval),
            "baseline": self.accuracy.baseline,
            "classes": {
                each.name: {
                    "count": each.recall.count,
                    "recall": each.recall.value,
                    "recall_interval": listed(each.recall.interval),
                    "precision": each.precision.value,
                    "precision_interval": listed(each.precision.interval),
                }
                for each in self.classes
            },
        }

    @property
    def _recalls(self) -> list[Share]:
        return [each.recall for each in self.classes if each.recall.count]
