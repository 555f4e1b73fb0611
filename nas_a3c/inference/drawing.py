"""Any input as a small picture, with or without a heat map on it."""

import io

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from nas_a3c.inputs import InputSpec

FRAME = 256
MOST_LINES = 12
"""A sequence with more channels is drawn as a map."""
SOFTWARE = "nas-a3c"
"""The mark in each picture's metadata that tells it from a user's own."""
RED = (255, 60, 0)
INK = (28, 36, 48)


def draw(
    grid: np.ndarray, inputs: InputSpec, side: int, heat_map: np.ndarray | None = None
) -> bytes:
    """Draw a PNG whose longer side is `side`. `heat_map` is from 0 to 1 for each row and column."""
    is_picture, is_sequence = inputs.is_picture, grid.shape[1] == 1
    if is_picture:
        image = _resized((grid[..., 0] if grid.shape[2] == 1 else grid).astype(np.uint8), side)
    elif inputs.is_sound and len(grid) >= 2 * FRAME:
        image = _spectrogram(grid[:, 0].mean(axis=1)).resize(
            (side, side), Image.Resampling.BILINEAR
        )
    elif is_sequence and grid.shape[2] <= MOST_LINES:
        image = _lines(grid[:, 0].T, side)
    else:
        plane = grid[:, 0].T if is_sequence else np.hstack(list(np.moveaxis(grid, 2, 0)))
        image = Image.fromarray(np.uint8(255 * stretched(plane)))
        image = image.resize((side, side), Image.Resampling.NEAREST)
    if heat_map is not None:
        tiles = 1 if is_picture else grid.shape[2]
        cover = Image.fromarray(
            np.uint8(180 * (heat_map.T if is_sequence else np.tile(heat_map, tiles)))
        )
        cover = cover.resize(image.size, Image.Resampling.BILINEAR)
        grey = image.convert("L").convert("RGB")  # or a red object would pass for evidence
        image = Image.composite(Image.new("RGB", image.size, RED), grey, cover)
    buffer, notes = io.BytesIO(), PngInfo()
    notes.add_text("Software", SOFTWARE)
    image.save(buffer, "PNG", pnginfo=notes)
    return buffer.getvalue()


def _resized(pixels: np.ndarray, side: int) -> Image.Image:
    image = Image.fromarray(pixels)
    width, height = (max(1, round(each * side / max(image.size))) for each in image.size)
    method = Image.Resampling.NEAREST if side > 4 * max(image.size) else Image.Resampling.LANCZOS
    return image.resize((width, height), method)


def _spectrogram(samples: np.ndarray) -> Image.Image:
    """Draw loud as dark, over 70 dB. Time runs to the right, and frequency upwards."""
    frames = sliding_window_view(samples, FRAME)[:: max(FRAME // 4, len(samples) // 512)]
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(FRAME))))
    levels = np.log10(power + 1e-7 * power.max() + 1e-30)
    return Image.fromarray(np.uint8(255 - 255 * stretched(levels.T[::-1])))


def playable(grid: np.ndarray, inputs: InputSpec) -> bytes | None:
    """Return up to five seconds of a sound, as a WAV file of one channel at a good loudness."""
    if not (inputs.is_sound and inputs.rate):
        return None
    import soundfile

    samples, buffer = grid[: round(5 * inputs.rate), 0].mean(axis=1), io.BytesIO()
    loud = 0.7 * samples / (np.abs(samples).max() or 1)
    soundfile.write(buffer, loud, round(inputs.rate), format="WAV")
    return buffer.getvalue()


def _lines(channels: np.ndarray, side: int) -> Image.Image:
    """Draw one lane for each channel, with time running to the right."""
    image, lane = Image.new("RGB", (side, side), "white"), side / len(channels)
    across = np.linspace(0, side - 1, channels.shape[1])
    for number, values in enumerate(channels):
        down = lane * (number + 0.9 - 0.8 * stretched(values))
        ImageDraw.Draw(image).line(np.column_stack([across, down]).ravel().tolist(), INK)
    return image


def stretched(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / (float(np.ptp(values)) or 1.0)
