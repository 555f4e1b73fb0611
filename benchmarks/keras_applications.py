"""Copy each of seven `keras.applications` with the carving engine, and carve it to half its FLOPs.

    python -m benchmarks.keras_applications [NAME ...]

The weights are seeded, and the batch norms hold the statistics of the inputs, so that outputs
depend on inputs as a trained model's do. The children are loaded by a process with Keras alone.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from nas_a3c.evaluator.builder import classifier
from nas_a3c.evaluator.carving import ranking, running
from nas_a3c.evaluator.carving.reading import read
from nas_a3c.evaluator.carving.repair import Child, Parent
from nas_a3c.evaluator.carving.weights import numbered
from nas_a3c.files import pack
from nas_a3c.frameworks import keras
from nas_a3c.inputs import InputSpec
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.definition import read_definition
from nas_a3c.space.design import Design
from nas_a3c.space.network import Task
from nas_a3c.space.rule import Rule
from nas_a3c.targets import Classes

SIDES = dict.fromkeys(("ResNet50", "MobileNetV2", "MobileNetV3Small", "EfficientNetB0"), 32)
SIDES |= {"DenseNet121": 32, "VGG16": 32, "Xception": 71}
"""These are the smallest pictures that each takes."""
EXAMPLES, CLASSES, TOLERANCE = 24, 10, 1e-4

ALONE = """
import sys
from pathlib import Path
sys.modules["nas_a3c"] = None
import keras, numpy as np
for path in sorted(Path(sys.argv[1]).glob("*.keras")):
    saved = np.load(path.with_suffix(".npz"))
    difference = np.abs(keras.saving.load_model(path)(saved["pixels"]) - saved["outputs"]).max()
    print(f"{path.stem}'s child, in Keras alone, differs from the engine's by {difference:.1e}")
    assert difference < float(sys.argv[2])
"""


def seeded(name: str, pixels: np.ndarray) -> keras.Model:
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(
        weights=None, input_shape=pixels.shape[1:], classes=CLASSES, classifier_activation=None
    )
    rng = np.random.default_rng(0)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(rng.uniform(0.3, 0.9, layer.gamma.shape))
            layer.beta.assign(rng.uniform(0, 0.6, layer.beta.shape))
    model(pixels, training=True)
    return model


def carve(name: str, folder: Path) -> bool:
    shape, rng = (SIDES[name], SIDES[name], 3), np.random.default_rng(0)
    pixels = np.float32(rng.uniform(0, 255, (EXAMPLES, *shape)) * rng.random((EXAMPLES, 1, 1, 3)))
    model = seeded(name, pixels)
    expected, (graph, weights) = np.asarray(model(pixels, training=False)), read(model)
    ranked = ranking.rank(graph, weights, pixels, lambda: None)
    copied = running.outputs(graph, ranked.weights, pixels)
    difference = np.abs(copied - expected).max() / np.abs(expected).max()

    design, target = Design.parse("model | augment | carved"), Classes(CLASSES)
    parents = {design.parent_name: graph}
    task = Task(InputSpec(shape), target, read_definition("conv"), design, False, parents)
    half = Constraint("--max-flops", (whole := task.network(design)).flops / 2, lambda e: e.flops)
    network = whole.carved(Rule(whole, ranked.harms, [half]).widths())
    child = Child(Parent(graph, ranked.weights, pixels, 256), network.graph.widths, masked=False)
    classifier(network, pack(numbered(child.weights))).save(folder / f"{name}.keras")
    np.savez(folder / name, pixels=pixels[:2], outputs=target.outputs(child.outputs(pixels[:2])))
    kept = [node.label for node in graph.nodes[1:] if node.kind == "whole"]
    print(
        f"{name}: the copy's logits differ by {difference:.1e} of the largest, and vary between "
        f"inputs by {expected.std(axis=0).mean() / np.abs(expected).max():.2f}. {graph.free} "
        f"groups, and {len(kept)} whole layers. The child has {network.flops / whole.flops:.1%} of "
        f"{whole.flops / 1e6:.0f}M FLOPs.",
        flush=True,
    )
    return difference < TOLERANCE and half.allows(network)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(SIDES), metavar="NAME")
    with tempfile.TemporaryDirectory() as folder:
        passed = [carve(name, Path(folder)) for name in parser.parse_args().names]
        alone = subprocess.run([sys.executable, "-c", ALONE, folder, str(TOLERANCE)], cwd=folder)
    sys.exit(alone.returncode or not all(passed))


if __name__ == "__main__":
    main()
