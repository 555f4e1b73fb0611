"""Compare the counted bound on an int8 file with real conversions of random networks.

    python benchmarks/int8_size.py [--networks 20]

Exits with status 1 if any file is larger than its bound.
"""

import argparse
import sys

import numpy as np

from nas_a3c.evaluator.builder import classifier
from nas_a3c.export.card import ModelCard
from nas_a3c.export.litert import int8_size
from nas_a3c.frameworks import keras
from nas_a3c.space.blueprint import Blueprint
from nas_a3c.space.definition import read_definition
from nas_a3c.space.layers import Architecture, architecture_of, format_architecture
from nas_a3c.space.networks import Limit, NetworkSpace
from nas_a3c.space.size import int8_bytes

SHAPES = ((8, 8, 1), (32, 32, 3), (48, 64, 3))


def random_network(
    space_name: str, pretrained: bool, rng: np.random.Generator
) -> tuple[Blueprint, Architecture]:
    shape = SHAPES[rng.integers(len(SHAPES))]
    blueprint = Blueprint(read_definition(space_name), shape, int(rng.choice([2, 10, 100])), 2)
    room = Limit("", rng.choice([1e4, 1e5, 1e6]), lambda cost: cost.params)
    space = NetworkSpace(blueprint, int(rng.integers(1, 9)), allowance=room, pretrained=pretrained)
    decisions = ()
    for step in range(space.depth):
        decisions += (space.choices(step)[rng.choice(np.flatnonzero(space.allowed(decisions)))],)
    return blueprint, architecture_of(decisions)


def size_and_bound(
    blueprint: Blueprint, architecture: Architecture, rng: np.random.Generator
) -> tuple[int, int]:
    model = classifier(blueprint, architecture)
    # The converter stores equal tensors once, and untrained biases are all equal.
    model.set_weights([w + rng.uniform(-0.02, 0.02, w.shape) for w in model.get_weights()])
    classes = tuple(map(str, range(blueprint.classes)))
    card = ModelCard(classes, blueprint.input_shape, "stretch", format_architecture(architecture))
    images = rng.integers(0, 256, (4, *blueprint.input_shape), dtype=np.uint8)
    cost = blueprint.cost(architecture)
    bound = int8_bytes(cost.params, cost.channels, cost.operations, len(card.to_json()))
    return int8_size(model, card, images), bound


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
            rows.append(size_and_bound(*random_network(space, name == "resnet18", rng), rng))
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
