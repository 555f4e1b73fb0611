import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.errors import InputError
from nas_a3c.records import Episode, Step
from nas_a3c.store import Progress, Store, TrialCounts
from tests.store.runs import INFO, add, create, evaluation, final_model, trial


@pytest.fixture
def store(tmp_path):
    with create(tmp_path) as store:
        yield store


def statuses(store):
    return {row.architecture: row.status for row in store.leaderboard()}


def ranking(store):
    return [row.architecture for row in store.leaderboard()]


def test_every_record_comes_back_as_it_went_in(tmp_path):
    changes = {"skipped": (("x.png", "truncated"),), "warnings": ("few newts",)}
    episode = Episode(1, (Step("a", "a", 0.1, 0.6, agent=2), Step("b", "a > b", 0, None)), True, 1)
    progress = Progress(9.0, 3, 1.0, 6.0, 2.0, 12.0)
    with create(tmp_path, **changes) as store:
        assert store.progress() == Progress()
        assert (store.controller_state(), store.final_model()) == (None, None)
        result = add(store, "a", inherits="empty@0", train_loss=0.7)
        store.add_episode(Episode(0, ()), b"old")
        store.add_episode(episode, b"new")
        store.add_final_model(final_model(result.key))
        store.save_progress(progress)
        store.update_run(plan={"steps": 80}, settings={"seed": 1})
    with Store.open(tmp_path / "search.db") as store:
        assert store.info == replace(INFO, plan={"steps": 80}, settings={"seed": 1}, **changes)
        assert store.samples() == b"samples"
        assert store.trial(store.trial_id("a")) == trial("a")
        assert store.evaluations() == [result]
        assert store.episodes() == [Episode(0, ()), episode]
        assert store.controller_state() == b"new"
        assert store.final_model() == final_model(result.key)
        assert store.progress() == progress


def test_each_images_split_is_recorded_even_if_its_name_is_not_utf8(tmp_path):
    splits = {"train": ["it's.png", "caf\udce9.png"], "test": []}
    Store.create(tmp_path / "search.db", INFO, splits=splits, samples=b"").close()
    with closing(sqlite3.connect(tmp_path / "search.db")) as connection:
        rows = connection.execute("SELECT name, split FROM images").fetchall()
    assert rows == [("it's.png", "train"), ("caf\\udce9.png", "train")]


def test_numpy_numbers_are_stored_as_numbers(store):
    store.start_trial(replace(trial("a", np.int64(7)), shapes=(("head", (np.int64(3),)),)))
    store.add_evaluation(evaluation("a", np.float32(0.5), images_seen=np.int32(9)))
    (row,) = store.leaderboard()
    assert (row.params, row.score, row.images_seen) == (7, 0.5, 9)
    assert store.trial(row.trial).shapes == (("head", (3,)),)


def test_the_memo_holds_the_latest_result_that_the_child_decided(store):
    add(store, "a", None, status="fault")
    add(store, "a", 0.2, status="cut")
    assert store.lookup("a@0") is None
    add(store, "a", 0.5)
    latest = add(store, "a", 0.6)
    add(store, "a", None, status="fault")
    failed = add(store, "b", None, status="failed", error="NaN")
    assert (store.lookup("a@0"), store.lookup("b@0")) == (latest, failed)


def test_starting_a_trial_again_changes_nothing(store):
    add(store, "a")
    add(store, "b", None, status="failed")
    assert [store.start_trial(trial(name)) for name in "abcc"] == [1, 2, 3, 3]
    assert statuses(store) == {"a": "done", "b": "failed", "c": "running"}


def test_no_trial_stays_running_and_interrupted_ones_may_start_again(store):
    add(store, "done")
    store.start_trial(trial("unfinished"))
    add(store, "cut", status="cut")
    add(store, "faulty", None, status="fault")
    store.drop_running()
    assert statuses(store) == {"done": "done", "faulty": "failed"}
    assert store.trial_id("cut") is None
    assert len(store.evaluations()) == 3
    for name in ("cut", "faulty"):
        store.start_trial(trial(name))
    assert statuses(store) == {"done": "done", "cut": "running", "faulty": "running"}


