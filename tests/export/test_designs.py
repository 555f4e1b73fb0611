"""Every view, stem, head and kind of kernel is counted as built, and goes into every format."""

from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.export.card import ModelCard
from nas_a3c.export.formats import export_model
from nas_a3c.inputs import InputSpec
from nas_a3c.models.builder import classifier
from nas_a3c.space.footprint import int8_bytes
from tests.export.models import finish
from tests.models.test_builder import counted_flops
from tests.networks import task

SENSORS = InputSpec((3, 40), "float32", "none", None, True, mean=(5, 0, -9), deviation=(1, 2, 30))
DESIGNS = {
    "sensors": (
        SENSORS,
        "sequence(along=rows) | learned(stride=2, width=8) "
        "| conv(kernel=5x1, pool=true, width=8) > res(dilation=2, kernel=3x1) | flat(hidden=8)",
    ),
    "columns": (
        InputSpec((12, 16), "float32", "none"),
        "sequence(along=columns) | whiten(stride=1) | conv(kernel=3x1, stride=2, width=8) | pooled",
    ),
    "planes": (
        InputSpec((12, 16, 3)),
        "planes | whiten(stride=2) | conv(kernel=1x5, width=8) | pooled(keep=columns)",
    ),
    "smaller": (
        InputSpec((12, 16, 3)),
        "picture(size=6x8) | scale | conv(dilation=2, width=8) | pooled(keep=rows)",
    ),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_a_design_is_counted_as_built_and_exports(name, tmp_path):
    inputs, text = DESIGNS[name]
    network = replace(task(classes=3), inputs=inputs).named(f"{text} | augment")
    built = classifier(network)
    model = finish(built.inputs[0], built.layers[-1].input)
    assert (network.cost.params, network.cost.flops) == (model.count_params(), counted_flops(model))

    card = ModelCard.of("abc", inputs, network.name)
    samples = np.random.default_rng(0).uniform(
        0, 255 if inputs.is_picture else 3, (8, *inputs.shape)
    )
    given = {"calibration": samples, "images": samples, "labels": np.zeros(8, int)}
    for suffix in ("onnx", "py"):
        assert export_model(model, card, tmp_path / f"m.{suffix}", **given).difference < 1e-4
    small = export_model(model, card, tmp_path / "m.tflite", quantize="int8", **given)
    assert small.difference < 0.2
    assert small.bytes <= int8_bytes(network.cost, len(card.to_json()))
