import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest import mock

import pytest

from nas_a3c import NasError
from nas_a3c.errors import SearchOver
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.jobs import Trained
from nas_a3c.executors import JobError, TrainerFault
from nas_a3c.layers.choices import parse_architecture as layers
from nas_a3c.layers.cost import Speed
from nas_a3c.run.budget import ENOUGH_CHILDREN
from nas_a3c.run.memo import Request
from nas_a3c.searchers.environment import Score
from tests.predictions import scoring
from tests.running import wait_for
from tests.simulated import PLAN, Simulated, layers_of

WIDE = layers("dense(width=512)")
NARROW = layers("dense(width=64)")
USELESS = layers("dropout(rate=0.1)")


def failing(error, times=99):
    """For jobs with layers."""
    left = iter(range(times))

    def before(job):
        if layers_of(job) and next(left, None) is not None:
            raise error

    return before


def test_a_repeated_child_is_trained_once_even_after_a_resume(tmp_path):
    run = Simulated(tmp_path)
    first = run.children.score(WIDE)
    assert run.children.score(WIDE) == replace(first, cached=True)
    assert [layers_of(job) for job in run.executor.jobs] == [(), WIDE]

    again = Simulated(tmp_path)
    assert again.children.score(WIDE).value == first.value
    assert not again.executor.jobs


def test_two_workers_who_ask_together_share_one_job(tmp_path, monkeypatch):
    run, release, asked = Simulated(tmp_path, inherit="none"), threading.Event(), []
    run.executor.before = lambda job: release.wait(60) and None
    evaluate = run.memo.evaluate
    monkeypatch.setattr(run.memo, "evaluate", lambda *a, **k: asked.append(1) or evaluate(*a, **k))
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
    Simulated(tmp_path).children.score(WIDE)
    assert not Simulated(tmp_path, **change).children.score(WIDE).cached


def test_the_memo_can_be_bypassed(tmp_path):
    run = Simulated(tmp_path, memo=False)
    assert [run.children.score(WIDE).cached for _ in range(2)] == [False, False]


@pytest.mark.parametrize("inherit", ["frozen", "none"])
def test_a_layer_earns_its_own_worth_and_nothing_for_extra_training(tmp_path, inherit):
    score = Simulated(tmp_path, inherit=inherit).children.score
    assert score(WIDE + USELESS).value == pytest.approx(score(WIDE).value)
    assert score(WIDE + NARROW).value - score(WIDE).value == pytest.approx(64 / 10_000)


def test_lost_weights_cost_time_and_change_nothing(tmp_path):
    whole, robbed = (Simulated(tmp_path / name) for name in "ab")
    for run in (whole, robbed):
        run.children.score(WIDE)
    shutil.rmtree(tmp_path / "b" / "weights")
    assert robbed.children.score(WIDE + NARROW) == whole.children.score(WIDE + NARROW)
    assert len(robbed.executor.jobs) > len(whole.executor.jobs)
    assert len(robbed.store.evaluations()) == len(whole.store.evaluations())


def test_the_limit_on_trials_counts_children_and_survives_a_resume(tmp_path):
    Simulated(tmp_path, {"trials": 2}).children.score(WIDE)
    children = Simulated(tmp_path, {"trials": 2}).children
    assert children.progress() == 0.5
    children.score(NARROW)
    assert children.score(WIDE).cached
    with pytest.raises(SearchOver):
        children.score(USELESS)


def test_the_first_child_is_hurried_where_a_later_one_is_abandoned(tmp_path):
    run = Simulated(tmp_path, {"search_until": 10**4, "seconds": 10**5}).scored(64, 128)
    deadlines = [
        (job.hurry and round(job.hurry, -3), bool(job.cutoff)) for job in run.executor.jobs
    ]
    assert deadlines == [(45_000, False), (45_000, False), (None, True)]


def test_a_child_that_cannot_finish_is_not_started(tmp_path):
    run = Simulated(tmp_path, {"search_until": 1000}, replace(PLAN, child_steps=10**9))
    run.children.score(NARROW)
    with pytest.raises(SearchOver):
        run.children.score(WIDE)
    assert WIDE not in [layers_of(job) for job in run.executor.jobs]


@pytest.mark.parametrize(
    ("child_seconds", "admitted"),
    [(50, ENOUGH_CHILDREN), (300, 2 * PLAN.fewest_children), (500, 1)],
)
def test_the_fewer_its_children_the_later_a_search_may_run(tmp_path, child_seconds, admitted):
    plan = replace(PLAN, device=Device(Speed(1e-30, 0)))
    run = Simulated(tmp_path, {"search_until": 1e-9, "seconds": 1000}, plan, inherit="none")
    with mock.patch("nas_a3c.run.budget.BUILDING_SECONDS", child_seconds):
        for width in range(1, admitted + 1):
            assert run.children.score(layers(f"dense(width={width})")).value
        with pytest.raises(SearchOver):
            run.children.score(WIDE)


