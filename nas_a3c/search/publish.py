"""Writing `best.keras`. The test split is used here, on a finished model, and nowhere else."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image

from nas_a3c.datasets import Dataset, Split
from nas_a3c.evaluator import metrics
from nas_a3c.evaluator.builder import classifier
from nas_a3c.evaluator.jobs import Predicted, PredictTest
from nas_a3c.export.card import ModelCard
from nas_a3c.export.keras_file import save_keras
from nas_a3c.records import CurvePoint, Evaluation, FinalModel, Mistake
from nas_a3c.search.executors import Executor
from nas_a3c.search.executors.calls import run_with_retry
from nas_a3c.search.limits import latency_ms
from nas_a3c.space.blueprint import Blueprint
from nas_a3c.space.layers import parse_architecture
from nas_a3c.store import RunFolder, Store, disk

MISTAKES = 24
THUMBNAIL = (96, 96)


def improves(evaluation: Evaluation, complete: bool, store: Store, folder: RunFolder) -> bool:
    """Whether this should replace the model that the run already has.

    Only a `complete` final training was scored on every validation image, and can be compared.
    """
    current = store.final_model()
    incumbent = store.lookup(current.evaluation) if current else None
    if incumbent is None or not folder.model.exists():
        return True
    return complete and (evaluation.score or 0) > (incumbent.score or 0)


def publish(
    evaluation: Evaluation,
    weights: bytes,
    blueprint: Blueprint,
    card: ModelCard,
    dataset: Dataset,
    executor: Executor,
    store: Store,
    folder: RunFolder,
) -> None:
    architecture = parse_architecture(evaluation.architecture)
    predicted = run_with_retry(executor, PredictTest(blueprint, architecture, weights))
    model = classifier(blueprint, architecture, weights)
    latency = latency_ms(model)
    with disk.writing(folder.model):
        save_keras(model, replace(card, architecture=evaluation.architecture), folder.model)

    labels, classes = dataset.test.labels, len(dataset.classes)
    confusion = np.zeros((classes, classes), int)
    np.add.at(confusion, (labels, predicted.classes), 1)
    store.add_final_model(
        FinalModel(
            evaluation=evaluation.key,
            confusion=tuple(map(tuple, confusion.tolist())),
            test_accuracy=metrics.accuracy(labels, predicted.classes),
            test_balanced_accuracy=metrics.balanced_accuracy(labels, predicted.classes),
            latency_ms=latency,
            file_bytes=folder.model.stat().st_size,
            curve=_curve(evaluation, store),
            mistakes=_mistakes(dataset.test, predicted),
        )
    )


def _curve(last: Evaluation, store: Store) -> tuple[CurvePoint, ...]:
    points: list[CurvePoint] = []
    step: Evaluation | None = last
    # A first score has a recipe of its own, so its loss would not fit the curve.
    while step and (step is last or step.purpose != "score"):
        points.append(CurvePoint(step.images_seen, step.train_loss or 0, step.val_accuracy or 0))
        step = store.lookup(step.inherits) if step.inherits else None
    return tuple(reversed(points))


def _mistakes(test: Split, predicted: Predicted) -> tuple[Mistake, ...]:
    wrong = np.flatnonzero(predicted.classes != test.labels)
    boldest = wrong[np.argsort(-predicted.confidence[wrong], kind="stable")][:MISTAKES]
    return tuple(
        Mistake(
            name=test.names[int(index)],
            label=int(test.labels[index]),
            predicted=int(predicted.classes[index]),
            confidence=float(predicted.confidence[index]),
            png=_thumbnail(test.images[index]),
        )
        for index in boldest
    )


def _thumbnail(pixels: np.ndarray) -> bytes:
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image.thumbnail(THUMBNAIL)
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()
