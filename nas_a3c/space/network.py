"""A design applied to a task: its blocks in order, and what they cost."""

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.inputs import InputSpec
from nas_a3c.layers import cost, nodes
from nas_a3c.layers.blocks import Block, Section, costs_in_turn
from nas_a3c.layers.choices import Architecture, Choice, format_architecture
from nas_a3c.layers.cost import Cost, Shape, Unbuildable
from nas_a3c.layers.ends import STEMS, Chain, Scaling, head
from nas_a3c.layers.front_ends import FRONT_ENDS, front_end
from nas_a3c.layers.graph import Graph, Widths
from nas_a3c.layers.mirrors import Mirrors
from nas_a3c.layers.solved import TAPS, Gathered, Tapped
from nas_a3c.layers.views import ToGrid, view
from nas_a3c.records import Origin, Trial
from nas_a3c.space import branches
from nas_a3c.space.definition import SpaceDefinition
from nas_a3c.space.design import Design
from nas_a3c.space.footprint import OF_PICTURES, Outside, arena_bytes, int8_bytes, of_bands
from nas_a3c.targets import Target

FRONT = "front"
"""The section of a trained network's front end, whose weights are fitted and not learned."""


@dataclass(frozen=True)
class Task:
    """What all the networks of a run share."""

    inputs: InputSpec
    target: Target
    definition: SpaceDefinition
    base: Design
    """The design with no layers."""
    short_names: bool = True
    """Whether a network's name is only its architecture, where all else is as in `base`."""
    parents: Mapping[str, Graph] = field(default_factory=dict, compare=False)
    """The graphs that designs may be carved from, by `Design.parent_name`."""

    def network(self, design: Design) -> "Network":
        if design.carving:
            entry = Chain((ToGrid(self.inputs), self.entry(design).block)).cost(self.inputs.shape)
            inner = entry, *nodes.costs(self.child(design))
            return Network(self, design, inner, cost.total(inner))
        if design.is_branched:
            ends = branches.costs(self.branched(design), self.inputs.grid)
            return Network(self, design, ends, cost.total(ends))
        stem = Chain((ToGrid(self.inputs), *(section.block for section in self.stem(design))))
        blocks = stem, *map(self.definition.block, design.branch.layers), self.head(design)
        costs = tuple(costs_in_turn(blocks, self.inputs.shape))
        return Network(self, design, costs, cost.total(costs))

    def grown(self, architecture: Architecture) -> "Network":
        return self.network(self.base.grown(architecture))

    def named(self, name: str) -> "Network":
        """Return the network that has this `name`."""
        return self.network(Design.parse(name, self.base))

    def parent(self, design: Design) -> Graph:
        """Return the whole graph that a design is carved from, at the design's resolution."""
        return self._sized(design, self.parents[design.parent_name])

    def child(self, design: Design) -> Graph:
        graph = self.parents[design.parent_name]
        widths = design.widths or graph.widths
        if len(widths) != graph.free or any(map(operator.gt, widths, graph.widths)):
            most = "-".join(map(str, graph.widths))
            raise Unbuildable(f"it takes {graph.free} widths, of at most {most}")
        return self._sized(design, graph.narrowed(widths))

    def _sized(self, design: Design, graph: Graph) -> Graph:
        return (
            graph.resized(cost.pair(str(design.branch.view["size"]))) if design.backbone else graph
        )

    def entry(self, design: Design) -> Section:
        """Return what comes before a carved design's graph: its front end, or its view."""
        if design.backbone:
            chain = Chain((view(design.branch.view),))
        elif design.is_of_a_model:  # An int8 file counts on a signal being standardised first.
            chain = Chain(() if self.inputs.is_picture else (Scaling(self.inputs),))
        elif (first := self.stem(design.parent)[0]).name == FRONT:
            return first
        else:
            assert isinstance(first.block, Chain)
            chain = Chain(first.block.blocks[:2])
        return Section("view", chain, repr(chain))

    def stem(self, design: Design) -> list[Section]:
        stem = design.branch.stem
        if design.backbone:
            return self._backbone(design)
        reader = [kind(**dict(stem.options))] if (kind := STEMS[stem.kind]) else []
        if design.branch.view.kind in FRONT_ENDS:
            front = Chain((Scaling(self.inputs), *front_end(design.branch.view)))
            return [
                Section(FRONT, front, repr(front)),
                Section("stem", Chain((*reader,)), str(stem)),
            ]
        seeing, (factor, offset) = view(design.branch.view), self.inputs.scaling
        resizes = design.branch.view.kind == "picture" and seeing.cost(self.inputs.grid).operations
        pads_nothing = stem.kind == "whiten" and not stem.get("overlap")
        folds = pads_nothing and np.size(factor) == np.size(offset) == 1 and not resizes
        chain = Chain((Scaling(self.inputs, folds), seeing, *reader))
        return [Section("stem", chain, repr(chain))]

    def branched(self, design: Design) -> list[Section]:
        trained = self.network(design.trained).sections() if design.trained else []
        return branches.sections(self.inputs, self.target.width, design, trained)

    def _backbone(self, design: Design) -> list[Section]:
        branch = design.branch
        row, label = BACKBONES[branch.stem.kind], str(design)
        first, *others = row.family.stages()[: int(branch.stem["stages"])]
        stages: list[Block] = [Chain((view(branch.view), first)), *others]
        if design.method == "trained":
            return [
                Section(f"backbone{n}", e, branch.stem.kind, n) for n, e in enumerate(stages, 1)
            ]
        tapped = [Tapped(e, n in row.cuts, row.family.has_token) for n, e in enumerate(stages, 1)]
        sections = [Section(f"backbone{n}", each, label, n) for n, each in enumerate(tapped, 1)]
        return [*sections, Section(TAPS, Gathered.of(tapped, self.inputs.grid))]

    def head(self, design: Design) -> Chain:
        return head(design.head, self.target.width, standardise=bool(design.backbone))


