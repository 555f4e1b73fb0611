"""The engineer's way with a few photos: a frozen backbone, and scikit-learn's logistic regression.

    python -m benchmarks.frozen_peer --backbone dinov2 --dataset PHOTOS --time 5m

It takes the backbone's usual output, at 224 pixels or at the most that the time holds, and learns
from the training and validation images, with the penalty cross-validated. For a number it is
ridge regression.
"""

import argparse
import json
import math
import os
import time

STARTED = time.monotonic()
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # as a search's trainers have it

import numpy as np  # noqa: E402
from sklearn.linear_model import LogisticRegressionCV, RidgeCV  # noqa: E402
from sklearn.multiclass import OneVsRestClassifier  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402

from nas_a3c import datasets  # noqa: E402
from nas_a3c.autodiff import compiled  # noqa: E402
from nas_a3c.backbones.catalogue import BACKBONES  # noqa: E402
from nas_a3c.backbones.pretrained import fetch_weights  # noqa: E402
from nas_a3c.frameworks import keras  # noqa: E402
from nas_a3c.layers.ends import Chain  # noqa: E402
from nas_a3c.run.description import choose_target  # noqa: E402
from nas_a3c.settings import make_settings  # noqa: E402

USUAL_SIDE, BATCH, FITTING_SECONDS = 224, 8, 25


def embedder(name: str, grid: tuple[int, int, int], side: float):
    family, stretch = BACKBONES[name].family, math.sqrt(grid[0] / grid[1])
    size = [family.unit * round(side * each / family.unit) for each in (stretch, 1 / stretch)]
    pixels = keras.Input(grid)
    maps = Chain(tuple(family.stages())).build(keras.layers.Resizing(*size)(pixels))
    if family.has_token:
        features = keras.layers.LayerNormalization(center=False, scale=False)(maps[:, 0, 0])
    else:
        features = keras.layers.GlobalAveragePooling2D()(maps)
    model, published = keras.Model(pixels, features), fetch_weights(name).layer_weights(size)
    for layer in model.layers:
        layer.set_weights(published.get(layer.name, []))
    forward = compiled(model)
    return lambda images: np.concatenate(
        [forward(np.float32(images[n : n + BATCH])) for n in range(0, len(images), BATCH)]
    )


def head(target):
    if target.kind == "regression":
        return RidgeCV(np.logspace(-1, 4, 11))
    weight = "balanced" if target.metric == "balanced_accuracy" else None
    regression = LogisticRegressionCV(
        Cs=np.logspace(-3, 1, 5), scoring="neg_log_loss", class_weight=weight, max_iter=300
    )
    return OneVsRestClassifier(regression) if target.kind == "multilabel" else regression


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backbone", choices=BACKBONES, required=True)
    for name in ("--dataset", "--time", "--seed", "--task"):
        parser.add_argument(name)
    options = vars(parser.parse_args())
    name, settings = options.pop("backbone"), make_settings(options)
    data = datasets.load(settings.dataset, settings, default_side=lambda _: USUAL_SIDE)
    splits, side = (data.train, data.validation, data.test), USUAL_SIDE
    while True:
        embed = embedder(name, data.inputs.grid, side)
        embed(data.train.images[:BATCH])
        timed = time.monotonic()
        embed(data.train.images[: 2 * BATCH])
        needed = (time.monotonic() - timed) / (2 * BATCH) * sum(map(len, splits))
        left = settings.seconds - (time.monotonic() - STARTED) - FITTING_SECONDS
        if needed <= left:
            break
        side *= min(0.95, math.sqrt(left / needed))
    *known, test = (embed(split.images) for split in splits)
    target, labels = choose_target(settings, data), np.concatenate([e.labels for e in splits[:2]])
    model = make_pipeline(StandardScaler(), head(target)).fit(np.concatenate(known), labels)
    answers = model.predict_proba(test) if labels.ndim > 1 else model.predict(test)
    best = {f"test_{target.metric}": target.figures(answers, data.test.labels)[target.metric]}
    if target.kind == "regression":
        best["test_rmse"] = float(np.sqrt(np.mean(np.square(answers - data.test.labels))))
    result = {"metric": target.metric, "side": round(side), "images": {"test": len(test)}}
    print(json.dumps(result | {"best": best}))


if __name__ == "__main__":
    main()
