"""Compare the estimate behind `--max-latency-ms` with the timings of real int8 files.

python -m benchmarks.int8_latency
"""

from dataclasses import replace

from benchmarks.sampling import picture_task
from nas_a3c.export.latency import fit_latency, int8_latency_ms, stand_in
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import keras_latency_ms
from nas_a3c.space.openings import openings
from nas_a3c.space.sizing import scaled

WIDTHS = ((32, 24), (32, 256), (96, 64))
"""The default design is timed at each of these sides and widths."""
BACKBONES = (("mobilenetv4", 4, 224), ("efficientnet-lite", 3, 160), ("resnet18", 2, 128))


def networks():
    for side, width in WIDTHS:
        task = picture_task("conv", (side, side, 3), 10)
        default = next(iter(openings(task.inputs.grid, tight=True).values()))
        yield f"The default, {width} wide", task.network(scaled(default, width))
    for name, stages, side in BACKBONES:
        task = replace(picture_task("conv", (side, side, 3), 10), short_names=False)
        design = f"picture(size={side}x{side}) | {name}(stages={stages}) | empty | taps | augment"
        yield f"`{name}`, {stages} stages", task.named(design)


def main() -> None:
    line = fit_latency(picture_task("conv", (32, 32, 3), 10), is_int8=True)
    print(f"| Network | Side | Estimate for {line.runtime}, ms | Timed | In Keras |")
    print("| --- " * 5 + "|")
    for name, network in networks():
        model, inputs = stand_in(network), network.task.inputs
        timed = int8_latency_ms(model, ModelCard.of("0123456789", inputs, ""))
        timings = line.estimate_ms(network), timed, keras_latency_ms(model)
        print(f"| {name} | {inputs.shape[0]} |", *(f"{each:.2f} |" for each in timings))


if __name__ == "__main__":
    main()
