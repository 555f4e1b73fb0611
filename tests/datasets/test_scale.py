import numpy as np
import pytest

from nas_a3c.datasets.decode import scale
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec

RNG = np.random.default_rng(0)
NOISE, PICTURES = RNG.normal(size=(100, 50, 2)), RNG.uniform(0, 255, (40, 8, 8, 3))
SOUND = InputSpec((50, 2), "float32", "none", mean=(0, 0), deviation=(3000, 3000))
WEATHER = InputSpec((50, 2), "float32", "none", mean=(20, 1000), deviation=(3, 2))
BYTES, UNIT, THERMAL, DEEP = (
    InputSpec((8, 8, 3), pixel_range=each) for each in ((0, 255), (0, 1), (7000, 7510), (0, 65535))
)

OTHER = {
    "floats for int16": (SOUND, NOISE / 10),
    "three clips of those": (SOUND, NOISE[:3] / 10),
    "ten times as much": (SOUND, NOISE * 30_000),
    "one clip of int32": (SOUND, NOISE[:1] * 3000 * 65536),
    "kelvin": (WEATHER, NOISE * (3, 2) + (293, 1000)),
    "kilopascal": (WEATHER, NOISE * (3, 0.2) + (20, 100)),
    "standardised": (WEATHER, NOISE),
    "divided by 255": (BYTES, PICTURES / 255),
    "one divided by 255": (BYTES, PICTURES[:1] / 255),
    "not divided": (UNIT, PICTURES),
    "-1 to 1": (UNIT, PICTURES / 127.5 - 1),
    "12 bits of 16": (DEEP, np.uint16(PICTURES * 16)),
    "degrees for counts": (THERMAL, PICTURES / 10),
    "standardised for 8 bits": (InputSpec((8, 8, 3)), (PICTURES - 128) / 64),
}
SAME = {
    "a quiet speaker": (SOUND, NOISE * 100),
    "a loud machine": (SOUND, NOISE * 12_000),
    "one quiet clip": (SOUND, NOISE[:1] / 10),
    "one loud clip": (SOUND, NOISE[:1] * 32_000),
    "silence": (SOUND, NOISE * 0),
    "a dead microphone": (SOUND, NOISE * (3000, 0)),
    "a few outliers": (SOUND, NOISE * np.where(np.arange(100) % 10, 3e3, 1e9)[:, None, None]),
    "a higher station": (WEATHER, NOISE * (3, 2) + (5, 900)),
    "night": (BYTES, PICTURES / 20),
    "one dark frame": (THERMAL, PICTURES[:1] / 10),
    "masks": (BYTES, np.rint(PICTURES / 255)),
    "8 bits": (UNIT, np.uint8(PICTURES)),
    "0 to 1 for 8 bits": (InputSpec((8, 8, 3)), PICTURES / 255),
    "no data": (BYTES, np.where(PICTURES < 70, -9999, PICTURES)),
}


@pytest.mark.parametrize("name", OTHER)
def test_another_scale_is_refused(name):
    inputs, batch = OTHER[name]
    with pytest.raises(InputError, match=r"The inputs are on another scale.*--force"):
        scale.check(batch, inputs, "inputs")


@pytest.mark.parametrize("name", SAME)
def test_drift_and_odd_inputs_pass(name):
    inputs, batch = SAME[name]
    scale.check(batch, inputs, "inputs")


@pytest.mark.parametrize("as_grid", [False, True])
def test_the_refusal_gives_the_channel_and_both_ranges(as_grid):
    inputs = InputSpec((2, 50), "float32", "none", None, True, WEATHER.mean, WEATHER.deviation)
    batch = np.tile([np.full(50, 20), np.linspace(99, 101, 50)], (10, 1, 1))
    ranges = "in channel 1 they range from 99 to 101, and those mostly from 996 to 1004"
    with pytest.raises(InputError, match=ranges):
        scale.check(inputs.to_grid(batch) if as_grid else batch, inputs, "inputs")
