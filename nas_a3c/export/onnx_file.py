"""The ONNX format."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from nas_a3c.export.card import CARD_NAME
from nas_a3c.export.saved_model import input_signature, serving_function
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard

OPSET = 15
LARGE = 2**16


def write_onnx(model: keras.Model, card: ModelCard, path: Path) -> None:
    # The converter keeps some fifty copies of each constant. So large matrices pass through it
    # as inputs, and become constants afterwards.
    large = [each for each in model.weights if each.ndim in (2, 3) and np.prod(each.shape) > LARGE]
    serve, names = serving_function(model), [f"matrix_{n}" for n in range(len(large))]

    def with_matrices(pixels: tf.Tensor, *matrices: tf.Tensor) -> dict[str, tf.Tensor]:
        with keras.StatelessScope(list(zip(large, matrices, strict=True))):
            return serve(pixels)

    specs = [tf.TensorSpec(e.shape, name=name) for e, name in zip(large, names, strict=True)]
    function = tf.function(with_matrices, autograph=False)
    proto = _converted(function, input_signature(card) + specs)
    del proto.graph.input[1:]
    for each, name in zip(large, names, strict=True):
        proto.graph.initializer.append(onnx.numpy_helper.from_array(each.numpy(), name))
    _square_by_product(proto.graph)
    _spell_out_erfc(proto.graph)
    _round_sizes_up(proto.graph)
    # The converter numbers the input's and the output's batch axes as if they were unrelated.
    for tensor in (*proto.graph.input, *proto.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = "batch"
    proto.metadata_props.add(key=CARD_NAME, value=card.to_json())
    path.write_bytes(proto.SerializeToString())


def _converted(function: Any, signature: list[tf.TensorSpec]) -> onnx.ModelProto:
    """Convert quickly or, if a pass of the converter's optimiser fails, again without that pass.

    To be able to skip a pass, the converter copies the whole graph before each.
    """

    def convert() -> onnx.ModelProto:
        options = {"opset": OPSET, "custom_rewriter": [_square_by_power]}
        return tf2onnx.convert.from_function(function, signature, **options)[0]

    with suppress(Exception), patch.dict(os.environ, TF2ONNX_CATCH_ERRORS="false"):
        return convert()
    return convert()


def _square_by_power(graph: Any, nodes: list[Any]) -> list[Any]:
    """The converter moves a transpose past x * x, keeps the old shape, and then mixes up axes."""
    for node in nodes:
        if node.type == "Mul" and node.input[0] == node.input[1]:
            kind = onnx.helper.tensor_dtype_to_np_dtype(graph.get_dtype(node.input[0]))
            two = graph.make_const(f"{node.name}/two", np.array(2, kind))
            node.type = "Pow"
            graph.replace_input(node, node.input[1], two.output[0], 1)
    return graph.get_nodes()


def _square_by_product(graph: onnx.GraphProto) -> None:
    """Undo `_square_by_power` once the converter is done, as a power is slower to run."""
    scalars = (each for each in graph.initializer if not each.dims)
    twos = {each.name: each for each in scalars if onnx.numpy_helper.to_array(each) == 2}
    for node in graph.node:
        if node.op_type == "Pow" and node.input[1] in twos:
            node.op_type, node.input[1] = "Mul", node.input[0]
    for unused in twos.keys() - {name for node in graph.node for name in node.input}:
        graph.initializer.remove(twos[unused])


def _round_sizes_up(graph: onnx.GraphProto) -> None:
    """A resize is written as scales, and 300 times the float nearest to 252 / 300 falls short."""
    nudge = np.array([1, 1, 1 + 2**-22, 1 + 2**-22], np.float32)
    for place, node in reversed(list(enumerate(graph.node))):
        is_linear = any(each.s == b"linear" for each in node.attribute)
        if node.op_type == "Resize" and is_linear and not any(node.input[3:]):
            factor, scales = f"{node.name}/nudge", f"{node.name}/scales"
            graph.initializer.append(onnx.numpy_helper.from_array(nudge, factor))
            product = onnx.helper.make_node("Mul", [node.input[2], factor], [scales])
            node.input[2] = scales
            graph.node.insert(place, product)


def _spell_out_erfc(graph: onnx.GraphProto) -> None:
    """TensorFlow computes GELU with 1 - erf, for which ONNX has no operator of its own."""
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Erfc":
            (output,), one, erf = node.output, f"{node.name}/one", f"{node.name}/erf"
            graph.initializer.append(onnx.numpy_helper.from_array(np.ones((), np.float32), one))
            node.op_type, node.output[0] = "Erf", erf
            graph.node.insert(place + 1, onnx.helper.make_node("Sub", [one, erf], [output]))
