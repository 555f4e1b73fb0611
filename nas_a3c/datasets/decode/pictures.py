"""Arrays that hold pictures: how they are told from signals, and become 8-bit grey or colour."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image

from nas_a3c.datasets.decode import depth
from nas_a3c.datasets.decode.images import MAX_PIXELS, SMOOTHLY, fit, with_channels
from nas_a3c.datasets.decode.stacks import Stack, chunks_of, first_rows, stamp_of, without_gaps
from nas_a3c.datasets.decode.values import unlike_share
from nas_a3c.datasets.listing import Block, Size, block_length, hash_each
from nas_a3c.datasets.settings import MIN_SIDE
from nas_a3c.errors import InputError
from nas_a3c.inputs import Range, is_map

_NEARLY_ALL = 0.9
"""At least this share of an alpha channel is fully clear or opaque. The rest are soft edges."""
_MOST_WHITE = 0.25
"""At most this share of what a picture with alpha shows is white."""
_NEARLY_SQUARE = 1.4
_LINE_OF_TEXT = 16
"""A long array must be at least this high to be a picture."""


@dataclass(frozen=True)
class ArrayPixels:
    """Each split's array, training first, and the values in it that are black and white."""

    stacks: tuple[Stack, ...]
    ranges: tuple[Range, ...]
    values: None = None
    resampling: Image.Resampling = SMOOTHLY

    @property
    def channels(self) -> int:
        return 1 if channels_last_shape(self.stacks[0].shape)[2] < 3 else 3

    def typical_size(self, among: np.ndarray) -> Size:
        height, width, _ = channels_last_shape(self.stacks[0].shape)
        return height, width

    def pixel_range(self, among: np.ndarray) -> Range | None:
        return None if self.stacks[0].dtype == np.uint8 else self.ranges[0]

    def stamp(self) -> str:
        return " ".join(map(stamp_of, self.stacks))

    def blocks(self, size: Size, pixel_range: Range | None) -> Iterator[Block]:
        longest = block_length(3 * math.prod(size))
        for stack, own_range in zip(self.stacks, self.ranges, strict=True):
            is_usual = own_range == depth.usual_range(stack.dtype, *own_range)
            for chunk, gaps in map(without_gaps, chunks_of(stack, longest)):
                whole = depth.eight_bit(channels_last(chunk), own_range)
                images = _fitted(whole, size, self.resampling)
                # A measured range moves as images are added, and their splits must not.
                given = whole if is_usual else chunk
                yield Block(images, None if given is images else hash_each(given), gaps)


def has_picture_shape(shape: tuple[int, ...]) -> bool:
    if len(shape) not in (3, 4):
        return False
    height, width, channels = channels_last_shape(shape)
    return 1 <= channels <= 4 and min(height, width) >= MIN_SIDE and height * width <= MAX_PIXELS


def _can_be_pictures(stack: Stack, sample: np.ndarray) -> bool:
    """Whether the rows have the shape of pictures, and no channel beyond colour and alpha."""
    if not has_picture_shape(stack.shape):
        return False
    if channels_last_shape(stack.shape)[2] in (1, 3):
        return True
    if not (usual := usual_range_of(sample)):
        return False
    counts = np.zeros(3, np.int64)
    for chunk in chunks_of(stack):
        alpha = depth.eight_bit(channels_last(chunk)[..., -1], usual)
        counts += np.array([np.sum(alpha == 0), np.sum(alpha == 255), alpha.size])
    clear, opaque, total = counts.tolist()
    return opaque > 0 and clear + opaque >= _NEARLY_ALL * total


def _hides_something(stack: Stack, usual: Range) -> bool:
    """Whether taking the last channel for alpha would lose values, as of the planes of a board.

    The values may differ behind clear pixels, or be white on the white that those show.
    """
    if channels_last_shape(stack.shape)[2] in (1, 3):
        return False
    behind, shown, white = None, 0, 0
    for chunk in map(channels_last, chunks_of(stack)):
        is_clear = chunk[..., -1] == 0
        shown += int((~is_clear).sum())
        white += int((chunk[~is_clear][:, :-1] == usual[1]).all(axis=1).sum())
        if len(hidden := chunk[is_clear]):
            behind = hidden[0] if behind is None else behind
            if (hidden != behind).any():
                return True
    return behind is not None and white > _MOST_WHITE * shown


def as_pictures(stacks: Mapping[str, Stack], samples: Mapping[str, np.ndarray]) -> ArrayPixels:
    """Choose each split's range from a sample of its values. The training split comes first."""
    training = next(iter(samples.values()))
    has_alpha = channels_last_shape(next(iter(stacks.values())).shape)[2] in (2, 4)
    learned = (has_alpha and usual_range_of(training)) or depth.measured_range(training)
    ranges = tuple(
        learned if _type_of(sample) == _type_of(training) else usual_range_of(sample) or learned
        for sample in samples.values()
    )
    return ArrayPixels(tuple(stacks.values()), ranges)


def usual_range_of(sample: np.ndarray) -> Range | None:
    return depth.usual_range(sample.dtype, float(sample.min()), float(sample.max()))


def channels_last(images: np.ndarray) -> np.ndarray:
    if images.ndim == 3:
        return images[..., np.newaxis]
    # No side is under 8 pixels, so an axis of at most 4 can only be the channels.
    return images if images.shape[3] <= 4 else np.moveaxis(images, 1, 3)


def _fitted(images: np.ndarray, size: Size, resampling: Image.Resampling) -> np.ndarray:
    """Resize 8-bit pictures and flatten their alpha, just as files of them would be decoded."""
    channels = 1 if images.shape[3] < 3 else 3
    if images.shape[1:] == (*size, channels):
        return images
    planes = images[..., 0] if images.shape[3] == 1 else images
    fitted = [fit(Image.fromarray(each), size, resampling) for each in planes]
    return with_channels(np.stack(fitted), channels)


def channels_last_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return channels_last(np.empty((0, *shape[1:]))).shape[1:]


def _type_of(sample: np.ndarray) -> str:
    return "bytes" if sample.dtype == np.uint8 else sample.dtype.kind.replace("u", "i")


def are_pictures(stack: Stack, sample: np.ndarray, kind: str) -> bool:
    """Decide unless `kind` says. Resizing ruins a signal, so a doubtful array is taken for one."""
    can_be = kind != "signal" and _can_be_pictures(stack, sample)
    if kind == "picture" and not can_be:
        raise InputError(
            f"Arrays of shape {stack.shape[1:]} cannot be pictures, which are at least 8 x 8, with "
            "1 or 3 channels and perhaps transparency. Leave out --kind."
        )
    if kind != "auto" or not can_be:
        return can_be
    if not (usual := usual_range_of(sample)) or _hides_something(stack, usual):
        return False
    if sample.dtype.kind == "f" and depth.measured_range(sample) != usual:
        return False  # Floats that use little of a picture's range would lose detail in 8 bits.
    height, width, channels = channels_last_shape(stack.shape)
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


def _are_sensors(planes: np.ndarray) -> bool:
    """Whether columns are unlike, or each runs smoothly and has no bearing on the next."""
    centred = planes - planes.mean(axis=1, keepdims=True)
    along = np.mean(centred[:, 1:] * centred[:, :-1])
    across = np.mean(centred[..., 1:] * centred[..., :-1])
    are_apart = along > 0.5 * centred.var() and across < 0.2 * along
    return bool(are_apart or unlike_share(planes) > 0.25)
