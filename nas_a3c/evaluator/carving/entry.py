"""What comes before a graph in a carved network: a resizing, or a signal's front end."""

import numpy as np

from nas_a3c.evaluator.builder import assemble
from nas_a3c.evaluator.carving.weights import NodeWeights, numbered
from nas_a3c.evaluator.features import in_chunks
from nas_a3c.frameworks import keras
from nas_a3c.space.network import Network


def entered(network: Network, weights: NodeWeights, images: np.ndarray) -> np.ndarray:
    """Return what the network's graph gets as its input."""
    entry = network.sections()[0]
    if not entry.block.cost(images.shape[1:]).operations:
        return np.asarray(images)
    built = assemble([entry], images.shape[1:])
    built.load(numbered({entry.name: weights.get(entry.name, [])}))

    def run(chunk: np.ndarray) -> np.ndarray:
        return keras.ops.convert_to_numpy(built.model(np.float32(chunk), training=False))

    return in_chunks(run, images, lambda: None)
