"""Image files whose values are not plain bytes. Pillow cuts many short, or misreads them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, BinaryIO, cast

import imagecodecs
import netpbmfile
import numpy as np
import tifffile
from PIL import Image
from PIL.ImageFile import ImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from nas_a3c.datasets.decode.depth import eight_bit
from nas_a3c.errors import InputError
from nas_a3c.inputs import Range

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_COLOURS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}


@dataclass(frozen=True)
class DeepImage:
    """An image of more than 8 bits a channel. Its size is as stored, before it is turned."""

    height: int
    width: int
    orientation: int
    decode: Callable[[], np.ndarray]
    """This returns grey or RGB bands, which an alpha band may follow."""

    def values(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Decode the grey or RGB values, and the alpha channel if there is one."""
        bands = np.atleast_3d(self.decode())
        if not np.isfinite(bands).all():
            raise ValueError("it has NaN or infinite pixels")
        colour = bands[..., 0] if bands.shape[2] < 3 else bands[..., :3]
        return colour, None if bands.shape[2] % 2 else bands[..., -1]

    def flattened(self, pixel_range: Range | None) -> Image.Image:
        """Convert to 8 bits a channel. With no range, the values' type decides the scale."""
        colour, alpha = self.values()
        # A range of floats says nothing of integers.
        if pixel_range is None or (pixel_range == (0, 1) and colour.dtype.kind != "f"):
            pixel_range = _range_by_type(colour)
        flat = Image.fromarray(eight_bit(colour, pixel_range))
        if alpha is not None:
            flat.putalpha(Image.fromarray(eight_bit(alpha, _range_by_type(alpha))))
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
