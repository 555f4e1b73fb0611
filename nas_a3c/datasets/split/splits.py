"""Splits that last: adding images to a data set leaves nearly all the others where they were.

Each image, or group, draws a number from 0 to 1 that depends on itself and the seed alone. The low
draws are the test split and the high ones the validation split. Only where chance gives a class too
few or too many is its boundary moved.
"""

import math
from collections.abc import Callable

import numpy as np

from nas_a3c.datasets.listing import NO_GROUP, TEST, TRAIN, VALIDATION

Read = Callable[[np.ndarray], np.ndarray]
"""This returns the inputs at some indices."""


def held_out_share(images: int) -> float:
    """Hold out 15% of a small set, whose scores are noisy, and a point less with each doubling.

    Whatever the share loses moves to the training split, so it must fall slowly.
    """
    return min(0.15, max(0.05, 0.15 - 0.01 * math.log2(max(1, images) / 2_000)))


def complete(
    splits: np.ndarray, labels: np.ndarray, units: np.ndarray, keys: np.ndarray, seed: int
) -> np.ndarray:
    """Cut whichever of validation and test is missing out of the training images.

    Images with the same number in `units` stay together, and go by the least of their `keys`.
    Only training images are looked at.
    """
    splits = splits.copy()
    share = held_out_share(int(np.count_nonzero(splits == TRAIN)))
    pool = np.flatnonzero(splits == TRAIN)
    labels, units = labels[pool], np.unique(units[pool], return_inverse=True)[1]
    least = np.full(units.max() + 1, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, units, keys[pool])
    draws, sizes = _draws(least, seed), np.bincount(units)
    strata = by_value(rarest_class(labels, units))
    free = np.ones(len(sizes), bool)
    # Validation comes first, so that a class with two images serves the search.
    for split, nearness in ((VALIDATION, 1 - draws), (TEST, draws)):
        if split in splits:
            continue
        taken = np.zeros(len(sizes), bool)
        for members in strata:
            taken[members[_choose(nearness[members], sizes[members], free[members], share)]] = True
        for lost in np.setdiff1d(labels, labels[(free & ~taken)[units]]):
            taken[units[(labels == lost) & free[units]][0]] = False
        splits[pool[taken[units]]] = split
        free &= ~taken
    return splits


def join(identities: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Number the sets of images that are linked by equal pixels or a common group."""
    a = np.unique(identities, return_inverse=True)[1]
    if groups is None:
        return a
    b = np.unique(group_or(identities, groups), return_inverse=True)[1]
    return b if a.max() + 1 == len(a) else linked(2 * len(a), a, b + len(a))[a]


def linked(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the sets into which these pairs join `count` things."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.int64)


def group_or(own: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    return own if groups is None else np.where(groups == NO_GROUP, own, groups)


def stratified_order(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle so that each class is spread evenly, and any leading slice has its share."""
    position = np.empty(len(labels))
    for members in by_value(labels):
        position[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    return np.argsort(position, kind="stable")


def rarest_class(labels: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Give each unit the rank by rarity of its rarest class, which depends on it most."""
    rank = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    rarest = np.full(units.max() + 1, len(rank))
    np.minimum.at(rarest, units, rank[labels])
    return rarest


def by_value(values: np.ndarray) -> list[np.ndarray]:
    """Return the indices that hold each distinct value."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1)


def _choose(draws: np.ndarray, sizes: np.ndarray, free: np.ndarray, share: float) -> np.ndarray:
    """Choose a class's free units to hold out: those that drew under `share`, within bounds."""
    fair = share * len(draws)
    slack = math.sqrt(fair)  # About one standard deviation of the count.
    count = min(max(int(np.sum(draws < share)), math.ceil(fair - slack)), math.floor(fair + slack))
    # A unit that is a large part of its class is the last resort.
    huge = sizes > 2 * share * sizes.sum()
    order = np.lexsort((draws, huge, ~free))
    return order[: min(max(1, count), max(0, int(free.sum()) - 1))]


def _draws(keys: np.ndarray, seed: int) -> np.ndarray:
    """Draw with SplitMix64's finaliser, as no library promises that its stream will last."""
    mixed = keys + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return (mixed ^ mixed >> np.uint64(31)) / 2.0**64
