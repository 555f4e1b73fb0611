"""Arrays that are not pictures, such as sensor windows and spectrograms: kept as they are."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nas_a3c.datasets.decode.stacks import FILL_GAPS, Stack, chunks_of, without_gaps
from nas_a3c.datasets.listing import Block, Size, block_length
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec, Range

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
        return ascii([self.values.step_titles, *(stack.stamp() for stack in self.stacks)])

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
                    f"{rest.max():.4g}, as a marker for no data. {FILL_GAPS} If it is a "
                    "measurement, add --force."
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
