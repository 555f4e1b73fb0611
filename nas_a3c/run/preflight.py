"""Refusing what cannot work, before any slow work and before a folder is made."""

from collections.abc import Sequence

from nas_a3c.backbones.catalogue import AUTO, BACKBONES
from nas_a3c.datasets import Dataset
from nas_a3c.datasets.loading import builtin_name
from nas_a3c.errors import InputError, require_extra
from nas_a3c.evaluator.hardware import place_here
from nas_a3c.run.planning import Brief
from nas_a3c.settings import Settings
from nas_a3c.space.given import GivenDesign
from nas_a3c.space.network import Network
from nas_a3c.store import RunFolder, Store
from nas_a3c.targets.threshold import require_positives

SMALLEST_PHOTO = 24


def is_pretrained_by_default(settings: Settings) -> bool:
    """If the data turns out to be pictures. Few backbones fit a board."""
    is_open = settings.pretrained is None and settings.episode == "auto"
    return is_open and not (settings.is_tight or builtin_name(settings.dataset))


def suits_a_backbone(dataset: Dataset, is_default: bool) -> bool:
    is_large = min(dataset.inputs.grid[:2]) >= SMALLEST_PHOTO
    return dataset.inputs.is_picture and (is_large or not is_default)


def going_without(names: Sequence[str], has_others: bool) -> str:
    loss = "" if has_others else " On photos, starting from nothing is usually far less accurate."
    return f"The hub could not be reached, so the search went without {', '.join(names)}.{loss}"


def check_options(settings: Settings, *, new: bool = True) -> None:
    if settings.tensorboard:
        require_extra("--tensorboard", "tensorboard", "tensorboard")
    if not settings.scheduler:
        place_here(settings.workers, settings.device)
    if new and settings.warm_start:
        Store.open(RunFolder.find(settings.warm_start).database).close()


def check_data(brief: Brief) -> None:
    settings, dataset, backbone = brief.settings, brief.dataset, next(iter(brief.backbones), None)
    if backbone and not dataset.inputs.is_picture:
        raise InputError("--pretrained is for pictures, and this data is not. Leave it out.")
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


def check_given(brief: Brief, design: GivenDesign) -> Network:
    """It is trained as it is, so one that is over a limit is refused, and not made smaller."""
    if design.backbone and design.backbone not in brief.backbones:
        raise InputError(f"The design needs {design.backbone}, and --pretrained holds another.")
    network = design.network(brief.task)
    for each in brief.limits:
        if not each.allows(network):
            raise InputError(
                f"This design needs {each.measure(network):,.0f}, which is over {each.option} "
                f"{each.maximum:,.0f}. Narrow it, or let a search find one that fits."
            )
    return network
