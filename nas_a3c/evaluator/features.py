"""The output of layers that do not learn: frozen ones, kept for their children, and backbones."""

import hashlib
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from nas_a3c.datasets import Dataset
from nas_a3c.evaluator import backend, winograd
from nas_a3c.evaluator.augmentation import Augmentation
from nas_a3c.evaluator.builder import Weights, assemble, section_of, with_published
from nas_a3c.evaluator.camera import Camera, retaken
from nas_a3c.evaluator.examples import Examples
from nas_a3c.evaluator.jobs import Embed, Embedded
from nas_a3c.frameworks import keras
from nas_a3c.layers.blocks import Section
from nas_a3c.space.design import Design

CHUNK_VALUES = 2**19
"""A pass over this many input values hides Python's overhead, and stays in the cache."""
GPU_CHUNK_VALUES, GPU_CHUNK = 2**21, 1024

Kept = TypeVar("Kept")


def in_chunks(
    function: Callable[[np.ndarray], np.ndarray],
    inputs: np.ndarray,
    tick: Callable[[], None],
    most: int | None = None,
) -> np.ndarray:
    """Apply the function to chunks of one shape, so that it is compiled only once.

    On a GPU that shape is the same for any number of inputs, and too few are repeated to fill it.
    """
    size = max(16, (GPU_CHUNK_VALUES if backend.gpu_name() else CHUNK_VALUES) // inputs[0].size)
    size = min(size, most or size)
    if not backend.gpu_name():
        size = math.ceil(len(inputs) / math.ceil(len(inputs) / size))
    elif len(inputs) < (size := min(size, GPU_CHUNK)):
        return function(np.resize(inputs, (size, *inputs.shape[1:])))[: len(inputs)]
    first = function(inputs[:size])
    outputs = np.empty((len(inputs), *first.shape[1:]), first.dtype)
    outputs[:size] = first
    for start in range(size, len(inputs), size):
        tick()
        chunk = slice(start, start + size) if start + size < len(inputs) else slice(-size, None)
        outputs[chunk] = function(inputs[chunk])
    return outputs


class ArrayCache:
    """A cache in memory that drops the least recently used first. A miss only costs time."""

    def __init__(self, cap_bytes: int) -> None:
        self._cap, self.bytes = cap_bytes, 0
        self._entries: OrderedDict[Any, tuple[Any, int]] = OrderedDict()

    def get(self, key: Any, compute: Callable[[], Kept]) -> Kept:
        """Look the key up, or compute its value, which must have `nbytes`."""
        if key in self._entries:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        found: Any = compute()
        self._entries[key] = found, found.nbytes
        self.bytes += found.nbytes
        while self.bytes > self._cap:
            self.bytes -= self._entries.popitem(last=False)[1][1]
        return found

    def clear(self) -> None:
        self._entries, self.bytes = OrderedDict(), 0


def frozen_output(
    cache: ArrayCache,
    sections: Sequence[Section],
    weights: Weights,
    images: np.ndarray,
    split: str,
    tick: Callable[[], None],
) -> np.ndarray:
    """Apply the sections to the images, starting from the deepest output at hand."""
    if not sections:
        return images

    def compute() -> np.ndarray:
        inputs = frozen_output(cache, sections[:-1], weights, images, split, tick)
        return _apply(sections[-1], weights, inputs, tick)

    return cache.get(_key(sections, weights, f"{split} {len(images)}"), compute)


def _key(sections: Sequence[Section], weights: Weights, source: str) -> str:
    digest = hashlib.sha256(source.encode())
    for section in sections:
        digest.update(repr(section).encode())
        for name in sorted(name for name in weights if section_of(name) == section.name):
            digest.update(weights[name].tobytes())
    return digest.hexdigest()


def _apply(
    section: Section, weights: Weights, inputs: np.ndarray, tick: Callable[[], None]
) -> np.ndarray:
    built = assemble([section], inputs.shape[1:])
    built.load(weights)
    model = winograd.sped_up(built.model)

    @backend.compiled
    def forward(chunk: np.ndarray) -> backend.Tensor:
        outputs = model(keras.ops.cast(chunk, "float32"), training=False)
        return keras.ops.cast(outputs, "float16")

    return in_chunks(lambda chunk: keras.ops.convert_to_numpy(forward(chunk)), inputs, tick)


def batch_size() -> int:
    """Return a backbone's batch size. On a CPU, only a few images' maps stay in the cache."""
    return 64 if backend.gpu_name() else 8


class Embedder:
    """An embedder computes backbones' features, and keeps the latest backbone traced."""

    def __init__(self, dataset: Dataset, tick: Callable[[], None]) -> None:
        self._examples, self._tick = Examples.of(dataset), tick
        self._design: Design | None = None

    def embed(self, job: Embed) -> Embedded:
        size = batch_size()
        batch = np.zeros((size, *job.network.task.inputs.grid), np.uint8)
        if job.network.design != self._design:
            model = winograd.sped_up(with_published(job.network, job.published).model)
            self._forward = backend.compiled(
                lambda images: keras.ops.cast(model(keras.ops.cast(images, "float32")), "float32")
            )
            self._forward(batch)
            self._design = job.network.design
        camera = Augmentation.of(job.network.design.augment).camera
        started, features = time.perf_counter(), []
        for start in range(job.start, job.stop, size):
            images = _varied(self._examples[start : min(job.stop, start + size)], camera)
            batch[: len(images)] = images
            features.append(keras.ops.convert_to_numpy(self._forward(batch))[: len(images)])
            self._tick()
        seconds = (time.perf_counter() - started) / (size * len(features))
        return Embedded(np.concatenate(features), seconds)


def _varied(examples: Examples, camera: Camera) -> np.ndarray:
    """Return the images, with a camera's changes to half of the training split's.

    A solved head sees each image once, so an image is changed in the same way every time.
    """
    images = examples.images
    for place in np.flatnonzero(examples.is_training) if camera else ():
        rng = np.random.default_rng(~examples.rows[place])
        if rng.random() < 0.5:
            changes = camera.draw(1, images.shape[1:], rng)
            images[place] = retaken(images[place, np.newaxis], *changes)[0].round()
    return images
