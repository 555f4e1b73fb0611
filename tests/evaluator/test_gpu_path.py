"""What a trainer does on a GPU, run on the CPU under a GPU's name."""

from dataclasses import replace

import numpy as np
import pytest

from nas_a3c.evaluator import backend, feeds
from nas_a3c.evaluator.calibration import calibrate
from nas_a3c.evaluator.features import ArrayCache
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.spec import Amount, Recipe, TrainSpec
from nas_a3c.evaluator.step import CompiledModel
from nas_a3c.evaluator.trainer import Trainer
from nas_a3c.files import unpack
from tests.networks import task

DESIGN = (
    "picture(size=8x8) | whiten(stride=1) | conv(width=8) | pooled "
    "| augment(erase=0.5, flip=true, gain=0.1, shift=1, turn=true)"
)
JOB = Train(TrainSpec(task().named(DESIGN), Recipe(16, 0.02, shifts=True), Amount(20)))


@pytest.fixture
def trainer(digits):
    return Trainer(digits.train, digits.validation, ArrayCache(0), lambda: None)


def pretend(monkeypatch):
    monkeypatch.setattr(backend, "gpu_name", lambda: "Pretended")


def test_many_steps_in_one_call_train_as_single_steps_do(trainer, monkeypatch):
    single, calls, real = trainer.train(JOB), [], CompiledModel.steps
    pretend(monkeypatch)
    monkeypatch.setattr(CompiledModel, "steps", lambda *given: calls.append(given) or real(*given))
    many = trainer.train(JOB)
    assert [(given[2].dtype, given[5]) for given in calls] == [("float16", 16), ("float16", 4)]
    assert (many.steps, many.train_loss) == (20, pytest.approx(single.train_loss, rel=1e-3))
    np.testing.assert_allclose(
        *(unpack(e.weights)["layer0/Conv2D.kernel"] for e in (single, many)), atol=2e-3
    )


def test_data_that_does_not_fit_the_gpu_costs_a_smaller_batch_and_not_the_design(
    trainer, monkeypatch
):
    import tensorflow as tf

    def full(inputs):
        raise tf.errors.InternalError(None, None, "Failed copying: Dst tensor is not initialized.")

    pretend(monkeypatch)
    monkeypatch.setattr("nas_a3c.evaluator.trainer.resident", full)
    result = trainer.train(replace(JOB, spec=replace(JOB.spec, amount=Amount(2))))
    assert (result.status, result.steps, result.images_seen) == ("done", 4, 32)


def test_even_an_untimed_trainer_takes_a_real_step_on_its_gpu(monkeypatch):
    pretend(monkeypatch)
    monkeypatch.setattr(feeds.DeviceFeed, "run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        calibrate(timed=False)
