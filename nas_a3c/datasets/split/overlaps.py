"""Finding windows that were cut from one recording and share samples, in whatever order they come.

Every window is searched for the opening steps of all the others, by a rolling hash, and a hit is
checked over all that the two would share. Steps are compared by their slopes' ratios, which
survive the scaling of each window by itself.
"""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nas_a3c.datasets.listing import Timeline
from nas_a3c.datasets.split.splits import Read, linked

_EVIDENCE = 12
"""So many different ratios must agree. Flags, one-hot letters and silence agree by chance."""
_STRIDE = 20
"""A shift that was proven this often is the stride, at which equal samples are proof enough."""
_OPENING_BITS = 48
_TRIES = 4
_BASE = 0x9E3779B97F4A7C15
_PROBED = 16
_BLOCK = 2**16
"""So many values are handled at a time, which fit the processor's cache."""


def find(read: Read, count: int) -> Timeline | None:
    """Find overlaps among the grids that `read(indices)` gives. Time may run along either axis."""
    _, height, width, _ = read(np.array([0])).shape
    timeline = _along(lambda at: read(at).reshape(len(at), height, -1), count)
    if timeline or width == 1:
        return timeline
    return _along(lambda at: read(at).swapaxes(1, 2).reshape(len(at), width, -1), count)


def _along(read: Read, count: int) -> Timeline | None:
    """Find overlaps along the second axis of the (windows, steps, channels) that `read` gives."""
    length = read(np.array([0])).shape[1]
    if length < 8:
        return None
    following, shifts = np.arange(count), np.zeros(count, np.int64)
    proven: Counter[int] = Counter()
    unproven = []
    for window, hits in _hits(read, count):
        for other, shift in hits:
            first, second = read(np.array([window, other]))
            first, second = first[shift:], second[: length - shift]
            is_exact = np.array_equal(first, second)
            if (is_exact and proven[shift] >= _STRIDE) or _agree(first, second, is_exact):
                following[window], shifts[window] = other, shift
                proven[shift] += 1
                break
            if is_exact:
                unproven.append((window, other, shift))
    for window, other, shift in unproven:
        if following[window] == window and proven[shift] >= _STRIDE:
            following[window], shifts[window] = other, shift
    if not shifts.any():
        return None
    recordings = linked(count, np.arange(count), following)
    for _ in range(count.bit_length()):  # Each round doubles how far ahead a window looks.
        following, shifts = following[following], shifts + shifts[following]
    return Timeline(recordings, shifts.max() - shifts, length)


def _hits(read: Read, count: int) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    """Yield windows, each with others that seem to begin inside it and their shifts."""
    _, length, channels = read(np.array([0])).shape
    sample = _ratios(read(np.arange(0, count, 1 + count * length * channels // _BLOCK)), axis=1)
    counts = [np.unique(sample[..., n], return_counts=True)[1] for n in range(min(channels, 64))]
    bits = [-math.log2(np.square(e / e.sum()).sum()) if len(e) >= _EVIDENCE else 0 for e in counts]
    if not max(bits):
        return
    channel = int(np.argmax(bits))
    span = min(max(math.ceil(_OPENING_BITS / max(bits)), length // 16), 32, length // 2 - 1)
    blocks = np.array_split(np.arange(count), min(count, 1 + count * length * channels // _BLOCK))

    # A window's opening lies where it first moves, behind any padding.
    offsets, openings = np.zeros(count, np.int64), np.zeros(count, np.uint64)
    for at in blocks:
        steps = read(at)[..., channel]
        offsets[at] = (steps != steps[:, :1]).argmax(axis=1).clip(1, length - span - 1) - 1
        opening = np.take_along_axis(steps, offsets[at, None] + np.arange(span + 2), axis=1)
        openings[at] = _hashes(opening, span)[:, 0]
    known, owners = np.unique(openings, return_index=True)
    maybe = np.zeros(2**22, bool)
    maybe[known[known != 0] >> np.uint64(42)] = True

    # Sound data should not pay for a whole search: what leaks enough to matter shows in a part.
    patience = max(_PROBED, len(blocks) // 10)
    for done, number in enumerate(np.random.default_rng(0).permutation(len(blocks))):
        if done == patience:
            return
        at = blocks[number]
        hashes = _hashes(read(at)[..., channel], span)
        rows, places = np.nonzero(maybe[(hashes >> np.uint64(42)).view(np.int64)])
        found = np.searchsorted(known, hashes[rows, places]).clip(max=len(known) - 1)
        others = owners[found]
        shifts = places - offsets[others]
        hit = (known[found] == hashes[rows, places]) & (others != at[rows]) & (shifts >= 0)
        for row in np.unique(rows[hit]):
            patience = len(blocks)
            own = np.flatnonzero(hit & (rows == row))
            own = own[np.argsort(shifts[own])[:_TRIES]]
            yield int(at[row]), list(zip(others[own].tolist(), shifts[own].tolist(), strict=True))


def _ratios(values: np.ndarray, axis: int) -> np.ndarray:
    """Return each slope's share of itself and the one before, in about a thousand levels."""
    slopes = np.diff(np.moveaxis(values, axis, -1))
    sizes = np.abs(slopes)
    shares = slopes[..., 1:] / (sizes[..., 1:] + sizes[..., :-1] + np.float32(1e-37))
    # No simple fraction, which whole numbers give, may fall on the border between two levels.
    return np.moveaxis(np.rint(shares * np.float32(160 * np.pi)).astype(np.int16), -1, axis)


def _hashes(steps: np.ndarray, span: int) -> np.ndarray:
    """Hash each run of `span` ratios in each row of steps. A flat run gives 0."""
    ratios = _ratios(steps, axis=1).astype(np.uint64)
    powers, inverses = (
        np.cumprod(np.full(ratios.shape[1], pow(_BASE, sign, 2**64), np.uint64)) for sign in (1, -1)
    )
    sums = np.cumsum(ratios * powers, axis=1)
    runs = sums[:, span - 1 :].copy()
    runs[:, 1:] -= sums[:, :-span]
    return runs * (inverses[: runs.shape[1]] * powers[0])


def _agree(first: np.ndarray, second: np.ndarray, is_exact: bool) -> bool:
    if len(first) < 6:
        return False
    ratios = _ratios(np.stack([first, second]), axis=1)
    same, moving = ratios[0] == ratios[1], ratios.any(axis=0)
    if np.sum(same & moving) < 0.9 * moving.sum() or len(np.unique(ratios[0][same])) < _EVIDENCE:
        return False
    # Pure tones and curves are alike wherever they come from. A few steps foretell the rest.
    lagged = sliding_window_view(np.diff(first, axis=0), 5, axis=0).swapaxes(0, 1)
    strengths = np.linalg.svd(lagged, compute_uv=False)
    noise = 1e-5 if is_exact else 1e-3
    return bool((strengths[:, -1] > noise * strengths[:, 0]).any())
