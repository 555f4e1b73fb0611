"""Bringing deep pixels to 8 bits without losing their contrast."""

import numpy as np

from nas_a3c.inputs import Range

_TAIL = 0.0005
"""The share of values at either end that may be hot or dead pixels."""
_KEPT = 10_000
_MANY_LEVELS, _MOST_MARKERS = 32, 2


def usual_range(dtype: np.dtype, darkest: float, brightest: float) -> Range | None:
    """The range from 0 to 1, 255 or 65,535 that values of this type and extent commonly mean."""
    integers = dtype.kind in "ui"
    if darkest < -0.01:  # Interpolation overshoots a little.
        return None
    if not integers and brightest <= 1.01:
        return 0.0, 1.0
    if brightest < 256 and (integers or brightest >= 2):
        return 0.0, 255.0
    return (0.0, 65535.0) if integers and brightest <= 65535 else None


def sample_of(values: np.ndarray) -> np.ndarray:
    """Draw a small sample of the values that includes the least and the greatest."""
    picks = np.random.default_rng(0).integers(values.size, size=_KEPT)
    kept = values.ravel() if values.size <= _KEPT else values.flat[picks]
    return np.append(kept, [values.min(), values.max()])


def measured_range(sample: np.ndarray) -> Range:
    """The usual range if it costs these values little contrast, or else the one that they fill."""
    values = sample.astype(np.float64)
    darkest, brightest = float(values.min()), float(values.max())
    low, high = np.quantile(_without_markers(values), [_TAIL, 1 - _TAIL]).tolist()
    if margin := (high - low) / 4:
        low, high = max(darkest, low - margin), min(brightest, high + margin)
    else:
        low, high = darkest, brightest
    usual = usual_range(sample.dtype, darkest, brightest)
    if usual and (has_eight_bits(sample, usual) or high - low > usual[1] / 2 or high == low):
        return usual
    return low, high if high > low else low + 1


def has_eight_bits(sample: np.ndarray, usual: Range) -> bool:
    """Whether the values were 8-bit ones before they were brought to this range."""
    levels = sample.astype(np.float64) * (255 / usual[1])
    return bool(levels.max() >= 1 and np.abs(levels - np.rint(levels)).max() < 1e-3)


def _without_markers(values: np.ndarray) -> np.ndarray:
    """Drop markers for no data, such as -9999: single values that lie far from all the others."""
    distinct = np.unique(values)
    if len(distinct) < _MANY_LEVELS:
        return values
    low, high = distinct[_MOST_MARKERS], distinct[-1 - _MOST_MARKERS]
    is_far = np.abs(values - (low + high) / 2) > 2 * (high - low)
    return values[~is_far] if is_far.mean() > _TAIL else values


def eight_bit(values: np.ndarray, pixel_range: Range) -> np.ndarray:
    """Scale the range's ends to 0 and 255, and clip what lies beyond them."""
    if values.dtype == np.uint8:
        return values
    low, high = pixel_range
    # float32 would round away a narrow range far from zero.
    scaled = np.subtract(values, low, dtype=np.float64) if low else values.astype(np.float32)
    scaled *= 255 / (high - low)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
