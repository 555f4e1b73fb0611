"""Compare the counted bound on the tensor arena with LiteRT for Microcontrollers' own figure.

    python -m benchmarks.arena [--designs 100]

The designs are openings after up to four random edits, sized to a random limit. Exits with status 1
if any needs more than its bound, or has a larger file than the bound on that.
"""

import argparse
import sys
from dataclasses import replace

import numpy as np

from benchmarks.sampling import picture_task
from nas_a3c.evaluator.builder import classifier
from nas_a3c.export import micro
from nas_a3c.export.litert import int8_file
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard
from nas_a3c.inputs import InputSpec
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.footprint import int8_bytes
from nas_a3c.space.moves.editing import EDITS, edited
from nas_a3c.space.network import Network
from nas_a3c.space.openings import openings
from nas_a3c.space.sizing import sized

INPUTS = (
    *map(InputSpec, ((8, 8, 1), (32, 32, 3), (48, 64, 3), (96, 96, 1))),
    InputSpec((128, 6), "float32", "none", mean=(0,) * 6, deviation=(1, 1, 1, 2, 2, 2)),
    InputSpec((49, 40), "float32", "none", mean=(3,), deviation=(2,)),
)


def random_network(rng: np.random.Generator) -> Network | None:
    inputs, classes = INPUTS[rng.integers(len(INPUTS))], int(rng.choice([2, 10, 35]))
    task = replace(picture_task("conv", inputs.grid, classes), inputs=inputs, short_names=False)
    starts = list(openings(inputs.grid, tight=bool(rng.integers(2))).values())
    design = starts[rng.integers(len(starts))]
    for _ in range(rng.integers(5)):
        part = EDITS[rng.integers(len(EDITS))]
        design = edited(design, (part[rng.integers(len(part))],), inputs.grid)
    return sized(
        task, design, [Constraint("", 10 ** rng.uniform(3.7, 5.3), lambda n: n.cost.params)]
    )


def measure(network: Network, rng: np.random.Generator) -> tuple[int, int, int]:
    """The arena, the file, and the bound on the file."""
    model, inputs = classifier(network), network.task.inputs
    # The converter stores equal tensors once, and untrained biases are all equal.
    model.set_weights([w + rng.uniform(-0.02, 0.02, w.shape) for w in model.get_weights()])
    card = ModelCard.of(list(map(str, range(network.task.target.width))), inputs, network.name)
    content = int8_file(model, card, rng.uniform(0, 255, (2, *inputs.shape)), integer_io=True)
    micro.operators(content)
    arena = micro.arena(content, 0)
    assert arena.is_measured, "install the micro extra"
    return arena.bytes, len(content), int8_bytes(network.cost, len(card.to_json()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--designs", type=int, default=100)
    count, rng, rows = parser.parse_args().designs, np.random.default_rng(0), []
    while len(rows) < count:
        if network := random_network(rng):
            keras.backend.clear_session()
            arena, size, bound = measure(network, rng)
            rows.append((arena, network.ram_bytes, size, bound))
            if network.ram_bytes < arena or bound < size:
                print("Under:", rows[-1], network.name, flush=True)
    arenas, estimates, sizes, bounds = np.transpose(rows)
    print("| | Real, bytes | Least excess | Median | Most |\n" + "| --- " * 5 + "|")
    for name, real, counted in (("Arena", arenas, estimates), ("File", sizes, bounds)):
        excess = " | ".join(f"{e:.1%}" for e in np.quantile(counted / real - 1, (0, 0.5, 1)))
        print(f"| {name} | {real.min():,} to {real.max():,} | {excess} |")
    sys.exit(int((estimates < arenas).any() or (bounds < sizes).any()))


if __name__ == "__main__":
    main()
