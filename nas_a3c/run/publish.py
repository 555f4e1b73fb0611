"""Writing `best.keras`. The test split is used here, on a finished model, and nowhere else."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from nas_a3c.datasets import Dataset
from nas_a3c.datasets.listing import hash_each
from nas_a3c.evaluator.jobs import Predict
from nas_a3c.executors import Executor
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.export.drawing import draw
from nas_a3c.export.explain import WINDOWS, heat_map
from nas_a3c.export.formats import shipped_latency
from nas_a3c.export.keras_file import save_keras
from nas_a3c.export.runtimes import Classifier, keras_classifier
from nas_a3c.files import pack
from nas_a3c.models.builder import classifier
from nas_a3c.records import CurvePoint, Evaluation, FinalModel, Mistake, Threshold
from nas_a3c.run import quantised
from nas_a3c.run.budget import explaining_seconds
from nas_a3c.run.description import model_card
from nas_a3c.run.session import Session
from nas_a3c.store import Store, disk
from nas_a3c.targets import threshold

MISTAKES, FEWEST_EXPLAINED = 24, 3
THUMBNAIL = 96


def publish(
    session: Session, evaluation: Evaluation, weights: bytes, executor: Executor
) -> list[str]:
    """Returns what the user should be warned of."""
    dataset, store, settings = session.dataset, session.store, session.settings
    state, file = session.journal.state, session.folder.model
    network = state.task().named(evaluation.architecture)
    notes: list[str] = []
    chosen: Threshold | None = None
    if settings.positive and settings.min_recall:
        column = dataset.classes.index(settings.positive)
        held_out = run_with_retry(executor, Predict(network, weights, "validation"))
        chances, truth = held_out.outputs[:, column], held_out.labels == column
        chosen = threshold.choose(
            settings.positive, settings.min_recall, chances, truth, held_out.groups[truth]
        )
    card, model = model_card(store.info, network.name, chosen), classifier(network, weights)
    with disk.writing(file):
        save_keras(model, card, file)

    tested = run_with_retry(executor, Predict(network, weights, "test"))
    labels, answers = tested.labels, card.decide(tested.outputs)
    figures: dict[str, Any] = state.target.figures(answers, labels)
    small = quantised.measure(session, executor, network, weights, card, notes.append)
    latency, runtime = (small.latency_ms, "LiteRT") if small else shipped_latency(model, card)
    seconds = explaining_seconds(session.journal.round)
    mistakes = _mistakes(
        dataset, tested.outputs, answers, keras_classifier(model), latency, seconds
    )
    learned = [dataset.train, *[dataset.validation] * (evaluation.key in state.saw_validation)]
    store.add_final_model(
        FinalModel(
            evaluation=evaluation.key,
            confusion=Counter(zip(labels.tolist(), answers.tolist(), strict=True)),
            answers=pack({"labels": labels, "answers": answers, "groups": tested.groups}),
            latency_ms=latency,
            file_bytes=file.stat().st_size,
            curve=_curve(evaluation, store),
            mistakes=tuple(mistakes),
            runtime=runtime,
            threshold=chosen,
            int8=small.figures if small else None,
            **{f"test_{name}": value for name, value in figures.items()},
        ),
        trained_on=b"".join(hash_each(each.images).astype("<u8").tobytes() for each in learned),
    )
    return notes


def _curve(last: Evaluation, store: Store) -> tuple[CurvePoint, ...]:
    points: list[CurvePoint] = []
    step: Evaluation | None = last
    # A first score has a recipe of its own, so its loss would not fit the curve.
    while step and (step is last or step.purpose != "score"):
        if step.train_loss is not None:
            points.append(CurvePoint(step.images_seen, step.train_loss, step.val_accuracy or 0))
        step = store.lookup(step.inherits) if step.inherits else None
    return tuple(reversed(points))


def _mistakes(
    dataset: Dataset,
    probabilities: np.ndarray,
    answers: np.ndarray,
    run: Classifier,
    latency_ms: float,
    seconds: float,
) -> Iterator[Mistake]:
    """The most confident first, with heat maps for as long as the `seconds` last."""
    test, inputs, until = dataset.test, dataset.inputs, time.monotonic() + seconds
    confidence = probabilities[np.arange(len(answers)), answers]
    wrong = np.flatnonzero(answers != test.labels)
    coarse = FEWEST_EXPLAINED * WINDOWS * latency_ms / 1000 > seconds
    boldest = wrong[np.argsort(-confidence[wrong], kind="stable")][:MISTAKES]
    for place, index in enumerate(boldest.tolist()):
        grid, answer = test.images[index], int(answers[index])
        has_time = place < FEWEST_EXPLAINED or time.monotonic() < until
        evidence = heat_map(run, inputs, grid, answer, coarse) if has_time else None
        yield Mistake(
            name=test.names[index],
            label=int(test.labels[index]),
            predicted=answer,
            confidence=float(confidence[index]),
            png=draw(grid, inputs.is_picture, THUMBNAIL),
            heat_map=None
            if evidence is None
            else draw(grid, inputs.is_picture, THUMBNAIL, evidence),
        )
