"""Every view, stem, head and kind of kernel is counted as built, and goes into every format."""

from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.evaluator.builder import classifier
from nas_a3c.export import micro
from nas_a3c.export.litert import int8_file
from nas_a3c.export.writing import export_model
from nas_a3c.inference.card import ModelCard
from nas_a3c.inputs import InputSpec
from nas_a3c.space.footprint import int8_bytes
from tests.evaluator.test_builder import counted_flops
from tests.export.models import finish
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
    "smooth": (
        InputSpec((11, 16, 3)),
        "picture(size=11x16) | whiten(overlap=true, stride=2) "
        "| conv(pool=true, silu=true, width=8) > res(silu=true) | pooled",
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


def test_an_averaging_model_is_the_mean_over_mirror_images_in_every_format(tmp_path):
    inputs, rng = InputSpec((12, 16, 3)), np.random.default_rng(0)
    text = f"{DESIGNS['smooth'][1].replace('11x', '12x')} | augment(flip=true, upend=true"
    own = replace(task(classes=3), inputs=inputs)
    plain, network = own.named(f"{text})"), own.named(f"{text}, average=true)")
    single, model = classifier(plain), classifier(network)
    single.set_weights([w + rng.uniform(0, 0.2, w.shape) for w in single.get_weights()])
    single.layers[-2].kernel.assign(rng.normal(0, 0.002, single.layers[-2].kernel.shape))
    model.set_weights(single.get_weights())
    samples = rng.uniform(0, 255, (5, *inputs.shape)).astype(np.float32)
    logits = np.log([single(np.flip(samples, axes)) for axes in ((), 1, 2, (1, 2))])
    assert np.ptp(logits, axis=0).max() > 0.01
    np.testing.assert_allclose(model(samples), own.target.outputs(logits.mean(axis=0)), atol=1e-5)
    assert network.trial().flops == 4 * plain.trial().flops

    card = ModelCard.of("abc", inputs, network.name)
    given = {"calibration": samples, "images": samples, "labels": np.zeros(5, int)}
    for suffix in ("keras", "onnx", "py", "tflite"):
        assert export_model(model, card, tmp_path / f"m.{suffix}", **given).difference < 1e-4
    small = export_model(model, card, tmp_path / "m.h", quantize="int8", io="int8", **given)
    assert small.difference < 0.2
    for each, built in ((plain, single), (network, model)):
        content = int8_file(built, card, samples, integer_io=True)
        assert micro.arena(content, 0).bytes <= each.ram_bytes
        assert len(content) <= each.file_bytes(len(card.to_json()))
