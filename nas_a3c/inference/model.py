"""A model in any runtime, with the card that says how to use it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nas_a3c.inference.card import ModelCard

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

Classifier = Callable[[np.ndarray], np.ndarray]
"""A batch of raw float32 inputs in, probabilities out."""

_VALUES_PER_BATCH = 2**19
_LARGE_WEIGHTS, _FEW = 5_000_000, 8
"""A large model is worth compiling, for a batch whose maps stay in the processor's cache."""


def batch_size(input_shape: tuple[int, ...]) -> int:
    """Counted in values, so that large inputs need no more memory than small ones."""
    return _FEW * max(1, _VALUES_PER_BATCH // math.prod(input_shape) // _FEW)


def classify(classifier: Classifier, images: np.ndarray) -> np.ndarray:
    """The probabilities for any number of images but none."""
    size = batch_size(images.shape[1:])
    batches = (images[start : start + size] for start in range(0, len(images), size))
    return np.concatenate([classifier(np.asarray(batch, np.float32)) for batch in batches])


def keras_classifier(model: "keras.Model") -> Classifier:
    from nas_a3c.frameworks import keras

    is_large = model.count_params() > _LARGE_WEIGHTS

    def run(pixels: np.ndarray) -> np.ndarray:
        # A GPU may round products to 10 bits, which would drown the differences between formats.
        with keras.device("cpu:0"):
            if is_large and len(pixels) >= _FEW:
                padded = np.resize(pixels, (-(-len(pixels) // _FEW), _FEW, *pixels.shape[1:]))
                return np.concatenate(list(map(model.predict_on_batch, padded)))[: len(pixels)]
            return keras.ops.convert_to_numpy(model(pixels, training=False))

    return run


@dataclass(frozen=True)
class Model:
    card: ModelCard
    load: Callable[[], Classifier]
    """Takes seconds, so it is left until there is an input."""

    @cached_property
    def classifier(self) -> Classifier:
        return self.load()

    def classify(self, inputs: np.ndarray) -> np.ndarray:
        return classify(self.classifier, inputs)
