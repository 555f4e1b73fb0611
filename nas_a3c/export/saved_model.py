"""The SavedModel format, and the TensorFlow function that ONNX and LiteRT are converted from."""

from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from nas_a3c.errors import InputError
from nas_a3c.export.card import SAVED_MODEL_CARD
from nas_a3c.export.runtimes import INPUT_NAME, OUTPUT_NAME
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard


def input_signature(card: ModelCard, batch: int | None = None) -> list[tf.TensorSpec]:
    return [tf.TensorSpec((batch, *card.input_shape), tf.float32, name=INPUT_NAME)]


def serving_function(model: keras.Model) -> Callable[[tf.Tensor], dict[str, tf.Tensor]]:
    """Wrap the model in inference mode, with its input and output under their documented names."""
    if (backend := keras.backend.backend()) != "tensorflow":
        raise InputError(
            f"This format is made with TensorFlow, but Keras runs on {backend}. "
            "Set KERAS_BACKEND=tensorflow."
        )

    def serve(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        return {OUTPUT_NAME: model(pixels, training=False)}

    return serve


def write_saved_model(
    model: keras.Model, card: ModelCard, folder: Path, batch: int | None = None
) -> None:
    serve = serving_function(model)
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", serve, input_signature(card, batch))
    archive.write_out(str(folder), verbose=False)
    (folder / SAVED_MODEL_CARD).parent.mkdir()
    (folder / SAVED_MODEL_CARD).write_text(card.to_json(), encoding="utf-8")
