from dataclasses import replace
from itertools import groupby
from unittest import mock

import numpy as np
import pytest

from nas_a3c.datasets import Split
from nas_a3c.evaluator.augmentation import Augmentation
from nas_a3c.evaluator.builder import assemble, classifier, section_of
from nas_a3c.evaluator.features import ArrayCache, frozen_output
from nas_a3c.evaluator.jobs import Probe, Train
from nas_a3c.evaluator.spec import Amount, Recipe, Spec, Training
from nas_a3c.evaluator.step import CompiledModel
from nas_a3c.evaluator.trainer import Trainer
from nas_a3c.files import pack, unpack
from nas_a3c.frameworks import keras
from nas_a3c.inputs import InputSpec
from nas_a3c.layers.blocks import Conv
from tests.networks import task

TASK = task()
PARENT = "conv(width=16, pool=true)"


def job(text=PARENT, steps=40, weights=None, cutoff=None, network=None, **changes):
    method = replace(Training(Recipe(32, 0.1), Amount(steps)), **changes)
    return Train(Spec(network or TASK.named(text), method), weights, cutoff)


def trainer_on(train, validation, cache_bytes=10**8):
    return Trainer(train, validation, ArrayCache(cache_bytes), lambda: None)


@pytest.fixture(scope="module")
def trainer(digits):
    return trainer_on(digits.train, digits.validation)


@pytest.fixture(scope="module")
def parent(trainer):
    return trainer.train(job(steps=200, frozen=1))


def test_the_exported_model_scores_what_the_trainer_reported(parent, digits):
    model = classifier(TASK.named(PARENT), parent.weights)
    predicted = np.argmax(model(digits.validation.images.astype(np.float32)), axis=1)
    assert parent.predictions.score > 0.9
    assert np.mean(predicted == digits.validation.labels) == pytest.approx(
        parent.predictions.score, abs=0.004
    )
    assert (parent.steps, parent.images_seen) == (200, 6400)


@pytest.mark.parametrize(("frozen", "unchanged"), [(2, True), (0, False)])
def test_a_child_starts_from_its_parents_layers(trainer, parent, frozen, unchanged):
    child = trainer.train(job(f"{PARENT} > res", 3, weights=parent.weights, frozen=frozen))
    before, after = (
        unpack(each.weights)["layer0/Conv2D.kernel"].ravel() for each in (parent, child)
    )
    assert np.array_equal(before, after) == unchanged
    assert np.corrcoef(before, after)[0, 1] > 0.9


def test_inheriting_weights_of_another_shape_is_an_error(trainer, parent):
    with pytest.raises(ValueError, match="inherited weights have no layer0/Conv2D"):
        trainer.train(job("conv(width=8, pool=true)", 1, weights=parent.weights))


def test_a_hurried_training_is_exact_only_if_it_took_all_its_steps(trainer):
    assert trainer.train(replace(job(steps=3), hurry=1e6)).is_exact
    assert not trainer.train(replace(job(steps=3), hurry=1e-9)).is_exact


def test_a_useless_layer_on_frozen_features_gains_nothing(trainer, parent):
    useless = trainer.train(
        job(f"{PARENT} > dropout(rate=0.0)", 200, weights=parent.weights, frozen=2)
    )
    assert useless.predictions.score == pytest.approx(parent.predictions.score, abs=0.02)


def test_losing_cached_features_changes_no_result(trainer, parent, digits):
    child = job(f"{PARENT} > sep(width=16)", 5, weights=parent.weights, frozen=2)
    forgetful = trainer_on(digits.train, digits.validation, cache_bytes=1)
    np.testing.assert_equal(*(unpack(each.train(child).weights) for each in (trainer, forgetful)))


def test_cached_features_stay_under_their_cap(parent, digits):
    cache, sections = ArrayCache(200_000), TASK.named(PARENT).sections()[:2]
    for count in (100, 150, 200):
        images = digits.train.images[:count]
        frozen_output(cache, sections, unpack(parent.weights), images, "train", lambda: None)
        assert 0 < cache.bytes <= 200_000


def test_a_later_part_goes_on_with_the_optimiser(trainer):
    first = trainer.train(job(amount=Amount(4, stop=0.5)))
    second = trainer.train(job(amount=Amount(3, start=0.5, stop=0.9), weights=first.weights))
    last = trainer.train(job(amount=Amount(2, start=0.9), weights=second.weights))
    assert unpack(second.weights)["optimiser/step"] == 7
    assert not any(name.startswith("optimiser") for name in unpack(last.weights))


def test_checkpoints_change_nothing_about_a_training(trainer):
    whole = trainer.train(job(amount=Amount(8)))
    first = trainer.train(job(amount=Amount(4, stop=0.5)))
    second = trainer.train(job(amount=Amount(4, start=0.5), weights=first.weights))
    np.testing.assert_allclose(
        *(unpack(e.weights)["layer0/Conv2D.kernel"] for e in (whole, second)), atol=1e-5
    )


def test_a_training_in_parts_ends_on_whole_pictures(trainer, monkeypatch):
    mixed, real = [], CompiledModel.step

    def step(self, state, inputs, targets, rate):
        mixed.append(targets.max(axis=1).min() < 0.9)
        return real(self, state, inputs, targets, rate)

    monkeypatch.setattr(CompiledModel, "step", step)
    design = f"picture(size=8x8) | whiten(stride=1) | {PARENT} | pooled | augment(erase=0.5)"
    first = trainer.train(job(design, amount=Amount(4, stop=0.5)))
    trainer.train(job(design, amount=Amount(4, start=0.5), weights=first.weights))
    assert mixed == [True] * 6 + [False] * 2