@dataclass(frozen=True)
class Network:
    """A network is counted, but not built. `evaluator.builder` makes Keras models of it."""

    task: Task
    design: Design
    costs: tuple[Cost, ...]
    """The costs of the stem, each layer and the head, or of all branches and the head."""
    cost: Cost
    """The total of the `costs`, for one image as in training."""

    @property
    def name(self) -> str:
        """What the store and the report call its `architecture`."""
        architecture = self.design.architecture
        only_grown = self.task.short_names and self.task.base.grown(architecture) == self.design
        return format_architecture(architecture) if only_grown else str(self.design)

    @cached_property
    def graph(self) -> Graph:
        """The nodes of a carved network."""
        return self.task.child(self.design)

    def carved(self, widths: Widths) -> "Network":
        """Return another child of the same parent."""
        return self.task.network(self.design.carved(widths))

    @property
    def kept(self) -> float:
        """The share of its parent's weights that a carved network has."""
        return self.cost.params / self.task.network(self.design.carved()).cost.params

    @property
    def depth(self) -> int:
        """The convolutions and dense layers between its stem and its head."""
        return sum(bool(op.channels) for each in self.costs[1:-1] for op in each.graph or ())

    @property
    def mirrors(self) -> Mirrors:
        is_solved = self.design.method in ("branches", "taps")
        return Mirrors(()) if is_solved else Mirrors.of(self.design.augment)

    @property
    def flops(self) -> int:
        """The FLOPs of the delivered model, which may run on several mirror images."""
        return self.cost.flops * self.mirrors.count

    @property
    def ram_bytes(self) -> int:
        shape, costs = self._in_the_file
        return arena_bytes(shape, costs) * self.mirrors.count + self.outside.ram

    def file_bytes(self, card_bytes: int = 0) -> int:
        """Return an upper bound on the size of the int8 file."""
        shape, costs = self._in_the_file
        tail = Cost(shape, operations=2 * len(self.task.target.float_layers), graph=())
        whole = cost.total([self.mirrors.cost(shape), *costs, tail])
        return int8_bytes(whole, card_bytes) + self.outside.size

    @property
    def outside(self) -> Outside:
        """The flash and RAM that a header needs beside the file, to prepare an input in C."""
        inputs, view = self.task.inputs, self.design.branches[0].view
        if not self._reads_bands:
            return OF_PICTURES if inputs.is_picture else Outside()
        samples = math.prod(inputs.shape) * (2 if inputs.is_sound else 4)
        return of_bands(samples, int(view["window"]), int(view["count"]) * inputs.grid[2])

    @property
    def _reads_bands(self) -> bool:
        return self.design.branches[0].view.kind == "bands" and not self.design.is_branched

    @property
    def _in_the_file(self) -> tuple[Shape, tuple[Cost, ...]]:
        """The shape that the int8 file takes, and the costs of what it holds."""
        if not self._reads_bands:
            return self.task.inputs.shape, self.costs
        if self.design.carving:
            return self.costs[0].shape, self.costs[1:]
        front, stem = self.task.stem(self.design)
        shape = front.block.cost(self.task.inputs.grid).shape
        return shape, (stem.block.cost(shape), *self.costs[1:])

    def sections(self, normalised: bool = False) -> list[Section]:
        """List the parts in order. A carved network has batch norms only if `normalised`."""
        task, design = self.task, self.design
        if design.carving:
            return [task.entry(design), *nodes.sections(self.graph, normalised)]
        if design.is_branched:
            return task.branched(design)
        layers = [
            Section(f"layer{index}", task.definition.block(layer), str(layer))
            for index, layer in enumerate(design.branch.layers, start=bool(design.backbone))
        ]
        ending = task.head(design)
        return [*task.stem(design), *layers, Section("head", ending, repr(ending))]

    def trial(self, origin: Origin | None = None) -> Trial:
        design, architecture = self.design, self.design.architecture
        if design.is_branched:
            ends = ("input", self.task.inputs.shape), (str(design.head), self.cost.shape)
            parent, change = (origin.parent, origin.change) if origin else (None, None)
            counts = self.cost.params, self.flops
            return Trial(self.name, parent, *counts, ends, self.name, change)
        parent = format_architecture(architecture[:-1]) if architecture else None
        if not self.task.short_names:
            parent = origin.parent if origin else None
        return Trial(
            architecture=self.name,
            parent=parent,
            params=self.cost.params,
            flops=self.flops,
            shapes=(("input", self.task.inputs.shape), *self._shapes()),
            design=str(design),
            change=origin.change if origin else None,
            int8_bytes=self.file_bytes(),
            ram_bytes=self.ram_bytes,
        )

    def _shapes(self) -> list[tuple[str, Shape]]:
        """Label the output of each part or, if it is carved, of each layer that has weights."""
        design, branch = self.design, self.design.branch
        if design.carving:
            weighted = (node for node in self.graph.nodes if node.kind in ("conv", "depthwise"))
            return [(node.title, self.graph.shape(node)) for node in weighted]
        labels = [branch.stem, *branch.layers, design.head]
        if self.task.short_names:
            labels = [
                branch.stem if design.backbone else Choice("stem"),
                *branch.layers,
                Choice("head"),
            ]
        return [(str(label), each.shape) for label, each in zip(labels, self.costs, strict=True)]
