"""From a user's settings and data to a new run's problem and mode, or to a quick refusal."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from nas_a3c.backbones.catalogue import AUTO, BACKBONES, NONE
from nas_a3c.backbones.pretrained import BackboneFiles
from nas_a3c.datasets.in_memory import Arrays
from nas_a3c.datasets.loading import builtin_name
from nas_a3c.display import Display
from nas_a3c.errors import InputError
from nas_a3c.evaluator.device import Device
from nas_a3c.export.model_file import ModelFile
from nas_a3c.layers.graph import Graph
from nas_a3c.modes import MODES, backbone_starts, parents, users_model
from nas_a3c.run import opening
from nas_a3c.run.data import load_dataset, require_time_after_decoding
from nas_a3c.run.description import choose_target
from nas_a3c.run.planning import Planner, affordable_side
from nas_a3c.run.problem import Problem
from nas_a3c.run.state import RunState
from nas_a3c.settings import Settings
from nas_a3c.space.definition import SpaceDefinition, read_definition
from nas_a3c.space.design import Design, camera_of
from nas_a3c.space.given import GivenDesign
from nas_a3c.targets.threshold import require_positives

SMALLEST_PHOTO = 24
SMALLEST_CHILD = {"max_size": 48_000, "max_ram": 40_000, "max_params": 20_000, "max_flops": 3e6}
"""Under lower limits, too little of a backbone would be left to be worth its download."""
LARGE_BACKBONE = {"max_params": 22e6, "max_flops": 3e9, "max_latency_ms": 100} | dict.fromkeys(
    ("max_size", "max_ram"), math.inf
)
"""DINOv2 needs about this much at a fair resolution, and int8 would ruin it."""


@dataclass(frozen=True)
class Order:
    """What `train` is to train."""

    design: GivenDesign
    definition: SpaceDefinition
    image_side: int | None = None
    """The side of the photos in the run that the design comes from."""

    @property
    def side(self) -> int | None:
        size = self.design.size
        return self.image_side or (round(math.sqrt(math.prod(size))) if size else None)


def pose(
    settings: Settings,
    arrays: Arrays | None,
    order: Order | None,
    display: Display,
    started: float,
    warnings: tuple[str, ...] = (),
) -> tuple[Problem, RunState]:
    """Read the data, choose the backbones and the mode, and refuse what cannot work."""
    definition, side = order.definition if order else read_definition(settings.space), None
    opening.check_options(settings)
    if model := ModelFile(settings.parent_file) if settings.parent_file else None:
        settings, has_own_test = users_model.prepare(model, settings, arrays)
    is_default = not order and wants_backbones_by_default(settings)
    is_open = is_default or settings.backbone == AUTO
    backbones = BackboneFiles(AUTO if is_open else settings.backbone, display.say)
    unreachable = cache(backbones.keep_what_can_be_had) if is_open else list

    def choose_side(images: int) -> int:
        nonlocal side
        unreachable()
        return (side := (order and order.side) or photo_side(settings, backbones, images))

    dataset = load_dataset(settings, arrays, choose_side, display, limit=settings.seconds)
    downloads = dataset.download_seconds + backbones.seconds
    require_time_after_decoding(settings.seconds, time.monotonic() - started - downloads)
    if is_open:
        is_tiny = min(dataset.inputs.grid[:2]) < SMALLEST_PHOTO
        if not (dataset.inputs.is_picture or is_default):
            display.say("Pretrained networks are for pictures, so this search starts from nothing.")
        if not dataset.inputs.is_picture or (is_default and is_tiny):
            backbones = BackboneFiles(None, display.say)
        elif missing := ", ".join(unreachable()):
            warning = f"The hub could not be reached, so the search went without {missing}."
            if not backbones:
                warning += " On photos, starting from nothing is usually far less accurate."
            warnings = (*warnings, warning)
        settings = settings.model_copy(update={"pretrained": AUTO if backbones else NONE})
    for warning in warnings:
        display.say(f"Warning: {warning}")
    dataset = replace(dataset, warnings=(*dataset.warnings, *warnings))

    name = "given" if order else _mode(settings, backbones, dataset.inputs.is_sequence)
    settings, target = MODES[name].completed(settings), choose_target(settings, dataset)
    problem = Problem(settings, dataset, target, definition, backbones)
    if model:
        stem = order.design.model if order else None
        problem = users_model.adopt(problem, model, stem, display)
        problem = users_model.with_caveats(problem, has_own_test, display)
    planner = Planner(problem, Device(), settings.seconds)
    if order:
        problem = _with_the_order(planner, order)
    _check_data(problem)
    MODES[name].check(replace(planner, problem=problem))
    return problem, opening.new_state(problem, name, short_names=name == "grow", image_side=side)


def _with_the_order(planner: Planner, order: Order) -> Problem:
    problem, task = planner.problem, planner.task

    def read(design: Design) -> Graph:
        return parents.read(problem, task, design)[0]

    if (backbone := order.design.backbone) and backbone not in problem.backbones:
        raise InputError(f"The design needs {backbone}, and --pretrained holds another.")
    design = (network := order.design.network(task, read)).design
    if design.method == "taps" and problem.settings.augment != "auto":
        design = design.but(augment=camera_of(task.base.augment))
    return replace(problem, given=str(design), parents=network.task.parents)


def wants_backbones_by_default(settings: Settings) -> bool:
    """Tell whether a search of pictures would start from a backbone."""
    is_open = settings.pretrained is None and settings.episode in ("auto", "carve")
    return is_open and _allows(settings, SMALLEST_CHILD) and not builtin_name(settings.dataset)


def photo_side(settings: Settings, backbones: BackboneFiles, images: int) -> int:
    """Choose the side of the square that photos are reduced to."""
    if settings.episode == "grow":
        return affordable_side(settings, images, *((128, 64) if backbones else (48, 32)))
    if _carves_a_backbone(settings, backbones):
        return backbone_starts.side_for(settings, images)
    if backbones:  # Each design resizes them again.
        return 256 if images <= 3_000 else 224 if images <= 10_000 else 128
    return affordable_side(settings, images, usual=80, least=32)


def _mode(settings: Settings, backbones: BackboneFiles, is_sequence: bool) -> str:
    if settings.parent_file:
        return "carve model"
    if settings.episode in ("grow", "branch"):
        return settings.episode
    if settings.episode == "auto" and is_sequence and not settings.is_tight:
        return "branch"
    if backbones:
        return "carve backbone" if _carves_a_backbone(settings, backbones) else "transfer"
    return "edit" if settings.episode == "edit" else "carve"


def _carves_a_backbone(settings: Settings, backbones: BackboneFiles) -> bool:
    """A backbone is used whole where the limits leave room for the strongest."""
    is_limited = not _allows(settings, LARGE_BACKBONE)
    is_wanted = settings.episode == "carve" or (settings.episode == "auto" and is_limited)
    return is_wanted and any(BACKBONES[name].can_be_carved for name in backbones)


def _allows(settings: Settings, needs: Mapping[str, float]) -> bool:
    return all((getattr(settings, name) or math.inf) >= least for name, least in needs.items())


def _check_data(problem: Problem) -> None:
    settings, dataset = problem.settings, problem.dataset
    backbone = next(iter(problem.backbones), None)
    if backbone and not dataset.inputs.is_picture:
        raise InputError("--pretrained is for pictures, and this data is not. Leave it out.")
    given = problem.given and camera_of(Design.parse(problem.given).augment).options
    if (given or settings.augment == "camera") and not dataset.inputs.is_picture:
        cause = f"The design's {given[0][0]}" if given else "--augment camera"
        raise InputError(f"{cause} is for pictures, and this data is not. Leave it out.")
    if dataset.inputs.grid[0] < 2:
        raise InputError(
            f"One input has the shape {dataset.input_shape}, which is a single row or step. "
            "Give pictures as (height, width, channels), and sequences as (steps, channels)."
        )
    if settings.positive:
        require_positives(settings.positive, dataset.classes, dataset.validation.labels)
    is_named = backbone and settings.pretrained != AUTO
    if is_named and settings.is_tight and not BACKBONES[backbone or ""].survives_int8:
        sturdy = " or ".join(name for name, each in BACKBONES.items() if each.survives_int8)
        raise InputError(f"int8 would ruin {backbone}. Under these limits use auto, {sturdy}.")
