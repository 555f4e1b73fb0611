import shutil
from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.evaluator.device import RESTART_SECONDS, Device
from nas_a3c.evaluator.jobs import Trained
from nas_a3c.executors import TrainerFault
from nas_a3c.run import ladder
from nas_a3c.run.memo import predictions_key
from nas_a3c.run.mode import Outcome
from nas_a3c.targets import Classes, Predictions, beats
from tests.predictions import scoring
from tests.simulated import PLAN, VALIDATION, Simulated, widths


@pytest.fixture
def run(tmp_path):
    return Simulated(tmp_path).scored()


def from_half_way(trouble):
    def before(job):
        if job.spec.method.amount.start >= 0.5:
            if isinstance(trouble, BaseException):
                raise trouble
            return trouble
        return None

    return before


def interrupted(run):
    winner, run.executor.before = run.winner(), from_half_way(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        run.train(winner)
    return winner


def test_a_whole_final_training_is_delivered_with_nothing_to_add(run):
    winner = run.winner()
    outcome = run.train(winner)
    assert (outcome.model.images_seen, outcome.warnings) == (winner.images_seen + 1200, [])


def test_an_interrupted_final_training_goes_on_from_its_checkpoint(run, tmp_path):
    winner, resumed = interrupted(run), Simulated(tmp_path)
    assert resumed.train(winner).model.images_seen == winner.images_seen + 1200
    assert resumed.executor.jobs[0].spec.method.amount.start == 0.5


def test_lost_weights_are_owned_up_to_and_not_counted_as_training(run, tmp_path):
    winner = interrupted(run)
    shutil.rmtree(tmp_path / "weights")
    resumed = Simulated(tmp_path)
    outcome = resumed.train(winner)
    assert outcome.model.images_seen == 1200
    checkpoint, weights = outcome.warnings
    assert ("checkpoint was lost" in checkpoint, "weights were lost" in weights) == (True, True)


@pytest.mark.parametrize(
    ("trouble", "told"),
    [
        (Trained("failed", error="NaN."), "stopped at 50%: NaN."),
        (TrainerFault("Killed."), "stopped at 50%: Killed. Resume the run to finish it."),
    ],
)
def test_a_stretch_that_fails_is_reported_and_the_last_checkpoint_delivered(run, trouble, told):
    winner, run.executor.before = run.winner(), from_half_way(trouble)
    outcome = run.train(winner)
    assert outcome.model.images_seen == winner.images_seen + 600
    (warning,) = outcome.warnings
    assert (warning.endswith(told), outcome.is_unfinished) == (True, "Resume" in told)


def ending_with(run, score):
    ends = Trained(
        "done", steps=1, images_seen=1, predictions=scoring(score, VALIDATION), weights=b"w"
    )
    run.executor.before = lambda job: ends


@pytest.mark.parametrize(("mistakes", "is_kept"), [(1, True), (3, True), (200, False)])
def test_the_final_training_is_kept_unless_it_is_worse_beyond_noise(run, mistakes, is_kept):
    ending_with(run, (winner := run.winner()).score - mistakes / VALIDATION)
    delivered = ladder.best_model(run, run.children.finish(winner), None)
    assert (delivered.purpose == "final") == is_kept == (delivered != winner)


def test_any_clearly_better_child_within_the_limits_is_delivered_in_place_of_a_poor_model(run):
    ending_with(run, 0.1)
    poor = replace(run.train(run.store.evaluations("score")[1]), rivals=ladder.rivals(run))
    assert widths([ladder.best_model(run, poor, None)]) == [1024]
    run.fits = lambda network: network.name != "dense(width=1024)"
    assert widths([ladder.best_model(run, poor, None)]) == [512]


@pytest.mark.parametrize(("mistakes", "is_kept"), [(1, True), (200, False)])
def test_the_longer_trained_of_two_rounds_models_is_kept_on_the_same_terms(run, mistakes, is_kept):
    ending_with(run, (short := run.winner()).score - mistakes / VALIDATION)
    long = run.train(short).model
    for new, earlier in ((short, long), (long, short)):
        assert ladder.best_model(run, Outcome(new), earlier) == (long if is_kept else short)


def test_lost_predictions_are_made_again_from_the_weights(run):
    winner = run.winner()
    run.cache.discard(predictions_key(winner.key))
    assert run.memo.predictions(winner).score == winner.score


def test_with_no_time_left_the_best_child_is_the_answer(tmp_path):
    run = Simulated(tmp_path, {"seconds": 1e-6}).scored()
    jobs, outcome = len(run.executor.jobs), run.train(run.winner())
    assert widths([outcome.model]) == [1024]
    assert len(run.executor.jobs) == jobs
    assert "time ran out at 0%" in outcome.warnings[0]


@pytest.mark.parametrize(("cores", "seconds"), [(2, 40), (2, 400), (16, 16), (16, 35), (1, 400)])
def test_a_winner_is_sized_for_the_cores_that_it_gets(tmp_path, cores, seconds):
    plan = replace(PLAN, device=Device.expected(cores, has_gpu=False), final_steps=10**9)
    budget = (run := Simulated(tmp_path, {"seconds": seconds}, plan)).budget
    budget.give_the_rest()
    gets = seconds
    if plan.device.gains_by_restart(budget.left):
        gets = (seconds - RESTART_SECONDS) * plan.device.speedup
    assert seconds <= gets == pytest.approx(run.journal.plan.final_seconds, rel=0.1)


@pytest.mark.parametrize(("mistakes", "is_outdone"), [(70, True), (30, False)])
def test_two_groups_are_enough_to_refuse_a_final_training_with_twice_the_error(
    mistakes, is_outdone
):
    target, labels, groups = Classes(2), np.zeros(200, int), np.arange(200) // 100
    child, trained = (
        Predictions.of(target, np.eye(2)[np.int32(np.arange(200) < wrong)], labels, groups)
        for wrong in (20, mistakes)
    )
    assert not beats(child, trained)
    assert ladder.unseats(child, trained) == is_outdone
