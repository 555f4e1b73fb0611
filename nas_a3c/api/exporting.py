"""From a run folder to a model, and on to a file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nas_a3c.display import Display
from nas_a3c.errors import InputError
from nas_a3c.export.formats import check_output, export_model
from nas_a3c.files import is_whole_archive, unpack
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import Model, classify, keras_classifier
from nas_a3c.inference.promise import Promise
from nas_a3c.modes.retrain import backbone_of, retrain
from nas_a3c.modes.transfer import heads
from nas_a3c.records import Evaluation, Threshold
from nas_a3c.report import wording
from nas_a3c.report.output import check_outside_runs
from nas_a3c.run.description import model_card, promise_of
from nas_a3c.run.memo import predictions_key
from nas_a3c.run.state import RunState
from nas_a3c.settings import make_settings, parse_duration
from nas_a3c.space.network import Network
from nas_a3c.store import RunFolder, RunInfo, Store, WeightCache
from nas_a3c.targets import ANSWERINGS, Predictions
from nas_a3c.text import command

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras


@dataclass(frozen=True)
class Choice:
    """A trial of a run, at its longest training."""

    trial: int
    evaluation: Evaluation
    info: RunInfo
    samples: bytes
    weights: bytes | None
    published: bool
    file: Path | None
    """`best.keras`, if it holds this very model and is not damaged."""
    threshold: Threshold | None
    """The run's, if it was chosen for this very model."""
    settled: Mapping[str, Any] | None
    """The same of its margin, or its labels' thresholds."""

    @property
    def card(self) -> ModelCard:
        return model_card(
            self.info, self.evaluation.architecture, self.threshold, self.settled or {}
        )

    @property
    def network(self) -> Network:
        return RunState.from_json(self.info.plan).task().named(self.evaluation.architecture)

    def runnable(self) -> Model:
        return Model(self.card, lambda: keras_classifier(self.model()))

    def model(self) -> "keras.Model":
        if self.weights is None and self.file is None:
            raise InputError(
                f"The weights of trial {self.trial} are no longer kept. Train it again, as with: "
                f"export --trial {self.trial} --train 5m"
            )
        from nas_a3c.evaluator.builder import classifier
        from nas_a3c.frameworks import keras

        if self.file:
            return keras.saving.load_model(self.file, compile=False)
        weights, network = self.weights or b"", self.network
        if heads.lacks_backbone(weights, network):
            pretrained = backbone_of(network, make_settings(self.info.settings), Display())
            weights = heads.completed(weights, network, pretrained)
        return classifier(network, weights)


def choose(folder: RunFolder, trial: int | None) -> Choice:
    with Store.open(folder.database) as store, store.transaction():
        if trial is None:
            best = store.leaderboard(limit=1)
            if not best or best[0].status != "done":
                raise InputError(
                    f"No network has been trained yet. Go on with: {command('resume', folder.path)}"
                )
            trial = best[0].trial
        evaluation = store.longest_evaluation(trial)
        published = evaluation == store.published()
        weights = WeightCache(folder.weights, cap_bytes=0).get(evaluation.key)
        file = folder.model if published and is_whole_archive(folder.model) else None
        final = store.final_model() if published else None
        own = (final.threshold, final.settled) if final else (None, None)
        return Choice(
            trial, evaluation, store.info, store.samples(), weights, published, file, *own
        )


