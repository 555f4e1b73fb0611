"""Finding resized and recompressed copies of a picture, in time that grows with the pictures.

Thumbnails are dealt into buckets by a few coarse cells, several times over. Neighbours in a bucket
whose thumbnails agree are then compared in more detail.
"""

from functools import lru_cache

import numpy as np
from PIL import Image

from nas_a3c.datasets.split.splits import Read, linked

MIN_SIDE = 16
"""Smaller pictures may be alike by chance."""
_CELLS = 6
_SIDE = 24
_ROUNDS = 16
_MOST_COPIES = 10


def thumbnails(images: np.ndarray) -> np.ndarray:
    """Return the mean of each of `_CELLS` x `_CELLS` cells, in a row for each picture."""
    count, height, width, channels = images.shape
    rows, columns = (np.arange(_CELLS) * side // _CELLS for side in (height, width))
    sums = np.stack([band.sum(1, np.uint32) for band in np.split(images, rows[1:], axis=1)], axis=1)
    sums = np.add.reduceat(sums.reshape(count, _CELLS, -1), columns * channels, axis=2)
    areas = np.diff(rows, append=height)[:, None] * np.diff(columns, append=width)
    return np.rint(sums / (areas * channels)).astype(np.uint8).reshape(count, -1)


def find(read: Read, small: np.ndarray, identities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Make `identities` equal for copies. `small` holds the pictures' thumbnails."""
    _, firsts, inverse = np.unique(identities, return_index=True, return_inverse=True)

    @lru_cache(maxsize=256)
    def detail(place: int) -> np.ndarray:
        image = Image.fromarray(read(firsts[[place]])[0].squeeze())
        image = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
        return np.atleast_3d(np.array(image, float))

    small = small[firsts]
    others = small[:: 1 + len(small) // 512].astype(np.float32)

    def room(place: int) -> float:
        """Measure how far off the nearest other pictures are, beyond a few possible copies."""
        apart = np.sqrt(np.square(others - small[place]).mean(axis=1))
        return float(np.sort(apart)[min(4, len(apart) - 1)])

    pairs = [(a, b) for a, b in _candidates(small) if _are_copies(detail(a), detail(b), room(a))]
    if not pairs:
        return identities
    sets = linked(len(firsts), *np.transpose(pairs))
    # What many pictures share, or most of a class, is how its subject looks: parts on a belt do.
    sizes, in_class = np.bincount(sets)[sets], np.bincount(labels[firsts])[labels[firsts]]
    looks = sets[(sizes > _MOST_COPIES) | (2 * sizes > in_class)]
    leaders = firsts[np.unique(sets, return_index=True)[1]]
    return identities[np.where(np.isin(sets, looks), firsts, leaders[sets])][inverse]


def _candidates(small: np.ndarray) -> np.ndarray:
    rng, found = np.random.default_rng(0), []
    slack = np.minimum(6, np.ptp(small, axis=1) // 4)  # A blank picture is like any other.
    for _ in range(_ROUNDS):
        cells = small[:, rng.choice(_CELLS**2, 12, replace=False)].astype(np.int16)
        buckets = (cells + rng.integers(24, size=12)) // 24 @ 12 ** np.arange(12)
        order = np.argsort(buckets * 4096 + cells.sum(axis=1))
        near = np.column_stack([order[:-1], order[1:]])
        near = near[buckets[near[:, 0]] == buckets[near[:, 1]]]
        apart = np.abs(small[near[:, 0]].astype(np.int16) - small[near[:, 1]]).max(axis=1)
        found.append(np.sort(near[apart < slack[near[:, 0]]], axis=1))
    return np.unique(np.concatenate(found), axis=0)


def _are_copies(first: np.ndarray, second: np.ndarray, room: float) -> bool:
    """Resizing and compression change fine detail a little, and a region's brightness hardly."""
    difference = (first - second).mean(axis=2)
    regions = difference.reshape(4, _SIDE // 4, 4, _SIDE // 4).mean(axis=(1, 3))
    return bool(
        np.sqrt(np.square(regions).mean()) <= max(0.35, room / 15)  # Strict among look-alikes.
        and np.abs(difference).max() <= 16
        and np.abs(first - second).mean() <= 6
        and np.std(np.gradient(difference)) <= 0.35 * np.std(np.gradient(first.mean(axis=2)))
    )
