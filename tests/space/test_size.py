import pytest

from nas_a3c.export.litert import int8_file
from nas_a3c.layers.blocks import Conv, Dense, Residual, Separable
from nas_a3c.layers.ends import Flatten, Whitening
from nas_a3c.space.footprint import int8_bytes
from tests.export.models import card_for, network, random_images

SHAPE = (32, 32, 3)
NETWORKS = {
    "only a head": [Flatten()],
    "the dearest operations": [Whitening(2), *[Conv(8, pool=True)] * 4],
    "wide": [Whitening(2), Conv(64, pool=True), Residual(), Separable(256, 5), Dense(16)],
}


@pytest.mark.parametrize("name", NETWORKS)
def test_the_bound_holds_and_is_tight(name):
    model, cost = network(SHAPE, NETWORKS[name])
    card = card_for(SHAPE)
    actual = len(int8_file(model, card, random_images(SHAPE), integer_io=False))
    bound = int8_bytes(cost, len(card.to_json()))
    assert actual <= bound <= 1.02 * actual + 4_200
