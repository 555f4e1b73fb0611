import itertools
import json

import pytest
import typer
from typer.testing import CliRunner

from nas_a3c.cli.replay import replay
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.records import Estimate
from nas_a3c.searchers.replay import search_table
from nas_a3c.searchers.tables import read_table


@pytest.fixture
def table(tmp_path):
    """512 rows with one peak, and two runs that straddle the mean."""
    lines = ["layer_0,layer_1,layer_2,accuracy_1,accuracy_2"]
    for a, b, c in itertools.product(range(8), repeat=3):
        mean = 90 - abs(a - 5) - abs(b - 2) - abs(c - 6)
        lines.append(f"{a},{b},{c},{mean - 0.1},{mean + 0.1}")
    (path := tmp_path / "table.csv").write_text("\n".join(lines))
    return path


def run(*arguments):
    app = typer.Typer()
    app.command()(replay)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_the_default_strategy_finds_a_peak_that_random_search_misses(table):
    ours, random = (
        json.loads(run(table, "--trials", 25, "--seeds", 3, "--json", *more))
        for more in ([], ["--strategy", "random"])
    )
    assert ours["regret"]["mean"] == 0 < random["regret"]["mean"]


def test_more_trials_than_rows_find_the_best(table):
    line = run(table, "--strategy", "random", "--trials", 999, "--seeds", 2)
    assert "0.000 ± 0.000 after 512 of 512" in line


def test_a_search_asks_for_as_many_distinct_rows_as_it_may(table):
    scorer = search_table(read_table(table), ControllerSettings(strategy="evolution"), 30, seed=0)
    assert len(scorer.asked) == 30


def test_the_standard_error_is_the_sample_deviation_over_the_root_of_the_count():
    assert Estimate.of([1, 3]) == Estimate(2, 1)
    assert Estimate.of([1]).standard_error is None
