from types import SimpleNamespace

import pytest

from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.spec import Amount
from nas_a3c.modes.methods.carved import CarvedNetworks


@pytest.mark.parametrize(("trainers", "steps"), [(1, 150), (2, 100)])
def test_only_a_tuning_that_has_the_cores_to_itself_counts_on_their_speed(trainers, steps):
    session = SimpleNamespace(
        plan=SimpleNamespace(device=Device(speedup=1.5), step_seconds=lambda network: 0.1),
        executor=SimpleNamespace(capacity=lambda: trainers),
    )
    assert CarvedNetworks(session)._steps_in(Amount(1_000, 10.0), None) == pytest.approx(steps)
