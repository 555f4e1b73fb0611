"""Images and labels given as arrays, in whichever of the usual shapes and types."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, overload

import numpy as np
from PIL import Image

from nas_a3c.datasets.images import MAX_PIXELS, fit
from nas_a3c.datasets.listing import TRAIN, Block, Listing, Size, block_length, encode_labels
from nas_a3c.datasets.settings import MIN_SIDE
from nas_a3c.errors import InputError


class Stack(Protocol):
    """An array of images that is read a few at a time."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def chunks(self, length: int) -> Iterator[np.ndarray]: ...

    def stamp(self) -> str: ...


@dataclass(frozen=True)
class InMemory:
    array: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def chunks(self, length: int) -> Iterator[np.ndarray]:
        for start in range(0, len(self.array), length):
            yield self.array[start : start + length]

    def stamp(self) -> str:
        digest = hashlib.sha256(f"{self.shape} {self.dtype}".encode())
        for chunk in _chunks(self):
            digest.update(chunk.tobytes())
        return digest.hexdigest()


@dataclass(frozen=True)
class Part:
    """The images and labels of one split."""

    images: Stack
    labels: np.ndarray
    title: str = "images"


def read_pair(images: Any, labels: Any) -> Listing:
    """The Python API's `(images, labels)`."""
    try:
        part = Part(InMemory(np.asarray(images)), np.asarray(labels))
    except ValueError as error:
        raise InputError(
            "The images, or the labels, differ in shape. "
            "Resize the images to one size, or save them as files and pass the folder."
        ) from error
    return list_parts("arrays", {TRAIN: part})


def list_parts(name: str, parts: Mapping[int, Part]) -> Listing:
    """Check the arrays of each split, and list them one after another."""
    labels: list[str] = []
    for part in parts.values():
        _check_images(part)
        words = _label_words(part)
        if len(words) != part.images.shape[0]:
            raise InputError(
                f"There are {part.images.shape[0]:,} {part.title} but {len(words):,} labels. "
                "Give one label for each image."
            )
        labels += words
    if len({part.images.shape[1:] for part in parts.values()}) > 1:
        shapes = ", ".join(f"{part.title} {part.images.shape[1:]}" for part in parts.values())
        raise InputError(f"The splits differ in shape: {shapes}. Give all images one shape.")
    stacks = tuple(part.images for part in parts.values())
    lengths = [stack.shape[0] for stack in stacks]
    indices = np.concatenate([np.arange(length, dtype=np.int32) for length in lengths])
    splits = np.repeat(np.array(list(parts), np.int8), lengths)
    return Listing(name, ArrayPixels(stacks), _Numbers(indices), *encode_labels(labels), splits)


@dataclass(frozen=True)
class ArrayPixels:
    stacks: tuple[Stack, ...]

    @property
    def channels(self) -> int:
        return 1 if self._image_shape[2] < 3 else 3

    @property
    def _image_shape(self) -> tuple[int, ...]:
        return _channels_last_shape(self.stacks[0].shape)

    def typical_size(self, among: np.ndarray) -> Size:
        return self._image_shape[0], self._image_shape[1]

    def stamp(self) -> str:
        return " ".join(stack.stamp() for stack in self.stacks)

    def blocks(self, size: Size) -> Iterator[Block]:
        whites = _whites(self.stacks)
        longest = block_length(3 * math.prod(size))
        for stack, white in zip(self.stacks, whites, strict=True):
            for chunk in _chunks(stack, longest):
                yield Block(self._fitted(_eight_bit(_channels_last(chunk), white), size))

    def _fitted(self, images: np.ndarray, size: Size) -> np.ndarray:
        if images.shape[1:] == (*size, self.channels):
            return images
        planes = images[..., 0] if images.shape[3] == 1 else images
        fitted = np.stack([fit(Image.fromarray(image), size) for image in planes])
        return fitted[..., : self.channels]


class _Numbers(Sequence[str]):
    """Indices as names, without a string in memory for each."""

    def __init__(self, numbers: np.ndarray) -> None:
        self._numbers = numbers

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> "_Numbers": ...
    def __getitem__(self, index: int | slice) -> "str | _Numbers":
        picked = self._numbers[index]
        return _Numbers(picked) if isinstance(index, slice) else str(picked)


