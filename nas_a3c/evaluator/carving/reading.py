"""Reading a Keras model as a graph of plain nodes, with its batch norms folded in."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.evaluator.carving.groups import Draft, grouped
from nas_a3c.evaluator.carving.merging import merged
from nas_a3c.evaluator.carving.weights import NodeWeights, norm_weights
from nas_a3c.frameworks import keras
from nas_a3c.layers.graph import INPUT, Graph, Kind, Window
from nas_a3c.layers.nodes import TENSOR

layers = keras.layers

_IDLE = (
    *("Dropout", "SpatialDropout", "AlphaDropout", "Gaussian", "Identity", "Activity"),
    *("Rand", "AugMix", "CutMix", "MixUp", "Solarization"),
)
"""Keras's layers whose names begin so do nothing outside training."""
_CHANNELWISE = ("Pooling", "ZeroPadding", "Cropping", "UpSampling", "Resizing")
_ELEMENTWISE = ("relu", "leakyrelu", "elu", "selu", "gelu", "hardsilu", "hardsigmoid", "softplus")
_PLAIN_OPERATIONS = ("relu", "relu6", "sigmoid", "silu", "tanh")
_SCALINGS = layers.Rescaling, layers.Normalization
_MERGING: dict[str, Kind] = {"Add": "add", "Multiply": "multiply", "Concatenate": "concatenate"}
_OVER_CHANNELS = ("softmax", "log_softmax", "sparsemax", "glu")


def read(model: keras.Model) -> tuple[Graph, NodeWeights]:
    """Return the graph and the weights that give a model's outputs when it is not training."""
    return graph_of(drafts_of(model))


def drafts_of(model: keras.Model) -> list[Draft]:
    """List the nodes. Those before a logarithm stay whole, as their outputs must stay positive."""

    def walked(kept: set[str]) -> list[Draft]:
        reader = _Reader([Draft(INPUT, "whole", (), tuple(model.inputs[0].shape[1:]))], kept)
        return _leading_to({reader.walk(model, [reader.drafts[0]])}, reader.drafts)

    drafts = walked(set())
    if logarithms := {each for each in drafts if type(each.source).__name__ == "Log"}:
        drafts = walked({each.label for each in _leading_to(logarithms, drafts) if each.weights})
    return merged(drafts)


def _leading_to(needed: set[Draft], drafts: list[Draft]) -> list[Draft]:
    for draft in reversed(drafts):
        if draft in needed:
            needed.update(draft.inputs)
    return [each for each in drafts if each in needed]


def graph_of(drafts: list[Draft]) -> tuple[Graph, NodeWeights]:
    return grouped(drafts), {each.name: each.weights for each in drafts if each.weights}