def test_a_search_that_runs_late_has_not_used_up_its_budget(tmp_path):
    run = Simulated(tmp_path, {"search_until": 1e-9, "seconds": 10**6})
    run.clock.enter("search")
    run.children.score(NARROW)
    assert 0 < run.children.progress() < 0.5


def test_a_child_cut_short_is_not_memoised(tmp_path):
    run = Simulated(tmp_path, inherit="none")
    run.executor.before = lambda job: Trained("cut")
    with pytest.raises(SearchOver):
        run.children.score(WIDE)
    assert not Simulated(tmp_path, inherit="none").children.score(WIDE).cached


def test_a_hurried_training_does_not_stand_for_the_full_one_after_a_resume(tmp_path):
    run = Simulated(tmp_path, inherit="none")
    hurried = Trained("done", steps=2, predictions=scoring(0.1), weights=b"w", is_exact=False)
    run.executor.before = lambda job: hurried
    assert [run.children.score(WIDE).cached for _ in range(2)] == [False, True]
    full = Simulated(tmp_path, inherit="none").children.score(WIDE)
    assert (full.cached, full.value > 0.3) == (False, True)


def test_a_training_that_may_be_hurried_is_not_repeated_after_a_resume(tmp_path):
    hurried = Trained("done", steps=2, predictions=scoring(0.1), weights=b"w", is_exact=False)
    runs = [Simulated(tmp_path), Simulated(tmp_path)]
    for run in runs:
        run.executor.before = lambda job: hurried
        spec = run.spec(run.task.grown(WIDE), PLAN.first_training)
        assert run.memo.train(Request(spec, "promotion"), hurry=5).steps == 2
    assert [len(run.executor.jobs) for run in runs] == [1, 0]


def test_a_needed_score_is_not_refused_when_the_trials_are_spent(tmp_path):
    run = Simulated(tmp_path, {"trials": 1}).scored(64)
    spec = run.spec(run.task.grown(WIDE), PLAN.first_training)
    assert run.memo.score(spec, needed=True)[0].status == "done"


def test_running_out_of_memory_ends_the_episode_and_is_not_held_against_the_network(tmp_path):
    run = Simulated(tmp_path, inherit="none")
    run.executor.before = lambda job: Trained("fault", error="Out of memory.", is_exact=False)
    assert [run.children.score(WIDE).failed for _ in range(9)] == [True] * 9
    assert [each.status for each in run.store.evaluations()] == ["fault"]
    assert Simulated(tmp_path, inherit="none").children.score(WIDE).value > 0


def test_a_passing_fault_is_recorded_and_tried_once_more(tmp_path):
    run = Simulated(tmp_path)
    run.executor.before = failing(TrainerFault("killed"), times=1)
    assert run.children.score(WIDE).value > 0
    recorded = [(e.status, e.error) for e in run.store.evaluations()[1:]]
    assert recorded == [("fault", "killed"), ("done", None)]


@pytest.mark.parametrize("fault", [TrainerFault("killed"), JobError("OSError: No space left")])
def test_a_lasting_fault_is_no_verdict_on_the_child(tmp_path, fault):
    run = Simulated(tmp_path, {"trials": 1})
    run.executor.before = failing(fault, times=2)
    assert run.children.score(WIDE) == Score(None, lost=True, name=str(*WIDE))
    assert run.children.score(WIDE).value > 0


def test_a_childs_own_failure_is_memoised(tmp_path):
    run = Simulated(tmp_path)
    run.executor.before = lambda job: Trained("failed", error="NaN") if layers_of(job) else None
    assert run.children.score(WIDE) == Score(None, failed=True, name=str(*WIDE))
    assert run.children.score(WIDE) == Score(None, failed=True, cached=True, name=str(*WIDE))


def test_failures_in_a_row_stop_the_search_with_their_cause(tmp_path):
    run = Simulated(tmp_path)
    run.executor.before = failing(TrainerFault("libcuda is missing"))
    run.children.score(WIDE)
    run.children.score(NARROW)
    with pytest.raises(NasError, match=r"6 trainings failed in a row\. libcuda is missing"):
        run.children.score(USELESS)


def test_many_trainers_lost_at_one_moment_count_as_one_failure(tmp_path):
    run, together, lost = Simulated(tmp_path, inherit="none"), threading.Barrier(8), set()

    def lose_each_once(job):
        if layers_of(job) not in lost:
            lost.add(layers_of(job))
            together.wait(60)
            raise TrainerFault("The worker left.")

    run.executor.before = lose_each_once
    children = [layers(f"dense(width={width})") for width in range(1, 9)]
    with ThreadPoolExecutor(8) as threads:
        assert all(score.value for score in threads.map(run.children.score, children))


@pytest.mark.parametrize("inherit", ["frozen", "none"])
def test_children_are_scored_though_the_baseline_failed(tmp_path, inherit):
    run = Simulated(tmp_path, inherit=inherit)
    run.executor.before = lambda job: None if layers_of(job) else Trained("failed", error="NaN")
    assert run.children.score(()).failed
    assert run.children.score(WIDE + NARROW).value > 0
