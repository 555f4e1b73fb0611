"""From a user's settings and data to a new run's problem and mode, or to a quick refusal."""

import math
import time
from dataclasses import dataclass, replace
from functools import cache

from nas_a3c.backbones.catalogue import AUTO, BACKBONES, NONE
from nas_a3c.backbones.pretrained import BackboneFiles
from nas_a3c.datasets.in_memory import Arrays
from nas_a3c.datasets.loading import builtin_name
from nas_a3c.display import Display
from nas_a3c.errors import InputError
from nas_a3c.evaluator.device import Device
from nas_a3c.modes import MODES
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
    is_default = not order and wants_backbones_by_default(settings)
    is_open = is_default or settings.backbone == AUTO
    backbones = BackboneFiles(AUTO if is_open else settings.backbone, display.say)
    unreachable = cache(backbones.keep_what_can_be_had) if is_open else list

    def choose_side(images: int) -> int:
        nonlocal side
        unreachable()
        return (side := (order and order.side) or photo_side(settings, bool(backbones), images))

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

    name = "given" if order else _mode(settings, dataset.inputs.is_sequence)
    settings, target = MODES[name].completed(settings), choose_target(settings, dataset)
    problem = Problem(settings, dataset, target, definition, backbones)
    planner = Planner(problem, Device(), settings.seconds)
    if order:
        design = order.design.network(planner.task).design
        if design.method == "taps" and settings.augment != "auto":
            design = design.but(augment=camera_of(planner.task.base.augment))
        problem = replace(problem, given=str(design))
    _check_data(problem)
    MODES[name].check(replace(planner, problem=problem))
    return problem, opening.new_state(problem, name, short_names=name == "grow", image_side=side)


def wants_backbones_by_default(settings: Settings) -> bool:
    """Tell whether a search of pictures would start from a backbone. Few of those fit a board."""
    is_open = settings.pretrained is None and settings.episode == "auto"
    return is_open and not (settings.is_tight or builtin_name(settings.dataset))


def photo_side(settings: Settings, has_backbones: bool, images: int) -> int:
    """Choose the side of the square that photos are reduced to."""
    if settings.episode == "grow":
        return affordable_side(settings, images, *((128, 64) if has_backbones else (48, 32)))
    if has_backbones:  # Each design resizes them again.
        return 256 if images <= 3_000 else 224 if images <= 10_000 else 128
    return affordable_side(settings, images, usual=80, least=32)


def _mode(settings: Settings, is_sequence: bool) -> str:
    if settings.episode in ("grow", "branch"):
        return settings.episode
    if settings.episode == "auto" and is_sequence and not settings.is_tight:
        return "branch"
    return "transfer" if settings.backbone else "edit"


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
