"""Shrink three ordinary Keras models to a quarter of their FLOPs: by a search, and as is usual.

    python -m benchmarks.shrinking parents OUT --motion motion.npz
    taskset -c 0 python -m benchmarks.shrinking compare OUT --motion motion.npz --time 3m

`parents` trains them with plain `model.fit`, on all but the test split, and keeps them in OUT. The
usual way cuts every layer alike by its filters' L1 norms, and fine-tunes with `model.fit`, by Adam
on a cosine schedule that ends with the time. Each contestant is a process, and pays for its start.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

STARTED = time.monotonic()
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # as a search's trainers have it

import numpy as np  # noqa: E402

from nas_a3c import datasets  # noqa: E402
from nas_a3c.evaluator.carving.reading import read  # noqa: E402
from nas_a3c.frameworks import keras  # noqa: E402
from nas_a3c.layers import cost, nodes  # noqa: E402
from nas_a3c.text import parse_seconds  # noqa: E402

layers = keras.layers

SHARE, BATCH, TUNING_RATE = 1 / 4, 64, 2e-3
TESTING_SECONDS = 9
"""The usual way leaves as much time for saving and testing as a search does."""


def sequential_cnn(width):
    stack = [keras.Input((28, 28, 1))]
    for filters in (32, 64):
        stack += [layers.Conv2D(width(filters), 3, activation="relu"), layers.MaxPooling2D()]
    stack += [layers.Flatten(), layers.Dropout(0.25), layers.Dense(width(128), "relu")]
    return keras.Sequential([*stack, layers.Dropout(0.25), layers.Dense(10, "softmax")])


def resnet20(width):
    def conv(x, filters, size=3, stride=1):
        x = layers.Conv2D(width(filters), size, stride, "same", use_bias=False)(x)
        return layers.BatchNormalization(momentum=0.9)(x)

    pixels = keras.Input((32, 32, 3))
    x = layers.ReLU()(conv(layers.RandomFlip("horizontal")(pixels), 16))
    for filters in (16, 32, 64):
        for block in range(3):
            stride = 2 if filters > 16 and not block else 1
            branch = conv(layers.ReLU()(conv(x, filters, stride=stride)), filters)
            x = layers.ReLU()(layers.Add()([branch, conv(x, filters, 1, 2) if stride > 1 else x]))
    return keras.Model(pixels, layers.Dense(10, "softmax")(layers.GlobalAveragePooling2D()(x)))


def signal_cnn(width):
    stack = [keras.Input((128, 6))]
    for filters in (64, 64, 128):
        stack += [layers.Conv1D(width(filters), 5, padding="same"), layers.BatchNormalization()]
        stack += [layers.ReLU(), layers.MaxPooling1D()]
    stack += [layers.GlobalAveragePooling1D(), layers.Dropout(0.3)]
    return keras.Sequential([*stack, layers.Dense(6, "softmax")])


MODELS = {
    "fashion-mnist": (sequential_cnn, 90),
    "cifar10": (resnet20, 450),
    "motion": (signal_cnn, 30),
}
"""Each task has a model, and the CPU seconds that it trains for."""


class Cosine(keras.callbacks.Callback):
    """Lowers the learning rate to zero as the clock reaches `end`, and then stops the training."""

    def __init__(self, rate, clock, end):
        super().__init__()
        self.rate, self.clock, self.start, self.end = rate, clock, clock(), end

    def on_train_batch_begin(self, batch, logs=None):
        done = min(1, (self.clock() - self.start) / max(1e-9, self.end - self.start))
        self.model.optimizer.learning_rate = self.rate * (1 + math.cos(math.pi * done)) / 2
        self.model.stop_training = done == 1


def source(task, options):
    return str(options.motion) if task == "motion" else task


def arrays(task, options):
    """Return the training and the test split, with pixels from 0 to 1."""
    data = datasets.load(source(task, options), datasets.DataSettings(), default_side=lambda _: 32)

    def joined(*splits):
        raw = data.inputs.from_grid(np.concatenate([each.images for each in splits]))
        labels = np.concatenate([each.labels for each in splits])
        return raw / np.float32(255 if data.inputs.is_picture else 1), labels

    return joined(data.train, data.validation), joined(data.test)


def flops(model):
    return cost.total(nodes.costs(read(model)[0])).flops


def fit_and_test(model, data, schedule, path):
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(*data[0], BATCH, epochs=10_000, callbacks=[schedule], verbose=0)
    model.save(path)
    accuracy = model.evaluate(*data[1], 256, verbose=0)[1]
    epochs = round(int(model.optimizer.iterations) * BATCH / len(data[0][0]), 1)
    found = {"accuracy": accuracy, "flops": flops(model), "epochs": epochs}
    path.with_suffix(".json").write_text(json.dumps(found))


def train_parent(task, options):
    build, seconds = MODELS[task]
    if not (options.out / f"{task}.json").exists():
        data, model = arrays(task, options), build(lambda width: width)
        end = time.process_time() + options.effort * seconds
        schedule = Cosine(3e-3, time.process_time, end)
        fit_and_test(model, data, schedule, options.out / f"{task}.keras")
    print(task, (options.out / f"{task}.json").read_text(), flush=True)


def cut_alike(parent, build):
    """Keep the same share of every layer's channels: those with the largest filters."""
    graph, _ = read(parent)
    most = SHARE * cost.total(nodes.costs(graph)).flops
    for share in np.arange(1, 0, -0.01):
        child = graph.narrowed(tuple(round(share * width) for width in graph.widths))
        if cost.total(nodes.costs(child)).flops <= most:
            break
    weighted = {node.label: node for node in graph.nodes if node.kind == "conv"}
    norms = [np.zeros(size) for size in graph.sizes]
    for name, node in weighted.items():
        kernel = np.abs(parent.get_layer(name).get_weights()[0])
        norms[node.groups[0]] += kernel.reshape(-1, kernel.shape[-1]).sum(axis=0)
    best = [np.sort(np.argsort(-e)[:size]) for e, size in zip(norms, child.sizes, strict=True)]

    def kept(node):
        starts = np.cumsum([0, *(graph.sizes[group] for group in node.groups)])
        return np.concatenate([at + best[n] for at, n in zip(starts, node.groups, strict=False)])

    model = build(lambda width: round(share * width))
    for ours, theirs in zip(model.layers, parent.layers, strict=True):
        weights = theirs.get_weights()
        if node := weighted.get(theirs.name):
            weights[0] = weights[0][..., kept(graph[node.inputs[0]]), :]
        elif weights:  # A batch norm has the channels of the layer that it reads.
            node = weighted[theirs.input._keras_history.operation.name]
        ours.set_weights([each[..., kept(node)] for each in weights])
    return model


