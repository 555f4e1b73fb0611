import numpy as np
import pytest

from nas_a3c import InputError
from nas_a3c.space.blueprint import BACKBONE_CUTS, Blueprint
from nas_a3c.space.cost import Speed
from nas_a3c.space.definition import read_definition
from nas_a3c.space.layers import NOTHING, Layer, architecture_of
from nas_a3c.space.networks import Limit, NetworkSpace


def blueprint(shape=(32, 32, 3), space="conv", stride=2, **changes):
    return Blueprint(read_definition(space).model_copy(update=changes), shape, 10, stride)


def offered(space, decisions):
    choices = space.choices(len(decisions))
    return [layer for layer, ok in zip(choices, space.allowed(decisions), strict=True) if ok]


def sample(space, seed):
    rng, decisions = np.random.default_rng(seed), ()
    while len(decisions) < space.depth:
        layers = offered(space, decisions)
        decisions += (layers[rng.integers(len(layers))],)
    return architecture_of(decisions)


def params_limit(maximum):
    return [Limit("--max-params", maximum, lambda cost: cost.params)]


def test_a_map_of_one_pixel_is_not_pooled_again():
    space, pool = NetworkSpace(blueprint((8, 8, 1), priors=False), depth=4), Layer("pool")
    assert pool in offered(space, (pool,))
    assert pool not in offered(space, (pool, pool))
    assert NOTHING in offered(space, (pool, pool))


@pytest.mark.parametrize("shape", [(8, 8, 1), (9, 200, 3), (32, 32, 3)])
def test_no_sampled_network_exceeds_a_limit(shape):
    space = NetworkSpace(blueprint(shape), 6, params_limit(20_000))
    sizes = [space.blueprint.cost(sample(space, seed)).params for seed in range(40)]
    assert 15_000 < max(sizes) <= 20_000


def test_the_first_layer_leaves_room_for_later_ones():
    space = NetworkSpace(blueprint(), 6, params_limit(20_000))
    assert max(space.blueprint.cost((layer,)).params for layer in offered(space, ())[1:]) < 8_000


def test_an_impossible_limit_names_the_smallest_value():
    # The stem has 2 x 2 x 3 x 24 + 24 weights, and the head 48 x 10 + 10.
    with pytest.raises(InputError, match=r"--max-params.* is 802\."):
        NetworkSpace(blueprint(), 5, params_limit(801))
    assert offered(NetworkSpace(blueprint(), 5, params_limit(802)), ()) == [NOTHING]


def test_a_larger_budget_is_offered_wider_layers():
    def widest(seconds):
        space = NetworkSpace(blueprint(), 5, allowance=Limit("", seconds, Speed().seconds))
        return max(dict(layer.options).get("width", 0) for layer in offered(space, ()))

    assert widest(3e-4) < widest(5e-3)


def test_the_conv_space_uses_every_kind_of_block():
    space = NetworkSpace(blueprint(), 5, allowance=Limit("", 1.4e-3, Speed().seconds))
    networks = {sample(space, seed) for seed in range(100)}
    assert len(networks) > 90
    kinds = {layer.kind for network in networks for layer in network}
    assert kinds == {"conv", "res", "sep", "pool", "dropout"}


def test_with_a_backbone_the_first_decision_is_where_to_cut_it():
    space = NetworkSpace(blueprint((64, 64, 3)), 3, params_limit(5_000_000), pretrained=True)
    assert offered(space, ()) == list(BACKBONE_CUTS[:2])
    assert NOTHING in offered(space, BACKBONE_CUTS[:1])


def test_pooling_is_offered_only_where_nothing_else_does_its_job():
    space, pool = NetworkSpace(blueprint(), depth=3), Layer("pool")
    residual = Layer.of("res", convs=1, kernel=3)
    assert pool in offered(space, (residual,))
    assert pool not in offered(space, (NOTHING, residual))
    for pools in (False, True):
        assert pool not in offered(space, (Layer.of("conv", kernel=3, pool=pools, width=64),))


def test_a_withheld_kind_is_never_offered():
    def kinds(**options):
        return {layer.kind for layer in offered(NetworkSpace(blueprint(), 5, **options), ())}

    assert kinds() - kinds(withheld=["sep"]) == {"sep"}
