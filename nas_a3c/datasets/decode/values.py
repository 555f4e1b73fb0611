"""Arrays that are not pictures, such as sensor windows and spectrograms: kept as they are."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nas_a3c.datasets.decode.stacks import Stack, chunks_of, first_rows, stamp_of, without_gaps
from nas_a3c.datasets.listing import Block, Size, block_length
from nas_a3c.errors import InputError
from nas_a3c.inputs import VALUES, InputSpec, Range, is_map

MARKER = re.compile(r"-?(9{3,}(\.9+)?|999\.25|8{4,}|3276[78]|65535|.*e\+(09|[23]\d))|-99(\.9+)?")
"""Loggers write these for no data: nines, and the ends of a type's range."""


class Values:
    """The base of the `Pixels` whose inputs are never resized or rounded."""

    values: InputSpec

    @property
    def channels(self) -> int:
        return self.values.grid[2]

    def typical_size(self, among: np.ndarray) -> Size:
        return self.values.grid[:2]

    def pixel_range(self, among: np.ndarray) -> Range | None:
        return None


@dataclass(frozen=True)
class ArrayValues(Values):
    stacks: tuple[Stack, ...]
    values: InputSpec

    def stamp(self) -> str:
        return ascii([self.values.step_titles, *map(stamp_of, self.stacks)])

    def blocks(self, size: Size, pixel_range: Range | None) -> Iterator[Block]:
        for stack in self.stacks:
            for chunk, gaps in map(without_gaps, chunks_of(stack)):
                yield Block(self.values.to_grid(chunk.astype(np.float32)), unreadable=gaps)


def require_no_markers(grids: np.ndarray) -> None:
    """Refuse a channel whose extreme looks like a marker for no data and is far from the rest."""
    for number, channel in enumerate(np.moveaxis(grids, -1, 0)):
        for end in (channel.min(), channel.max()):
            if not MARKER.fullmatch(f"{end:.7g}"):
                continue
            rest = channel[channel != end].astype(np.float64)
            if rest.size and np.abs(rest - end).min() > 2 * np.ptp(rest) > 0:
                raise InputError(
                    f"Channel {number} holds {end:.7g} beside values from {rest.min():.4g} to "
                    f"{rest.max():.4g}, as a marker for no data. Remove such rows, or fill each "
                    "gap as numpy.interp does. If it is a measurement, add --force."
                )


def standardised(inputs: InputSpec, training: np.ndarray) -> InputSpec:
    """Set each channel's mean and deviation from `training`, which is laid out as the grid."""
    length = block_length(8 * math.prod(inputs.grid))
    blocks = [training[start : start + length] for start in range(0, len(training), length)]
    count, axes = training.size // inputs.grid[2], (0, 1, 2)
    mean = sum(block.sum(axes, np.float64) for block in blocks) / np.float64(count)
    deviation = np.sqrt(sum(np.square(block - mean).sum(axes) for block in blocks) / count)
    # To stretch a channel that is constant, or differs by rounding alone, would only make noise.
    is_constant = deviation <= np.maximum(np.finfo(np.float32).eps / 4 * np.abs(mean), 1e-30)
    deviation = np.where(is_constant, np.maximum(1, np.abs(mean)), deviation)
    return replace(inputs, mean=tuple(np.ravel(mean).tolist()), deviation=tuple(deviation.tolist()))


def layout_of(inputs: InputSpec) -> str:
    """Tell the user which axis was taken for the channels, and how to have another."""
    height, width, channels = inputs.grid
    if len(inputs.shape) == 1:
        return f"{height:,} steps of one channel"
    if len(inputs.shape) == 2 and width > 1:
        return (
            f"a map of one channel; for a sequence, reshape them to (N, {height}, 1, {width}), "
            "with the channels last"
        )
    extent = f"{height:,} steps" if width == 1 else f"{height} x {width}"
    axis = "first" if inputs.channels_first else "last"
    return f"{extent}, with the {axis} axis taken as {channels:,} channel{'s' * (channels > 1)}"


def signal_spec(stack: Stack) -> InputSpec:
    """Choose the axis of the channels. Each starts with a mean of 0 and a deviation of 1."""
    shape = stack.shape[1:]
    first, *rest = shape
    channels_first = bool(rest) and first < rest[0] and not is_map(shape)
    if len(rest) == 2:  # They come last, unless the first axis is short or the others are a square.
        channels_first = 2 * first <= min(rest) or (first != rest[0] == rest[1] >= 8)
    inputs = InputSpec(shape, VALUES, resize="none", channels_first=channels_first)
    height, width, channels = inputs.grid
    if channels == 1 and min(height, width) > 1:
        # One scale suits a map. Sensors need one each. A square is more likely a map with a rim.
        planes, share = first_rows(stack).reshape(-1, height, width), 0.25 * (height == width)
        if unlike_share(planes) > share:
            channels = width
        elif first == height and unlike_share(planes.swapaxes(1, 2)) > share:
            channels, channels_first = height, True
    neutral = (0.0,) * channels, (1.0,) * channels
    return InputSpec(shape, VALUES, "none", None, channels_first, *neutral)


def unlike_share(planes: np.ndarray) -> float:
    """The share of neighbouring columns in which one's level or swing dwarfs the other's."""
    varies = np.ptp(planes, axis=(0, 1)) > 0
    mean, deviation = planes.mean(axis=(0, 1))[varies], planes.std(axis=(0, 1))[varies]
    weaker, stronger = np.sort([deviation[1:], deviation[:-1]], axis=0)
    return float(np.sum(np.hypot(np.diff(mean), stronger) > 5 * weaker) / max(1, len(weaker)))