def usual_way(task, options):
    parent = keras.saving.load_model(options.out / f"{task}.keras", compile=False)
    model, data = cut_alike(parent, MODELS[task][0]), arrays(task, options)
    end = STARTED + parse_seconds(options.time) - TESTING_SECONDS
    path = options.out / f"{task}-usual-{options.seed}.keras"
    fit_and_test(model, data, Cosine(TUNING_RATE, time.monotonic, end), path)


def compare(task, options):
    parent, name = (
        json.loads((options.out / f"{task}.json").read_text()),
        f"{task}-{{}}-{options.seed}",
    )
    shared = ["--time", options.time, "--seed", options.seed]
    search = ["nas_a3c", "search", "--dataset", source(task, options), "--json", *shared]
    search += ["--pretrained", options.out / f"{task}.keras", "--resume"]
    search += ["--max-flops", int(SHARE * parent["flops"])]
    search += ["--out", options.out / name.format("search")]
    best = json.loads(subprocess.check_output([sys.executable, "-m", *map(str, search)]))["best"]
    if not (result := options.out / f"{name.format('usual')}.json").exists():
        usual = ["usual", options.out, "--tasks", task, "--motion", options.motion, *shared]
        subprocess.run([sys.executable, "-m", __spec__.name, *map(str, usual)], check=True)
    usual, ours = json.loads(result.read_text()), best["test_accuracy"]
    print(
        f"{task}: the parent has {parent['accuracy']:.2%}. "
        f"The search has {ours:.2%} with {best['flops'] / parent['flops']:.1%} of its FLOPs, and "
        f"the usual way {usual['accuracy']:.2%} with {usual['flops'] / parent['flops']:.1%}. "
        f"Points lost: {100 * (parent['accuracy'] - ours):.2f}. "
        f"Share of the usual error: {(1 - ours) / (1 - usual['accuracy']):.2f}.",
        flush=True,
    )


def main():
    steps = {"parents": train_parent, "compare": compare, "usual": usual_way}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=steps)
    parser.add_argument("out", type=Path)
    parser.add_argument("--motion", type=Path, help="windows of 128 steps from 6 sensors")
    parser.add_argument("--tasks", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--time", default="3m")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1, help="a factor on the parents' training")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(options.seed)
    for task in options.tasks:
        steps[options.step](task, options)


if __name__ == "__main__":
    main()
