from dataclasses import replace

import pytest

from nas_a3c import NasError
from nas_a3c.evaluator import spec
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.jobs import Trained
from nas_a3c.layers.cost import Speed
from tests.predictions import scoring
from tests.simulated import PLAN, TASK, VALIDATION, Simulated, widths

SLOW = replace(PLAN, device=Device(Speed(1e-8, 0)), final_steps=10**6)


def test_the_better_half_trains_on_from_its_own_weights(tmp_path):
    run = Simulated(tmp_path).scored()
    winner = run.winner()
    promotions = run.store.evaluations("promotion")
    assert widths(e for e in promotions if e.rung == 1) == [128, 256, 512, 1024]
    assert widths(e for e in promotions if e.rung == 2) == [512, 1024]
    assert widths([winner]) == [1024]
    assert winner.images_seen == 10 + 10 + 120 + 240


def test_finalists_get_the_steps_that_the_slowest_has_time_for(tmp_path):
    run = Simulated(tmp_path, {"seconds": 10_000}, SLOW).scored()
    run.winner()
    amounts = [
        job.spec.method.amount for job in run.executor.jobs if job.spec.method.amount.seconds
    ][:4]
    slowest = SLOW.step_seconds(TASK.named("dense(width=1024)"))
    assert len(set(amounts)) == 1
    assert amounts[0].steps * slowest == pytest.approx(amounts[0].seconds, rel=0.01)


def test_a_resumed_race_trains_the_rest_for_as_long_as_the_first(tmp_path):
    run = Simulated(tmp_path, {"seconds": 10_000}, SLOW).scored()

    def interrupt(job):
        if job.spec.network.name != "dense(width=1024)":
            raise KeyboardInterrupt

    run.executor.before = interrupt
    with pytest.raises(KeyboardInterrupt):
        run.winner()
    resumed = Simulated(tmp_path, plan=SLOW)
    resumed.journal.update_round(seconds=5_000)  # as if half the time had gone meanwhile
    resumed.winner()
    first_rung = [each.steps for each in resumed.store.evaluations("promotion") if each.rung == 1]
    assert len(first_rung) == 4
    assert len(set(first_rung)) == 1


def test_frozen_children_climb_with_all_their_layers_learning(tmp_path):
    run = Simulated(tmp_path).scored()
    run.winner()
    first, *_, last = (job.spec.method for job in run.executor.jobs[1:])
    assert (first.frozen, last.frozen) == (1, 0)


def test_a_network_that_misses_a_measured_limit_cannot_win(tmp_path):
    run = Simulated(tmp_path).scored()
    run.fits = lambda network: False
    with pytest.raises(NasError, match="No network within the limits"):
        run.winner()
    run.fits = lambda network: network.name != "dense(width=1024)"
    assert widths([run.winner()]) == [512]


def test_scores_from_another_version_of_the_training_are_not_compared(tmp_path, monkeypatch):
    old = Simulated(tmp_path, {"trials": 6}, inherit="none")
    old.executor.before = lambda job: Trained("done", predictions=scoring(0.9, VALIDATION))
    old.scored(16, 32, 64, 128, 256)
    monkeypatch.setattr(spec, "VERSION", spec.VERSION + 1)
    resumed = Simulated(tmp_path, inherit="none")
    resumed.children.score_starts()
    (moves,) = resumed.scored(1024).children.moves()
    assert sorted(score < 0.5 for _, score in moves.known) == [True] * 5
    assert widths([resumed.winner()]) == [1024]


@pytest.mark.parametrize(("seconds", "raced"), [(100, 4), (25, 2), (5, 0)])
def test_fewer_finalists_race_when_each_would_get_less_than_a_first_score(tmp_path, seconds, raced):
    # A first score is expected to take about a second, and the race gets a tenth of the time.
    run = Simulated(tmp_path, {"seconds": seconds}).scored()
    assert widths([run.winner()]) == [1024]
    assert sum(e.rung == 1 for e in run.store.evaluations("promotion")) == raced


@pytest.mark.parametrize(
    ("width", "steps", "unseats"),
    [(None, 1200, False), (1026, 1200, True), (1026, 2, False), (2000, 2, True)],
)
def test_a_later_round_goes_to_a_challenger_that_can_catch_up_or_is_clearly_better(
    tmp_path, width, steps, unseats
):
    run = Simulated(tmp_path).scored()
    published = run.train(run.winner()).model
    later = Simulated(tmp_path, {"number": 2}, replace(PLAN, short_final_steps=steps))
    later.store.published = lambda: published
    later.children.finish(later.scored(width or 64).winner())
    assert (later.journal.round.winner != published.key) == unseats
