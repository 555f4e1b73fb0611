"""The `.keras` format: Keras's own archive, with the card as one more member."""

from pathlib import Path

from nas_a3c.export.card import append_card
from nas_a3c.files import atomic
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard


def save_keras(model: keras.Model, card: ModelCard, path: Path) -> None:
    """Write the model whole or not at all. It loads with Keras alone."""
    # A fresh view of the same layers leaves out the optimiser, whose state would triple the file.
    bare = keras.Model(model.inputs[0], model.outputs[0], name=model.name)
    with atomic(path) as partial:
        bare.save(partial)
        append_card(card, partial)
