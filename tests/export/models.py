"""Small models with nothing left at a value that would hide a conversion's mistake."""

import numpy as np

from nas_a3c.export.writing import export_model
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard
from nas_a3c.layers.cost import Cost
from tests.networks import PIXELS, pooled_head

AWKWARD_CLASSES = ("007", 'é "猫" \\', "'''\n[red]x\x1b[0m")


def card_for(shape, classes=AWKWARD_CLASSES):
    return ModelCard(classes, shape, "stretch", "conv(width=8)")


def random_images(shape, count=12):
    """Noise of varied brightness and colour, so that a model tells the images apart."""
    rng = np.random.default_rng(0)
    tint = rng.uniform(0.1, 1, (count, 1, 1, shape[-1]))
    return (rng.uniform(0, 255, (count, *shape)) * tint).astype(np.uint8)


def finish(pixels, logits):
    """A classifier with seeded weights, biases and batch-norm statistics."""
    model = keras.Model(pixels, keras.layers.Softmax()(logits))
    rng = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name in ("gamma", "moving_variance"):
            weight.assign(rng.uniform(0.5, 1.5, weight.shape))
        else:
            inputs = np.prod(weight.shape[:-1]) if weight.ndim > 1 else 100
            weight.assign(rng.normal(0, (2 / inputs) ** 0.5, weight.shape))
    return model


def network(shape, blocks, classes=3):
    """A classifier of scaled pixels, made of a stem and blocks, and its counted cost."""
    x = pixels = keras.Input(shape)
    cost = Cost(shape, operations=0)
    for block in (PIXELS, *blocks, pooled_head(classes)):
        x, cost = block.build(x), cost.then(block.cost(cost.shape))
    return finish(pixels, x), cost


def export(model, output, quantize=None):
    """Export with the model's own answers as labels, so that Keras's accuracy is 1."""
    shape = model.input_shape[1:]
    images = random_images(shape)
    labels = np.argmax(model(images.astype("float32")), axis=1)
    return export_model(
        model,
        card_for(shape),
        output,
        calibration=images,
        images=images,
        labels=labels,
        quantize=quantize,
    )
