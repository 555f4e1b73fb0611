"""A stretch of signal without a break, whatever file it is in, and how inputs are cut from it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import soxr

from nas_a3c.datasets.listing import TRAIN
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec
from nas_a3c.text import plural

SAME_RATE = 0.02
"""Two clocks that differ by less than this share are taken to be one."""
OTHER_UNIT = 50
"""A log whose rate is this factor off the usual one has its clock in another unit."""
MOST_CHANNELS = 256
_BLOCK_STEPS = 2**16


class Unreadable(InputError):  # noqa: N818
    """One file cannot be used. The message does not name it."""

    def in_file(self, path: object) -> "Unreadable":
        return Unreadable(f"Cannot use {path}: {self}.")


class NoRecording(Unreadable):
    """The file holds no recording at all. It may be a note that lies beside some."""


@dataclass(frozen=True, eq=False)
class Recording:
    steps: int
    width: int
    blocks: Callable[[], Iterable[np.ndarray]]
    """This gives the values in order, in blocks of shape (steps, channels)."""
    rate: float | None = None
    start: int = 0
    """The place of the first step in the file."""
    row: int | None = None
    """The row that holds it, in a table of series."""
    is_whole: bool = True
    """False for a part of a log, which a long gap or another subject ends."""
    label: str = ""
    labels: np.ndarray | None = None
    """A label for each step, where a log has those."""
    group: str | None = None
    split: int = TRAIN
    filled_values: int = 0

    def __post_init__(self) -> None:
        if self.width > MOST_CHANNELS:
            raise Unreadable(f"it has {self.width:,} channels, and the limit is {MOST_CHANNELS}")

    def ratio(self, rate: float | None) -> float:
        """Return the factor by which resampling to this rate changes the length."""
        ratio = rate / self.rate if rate and self.rate else 1
        return 1 if abs(ratio - 1) < SAME_RATE else ratio

    def length(self, rate: float | None) -> int:
        return round(self.steps * self.ratio(rate))

    def misfit(self, inputs: InputSpec, usual_rate: float | None = None) -> Unreadable | None:
        """Return the error, if the channels are not the inputs' or the clock is in another unit."""
        if self.width != inputs.grid[2] and not inputs.is_sound:
            return Unreadable(f"it has {plural(self.width, 'channel')}, and not {inputs.grid[2]}")
        is_slow = self.ratio(inputs.rate) > OTHER_UNIT
        if inputs.is_sound or not (is_slow or self.ratio(usual_rate) < 1 / OTHER_UNIT):
            return None
        usual = inputs.rate if is_slow else usual_rate
        return Unreadable(
            f"its clock gives {self.rate:g} Hz, far from {usual:g} Hz. Correct the clock's unit, "
            "or give --time-column none and --rate"
        )


def is_clip(recording: Recording, inputs: InputSpec) -> bool:
    """Tell whether a recording makes one input, and not a window at every stride."""
    length, window = recording.length(inputs.rate), inputs.grid[0]
    if length < window:
        return recording.is_whole and recording.labels is None
    return not inputs.stride and length <= max(inputs.longest_clip, window)


def starts(recording: Recording, inputs: InputSpec) -> range:
    """Return where a recording's windows begin, in steps at the inputs' rate."""
    window = inputs.grid[0]
    last = 0 if is_clip(recording, inputs) else recording.length(inputs.rate) - window
    return range(0, last + 1, inputs.stride or max(1, window // 2))


def cut(
    recording: Recording, inputs: InputSpec, to_the_end: bool = False
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each input's first step and its grid. Only about a window of a long sound is held.

    `to_the_end` adds a last window where the stride leaves some steps out.
    """
    window, _, width = inputs.grid
    blocks = (
        _mixed(each[start : start + _BLOCK_STEPS], width)
        for each in _resampled(recording, inputs.rate)
        for start in range(0, max(1, len(each)), _BLOCK_STEPS)
    )
    if is_clip(recording, inputs):
        start, values = fitted(np.concatenate(list(blocks)), window, inputs.is_sound)
        yield start, values[:, None]
        return
    held, first = np.zeros((0, width), np.float32), 0
    even, last = starts(recording, inputs), recording.length(inputs.rate) - window
    for start in chain(even, [last] if to_the_end and last > 0 and last not in even else []):
        while first + len(held) < start + window:
            # A resampler may end a step short.
            dropped, block = min(len(held), start - first), next(blocks, held[-1:])
            held, first = np.concatenate([held[dropped:], block]), first + dropped
        yield start, held[start - first : start - first + window, None]


def fitted(values: np.ndarray, length: int, is_sound: bool) -> tuple[int, np.ndarray]:
    """Pad a short clip on both sides, or cut out a long one's event. Return its start and values.

    The event is the stretch that strays most from the clip's usual level.
    """
    if (lack := length - len(values)) >= 0:
        sides = (lack // 2, lack - lack // 2), (0, 0)
        return 0, np.pad(values, sides) if is_sound else np.pad(values, sides, "edge")
    strays = np.square((values - np.median(values, axis=0)) / (values.std(axis=0) + 1e-30))
    totals = np.r_[0, np.cumsum(strays.sum(axis=1, dtype=float))]
    inside = totals[length:] - totals[:-length]
    # Of the stretches that hold about all of it, the middle one has it in its middle.
    best = np.flatnonzero(inside >= 0.99 * inside.max())
    start = int(best[len(best) // 2])
    return start, values[start : start + length]


def _mixed(values: np.ndarray, width: int) -> np.ndarray:
    """A sound with another number of channels is heard as one."""
    if values.shape[1] != width:
        values = np.repeat(values.mean(axis=1, keepdims=True), width, axis=1)
    return values.astype(np.float32, copy=False)


def _resampled(recording: Recording, rate: float | None) -> Iterator[np.ndarray]:
    if (ratio := recording.ratio(rate)) == 1:
        yield from recording.blocks()
        return
    stream, level = soxr.ResampleStream(1, ratio, recording.width, "float64"), None
    for block in recording.blocks():
        # Beyond its ends a resampler hears zeros, and a sensor may rest far from those.
        level = block.mean(axis=0, dtype=float) if level is None else level
        yield stream.resample_chunk(np.ascontiguousarray(block - level)) + level
    yield stream.resample_chunk(np.zeros((0, recording.width)), last=True) + level
