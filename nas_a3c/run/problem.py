"""What the user has asked for. It is known before a run has a folder, a plan or a trainer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from nas_a3c.backbones.pretrained import BackboneFiles
from nas_a3c.datasets import Dataset
from nas_a3c.export.latency import LatencyModel
from nas_a3c.export.limits import constraints_of
from nas_a3c.export.model_file import ModelFile
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.explain import WINDOWS
from nas_a3c.layers.graph import Graph
from nas_a3c.run.description import sample_count
from nas_a3c.settings import Settings
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.definition import SpaceDefinition
from nas_a3c.targets import Target

CALIBRATING_COST = 12
"""The int8 converter takes as long over one input as this many forward passes do."""


@dataclass(frozen=True)
class Problem:
    settings: Settings
    dataset: Dataset
    target: Target
    definition: SpaceDefinition
    backbones: BackboneFiles
    given: str | None = None
    """The one design that `train` was given."""
    parents: Mapping[str, Graph] = field(default_factory=dict)
    """The graph of the user's model, or the one that the given design is carved from."""
    model: ModelFile | None = None
    """The user's own model, if that is the parent."""
    model_weights: bytes | None = None
    """The weights of that model's graph, if this process has read them already."""

    @cached_property
    def card(self) -> ModelCard:
        dataset = self.dataset
        return ModelCard.of(dataset.classes, dataset.inputs, architecture="", task=dataset.task)

    @property
    def closing_passes(self) -> int:
        """The number of forward passes that testing and measuring the finished model is worth."""
        inputs = len(self.dataset.validation) + len(self.dataset.test) + WINDOWS
        if not self.settings.is_tight:
            return inputs
        return 2 * inputs + CALIBRATING_COST * min(
            len(self.dataset.train), sample_count(self.dataset.train.images[0])
        )

    @property
    def download_seconds(self) -> float:
        return self.dataset.download_seconds + self.backbones.seconds

    def limits(self, latency: LatencyModel | None = None) -> list[Constraint]:
        return constraints_of(self.settings, self.card, latency)