@dataclass
class _Reader:
    drafts: list[Draft]
    kept: set[str]
    """The names of layers that are to stay whole."""
    made: dict[int, tuple[Any, Draft]] = field(default_factory=dict)
    """Each symbolic tensor by its id, with the node that gives it."""

    def walk(self, model: keras.Model, sources: list[Draft]) -> Draft:
        """Add the nodes of a model that reads these sources, and return the last."""
        inputs = [keras.Input(each.shape) for each in sources]
        self.made |= {id(x): (x, each) for x, each in zip(inputs, sources, strict=True)}
        if isinstance(model, keras.Sequential | layers.Pipeline):
            (x,) = inputs
            for layer in model.layers:
                x = self._call(layer, x)
            return self.made[id(x)][1]
        clone = keras.models.clone_model(
            model,
            keras.tree.pack_sequence_as(model.input, inputs),
            clone_function=lambda same: same,
            call_function=self._call,
        )
        return self.made[id(clone.outputs[0])][1]

    def _call(self, layer: Any, *positional: Any, **named: Any) -> Any:
        output = layer(*positional, **named)
        given = keras.tree.flatten((positional, named))
        sources = [self.made[id(x)][1] for x in given if keras.backend.is_keras_tensor(x)]
        tensor, *others = keras.tree.flatten(output)
        if _is_mirroring(layer, sources):
            self.made |= {id(each): (each, sources[0]) for each in (tensor, *others)}
            return output
        if others or None in tensor.shape[1:] or len(tensor.shape) < 2:
            raise InputError(f"The layer {layer.name} must give one array of a fixed shape.")
        if isinstance(layer, keras.Sequential | layers.Pipeline | keras.Function):
            last = self.walk(layer, sources)
        else:
            named = {name: each for name, each in named.items() if name not in ("training", "mask")}
            last = self._layer(layer, (positional, named), sources, tuple(tensor.shape[1:]))
        self.made[id(tensor)] = tensor, last
        return output

    def _layer(self, layer: Any, arguments: Any, sources: list[Draft], shape: tuple) -> Draft:
        """Add the nodes that do a layer's work, and return the last."""
        kind, (source, *_) = type(layer).__name__, sources
        is_keras = type(layer).__module__.startswith("keras.")
        is_plain = is_keras and getattr(layer, "data_format", "channels_last") == "channels_last"

        def add(kind: Kind, **fields: Any) -> Draft:
            fields = {"inputs": tuple(sources), "shape": shape, "label": layer.name} | fields
            self.drafts.append(draft := Draft(f"{kind}{len(self.drafts)}", kind, **fields))
            return draft

        activation = _activation(layer) if is_plain else None
        is_layer = isinstance(layer, keras.Layer)

        def whole() -> Draft:
            weights = layer.get_weights() if is_layer else []
            flops = _flops(layer, source.shape, shape) if weights else 0
            call = _call(layer, arguments)
            return add("whole", call=call, weights=weights, flops=flops, learns=False, source=layer)

        if layer.name in self.kept and not isinstance(layer, _SCALINGS):
            return whole()
        if is_keras and is_layer and kind.startswith(_IDLE) and shape == source.shape:
            return source
        if activation is not None and isinstance(layer, layers.Activation | layers.ReLU):
            return add("add", activation=activation)  # It is a sum of one term.
        if is_keras and not is_layer and kind != "ReLU" and kind.lower() in _PLAIN_OPERATIONS:
            return add("add", activation=kind.lower())
        if is_plain and is_layer and (stages := _weighted(layer, source.shape, shape)):
            for stage, fields in stages:
                # Only a frozen layer on the input stays so, as nothing before it is carved.
                learns = layer.trainable or source.name != INPUT
                sources = [add(stage, learns=learns, **fields)]
            if activation is None:
                own = layer.activation
                own = own if isinstance(own, keras.Layer) else layers.Activation(own)
                (last := self._layer(own, ((TENSOR,), {}), sources, shape)).label = layer.name
                return last
            sources[0].activation = activation
            return sources[0]
        if kind == "BatchNormalization" and layer.axis in (-1, len(shape)):
            return add("norm", weights=_of_norm(layer))
        if isinstance(layer, _SCALINGS):
            gain, offset = _affine(layer)
            if all(each.size in (1, *each.shape[-1:]) for each in (gain, offset)):
                own = (np.broadcast_to(each.ravel(), shape[-1]) for each in (gain, offset))
                return add("norm", weights=norm_weights(*own))
            layer = layers.Rescaling(gain.tolist(), offset.tolist())
        if is_plain and kind in _MERGING and _lines_up(layer, sources, shape):
            places = (1,) * (len(shape) - 1)
            sources = [
                each
                if len(each.shape) == len(shape)
                else add("reshape", inputs=(each,), shape=(*places, *each.shape))
                for each in sources
            ]
            return add(_MERGING[kind])
        if is_plain and kind in ("Flatten", "Reshape"):
            if math.prod(shape) != math.prod(source.shape):
                raise InputError(f"The layer {layer.name} moves values between a batch's inputs.")
            source = source.inputs[0] if source.kind == "reshape" else source
            if shape[-1] % source.shape[-1] == 0:
                return source if shape == source.shape else add("reshape", inputs=(source,))
        is_channelwise = kind.removesuffix("1D").removesuffix("2D").endswith(_CHANNELWISE)
        if is_plain and (
            is_channelwise or kind.lower() in _ELEMENTWISE or _is_scalar(layer, arguments)
        ):
            return add("channelwise", call=_call(layer, arguments), source=layer)
        return whole()


def _is_mirroring(layer: Any, sources: list[Draft]) -> bool:
    """Tell whether this is a part of `Mirrors`. A graph runs once, on the input as it is."""
    if isinstance(layer, layers.Average):
        return len(set(sources)) == 1
    return type(layer).__name__ in ("Concatenate", "Split") and layer.axis == 0


def _flops(layer: keras.Layer, before: tuple, after: tuple) -> int:
    """Count the products with a layer's kernels, which it applies at each place or step."""
    slides = hasattr(layer, "kernel_size") and "Transpose" not in type(layer).__name__
    places = after[1:] if getattr(layer, "data_format", "") == "channels_first" else after[:-1]
    weights = sum(math.prod(each.shape) for each in layer.weights if "kernel" in each.name)
    return 2 * weights * math.prod(places if slides else before[:-1])


