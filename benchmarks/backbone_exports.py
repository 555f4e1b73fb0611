"""Export each backbone, with its real weights and a solved head, and see what int8 costs it.

python -m benchmarks.backbone_exports PHOTOS [--side 112]
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.sampling import picture_task
from nas_a3c import datasets
from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.backbones.pretrained import fetch_weights
from nas_a3c.evaluator import ridge
from nas_a3c.evaluator.builder import classifier, named_weights, with_published
from nas_a3c.export.writing import export_model
from nas_a3c.files import pack
from nas_a3c.inference.card import ModelCard
from nas_a3c.layers.choices import Choice
from nas_a3c.space import starts

FITTED, CHECKED, CALIBRATED = 300, 150, 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos")
    parser.add_argument("--side", type=int, default=112)
    parser.add_argument("--only", nargs="+", default=list(BACKBONES))
    options = parser.parse_args()
    settings = datasets.DataSettings(image_size=options.side + 8)
    data = datasets.load(options.photos, settings, default_side=int)
    task = replace(picture_task("conv", data.input_shape, len(data.classes)), short_names=False)
    images, labels = np.float32(data.train.images[:FITTED]), data.train.labels[:FITTED]
    given = {
        "calibration": images[:CALIBRATED],
        "images": data.validation.images[:CHECKED],
        "labels": data.validation.labels[:CHECKED],
    }
    print("| Backbone | ONNX differs by | LiteRT differs by | Accuracy | As int8 | int8 file |")
    print("| --- " * 6 + "|")
    for name in options.only:
        view = Choice.of("picture", size=f"{options.side}x{options.side}")
        network = starts.tapped(task, name, BACKBONES[name].cuts[-1], view)
        body = with_published(network, fetch_weights(name).layer_weights((options.side,) * 2))
        features = body.model.predict(images, batch_size=10, verbose=0)
        points = (reader := ridge.Reader.of(features)).points(features)
        found = ridge.solve(points, ridge.Labels(task.target, labels, np.arange(len(labels))), 0)
        head = [*reader.weights(points, 0), found.kernel, found.bias]
        model = classifier(network, pack(body.weights() | named_weights(network, {"head": head})))
        card = ModelCard.of(data.classes, data.inputs, network.name)
        with tempfile.TemporaryDirectory() as folder:
            few = {key: value[:16] for key, value in given.items()}
            floats = [
                export_model(model, card, Path(folder, f"m.{e}"), **few) for e in ("onnx", "tflite")
            ]
            small = export_model(
                model,
                card,
                Path(folder, "m.tflite"),
                quantize="int8",
                allows_floats=False,
                force=True,
                **given,
            )
        differences = " | ".join(f"{each.difference:.0e}" for each in floats)
        scores = " | ".join(each.shown for each in reversed(small.comparison.figures[-1]))
        print(f"| `{name}` | {differences} | {scores} | {small.bytes / 1e6:.1f} MB |", flush=True)


if __name__ == "__main__":
    main()
