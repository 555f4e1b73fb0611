"""Writing `best.keras`. The test split is used here, on a finished model, and nowhere else."""

from dataclasses import replace

from nas_a3c.datasets.listing import hash_each
from nas_a3c.evaluator.builder import classifier
from nas_a3c.evaluator.jobs import Predict
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.export.formats import save_keras, shipped_latency
from nas_a3c.files import pack
from nas_a3c.inference import mistakes, robustness
from nas_a3c.inference.model import Model, keras_classifier
from nas_a3c.records import CurvePoint, Evaluation, FinalModel, Threshold
from nas_a3c.run import quantised
from nas_a3c.run.budget import explaining_seconds
from nas_a3c.run.description import model_card
from nas_a3c.run.session import Session
from nas_a3c.store import Store, disk
from nas_a3c.targets import ANSWERINGS, threshold


def publish(session: Session, evaluation: Evaluation) -> list[str]:
    """Write the evaluation's model, test it and store the result. Return any warnings."""
    weights = session.memo.required_weights(evaluation)
    held_out = session.memo.predictions(evaluation)
    dataset, store, settings = session.dataset, session.store, session.settings
    state, file = session.journal.state, session.folder.model
    network, executor = session.network(evaluation), session.executor
    notes: list[str] = []
    chosen: Threshold | None = None
    if settings.positive and settings.min_recall:
        column = dataset.classes.index(settings.positive)
        unseen = run_with_retry(executor, Predict(network, weights, "validation"))
        chances, truth = unseen.outputs[:, column], unseen.labels == column
        chosen = threshold.choose(
            settings.positive, settings.min_recall, chances, truth, unseen.groups[truth]
        )
    settled = ANSWERINGS[dataset.task].calibrated(dataset.classes, held_out).fields
    card = model_card(store.info, network.name, chosen, settled)
    card = replace(card, saw_validation=evaluation.key in state.saw_validation)
    model = classifier(network, weights)
    with disk.writing(file):
        save_keras(model, card, file)

    tested = run_with_retry(executor, Predict(network, weights, "test"))
    labels, answers = tested.labels, card.decide(tested.outputs)
    figures = state.target.figures(answers, labels)
    small = quantised.measure(session, network, weights, card, notes.append)
    latency, runtime = (small.latency_ms, "LiteRT") if small else shipped_latency(model, card)
    seconds = explaining_seconds(session.journal.round)
    runnable = Model(card, lambda: keras_classifier(model))
    worst = mistakes.worst(dataset, card, tested, runnable.classifier, latency, seconds)
    balanced, spare = state.target.metric == "balanced_accuracy", session.budget.spare
    under_changes = robustness.of_test_photos(runnable, dataset, answers, balanced, latency, spare)
    learned = [dataset.train, dataset.validation] if card.saw_validation else [dataset.train]
    store.add_final_model(
        FinalModel(
            evaluation=evaluation.key,
            confusion=card.answering.confusion(labels, answers),
            test_accuracy=figures.get("accuracy"),
            test_balanced_accuracy=figures.get("balanced_accuracy"),
            answers=pack({"labels": labels, "answers": answers, "groups": tested.groups}),
            latency_ms=latency,
            file_bytes=file.stat().st_size,
            curve=_curve(evaluation, store),
            mistakes=(*worst, *mistakes.doubted(dataset, card, held_out, tested)),
            runtime=runtime,
            threshold=chosen,
            int8=small.figures if small else None,
            settled=settled,
            robustness=under_changes,
        ),
        trained_on=b"".join(hash_each(each.images).astype("<u8").tobytes() for each in learned),
    )
    return notes


def _curve(last: Evaluation, store: Store) -> tuple[CurvePoint, ...]:
    points: list[CurvePoint] = []
    step: Evaluation | None = last
    # A first score has a recipe of its own, so its loss would not fit the curve.
    while step and (step is last or step.purpose not in ("score", "control")):
        if step.train_loss is not None:
            points.append(
                CurvePoint(step.images_seen, step.train_loss, step.val_accuracy or step.score or 0)
            )
        step = store.lookup(step.inherits) if step.inherits else None
    return tuple(reversed(points))