def _affine(layer: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the gain and the offset of a `Rescaling` or a `Normalization`."""
    if isinstance(layer, layers.Rescaling):
        return np.array(layer.scale, float), np.array(layer.offset, float)
    mean, variance = (np.array(each, float) for each in (layer.mean, layer.variance))
    deviation = np.maximum(np.sqrt(variance), keras.config.epsilon())
    return (deviation, mean) if layer.invert else (1 / deviation, -mean / deviation)


def _activation(layer: Any) -> str | None:
    """Name a layer's activation, or return None if it has no name or mixes the channels."""
    if isinstance(layer, layers.ReLU):
        is_usual = not (layer.negative_slope or layer.threshold)
        return {None: "relu", 6: "relu6"}.get(layer.max_value) if is_usual else None
    name = keras.activations.serialize(getattr(layer, "activation", keras.activations.linear))
    if not isinstance(name, str) or name in _OVER_CHANNELS:
        return None
    return "" if name == "linear" else name


def _weighted(layer: Any, before: tuple, shape: tuple) -> list[tuple[Kind, dict[str, Any]]]:
    """Describe a dense layer or a convolution as nodes. Any other layer gives none."""
    kind = type(layer).__name__.removesuffix("1D").removesuffix("2D")
    if kind not in ("Dense", "Conv", "DepthwiseConv", "SeparableConv"):
        return []
    if getattr(layer, "groups", 1) != 1 or getattr(layer, "depth_multiplier", 1) != 1:
        return []
    if getattr(layer, "lora_enabled", False) or getattr(layer, "quantization_mode", None):
        return []
    *kernels, bias = [each.astype(np.float32) for each in layer.get_weights()] + (
        [] if layer.use_bias else [np.zeros(shape[-1], np.float32)]
    )
    if kind == "Dense":
        return [("conv", {"weights": [*kernels, bias]})]
    window = Window(layer.kernel_size, layer.strides, layer.dilation_rate, layer.padding)
    stages: list[tuple[Kind, dict[str, Any]]] = []
    if window.padding == "causal":
        reach, window = window.dilation[0] * (window.size[0] - 1), window._replace(padding="valid")
        padding = _call(layers.ZeroPadding1D((reach, 0)), ((TENSOR,), {}))
        stages.append(("channelwise", {"call": padding, "shape": (before[0] + reach, before[1])}))
    if kind == "SeparableConv":
        first = {"weights": [kernels[0], np.zeros(before[-1], np.float32)], "window": window}
        stages.append(("depthwise", first | {"shape": (*shape[:-1], before[-1])}))
        window = Window(ones := (1,) * len(window.size), ones, ones)
    last: Kind = "depthwise" if kind == "DepthwiseConv" else "conv"
    return [*stages, (last, {"weights": [kernels[-1], bias], "window": window})]


def _of_norm(layer: Any) -> list[np.ndarray]:
    value = keras.ops.convert_to_numpy
    gain = (value(layer.gamma) if layer.scale else 1) / np.sqrt(
        value(layer.moving_variance) + layer.epsilon
    )
    offset = (value(layer.beta) if layer.center else 0) - gain * value(layer.moving_mean)
    return norm_weights(gain, offset)


def _lines_up(layer: Any, sources: list[Draft], shape: tuple) -> bool:
    """Tell whether a merging layer joins the channels end to end, or one to one."""
    if not sources[1:] or any(len(each.shape) not in (1, len(shape)) for each in sources):
        return False
    if type(layer).__name__ == "Concatenate":
        return layer.axis in (-1, len(shape))
    return all(each.shape[-1] == shape[-1] for each in sources)


def _is_scalar(layer: Any, arguments: Any) -> bool:
    """Tell whether this is arithmetic between one tensor and plain numbers."""
    numbers = [isinstance(each, int | float) for each in keras.tree.flatten(arguments)]
    is_arithmetic = type(layer).__name__ in ("Add", "Subtract", "Multiply", "Divide", "TrueDivide")
    return is_arithmetic and sorted(numbers) == [False, True]


def _call(layer: Any, arguments: Any) -> str:
    def stored(each: Any) -> Any:
        return TENSOR if keras.backend.is_keras_tensor(each) else each

    described = keras.saving.serialize_keras_object(layer)
    described.pop("build_config", None)
    described["config"].pop("name", None)
    if isinstance(layer, keras.Layer):
        described["config"]["trainable"] = False
        # Only what reads the raw input, or has weights, is spared the trainer's coarser floats.
        is_exact = layer.weights or isinstance(layer, layers.Rescaling)
        described["config"]["dtype"] = "float32" if is_exact else None
    arguments = keras.saving.serialize_keras_object(keras.tree.map_structure(stored, arguments))
    return json.dumps([described, arguments])
