"""Searches among pretrained starts, on tiny stand-ins for the published backbones."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

import nas_a3c
from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.backbones.transformer import Transformer
from nas_a3c.evaluator.jobs import Embed, Embedded, Predict
from nas_a3c.export.card import read_card
from nas_a3c.modes.methods.heads import Heads
from nas_a3c.run.session import Session
from tests.api.stand_ins import LABELS, PHOTOS, STAND_INS, cache_only
from tests.backbones.resnet_weights import random_tensors
from tests.running import query
from tests.trainers import InProcess

COARSE = "picture(size=28x28) | dinov2(stages=2) | empty | taps | augment"


@pytest.fixture
def search(in_process, tmp_path, monkeypatch):
    cache_only(STAND_INS, monkeypatch, tmp_path)
    options = {"trials": 3, "child_epochs": 1, "final_epochs": 1}
    return lambda **more: nas_a3c.search((PHOTOS, LABELS), out=tmp_path / "run", **options | more)


def test_a_solved_head_takes_a_cameras_changes_into_its_design(search):
    architecture = search(augment="camera", strategy="none").summary()["best"]["architecture"]
    assert "| taps" in architecture and "light=" in architecture


def test_a_costly_model_in_floats_is_checked_on_a_few_inputs(search, tmp_path, monkeypatch, caplog):
    run = search(strategy="none")
    monkeypatch.setattr("nas_a3c.api.exporting.MOST_CHECKED_FLOPS", 1)
    with caplog.at_level("INFO"):
        run.export(tmp_path / "m.keras")
    assert "Checked on 6 inputs that it learned from" in caplog.text


def test_by_default_photos_start_from_what_is_cached_and_the_model_exports(search, tmp_path):
    run = search()
    summary, card = run.summary(), read_card(run.folder / "best.keras")
    assert ("| taps" in card.architecture, card.backbone_licence) == (True, "MIT")
    assert summary["best"]["test_accuracy"] > 0.9
    assert "went without efficientnet, resnet18, mobilenetv3" in summary["warnings"][0]
    assert run.best_model().count_params() == summary["best"]["params"]
    learned = summary["images"]["train"] + summary["images"]["validation"]
    assert nas_a3c.evaluate(run, (PHOTOS, LABELS))["seen_in_training"] == learned
    for suffix in ("onnx", "tflite", "py"):
        assert read_card(run.export(tmp_path / f"m.{suffix}")) == card

    again = nas_a3c.train(run, (PHOTOS[:60], LABELS[:60]), out=tmp_path / "again", final_epochs=1)
    assert again.summary()["best"]["architecture"] == card.architecture


def test_a_cheap_backbone_is_offered_and_exports_with_its_score(search, tmp_path, monkeypatch):
    large = replace(STAND_INS["dinov2"], family=Transformer((1, 1), 32, 2), finest=112)
    monkeypatch.setitem(BACKBONES, "dinov2", large)
    safetensors.numpy.save_file(random_tensors.__wrapped__("dinov2"), tmp_path / "dinov2")
    run = search()
    cheaper, best = run.summary()["cheaper"], run.summary()["best"]
    assert "mobilenetv2" in cheaper["architecture"] and 10 * cheaper["flops"] <= best["flops"]
    file = run.export(tmp_path / "small.keras", trial=cheaper["trial"])
    scores = nas_a3c.evaluate(file, (PHOTOS, LABELS))["all_inputs"]
    assert scores["accuracy"] >= cheaper["score"] - 0.05 > 0.8


def test_a_kill_loses_no_features_and_lost_weights_are_solved_again(
    search, in_process, tmp_path, monkeypatch
):
    def interrupt(job):
        if isinstance(job, Predict):
            raise KeyboardInterrupt

    monkeypatch.setattr(InProcess, "before", interrupt)
    with pytest.raises(KeyboardInterrupt):
        search(pretrained="mobilenetv2", trials=1)
    for file in (tmp_path / "run" / "weights").iterdir():
        if b"head/Dense.kernel" in file.read_bytes():
            file.unlink()
    monkeypatch.setattr(InProcess, "before", None)
    run = nas_a3c.resume(tmp_path / "run", dataset=(PHOTOS, LABELS))
    assert (run.summary()["best"]["test_accuracy"] > 0.9, run.summary()["warnings"]) == (True, [])
    assert not any(isinstance(job, Embed) for job in in_process[-1].jobs)


def test_under_a_ram_limit_what_int8_ruins_is_left_out_and_validation_stays_unseen(search, capsys):
    run = search(pretrained="auto", episode="edit", max_ram="40KB", trials=1)
    assert "int8 would ruin them: dinov2" in capsys.readouterr().err
    summary = run.summary()
    assert "mobilenetv2" in summary["best"]["architecture"]
    ((estimate,),) = query(
        run.folder, f"SELECT ram_bytes FROM trials WHERE id = {run.trials[0].trial}"
    )
    assert summary["best"]["ram_bytes"] <= estimate <= 40_000
    assert nas_a3c.evaluate(run, (PHOTOS, LABELS))["seen_in_training"] == summary["images"]["train"]


@pytest.mark.parametrize("images", [16, 70, 10**6], ids=["few images", "more images", "all images"])
def test_a_head_that_is_solved_in_haste_does_not_replace_a_better_one(search, monkeypatch, images):
    def coarse_and_blind(self, start):
        features = self.pricing.features_of(self._session.task.named(COARSE))
        monkeypatch.setattr(InProcess, "before", blind)
        monkeypatch.setattr(self.pricing, "affordable", lambda each: images - each.count)
        return features

    def blind(job):
        if isinstance(job, Embed):
            shape = job.stop - job.start, job.network.costs[0].shape[0]
            return Embedded(np.random.default_rng(job.start).normal(size=shape), 1e-3)
        return None

    monkeypatch.setattr("nas_a3c.modes.methods.heads.FEWEST_RANKED", 60 if images == 70 else 200)
    monkeypatch.setattr(Heads, "_features_for", coarse_and_blind)
    best = search(pretrained="dinov2", strategy="none").summary()["best"]
    assert ("28x28" in best["architecture"], best["test_accuracy"] > 0.9) == (False, True)


@pytest.mark.parametrize("limit", [{"max_params": 500}, {"max_latency_ms": 1000}])
def test_where_no_backbone_fits_photos_are_read_as_for_a_search_from_nothing(
    search, tmp_path, monkeypatch, limit
):
    monkeypatch.setattr(Session, "fits", lambda self, network: not network.design.backbone)
    photos = PHOTOS.repeat(6, axis=1).repeat(6, axis=2), LABELS
    options = {"trials": 1, "child_epochs": 1, "final_epochs": 1, "max_flops": "1M", **limit}
    asked, plain = (
        nas_a3c.search(photos, out=tmp_path / name, pretrained=name, **options).summary()
        for name in ("auto", "none")
    )
    assert asked["input_shape"] == plain["input_shape"] != [*photos[0].shape[1:], 1]
    assert asked["best"]["architecture"] == plain["best"]["architecture"]
    assert "No pretrained network fits" in asked["warnings"][0]


def test_starting_from_nothing_wins_where_the_backbones_see_nothing(search, tmp_path, monkeypatch):
    blind = {name: 0 * each for name, each in random_tensors.__wrapped__("dinov2").items()}
    safetensors.numpy.save_file(blind, tmp_path / "dinov2")
    run = search(pretrained="dinov2", augment="none", trials=2, child_epochs=30, max_params="20k")
    assert "whiten" in run.summary()["best"]["architecture"]


def test_a_ranked_backbone_that_is_trained_for_export_gets_its_head_solved(search, tmp_path):
    run = search(pretrained="mobilenetv2", strategy="none", trials=1, positive="1", min_recall=0.5)
    (ranked,) = (row for row in run.trials if row.change == "opening: mobilenetv2")
    for file in (run.folder / "weights").iterdir():
        file.unlink()
    data = PHOTOS, LABELS
    file = run.export(tmp_path / "m.keras", trial=ranked.trial, train="1s", dataset=data)
    assert nas_a3c.evaluate(file, data)["accuracy"] > 0.9
