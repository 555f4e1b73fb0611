"""From an architecture to the whole network: stem, layers and head, and what they cost."""

from dataclasses import dataclass, field
from functools import reduce

from nas_a3c.records import Trial
from nas_a3c.space.backbone import resnet18_convolutions, resnet18_cost
from nas_a3c.space.blocks import Block, costs_in_turn
from nas_a3c.space.cost import Cost, Shape
from nas_a3c.space.definition import SpaceDefinition
from nas_a3c.space.ends import Head, Scaling, Whitening
from nas_a3c.space.layers import Architecture, Layer, format_architecture

BACKBONE = "resnet18"
BACKBONE_CUTS = tuple(Layer.of(BACKBONE, stages=stages) for stages in (2, 3, 4))


@dataclass(frozen=True)
class BackboneStage:
    """One stage of the pretrained network. The evaluator builds it."""

    stage: int


@dataclass(frozen=True)
class Section:
    """A part of a network. Weights are stored under its name, which is how children find them."""

    name: str
    block: Block | BackboneStage = field(compare=False, repr=False)
    label: str = ""
    """Tells the block from any other of the same name. A user's block need not be comparable."""


@dataclass(frozen=True)
class Blueprint:
    """All that is needed, besides an architecture, to count or build a network."""

    definition: SpaceDefinition
    input_shape: Shape
    classes: int
    stride: int
    """The whitening stem's."""

    def sections(self, architecture: Architecture) -> list[Section]:
        stages = backbone_stages(architecture)
        start = [Section(f"backbone{n}", BackboneStage(n)) for n in range(1, stages + 1)]
        layers = [
            Section(f"layer{index}", self.definition.block(layer), str(layer))
            for index, layer in enumerate(architecture)
            if layer.kind != BACKBONE
        ]
        stem = Section("stem", self.stem, repr(self.stem))
        head = self.head(architecture)
        return [*(start or [stem]), *layers, Section("head", head, repr(head))]

    @property
    def stem(self) -> Block:
        if self.definition.stem == "whiten":
            return Whitening(self.stride)
        return Scaling(flatten=self.definition.stem == "flatten")

    def head(self, architecture: Architecture) -> Head:
        return Head(self.classes, standardise=backbone_stages(architecture) > 0)

    def costs(self, architecture: Architecture) -> list[Cost]:
        """The stem's or backbone's cost, each further layer's, and the head's."""
        head = self.head(architecture)
        if stages := backbone_stages(architecture):
            shape, params, flops = resnet18_cost(self.input_shape, stages)
            widths = [each.outputs for each in resnet18_convolutions(stages)]
            start = Cost(shape, params, flops, channels=sum(widths), operations=3 * len(widths))
            architecture = architecture[1:]
        else:
            start = self.stem.cost(self.input_shape)
        blocks = (*map(self.definition.block, architecture), head)
        return [start, *costs_in_turn(blocks, start.shape)]

    def cost(self, architecture: Architecture) -> Cost:
        return reduce(Cost.then, self.costs(architecture))

    def trial(self, architecture: Architecture) -> Trial:
        costs, total = self.costs(architecture), self.cost(architecture)
        labels = [*([] if backbone_stages(architecture) else ["stem"]), *architecture, "head"]
        shapes = [(str(label), cost.shape) for label, cost in zip(labels, costs, strict=True)]
        return Trial(
            architecture=format_architecture(architecture),
            parent=format_architecture(architecture[:-1]) if architecture else None,
            params=total.params,
            flops=total.flops,
            shapes=(("input", self.input_shape), *shapes),
        )


def backbone_stages(architecture: Architecture) -> int:
    """How many pretrained stages the network starts with, if any."""
    if architecture and architecture[0].kind == BACKBONE:
        return int(dict(architecture[0].options)["stages"])
    return 0
