import pytest

from nas_a3c.layers import cost, nodes
from nas_a3c.layers.cost import Unbuildable
from nas_a3c.layers.graph import INPUT, Graph, Node, Window

SAME = Window((3, 3), (1, 1), (1, 1), "same")
RESIDUAL = Graph(
    (
        Node(INPUT, "whole", (), (4, 4), (2,)),
        Node("stem", "conv", (INPUT,), (4, 4), (0,), "relu", SAME),
        Node("inner", "conv", ("stem",), (4, 4), (1,), "relu", SAME),
        Node("outer", "conv", ("inner",), (4, 4), (0,), window=SAME),
        Node("sum", "add", ("stem", "outer"), (4, 4), (0,)),
        Node("joined", "concatenate", ("sum", INPUT), (4, 4), (0, 2)),
        Node("flat", "reshape", ("joined",), (), (0, 2) * 16),
        Node("head", "conv", ("flat",), (), (3,)),
    ),
    sizes=(8, 6, 1, 3),
    free=2,
)


def test_a_width_of_zero_drops_a_residual_branch_and_nothing_else():
    assert RESIDUAL.droppable == {1}
    child = RESIDUAL.narrowed((8, 0))
    assert {e.name for e in RESIDUAL.nodes} - {e.name for e in child.nodes} == {"inner", "outer"}
    assert child["sum"].inputs == ("stem",)
    with pytest.raises(Unbuildable):
        RESIDUAL.narrowed((0, 6))


def test_a_child_keeps_each_groups_leading_channels_wherever_they_stand():
    sizes = RESIDUAL.narrowed((2, 6)).sizes
    assert RESIDUAL.kept(RESIDUAL["joined"], sizes).tolist() == [0, 1, 8]
    assert RESIDUAL.kept(RESIDUAL["flat"], sizes).tolist()[:6] == [0, 1, 8, 9, 10, 17]


def test_a_child_is_counted_at_its_own_widths():
    counted = cost.total(nodes.costs(RESIDUAL.narrowed((2, 5))))
    filters, dense = 9 * (1 * 2 + 2 * 5 + 5 * 2), 16 * 3 * 3
    assert counted.params == filters + dense + (2 + 5 + 2 + 3)
    assert counted.flops == 2 * (16 * filters + dense)


def test_resizing_changes_the_places_and_not_the_weights():
    larger = RESIDUAL.resized((8, 6))
    assert larger.shape(larger["inner"]) == (8, 6, 6)
    assert nodes.costs(larger)[1].params == nodes.costs(RESIDUAL)[1].params


def test_a_graph_is_split_only_where_one_small_output_is_all_that_the_rest_needs():
    def ends(graph, most):
        return [stage.nodes[-1].name for stage in graph.stages(most)]

    assert ends(RESIDUAL, 4 * 4 * 9) == ["joined", "flat", "head"]
    assert ends(RESIDUAL, 4 * 4 * 9 - 1) == ["head"]
    assert ends(RESIDUAL.up_to("sum"), 4 * 4 * 8) == ["stem", "sum"]
