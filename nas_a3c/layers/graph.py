"""A trained network as a graph of plain nodes, and the narrower graphs that are carved from it.

A group is a set of channels that must be kept or removed together: a layer's outputs, with those
that a depthwise layer, a sum or a gate ties to them. A child keeps each group's leading channels.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from nas_a3c.layers.cost import Shape, Unbuildable

Kind = Literal[
    "conv", "depthwise", "norm", "add", "multiply", "concatenate", "reshape", "channelwise", "whole"
]
"""A dense layer is a `conv` with no window, and a `norm` scales and shifts each channel.

A `channelwise` layer, such as a pooling, has no weights and takes any number of channels. A `whole`
one is not understood, so it keeps all the channels that it reads and gives.
"""

Widths = tuple[int, ...]
"""A width for each free group of a graph."""

INPUT = "input"


class Window(NamedTuple):
    size: Shape = ()
    strides: Shape = ()
    dilation: Shape = ()
    padding: str = "valid"


class Node(NamedTuple):
    name: str
    kind: Kind
    inputs: tuple[str, ...]
    places: Shape
    """The shape of its output, without the channels."""
    groups: tuple[int, ...]
    """The groups that its output's channels belong to, in order."""
    activation: str = ""
    window: Window = Window()
    learns: bool = True
    call: str = ""
    """The Keras layer and the arguments of a `channelwise` or `whole` node, as JSON."""
    params: int = 0
    """The weights of a `whole` node."""
    label: str = ""
    """The name of the layer that it was read from."""
    flops: int = 0
    """The arithmetic of a `whole` node."""

    @property
    def title(self) -> str:
        """Describe a `conv` or `depthwise` node in a word or two, such as "conv 3x3"."""
        size = "x".join(map(str, self.window.size))
        return f"{self.kind} {size}" if size else "dense"


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    """The first node is the input, the last gives the logits, and each follows those it reads."""
    sizes: tuple[int, ...]
    """The width of each group."""
    free: int
    """So many leading groups may be narrowed."""

    def __getitem__(self, name: str) -> Node:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @property
    def widths(self) -> Widths:
        return self.sizes[: self.free]

    def channels(self, node: Node) -> int:
        return sum(self.sizes[group] for group in node.groups)

    def shape(self, node: Node) -> Shape:
        return *node.places, self.channels(node)

    @property
    def largest_map(self) -> int:
        return max(math.prod(self.shape(node)) for node in self.nodes)

    @cached_property
    def readers(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for node in self.nodes:
            for name in node.inputs:
                found[name].append(node)
        return found

    def maker(self, group: int) -> Node:
        """Return the first node that gives this group's channels."""
        return next(node for node in self.nodes if group in node.groups)

    def kept(self, node: Node, sizes: Sequence[int]) -> np.ndarray:
        """List the channels of a node's output that remain when the groups have these sizes."""
        starts = np.cumsum([0, *(self.sizes[group] for group in node.groups)])
        parts = zip(starts, node.groups, strict=False)
        return np.concatenate([start + np.arange(sizes[group]) for start, group in parts])

    def up_to(self, name: str) -> "Graph":
        """Return the nodes as far as the one with this name."""
        return replace(self, nodes=self.nodes[: self.nodes.index(self[name]) + 1])

    def stages(self, most_values: int) -> list["Graph"]:
        """Split the graph after each node whose output is this small and all that later ones need.

        That node is the last of one stage, and the input of the next.
        """
        places = {node.name: n for n, node in enumerate(self.nodes)}
        ends, last_reader = [0], 0
        for n, node in enumerate(self.nodes[:-1]):
            is_skipped = last_reader > n  # An earlier output is read after this node.
            if n and not is_skipped and math.prod(self.shape(node)) <= most_values:
                ends.append(n)
            last_reader = max([last_reader, *(places[e.name] for e in self.readers[node.name])])
        bounds = pairwise([*ends, len(self.nodes) - 1])
        return [replace(self, nodes=self.nodes[start : end + 1]) for start, end in bounds]

    def narrowed(self, widths: Widths) -> "Graph":
        """Return the child with these widths. A width of 0 drops the residual branch it is in."""
        sizes = (*widths, *self.sizes[self.free :])
        if all(widths):
            return replace(self, sizes=sizes)
        alive: dict[str, Node] = {}
        for node in self.nodes:
            inputs = tuple(name for name in node.inputs if name in alive)
            is_fed = inputs == node.inputs or (node.kind == "add" and inputs)
            if is_fed and all(sizes[group] for group in node.groups):
                alive[node.name] = node if inputs == node.inputs else node._replace(inputs=inputs)
        if (last := self.nodes[-1].name) not in alive:
            raise Unbuildable("only a residual branch can be dropped")
        needed = {last}
        for node in reversed(alive.values()):
            if node.name in needed:
                needed.update(node.inputs)
        nodes = tuple(node for name, node in alive.items() if name in needed)
        present = {group for node in nodes for group in node.groups}
        return Graph(nodes, tuple(size * (n in present) for n, size in enumerate(sizes)), self.free)

    @cached_property
    def droppable(self) -> frozenset[int]:
        """The groups that may have a width of 0, in any combination."""
        found: set[int] = set()
        # A gate's own layers have no places, and the branch that it gates does not hang on them.
        for group in (n for n in reversed(range(self.free)) if math.prod(self.maker(n).places) > 1):
            try:
                self.narrowed(tuple(int(n != group and n not in found) for n in range(self.free)))
            except Unbuildable:
                continue
            found.add(group)
        return frozenset(found)

    def resized(self, size: Shape) -> "Graph":
        """Return the graph on pictures of another size. Its windows must pad to "same"."""
        whole = self.nodes[0].places

        def places(node: Node) -> Shape:
            sides = zip(node.places, size, whole, strict=False)
            return tuple(math.ceil(side * new / old) for side, new, old in sides)

        return replace(self, nodes=tuple(e._replace(places=places(e)) for e in self.nodes))
