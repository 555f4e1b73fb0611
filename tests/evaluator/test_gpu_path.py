"""What a trainer does on a GPU, run on the CPU under a GPU's name."""

from dataclasses import replace

import numpy as np
import pytest

from nas_a3c import autodiff
from nas_a3c.evaluator import backend, feeds, fused, winograd
from nas_a3c.evaluator.calibration import calibrate
from nas_a3c.evaluator.features import ArrayCache
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.spec import Amount, Recipe, TrainSpec
from nas_a3c.evaluator.step import CompiledModel, compiled_model
from nas_a3c.evaluator.trainer import Trainer
from nas_a3c.files import unpack
from nas_a3c.frameworks import keras
from tests.networks import task

DESIGN = (
    "picture(size=8x8) | whiten(stride=1) | conv(width=8) | pooled "
    "| augment(erase=0.5, flip=true, gain=0.1, shift=1, turn=true)"
)
DEEPER = (
    "picture(size=8x8) | whiten(overlap=true, stride=1) | conv(pool=true, silu=true, width=16) "
    "> res(convs=1, dilation=2) | pooled | augment(gain=0.1)"
)
JOB = Train(TrainSpec(task().named(DESIGN), Recipe(16, 0.02, shifts=True), Amount(21)))


@pytest.fixture
def trainer(digits):
    return Trainer(digits.train, digits.validation, ArrayCache(0), lambda: None)


@pytest.fixture(autouse=True)
def nothing_compiled_is_left():
    yield
    compiled_model.cache_clear()


def pretend(monkeypatch):
    compiled_model.cache_clear()
    for module in (backend, fused, winograd):
        monkeypatch.setattr(module, "gpu_name", lambda: "Pretended")


def test_many_steps_in_one_call_train_as_single_steps_do(trainer, monkeypatch):
    single, calls, real = trainer.train(JOB), [], CompiledModel.steps
    pretend(monkeypatch)
    monkeypatch.setattr(CompiledModel, "steps", lambda *given: calls.append(given) or real(*given))
    many = trainer.train(JOB)
    assert [(given[2].dtype, given[5]) for given in calls] == [("float16", 16), ("float16", 5)]
    assert (many.steps, many.train_loss) == (21, pytest.approx(single.train_loss, rel=1e-3))
    np.testing.assert_allclose(
        *(unpack(e.weights)["layer0/Conv2D.kernel"] for e in (single, many)), atol=2e-3
    )


def test_the_step_learns_under_xla_and_in_bfloat16_as_it_does_without(trainer, monkeypatch):
    job = Train(TrainSpec(task().named(DEEPER), Recipe(32, 0.05, shifts=True), Amount(32)))
    plain, policy = trainer.train(job), keras.config.dtype_policy()
    pretend(monkeypatch)
    monkeypatch.setattr(autodiff, "gpu_name", backend.gpu_name)
    monkeypatch.setenv("NAS_A3C_BFLOAT16", "1")
    try:
        backend.use_mixed_precision_if_asked()
        found = trainer.train(job)
        network = job.spec.network
        used = compiled_model(tuple(network.sections()), (8, 8, 1), network.task.target, 0)
    finally:
        keras.config.set_dtype_policy(policy)
    assert (used._steps._jit_compile, used._model.output.dtype) == (True, "bfloat16")
    assert found.train_loss == pytest.approx(plain.train_loss, rel=0.03)
    assert found.predictions.score == pytest.approx(plain.predictions.score, abs=0.05)
    assert found.predictions.score > 0.7
    assert {each.dtype.name for each in unpack(found.weights).values()} == {"float32"}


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