def _chunks(stack: Stack, longest: int | None = None) -> Iterator[np.ndarray]:
    length = block_length(math.prod(stack.shape[1:]) * stack.dtype.itemsize)
    return stack.chunks(min(length, longest or length))


def _channels_last(images: np.ndarray) -> np.ndarray:
    if images.ndim == 3:
        return images[..., np.newaxis]
    # No side is under 8 pixels, so an axis of at most 4 can only be the channels.
    return images if images.shape[3] <= 4 else np.moveaxis(images, 1, 3)


def _channels_last_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return _channels_last(np.empty((0, *shape[1:]))).shape[1:]


def _check_images(part: Part) -> None:
    shape, dtype = part.images.shape, part.images.dtype
    if dtype.kind not in "buif":
        raise InputError(f"The {part.title} are of type {dtype}. Give one array of numbers.")
    if shape[:1] == (0,):
        raise InputError(f"There are no {part.title}: the array is empty.")
    if len(shape) not in (3, 4) or not 1 <= _channels_last_shape(shape)[2] <= 4:
        raise InputError(
            f"The {part.title} have shape {shape}. Reshape them to (N, height, width), "
            "or to (N, height, width, channels) with 1 to 4 channels."
        )
    height, width, _ = _channels_last_shape(shape)
    if min(height, width) < MIN_SIDE or height * width > MAX_PIXELS:
        raise InputError(
            f"The {part.title} are {height} x {width}. Resize them to at least "
            f"{MIN_SIDE} x {MIN_SIDE} and at most {MAX_PIXELS:,} pixels."
        )


def _whites(stacks: Sequence[Stack]) -> list[int]:
    """The value of white in each stack. Those of one type share it: a dark split is not scaled."""
    brightest: dict[np.dtype, float] = {}
    for stack in stacks:
        brightest[stack.dtype] = max(_brightest(stack), brightest.get(stack.dtype, 0))
    return [_white(stack.dtype, brightest[stack.dtype]) for stack in stacks]


def _brightest(stack: Stack) -> float:
    if stack.dtype == np.uint8:
        return 255
    brightest, start = 0.0, 0
    for chunk in _chunks(stack):
        finite = np.isfinite(chunk).reshape(len(chunk), -1).all(axis=1)
        if not finite.all():
            raise InputError(
                f"Image {start + finite.argmin()} has NaN or infinite pixels. "
                "Remove such images, or fill the pixels with numpy.nan_to_num."
            )
        if chunk.min() < -0.01:  # Interpolation overshoots a little.
            raise InputError(
                f"Some pixels are negative ({chunk.min():g}). Give them from 0 to 1 or from "
                "0 to 255, not standardised: the model does its own scaling."
            )
        brightest, start = max(brightest, float(chunk.max())), start + len(chunk)
    return brightest


def _white(dtype: np.dtype, brightest: float) -> int:
    integers = dtype.kind in "ui"
    if not integers and brightest <= 1.01:
        return 1
    if brightest < 256 and (integers or brightest >= 2):
        return 255
    if integers and brightest <= 65535:
        return 65535
    raise InputError(
        f"The brightest pixel is {brightest:g}, so the scale is unclear. "
        "Give pixels from 0 to 1 or from 0 to 255."
    )


def _eight_bit(images: np.ndarray, white: int) -> np.ndarray:
    if images.dtype == np.uint8:
        return images
    return np.rint(images.astype(np.float32) * (255 / white)).clip(0, 255).astype(np.uint8)


def _label_words(part: Part) -> list[str]:
    """Each image's label as text. Equal labels share one string."""
    labels = part.labels
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and _is_one_hot(labels):
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise InputError(
            f"The labels of the {part.title} have shape {labels.shape} and are not one-hot. "
            "Give exactly one class for each image."
        )
    values = labels.tolist()
    words = {value: _word(value) for value in set(values)}
    return [words[value] for value in values]


def _is_one_hot(labels: np.ndarray) -> bool:
    return (
        labels.dtype.kind in "buif"
        and bool((np.count_nonzero(labels, axis=1) == 1).all())
        and bool((labels.sum(axis=1) == 1).all())
    )


def _word(label: object) -> str:
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    if label is None or isinstance(label, float) or not str(label).strip():
        raise InputError(
            f"{label!r} is not a class. Label every image with a name or a whole number."
        )
    return str(label)
