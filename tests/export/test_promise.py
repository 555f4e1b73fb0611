from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.export.card import read_card
from nas_a3c.export.runtimes import load_litert
from nas_a3c.export.writing import export_model
from nas_a3c.inference.model import keras_classifier
from nas_a3c.inference.promise import Promise
from nas_a3c.layers.blocks import Conv
from tests.export.models import card_for, network, random_images

SHAPE = (8, 8, 3)


def test_an_int8_file_still_finds_the_inputs_that_set_the_threshold(tmp_path):
    model, images = network(SHAPE, [Conv(4)])[0], np.float32(random_images(SHAPE, 60))
    column = int(np.argmin(np.mean(model(images), axis=0)))
    labels, card = np.full(60, column), card_for(SHAPE)
    promise = Promise(card.classes[column], column, 0.95, {"images": images, "labels": labels})
    # As if rounding had lowered every probability: the card's threshold is now too high.
    exact = promise.threshold(keras_classifier(model)).value
    card = replace(card, positive=promise.positive, threshold=exact + 0.02)
    given = {"calibration": images, "images": images, "labels": labels, "promise": promise}
    path = export_model(model, card, tmp_path / "m.tflite", quantize="int8", **given).path
    own, outputs = read_card(path), load_litert(path)(images)
    assert own.threshold == pytest.approx(outputs[:, column].min(), rel=1e-3)
    assert (own.decide(outputs) == column).all()
    assert not (card.decide(outputs) == column).all()
