"""The options that say how inputs are found, sized and split."""

import re
from pathlib import Path
from typing import Final, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from nas_a3c.errors import InputError

Task = Literal["classification", "regression", "multilabel"]
CLASSIFICATION: Final = "classification"
REGRESSION: Final = "regression"
MULTILABEL: Final = "multilabel"

MIN_SIDE = 8
MAX_SIDE = 1024
MAX_VALUES = 1_000_000
"""If one input has more values than this, a single training step outlasts a short budget."""

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}
_LENGTH = re.compile(rf"(?i)\s*(\d{{0,9}}\.?\d{{1,9}})\s*({'|'.join(_SECONDS)})?\s*")


class DataSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    data_dir: Path | None = Field(
        default=None,
        description="Where built-in sets are looked for before any download (or NAS_A3C_DATA).",
    )
    split_seed: int = Field(
        default=0, ge=0, description="Seed of the train, validation and test split."
    )
    kind: Literal["auto", "picture", "signal"] = Field(
        default="auto", description="What arrays are, where the default reading is wrong."
    )
    task: Task | None = Field(
        default=None,
        description="classification, regression or multilabel; by default read from the labels.",
    )
    image_size: str | None = Field(
        default=None,
        description="Size to train at, as 64 or as height x width, 48x64; "
        "by default what the data and the budget can bear.",
    )
    rate: float | None = Field(
        default=None,
        gt=0,
        lt=1e9,
        description="Samples a second, such as 16k. Recordings are resampled to it. "
        "Arrays, and logs without a clock, are taken to have this rate.",
    )
    window: str | None = Field(
        default=None,
        description="Cut recordings into windows this long, as 1s or 250ms; "
        "a bare number counts samples.",
    )
    stride: str | None = Field(
        default=None, description="From one window to the next; by default half a window."
    )
    time_column: str | None = Field(
        default=None, description="Name or number of a log's time column, or none."
    )
    channels: str | None = Field(
        default=None, description="The columns that are a log's sensors, with commas between."
    )
    group: str | None = Field(
        default=None,
        description="A column, or a regular expression on the file name, "
        "that marks inputs which must stay in one split; none to ignore the groups that are found.",
    )
    file_column: str | None = Field(
        default=None, description="Name or number of the CSV column that holds file names."
    )
    label_column: str | None = Field(
        default=None, description="Name or number of the CSV column that holds labels."
    )
    label_pattern: str | None = Field(
        default=None,
        description="A regular expression on the file name, or on its path if it holds a /, "
        "whose part in brackets is the label.",
    )
    encoding: str | None = Field(
        default=None,
        description="A table's encoding, such as cp1251, "
        "if it is not UTF-8, UTF-16 or Windows-1252.",
    )
    force: bool = Field(
        default=False,
        description="Go ahead with inputs that are on another scale, hold markers "
        "for no data, or are over the limit of size.",
    )

    @property
    def asked_size(self) -> tuple[int, int] | None:
        return _height_and_width(self.image_size) if self.image_size else None

    @property
    def group_by(self) -> str | None:
        """The column, array or pattern that the user named."""
        return None if self.ignores_groups else self.group

    @property
    def ignores_groups(self) -> bool:
        return (self.group or "").lower() == "none"

    @field_validator(
        *("image_size", "group", "window", "stride", "channels"),
        *("file_column", "label_column", "time_column"),
        mode="before",
    )
    @classmethod
    def _as_text(cls, value: object) -> object:
        if isinstance(value, list | tuple):
            return ",".join(map(str, value))
        return str(value) if isinstance(value, int) else value

    @field_validator("image_size")
    @classmethod
    def _size_is_usable(cls, value: str | None) -> str | None:
        if value is not None:
            _height_and_width(value)
        return value

    @field_validator("rate", mode="before")
    @classmethod
    def _rate_as_number(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if not (found := re.fullmatch(r"(?i)\s*(\d*\.?\d+)\s*(k?)(hz)?\s*", value)):
            raise ValueError(f"'{value}' is not a rate; write it as 100, 62.5 or 16k")
        return float(found[1]) * (1000 if found[2] else 1)

    @field_validator("window", "stride")
    @classmethod
    def _is_a_length(cls, value: str | None) -> str | None:
        if value is not None and not ((found := _LENGTH.fullmatch(value)) and float(found[1])):
            raise ValueError(f"'{value}' is not a length; write it as 1s, 250ms or 128")
        return value

    @field_validator("encoding")
    @classmethod
    def _encoding_is_known(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"'{value}' is not an encoding; write one such as cp1251") from None
        return value


def steps_in(length: str | None, rate: float | None, option: str) -> int | None:
    """Return the number of steps in a --window or a --stride, if one is given."""
    if not (found := _LENGTH.fullmatch(length or "")):
        return None
    if found[2] and not rate:
        raise InputError(
            f"{option} {length} needs the rate, which these files do not tell. Give --rate, or a "
            "number of samples."
        )
    unit = _SECONDS[found[2].lower()] * rate if rate and found[2] else 1
    return max(1, round(float(found[1]) * unit))


def _height_and_width(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*(?:[xX\u00d7]\s*(\d+)\s*)?", text)
    if not match:
        raise ValueError(f"'{text}' is not a size; write 64, or height x width as 48x64")
    size = int(match[1]), int(match[2] or match[1])
    if min(size) < MIN_SIDE or max(size) > MAX_SIDE:
        raise ValueError(f"each side must be from {MIN_SIDE} to {MAX_SIDE} pixels, not {text}")
    return size
