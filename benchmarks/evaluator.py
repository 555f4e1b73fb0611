"""How fast one trainer trains a network, and what it spends before the first step.

    python -m benchmarks.evaluator --dataset cifar10 --device gpu --steps 2000

Trains a narrow and a wide network of one design from scratch, each for the steps given.
"""

import argparse
from contextlib import closing

from benchmarks.sampling import picture_task
from nas_a3c import datasets
from nas_a3c.evaluator.hardware import place_here
from nas_a3c.evaluator.jobs import Calibrate, Train
from nas_a3c.evaluator.spec import Amount, Recipe, Spec, Training
from nas_a3c.executors import TrainerSetup
from nas_a3c.executors.local import LocalExecutor

DESIGN = "conv(width={0}, pool=true) > res(convs=1) > conv(width={1}, pool=true) > res(convs=2)"
NETWORKS = {"narrow": (2, 48, 96), "wide": (1, 128, 384)}
"""The stem's stride and the two widths."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()
    data = datasets.load(arguments.dataset, datasets.DataSettings(), default_side=lambda _: 48)
    setup = TrainerSetup(data.folder, cache_bytes=0, stall_seconds=300)
    with closing(LocalExecutor(setup, place_here(1, arguments.device))) as executor:
        found = executor.run(Calibrate(timed=True))
        print(found.device, found.speed, flush=True)
        for name, (stride, *widths) in NETWORKS.items():
            task = picture_task("conv", data.input_shape, len(data.classes), stride)
            network = task.named(DESIGN.format(*widths))
            recipe = Recipe(512 if found.gpu else 128, shifts=True)
            result = executor.run(Train(Spec(network, Training(recipe, Amount(arguments.steps)))))
            cost, timing = network.cost, result.timing
            print(
                f"{name}, {cost.flops / 1e6:.0f} MFLOP: "
                f"{result.images_seen / timing.training:,.0f} images a second "
                f"(predicted {1 / found.speed.seconds(cost):,.0f}); "
                f"building {timing.building:.1f} s, validating {timing.validating:.1f} s; "
                f"validation accuracy {result.predictions.score:.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
