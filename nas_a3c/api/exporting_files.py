"""From a `.keras` file that was trained elsewhere to any format, with the usual checks."""

import importlib.util
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nas_a3c import datasets
from nas_a3c.api.evaluating import Place, card_file
from nas_a3c.backbones.pretrained import BackboneFiles
from nas_a3c.datasets.batches import batches, labels_for, pixels_for
from nas_a3c.datasets.checks import LEFT_OUT
from nas_a3c.display import Display
from nas_a3c.errors import InputError
from nas_a3c.evaluator.device import Device
from nas_a3c.export.card import read_card
from nas_a3c.export.formats import check_output
from nas_a3c.export.model_file import ModelFile
from nas_a3c.export.writing import export_model
from nas_a3c.files import unpack
from nas_a3c.inference.card import ModelCard
from nas_a3c.layers import nodes
from nas_a3c.modes import users_model
from nas_a3c.report.output import check_outside_runs
from nas_a3c.run.data import load_dataset
from nas_a3c.run.description import choose_target, sample_count, samples
from nas_a3c.run.planning import Planner
from nas_a3c.run.problem import Problem
from nas_a3c.settings import Settings, make_settings
from nas_a3c.space.definition import read_definition
from nas_a3c.space.footprint import arena_bytes
from nas_a3c.store import RunFolder
from nas_a3c.targets import ANSWERINGS

if TYPE_CHECKING:
    from nas_a3c.frameworks import keras

USUAL_SIDE = 224
"""Photos are reduced to this side for a model that takes any size."""


@dataclass(frozen=True)
class _Source:
    model: "keras.Model"
    """It takes raw inputs, and gives the outputs that its card names."""
    card: ModelCard
    samples: Mapping[str, np.ndarray]
    """The `calibration` inputs, and the `images` and `labels` that the export is checked on."""


def export_file(
    path: Path,
    output: Path,
    display: Display,
    card: Place | None,
    reading: Mapping[str, Any],
    quantize: str | None,
    io: str | None,
) -> list[str]:
    """Write the file, and return what there is to say. `reading` holds the data's settings."""
    if not reading.get("dataset"):
        raise InputError("To export a .keras file, name labelled data to check it on: --dataset.")
    if output.resolve() == path.resolve():
        raise InputError(f"{output} is the model itself. Choose another --output.")
    settings, file = make_settings(reading), ModelFile(path)
    if not settings.force:
        check_outside_runs(output, RunFolder(path.parent))
    check_output(output, quantize, io, settings.force)
    known = read_card(lender) if (lender := card_file(card)) else file.card
    source = _as_it_is(file, known, settings) if known else _measured(file, settings, display)
    if (needs_floats := users_model.is_of_branches(source.card)) and io == "int8":
        raise InputError("Solved branches need floats, so they make no integer-only model.")
    is_micro = io == "int8" or output.suffix == ".h"
    exported = export_model(
        source.model,
        source.card,
        output,
        calibration=source.samples["calibration"],
        images=source.samples["images"],
        labels=source.samples["labels"],
        quantize=quantize,
        io=io,
        arena_estimate=_arena_estimate(source) if is_micro else 0,
        needs_floats=needs_floats,
        force=settings.force,
    )
    return replace(exported, basis="inputs that it may have learned from").describe().splitlines()


def _as_it_is(file: ModelFile, card: ModelCard, settings: Settings) -> _Source:
    """A model with a card is one of ours. The data is read as `evaluate` reads it."""
    model, inputs = file.model, card.inputs
    shapes = (tuple(each[0].shape[1:]) for each in (model.inputs, model.outputs))
    if tuple(shapes) != (card.input_shape, (len(card.classes),)):
        raise InputError(
            f"{file.path} does not suit that card, which takes {card.input_shape} and has "
            f"{len(card.classes)} outputs. Leave out --card to have the model measured."
        )
    settings = settings.model_copy(update={"task": card.task})
    listing = datasets.listing_of(settings.dataset, settings, card.classes, inputs)
    labels, unknown = labels_for(listing, card.classes)
    is_usable = (listing.splits != LEFT_OUT) & (labels < len(card.classes) if unknown else True)
    count = sample_count(np.empty(inputs.shape, inputs.dtype))
    wanted = np.random.default_rng(0).permutation(np.flatnonzero(is_usable))[: 2 * count]
    found: dict[int, np.ndarray] = {}
    for batch in batches(pixels_for(listing, inputs, settings.force), inputs):
        rows = np.isin(batch.places, wanted)
        found |= dict(zip(batch.places[rows].tolist(), batch.inputs[rows], strict=True))
    if not (places := [each for each in wanted.tolist() if each in found]):
        raise InputError(f"Nothing in {listing.name} could be read.")
    kept = np.array([found[each] for each in places])
    chosen = {
        "calibration": kept[-count:],
        "images": kept[:count],
        "labels": labels[places[:count]],
    }
    return _Source(model, replace(card, data=None, saw_validation=None), chosen)


def _measured(file: ModelFile, settings: Settings, display: Display) -> _Source:
    """Any other model is read as a parent is, so that it takes raw inputs and gives our outputs."""
    settings, _ = users_model.prepare(file, settings, None)
    from nas_a3c.evaluator.builder import classifier

    dataset = load_dataset(settings, None, lambda _: USUAL_SIDE, display)
    target, definition = choose_target(settings, dataset), read_definition(settings.space)
    problem = Problem(settings, dataset, target, definition, BackboneFiles(None, display.say))
    problem = users_model.adopt(problem, file, None, display)
    network = Planner(problem, Device(), None).task.network(users_model.design_of(problem))
    settled = ANSWERINGS[dataset.task].calibrated(dataset.classes, None).fields
    card = replace(problem.card, architecture=network.name, **settled)
    return _Source(classifier(network, problem.model_weights), card, unpack(samples(dataset, None)))


def _arena_estimate(source: _Source) -> int:
    """Estimate the arena from the model's graph, unless `tflite-micro` is there to measure it."""
    if importlib.util.find_spec("tflite_micro"):
        return 0
    from nas_a3c.evaluator.carving.reading import read

    mirrors = sum(type(each).__name__ == "Flip" for each in source.model.operations)
    return 2**mirrors * arena_bytes(source.card.input_shape, nodes.costs(read(source.model)[0]))
