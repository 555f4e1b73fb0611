import csv
import io
import json
import subprocess
import sys

import pytest

from nas_a3c.cli.show import show
from nas_a3c.errors import InputError
from nas_a3c.store import RunFolder
from tests.store.runs import AWKWARD, add, create, evaluation, finished_run, trial

HEAVY = """
import sys
from pathlib import Path
from nas_a3c.cli.show import show
show(Path(sys.argv[1]))
assert not {"alembic", "matplotlib"} & set(sys.modules)
import nas_a3c.report.comparison, nas_a3c.report.page, nas_a3c.report.tensorboard
assert not {"keras", "tensorflow"} & set(sys.modules)
"""


@pytest.fixture
def run(tmp_path):
    """Unfinished. Its leader was trained for longer, and is not on the front."""
    with create(tmp_path, dataset=AWKWARD[1]) as store:
        for name, score, params in (("empty", 0.25, 10), ("a", 0.75, 20), ("a > b", 0.5, 30)):
            store.start_trial(trial(name, params, flops=100))
            store.add_evaluation(evaluation(name, score))
        add(store, "a > b", 0.875, rung=1)
        add(store, "=1+1", None, status="failed", error="[red]NaN")
    return tmp_path


def test_the_table_ranks_trials_marks_the_front_and_prints_names_as_text(run, capsys):
    show(run)
    output = capsys.readouterr().out
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert "*1 3 87.5% 6.4k 30 100 a > b" in lines
    assert "2 2 75.0% 1.6k 20 100 P F a" in lines
    assert "3 1 25.0% 1.6k 10 100 P empty" in lines
    assert "[red]\\x1b[2J" in output
    assert "\x1b" not in output


def test_a_running_search_is_told_from_a_stopped_one(run, capsys):
    with RunFolder(run).lock():
        show(run)
    assert "still searching" in capsys.readouterr().out
    show(run)
    assert "nas-a3c resume" in capsys.readouterr().out


def test_json_adds_the_leaderboard_to_the_summary(run, capsys):
    show(run, limit=2, as_json=True)
    printed = json.loads(capsys.readouterr().out)
    assert (printed["best"]["trial"], printed["best"]["test_accuracy"]) == (3, None)
    fronts = [(row["trial"], row["front"]) for row in printed["leaderboard"]]
    assert fronts == [(3, []), (2, ["params", "flops"])]


def test_the_front_is_the_same_however_many_rows_are_printed(tmp_path, capsys):
    finished_run(tmp_path)
    printed = []
    for limit in (0, 8):
        show(tmp_path, limit=limit, as_json=True)
        printed.append(json.loads(capsys.readouterr().out)["leaderboard"][:8])
    assert printed[0] == printed[1]
    assert {bool(row["front"]) for row in printed[0]} == {False, True}


def test_csv_has_every_row_and_no_formula(run, capsys):
    show(run, as_csv=True)
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["architecture"] for row in rows] == ["a > b", "a", "empty", "'=1+1"]
    assert (rows[0]["score"], rows[0]["is_best"], rows[3]["score"]) == ("0.875", "1", "")


def test_one_trial_shows_its_layers_and_trainings(run, capsys):
    show(run, trial=3, as_json=True)
    detail = json.loads(capsys.readouterr().out)["trial"]
    assert [layer["gain"] for layer in detail["layers"]] == [0.5, -0.25]
    assert [done["rung"] for done in detail["evaluations"]] == [0, 1]
    show(run, trial=4)
    assert "failed: [red]NaN" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"trial": 99}, "no trial 99"), ({"as_json": True, "as_csv": True}, "Choose one")],
)
def test_bad_options_are_refused(run, options, reason):
    with pytest.raises(InputError, match=reason):
        show(run, **options)


def test_reading_a_run_loads_nothing_heavy(tmp_path):
    command = [sys.executable, "-c", HEAVY, finished_run(tmp_path, episodes=1)]
    finished = subprocess.run(command, capture_output=True)
    assert finished.returncode == 0, finished.stderr
