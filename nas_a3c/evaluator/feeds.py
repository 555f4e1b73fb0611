"""Getting batches to the training step: from the host one by one, or many at once on a GPU."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nas_a3c.evaluator.backend import Tensor
from nas_a3c.evaluator.batches import Batch
from nas_a3c.evaluator.hardware import RESIDENT_BYTES
from nas_a3c.evaluator.step import CompiledModel, State
from nas_a3c.frameworks import keras
from nas_a3c.targets.target import Encoding

STEPS_PER_CALL = 16
"""A call costs a GPU milliseconds however little it does, and so does reading its loss back."""


def resident(inputs: np.ndarray) -> Tensor | None:
    """Copy inputs to the GPU if they fit. Bytes become float16, which TensorFlow can gather."""
    kind = np.dtype(np.float16 if inputs.dtype == np.uint8 else inputs.dtype)
    if inputs.size * kind.itemsize > int(os.environ.get("NAS_A3C_RESIDENT_BYTES", RESIDENT_BYTES)):
        return None
    return keras.ops.convert_to_tensor(np.asarray(inputs, kind))


@dataclass
class HostFeed:
    compiled: CompiledModel
    data: Any
    stream: Iterator[Batch]
    encoding: Encoding
    most: int

    def run(self, state: State, rates: Sequence[float]) -> float:
        """Take one step at each learning rate, and return the mean loss."""
        losses = [
            self.compiled.step(state, batch.inputs(self.data), batch.targets(self.encoding), rate)
            for rate, batch in zip(rates, self.stream, strict=False)
        ]
        return float(sum(losses[1:], losses[0])) / len(losses)


class DeviceFeed(HostFeed):
    """A feed for data on the GPU. The host sends only which inputs to take, and their changes."""

    _ready: list[np.ndarray] | None = None

    def run(self, state: State, rates: Sequence[float]) -> float:
        padded = np.pad(np.array(rates), (0, self.most - len(rates)))
        batches = self._ready or self._next()
        loss = self.compiled.steps(state, self.data, batches, padded, len(rates))
        self._ready = self._next()  # while the GPU is at work
        return float(loss)

    def _next(self) -> list[np.ndarray]:
        coming = itertools.islice(self.stream, self.most)
        rows = [(each.targets(self.encoding), each.chosen, *each.draws) for each in coming]
        return [np.stack(column) for column in zip(*rows, strict=True)]
