"""What a running search shows, in a terminal and in a pipe."""

import io
from dataclasses import replace

import pytest
from rich.console import Console

from nas_a3c.display import Display, Layer, Scored, Status, drawn
from nas_a3c.records import Step
from nas_a3c.run.monitor import monitored
from nas_a3c.run.standings import Standings
from tests.report.test_carving import GRAPH, OWN
from tests.simulated import Simulated
from tests.store.runs import AWKWARD, add

FRONT = [Scored(n, 0.5 + n / 100, 1000 * n, 10**6 * n, "untuned") for n in range(1, 31)]
STATUS = Status("search", 30, 120, 40, 3, 0, FRONT[-1], FRONT, episode=7)


def test_a_pipe_gets_one_line_for_each_new_best_and_none_for_a_parent(tmp_path):
    session = Simulated(tmp_path)
    add(session.store, "dense(width=8)", 0.5)
    session.display = Display(Console(file=(out := io.StringIO())))
    with monitored(session):
        add(session.store, "dense(width=999)", 0.99, purpose="control")
        for width, score in ((16, 0.4), (32, 0.6), (64, 0.6), (128, 0.7)):
            add(session.store, f"dense(width={width})", score)
        add(session.store, "dense(width=32)", 0.65, purpose="final", rung=10)
    assert [line.split(": ")[1].partition(")")[0] for line in out.getvalue().splitlines()] == [
        "trial 4, 60.0% (first score",
        "trial 6, 70.0% (first score",
        "trial 4, 65.0% (final",
    ]


def test_a_carving_episode_is_shown_as_every_layer_at_its_present_width(tmp_path):
    session = Simulated(tmp_path)
    session.journal.update(parents={OWN.parent_name: GRAPH})
    session.playing = (Step("width(layer=1, times=0.6)", str(OWN.carved((192, 40))), 0.012, 0.8),)
    status = Standings(session).status()
    assert status.layers == [Layer("conv 3x3", 0.012, 192, 320), Layer("conv 3x3", None, 40, 64)]
    lines = [" ".join(line.split()) for line in drawn(status, 80, 24, True).plain.splitlines()]
    assert lines[-2:] == ["1 conv 3x3 192 #####... +1.2", "> 2 conv 3x3 40 #####..."]


@pytest.mark.parametrize(("width", "height"), [(80, 24), (40, 24), (200, 50), (80, 12)])
@pytest.mark.parametrize("step", [0, 41, 89])
def test_the_view_fits_the_terminal_and_keeps_the_step_in_play_in_sight(width, height, step):
    layers = [Layer("depthwise 5x5", -0.123, 1024, 2048)] * 90
    lines = drawn(replace(STATUS, layers=layers, step=step), width, height).plain.splitlines()
    assert len(lines) < height
    assert all(len(line.rstrip()) <= width for line in lines if "depthwise" in line)
    assert any(f">{step + 1:>2} depthwise" in line for line in lines)
    assert any("1M  51.0%" in line for line in lines)
    assert any("30M  80.0%" in line for line in lines)


def test_a_layers_name_stays_text():
    view = drawn(replace(STATUS, layers=[Layer(AWKWARD[1])]), 80, 24).plain
    assert "[red]" in view
    assert "\x1b" not in view
