"""How well a model did, from its answers: each figure with its interval and baseline."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import Any

import numpy as np

from nas_a3c import text

Interval = tuple[float, float]
"""The two ends of a 95% confidence interval."""

Table = tuple[Sequence[str], Sequence[Sequence[str]]]
"""Headers and rows. The last column is words, and the others are figures."""

UNEVEN = 2.0
"""Classes are uneven if the largest has this many times the inputs of the smallest."""

_DRAWS = 300
_Z = NormalDist().inv_cdf(0.975)


def wilson_interval(share: float, count: float) -> Interval:
    """Return Wilson's interval for a share of inputs that are worth `count` independent ones."""
    weight = _Z**2 / count
    centre = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return centre - reach if share > 0 else 0.0, centre + reach if share < 1 else 1.0


def design_effect(hits: np.ndarray, groups: np.ndarray, strata: np.ndarray | None = None) -> float:
    """Estimate how many inputs are worth one independent input, for their mean or their strata's.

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


def resampled_interval(
    statistic: Callable[[np.ndarray], float], groups: np.ndarray, bounds: Interval
) -> Interval:
    """Bootstrap an interval for a statistic of some rows, drawing whole groups (Efron, 1979).

    It is widened where groups are few, as Student's t is (Hesterberg, 2015). One group shows
    nothing of how groups differ, so the interval is then the `bounds`.
    """
    from scipy.special import stdtrit

    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    if (count := len(members)) < 2:
        return bounds
    sizes, rng = np.array(list(map(len, members))), np.random.default_rng(0)

    def drawn() -> np.ndarray:
        return np.repeat(order, np.repeat(rng.multinomial(count, [1 / count] * count), sizes))

    value = statistic(order)
    ends = np.quantile([statistic(drawn()) for _ in range(_DRAWS)], [0.025, 0.975])
    widening = stdtrit(count - 1, 0.975) / _Z * math.sqrt(count / (count - 1))
    low, high = np.clip(value + widening * (ends - value), *bounds).tolist()
    return min(low, value), max(high, value)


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
        """The share, which is 0 where there is nothing to count, as in scikit-learn."""
        return self.hits / max(1, self.count)

    @property
    def interval(self) -> Interval | None:
        return wilson_interval(self.value, self.count / self.effect) if self.count else None


@dataclass(frozen=True)
class ClassScore:
    name: str
    recall: Share
    precision: Share

    def to_json(self) -> dict[str, Any]:
        return {
            "count": self.recall.count,
            "recall": self.recall.value,
            "recall_interval": self.recall.interval and list(self.recall.interval),
            "precision": self.precision.value,
            "precision_interval": self.precision.interval and list(self.precision.interval),
        }


def class_table(classes: Sequence[ClassScore], title: str) -> Table:
    """Tabulate the classes that occur or were answered, the worst first."""

    def cells(share: Share) -> tuple[str, str]:
        return text.percent(share.value if share.count else None), text.span(share.interval)

    used = [each for each in classes if each.recall.count or each.precision.count]
    used.sort(key=lambda each: each.recall.value if each.recall.count else 2)
    rows = [[f"{e.recall.count:,}", *cells(e.recall), *cells(e.precision), e.name] for e in used]
    return ["Count", "Recall", "Interval", "Precision", "Interval", title], rows


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    interval: Interval
    baseline: float
    """What the best constant answer scores."""
    is_share: bool = True

    @property
    def key(self) -> str:
        return self.name.lower().replace(" ", "_")

    @property
    def shown(self) -> str:
        return text.percent(self.value) if self.is_share else text.figure(self.value, 3)

    @property
    def span(self) -> str:
        if self.is_share:
            return text.span(self.interval)
        return " to ".join(text.figure(end, 3) for end in self.interval)

    def to_json(self) -> dict[str, Any]:
        ends = [end if math.isfinite(end) else None for end in self.interval]
        return {self.key: self.value, f"{self.key}_interval": ends}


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
        """Score one or more inputs by their true classes, predicted classes and groups."""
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
        """Score independent inputs from their counts by true and predicted class."""
        labels, answers = np.repeat(list(confusion), list(confusion.values()), axis=0).T
        return cls.of_answers(labels, answers, np.arange(len(labels)), names)

    @property
    def count(self) -> int:
        return self.right.count

    @property
    def commonest(self) -> ClassScore:
        return max(self.classes, key=lambda each: each.recall.count)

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
        """Balanced accuracy is the headline if it is asked for, or if the classes are uneven."""
        counts = [each.count for each in self._recalls]
        if balanced or max(counts) >= UNEVEN * min(counts):
            return [self.balanced, self.accuracy]
        return [self.accuracy]

    @property
    def beats_baseline(self) -> bool:
        return all(each.value > each.baseline for each in (self.accuracy, self.balanced))

    def baseline(self, balanced: bool = False) -> str:
        figures = (f"{text.percent(each.baseline)} {each.name}" for each in self.figures(balanced))
        said = f"Always answering '{self.commonest.name}' scores {' and '.join(figures)}."
        if self.beats_baseline:
            return said
        lagging = next(e.name for e in (self.balanced, self.accuracy) if e.value <= e.baseline)
        return f"{said} The model's {lagging} is no better."

    def table(self) -> Table:
        return class_table(self.classes, "Class")

    def to_json(self) -> dict[str, Any]:
        return {
            "count": self.count,
            **self.accuracy.to_json(),
            **self.balanced.to_json(),
            "baseline": self.accuracy.baseline,
            "classes": {each.name: each.to_json() for each in self.classes},
        }

    @property
    def _recalls(self) -> list[Share]:
        return [each.recall for each in self.classes if each.recall.count]
