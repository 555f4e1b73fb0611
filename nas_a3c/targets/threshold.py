"""A decision threshold that finds enough of one class, chosen on validation data."""

import difflib
from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv

from nas_a3c.errors import InputError
from nas_a3c.records import Threshold
from nas_a3c.targets.scores import design_effect

CONFIDENCE = 0.93
"""The confidence that the recall holds. It is above the promised 90%, as groups are estimated."""

HIGHEST = 0.5
"""The highest threshold, so that a model that finds more than was asked is not made to miss any."""

SLACK = 1 - 1e-4
"""Runtimes round differently, and the input that set the threshold must still pass it."""


def require_positives(positive: str, classes: Sequence[str], labels: np.ndarray) -> None:
    """Refuse a `--positive` that is no class, or is not among the validation `labels`."""
    if labels.ndim > 1 or labels.dtype.kind == "f":
        raise InputError("--positive and --min-recall are for one class an input. Leave them out.")
    if positive not in classes:
        close = difflib.get_close_matches(positive, classes, n=1)
        listed = ", ".join(classes if len(classes) <= 10 else [*classes[:10], "..."])
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {listed}."
        raise InputError(f"--positive: this data has no class {positive!r}. {hint}")
    if classes.index(positive) not in labels:
        raise InputError(
            f"--positive: no validation input is of the class {positive!r}, so nothing could "
            "set its threshold. Add some."
        )


def choose(
    positive: str, recall: float, chances: np.ndarray, truth: np.ndarray, groups: np.ndarray
) -> Threshold:
    """Choose the highest threshold that still promises the `recall`.

    `chances` is each input's probability of the class, `truth` whether it is of the class, and
    `groups` the groups of those that are. A threshold at the k-th highest of n positives has a
    recall that follows Beta(k, n - k + 1), whatever the model (Wilks, 1941).
    """
    own = chances[truth]
    ranked, count = np.sort(own)[::-1], len(own)
    effect = design_effect(own > np.median(own), groups)

    def promised(found: np.ndarray | int, confidence: float = CONFIDENCE) -> np.ndarray:
        return betaincinv(found / effect, (count - found) / effect + 1, 1 - confidence)

    rank = min(count, 1 + int(np.sum(promised(np.arange(1, count + 1)) < recall)))
    value = min(HIGHEST, SLACK * float(ranked[rank - 1]))
    found, alarms = int(np.sum(own >= value)), int(np.sum(chances[~truth] >= value))
    # Clopper and Pearson's interval, which holds for a threshold that the same inputs chose.
    high = betaincinv(found / effect + 1, (count - found) / effect, 0.975) if found < count else 1
    interval, negatives = (float(promised(found, 0.975)), float(high)), len(truth) - count
    return Threshold(
        positive, value, count, found, interval, negatives, alarms, float(promised(found))
    )
