"""Solving a `taps` head on the features that a backbone gives."""

import time
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from nas_a3c.evaluator import ridge
from nas_a3c.evaluator.examples import Examples
from nas_a3c.evaluator.hardware import usable_cores
from nas_a3c.files import pack
from nas_a3c.space.network import Network
from nas_a3c.targets import Predictions


@dataclass(frozen=True)
class SolvedHead:
    network: Network
    arrays: list[np.ndarray]
    predictions: Predictions
    """Each example's outputs come from a head that left its group out."""
    loss: float
    seconds: float

    def weights(self) -> bytes:
        """Return the head's weights alone. The backbone's are large, and can be fetched."""
        from nas_a3c.evaluator.builder import named_weights

        return pack(named_weights(self.network, {"head": self.arrays}))


def solve_head(network: Network, features: np.ndarray, examples: Examples) -> SolvedHead:
    """Solve the network's head. The features may be a deeper cut's, which begin with its own."""
    started, target = time.perf_counter(), network.task.target
    centres = int(network.design.head.get("centres"))
    values = features[:, : network.costs[0].shape[0]].astype(np.float32)
    with threadpool_limits(usable_cores()):
        reader = ridge.Reader.of(values)
        points = reader.points(values)
        columns = reader.likeness(points, centres) if centres else points
        solution = ridge.solve(columns, examples.labels(target), centres)
    arrays = [*reader.weights(points, centres), solution.kernel, solution.bias]
    predictions = examples.predictions(target, solution.logits)
    return SolvedHead(network, arrays, predictions, solution.loss, time.perf_counter() - started)
