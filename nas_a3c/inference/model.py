"""Running and timing a model in any runtime, with the card that says how to use it."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nas_a3c.inference.card import ModelCard

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

Classifier = Callable[[np.ndarray], np.ndarray]
"""A function from a batch of raw float32 inputs to the model's outputs."""

FEW = 8
"""The inputs in a batch whose activations cannot be counted, or stay in the processor's cache."""

_INPUT_VALUES, _ACTIVATIONS = 2**19, 2**24
"""The most values that are read at once, and that one batch may make in all layers together."""
_LARGE_WEIGHTS = 5_000_000
_TIMING_SECONDS = 0.1


def block_size(input_shape: tuple[int, ...]) -> int:
    """Return how many inputs to read at once, so that large ones take no more memory."""
    return FEW * max(1, _INPUT_VALUES // math.prod(input_shape) // FEW)


def classify(classifier: Classifier, inputs: np.ndarray, size: int = 0) -> np.ndarray:
    """Return the outputs for one or more inputs of any type, taking `size` of them at a time."""
    size = size or block_size(inputs.shape[1:])
    batches = (inputs[start : start + size] for start in range(0, len(inputs), size))
    return np.concatenate([classifier(np.asarray(batch, np.float32)) for batch in batches])


def keras_classifier(model: "keras.Model") -> Classifier:
    """Run a model on the CPU, in batches that are sized by its activations."""
    from nas_a3c.frameworks import keras

    def activations(operation: Any) -> int:
        if isinstance(operation, keras.Function):
            return sum(map(activations, operation.operations))
        return sum(math.prod(each.shape[1:]) for each in keras.tree.flatten(operation.output))

    is_large = model.count_params() > _LARGE_WEIGHTS
    size = FEW if is_large else max(1, _ACTIVATIONS // activations(model))

    def compiled(batch: np.ndarray) -> np.ndarray:
        return model.predict_on_batch(np.resize(batch, (size, *batch.shape[1:])))[: len(batch)]

    def run(inputs: np.ndarray) -> np.ndarray:
        # A GPU may round products to 10 bits, which would drown the differences between formats.
        with keras.device("cpu:0"):
            if len(inputs) < size:  # Too few to be worth compiling for.
                return keras.ops.convert_to_numpy(model(inputs, training=False))
            return classify(compiled, inputs, size)

    return run


@dataclass(frozen=True)
class Model:
    card: ModelCard
    load: Callable[[], Classifier]
    """Loading takes seconds, so it is left until there is an input."""

    @cached_property
    def classifier(self) -> Classifier:
        return self.load()

    def classify(self, inputs: np.ndarray) -> np.ndarray:
        return classify(self.classifier, inputs)


def latency_ms(run: Callable[[np.ndarray], Any], shape: tuple[int, ...]) -> float:
    """Time one input. The result is the best of a few medians, since noise only adds."""
    batch = np.zeros((1, *shape), np.float32)

    def once() -> float:
        started = time.perf_counter()
        run(batch)
        return time.perf_counter() - started

    once()
    repeats = int(np.clip(_TIMING_SECONDS / once(), 1, 7))
    return 1000 * min(statistics.median(once() for _ in range(repeats)) for _ in range(3))


def keras_latency_ms(model: "keras.Model") -> float:
    return latency_ms(model.predict_on_batch, model.input_shape[1:])
