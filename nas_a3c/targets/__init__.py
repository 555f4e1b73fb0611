"""What a model is to answer, and how its answers are judged. Knows nothing of networks."""

from typing import Any

from nas_a3c.targets.answering import Answering, Scorecard
from nas_a3c.targets.classes import Classes, OneOf
from nas_a3c.targets.multilabel import Multilabel, Tags
from nas_a3c.targets.predictions import Predictions, beats, lead
from nas_a3c.targets.regression import Numbers, Regression
from nas_a3c.targets.target import Target

__all__ = [
    "ANSWERINGS",
    "TARGETS",
    "Answering",
    "Classes",
    "Predictions",
    "Regression",
    "Scorecard",
    "Target",
    "beats",
    "lead",
]

_KINDS: list[tuple[Any, Any]] = [(Classes, OneOf), (Regression, Numbers), (Multilabel, Tags)]
"""A new kind of target is two frozen dataclasses in a file of their own, and a row here."""

TARGETS: dict[str, type[Target]] = {target.kind: target for target, _ in _KINDS}
ANSWERINGS: dict[str, type[Answering]] = {target.kind: answering for target, answering in _KINDS}
