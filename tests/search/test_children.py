import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest import mock

import pytest

from nas_a3c import NasError
from nas_a3c.evaluator.jobs import Trained
from nas_a3c.search.children import ENOUGH_CHILDREN
from nas_a3c.search.executors import JobError, TrainerFault
from nas_a3c.search.scorer import Score, SearchOver
from nas_a3c.space.cost import Speed
from nas_a3c.space.layers import parse_architecture as layers
from tests.running import wait_for
from tests.search.simulated import PLAN, Simulated

WIDE = layers("dense(width=512)")
NARROW = layers("dense(width=64)")
USELESS = layers("dropout(rate=0.1)")


def failing(error, times=99):
    """For jobs with layers."""
    left = iter(range(times))

    def before(job):
        if job.architecture and next(left, None) is not None:
            raise error

    return before


def test_a_repeated_child_is_trained_once_even_after_a_resume(tmp_path):
    run = Simulated.at(tmp_path)
    first = run.children.score(WIDE)
    assert run.children.score(WIDE) == replace(first, cached=True)
    assert [job.architecture for job in run.executor.jobs] == [(), WIDE]
    assert run.clock.read().memo_hits == 1

    again = Simulated.at(tmp_path)
    assert again.children.score(WIDE).value == first.value
    assert not again.executor.jobs


def test_two_workers_who_ask_together_share_one_job(tmp_path, monkeypatch):
    run, release, asked = Simulated.at(tmp_path, inherit="none"), threading.Event(), []
    run.executor.before = lambda job: release.wait(60) and None
    key = run.memo.key
    monkeypatch.setattr(run.memo, "key", lambda request: asked.append(1) or key(request))
    with ThreadPoolExecutor(2) as threads:
        answers = [threads.submit(run.children.score, WIDE) for _ in range(2)]
        wait_for(lambda: len(asked) == 2)
        release.set()
    assert len(run.executor.jobs) == 1
    assert answers[0].result().value == answers[1].result().value
    assert sorted(answer.result().cached for answer in answers) == [False, True]


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"inherit": "none"}, {"plan": replace(PLAN, child_steps=11)}]
)
def test_another_training_is_not_answered_from_the_memo(tmp_path, change):
    Simulated.at(tmp_path).children.score(WIDE)
    assert not Simulated.at(tmp_path, **change).children.score(WIDE).cached


def test_the_memo_can_be_bypassed(tmp_path):
    run = Simulated.at(tmp_path, memo=False)
    assert [run.children.score(WIDE).cached for _ in range(2)] == [False, False]


@pytest.mark.parametrize("inherit", ["frozen", "weights", "none"])
def test_a_layer_earns_its_own_worth_and_nothing_for_extra_training(tmp_path, inherit):
    score = Simulated.at(tmp_path, inherit=inherit).children.score
    assert score(WIDE + USELESS).value == pytest.approx(score(WIDE).value)
    assert score(WIDE + NARROW).value - score(WIDE).value == pytest.approx(64 / 10_000)


def test_lost_weights_cost_time_and_change_nothing(tmp_path):
    whole, robbed = (Simulated.at(tmp_path / name, inherit="weights") for name in "ab")
    for run in (whole, robbed):
        run.children.score(WIDE)
    shutil.rmtree(tmp_path / "b" / "weights")
    assert robbed.children.score(WIDE + NARROW) == whole.children.score(WIDE + NARROW)
    assert len(robbed.executor.jobs) > len(whole.executor.jobs)
    assert len(robbed.memo.store.evaluations()) == len(whole.memo.store.evaluations())


def test_the_limit_on_trials_counts_children_and_survives_a_resume(tmp_path):
    Simulated.at(tmp_path, {"trials": 2}).children.score(WIDE)
    children = Simulated.at(tmp_path, {"trials": 2}).children
    assert children.progress() == 0.5
    children.score(NARROW)
    assert children.score(WIDE).cached
    with pytest.raises(SearchOver):
        children.score(USELESS)


def test_a_child_that_cannot_finish_is_not_started(tmp_path):
    run = Simulated.at(tmp_path, {"search_until": 1000}, replace(PLAN, child_steps=10**9))
    run.children.score(NARROW)
    with pytest.raises(SearchOver):
        run.children.score(WIDE)
    assert WIDE not in [job.architecture for job in run.executor.jobs]


@pytest.mark.parametrize(
    ("child_seconds", "admitted"), [(50, ENOUGH_CHILDREN), (300, 2 * PLAN.depth), (500, 1)]
)
def test_the_fewer_its_children_the_later_a_search_may_run(tmp_path, child_seconds, admitted):
    plan = replace(PLAN, speed=Speed(0, 0))
    run = Simulated.at(tmp_path, {"search_until": 1e-9, "seconds": 1000}, plan, inherit="none")
    with mock.patch("nas_a3c.search.children.OVERHEAD_SECONDS", child_seconds):
        for width in range(1, admitted + 1):
            assert run.children.score(layers(f"dense(width={width})")).value
        with pytest.raises(SearchOver):
            run.children.score(WIDE)


def test_a_search_that_runs_late_has_not_used_up_its_budget(tmp_path):
    run = Simulated.at(tmp_path, {"search_until": 1e-9, "seconds": 10**6})
    run.clock.enter("search")
    run.children.score(NARROW)
    assert 0 < run.children.progress() < 0.5


def test_a_child_cut_short_is_not_memoised(tmp_path):
    run = Simulated.at(tmp_path, inherit="none")
    run.executor.before = lambda job: Trained("cut")
    with pytest.raises(SearchOver):
        run.children.score(WIDE)
    assert not Simulated.at(tmp_path, inherit="none").children.score(WIDE).cached


def test_a_passing_fault_is_recorded_and_tried_once_more(tmp_path):
    run = Simulated.at(tmp_path)
    run.executor.before = failing(TrainerFault("killed"), times=1)
    assert run.children.score(WIDE).value > 0
    recorded = [(e.status, e.error) for e in run.memo.store.evaluations()[1:]]
    assert recorded == [("fault", "killed"), ("done", None)]


def test_a_lasting_fault_is_no_verdict_on_the_child(tmp_path):
    run = Simulated.at(tmp_path, {"trials": 1})
    run.executor.before = failing(TrainerFault("killed"), times=2)
    assert run.children.score(WIDE) == Score(None, lost=True)
    assert run.children.score(WIDE).value > 0


def test_a_childs_own_failure_is_memoised(tmp_path):
    run = Simulated.at(tmp_path)
    run.executor.before = failing(JobError("bad block"), times=1)
    assert run.children.score(WIDE) == Score(None, failed=True)
    assert run.children.score(WIDE) == Score(None, failed=True, cached=True)


def test_failures_in_a_row_stop_the_search_with_their_cause(tmp_path):
    run = Simulated.at(tmp_path)
    run.executor.before = failing(TrainerFault("libcuda is missing"))
    run.children.score(WIDE)
    run.children.score(NARROW)
    with pytest.raises(NasError, match=r"6 trainings failed in a row\. libcuda is missing"):
        run.children.score(USELESS)
