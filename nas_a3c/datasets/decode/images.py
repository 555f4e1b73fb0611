"""Turning one image file into pixels. Search and `predict` both decode here."""

import hashlib
import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from nas_a3c.datasets.decode.deep_files import DeepImage, deep_decoder, deep_tiff
from nas_a3c.datasets.formats import advice_on
from nas_a3c.datasets.trees import Tree
from nas_a3c.errors import InputError
from nas_a3c.inputs import Range
from nas_a3c.quiet import no_warnings, process_wide

STRETCH = "stretch"
"""The whole picture is scaled to the target's height and width: bilinear, with antialiasing."""

OUT_OF_MEMORY = "too little memory to decode it; scale it down, or allow more memory"
MAX_PIXELS = 150_000_000
PIXELS_AT_ONCE = 50_000_000
"""All threads together may hold this many pixels. A larger image is decoded alone."""

# Pillow can open much else, and runs Ghostscript for some of it.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = (5, 6, 7, 8)


class UnreadableImage(InputError):  # noqa: N818
    """A file is missing, damaged or not an image. `reason` says which, without the path."""

    def __init__(self, path: Path | str, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.reason}."


class _PixelLimit:
    """A semaphore that counts pixels."""

    def __init__(self) -> None:
        self._held = 0
        self._changed = threading.Condition()

    @contextmanager
    def holding(self, pixels: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._held or self._held + pixels <= PIXELS_AT_ONCE)
            self._held += pixels
        try:
            yield
        finally:
            with self._changed:
                self._held -= pixels
                self._changed.notify_all()


_LIMIT = _PixelLimit()


@dataclass(frozen=True)
class Photo:
    """One file of a tree. Every method raises `UnreadableImage` if it is no sound image."""

    tree: Tree
    name: str

    def size(self) -> tuple[int, int]:
        """The upright height and width."""
        with self._opened() as image:
            if _early_orientation(image) in _QUARTER_TURNS:
                return image.width, image.height
            return image.height, image.width

    def digest(self) -> bytes:
        with self._file() as file:
            return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").digest()

    def deep_values(self) -> np.ndarray | None:
        """The file's values as they are stored, or None if they are plain bytes."""
        with self._opened() as image:
            return image.values()[0] if isinstance(image, DeepImage) else None

    def pixels(self, size: tuple[int, int], pixel_range: Range | None) -> np.ndarray:
        """The picture as a viewer shows it on a white page, as uint8 RGB of this size."""
        with self._opened() as image:
            if not isinstance(image, DeepImage):
                # JPEG decodes several times faster if reduced. Twice the target loses nothing.
                image.draft(None, (2 * max(size),) * 2)
            with _LIMIT.holding(image.width * image.height):
                if isinstance(image, DeepImage):
                    flat, orientation = image.flattened(pixel_range), image.orientation
                else:
                    image.load()
                    flat, orientation = image, _orientation(image)
                turn = _TO_UPRIGHT.get(orientation)
                return fit(flat if turn is None else flat.transpose(turn), size)

    @contextmanager
    def _opened(self) -> Iterator[Image.Image | DeepImage]:
        with self._file() as file:
            if not file.read(1):
                raise UnreadableImage(self.tree.path / self.name, "empty file")
            image = deep_tiff(file) or _opened_by_pillow(file)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image

    @contextmanager
    def _file(self) -> Iterator[IO[bytes]]:
        """Open the file. Whatever goes wrong while it is in use becomes `UnreadableImage`."""
        try:
            with self.tree.open(self.name) as file:
                yield file
        except UnreadableImage:
            raise
        except Exception as error:  # Pillow's decoders raise a dozen types on damaged files.
            raise UnreadableImage(self.tree.path / self.name, _reason(self.name, error)) from error


def fit(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """Convert an 8-bit image of any mode to uint8 RGB of this height and width."""
    if image.has_transparency_data:
        page = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(page, image.convert("RGBA"))
    if image.mode not in ("L", "RGB"):  # Those two need no copy at full size.
        image = image.convert("RGB")
    return np.array(image.resize(size[::-1], Image.Resampling.BILINEAR).convert("RGB"))


def with_channels(images: np.ndarray, count: int) -> np.ndarray:
    """Turn grey pictures to RGB, or RGB to grey, if they have another number of channels."""
    if images.shape[-1] == count:
        return images
    if count == 3:
        return images.repeat(3, axis=-1)
    # ITU-R 601 luma in Pillow's fixed point, which leaves grey pixels exactly as they are.
    weights = np.array([19595, 38470, 7471], np.uint32)
    return ((images @ weights + 0x8000) >> 16).astype(np.uint8)[..., np.newaxis]


@process_wide
def quiet_pillow() -> Iterator[None]:
    """Silence the decoders' warnings of odd metadata and large photos, which harm no pixels."""
    # Python prints a record only if no handler takes it.
    handler, loggers = logging.NullHandler(), map(logging.getLogger, ("tifffile", "imagecodecs"))
    with no_warnings(), ExitStack() as stack:
        for logger in loggers:
            logger.addHandler(handler)
            stack.callback(logger.removeHandler, handler)
        yield


def _opened_by_pillow(file: IO[bytes]) -> Image.Image | DeepImage:
    # Given a path, Pillow maps an uncompressed TIFF, and scrambles one that lies sideways.
    image = Image.open(file, formats=_FORMATS)
    if decode := deep_decoder(image, file):
        return DeepImage(image.height, image.width, _early_orientation(image), decode)
    return image


def _early_orientation(image: Image.Image | DeepImage) -> int:
    """The orientation as far as it is known without decoding. Pillow turns a TIFF's size itself."""
    if isinstance(image, DeepImage):
        return image.orientation
    return _orientation(image) if "exif" in image.info and image.format != "TIFF" else 1


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged metadata is no reason to lose sound pixels.
        return 1


def _reason(name: str, error: Exception) -> str:
    match error:
        case MemoryError():
            return OUT_OF_MEMORY
        case FileNotFoundError():
            return "no such file"
        case Image.DecompressionBombError():
            return f"over the limit of {MAX_PIXELS:,} pixels; scale it down"
        case UnidentifiedImageError():
            usual = "not a JPEG, PNG, BMP, GIF, TIFF, WebP or PPM image; convert it to one"
            return advice_on(name) or usual
        case InputError():
            return str(error)
        case OSError(strerror=str(reason)):
            return reason.lower()
        case _:
            return f"damaged or truncated ({error})"
