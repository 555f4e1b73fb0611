from dataclasses import replace

import pytest

from nas_a3c import InputError
from nas_a3c.evaluator.jobs import Trained
from nas_a3c.records import Episode, Step
from nas_a3c.search.state import Round
from nas_a3c.space.cost import Speed
from nas_a3c.space.layers import parse_architecture as layers
from tests.search.simulated import BLUEPRINT, PLAN, Simulated

WIDTHS = (64, 128, 256, 512, 1024)


def searched(folder, limits=None, plan=PLAN):
    run = Simulated.at(folder, limits, plan)
    for width in WIDTHS:
        run.children.score(layers(f"dense(width={width})"))
    return run


def widths(evaluations):
    return sorted(dict(layers(e.architecture)[0].options)["width"] for e in evaluations)


def choose(run, acceptable=lambda architecture: True):
    return run.finals.choose(acceptable, reserve=0)


def test_the_better_half_trains_on_from_its_own_weights(tmp_path):
    run = searched(tmp_path)
    winner = choose(run)
    promotions = run.memo.store.evaluations("promotion")
    assert widths(e for e in promotions if e.rung == 1) == [128, 256, 512, 1024]
    assert widths(e for e in promotions if e.rung == 2) == [512, 1024]
    assert widths([winner]) == [1024]
    assert winner.images_seen == 10 + 10 + 120 + 240
    assert run.finals.train(winner, 0).images_seen == winner.images_seen + 1200


def test_finalists_get_the_steps_that_the_slowest_has_time_for(tmp_path):
    plan = replace(PLAN, speed=Speed(1e-8, 0), final_steps=10**6)
    run = searched(tmp_path, {"seconds": 10_000}, plan)
    choose(run)
    amounts = [job.amount for job in run.executor.jobs if job.amount.seconds][:4]
    slowest = plan.step_seconds(BLUEPRINT.cost(layers("dense(width=1024)")))
    assert len(set(amounts)) == 1
    assert amounts[0].steps * slowest == pytest.approx(amounts[0].seconds, rel=0.01)


def test_a_greedy_episodes_network_is_a_finalist_with_all_layers_trainable(tmp_path):
    run = searched(tmp_path)
    step = Step("dense(width=64)", "dense(width=64)", 0.0, 0.0)
    run.memo.store.add_episode(Episode(0, (step,), greedy=True), b"")
    choose(run)
    last = [job for job in run.executor.jobs if job.architecture == layers(step.architecture)][-1]
    assert (last.frozen, last.amount.steps) == (0, 120)


def test_a_network_that_misses_a_measured_limit_cannot_win(tmp_path):
    winner = choose(searched(tmp_path), lambda a: a != layers("dense(width=1024)"))
    assert widths([winner]) == [512]


def test_an_interrupted_final_training_goes_on_from_its_checkpoint(tmp_path):
    run = searched(tmp_path)
    winner = choose(run)

    def interrupt(job):
        if job.amount.start >= 0.5:
            raise KeyboardInterrupt

    run.executor.before = interrupt
    with pytest.raises(KeyboardInterrupt):
        run.finals.train(winner, 0)
    resumed = Simulated.at(tmp_path)
    assert resumed.finals.train(winner, 0).images_seen == winner.images_seen + 1200
    assert resumed.executor.jobs[0].amount.start == 0.5


def test_a_final_training_that_fails_leaves_the_winner_as_it_was(tmp_path):
    run = searched(tmp_path)
    winner = choose(run)
    run.executor.before = lambda job: Trained("failed", error="NaN")
    assert run.finals.train(winner, 0) == winner


def test_with_no_time_left_the_best_child_is_the_answer(tmp_path):
    run = searched(tmp_path, {"seconds": 1e-6})
    jobs = len(run.executor.jobs)
    assert widths([run.finals.train(choose(run), 0)]) == [1024]
    assert len(run.executor.jobs) == jobs


@pytest.mark.parametrize(("seconds", "raced"), [(100, 4), (25, 2), (5, 0)])
def test_fewer_finalists_race_when_each_would_get_less_than_a_first_score(tmp_path, seconds, raced):
    # A first score is expected to take about a second, and the race gets a tenth of the time.
    run = searched(tmp_path, {"seconds": seconds})
    assert widths([choose(run)]) == [1024]
    assert sum(e.rung == 1 for e in run.memo.store.evaluations("promotion")) == raced


def test_a_later_round_trains_the_same_winner_further(tmp_path):
    run = searched(tmp_path)
    first = run.finals.train(choose(run), 0)
    assert choose(Simulated.at(tmp_path, {"number": 2})) == first


@pytest.mark.parametrize(
    ("before", "more", "after"),
    [
        (Round(600, None), (None, None), Round(600, None)),
        (Round(600, None, search_until=150), (100, None), Round(700, None, search_until=168)),
        (Round(None, 10), (None, 5), Round(None, 15)),
        (Round(600, None, searching=False), (60, None), Round(660, None, number=2)),
        (Round(600, None, searching=False, finished=True), (None, 5), Round(None, 13, number=2)),
        (Round(None, 8, searching=False, finished=True), (60, None), Round(160, None, number=2)),
    ],
)
def test_more_time_and_trials_add_to_what_is_left(before, more, after):
    assert before.extended(*more, spent=100, trained=8) == after


def test_another_round_needs_the_minimum_of_time():
    with pytest.raises(InputError, match="the minimum is 60s"):
        Round(600, None, searching=False, finished=True).extended(10, None, spent=590, trained=8)
