"""Splits cut by a seeded, stratified shuffle: exact in size, but cut anew if an image is added.

They serve the built-in sets, which never grow. Nothing here may change.
"""

import numpy as np

from nas_a3c.datasets.listing import TEST, TRAIN, VALIDATION
from nas_a3c.datasets.split.splits import by_value, rarest_class

_MOST = {VALIDATION: 5_000, TEST: 10_000}


def held_out_size(images: int, split: int) -> int:
    """Hold out a tenth, or up to 15% of a small set, whose scores would be mostly noise."""
    return round(min(_MOST[split], max(0.1 * images, min(0.15 * images, 500))))


def complete(splits: np.ndarray, labels: np.ndarray, units: np.ndarray, seed: int) -> np.ndarray:
    """Cut missing held-out splits from training. Images with equal `units` stay together."""
    splits = splits.copy()
    available = int(np.count_nonzero(splits == TRAIN))
    # Validation comes first, so that a class with two images serves the search.
    for split in (VALIDATION, TEST):
        if split not in splits:
            pool = np.flatnonzero(splits == TRAIN)
            rng = np.random.default_rng([seed, split])
            chosen = _choose(labels[pool], units[pool], held_out_size(available, split), rng)
            splits[pool[chosen]] = split
    return splits


def _choose(
    labels: np.ndarray, units: np.ndarray, wanted: int, rng: np.random.Generator
) -> np.ndarray:
    """Return a mask of about `wanted` images, in whole units, that leaves some of every class."""
    units = _by_first_appearance(units)
    sizes = np.bincount(units)
    strata = by_value(rarest_class(labels, units))
    quotas = _apportion(np.array([sizes[members].sum() for members in strata]), wanted)
    taken = np.zeros(len(sizes), bool)
    for members, quota in zip(strata, quotas, strict=True):
        members = rng.permutation(members)
        # A unit that would overfill the quota alone is the last resort.
        members = members[np.argsort(np.maximum(sizes[members], quota), kind="stable")]
        closest = np.abs(np.cumsum(sizes[members]) - quota).argmin() + 1
        taken[members[: min(closest, len(members) - 1)]] = True
    for lost in np.setdiff1d(labels, labels[~taken[units]]):
        taken[units[labels == lost][0]] = False
    return taken[units]


def _by_first_appearance(units: np.ndarray) -> np.ndarray:
    """Renumber units in source order, so that a split does not change with the image size."""
    _, first, inverse = np.unique(units, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def _apportion(counts: np.ndarray, total: int) -> np.ndarray:
    """Divide `total` into whole shares in proportion to `counts`."""
    return np.diff(np.rint(np.cumsum(counts) * total / counts.sum()), prepend=0).astype(int)
