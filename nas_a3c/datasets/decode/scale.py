"""Telling whether inputs are plainly on another scale than those that a model learns from.

Another speaker, patient or machine moves values too, and so does a batch of one class. The limits
lie beyond that, so a small change of unit can pass. It needs only what a model card holds.
"""

from collections.abc import Sequence

import numpy as np

from nas_a3c.datasets.decode.depth import usual_range
from nas_a3c.datasets.decode.stacks import Stack, chunks_of
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec, Range

SAMPLED = 64
"""This many inputs stand for a batch of any size."""
FEW, FEW_SLACK = 8, 10
"""Fewer inputs than this may all be unusual ones, so the limits are so many times wider."""

_FAR = 7
"""At most one training input in 49 lies this many deviations from the mean (Chebyshev)."""
_FAINT, _FAINT_LEVEL = 60, 6
"""Sound inputs may be this many times weaker, if they swing about 0 and if they have a level."""


def check(batch: np.ndarray | Sequence[np.ndarray], inputs: InputSpec, title: str) -> None:
    """Refuse a split or batch, as it was given. `title` is a plural, as "inputs in x_test".

    Values have the shape of `inputs`, or its grid. Pictures have any, and are not yet 8-bit.
    Only the inputs at `picks` are read, so the batch may be mapped from disk.
    """
    sample = [batch[n] for n in picks(len(batch))]
    # Silence is the same on every scale.
    sample = [each for each in sample if each.any() and np.isfinite(each).all()]
    if sample and (found := (_of_pictures if inputs.is_picture else _of_values)(sample, inputs)):
        raise InputError(
            f"The {title} are on another scale than the training inputs: {found}. "
            "Give them in the same unit, or add --force to use them as they are."
        )


def picks(count: int) -> np.ndarray:
    """Choose sorted rows at random, since even steps could all fall on one class."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, SAMPLED), replace=False))


def sample_rows(stack: Stack) -> list[np.ndarray]:
    """Read the rows that stand for a whole array in `check`."""
    picked, rows = set(picks(stack.shape[0])), (r for c in chunks_of(stack) for r in c)
    return [row.copy() for number, row in enumerate(rows) if number in picked]


def _of_values(sample: list[np.ndarray], inputs: InputSpec) -> str | None:
    if not inputs.deviation:
        return None
    values = np.array(sample, np.float64)
    grids = values if values.shape[1:] == inputs.grid else inputs.to_grid(values)
    mean, deviation = np.array(inputs.mean), np.array(inputs.deviation)
    distance = np.sqrt(np.square(grids - mean).mean(axis=(1, 2))) / deviation
    strength = np.sqrt(np.square(grids).mean(axis=(1, 2))) / np.hypot(mean, deviation)
    slack, typical = FEW_SLACK if len(sample) < FEW else 1, np.median(strength, axis=0)

    # A steady channel drifts by many deviations, but not to half or twice its size.
    odd = (np.median(distance, axis=0) > _FAR * slack) & ((typical < 0.5) | (typical > 2))
    limit = _FAINT_LEVEL if (np.abs(mean) > 2 * deviation).any() else _FAINT
    if len(sample) > 1 and np.quantile(strength, 0.9, axis=0).max() * limit * slack < 1:
        odd = typical == typical.max()
    if not odd.any():
        return None
    channel = int(odd.argmax())
    middle, reach = mean[channel], 2 * deviation[channel]
    where = f"in channel {channel} " if len(mean) > 1 else ""
    return where + _both(grids[..., channel], (middle - reach, middle + reach), "mostly ")


def _of_pictures(sample: list[np.ndarray], inputs: InputSpec) -> str | None:
    # Each distinct value counts once, so that a marker for no data cannot decide.
    deep = [np.unique(each).astype(np.float64) for each in sample if each.dtype != np.uint8]
    if not deep:  # 8 bits have one scale, however dark the pictures are.
        return None
    ends = np.array([each[[0, -1]] for each in deep])
    known = inputs.pixel_range or usual_range(sample[0].dtype, ends.min(), ends.max()) or (0, 255)
    levels = [255 * (each - known[0]) / (known[1] - known[0]) for each in deep]
    darkest, brightest = np.median([np.quantile(each, [0.1, 0.9]) for each in levels], axis=0)
    margin = 64 * (FEW_SLACK if len(deep) < FEW else 1)
    black = 16 if known == (0, 65535) else 2.5  # Many cameras fill 12 bits of 16.
    is_black = darkest > -1 and np.quantile([each[-1] for each in levels], 0.9) < black
    # Masks are as dark, but lose nothing in 8 bits.
    is_lost = is_black and any(np.abs(each - np.rint(each)).max() > 1e-3 for each in levels)
    is_low = is_lost or darkest < -margin
    if len(deep) == 1:  # It may just be dark, unless it is plainly one of 0 to 1.
        is_low = is_lost and known == (0, 255) and ends.max() <= 1
    is_negative = known[0] == 0 and darkest < -brightest / 10
    return _both(ends, known) if is_low or is_negative or brightest > 255 + margin else None


def _both(values: np.ndarray, known: Range, how: str = "") -> str:
    return (
        f"they range from {values.min():.5g} to {values.max():.5g}, "
        f"and those {how}from {known[0]:.5g} to {known[1]:.5g}"
    )
