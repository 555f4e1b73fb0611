"""The memo trusts `VERSION` to change whenever the same spec would give another result.

If a test here fails, raise `VERSION`, and add its results below. Never change those of an old one.
"""

from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.datasets import Split
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.runner import JobRunner
from nas_a3c.evaluator.spec import VERSION, Amount, BranchFit, Recipe, Spec, Training
from nas_a3c.inputs import InputSpec
from tests.networks import task

TRAINING = Training(Recipe(16, shifts=True), Amount(12))
CASES = {
    "picture": (
        "picture(size=8x8) | whiten(overlap=true, stride=1) | conv(pool=true, silu=true, width=8) "
        "> res(convs=1) | pooled | augment(erase=0.5, flip=true, gain=0.2, shift=1, zoom=0.15)",
        TRAINING,
    ),
    "sequence": (
        "raw | learned(stride=2, width=8) | conv(kernel=3x1, width=8) | flat "
        "| augment(noise=0.25, shift=2x0)",
        TRAINING,
    ),
    "branches": (
        "slope > kernels(count=8) > peaks + bands(count=4, hop=8, window=16) > levels "
        "| solved(centres=64) | augment",
        BranchFit(200),
    ),
}
RESULTS = {
    2: {
        "picture": (0.98606, 0.41617),
        "sequence": (0.11891, 0.97319),
        "branches": (0.53220, 0.96897),
    },
}
"""By version, the held-out loss of each case and the first input's probability of class 0."""


def result(name, digits):
    rng, labels = np.random.default_rng(0), np.arange(200) % 3
    waves = np.sin((0.5 + 0.2 * labels[:, None]) * np.arange(64)) + rng.normal(size=(200, 64))
    shape = (8, 8, 1) if name == "picture" else (64, 1, 1)
    values = np.uint8(np.clip(128 + 40 * waves, 0, 255)).reshape(-1, *shape)
    train, validation = (Split(values[e], labels[e], []) for e in (slice(150), slice(150, None)))
    inputs = (
        InputSpec(shape)
        if name == "picture"
        else InputSpec((64, 1), "float32", mean=(128.0,), deviation=(40.0,))
    )
    data = replace(digits, inputs=inputs, train=train, validation=validation)
    design, method = CASES[name]
    network = replace(task(classes=3), inputs=inputs).named(design)
    found = JobRunner(data, 0, lambda: None).run(Train(Spec(network, method))).predictions
    return found.loss, float(found.outputs[0, 0])


@pytest.mark.parametrize("name", CASES)
def test_a_spec_gives_the_result_that_it_gave_under_this_version(name, digits):
    assert result(name, digits) == pytest.approx(RESULTS[VERSION][name], rel=2e-3)
