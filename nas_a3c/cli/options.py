"""Flags made from the settings model, so that the two cannot drift apart."""

import inspect
import typing
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal

import typer

from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.settings import Settings, flag

PANELS = {
    "Run": ("dataset", "out", "resume", "time", "trials", "seed", "warm_start", "tensorboard"),
    "Data": tuple(DataSettings.model_fields),
    "Space and limits": (
        *("episode", "space", "pretrained", "max_depth", "max_params", "max_flops"),
        *("max_latency_ms", "max_size", "max_ram"),
    ),
    "Training": ("inherit", "child_epochs", "final_epochs", "augment", "metric", "memo"),
    "Threshold": ("positive", "min_recall"),
    "Trainers": ("workers", "scheduler", "device", "cache_size", "stall_timeout"),
    "Controller": tuple(ControllerSettings.model_fields),
}


def with_settings(names: Collection[str], show_default: bool = False) -> Callable:
    """Give a command a flag for each of these settings. It gets them, as typed, in `**keywords`."""

    def decorate(command: Callable) -> Callable:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        flags = [
            _parameter(name, panel, show_default)
            for panel, members in PANELS.items()
            for name in members
            if name in names
        ]
        command.__signature__ = signature.replace(parameters=own + flags)  # type: ignore[attr-defined]
        return command

    return decorate


def choices(name: str) -> tuple[str, ...]:
    annotation = Settings.model_fields[name].annotation
    return typing.get_args(annotation) if typing.get_origin(annotation) is Literal else ()


def _parameter(name: str, panel: str, show_default: bool) -> inspect.Parameter:
    field = Settings.model_fields[name]
    switch = field.annotation is bool
    kind: Any = bool | None if switch else str | None
    declaration = flag(name) + (f"/{flag('no_' + name)}" if switch and field.default else "")
    sentences = [field.description or ""]
    if choices(name):
        sentences.append(f"One of: {', '.join(choices(name))}.")
    if show_default and not switch and field.default is not None:
        sentences.append(f"Default: {field.default}.")
    option = typer.Option(
        declaration,
        help=" ".join(sentences),
        metavar=None if switch else "<value>",
        rich_help_panel=panel,
        show_default=False,
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )
