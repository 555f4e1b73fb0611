"""What a trainer does on a GPU, run on the CPU under a GPU's name."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from nas_a3c import autodiff
from nas_a3c.backbones.pretrained import fetch_weights
from nas_a3c.evaluator import backend, feeds, fused, initial, winograd
from nas_a3c.evaluator.augmentation import Augmentation
from nas_a3c.evaluator.calibration import calibrate
from nas_a3c.evaluator.features import ArrayCache
from nas_a3c.evaluator.jobs import Embed, Probe, Train
from nas_a3c.evaluator.runner import JobRunner
from nas_a3c.evaluator.spec import Amount, Recipe, Spec, Training
from nas_a3c.evaluator.step import CompiledModel, compiled_model
from nas_a3c.evaluator.trainer import Trainer
from nas_a3c.files import unpack
from nas_a3c.inputs import InputSpec
from tests.fixtures.stand_in import write_resnet18
from tests.networks import task

DESIGN = (
    "picture(size=8x8) | whiten(stride=1) | conv(width=8) | pooled "
    "| augment(erase=0.5, flip=true, gain=0.1, shift=1, turn=true)"
)
DEEPER = (
    "picture(size=8x8) | whiten(overlap=true, stride=1) | conv(pool=true, silu=true, width=16) "
    "> res(convs=1, dilation=2) | pooled | augment(gain=0.1)"
)
JOB = Train(Spec(task().named(DESIGN), Training(Recipe(16, 0.02, shifts=True), Amount(30))))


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


@pytest.mark.parametrize("more", ["", "focus=0.3, grain=0.05, light=0.5, "])
def test_many_steps_in_one_call_train_as_single_steps_do(trainer, monkeypatch, more):
    job = Train(replace(JOB.spec, network=task().named(DESIGN.replace("erase", f"{more}erase"))))
    single, calls, real = trainer.train(job), [], CompiledModel.steps
    pretend(monkeypatch)
    monkeypatch.setattr(CompiledModel, "steps", lambda *given: calls.append(given) or real(*given))
    many = trainer.train(job)
    # The augmentation calms down after step 23, which is not where a call of 16 steps would end.
    assert [(given[2].dtype, given[5]) for given in calls] == [("float16", n) for n in (16, 7, 7)]
    assert (many.steps, many.train_loss) == (30, pytest.approx(single.train_loss, rel=1e-3))
    np.testing.assert_allclose(
        *(unpack(e.weights)["layer0/Conv2D.kernel"] for e in (single, many)), atol=2e-3
    )


def test_one_compilation_serves_the_first_score_the_probe_and_the_final_training(
    trainer, monkeypatch
):
    pretend(monkeypatch)
    plain = task().named(DESIGN.partition("(erase")[0])
    method = replace(JOB.spec.method, amount=Amount(2), validation_images=50)
    first = trainer.train(Train(Spec(plain, method)))
    trainer.probe(Probe(plain, first.weights, (Augmentation(flip=True),), 100))
    final = trainer.train(JOB)
    used = compiled_model(tuple(plain.sections()), (8, 8, 1), plain.task.target, 0)
    assert (len(first.predictions.rows), final.steps) == (50, 30)
    assert [e.experimental_get_tracing_count() for e in (used._steps, used._forward)] == [1, 1]


@pytest.fixture
def start_on_a_new_gpu(monkeypatch):
    """Returns a function that starts a trainer's runner as on a GPU with bfloat16 and TF32."""

    def start(dataset):
        pretend(monkeypatch)
        monkeypatch.setattr(autodiff, "gpu_name", lambda: "Pretended")
        monkeypatch.setenv("NAS_A3C_BFLOAT16", "1")
        return JobRunner(dataset, 10**8, lambda: None)

    yield start
    tf.config.experimental.enable_tensor_float_32_execution(True)


def test_a_front_end_gives_a_gpus_training_what_it_gives_the_delivered_model(
    start_on_a_new_gpu, digits
):
    noise = np.random.default_rng(0).normal(size=(8, 2048, 1, 1))
    hums = np.float32(np.sin(np.arange(2048) / 8)[:, None, None] + 1e-3 * noise)
    design = "bands(count=16, hop=64, window=128) | scale | conv(width=4) | pooled | augment"
    network = replace(task(), inputs=InputSpec((2048, 1), "float32")).named(design)
    sections = tuple(network.sections())

    def bands():
        compiled = CompiledModel(sections[:1], hums.shape[1:], network.task.target, 0)
        return compiled.logits(compiled.start(initial.with_stem({}, sections, hums)), hums)

    delivered = bands()
    start_on_a_new_gpu(digits)
    assert np.abs(bands() - delivered).max() < 0.01 * delivered.std()


def test_a_head_is_solved_on_the_same_features_on_a_gpu(start_on_a_new_gpu, digits, tmp_path):
    write_resnet18(file := tmp_path / "resnet18.safetensors")
    network = task().named("picture(size=16x16) | resnet18(stages=2) | empty | taps | augment")
    job = Embed(network, fetch_weights(str(file)).layer_weights((16, 16, 1)), 0, 8)
    delivered = JobRunner(digits, 0, lambda: None).run(job).features
    np.testing.assert_allclose(start_on_a_new_gpu(digits).run(job).features, delivered, atol=1e-5)


def test_a_gpu_may_not_round_float32_products_to_tf32(start_on_a_new_gpu, digits):
    start_on_a_new_gpu(digits)
    program = autodiff.compiled(lambda x: x @ x).experimental_get_compiler_ir(tf.eye(4))("hlo")
    assert "operand_precision={highest,highest}" in program


def test_the_step_learns_under_xla_and_in_bfloat16_as_it_does_without(
    trainer, start_on_a_new_gpu, digits
):
    job = Train(Spec(task().named(DEEPER), Training(Recipe(32, 0.05, shifts=True), Amount(32))))
    plain, network = trainer.train(job), job.spec.network
    found = start_on_a_new_gpu(digits).run(job)
    used = compiled_model(tuple(network.sections()), (8, 8, 1), network.task.target, 0)
    assert (used._steps._jit_compile, used._model.output.dtype) == (True, "bfloat16")
    assert found.train_loss == pytest.approx(plain.train_loss, rel=0.03)
    assert found.predictions.score == pytest.approx(plain.predictions.score, abs=0.05)
    assert found.predictions.score > 0.7
    assert {each.dtype.name for each in unpack(found.weights).values()} == {"float32"}


def test_data_that_does_not_fit_the_gpu_costs_a_smaller_batch_and_not_the_design(
    trainer, monkeypatch
):
    def full(inputs):
        raise tf.errors.InternalError(None, None, "Failed copying: Dst tensor is not initialized.")

    pretend(monkeypatch)
    monkeypatch.setattr("nas_a3c.evaluator.trainer.resident", full)
    result = trainer.train(
        Train(replace(JOB.spec, method=replace(JOB.spec.method, amount=Amount(2))))
    )
    assert (result.status, result.steps, result.images_seen) == ("done", 4, 32)


def test_even_an_untimed_trainer_takes_a_real_step_on_its_gpu(monkeypatch):
    pretend(monkeypatch)
    monkeypatch.setattr(feeds.DeviceFeed, "run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        calibrate(timed=False)
