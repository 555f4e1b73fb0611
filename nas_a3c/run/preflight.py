"""Refusing what cannot work, before any slow work and before a folder is made."""

from nas_a3c.datasets import Dataset
from nas_a3c.errors import InputError, require_extra
from nas_a3c.evaluator.hardware import place_here
from nas_a3c.run.planning import Brief
from nas_a3c.settings import AUTO, Settings
from nas_a3c.space.backbones import BACKBONES
from nas_a3c.space.given import GivenDesign
from nas_a3c.space.network import Network
from nas_a3c.store import RunFolder, Store
from nas_a3c.targets.threshold import require_positives

FEW_IMAGES = 5_000


def would_gain_from_pretraining(settings: Settings, dataset: Dataset) -> bool:
    """A small set of images that are large enough to be photos."""
    photos = dataset.inputs.is_picture and min(dataset.input_shape[:2]) >= 24
    return photos and len(dataset.train) < FEW_IMAGES and not settings.pretrained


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
