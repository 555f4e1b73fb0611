"""What one input of a model is. The data set, the network and the model card all go by this."""

from dataclasses import dataclass

import numpy as np

PICTURES, VALUES = "uint8", "float32"
SOUND, LOG, SERIES = "sound", "log", "series"

Range = tuple[float, float]
Scaling = tuple[float, float] | tuple[tuple[float, ...], tuple[float, ...]]


@dataclass(frozen=True)
class InputSpec:
    shape: tuple[int, ...]
    """The shape of one input: a picture's height, width and channels, or values as given."""
    dtype: str = PICTURES
    """The type that the data set stores. A model takes the same values as float32."""
    resize: str = "stretch"
    """How a file is fitted to `shape`: "none" for values."""
    pixel_range: Range | None = None
    """The values that become 0 and 255, outside the model, in a picture of more than 8 bits.

    If None, its type decides: 65,535 is white for integers, and 1 or 255 for floats.
    """
    channels_first: bool = False
    """Whether `shape` is (channels, steps) or (channels, height, width)."""
    mean: tuple[float, ...] = ()
    """Each channel's mean over the training split. With several, two axes are a sequence."""
    deviation: tuple[float, ...] = ()
    """Each channel's standard deviation, which is never 0."""
    rate: float | None = None
    """Steps a second, where that is known."""
    source: str | None = None
    """The kind of file that inputs are cut from: a sound, a log, or a table of series."""
    channel_names: tuple[str, ...] = ()
    time_column: str | None = None
    """The title of a log's column of times."""
    step_titles: tuple[str, ...] = ()
    """The titles of the steps in a table of series. Evenly spaced ones are abridged with "..."."""
    stride: int = 0
    """The steps from one window of a recording to the next. 0 if each recording was one input."""
    longest_clip: int = 0
    """Without a stride, the most steps that a recording may have and still be one input."""

    @property
    def is_sound(self) -> bool:
        return self.source == SOUND

    @property
    def noun(self) -> str:
        return "image" if self.is_picture else "signal"

    @property
    def is_picture(self) -> bool:
        return self.dtype == PICTURES

    @property
    def is_sequence(self) -> bool:
        return not self.is_picture and self.grid[1] == 1

    @property
    def kind(self) -> str:
        return "picture" if self.is_picture else "signal"

    @property
    def grid(self) -> tuple[int, int, int]:
        """One input as height, width and channels. A sequence's steps are its height."""
        match self._channels_last:
            case (steps, channels) if self.source:
                return steps, 1, channels
            case (steps,):
                return steps, 1, 1
            case (steps, channels) | (steps, channels, 1) if len(self.mean) > 1:
                return steps, 1, channels
            case (height, width) if is_map(self.shape) and not self.channels_first:
                return height, width, 1
            case (steps, channels):
                return steps, 1, channels
        height, width, channels = self._channels_last
        return height, width, channels

    @property
    def scaling(self) -> Scaling:
        """The factor and the offset that a model applies first, for values of about -1 to 1.

        Values have one of each for every channel of the grid.
        """
        if self.is_picture:
            return 1 / 127.5, -1.0
        channels = self.grid[2]
        mean, deviation = self.mean or (0.0,) * channels, self.deviation or (1.0,) * channels
        offsets = tuple(-m / d for m, d in zip(mean, deviation, strict=True))
        return tuple(1 / d for d in deviation), offsets

    def to_grid(self, batch: np.ndarray) -> np.ndarray:
        """Rearrange a batch from (N, *shape) to (N, *grid)."""
        batch = np.moveaxis(batch, 1, -1) if self.channels_first else batch
        return batch.reshape(len(batch), *self.grid)

    def from_grid(self, batch: np.ndarray) -> np.ndarray:
        """Rearrange a batch from (N, *grid) to (N, *shape)."""
        batch = batch.reshape(len(batch), *self._channels_last)
        return np.moveaxis(batch, -1, 1) if self.channels_first else batch

    @property
    def _channels_last(self) -> tuple[int, ...]:
        return (*self.shape[1:], self.shape[0]) if self.channels_first else tuple(self.shape)


def is_map(shape: tuple[int, ...]) -> bool:
    """Tell whether two axes are so long and so alike that neither is taken for the channels."""
    return len(shape) == 2 and min(shape) >= 8 and max(shape) <= 3 * min(shape)
