"""What the page, the terminal and the study say of runs that carved."""

import io

import optuna
import pytest
from pydantic import TypeAdapter
from rich.console import Console

from nas_a3c.layers.graph import Graph, Node, Window
from nas_a3c.records import Episode, Step, Trial
from nas_a3c.report.listing import read_listing
from nas_a3c.report.page import write_report
from nas_a3c.report.study import write_study
from nas_a3c.report.summary import summarise
from nas_a3c.report.terminal import print_listing, print_result
from nas_a3c.space.design import Design
from nas_a3c.store import RunFolder
from tests.store.runs import INFO, create, evaluation, final_model

WINDOW = Window((3, 3), (1, 1), (1, 1), "same")
GRAPH = Graph(
    (
        Node("input", "whole", (), (8, 8), (2,)),
        Node("a", "conv", ("input",), (8, 8), (0,), window=WINDOW),
        Node("b", "conv", ("a",), (8, 8), (1,), window=WINDOW),
        Node("c", "conv", ("b",), (8, 8), (0,), window=WINDOW),
        Node("sum", "add", ("a", "c"), (8, 8), (0,)),
        Node("mean", "channelwise", ("sum",), (), (0,)),
        Node("head", "conv", ("mean",), (), (3,)),
    ),
    (320, 64, 3, 3),
    2,
)
BACKBONE = Design.parse("picture(size=8x8) | mobilenetv4(stages=3) | empty | pooled | augment")
OWN = Design.parse("picture(size=8x8) | whiten | conv(width=320) > res | pooled | augment")


def add(store, design, score, parent=None, change="carved by the search", steps=0, **changes):
    widths = design.widths or GRAPH.widths
    graph, name = GRAPH.narrowed(widths), str(design)
    shapes = [(e.title, graph.shape(e)) for e in graph.nodes if e.kind == "conv"]
    params, origin = 100 * sum(widths), parent and parent.architecture
    layers = (("input", (8, 8, 3)), *shapes)
    store.start_trial(Trial(name, origin, params, 100 * params, layers, name, change, params, 99))
    changes |= {"inherits": parent and parent.key, "steps": steps, "images_seen": 80 * steps}
    store.add_evaluation(done := evaluation(name, score, **changes))
    return done


def carve(store, design, source=None):
    """Rank a parent, and score the rule's child and 30 others. Return the parent and the best."""
    parent = add(store, design.carved(), 0.95, source, "the whole parent", purpose="control")
    rule = add(store, design.carved((160, 32)), 0.7, parent, "carved by the rule")
    for width in range(13, 304, 10):
        child = add(store, design.carved((width, 0)), 0.5 + width / 1200, rule, elapsed=width)
        step = Step("nothing", child.architecture, child.score - 0.7, child.score, None, 6, 0.9)
        store.add_episode(Episode(0, (step,)), b"")
    return parent, rule, child


def plan(design, parent, default, **more):
    graphs = {design.parent_name: TypeAdapter(Graph).dump_python(GRAPH, mode="json")}
    return {"parents": graphs, "parent": parent.key, "default": default.architecture, **more}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    """A backbone's child won, under a limit."""
    folder = tmp_path_factory.mktemp("limited")
    with (
        create(folder, settings=INFO.settings | {"max_flops": 10**7}) as store,
        store.transaction(),
    ):
        parent, rule, child = carve(store, BACKBONE)
        design = Design.parse(child.architecture.replace("augment", "augment(flip=true)"))
        tuned = add(store, design, 0.9, child, "tuned", 50, rung=10, purpose="final")
        store.add_final_model(final_model(tuned.key))
        store.update_run(plan=plan(BACKBONE, parent, rule))
    return folder


@pytest.fixture(scope="module")
def offering(tmp_path_factory):
    """A network from nothing won on a built-in set, and a smaller one is offered."""
    folder = tmp_path_factory.mktemp("offering")
    with create(folder, dataset="cifar10") as store, store.transaction():
        first = add(store, OWN, 0.6, None, "opening: picture", 40)
        winner = add(store, OWN, 0.95, None, "", 900, rung=10, purpose="final")
        parent, _, child = carve(store, OWN, winner)
        design = Design.parse(child.architecture)
        small = add(store, design, 0.88, child, "", 50, rung=10, purpose="promotion")
        store.add_final_model(final_model(winner.key))
        store.update_run(plan=plan(OWN, parent, first, offered=[small.key]))
    return folder


def printed(show, what):
    show(what, Console(file=(out := io.StringIO()), width=200))
    return [" ".join(line.split()) for line in out.getvalue().splitlines()]


def test_the_terminal_puts_parent_and_child_side_by_side_and_marks_estimates(limited):
    lines = printed(print_result, summarise(limited))
    assert "Parent 1 95.0% 38.4k 3.84M ~378 kB ~1.6 ms cross-validation" in lines
    assert "Winner 33 90.0% 30.3k 3.03M 346 kB 1.2 ms validation" in lines
    assert any("compare only roughly" in line for line in lines)
    listing = printed(print_listing, read_listing(RunFolder(limited), limit=5))
    assert any("the two do not compare" in line for line in listing)


def test_each_smaller_model_is_listed_with_its_command(offering):
    summary = summarise(offering)
    for lines in (
        printed(print_result, summary),
        printed(print_listing, read_listing(RunFolder(offering), limit=5)),
    ):
        assert any(line.startswith("Smaller 33 88.0% 30.3k") for line in lines)
        assert f"Smaller nas-a3c export {offering} --trial 33 --output small-33.keras" in lines
        assert not any(line.startswith("Parent") for line in lines)


def test_the_children_of_the_winner_are_no_rivals_of_the_default_design(offering):
    assert summarise(offering).bought == "Nothing but the default design was tried."


def test_the_study_has_each_width_as_a_parameter(limited, tmp_path):
    file = write_study(limited, tmp_path / "study.db")
    best = optuna.load_study(study_name=None, storage=f"sqlite:///{file}").best_params
    assert (best["width1"], best["width2"]) == (303, 0)


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize("name", ["limited", "offering"])
def test_the_page_opens_with_what_was_found(browser, request, name, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(write_report(request.getfixturevalue(name)).as_uri())
    parts = "#found-front", "#lineup", "#widths", "#rewards", "#mistakes"
    tops = [page.locator(each).bounding_box()["y"] for each in parts]
    assert tops == sorted(tops)
    assert tops[0] < 800
    rows = [" ".join(row.split()) for row in page.locator("#widths tr").all_inner_texts()]
    map_ = "8 \N{MULTIPLICATION SIGN} 8"
    dropped = "\N{EN DASH}"
    assert rows[1:] == [
        f"conv 3x3 {map_} 320 303",
        f"conv 3x3 64 {dropped}",
        f"conv 3x3 320 {dropped}",
        "dense 3 3",
    ]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#favourites").count() == 0
    page.close()
