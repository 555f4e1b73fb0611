"""Images that are files: surveying a sample of them, and decoding them in parallel."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from nas_a3c.datasets.decode import scale
from nas_a3c.datasets.decode.depth import measured_range, sample_of
from nas_a3c.datasets.decode.images import Photo, UnreadableImage, quiet_pillow
from nas_a3c.datasets.listing import Block, Size, as_number, block_length
from nas_a3c.datasets.settings import MIN_SIDE
from nas_a3c.datasets.trees import Tree
from nas_a3c.inputs import InputSpec, Range

_SURVEYED = 200
_LONGEST_BLOCK = 32
"""Short blocks keep the progress bar moving when large photos are decoded to a small size."""
_MOST_THREADS = 8
"""More threads would mostly wait for the interpreter's lock."""

Fact = TypeVar("Fact")


@dataclass(frozen=True)
class FilePixels:
    tree: Tree
    names: Sequence[str]
    channels: None = None
    values: None = None

    def stamp(self) -> str:
        return self.tree.stamp(self.names)

    def typical_size(self, among: np.ndarray) -> Size:
        """The size with the median area and the median aspect ratio of a sample."""
        heights, widths = np.array(
            self._survey(_spread(among), Photo.size) or [(MIN_SIDE, MIN_SIDE)]
        ).T
        area, ratio = np.median(heights * widths), np.median(heights / widths)
        # A mix of upright and sideways photos distorts least as squares.
        if min(np.mean(heights > widths), np.mean(heights < widths)) > 1 / 3:
            ratio = 1
        return round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))

    def pixel_range(self, among: np.ndarray) -> Range | None:
        samples = self._survey(_spread(among), _deep_sample)
        # Floats and integers have no scale in common.
        if len({sample.dtype.kind == "f" for sample in samples}) != 1:
            return None
        return measured_range(np.concatenate(samples))

    def blocks(self, size: Size, pixel_range: Range | None) -> Iterator[Block]:
        """Threads suffice, because Pillow decodes and resizes outside the interpreter's lock."""
        from joblib import cpu_count  # Unlike os.cpu_count, it heeds a container's limit.

        length = min(_LONGEST_BLOCK, block_length(3 * math.prod(size)))
        pool = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
        try:
            for start in range(0, len(self.names), length):
                photos = [Photo(self.tree, name) for name in self.names[start : start + length]]
                with quiet_pillow():
                    block = _decode(photos, size, pixel_range, pool)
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
        for index in among:
            with suppress(UnreadableImage), quiet_pillow():  # Decoding reports it.
                facts.append(ask(Photo(self.tree, self.names[index])))
        return [fact for fact in facts if fact is not None]


def _spread(among: np.ndarray) -> np.ndarray:
    return among[:: math.ceil(len(among) / _SURVEYED)]


def _deep_sample(photo: Photo) -> np.ndarray | None:
    values = photo.deep_values()
    return None if values is None else sample_of(values)


def _decode(
    photos: list[Photo], size: Size, pixel_range: Range | None, pool: ThreadPoolExecutor
) -> Block:
    def read(photo: Photo) -> tuple[np.ndarray, int]:
        return photo.pixels(size, pixel_range), as_number(photo.digest())

    images = np.zeros((len(photos), *size, 3), np.uint8)
    origins = np.zeros(len(photos), np.uint64)
    unreadable = []
    for place, job in enumerate([pool.submit(read, photo) for photo in photos]):
        try:
            images[place], origins[place] = job.result()
        except UnreadableImage as error:
            unreadable.append((place, error.reason))
    return Block(images, origins, tuple(unreadable))
