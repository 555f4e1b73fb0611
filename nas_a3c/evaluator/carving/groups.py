"""Finding the groups of tied channels in a graph, as Torch-Pruning does (Fang et al., 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from nas_a3c.layers.cost import Shape
from nas_a3c.layers.graph import Graph, Kind, Node, Window

NARROWEST_FREE = 5
"""A narrower group has nothing to give."""


@dataclass(eq=False)
class Draft:
    """A node whose groups are not known yet, with its weights."""

    name: str
    kind: Kind
    inputs: tuple["Draft", ...]
    shape: Shape
    activation: str = ""
    window: Window = field(default_factory=Window)
    learns: bool = True
    call: str = ""
    label: str = ""
    weights: list[np.ndarray] = field(default_factory=list)
    flops: int = 0
    source: Any = None
    """The Keras layer of a `channelwise` or `whole` node."""


def grouped(drafts: Sequence[Draft]) -> Graph:
    """Make the graph. Its input, its output and all that a `whole` node touches are not free."""
    tied, makers, fixed = DisjointSet(), dict[Draft, tuple[Draft, ...]](), list[Draft]()
    for draft in drafts:
        read = [makers[each] for each in draft.inputs]
        widths = {tuple(maker.shape[-1] for maker in each) for each in read}
        if draft.kind == "concatenate":
            makers[draft] = sum(read, ())
        elif draft.kind == "reshape":
            makers[draft] = read[0] * (draft.shape[-1] // draft.inputs[0].shape[-1])
        elif draft.kind not in ("conv", "whole") and len(widths) == 1:
            makers[draft] = read[0]
            for other in read[1:]:
                for ours, theirs in zip(read[0], other, strict=True):
                    tied.merge(ours, theirs)
        else:
            tied.add(draft)
            makers[draft] = (draft,)
            if draft.kind != "conv":
                fixed += sum(read, (draft,))

    held = {tied[each] for each in (*fixed, *makers[drafts[-1]])}
    roots = list(dict.fromkeys(tied[each] for each in tied))
    free = [each for each in roots if each not in held and each.shape[-1] >= NARROWEST_FREE]
    numbers = {root: n for n, root in enumerate(dict.fromkeys([*free, *roots]))}
    nodes = tuple(
        Node(
            each.name,
            each.kind,
            tuple(source.name for source in each.inputs),
            each.shape[:-1],
            tuple(numbers[tied[maker]] for maker in makers[each]),
            each.activation,
            each.window,
            each.learns,
            each.call,
            sum(weight.size for weight in each.weights) if each.kind == "whole" else 0,
            each.label,
            each.flops,
        )
        for each in drafts
    )
    return Graph(nodes, tuple(root.shape[-1] for root in numbers), len(free))
