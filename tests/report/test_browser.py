"""The page in a real browser, checked against what SQL finds in search.db."""

import sqlite3
from contextlib import closing

import pytest

from nas_a3c.text import printable
from tests.store.runs import AWKWARD

TRIAL, SCORE, PARAMETERS = 1, 2, 5


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def page(tab, run):
    """The report. Any console message, script error, dialog or request fails the test."""
    address, events = (run / "report.html").as_uri(), []

    def note(event):
        if not getattr(event, "url", "").startswith((address, "data:")):
            events.append(event)

    kinds = ("console", "pageerror", "dialog", "request")
    for kind in kinds:
        tab.on(kind, note)
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.goto(address)
    tab.eval_on_selector_all(".fold", "folds => folds.forEach(fold => fold.open = true)")
    yield tab
    for kind in kinds:
        tab.remove_listener(kind, note)
    assert events == []


@pytest.fixture
def sql(run):
    with closing(sqlite3.connect(run / "search.db")) as connection:
        yield lambda statement: connection.execute(statement).fetchall()


def rows(page):
    return page.eval_on_selector_all(
        "tr.trial", "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def trials(page):
    return [(int(row[TRIAL]),) for row in rows(page)]


def words(page, selector):
    return " ".join(page.inner_text(selector).split())


def test_the_first_screen_gives_the_answer_in_the_database(page, sql):
    ((architecture, params, validation, test),) = sql(
        "SELECT architecture, params, val_accuracy, test_accuracy FROM leaderboard WHERE is_best"
    )
    ((latency, size),) = sql("SELECT latency_ms, file_bytes FROM answer")
    ((trained,),) = sql("SELECT count(*) - 1 FROM leaderboard WHERE status = 'done'")
    expected = {
        "#architecture": architecture,
        "#test-accuracy": f"{test:.1%}",
        "#val-accuracy": f"{validation:.1%}",
        "#params": f"{params:,}",
        "#latency": f"{latency:.2f} ms",
        "#file-size": f"{size / 1000:.0f} kB",
    }
    assert {selector: words(page, selector) for selector in expected} == expected
    assert words(page, "#overview").startswith(f"{trained} trials")
    assert "82.6% to 94.5%, on 100 inputs" in words(page, "#interval")
    assert page.locator(".diagram .chosen").count() == len(architecture.split(" > "))
    answer = page.locator("#answer").bounding_box()
    assert answer["y"] + answer["height"] <= 800


def test_every_row_of_the_leaderboard_matches_the_database(page, sql):
    page.click("#more")
    expected = [
        [str(rank), str(trial), f"{score:.1%}", f"{seen:,}", f"{first:.1%}", f"{params:,}"]
        for rank, trial, score, seen, first, params in sql(
            "SELECT rank, trial, l.score, images_seen, f.score, l.params "
            "FROM leaderboard l JOIN first_scores f USING (trial) ORDER BY rank"
        )
    ]
    *done, failed = rows(page)
    assert [row[:6] for row in done] == expected
    assert failed[SCORE] == "failed"


def test_the_times_classes_and_failures_match_the_database(page, sql):
    ((training, waiting),) = sql(
        "SELECT sum(training_seconds), (SELECT trainer_seconds FROM progress) "
        "- sum(training_seconds + building_seconds + validating_seconds) "
        "FROM evaluations WHERE purpose IN ('score', 'control')"
    )
    assert f"Training {training:.1f} s" in words(page, "#trainer-time")
    assert f"Waiting 1 min {waiting - 60:.0f} s" in words(page, "#trainer-time")
    assert "answered 7 requests" in words(page, "#wall-clock")
    assert "40 75.0% 59.8% to 85.8%" in words(page, "#classes")
    assert "1 failed trial the loss became NaN" in words(page, "#failures")


def test_the_leaderboard_sorts_both_ways(page, sql):
    for order in ("ASC", "DESC"):
        page.click("#trials th:has-text('Parameters')")
        expected = sql(f"SELECT trial FROM leaderboard ORDER BY params {order}, rank LIMIT 10")
        assert trials(page) == expected


def test_the_leaderboard_filters(page, sql):
    page.fill("#filter", "Pool residual")
    assert trials(page) == sql(
        "SELECT trial FROM leaderboard WHERE architecture LIKE '%pool%' "
        "AND architecture LIKE '%residual%' ORDER BY rank LIMIT 10"
    )
    page.fill("#filter", "3")
    assert trials(page) == [(3,)]
    page.fill("#filter", "")
    page.select_option("#subset", "failed")
    assert trials(page) == sql("SELECT trial FROM failures")


def test_a_trial_opens_to_what_each_layer_added(page, sql):
    ((gain,),) = sql(
        "SELECT own.score - parent.score FROM leaderboard l JOIN first_scores own USING (trial) "
        "JOIN first_scores parent ON parent.trial = l.parent WHERE is_best"
    )
    page.click("tr.trial .opener")
    assert words(page, ".layers .block:last-child").endswith(f"{100 * gain:+.1f}")
    page.click("tr.trial .opener")
    assert page.locator(".layers").count() == 0


def test_names_stay_text_and_every_picture_loads(page):
    for name in AWKWARD:
        assert printable(name) in words(page, "#classes")
    assert AWKWARD[0] in words(page, "#skipped")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    assert max(page.eval_on_selector_all("td", edges)) <= 360
