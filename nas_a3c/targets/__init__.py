"""What a model is to answer, and how its answers are judged. Knows nothing of networks."""

from nas_a3c.targets.classes import Classes
from nas_a3c.targets.predictions import Predictions, beats, lead
from nas_a3c.targets.target import Target

__all__ = ["TARGETS", "Classes", "Predictions", "Target", "beats", "lead"]

TARGETS: dict[str, type[Target]] = {each.kind: each for each in [Classes]}
"""A new kind of target is a frozen dataclass in a file of its own, and an entry here."""
