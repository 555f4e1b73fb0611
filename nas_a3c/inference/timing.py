"""How long a model takes for one input."""

import statistics
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

MOST_SECONDS = 0.1
"""For each of a few rounds of timing."""


def latency_ms(run: Callable[[np.ndarray], Any], shape: tuple[int, ...]) -> float:
    """The best of a few medians, since noise only adds."""
    batch = np.zeros((1, *shape), np.float32)

    def once() -> float:
        started = time.perf_counter()
        run(batch)
        return time.perf_counter() - started

    once()
    repeats = int(np.clip(MOST_SECONDS / once(), 1, 7))
    return 1000 * min(statistics.median(once() for _ in range(repeats)) for _ in range(3))


def keras_latency_ms(model: "keras.Model") -> float:
    return latency_ms(model.predict_on_batch, model.input_shape[1:])
