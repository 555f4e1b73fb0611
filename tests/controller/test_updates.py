import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from nas_a3c.controller.updates import Handover, make_updates


def handover(small, steps=3):
    return Handover([small.segment(steps)], small.learner.snapshot(), progress=0.0)


def together(updates, *jobs):
    """Run each job as a worker, once all are seated."""
    seated = threading.Barrier(len(jobs))

    def work(job):
        with suppress(ZeroDivisionError), updates.seat():
            seated.wait()
            return job()

    with ThreadPoolExecutor(len(jobs)) as threads:
        return list(threads.map(work, jobs, timeout=60))


def test_a3c_applies_each_gradient_and_bounds_its_staleness(rig):
    small = rig(max_staleness=2)
    updates = make_updates(small.learner, small.settings)
    all_from_the_first_copy = [handover(small) for _ in range(4)]
    assert [updates.hand_over(each).staleness for each in all_from_the_first_copy] == [0, 1, 2, 0]
    assert small.learner.version == 4


def test_a2c_takes_one_step_for_a_round_of_all_workers(rig):
    small = rig(update="a2c")
    updates, one = make_updates(small.learner, small.settings), handover(small)
    results = together(updates, *[lambda: updates.hand_over(one)] * 3)
    assert small.learner.version == 1
    assert results[0] is results[1] is results[2]


def test_a_failed_worker_does_not_stall_an_a2c_round(rig):
    small = rig(update="a2c")
    updates, one = make_updates(small.learner, small.settings), handover(small)
    together(updates, lambda: updates.hand_over(one), lambda: 1 / 0)
    assert small.learner.version == 1


def test_a2c_workers_that_are_out_of_step_finish_their_rehearsals_together(rig):
    small = rig(update="a2c")
    updates, segments = make_updates(small.learner, small.settings), [small.segment(2)]

    def rehearse(numbers):
        for number in numbers:
            update = updates.hand_over(Handover(segments, small.learner.snapshot(), 0.0, number))
        return update

    ahead, newcomer = together(updates, lambda: rehearse([2]), lambda: rehearse([0, 1, 2]))
    assert ahead is newcomer


def test_ga3c_joins_experience_up_to_the_minimum_batch_and_leaves_no_thread(rig):
    small = rig(update="ga3c", ga3c_min_batch=7, ga3c_trainers=2)
    updates, versions = make_updates(small.learner, small.settings), []
    threads = set(threading.enumerate())
    with updates.seat():
        for _ in range(6):
            updates.hand_over(handover(small, steps=3))
            versions.append(small.learner.version)
    assert versions == [0, 0, 1, 1, 1, 2]
    assert set(threading.enumerate()) <= threads


def test_an_error_in_a_ga3c_trainer_reaches_the_worker(rig, monkeypatch):
    small = rig(update="ga3c", ga3c_min_batch=1)
    updates = make_updates(small.learner, small.settings)
    monkeypatch.setattr(small.learner, "apply", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError), updates.seat():
        updates.hand_over(handover(small))


def test_a_frozen_controller_never_changes(rig):
    small = rig(freeze_controller=True)
    before = small.learner.snapshot().weights.copy()
    make_updates(small.learner, small.settings).hand_over(handover(small))
    assert np.array_equal(before, small.learner.snapshot().weights)
