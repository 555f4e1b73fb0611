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
from nas_a3c.settings import Settings
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.definition import SpaceDefinition
from nas_a3c.targets import Target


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
        """The number of inputs that the finished model is run on."""
        inputs = len(self.dataset.validation) + len(self.dataset.test) + WINDOWS
        return inputs * (1 + self.settings.is_tight)

    @property
    def download_seconds(self) -> float:
        return self.dataset.download_seconds + self.backbones.seconds

    def limits(self, latency: LatencyModel | None = None) -> list[Constraint]:
        return constraints_of(self.settings, self.card, latency)