def test_no_steps_only_validate(trainer, parent):
    again = trainer.train(job(steps=0, weights=parent.weights))
    assert (again.steps, again.predictions.score) == (
        0,
        pytest.approx(parent.predictions.score, abs=0.004),
    )


def test_an_error_in_a_block_is_the_networks_and_one_of_the_machine_is_not(trainer, monkeypatch):
    import tensorflow as tf

    def train_raising(error):
        monkeypatch.setattr(Conv, "build", mock.Mock(side_effect=error))
        return trainer.train(job("conv(width=5)"))

    for error in (ValueError("bad block"), tf.errors.InvalidArgumentError(None, None, "bad block")):
        result = train_raising(error)
        assert (result.status, "bad block" in result.error) == ("failed", True)
    for error in (OSError(28, "No space left"), tf.errors.InternalError(None, None, "no cuDNN")):
        with pytest.raises(type(error)):
            train_raising(error)


def test_time_ends_a_training_in_good_order_but_a_cutoff_abandons_it(trainer):
    assert trainer.train(job(amount=Amount(10**6, seconds=1e-9))).steps == 1
    assert trainer.train(replace(job(steps=10**6), hurry=1e-9)).steps == 1
    cut = trainer.train(job(steps=10**6, cutoff=0.0))
    assert (cut.status, cut.predictions, cut.weights) == ("cut", None, None)


def test_constant_images_train_to_chance():
    flat = Split(np.full((40, 8, 8, 1), 7, np.uint8), np.arange(40) % 10, [""] * 40)
    result = trainer_on(flat, flat).train(job(steps=5))
    assert (result.status, result.predictions.score) == ("done", 0.1)


def test_divergence_is_a_failure_and_no_score(trainer):
    result = trainer.train(job(recipe=Recipe(32, rate=1e38)))
    assert (result.status, result.predictions) == ("failed", None)
    assert "NaN" in result.error


@pytest.mark.parametrize(("fits", "status", "steps"), [(8, "done", 8), (4, "fault", 0)])
def test_out_of_memory_halves_the_batch_and_is_then_the_machines_fault(
    trainer, monkeypatch, fits, status, steps
):
    import tensorflow as tf

    real = CompiledModel.step

    def step(self, state, inputs, targets, rate):
        if len(inputs) > fits:
            raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")
        return real(self, state, inputs, targets, rate)

    monkeypatch.setattr(CompiledModel, "step", step)
    result = trainer.train(job(steps=2))
    assert (result.status, result.steps, result.images_seen) == (status, steps, steps * 8)
    assert not result.is_exact


def test_balancing_keeps_the_big_class_from_winning_by_size():
    rng = np.random.default_rng(0)
    labels = (np.arange(600) % 20 == 0).astype(int)
    noise = rng.normal(120 + 8 * labels[:, None, None, None], 40, (600, 8, 8, 1))
    split = Split(noise.clip(0, 255).astype(np.uint8), labels, [""] * 600)
    plain, balanced = (
        trainer_on(split, split)
        .train(job(steps=150, network=each.grown(()), recipe=Recipe(64, 0.1)))
        .predictions.figures["balanced_accuracy"]
        for each in (task("dense", classes=2, metric=m) for m in ("accuracy", "balanced_accuracy"))
    )
    assert balanced > plain + 0.05


def test_mixed_precision_trains_and_exports_float32(trainer):
    text = "conv(width=8, pool=true) > dropout(rate=0.1)"
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        result = trainer.train(job(text))
        model = classifier(TASK.named(text), result.weights)
    finally:
        keras.config.set_dtype_policy("float32")
    assert result.predictions.score > 0.4
    assert {layer.compute_dtype for layer in model.layers} == {"float32"}


def test_mixed_precision_keeps_a_faint_signal_on_a_large_offset():
    labels = np.arange(200) % 2
    values = np.random.default_rng(0).normal(
        1013 + labels[:, None, None, None], 0.1, (200, 8, 1, 1)
    )
    split, inputs = (
        Split(np.float32(values), labels, []),
        InputSpec((8,), "float32", mean=(1013.5,), deviation=(0.5,)),
    )
    network = replace(task("dense", (8, 1), classes=2), inputs=inputs).grown(())
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        result = trainer_on(split, split).train(job(network=network))
    finally:
        keras.config.set_dtype_policy("float32")
    assert result.predictions.score == 1


def test_weights_that_a_stored_run_numbered_train_on_as_named_ones_do(trainer):
    first = trainer.train(job(amount=Amount(4, stop=0.5)))
    weights, numbered = unpack(first.weights), {}
    for section, names in groupby(
        assemble(TASK.named(PARENT).sections(), (8, 8, 1)).variables, section_of
    ):
        for number, name in enumerate(names):
            for prefix in ("", "optimiser/"):
                if prefix + name in weights:
                    numbered[f"{prefix}{section}/{number}"] = weights.pop(prefix + name)
    assert list(weights) == ["optimiser/step"]
    later = (
        job(amount=Amount(2, start=0.5), weights=e)
        for e in (first.weights, pack(numbered | weights))
    )
    np.testing.assert_equal(*(unpack(trainer.train(each).weights) for each in later))


def test_a_probe_with_practice_bears_the_change_better(trainer):
    text = "picture(size=8x8) | whiten(stride=1) | conv(width=8) | flat | augment"
    plain = Spec(task().named(text), Training(Recipe(32, shifts=True), Amount(60)))
    probe = Probe(plain.network, trainer.train(Train(plain)).weights, (Augmentation(shift=1),), 270)
    practice = replace(plain, network=task().named(f"{text}(shift=1)"))
    before, after = (trainer.probe(replace(probe, practice=e))[1].score for e in (None, practice))
    assert after > before + 0.15
