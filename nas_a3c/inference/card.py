"""What a model file says about itself, so that the file alone is enough to label a photo."""

import json
from collections.abc import Sequence
from dataclasses import MISSING, asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.inputs import PICTURES, InputSpec, Range
from nas_a3c.targets import ANSWERINGS, Answering, Classes

CARD_VERSION = 3
"""The newest format. A card is written in the oldest one that has all of its fields."""

_OF_VERSION_3 = {"rate", "source", "channel_names", "time_column", "stride", "longest_clip", "task"}
_NOTES = {"data", "saw_validation", "backbone_source", "backbone_licence", "step_titles"}
"""Fields that a reader of any version may safely ignore."""


@dataclass(frozen=True)
class ModelCard:
    """How to feed a model and read its answer. `InputSpec` describes the fields that it shares."""

    classes: tuple[str, ...]
    """The names of the model's outputs, in order."""
    input_shape: tuple[int, ...]
    """The shape of one input: for a picture, its height, width and channels."""
    resize: str
    """How a photo was brought to `input_shape`."""
    architecture: str
    pixel_range: Range | None = None
    dtype: str = PICTURES
    channels_first: bool = False
    mean: tuple[float, ...] = ()
    deviation: tuple[float, ...] = ()
    input_scale: tuple[float, ...] = ()
    input_zero_point: tuple[float, ...] = ()
    """An int8 input is round(value / scale + zero point), with one pair or one for each channel."""
    positive: str | None = None
    threshold: float | None = None
    """`positive` is the answer from this probability on, and below it the likeliest other class."""
    data: str | None = None
    """The start of the fingerprint of the data that it was trained on."""
    saw_validation: bool | None = None
    """Whether the model has learned from that data's validation split too, where the card says."""
    backbone_source: str | None = None
    backbone_licence: str | None = None
    rate: float | None = None
    source: str | None = None
    channel_names: tuple[str, ...] = ()
    time_column: str | None = None
    step_titles: tuple[str, ...] = ()
    stride: int = 0
    longest_clip: int = 0
    task: str = Classes.kind
    margin: float | None = None
    """For a number, the true value is within this of the answer nine times in ten."""
    thresholds: tuple[float, ...] = ()
    """For several labels, the probability from which each is present."""

    def __post_init__(self) -> None:
        # Lists and NumPy's strings and integers would not compare equal once read back, or not
        # be written at all.
        for name in ("classes", "channel_names", "step_titles"):
            object.__setattr__(self, name, tuple(map(str, getattr(self, name))))
        object.__setattr__(self, "input_shape", tuple(map(int, self.input_shape)))
        for name in ("mean", "deviation", "input_scale", "input_zero_point", "thresholds"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        if self.pixel_range is not None:
            low, high = map(float, self.pixel_range)
            object.__setattr__(self, "pixel_range", (low, high))
        if self.task not in ANSWERINGS or not self.answering:
            raise ValueError("not a kind of target")

    @classmethod
    def of(
        cls, classes: Sequence[str], inputs: InputSpec, architecture: str, task: str = Classes.kind
    ) -> "ModelCard":
        return cls(tuple(classes), (), "", architecture, task=task).taking(inputs)

    @property
    def inputs(self) -> InputSpec:
        added = {name: getattr(self, name) for name in _OF_INPUTS}
        return InputSpec(self.input_shape, resize=self.resize, **added)

    @property
    def answering(self) -> Answering:
        return ANSWERINGS[self.task].of(self.classes, vars(self))

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return self.answering.decide(outputs)

    def taking(self, inputs: InputSpec) -> "ModelCard":
        """Return the card of a model that answers alike from other inputs."""
        added = {name: getattr(inputs, name) for name in _OF_INPUTS}
        return replace(self, input_shape=inputs.shape, resize=inputs.resize, **added)

    def quantised(self, values: np.ndarray) -> np.ndarray:
        """Convert a batch to the int8 values that a file with an `input_scale` takes."""
        steps = self.inputs.to_grid(values) / np.array(self.input_scale) + self.input_zero_point
        return self.inputs.from_grid(np.rint(steps).clip(-128, 127).astype(np.int8))

    def to_fields(self) -> dict[str, Any]:
        unused = [name for name, default in _ADDED.items() if getattr(self, name) == default]
        needed = _ADDED.keys() - unused - _NOTES
        version = 3 if needed & _OF_VERSION_3 else 2 if needed else 1
        return {"version": version} | {k: v for k, v in asdict(self).items() if k not in unused}

    def to_json(self) -> str:
        # ASCII, because a folder's name need not be valid Unicode.
        return json.dumps(self.to_fields(), separators=(",", ":"))

    @classmethod
    def from_fields(cls, given: dict[str, Any]) -> "ModelCard":
        """Raise KeyError, TypeError or ValueError if the fields are not a card's."""
        if given["version"] > CARD_VERSION:
            raise InputError(
                "This model was written by a newer nas-a3c. Upgrade nas-a3c to use it."
            )
        if len(given["input_shape"]) not in ((1, 2, 3) if "dtype" in given else (3,)):
            raise ValueError("not the shape of an input")
        return cls(
            classes=given["classes"],
            input_shape=given["input_shape"],
            resize=str(given["resize"]),
            architecture=str(given["architecture"]),
            **{name: given[name] for name in _ADDED if name in given},
        )


_ADDED = {field.name: field.default for field in fields(ModelCard) if field.default is not MISSING}
_OF_INPUTS = [field.name for field in fields(InputSpec) if field.name in _ADDED]
