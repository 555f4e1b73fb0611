"""Under a limit on size or RAM, the model that counts is the int8 one. So that is measured too."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nas_a3c.datasets import Split
from nas_a3c.errors import NasError
from nas_a3c.evaluator.builder import classifier
from nas_a3c.evaluator.jobs import Predict
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.export import micro, runtimes
from nas_a3c.export.formats import FORMATS, Conversion, check_output
from nas_a3c.export.latency import int8_latency_ms
from nas_a3c.export.writing import with_own_threshold
from nas_a3c.files import unpack
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import classify, latency_ms
from nas_a3c.quiet import quiet
from nas_a3c.records import Int8
from nas_a3c.run.description import promise_of
from nas_a3c.run.session import Session
from nas_a3c.settings import flag
from nas_a3c.space.network import Network


@dataclass(frozen=True)
class Measured:
    figures: Int8
    latency_ms: float


def measure(
    session: Session, network: Network, weights: bytes, card: ModelCard, warn: Callable[[str], None]
) -> Measured | None:
    """Measure and score the model that a header holds, counting its front end and samples."""
    settings, dataset = session.settings, session.dataset
    if not settings.is_tight:
        return None
    kept = unpack(session.store.samples())
    given = Conversion(classifier(network, weights), card, kept["calibration"], integer_io=True)
    try:
        with quiet(), tempfile.TemporaryDirectory() as folder:
            check_output(path := Path(folder, "model.tflite"), "int8")
            run = FORMATS[".h"].write(given, path)
            own = with_own_threshold(card, path, run, promise_of(session.store.info, kept))
            content = path.read_bytes()
        outside = network.outside
        arena = micro.arena(content, network.ram_bytes - outside.ram)
        size, ram = len(content) + outside.size, arena.bytes + outside.ram
        # A header computes any bands in C, so those are timed in the file that holds them too.
        took = (
            int8_latency_ms(given.model, card)
            if any(outside)
            else latency_ms(run, card.input_shape)
        )
    except Exception as error:  # The trained model must not be lost for a converter's sake.
        cause = error if isinstance(error, NasError) else runtimes.first_line(error)
        warn(f"The int8 model was not measured, so its size and RAM are estimates. {cause}")
        return None

    def answers(split: Split) -> np.ndarray:
        return own.decide(classify(run, dataset.inputs.from_grid(split.images)))

    def score(split: Split, said: np.ndarray) -> float:
        return network.task.target.figures(said, split.labels)[network.task.target.metric]

    for name, found in (("max_size", size), ("max_ram", ram)):
        if found > (getattr(settings, name) or found):
            warn(f"The int8 model needs {found:,} bytes, which is over {flag(name)}.")
    if took > (settings.max_latency_ms or took):
        warn(f"The int8 model takes {took:.3g} ms here, which is over {flag('max_latency_ms')}.")
    floats = run_with_retry(session.executor, Predict(network, weights, "validation")).outputs
    validation = score(dataset.validation, answers(dataset.validation))
    cost = score(dataset.validation, card.decide(floats)) - validation
    test, said = dataset.test, answers(dataset.test)
    scores = card.answering.scorecard(test.labels, said, test.groups)
    shown = {each.key: each.value for each in scores.figures(balanced=True)}
    figures = Int8(size, ram, arena.is_measured, validation, cost, score(test, said), shown)
    return Measured(figures, took)