def test_longer_training_ranks_first_and_no_score_ranks_last(store):
    add(store, "failed", None, status="failed")
    add(store, "nan", float("nan"))
    add(store, "low", 0.4)
    add(store, "high", 0.9)
    add(store, "promoted", 0.3)
    longest = add(store, "promoted", 0.7, rung=1)
    add(store, "promoted", None, rung=2, status="failed")
    assert ranking(store) == ["promoted", "high", "low", "nan", "failed"]
    first, second = store.leaderboard(limit=2)
    assert (first.rank, first.is_best, first.status, first.test_accuracy) == (1, True, "done", None)
    assert (first.score, first.images_seen, first.seconds) == (0.7, 6400, 1.875)
    assert (second.rank, second.is_best) == (2, False)
    assert store.longest_evaluation(first.trial) == longest


def test_a_parent_shows_its_score_and_is_not_the_best(store):
    add(store, "parent", 0.9, purpose="control")
    assert [(row.score, row.is_best) for row in store.leaderboard()] == [(0.9, False)]
    add(store, "child", 0.5)
    assert [(row.score, row.is_best) for row in store.leaderboard()] == [(0.5, True), (0.9, False)]


def test_a_control_does_not_displace_a_trials_result(store):
    scored = add(store, "a", 0.5)
    control = add(store, "a", 0.9, purpose="control", key="control", rung=1)
    assert store.leaderboard()[0].score == 0.5
    assert store.longest_evaluation(1) == scored
    assert store.evaluations("control") == [control]


def test_the_latest_final_model_leads_whatever_else_was_trained(store):
    store.add_final_model(final_model(add(store, "earlier", 0.99, rung=5).key, accuracy=0.7))
    kept = add(store, "winner", 0.8, rung=1, purpose="final", status="cut")
    store.add_final_model(final_model(kept.key))
    add(store, "winner", 0.6, rung=2, purpose="final")
    rows = [(r.architecture, r.is_best, r.score, r.test_accuracy) for r in store.leaderboard()]
    assert rows == [("winner", True, 0.8, 0.9), ("earlier", False, 0.99, None)]


def test_a_trial_without_a_score_is_not_the_best(store):
    store.start_trial(trial("empty"))
    assert [row.is_best for row in store.leaderboard()] == [False]


def test_a_row_names_its_parent_whichever_started_first(store):
    for name in ("empty", "a > b", "a"):
        add(store, name)
    assert {row.trial: row.parent for row in store.leaderboard()} == {1: None, 2: 3, 3: 1}


def test_a_first_score_is_never_rewritten(store):
    add(store, "a", 0.5)
    add(store, "a", 0.6)
    add(store, "a", 0.9, rung=1)
    assert [first.score for first in store.first_scores()] == [0.5]


def test_the_baseline_and_failures_do_not_count_as_trained(store):
    for name in ("empty", "a", "a", "b"):
        add(store, name)
    add(store, "c", None, status="failed")
    store.save_progress(Progress(memo_hits=4))
    assert store.trial_counts() == TrialCounts(trained=2, cached=4, failed=1)


@pytest.mark.parametrize(
    ("trial_id", "reason"),
    [(1, r"failed \(NaN\)"), (2, "has not finished"), (3, "no trial 3"), (10**30, "no trial")],
)
def test_a_trial_with_no_weights_is_refused_with_the_reason(store, trial_id, reason):
    add(store, "a", None, status="failed", error="NaN")
    store.start_trial(trial("b"))
    with pytest.raises(InputError, match=reason):
        store.longest_evaluation(trial_id)


def test_an_episode_and_the_controller_are_kept_together_or_not_at_all(store):
    store.add_episode(Episode(0, ()), b"first")
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store.add_episode(Episode(1, (Step("a", "a", 0.1, 0.5),)), b"second")
        raise KeyboardInterrupt
    assert (store.episodes(), store.controller_state()) == ([Episode(0, ())], b"first")


def test_threads_share_a_store(store):
    def work(number):
        return store.lookup(add(store, f"layer{number % 10}", key=str(number)).key).key

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(40))) == [str(number) for number in range(40)]
    assert sorted(row.trial for row in store.leaderboard()) == list(range(1, 11))
