"""Pixels of more than 8 bits: reading files that Pillow misreads, and keeping the contrast."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, BinaryIO, cast

import imagecodecs
import netpbmfile
import numpy as np
import tifffile
from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from nas_a3c.errors import InputError
from nas_a3c.inputs import Range

_TAIL = 0.0005
"""The share of values at either end that may be hot or dead pixels."""
_KEPT = 10_000
_MANY_LEVELS, _MOST_MARKERS = 32, 2
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_COLOURS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}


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


@dataclass(frozen=True)
class DeepImage:
    """An image of more than 8 bits a channel. Its size is as stored, before it is turned."""

    height: int
    width: int
    orientation: int
    decode: Callable[[], np.ndarray]
    """This returns grey or RGB bands, which an alpha band may follow."""

    def colour_and_alpha(self) -> tuple[np.ndarray, np.ndarray | None]:
        bands = np.atleast_3d(self.decode())
        if not np.isfinite(bands).all():
            raise ValueError("it has NaN or infinite pixels")
        colour = bands[..., 0] if bands.shape[2] < 3 else bands[..., :3]
        return colour, None if bands.shape[2] % 2 else bands[..., -1]

    def flattened(self, pixel_range: Range | None) -> Image.Image:
        """Convert to 8 bits a channel. With no range, the values' type decides the scale."""
        colour, alpha = self.colour_and_alpha()
        # A range of floats says nothing of integers.
        if pixel_range is None or (pixel_range == (0, 1) and colour.dtype.kind != "f"):
            pixel_range = _range_by_type(colour)
        flat = Image.fromarray(eight_bit(colour, pixel_range))
        if alpha is not None:
            flat.putalpha(Image.fromarray(eight_bit(alpha, _range_by_type(alpha))))
        flat.getexif()[ExifTags.Base.Orientation] = self.orientation
        return flat


def deep_tiff(file: IO[bytes]) -> DeepImage | None:
    file.seek(0)
    if file.read(4) not in _TIFF_SIGNATURES:
        return None
    page = tifffile.TiffFile(file, offset=0).pages.first
    if page.dtype in (bool, np.uint8) or page.photometric not in _COLOURS:
        return None
    orientation = page.tags.valueof("Orientation", 1)
    return DeepImage(page.imagelength, page.imagewidth, orientation, lambda: _tiff_bands(page))


def deep_decoder(image: ImageFile, file: IO[bytes]) -> Callable[[], np.ndarray] | None:
    """Return a decoder if a file that Pillow has opened, and not yet loaded, is a deep one."""

    def png() -> np.ndarray:
        file.seek(0)
        return imagecodecs.png_decode(file.read())

    def ppm() -> np.ndarray:
        stored = netpbmfile.NetpbmFile(cast(BinaryIO, file))
        first = stored.asarray().reshape(-1, image.height, image.width, 3)[0]
        return np.rint(first * (65535 / stored.maxval)).astype(np.uint16)  # as Pillow does for grey

    match image.format, image.tile[0][3] if image.tile else None:
        case "PNG", str(layout) if ";16" in layout:
            return png
        case "PPM", ("RGB", brightest) if brightest > 255:
            return ppm
    return (lambda: np.asarray(image)) if image.mode[0] in "IF" else None


def _tiff_bands(page: tifffile.TiffPage) -> np.ndarray:
    # tifffile fills what a file lacks with zeros.
    ends = np.add(page.dataoffsets, page.databytecounts)
    if len(ends) < np.prod(page.chunked) or ends.max() > page.parent.filehandle.size:
        raise EOFError("the file ends before its pixels do")
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    bands = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    count = _COLOURS[page.photometric]
    colour, alpha = bands[..., :count], bands[..., count : count + 1]
    full = _range_by_type(bands)[1]
    if page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE:
        colour = full - colour if bands.dtype.kind == "f" else ~colour
    if page.photometric == PHOTOMETRIC.SEPARATED:
        colour = (full - colour[..., :3]) * (1 - colour[..., 3:] / full)
    if page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
        colour = np.minimum(colour / np.maximum(alpha / full, 1e-6), full)
    if page.extrasamples[:1] == (EXTRASAMPLE.UNSPECIFIED,):
        # Of compressed planes Pillow shows the first, and models have been trained on that.
        shows_first = (
            page.planarconfig == PLANARCONFIG.SEPARATE and page.compression != COMPRESSION.NONE
        )
        if count == 1 and not shows_first:
            raise InputError(f"{bands.shape[2]} bands, neither grey nor RGB; save them in an .npz")
        alpha = alpha[..., :0]
    return np.dstack([colour.astype(bands.dtype, copy=False), alpha])


def _range_by_type(values: np.ndarray) -> Range:
    if values.dtype.kind == "f":
        return 0.0, 1.0 if values.max() < 2 else 255.0
    return (-128.0, 127.0) if values.dtype == np.int8 else (0.0, 65535.0)
