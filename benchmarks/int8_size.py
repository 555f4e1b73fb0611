"""Compare the counted bound on an int8 file with real conversions of random networks.

    python -m benchmarks.int8_size [--networks 20]

Exits with status 1 if any file is larger than its bound.
"""

import argparse
import sys

import numpy as np

from benchmarks.sampling import draw, picture_task
from nas_a3c.evaluator.builder import classifier
from nas_a3c.export.litert import int8_file
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.footprint import int8_bytes
from nas_a3c.space.moves.growing import GrowingSpace
from nas_a3c.space.network import Network

SHAPES = ((8, 8, 1), (32, 32, 3), (48, 64, 3))


def random_network(space: str, backbone: str | None, rng: np.random.Generator) -> Network:
    task = picture_task(space, SHAPES[rng.integers(len(SHAPES))], int(rng.choice([2, 10, 100])))
    room = Constraint(
        "", rng.choice([1e4, 1e5, 1e6]), lambda n: sum(c.params for c in n.costs[1:-1])
    )
    return task.grown(draw(GrowingSpace(task, int(rng.integers(1, 9)), [room], backbone), rng))


def size_and_bound(network: Network, rng: np.random.Generator) -> tuple[int, int]:
    model, shape = classifier(network), network.task.inputs.shape
    # The converter stores equal tensors once, and untrained biases are all equal.
    model.set_weights([w + rng.uniform(-0.02, 0.02, w.shape) for w in model.get_weights()])
    card = ModelCard(
        tuple(map(str, range(network.task.target.width))), shape, "stretch", network.name
    )
    images = rng.integers(0, 256, (4, *shape), dtype=np.uint8)
    return len(int8_file(model, card, images, integer_io=False)), int8_bytes(
        network.cost, len(card.to_json())
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--networks", type=int, default=20, help="of each kind")
    count = parser.parse_args().networks
    rng = np.random.default_rng(0)
    holds = True
    print(
        "| Space | File, bytes | Bound minus file, bytes | Median excess |\n" + "| --- " * 4 + "|"
    )
    for name, space in {"conv": "conv", "dense": "dense", "resnet18": "conv"}.items():
        rows = []
        for _ in range(count):
            keras.backend.clear_session()
            backbone = None if name == space else name
            rows.append(size_and_bound(random_network(space, backbone, rng), rng))
        sizes, bounds = np.transpose(rows)
        slack = bounds - sizes
        holds &= slack.min() >= 0
        print(
            f"| {name} | {sizes.min():,} to {sizes.max():,} | {slack.min():,} to {slack.max():,} "
            f"| {np.median(slack / sizes):.1%} |",
            flush=True,
        )
    sys.exit(int(not holds))


if __name__ == "__main__":
    main()
