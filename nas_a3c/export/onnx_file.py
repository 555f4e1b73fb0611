"""The ONNX format."""

from pathlib import Path

import tensorflow as tf
import tf2onnx

from nas_a3c.export.card import CARD_NAME, ModelCard
from nas_a3c.export.saved_model import input_signature, serving_function
from nas_a3c.frameworks import keras

OPSET = 15


def write_onnx(model: keras.Model, card: ModelCard, path: Path) -> None:
    function = tf.function(serving_function(model), autograph=False)
    proto, _ = tf2onnx.convert.from_function(function, input_signature(card), opset=OPSET)
    # The converter numbers the input's and the output's batch axes as if they were unrelated.
    for tensor in (*proto.graph.input, *proto.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = "batch"
    proto.metadata_props.add(key=CARD_NAME, value=card.to_json())
    path.write_bytes(proto.SerializeToString())
