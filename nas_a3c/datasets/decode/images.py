"""Turning image files into pixels. Search and `predict` both decode here."""

import hashlib
import logging
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from io import BufferedIOBase
from pathlib import Path
from typing import IO, TypeVar, cast

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from nas_a3c.datasets.decode import depth, scale
from nas_a3c.datasets.decode.depth import DeepImage
from nas_a3c.datasets.formats import advice_on
from nas_a3c.datasets.listing import Block, Size, as_number, block_length
from nas_a3c.datasets.settings import MIN_SIDE
from nas_a3c.datasets.trees import Tree
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec, Range
from nas_a3c.quiet import no_warnings, process_wide

STRETCH = "stretch"
"""The whole picture is scaled to the target's height and width: bilinear, with antialiasing."""
SMOOTHLY = Image.Resampling.BILINEAR

OUT_OF_MEMORY = "too little memory to decode it; scale it down, or allow more memory"
MAX_PIXELS = 150_000_000
PIXELS_AT_ONCE = 50_000_000
"""All threads together may hold this many pixels. A larger image is decoded alone."""

# Pillow can open much else, and runs Ghostscript for some of it.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_QUARTER_TURNS = (5, 6, 7, 8)
_SURVEYED = 200
_LONGEST_BLOCK = 32
"""Short blocks keep the progress bar moving when large photos are decoded to a small size."""
_MOST_THREADS = 8
"""More threads would mostly wait for the interpreter's lock."""

Fact = TypeVar("Fact")


class UnreadableImage(InputError):  # noqa: N818
    """A file is missing, damaged or not an image. `reason` says which, without the path."""

    def __init__(self, path: Path | str, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.reason}."


class _PixelSemaphore:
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


_LIMIT = _PixelSemaphore()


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
            return image.colour_and_alpha()[0] if isinstance(image, DeepImage) else None

    def pixels(
        self,
        size: tuple[int, int],
        pixel_range: Range | None,
        resampling: Image.Resampling = SMOOTHLY,
    ) -> np.ndarray:
        """The picture as a viewer shows it on a white page, as uint8 RGB of this size."""
        with self._opened() as image:
            if not isinstance(image, DeepImage) and resampling == SMOOTHLY:
                # JPEG decodes several times faster if reduced. Twice the target loses nothing.
                image.draft(None, (2 * max(size),) * 2)
            with _LIMIT.holding(image.width * image.height):
                flat = image.flattened(pixel_range) if isinstance(image, DeepImage) else image
                _turn_upright(flat)
                return fit(flat, size, resampling)

    @contextmanager
    def _opened(self) -> Iterator[Image.Image | DeepImage]:
        with self._file() as file:
            if not file.read(1):
                raise UnreadableImage(self.tree.path / self.name, "empty file")
            image = depth.deep_tiff(file) or _opened_by_pillow(file)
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


def fit(
    image: Image.Image, size: tuple[int, int], resampling: Image.Resampling = SMOOTHLY
) -> np.ndarray:
    """Convert an 8-bit image of any mode to uint8 RGB of this height and width."""
    if image.has_transparency_data:
        page = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(page, image.convert("RGBA"))
    if image.mode not in ("L", "RGB"):  # Those two need no copy at full size.
        image = image.convert("RGB")
    return np.array(image.resize(size[::-1], resampling).convert("RGB"))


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
    if decode := depth.deep_decoder(image, file):
        return DeepImage(image.height, image.width, _early_orientation(image), decode)
    return image


def _turn_upright(image: Image.Image) -> None:
    image.load()
    try:
        ImageOps.exif_transpose(image, in_place=True)
    except MemoryError:
        raise
    except Exception:  # Damaged metadata is no reason to lose sound pixels.
        pass


