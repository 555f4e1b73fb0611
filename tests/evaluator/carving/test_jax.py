"""JAX compiles every operation for each new shape, so its children run at their parent's."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from nas_a3c import datasets
from nas_a3c.evaluator.carving import running
from nas_a3c.evaluator.carving.carver import Carver
from nas_a3c.evaluator.carving.reading import read
from nas_a3c.evaluator.carving.weights import numbered
from nas_a3c.evaluator.features import ArrayCache
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.spec import Carving, Ranking, Spec
from nas_a3c.files import pack
from nas_a3c.frameworks import keras
from nas_a3c.space.design import Design
from tests.cli.test_jax import JAX
from tests.evaluator.carving.models import conv, residual, seeded
from tests.networks import task

REPAIRED = "model | augment | carved"
SOLVED = "picture(size=8x8) | resnet18(stages=2) | empty | pooled | augment | carved"

ON_JAX = """
import json
import jax.monitoring
from tests.evaluator.carving.test_jax import REPAIRED, SOLVED, losses

events = []
jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))
pairs = zip(losses(REPAIRED, 100), losses(SOLVED, 100))
print(json.dumps([(*pair, sum("backend_compile" in each for each in events)) for pair in pairs]))
"""


def losses(text, count):
    """Score children of which only the later ones drop the branch that holds the largest map."""
    pixels = keras.Input((8, 8, 1))
    maps = residual(conv(keras.layers.Rescaling(1 / 255)(pixels), 12, activation="relu"), 24)
    logits = keras.layers.Dense(10)(keras.layers.GlobalAveragePooling2D()(maps))
    graph, weights = read(seeded(keras.Model(pixels, logits)))
    design, rng = Design.parse(text), np.random.default_rng(0)
    whole = replace(task(), parents={design.parent_name: graph}).network(design)
    digits = datasets.load("digits", datasets.DataSettings(), default_side=lambda _: 8)
    carver = Carver(digits, ArrayCache(10**8), lambda: None)
    ranked = carver.rank(Train(Spec(whole, Ranking(20, 48)), pack(numbered(weights)))).weights
    for n in range(count):
        widths = int(rng.integers(2, 13)), int(rng.integers(1, 25)) * (n < 5 or n % 3 > 0)
        spec = Spec(whole.carved(widths), Carving(16, 128, 48))
        yield carver.carve(Train(spec, ranked)).predictions.loss


def test_two_hundred_children_compile_no_more_than_ten_and_score_as_on_tensorflow(monkeypatch):
    monkeypatch.setattr(running, "CHUNK_VALUES", values := 8 * 8 * 24 * 16)
    code = f"import {running.__name__} as running; running.CHUNK_VALUES = {values}\n{ON_JAX}"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=JAX, cwd=Path(__file__).parents[3]
    )
    repaired, solved, compilations = zip(*json.loads(printed), strict=True)
    assert 0 < compilations[4] == compilations[99]
    for design, found in ((REPAIRED, repaired), (SOLVED, solved)):
        np.testing.assert_allclose(found[:8], list(losses(design, 8)), rtol=0.01)
