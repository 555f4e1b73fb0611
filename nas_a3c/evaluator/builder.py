"""Keras models from sections, and their weights by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nas_a3c.evaluator.resnet import read_weights, resnet18_stage
from nas_a3c.files import pack, unpack
from nas_a3c.frameworks import keras
from nas_a3c.space.blueprint import BackboneStage, Blueprint, Section
from nas_a3c.space.cost import Shape
from nas_a3c.space.layers import Architecture

Weights = dict[str, np.ndarray]
"""Keyed "section/number"."""


@dataclass(frozen=True)
class Network:
    model: keras.Model
    variables: Mapping[str, keras.Variable]

    def weights(self) -> Weights:
        return {name: keras.ops.convert_to_numpy(v) for name, v in self.variables.items()}

    def load(self, weights: Weights) -> None:
        for name, variable in self.variables.items():
            variable.assign(weights[name])


def section_of(name: str) -> str:
    return name.partition("/")[0]


def assemble(
    sections: Sequence[Section],
    input_shape: Shape,
    pretrained: Mapping[str, np.ndarray] | None = None,
) -> Network:
    """One flat model of the sections in order."""
    x = inputs = keras.Input(input_shape, name="pixels")
    variables: dict[str, keras.Variable] = {}
    for section in sections:
        start = x
        if isinstance(section.block, BackboneStage):
            x = resnet18_stage(x, section.block.stage, pretrained)
        else:
            x = section.block.build(x)
        added = keras.Function(start, x).operations
        weights = [weight for layer in added for weight in getattr(layer, "weights", ())]
        variables |= {f"{section.name}/{n}": weight for n, weight in enumerate(weights)}
    return Network(keras.Model(inputs, x), variables)


def classifier(
    blueprint: Blueprint, architecture: Architecture, weights: bytes | None = None
) -> keras.Model:
    """The model that users get: raw pixels in, probabilities out, float32 throughout."""
    policy: Any = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        network = assemble(blueprint.sections(architecture), blueprint.input_shape)
        probabilities = keras.layers.Softmax(name="probabilities")(network.model.outputs[0])
    finally:
        keras.config.set_dtype_policy(policy)
    if weights is not None:
        network.load(unpack(weights))
    return keras.Model(network.model.inputs[0], probabilities, name="nas_a3c")


def pretrained_weights(blueprint: Blueprint, cut: Architecture, safetensors: bytes) -> bytes:
    """The backbone's weights in the form that a child inherits."""
    backbone = blueprint.sections(cut)[:-1]
    return pack(assemble(backbone, blueprint.input_shape, read_weights(safetensors)).weights())
