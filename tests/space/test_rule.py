from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.evaluator.carving.sources import of_network
from nas_a3c.inputs import InputSpec
from nas_a3c.space.constraints import RAM, Constraint, excess
from nas_a3c.space.design import Design
from nas_a3c.space.rule import Rule, narrowest
from tests.networks import task

PARENT = Design.parse(
    "picture(size=32x32) | scale | conv(pool=true, width=32) > res > conv(pool=true, width=64) "
    "> res | pooled | augment"
)


@pytest.fixture(scope="module")
def whole():
    plain = replace(task(), inputs=InputSpec((32, 32, 3)))
    graph, _ = of_network(plain.network(PARENT), None)
    return replace(plain, parents={PARENT.parent_name: graph}).network(PARENT.carved())


def harms(whole, factors=(1, 1, 1, 1)):
    sizes = zip(factors, whole.graph.widths, strict=True)
    return [factor * np.linspace(1, 0, size + 1) ** 3 for factor, size in sizes]


def flops(whole, share):
    return Constraint("flops", share * whole.flops, lambda each: each.flops)


def test_with_no_limit_nothing_is_removed(whole):
    assert Rule(whole, harms(whole), []).widths() == whole.graph.widths == (32, 32, 64, 64)


@pytest.mark.parametrize("share", [0.6, 0.25, 0.08])
def test_the_child_fills_the_limit(whole, share):
    rule = Rule(whole, harms(whole), [flops(whole, share)])
    assert 0.75 * share < rule.network(rule.widths()).flops / whole.flops <= share


def test_the_group_that_matters_least_gives_most_and_a_useless_branch_goes(whole):
    limits = [flops(whole, 0.4)]
    even, uneven = (Rule(whole, harms(whole, e), limits).widths() for e in ([1] * 4, [1, 0, 1, 9]))
    assert (uneven[1], uneven[3] > even[3], even[1] > 0) == (0, True, True)


def test_a_limit_on_ram_narrows_the_large_maps_and_spares_the_small_ones(whole):
    limits = [Constraint(RAM, 0.6 * whole.ram_bytes, lambda each: each.ram_bytes)]
    widths = Rule(whole, harms(whole), limits).widths()
    assert excess(limits, whole.carved(widths)) <= 0
    assert (widths[0] < 32, widths[3]) == (True, 64)


def test_what_is_decided_stays_and_the_rest_makes_room(whole):
    rule = Rule(whole, harms(whole), limits := [flops(whole, 0.25)])
    usual, changed = rule.widths(), rule.widths({3: 64})
    assert (changed[3], sum(changed[:3]) < sum(usual[:3])) == (64, True)
    assert excess(limits, whole.carved(changed)) <= 0
    assert rule.widths({0: 32, 1: 32}) is None


def test_there_is_no_child_under_a_limit_that_the_narrowest_misses(whole):
    share = 0.99 * narrowest(whole).flops / whole.flops
    assert Rule(whole, harms(whole), [flops(whole, share)]).widths() is None
