"""Keras models from sections, and their weights by name."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from nas_a3c.backbones.folded import LayerWeights
from nas_a3c.backbones.pretrained import Pretrained
from nas_a3c.files import pack, unpack
from nas_a3c.frameworks import keras, layer_defaults
from nas_a3c.layers.blocks import Section
from nas_a3c.layers.cost import Shape
from nas_a3c.layers.ends import Chain
from nas_a3c.layers.views import ToGrid, view
from nas_a3c.space.network import FRONT, Network

Weights = dict[str, np.ndarray]
"""Weights are keyed by section, kind of layer and name, as in "layer0/Conv2D.kernel#2"."""

OPTIMISER = "optimiser"


@dataclass(frozen=True)
class Built:
    model: keras.Model
    variables: Mapping[str, keras.Variable]

    def weights(self) -> Weights:
        return {name: keras.ops.convert_to_numpy(v) for name, v in self.variables.items()}

    def load(self, weights: Weights) -> None:
        weights = by_name(weights, self.variables)
        for name, variable in self.variables.items():
            variable.assign(weights[name])


def section_of(name: str) -> str:
    return name.partition("/")[0]


def by_name(stored: Weights, names: Iterable[str]) -> Weights:
    """Give stored weights these `names`. Runs of formats up to 0004 only number them, in order."""
    known = {
        f"{section}/{number}": name
        for section, own in groupby(names, section_of)
        for number, name in enumerate(own)
    }
    known |= {f"{OPTIMISER}/{old}": f"{OPTIMISER}/{name}" for old, name in known.items()}
    return {known.get(key, key): weight for key, weight in stored.items()}


def assemble(sections: Sequence[Section], input_shape: Shape, policy: str = "float32") -> Built:
    """Build one flat model of the sections in order, with this Keras dtype `policy`.

    Front ends and stems always use float32, as bfloat16 loses a quiet signal beside a loud one.
    """
    x = inputs = keras.Input(input_shape, name="pixels")
    variables: dict[str, keras.Variable] = {}
    outputs: dict[str, Any] = {}
    for section in sections:
        start = [outputs[name] for name in section.reads] or [x]
        start = start if start[1:] else start[0]
        with layer_defaults("float32" if section.name in (FRONT, "stem") else policy):
            outputs[section.name] = x = section.block.build(start)
        added = keras.Function(start, x).operations
        repeats = Counter[str]()
        for layer, weight in ((e, w) for e in added for w in getattr(e, "weights", ())):
            # Keras numbers a weight that has no name by all that the process has built.
            name = f"{section.name}/{type(layer).__name__}.{weight.name.rstrip('_0123456789')}"
            repeats[name] += 1
            variables[name if repeats[name] == 1 else f"{name}#{repeats[name]}"] = weight
    return Built(keras.Model(inputs, x), variables)


def classifier(network: Network, weights: bytes | None = None) -> keras.Model:
    """Build the model that users get, from their raw inputs to the target's outputs, in float32."""
    with layer_defaults("float32"):
        inputs = network.task.inputs
        entry = Section("grid", Chain((ToGrid(inputs), network.mirrors)))
        built = assemble([entry, *network.sections()], inputs.shape)
        logits = network.mirrors.averaged(built.model.outputs[0])
        outputs = network.task.target.output_layer(keras.layers)(logits)
    if weights is not None:
        built.load(unpack(weights))
    return keras.Model(built.model.inputs[0], outputs, name="nas_a3c")


def with_published(network: Network, published: LayerWeights) -> Built:
    built = assemble(network.task.stem(network.design), network.task.inputs.grid)
    for layer in built.model.layers:
        if layer.weights:
            layer.set_weights(published[layer.name])
    return built


def with_backbone(network: Network, weights: bytes, fetch: Callable[[str], Pretrained]) -> bytes:
    """Add the published weights of the network's backbone, unless these weights hold its own."""
    if network.design.carving or not (backbone := network.design.backbone):
        return weights
    own = unpack(weights) if weights else {}
    if any(section_of(name) != "head" for name in own):
        return weights
    size = view(network.design.branch.view).cost(network.task.inputs.grid).shape
    return pack(with_published(network, fetch(backbone).layer_weights(size)).weights() | own)


def named_weights(network: Network, arrays: Mapping[str, Sequence[np.ndarray]]) -> Weights:
    """Name each section's arrays after its variables, which they must match in order."""
    sections = network.sections()
    shape: Shape = network.task.inputs.grid
    if not network.design.is_branched and set(arrays) == {"head"}:  # A backbone is slow to build.
        sections, shape = sections[-1:], network.costs[-2].shape
    return {
        name: array
        for section, names in groupby(assemble(sections, shape).variables, section_of)
        if section in arrays
        for name, array in zip(names, arrays[section], strict=True)
    }
