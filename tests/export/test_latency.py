"""The limit on latency, with timings that follow a formula."""

import pytest

from nas_a3c.export import latency
from nas_a3c.export.latency import LatencyModel, fit_latency
from nas_a3c.export.limits import constraints_of, holds_when_measured
from nas_a3c.inference.card import ModelCard
from nas_a3c.settings import make_settings
from tests.networks import task

TASK = task()
CARD = ModelCard.of("0123456789", TASK.inputs, "")
NARROW, WIDE = (TASK.named(f"conv(width={n}) > sep(width={n})") for n in (8, 256))
SETTINGS = make_settings({"max_latency_ms": 1, "max_size": "5MB"})


@pytest.fixture
def timed(monkeypatch):
    """Keras takes 5 ms, and an int8 file 0.02 ms and a millisecond for each 100 MFLOP."""
    files = []

    def as_int8(network, card):
        files.append(network)
        return 0.02 + network.cost.flops / 1e8

    monkeypatch.setattr(latency, "keras_latency_ms", lambda model: 5.0)
    monkeypatch.setattr(latency, "_timed_as_int8", as_int8)
    return files


def test_a_limit_that_keras_misses_is_met_by_the_int8_file_that_will_ship(timed):
    for is_int8 in (True, False):
        line = fit_latency(TASK, is_int8)
        assert line.runtime == ("LiteRT" if is_int8 else "Keras")
        assert all(each.allows(NARROW) for each in constraints_of(SETTINGS, CARD, line)) == is_int8
        assert holds_when_measured(SETTINGS, CARD, line, NARROW) == is_int8


def test_the_estimate_passes_through_its_timings_and_rises_with_width(timed):
    line = fit_latency(TASK, is_int8=True)
    expected = [0.02 + each.cost.flops / 1e8 for each in timed]
    assert list(map(line.estimate_ms, timed)) == pytest.approx(expected)
    assert 0 < line.estimate_ms(NARROW) < line.estimate_ms(WIDE)


def test_a_file_is_timed_only_near_the_limit_and_its_timing_decides(timed):
    real = 0.02 + WIDE.cost.flops / 1e8
    hopeful = LatencyModel(real / 2, 0, "LiteRT")
    assert (hopeful.is_within(2 * real, WIDE, CARD), timed) == (True, [])
    assert (hopeful.is_within(0.9 * real, WIDE, CARD), timed) == (False, [WIDE])


def test_without_a_converter_keras_is_timed_and_named(timed, monkeypatch):
    def refuse(network, card):
        raise ImportError

    monkeypatch.setattr(latency, "_timed_as_int8", refuse)
    assert fit_latency(TASK, is_int8=True) == LatencyModel(5.0, 0.0, "Keras")
