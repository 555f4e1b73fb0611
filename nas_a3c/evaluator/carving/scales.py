"""The usual ways in which people scale and lay out the inputs of their models."""

import math
from dataclasses import dataclass

import numpy as np

from nas_a3c.datasets import Dataset
from nas_a3c.errors import InputError
from nas_a3c.frameworks import keras
from nas_a3c.inputs import InputSpec
from nas_a3c.layers.cost import Shape

LUMINANCE = np.array([[0.299], [0.587], [0.114]])
IMAGENET_MEAN, IMAGENET_DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
CAFFE_MEAN = np.array([103.939, 116.779, 123.68])
SAMPLE_VALUES = 4_000_000
"""The pictures' own mean and deviation are taken from about this many values."""


@dataclass(frozen=True, eq=False)
class Scale:
    """A model's channels are the data's, times the `matrix`, plus the `offset`."""

    name: str
    words: str
    matrix: np.ndarray
    offset: np.ndarray

    def of(self, grids: np.ndarray) -> np.ndarray:
        return (grids @ self.matrix + self.offset).astype(np.float32)

    def layers(self, inputs: InputSpec) -> list[keras.Layer]:
        """Make the layers that scale a graph's input: raw pixels, or a standardised signal."""
        matrix, offset = self.matrix, self.offset
        if not inputs.is_picture:
            factor, shift = map(np.array, inputs.scaling)
            matrix, offset = matrix / factor[:, None], offset - (shift / factor) @ matrix
        if np.array_equal(matrix, np.diag(gains := np.diag(matrix))):
            is_idle = (gains == 1).all() and not offset.any()
            return [] if is_idle else [keras.layers.Rescaling(gains.tolist(), offset.tolist())]
        mixing = keras.layers.Conv2D(len(offset), 1, trainable=False)
        mixing.build((None, *inputs.grid))
        mixing.set_weights([matrix[None, None], offset])
        return [mixing]


def usual_scales(dataset: Dataset, channels: int) -> list[Scale]:
    """List the scales to try for a model that reads so many channels, the plainest first."""
    inputs, colours = dataset.inputs, dataset.inputs.grid[2]
    mixing = np.eye(colours)
    if colours != channels:
        mixing = LUMINANCE if channels == 1 else np.ones((1, channels))

    def scale(name: str, words: str, less: np.ndarray | float, over: np.ndarray | float) -> Scale:
        matrix = mixing[:, ::-1] if name == "caffe" else mixing
        return Scale(name, words, matrix / over, np.zeros(channels) - less / over)

    standard = "standardised by the data's mean and deviation"
    if not inputs.is_picture:
        factor, shift = map(np.array, inputs.scaling)
        found = [
            scale("raw", "as they are", 0, 1),
            scale("standard", standard, -shift / factor, 1 / factor),
        ]
        if inputs.is_sound:
            found.append(scale("pcm", "as 16-bit samples", 0, 1 / 32_768))
        return found
    sample = dataset.train.images[: max(8, SAMPLE_VALUES // math.prod(inputs.grid))]
    pixels = sample.reshape(-1, colours) @ mixing
    mean, deviation = pixels.mean(axis=0), np.maximum(pixels.std(axis=0), 1)
    found = [
        scale("raw", "from 0 to 255", 0, 1),
        scale("unit", "from 0 to 1", 0, 255),
        scale("signed", "from -1 to 1", 127.5, 127.5),
        scale("standard", standard, mean, deviation),
        scale("centred", "from 0 to 1, less the data's mean", mean, 255),
    ]
    if inputs.pixel_range not in (None, (0, 1), (0, 255), (-1, 1)):
        low, high = inputs.pixel_range or ()
        step = (high - low) / 255
        found.append(scale("given", f"from {low:g} to {high:g}, as given", -low / step, 1 / step))
    if channels == 3:
        words = "standardised by ImageNet's mean and deviation"
        found.append(scale("torch", words, 255 * IMAGENET_MEAN, 255 * IMAGENET_DEVIATION))
        found.append(scale("caffe", "as BGR less ImageNet's mean", CAFFE_MEAN, 1))
    return found


@dataclass(frozen=True)
class Layout:
    """How the rows, columns and `channels` of an input are arranged in a model's `shape`."""

    shape: Shape
    channels: int
    channels_first: bool

    @classmethod
    def between(cls, inputs: InputSpec, wanted: tuple[int | None, ...]) -> "Layout":
        """Find the layout of a model that takes `wanted`, where None stands for any size."""
        rows, columns, own = inputs.grid
        for channels in dict.fromkeys((own, 3, 1) if inputs.is_picture else (own,)):
            last, first = (rows, columns, channels), (channels, rows, columns)
            forms = [(last, False), (first, True), ((math.prod(last),), inputs.channels_first)]
            if channels == 1:
                forms.append(((rows, columns), False))
            if columns == 1:
                forms += [((rows, channels), False), ((rows, channels, 1), False)]
                forms.append(((channels, rows), True))
            if channels == own:
                forms.insert(0, (inputs.shape, inputs.channels_first))
            for shape, is_first in forms:
                sides = zip(wanted, shape, strict=False)
                if len(shape) == len(wanted) and all(a in (None, b) for a, b in sides):
                    return cls(shape, channels, is_first)
        advice = "Give the data that it was trained on."
        if inputs.source:
            advice = "Read the recordings as it was trained, with --window, --rate and --channels."
        raise InputError(
            f"The model takes inputs of {tuple(wanted)}, and the data has {inputs.shape}. {advice}"
        )

    def of(self, grids: np.ndarray) -> np.ndarray:
        grids = np.moveaxis(grids, -1, 1) if self.channels_first else grids
        return grids.reshape(len(grids), *self.shape)

    def layers(self) -> list[keras.Layer]:
        turning = [keras.layers.Permute((3, 1, 2))] if self.channels_first else []
        return [*turning, keras.layers.Reshape(self.shape)]


def picture_size(wanted: tuple[int | None, ...]) -> tuple[int, int] | None:
    """Return the height and width of the pictures that a model of this input shape takes."""
    match wanted:
        case (int(rows), int(columns), 1 | 3) | (1 | 3, int(rows), int(columns)):
            return rows, columns
        case (int(rows), int(columns)):
            return rows, columns
    return None
