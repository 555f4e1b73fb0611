"""Every setting of a search: one model behind the flags, the TOML file and the Python API."""

import difflib
import os
import tomllib
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from nas_a3c.backbones.catalogue import AUTO, BACKBONES, NONE
from nas_a3c.controller.settings import ControllerSettings, StrategyName
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.errors import InputError
from nas_a3c.text import parse_bytes, parse_count, parse_seconds

DEFAULT_SECONDS = 600.0
MINIMUM_SECONDS = 60.0
ARRAYS = "<arrays>"
"""This name stands for a data set that was handed over in memory."""
MODEL_SUFFIXES = (".keras", ".h5", ".hdf5")
"""With one of these endings, --pretrained names a user's own model."""
MOVABLE = ("dataset", "data_dir", "workers", "scheduler", "device", "cache_size", "stall_timeout")
"""The settings that may change when a run goes on."""

TRAINING = (
    *MOVABLE,
    *DataSettings.model_fields,
    *(
        "out",
        "resume",
        "time",
        "seed",
        "space",
        "pretrained",
        "final_epochs",
        "augment",
        "metric",
    ),
    *("max_params", "max_flops", "max_latency_ms", "max_size", "max_ram", "positive", "min_recall"),
)
"""The settings that bear on training one given design."""

GROWING = {
    "space": "conv",
    "inherit": "none",
    "max_depth": None,
    "start_depth": None,
}
"""Options that only make sense when growing, with the values that leave them out."""


def _from_text(parse: Callable[[str], Any]) -> BeforeValidator:
    def convert(value: Any) -> Any:
        if isinstance(value, timedelta):
            return value.total_seconds()
        return parse(value) if isinstance(value, str) else value

    return BeforeValidator(convert)


def _path_as_text(name: Any) -> Any:
    return str(name) if isinstance(name, Path) else name


def _with_models_in_full(name: str) -> str:
    """Give a model's file its whole path. A run stands for its `best.keras`."""
    path = Path(name).expanduser()
    if name not in (AUTO, NONE, *BACKBONES) and os.path.isfile(path / "search.db"):  # noqa: PTH113
        path /= "best.keras"
    return str(path.resolve()) if path.suffix.lower() in MODEL_SUFFIXES else name


def _long_enough(seconds: float) -> float:
    if seconds < MINIMUM_SECONDS:
        raise ValueError(f"{seconds:g}s is too short to use; the minimum is {MINIMUM_SECONDS:g}s")
    return seconds


Seconds = Annotated[float, _from_text(parse_seconds), Field(gt=0)]
Budget = Annotated[Seconds, AfterValidator(_long_enough)]
Bytes = Annotated[int, _from_text(parse_bytes), Field(gt=0)]
Count = Annotated[int, _from_text(parse_count), Field(gt=0)]
Name = Annotated[str, Field(min_length=1), BeforeValidator(_path_as_text)]
Place = Annotated[Path, AfterValidator(Path.expanduser)]


def _setting(default: Any, description: str, **bounds: Any) -> Any:
    return Field(default=default, description=description, **bounds)