def _early_orientation(image: Image.Image | DeepImage) -> int:
    """The orientation as far as it is known without decoding. Pillow turns a TIFF's size itself."""
    if isinstance(image, DeepImage):
        return image.orientation
    if "exif" in image.info and image.format != "TIFF":
        with suppress(Exception):
            return int(image.getexif()[ExifTags.Base.Orientation])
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


@dataclass(frozen=True)
class FilePixels:
    tree: Tree
    names: Sequence[str]
    channels: None = None
    values: None = None
    resampling: Image.Resampling = SMOOTHLY

    def stamp(self) -> str:
        return self.tree.stamp(self.names)

    def typical_size(self, among: np.ndarray) -> Size:
        """The size with the median area and the median aspect ratio of a sample."""
        sizes = self._survey(among, Photo.size) or [(MIN_SIDE, MIN_SIDE)]
        heights, widths = np.transpose(sizes)
        area, ratio = np.median(heights * widths), np.median(heights / widths)
        # A mix of upright and sideways photos distorts least as squares.
        if min(np.mean(heights > widths), np.mean(heights < widths)) > 1 / 3:
            ratio = 1
        return round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))

    def pixel_range(self, among: np.ndarray) -> Range | None:
        samples = self._survey(among, _deep_sample)
        # Floats and integers have no scale in common.
        if len({sample.dtype.kind == "f" for sample in samples}) != 1:
            return None
        return depth.measured_range(np.concatenate(samples))

    def blocks(self, size: Size, pixel_range: Range | None) -> Iterator[Block]:
        """Threads suffice, because Pillow decodes and resizes outside the interpreter's lock."""
        from joblib import cpu_count  # Unlike os.cpu_count, it heeds a container's limit.

        length = min(_LONGEST_BLOCK, block_length(3 * math.prod(size)))
        pool = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
        try:
            for start in range(0, len(self.names), length):
                photos = [Photo(self.tree, name) for name in self.names[start : start + length]]
                with quiet_pillow():
                    block = _decode(photos, size, pixel_range, self.resampling, pool)
                yield block
        finally:
            pool.shutdown(cancel_futures=True)  # Ctrl-C need not wait for the rest of a block.

    def check_scale(self, among: np.ndarray, inputs: InputSpec, title: str) -> None:
        """Apply `scale.check` to the files of more than 8 bits, which have a scale of their own."""
        samples = self._survey(among[scale.picks(len(among))], _deep_sample)
        scale.check([each for each in samples if each.dtype.kind == "f"], inputs, title)
        if inputs.pixel_range in (None, (0, 1)):
            inputs = replace(inputs, pixel_range=(0, 65535))
        scale.check([each for each in samples if each.dtype.kind != "f"], inputs, title)

    def _survey(self, among: np.ndarray, ask: Callable[[Photo], Fact | None]) -> list[Fact]:
        facts = []
        for index in among[:: math.ceil(len(among) / _SURVEYED) or 1]:
            with suppress(UnreadableImage), quiet_pillow():  # Decoding reports it.
                facts.append(ask(Photo(self.tree, self.names[index])))
        return [fact for fact in facts if fact is not None]


def _deep_sample(photo: Photo) -> np.ndarray | None:
    values = photo.deep_values()
    return None if values is None else depth.sample_of(values)


def _decode(
    photos: list[Photo],
    size: Size,
    pixel_range: Range | None,
    resampling: Image.Resampling,
    pool: ThreadPoolExecutor,
) -> Block:
    def read(photo: Photo) -> tuple[np.ndarray, int]:
        return photo.pixels(size, pixel_range, resampling), as_number(photo.digest())

    images = np.zeros((len(photos), *size, 3), np.uint8)
    origins = np.zeros(len(photos), np.uint64)
    unreadable = []
    for place, job in enumerate([pool.submit(read, photo) for photo in photos]):
        try:
            images[place], origins[place] = job.result()
        except UnreadableImage as error:
            unreadable.append((place, error.reason))
    return Block(images, origins, tuple(unreadable))
