import numpy as np
import pytest

from nas_a3c import InputError
from nas_a3c.backbones.catalogue import cuts_of
from nas_a3c.layers.choices import NOTHING, Choice, architecture_of
from nas_a3c.layers.cost import Speed
from nas_a3c.space.constraints import Constraint, cost_cap
from nas_a3c.space.moves.growing import GrowingSpace
from tests.networks import task

BACKBONE_CUTS = cuts_of("resnet18")


def photos(shape=(32, 32, 3), **changes):
    return task(shape=shape, stride=2, **changes)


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
    return [Constraint("--max-params", maximum, lambda network: network.cost.params)]


def test_a_map_of_one_pixel_is_not_pooled_again():
    space, pool = GrowingSpace(photos((8, 8, 1), priors=False), depth=4), Choice("pool")
    assert pool in offered(space, (pool,))
    assert pool not in offered(space, (pool, pool))
    assert NOTHING in offered(space, (pool, pool))


@pytest.mark.parametrize("shape", [(8, 8, 1), (9, 200, 3), (32, 32, 3)])
def test_no_sampled_network_exceeds_a_limit(shape):
    space = GrowingSpace(photos(shape), 6, params_limit(20_000))
    sizes = [space.task.grown(sample(space, seed)).cost.params for seed in range(40)]
    assert 15_000 < max(sizes) <= 20_000


def test_the_first_layer_leaves_room_for_later_ones():
    space = GrowingSpace(photos(), 6, params_limit(20_000))
    assert max(space.task.grown((layer,)).cost.params for layer in offered(space, ())[1:]) < 8_000


def test_an_impossible_limit_names_the_smallest_value():
    # The stem has 2 x 2 x 3 x 24 + 24 weights, and the head 48 x 10 + 10.
    with pytest.raises(InputError, match=r"--max-params.* is 802\."):
        GrowingSpace(photos(), 5, params_limit(801))
    assert offered(GrowingSpace(photos(), 5, params_limit(802)), ()) == [NOTHING]


def test_a_larger_budget_is_offered_wider_layers():
    def widest(seconds):
        space = GrowingSpace(photos(), 5, [cost_cap(seconds, Speed())])
        return max(dict(layer.options).get("width", 0) for layer in offered(space, ()))

    assert widest(3e-4) < widest(5e-3)


def test_the_conv_space_uses_every_kind_of_block():
    space = GrowingSpace(photos(), 5, [cost_cap(1.4e-3, Speed())])
    networks = {sample(space, seed) for seed in range(100)}
    assert len(networks) > 90
    kinds = {layer.kind for network in networks for layer in network}
    assert kinds == {"conv", "res", "sep", "pool", "dropout"}


def test_with_a_backbone_the_first_decision_is_where_to_cut_it():
    space = GrowingSpace(photos((64, 64, 3)), 3, params_limit(5_000_000), "resnet18")
    assert offered(space, ()) == list(BACKBONE_CUTS[:2])
    assert NOTHING in offered(space, BACKBONE_CUTS[:1])


def test_pooling_is_offered_only_where_nothing_else_does_its_job():
    space, pool = GrowingSpace(photos(), depth=3), Choice("pool")
    residual = Choice.of("res", convs=1, kernel=3)
    assert pool in offered(space, (residual,))
    assert pool not in offered(space, (NOTHING, residual))
    for pools in (False, True):
        assert pool not in offered(space, (Choice.of("conv", kernel=3, pool=pools, width=64),))


def test_a_withheld_kind_is_never_offered():
    def kinds(**options):
        return {layer.kind for layer in offered(GrowingSpace(photos(), 5, **options), ())}

    assert kinds() - kinds(withheld=["sep"]) == {"sep"}


def test_a_limit_that_only_a_narrow_layer_meets_is_met():
    # With no layer, the head alone has 3,072 x 100 weights.
    space = GrowingSpace(photos(space="dense", classes=100), 3, params_limit(250_000))
    assert offered(space, ()) == [Choice.of("dense", width=64)]
    assert all(space.task.grown(sample(space, seed)).cost.params <= 250_000 for seed in range(20))
    with pytest.raises(InputError, match=r"with dense\(width=64\), is 203300"):
        GrowingSpace(space.task, 3, params_limit(200_000))


def test_a_constraint_need_not_be_a_sum_over_layers():
    def largest_map(network):
        return max(np.prod(cost.shape) for cost in network.costs)

    space = GrowingSpace(photos(), 5, [Constraint("--max-map", 10_000, largest_map)])
    assert 6_144 < max(largest_map(space.task.grown(sample(space, s))) for s in range(40)) <= 10_000


def test_what_the_cost_cap_forbids_is_not_on_offer():
    space = GrowingSpace(photos(), 5, [cost_cap(3e-4, Speed())])
    narrow, wide = (Choice.of("conv", kernel=3, pool=False, width=width) for width in (16, 512))
    assert (space.offers(()), space.offers((narrow,)), space.offers((wide,))) == (True, True, False)