def export(
    folder: RunFolder,
    output: Path,
    display: Display,
    trial: int | None,
    train: Any,
    quantize: str | None,
    io: str | None,
    dataset: Any,
    force: bool,
) -> list[str]:
    """Write the file, and return what there is to say about it."""
    seconds = parse_duration("--train", train)
    if output.suffix == ".db":
        if trial is not None or train or quantize or io:
            raise InputError("An Optuna study holds every trial, and takes only --output.")
        from nas_a3c.report.study import write_study

        if not force:
            check_outside_runs(output, folder)
        write_study(folder.path, output, force)
        return [f"Wrote {output}. Open it with: optuna-dashboard sqlite:///{output}"]

    choice = choose(folder, trial)
    is_lost = choice.published and not choice.file
    mends = is_lost and not seconds and output.resolve() == folder.model.resolve()
    if not (force or mends):
        check_outside_runs(output, folder)
    check_output(output, quantize, io, force or mends)
    start, is_branched = choice.evaluation, choice.network.design.is_branched
    is_micro = io == "int8" or output.suffix == ".h"
    if io == "int8" and is_branched:
        raise InputError(
            "Solved branches need floats, so they make no integer-only model. "
            "For a microcontroller, search with --max-ram or --max-size."
        )
    images_seen, earlier = start.images_seen, {}
    is_solved = choice.network.design.is_solved
    if trains := bool(seconds or (is_solved and not (choice.weights or choice.file))):
        choice, images_seen = _trained_on(folder, choice, seconds or 0, dataset, display)
        if not is_branched:  # Whose score is of other inputs than the check's.
            figures = start.val_accuracy, start.val_balanced_accuracy, start.score
            names = "accuracy", "balanced_accuracy", choice.info.metric
            earlier = {name: each for name, each in zip(names, figures, strict=True) if each}
    samples, model = unpack(choice.samples), choice.model()
    has_seen = not trains and start.key in RunState.from_json(choice.info.plan).saw_validation
    if choice.settled is None:
        choice = replace(choice, settled=_settled(folder, choice, model, samples, has_seen))
    needs_threshold = bool(quantize or is_micro or not choice.threshold)
    promise, notes = _promise(choice.info, samples, needs_threshold and not force), []
    if promise and not choice.threshold:  # The run's own suits only its final weights.
        choice = replace(choice, threshold=(own := promise.threshold(keras_classifier(model))))
        notes = [wording.threshold(own), *wording.shortfall(own, promise.recall)]
    exported = export_model(
        model,
        choice.card,
        output,
        calibration=samples["calibration"],
        images=samples["images"],
        labels=samples["labels"],
        quantize=quantize,
        io=io,
        arena_estimate=choice.network.ram_bytes if is_micro else 0,
        earlier=earlier,
        promise=promise,
        needs_floats=is_branched,
        force=force or mends,
    )
    if trains or not (choice.published or is_branched):
        notes.append(_training_note(choice, images_seen, trains))
    return exported.describe(is_held_out=not has_seen).splitlines() + notes


def _settled(
    folder: RunFolder, choice: Choice, model: Any, samples: dict[str, np.ndarray], has_seen: bool
) -> dict[str, Any]:
    """From the validation inputs that the run keeps or, if it has seen those, cross-validated."""
    target, held_out = choice.network.task.target, None
    if not has_seen:
        outputs = classify(keras_classifier(model), samples["images"])
        held_out = Predictions.of(target, outputs, samples["labels"], None)
    elif content := WeightCache(folder.weights, 0).get(predictions_key(choice.evaluation.key)):
        held_out = Predictions.from_bytes(target, content)
    return ANSWERINGS[target.kind].calibrated(choice.info.classes, held_out).fields


def _promise(info: RunInfo, samples: dict[str, np.ndarray], is_needed: bool) -> Promise | None:
    if (promise := promise_of(info, samples)) is None or len(promise.positives):
        return promise
    if is_needed:
        raise InputError(
            f"This file needs a threshold of its own, and the run keeps no input of "
            f"{promise.positive!r} to set it by. Use nas-a3c train, or add --force."
        )
    return None


def _training_note(choice: Choice, images: int, is_new: bool) -> str:
    if choice.network.design.is_solved and is_new:
        return f"Trial {choice.trial} has now been solved on {images:,} inputs."
    if choice.network.design.is_solved:
        return f"Trial {choice.trial} was solved on {images:,} inputs. --train 5m gives it more."
    amount = f"{images:,} images, or {images / choice.info.images.train:.1f} epochs"
    if is_new:
        return f"Trial {choice.trial} has now been trained on {amount}."
    advice = "Add --train 5m to train it properly."
    return f"Trial {choice.trial} has been trained on only {amount}. {advice}"


def _trained_on(
    folder: RunFolder, choice: Choice, seconds: float, dataset: Any, display: Display
) -> tuple[Choice, int]:
    is_path = isinstance(dataset, str | os.PathLike)
    moved = {"dataset": dataset} if is_path else {}
    result = retrain(
        folder.path,
        choice.info,
        make_settings(choice.info.settings | moved | {"device": None}),
        None if is_path else dataset,
        choice.evaluation,
        choice.weights,
        seconds,
        display,
    )
    before = choice.evaluation.images_seen if choice.weights and result.steps else 0
    return replace(
        choice, weights=result.weights, file=None, threshold=None, settled=None
    ), before + result.images_seen
