"""Seeded, stratified splits that keep related images together.

scikit-learn's StratifiedGroupKFold visits every group for every fold in Python, and cannot aim at a
number of images. Here nearly every image is a group of its own, so the cut is made by sorting.
"""

import numpy as np

from nas_a3c.datasets.listing import TEST, TRAIN, VALIDATION

_MOST = {VALIDATION: 5_000, TEST: 10_000}


def held_out_size(images: int, split: int) -> int:
    """A tenth of the images; up to 15% of a small set, whose scores would be mostly noise."""
    return round(min(_MOST[split], max(0.1 * images, min(0.15 * images, 500))))


def complete(splits: np.ndarray, labels: np.ndarray, units: np.ndarray, seed: int) -> np.ndarray:
    """Cut whichever of validation and test is missing out of the training images.

    Images with the same number in `units` stay together. Only training images are looked at.
    """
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


def join(first: np.ndarray, second: np.ndarray | None) -> np.ndarray:
    """Number the sets of images that are linked by an equal value in either array."""
    a = np.unique(first, return_inverse=True)[1]
    if second is None:
        return a
    from scipy.sparse import coo_array, csgraph

    b = np.unique(second, return_inverse=True)[1] + len(a)
    links = coo_array((np.ones(len(a), bool), (a, b)), shape=(2 * len(a),) * 2)
    return csgraph.connected_components(links, directed=False)[1][a]


def stratified_order(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A shuffle in which each class is spread evenly, so any leading slice has its share."""
    position = np.empty(len(labels))
    for members in _by_value(labels):
        position[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    return np.argsort(position, kind="stable")


def _choose(
    labels: np.ndarray, units: np.ndarray, wanted: int, rng: np.random.Generator
) -> np.ndarray:
    """A mask of about `wanted` images, in whole units, that leaves some of every class."""
    units = _by_first_appearance(units)
    sizes = np.bincount(units)
    strata = _by_value(_rarest_class(labels, units))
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


def _rarest_class(labels: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each unit, the rank by rarity of its rarest class: the one that most depends on it."""
    rank = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    rarest = np.full(units.max() + 1, len(rank))
    np.minimum.at(rarest, units, rank[labels])
    return rarest


def _apportion(counts: np.ndarray, total: int) -> np.ndarray:
    """Whole shares of `total` in proportion to `counts`."""
    return np.diff(np.rint(np.cumsum(counts) * total / counts.sum()), prepend=0).astype(int)


def _by_value(values: np.ndarray) -> list[np.ndarray]:
    """The indices that hold each distinct value."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1)
