from types import SimpleNamespace

import numpy as np
import pytest

from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.jobs import Embedded
from nas_a3c.modes.methods.pricing import Pricing
from nas_a3c.settings import make_settings
from nas_a3c.space import starts
from nas_a3c.store import WeightCache
from tests.networks import task


@pytest.mark.parametrize("seconds_per_flop", [5e-12, 2e-11, 5e-11])
def test_the_resolution_follows_the_price_that_was_measured_and_not_the_guess(
    digits, tmp_path, monkeypatch, seconds_per_flop
):
    def embed(job):
        return Embedded(
            np.zeros((job.stop - job.start, 1)), seconds_per_flop * job.network.cost.flops
        )

    monkeypatch.setattr("nas_a3c.modes.methods.pricing._published", lambda *_: {})
    session = SimpleNamespace(
        settings=make_settings({}),
        dataset=digits,
        journal=SimpleNamespace(round=SimpleNamespace(seconds=300)),
        plan=SimpleNamespace(device=Device()),
        problem=SimpleNamespace(backbones={"dinov2": None}),
        limits=[],
        fits=lambda network: True,
        task=task(),
        cache=WeightCache(tmp_path, 10**6),
        executor=SimpleNamespace(run=embed),
        budget=SimpleNamespace(left=200),
    )
    pricing = Pricing(session)
    chosen = pricing.finest("dinov2", [5])
    assert 110 < chosen.price * 1797 < 200
    shallower = starts.tapped(task(), "dinov2", 3, chosen.network.design.branch.view)
    assert pricing.features_holding(shallower) is chosen
    assert pricing.features_of(shallower).network == shallower
