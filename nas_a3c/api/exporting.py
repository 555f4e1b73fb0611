"""From a run folder to a model, and on to a file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nas_a3c.backbones.pretrained import BackboneFiles, Pretrained
from nas_a3c.display import Display
from nas_a3c.errors import InputError
from nas_a3c.export.formats import check_output
from nas_a3c.export.writing import export_model
from nas_a3c.files import is_whole_archive, unpack
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import Model, classify, keras_classifier
from nas_a3c.inference.promise import Promise
from nas_a3c.records import Evaluation, Threshold
from nas_a3c.report import wording
from nas_a3c.report.output import check_outside_runs
from nas_a3c.run import opening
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

MOST_CHECKED_FLOPS, SPOT_CHECKED = 50e9, 6
"""Where checking a file of floats would cost more than this, it is checked on so few inputs.

Floats must give the very outputs of Keras, which a few inputs show as well as many.
"""


@dataclass(frozen=True)
class ChosenTrial:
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
    """The run's threshold, if it was chosen for this very model."""
    settled: Mapping[str, Any] | None
    """The run's margin or labels' thresholds, if they were set for this very model."""
    saw_validation: bool

    @property
    def card(self) -> ModelCard:
        architecture = self.evaluation.architecture
        card = model_card(self.info, architecture, self.threshold, self.settled or {})
        return replace(card, saw_validation=self.saw_validation)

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
        from nas_a3c.evaluator.builder import classifier, with_backbone
        from nas_a3c.frameworks import keras

        if self.file:
            return keras.saving.load_model(self.file, compile=False)

        def fetch(backbone: str) -> Pretrained:
            return BackboneFiles(self.info.settings["pretrained"], Display().say)[backbone]

        return classifier(self.network, with_backbone(self.network, self.weights or b"", fetch))


def choose(folder: RunFolder, trial: int | None) -> ChosenTrial:
    with Store.open(folder.database) as store, store.transaction():
        if trial is None:
            best = store.leaderboard(limit=1)
            if not best or not best[0].is_best:
                raise InputError(
                    f"No network has been trained yet. Go on with: {command('resume', folder.path)}"
                )
            trial = best[0].trial
        evaluation = store.longest_evaluation(trial)
        published = evaluation == store.published()
        weights = WeightCache(folder.weights, cap_bytes=0).get(evaluation.key)
        file = folder.model if published and is_whole_archive(folder.model) else None
        final = store.final_model() if published else None
        threshold, settled = (final.threshold, final.settled) if final else (None, None)
        info, samples = store.info, store.samples()
    has_seen = evaluation.key in RunState.from_json(info.plan).saw_validation
    return ChosenTrial(
        trial, evaluation, info, samples, weights, published, file, threshold, settled, has_seen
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
    start, design = choice.evaluation, choice.network.design
    is_micro = io == "int8" or output.suffix == ".h"
    if io == "int8" and design.needs_floats:
        raise InputError(
            "Solved branches need floats, so they make no integer-only model. "
            "For a microcontroller, search with --max-ram or --max-size."
        )
    images_seen, earlier = start.images_seen, {}
    # Weights that took no gradient steps are quick to make again.
    if trains := bool(seconds or not (start.steps or choice.weights or choice.file)):
        choice, images_seen = _trained_on(folder, choice, seconds or 0, dataset, display)
        # Branches and untuned children were scored on other inputs than the check's.
        if design.method != "branches" and (start.steps or not design.carving):
            figures = start.val_accuracy, start.val_balanced_accuracy, start.score
            names = "accuracy", "balanced_accuracy", choice.info.metric
            earlier = {name: each for name, each in zip(names, figures, strict=True) if each}
    samples, model = unpack(choice.samples), choice.model()
    target, held_out = choice.network.task.target, None
    checked = {name: samples[name] for name in ("images", "labels")}
    if not choice.saw_validation:
        if choice.settled is None:
            outputs = classify(keras_classifier(model), samples["images"])
            held_out = Predictions.of(target, outputs, samples["labels"], None)
    elif not trains and (content := WeightCache(folder.weights, 0).get(predictions_key(start.key))):
        checked = _cross_validated(samples, held_out := Predictions.from_bytes(target, content))
        is_dear = len(checked["labels"]) * choice.network.flops > MOST_CHECKED_FLOPS
        if is_dear and not (quantize or is_micro):
            checked = {name: checked[name][:SPOT_CHECKED] for name in ("images", "labels")}
    if choice.settled is None:
        answering = ANSWERINGS[target.kind].calibrated(choice.info.classes, held_out)
        choice = replace(choice, settled=answering.fields)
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
        **checked,
        target=target,
        quantize=quantize,
        io=io,
        arena_estimate=choice.network.ram_bytes if is_micro else 0,
        earlier=earlier,
        promise=promise,
        needs_floats=design.needs_floats,
        allows_floats=not any(map(choice.info.settings.get, ("max_size", "max_ram"))),
        force=force or mends,
    )
    if trains or not (choice.published or design.method == "branches"):
        notes.append(_training_note(choice, images_seen, trains))
    return exported.describe().splitlines() + notes


def _cross_validated(samples: dict[str, np.ndarray], held_out: Predictions) -> dict[str, Any]:
    """Pair the inputs that the run keeps with their outputs from heads solved without them."""
    inputs = np.concatenate([samples["images"], samples["calibration"][::-1]])
    rows = held_out.rows  # A training input's is negative, and so counts from the end.
    kept = held_out.only((-len(samples["calibration"]) <= rows) & (rows < len(samples["images"])))
    return {"images": inputs[kept.rows], "labels": kept.labels, "cross_validated": kept.outputs}


def _promise(info: RunInfo, samples: dict[str, np.ndarray], is_needed: bool) -> Promise | None:
    if (promise := promise_of(info, samples)) is None or len(promise.positives):
        return promise
    if is_needed:
        raise InputError(
            f"This file needs a threshold of its own, and the run keeps no input of "
            f"{promise.positive!r} to set it by. Use nas-a3c train, or add --force."
        )
    return None


def _training_note(choice: ChosenTrial, images: int, is_new: bool) -> str:
    if choice.network.design.carving:
        tuned = "and tuned" if choice.evaluation.steps else "and not tuned. --train 5m tunes it"
        return f"Trial {choice.trial} was carved from its parent, {tuned}."
    if choice.network.design.method != "trained":
        if is_new:
            return f"Trial {choice.trial} has now been solved on {images:,} inputs."
        return f"Trial {choice.trial} was solved on {images:,} inputs. --train 5m gives it more."
    amount = f"{images:,} images, or {images / choice.info.images.train:.1f} epochs"
    if is_new:
        return f"Trial {choice.trial} has now been trained on {amount}."
    advice = "Add --train 5m to train it properly."
    return f"Trial {choice.trial} has been trained on only {amount}. {advice}"


def _trained_on(
    folder: RunFolder, choice: ChosenTrial, seconds: float, dataset: Any, display: Display
) -> tuple[ChosenTrial, int]:
    from nas_a3c.modes.further import further

    is_path = isinstance(dataset, str | os.PathLike)
    moved = {"dataset": dataset} if is_path else {}
    settings = make_settings(choice.info.settings | moved | {"device": None})
    arrays = None if is_path else dataset
    with opening.scratch(folder, choice.info, settings, arrays, display) as scratch:
        done, weights = further(scratch, folder, choice.evaluation, seconds)
    choice = replace(
        choice, evaluation=done, weights=weights, file=None, threshold=None, settled=None
    )
    has_seen = choice.saw_validation and done.inherits is not None
    return replace(choice, saw_validation=has_seen), done.images_seen
