from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.layers.choices import NOTHING, parse_architecture
from nas_a3c.layers.cost import Speed
from nas_a3c.space.constraints import BUDGET, Constraint, whole_cost_cap
from nas_a3c.space.design import Design
from nas_a3c.space.footprint import OF_PICTURES
from nas_a3c.space.moves.editing import EDITS, MOST_EDITS, EditingSpace, edited
from nas_a3c.space.openings import openings
from nas_a3c.space.sizing import sized
from tests.networks import task

CAP = whole_cost_cap(4e-4, Speed())
GRIDS = [(32, 32, 3), (8, 8, 1), (9, 200, 1), (20, 20, 13), (128, 1, 6), (5, 1, 1), (3000, 1, 2)]


def start(grid, name=None, constraints=(CAP,), tight=False):
    designs = openings(grid, tight=tight)
    return sized(
        replace(task(shape=grid), short_names=False),
        designs[name or next(iter(designs))],
        constraints,
    )


def offered(space, step, before=()):
    decisions = (*before, *[NOTHING] * (step - len(before)))
    return [
        each for each, ok in zip(space.choices(step), space.allowed(decisions), strict=True) if ok
    ]


@pytest.mark.parametrize("tight", [False, True])
@pytest.mark.parametrize("grid", GRIDS)
def test_every_opening_and_edit_suits_the_input_and_keeps_within_the_cost(grid, tight):
    for name in openings(grid, tight=tight):
        space = EditingSpace(start(grid, name, tight=tight), [CAP])
        edits = [edit for step in range(space.depth) for edit in offered(space, step)[1:]]
        networks = [space.network((edit,)) for edit in edits]
        assert len(edits) > 10
        assert all(
            CAP.allows(each) and each.design != space.network(()).design for each in networks
        )


@pytest.mark.parametrize("grid", GRIDS)
def test_long_lines_of_incumbents_can_still_be_edited(grid):
    rng, limit = np.random.default_rng(0), Constraint("--max-ram", 60_000, lambda n: n.ram_bytes)
    edits = [edit for part in EDITS for edit in part]
    for name in openings(grid, tight=True):
        network = start(grid, name, tight=True)
        for place in rng.integers(len(edits), size=60):
            space = EditingSpace(network, [CAP, limit])
            network = space.network((edits[place],)) or network
        assert Design.parse(network.name) == network.design


def test_the_openings_of_a_picture_cost_about_the_same():
    costs = [CAP.measure(start((32, 32, 3), name)) for name in openings((32, 32, 3))]
    assert len(costs) == 6
    assert min(costs) > 0.75 * CAP.maximum


@pytest.mark.parametrize(
    ("fine", "tight", "strides"),
    [(False, False, [3, 3]), (True, False, [2, 2]), (False, True, [3, 2]), (True, True, [2, 3])],
)
def test_under_a_tight_limit_both_resolutions_race(fine, tight, strides):
    designs = openings((64, 64, 3), fine, tight).values()
    assert [each.branch.stem["stride"] for each in designs if each.branch.view.kind == "picture"][
        :2
    ] == strides


def test_a_sequence_gets_one_dimensional_layers():
    network = start((128, 1, 6))
    assert {layer["kernel"] for layer in network.design.branch.layers} == {"3x1"}
    assert {cost.shape[1] for cost in network.costs[:-1]} == {1}


def test_a_tight_limit_costs_width_and_then_layers():
    def fitted(params):
        return start((32, 32, 3), constraints=[Constraint("", params, lambda n: n.cost.params)])

    assert (len(fitted(20_000).design.branch.layers), fitted(20_000).cost.params > 14_000) == (
        4,
        True,
    )
    assert fitted(20_000).design.branch.stem.get("overlap")
    assert len(fitted(900).design.branch.layers) < 4
    assert not fitted(900).design.branch.stem.get("overlap")
    assert fitted(100) is None


def test_overlapping_patches_give_way_where_they_would_starve_the_layers():
    def overlaps(kilobytes):
        ram = Constraint("--max-ram", 1_000 * kilobytes, lambda network: network.ram_bytes)
        size = Constraint("--max-size", 32_000, lambda network: network.file_bytes())
        network = start((32, 32, 3), constraints=[ram, size], tight=True)
        return bool(network.design.branch.stem.get("overlap"))

    assert (overlaps(32), overlaps(15)) == (True, False)


def test_late_layers_grow_on_where_ram_stops_the_early_ones():
    ram = Constraint("--max-ram", 24_000 + OF_PICTURES.ram, lambda network: network.ram_bytes)
    filled, scaled = (
        start((32, 32, 3), constraints=[each]) for each in (ram, replace(ram, option=BUDGET))
    )
    assert ram.allows(filled)
    assert filled.cost.params > 1.2 * scaled.cost.params


def test_layers_are_numbered_as_they_were_before_the_episode():
    design = Design.parse("planes | scale | conv(width=8) > res > pool | pooled | augment")
    result = edited(design, parse_architecture("remove(layer=1) > add_res(layer=3)"), (8, 8, 2))
    assert [layer.kind for layer in result.branch.layers] == ["res", "pool", "res"]


def test_an_episode_makes_few_edits_and_may_always_keep():
    space = EditingSpace(start((32, 32, 3)), [CAP])
    made = tuple(offered(space, step)[1] for step in range(MOST_EDITS))
    assert offered(space, MOST_EDITS, made) == [NOTHING]
    assert np.all([offered(space, step)[0] == NOTHING for step in range(len(EDITS))])
