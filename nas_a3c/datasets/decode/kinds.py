"""The one place that decides whether arrays are pictures or signals, and which axis is channels.

Pictures are resized and rounded to 8 bits, which ruins a signal. A picture that is taken for a
signal loses nothing, so doubt goes that way.
"""

import numpy as np

from nas_a3c.datasets.decode import depth, pictures
from nas_a3c.datasets.decode.stacks import Stack, first_rows
from nas_a3c.errors import InputError
from nas_a3c.inputs import VALUES, InputSpec, is_map

_LONG = 8
_NEARLY_SQUARE = 1.4
_LINE_OF_TEXT = 16
"""A long array must be at least this high to be a picture."""


def are_pictures(stack: Stack, sample: np.ndarray, kind: str) -> bool:
    """Decide from the shape and a `sample` of the values, unless the user's `kind` says."""
    can_be = kind != "signal" and pictures.can_be_pictures(stack, sample)
    if kind == "picture" and not can_be:
        raise InputError(
            f"Arrays of shape {stack.shape[1:]} cannot be pictures, which are at least 8 x 8, with "
            "1 or 3 channels and perhaps transparency. Leave out --kind."
        )
    if kind != "auto" or not can_be:
        return can_be
    if not (usual := pictures.usual_range_of(sample)) or pictures.hides_something(stack, usual):
        return False
    if sample.dtype.kind == "f" and depth.measured_range(sample) != usual:
        return False  # Floats that use little of a picture's range would lose detail in 8 bits.
    height, width, channels = pictures.channels_last_shape(stack.shape)
    short, long = sorted((height, width))
    if not is_map((height, width)) and (short < _LINE_OF_TEXT or (channels < 3 and height > width)):
        return False
    if channels > 1:
        return is_map((height, width)) or depth.has_eight_bits(sample, usual)
    if long > _NEARLY_SQUARE * short and not depth.has_eight_bits(sample, usual):
        return False
    if height == width:
        return True
    planes = first_rows(stack).reshape(-1, height, width)
    return not _are_sensors(planes if height > width else planes.swapaxes(1, 2))


def signal_spec(stack: Stack) -> InputSpec:
    """Choose the axis of the channels. Each starts with a mean of 0 and a deviation of 1."""
    shape = stack.shape[1:]
    first, *rest = shape
    channels_first = bool(rest) and first < rest[0] and not is_map(shape)
    if len(rest) == 2:  # They come last, unless the first axis is short or the others are a square.
        channels_first = 2 * first <= min(rest) or (first != rest[0] == rest[1] >= _LONG)
    inputs = InputSpec(shape, VALUES, resize="none", channels_first=channels_first)
    height, width, channels = inputs.grid
    if channels == 1 and min(height, width) > 1:
        # One scale suits a map. Sensors need one each. A square is more likely a map with a rim.
        planes, share = first_rows(stack).reshape(-1, height, width), 0.25 * (height == width)
        if _unlike_share(planes) > share:
            channels = width
        elif first == height and _unlike_share(planes.swapaxes(1, 2)) > share:
            channels, channels_first = height, True
    neutral = (0.0,) * channels, (1.0,) * channels
    return InputSpec(shape, VALUES, "none", None, channels_first, *neutral)


def _are_sensors(planes: np.ndarray) -> bool:
    """Whether columns are unlike, or each runs smoothly and has no bearing on the next."""
    centred = planes - planes.mean(axis=1, keepdims=True)
    along = np.mean(centred[:, 1:] * centred[:, :-1])
    across = np.mean(centred[..., 1:] * centred[..., :-1])
    are_apart = along > 0.5 * centred.var() and across < 0.2 * along
    return bool(are_apart or _unlike_share(planes) > 0.25)


def _unlike_share(planes: np.ndarray) -> float:
    """The share of neighbouring columns in which one's level or swing dwarfs the other's."""
    varies = np.ptp(planes, axis=(0, 1)) > 0
    mean, deviation = planes.mean(axis=(0, 1))[varies], planes.std(axis=(0, 1))[varies]
    weaker, stronger = np.sort([deviation[1:], deviation[:-1]], axis=0)
    return float(np.sum(np.hypot(np.diff(mean), stronger) > 5 * weaker) / max(1, len(weaker)))
