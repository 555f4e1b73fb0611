"""Finding image files and turning one into pixels. Search and `predict` both decode here."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from nas_a3c.errors import InputError

STRETCH = "stretch"
"""The whole picture scaled to the target's height and width: bilinear, with antialiasing."""

MAX_PIXELS = 150_000_000

# Pillow can open much else, and runs Ghostscript for some of it.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_READABLE = ".jpg .jpeg .jpe .jfif .png .bmp .gif .tif .tiff .webp .ppm .pgm .pbm"
# Listed although they cannot be read, so that a phone's photos are named rather than overlooked.
_UNREADABLE = ".heic .heif .avif"
SUFFIXES = tuple(f"{_READABLE} {_UNREADABLE}".split())

_JUNK = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
_QUARTER_TURNS = (5, 6, 7, 8)


class UnreadableImage(InputError):  # noqa: N818
    """A file is missing, damaged or not an image. `reason` says which, without the path."""

    def __init__(self, path: Path | str, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.reason}."


def read_image(path: Path | str, input_shape: tuple[int, ...], resize: str = STRETCH) -> np.ndarray:
    """The picture as a viewer shows it on a white page, as uint8 pixels of `input_shape`."""
    if resize != STRETCH:
        raise InputError(f"This version cannot resize images by '{resize}'. Upgrade nas-a3c.")
    height, width, channels = input_shape
    with _opened(path) as image:
        # JPEG decodes several times faster at a reduced scale. Twice the target loses no detail.
        image.draft(None, (2 * max(height, width),) * 2)
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        pixels = fit(image, (height, width))
    return to_grey(pixels) if channels == 1 else pixels


def image_size(path: Path | str) -> tuple[int, int]:
    """The upright height and width."""
    with _opened(path) as image:
        # Pillow itself turns a TIFF's size. Asking a PNG for late EXIF data would decode it.
        has_exif = "exif" in image.info and image.format != "TIFF"
        if has_exif and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
            return image.width, image.height
        return image.height, image.width


def fit(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """An image of any mode as uint8 RGB of this height and width."""
    image = _eight_bit(image)
    if image.has_transparency_data:
        page = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(page, image.convert("RGBA"))
    return np.array(image.convert("RGB").resize(size[::-1], Image.Resampling.BILINEAR))


def to_grey(rgb: np.ndarray) -> np.ndarray:
    """ITU-R 601 luma in Pillow's fixed point, which leaves grey pixels exactly as they are."""
    weights = np.array([19595, 38470, 7471], np.uint32)
    return ((rgb @ weights + 0x8000) >> 16).astype(np.uint8)[..., np.newaxis]


def find_images(folder: Path | str) -> list[Path]:
    """Every image file at any depth, sorted, without hidden files and system litter."""
    return [Path(folder, name) for name in find_files(Path(folder)) if is_image_name(name)]


def find_files(folder: Path) -> list[str]:
    """Sorted relative paths, with forward slashes, of all files that are not junk."""
    try:
        return sorted(_walk(folder, "", frozenset()))
    except OSError as error:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}.") from error


def is_image_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def is_junk(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _JUNK


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
    """Follows links, since splits are often made of them, but not round a loop."""
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_junk(entry.name):
                continue
            if entry.is_dir():
                yield from _walk(Path(entry), f"{prefix}{entry.name}/", above | {real})
            else:
                yield prefix + entry.name


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep grey images, which Pillow's own conversion would clip."""
    if image.mode[0] not in "IF":
        return image
    values = np.asarray(image)
    if not np.isfinite(values).all():
        raise ValueError("it has NaN or infinite pixels")
    floating = image.mode == "F"
    white = 65535 if not floating else 1 if values.max() < 2 else 255
    scaled = np.rint(values.astype(np.float32) * (255 / white)).clip(0, 255).astype(np.uint8)
    if "transparency" in image.info:
        scaled[values == image.info["transparency"]] = 255
    return Image.fromarray(scaled)


@contextmanager
def _opened(path: Path | str) -> Iterator[Image.Image]:
    """Open an image, and turn whatever goes wrong while it is in use into `UnreadableImage`."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise a dozen types on damaged files.
        raise UnreadableImage(path, _reason(Path(path), error)) from error


def _reason(path: Path, error: Exception) -> str:
    match error:
        case FileNotFoundError():
            return "no such file"
        case Image.DecompressionBombError():
            return f"over the limit of {MAX_PIXELS:,} pixels; scale it down"
        case UnidentifiedImageError() if path.stat().st_size == 0:
            return "empty file"
        case UnidentifiedImageError():
            return "not a JPEG, PNG, BMP, GIF, TIFF, WebP or PPM image; convert it to one"
        case OSError(strerror=str(reason)):
            return reason.lower()
        case _:
            return f"damaged or truncated ({error})"