class Settings(DataSettings, ControllerSettings):
    dataset: Name = _setting(
        "digits", "digits, mnist, fashion-mnist, cifar10, cifar100, or the path of your data."
    )
    out: Place | None = _setting(None, "The run folder; by default a new one under runs/.")
    resume: bool = _setting(False, "Go on with the run in --out if there is one, else start it.")
    time: Budget | None = _setting(
        None, "Limit on the whole command, such as 90s, 10m or 2h; 10m if there is no --trials."
    )
    trials: int | None = _setting(
        None,
        "Limit on designs tried in the search; without --time, the final training is short.",
        ge=1,
    )
    seed: int = _setting(0, "Seed of the search and its trainings.", ge=0, lt=2**32)
    warm_start: Place | None = _setting(
        None, "An earlier run whose controller, and whose memo where it applies, to begin from."
    )
    tensorboard: bool = _setting(False, "Write TensorBoard events into the run folder.")

    strategy: Literal[StrategyName, "none"] = _setting(  # type: ignore[assignment]
        "actor-critic", "What proposes designs; none trains the default design for the whole time."
    )
    episode: Literal["auto", "carve", "edit", "grow", "branch"] = _setting(
        "auto",
        "Carve a trained parent, edit whole designs, grow networks from the empty one, or add "
        "solved branches. auto means branch for signals with no --max-size or --max-ram, and "
        "carve for all else. "
        "--space, --inherit, --max-depth and --start-depth imply grow.",
    )
    space: Name = _setting("conv", "The layers on offer: conv, dense, or a TOML file.")
    pretrained: Annotated[Name, AfterValidator(_with_models_in_full)] | None = _setting(
        None,
        f"Start from a pretrained network: auto to choose, one of {', '.join(BACKBONES)}, the "
        "path of its weights, a .keras file or a run to carve, or none. By default auto for your "
        "own pictures, and otherwise none.",
    )
    max_depth: int | None = _setting(
        None, "Steps in an episode, and so the most layers; by default 5 to 8.", ge=1, le=64
    )
    max_params: Count | None = _setting(None, "Limit on the model's parameters, such as 50k.")
    max_flops: Count | None = _setting(None, "Limit on its FLOPs for one image, such as 10M.")
    max_latency_ms: float | None = _setting(
        None,
        "Limit on its time for one input on this machine's CPU: as int8 in LiteRT under a limit "
        "on size or RAM, and else in Keras.",
        gt=0,
    )
    max_size: Bytes | None = _setting(None, "Limit on its int8 LiteRT file, such as 250KB.")
    max_ram: Bytes | None = _setting(
        None, "Limit on its int8 tensor arena in LiteRT for Microcontrollers, such as 64KB."
    )

    inherit: Literal["none", "frozen"] = _setting(
        "none",
        "What a child keeps of its parent: nothing, or its layers, fixed. "
        "Growing on --pretrained, it is frozen.",
    )
    child_epochs: float | None = _setting(None, "Fix each child's amount of training.", gt=0)
    final_epochs: float | None = _setting(None, "Fix the winner's amount of training.", gt=0)
    augment: Literal["auto", "none", "flip", "shift", "both", "camera"] = _setting(
        "auto",
        "How training images are varied. auto measures which changes keep the label. "
        "camera adds changes of light, colour balance, noise and sharpness at full strength.",
    )
    metric: Literal["auto", "accuracy", "balanced_accuracy"] = _setting(
        "auto", "What is rewarded; auto is balanced accuracy when classes are uneven."
    )
    positive: Name | None = _setting(None, "The class that must not be missed, for --min-recall.")
    min_recall: float | None = _setting(
        None, "Set a threshold that finds this share of --positive, such as 0.95.", gt=0, le=1
    )
    memo: bool = _setting(True, "Answer a repeated child from the database.")

    workers: int | None = _setting(
        None,
        "Trainers on this machine; by default one for each core, or for each GPU.",
        ge=1,
        le=256,
    )
    scheduler: Name | None = _setting(None, "A Dask scheduler's address or scheduler file.")
    device: Literal["auto", "cpu", "gpu"] = _setting("auto", "What children train on.")
    cache_size: Bytes = _setting(
        600_000_000,
        "Cap on the weights kept on disk, and on each trainer's cached features; "
        "with GPUs and frozen children the default is up to 25 times as much.",
    )
    stall_timeout: Seconds = _setting(
        300.0, "How long a trainer may give no sign of life before it is replaced."
    )

    @model_validator(mode="before")
    @classmethod
    def _imply(cls, given: dict[str, Any]) -> dict[str, Any]:
        if _growing_options(given) and given.get("episode", AUTO) == AUTO:
            given = given | {"episode": "grow"}
        is_frozen = given.get("pretrained") not in (None, NONE) and given.get("episode") == "grow"
        return ({"inherit": "frozen"} if is_frozen else {}) | given

    @model_validator(mode="after")
    def _combine(self) -> Self:
        if self.resume and self.out is None:
            raise ValueError("--resume needs --out, to know which run to go on with")
        if self.parent_file and self.episode not in (AUTO, "carve"):
            other = flag(names[0]) if (names := _growing_options(vars(self))) else "--episode"
            raise ValueError(f"A model of your own is carved, so leave out {other}")
        if self.pretrained == AUTO and self.episode == "grow":
            raise ValueError("--pretrained auto chooses whole designs. To grow, name a backbone")
        if self.backbone and self.episode == "grow" and self.inherit != "frozen":
            raise ValueError("Layers grow on a backbone's cached features, so use --inherit frozen")
        if (names := _growing_options(vars(self))) and self.episode != "grow":
            raise ValueError(
                f"{flag(names[0])} is for growing, and cannot go with --episode {self.episode}"
            )
        if self.episode == "branch" and (self.is_tight or self.backbone):
            raise ValueError(
                "--episode branch makes no model for --max-size, --max-ram or --pretrained"
            )
        if self.strategy == "none" and self.episode == "grow":
            other = flag(names[0]) if names else "--episode grow"
            raise ValueError(
                f"--strategy none trains the default design, and cannot go with {other}"
            )
        if (self.positive is None) != (self.min_recall is None):
            raise ValueError("--positive and --min-recall go together: give both, or neither")
        if self.scheduler and self.workers:
            raise ValueError("--workers counts local trainers, and cannot go with --scheduler")
        return self

    @property
    def backbone(self) -> str | None:
        """The value of --pretrained, unless that is none or a user's own model."""
        return None if self.pretrained == NONE or self.parent_file else self.pretrained

    @property
    def parent_file(self) -> Path | None:
        """The user's own model, if --pretrained names one."""
        path = Path(self.pretrained or "")
        return path if path.suffix.lower() in MODEL_SUFFIXES else None

    @property
    def is_tight(self) -> bool:
        """Whether the model is for a device that limits its file or its RAM."""
        return bool(self.max_size or self.max_ram)

    @property
    def seconds(self) -> float | None:
        return self.time or (None if self.trials else DEFAULT_SECONDS)


def _growing_options(values: Mapping[str, Any]) -> list[str]:
    return [name for name, unused in GROWING.items() if values.get(name, unused) != unused]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def make_settings(values: Mapping[str, Any], config: Path | str | None = None) -> Settings:
    """`values` win over the TOML file. A value of None counts as not given."""
    given = {name: value for name, value in values.items() if value is not None}
    try:
        return Settings.model_validate((_read_config(Path(config)) if config else {}) | given)
    except ValidationError as error:
        raise InputError(_explain(error)) from error


def parse_duration(option: str, value: Any) -> float | None:
    try:
        return TypeAdapter(Seconds | None).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{option} takes a duration such as 90s or 10m, not {value!r}.") from error


def _read_config(path: Path) -> dict[str, Any]:
    try:
        content = tomllib.loads(path.expanduser().read_text("utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"--config {path} cannot be read as TOML: {error}") from error
    return {name.replace("-", "_"): value for name, value in content.items()}


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    message = first["msg"].removeprefix("Value error, ")
    if not first["loc"]:
        return f"{message}."
    name = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        close = difflib.get_close_matches(name, Settings.model_fields, n=1)
        return f"There is no setting {name!r}." + (f" Did you mean {close[0]!r}?" if close else "")
    given = "" if first["type"] == "value_error" else f", not {first['input']!r}"
    return f"{flag(name)}: {message}{given}."
