import base64
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from nas_a3c.errors import InputError
from nas_a3c.records import CurvePoint, Episode, Step
from nas_a3c.report import plots
from nas_a3c.report.page import write_report
from nas_a3c.store import FirstScore
from tests.store.runs import add, create, final_model, trial


def labels(picture):
    return set(ElementTree.fromstring(base64.b64decode(picture.partition(",")[2])).itertext())


def test_a_search_with_no_score_yet_has_a_report(tmp_path):
    with create(tmp_path) as store:
        store.start_trial(trial("empty"))
        page = write_report(tmp_path).read_text(encoding="utf-8")
    assert "No trial has a score yet" in page


def test_a_running_search_shows_its_best_so_far_and_no_test_accuracy(tmp_path):
    with create(tmp_path) as store:
        add(store, "pool", 0.625)
        store.add_episode(Episode(0, (Step("pool", "pool", 0.1, 0.625),)), b"")
        page = write_report(tmp_path, tmp_path / "new" / "page.html").read_text(encoding="utf-8")
    assert "<strong>62.5%</strong> validation accuracy so far" in page
    assert "test-accuracy" not in page


def test_a_scores_noise_is_that_of_the_images_it_was_measured_on(tmp_path):
    with create(tmp_path, plan={"plan": {"child_validation": 100}}) as store:
        for number in range(9):
            add(store, f"layer{number}", 0.5)
    page = write_report(tmp_path).read_text(encoding="utf-8")
    assert "On 100 validation inputs, a score has a standard error of 5.0 points" in page


def test_a_hundred_classes_one_of_them_untested_and_a_diverged_loss_are_reported(tmp_path):
    confusion = {(label, label): label for label in range(1, 100)}
    with create(tmp_path, classes=tuple(f"class{n}" for n in range(100))) as store:
        model = final_model(add(store, "empty").key, accuracy=1.0)
        curve = (CurvePoint(1, float("nan"), 0.5),)
        store.add_final_model(replace(model, confusion=confusion, curve=curve))
    page = write_report(tmp_path).read_text(encoding="utf-8")
    assert len(re.findall(r'"words">class\d+<', page)) == 99


@pytest.mark.parametrize(
    ("epochs", "wrong", "advice"),
    [(5, 10, "undertrained"), (200, 10, "More data would help"), (200, 40, "look at the data")],
)
def test_advice_and_colour_follow_the_evidence(tmp_path, epochs, wrong, advice):
    with create(tmp_path, classes=("good", "faulty")) as store:
        model = final_model(add(store, "pool", 0.9, images_seen=800 * epochs).key)
        confusion = {(0, 0): 80 - wrong, (0, 1): wrong, (1, 1): 20}
        store.add_final_model(replace(model, confusion=confusion))
    page = write_report(tmp_path).read_text(encoding="utf-8")
    assert (advice in page, "few trials" in page) == (True, False)
    assert "</strong> test balanced accuracy" in page
    assert ('class="headline good"' in page) == (wrong < 20)


def test_a_name_in_a_plot_is_not_read_as_mathematics():
    names = ["$5 or $10", "$\\frac{$", "<b>猫\x1b"]
    picture = plots.confusion({(label, 0): 1 for label in range(3)}, names)
    assert {"$5 or $10", "$\\frac{$", "<b>猫\\x1b"} <= labels(picture)


@pytest.mark.parametrize(("baseline", "named"), [(0.1, True), (0.85, False)])
def test_a_score_that_would_flatten_a_plot_is_named_instead(baseline, named):
    scores = [FirstScore(n, v, 10**n, 1, n) for n, v in enumerate([baseline, 0.9, 0.95, 0.99], 1)]
    drawn = labels(plots.cost_front(scores, "params", None, "Parameters"))
    assert any(label.startswith("Below this plot: trial 1") for label in drawn) == named


@pytest.mark.parametrize(
    "output", ["search.db", "best.keras", ".", "../other/report.html", "search.db/page.html"]
)
def test_a_page_never_replaces_a_runs_own_files(run, tmp_path, output):
    for name in ("own", "other"):
        shutil.copytree(run, tmp_path / name)
    before = {file: file.read_bytes() for file in tmp_path.glob("*/*")}
    with pytest.raises(InputError):
        write_report(tmp_path / "own", tmp_path / "own" / output)
    assert {file: file.read_bytes() for file in tmp_path.glob("*/*")} == before
