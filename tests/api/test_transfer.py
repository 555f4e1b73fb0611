"""Searches among pretrained starts, on tiny stand-ins for the published backbones."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

import nas_a3c
from nas_a3c.backbones import pretrained
from nas_a3c.backbones.catalogue import BACKBONES, Backbone
from nas_a3c.backbones.mobile import Mobile, Row
from nas_a3c.backbones.transformer import Transformer
from nas_a3c.evaluator.jobs import Embed, Predict
from nas_a3c.export.card import read_card
from tests.backbones.resnet_weights import random_tensors
from tests.running import query
from tests.trainers import InProcess

ROWS = (Row(3, 2, 4, 4, 2),), (Row(3, 2, 8, 6), Row(3, 1, 12, 6, 3))
STAND_INS = {
    "dinov2": Backbone("a/b", "r", "", "MIT", Transformer((1, 1), 8, 2, 14, 3), (1, 2), 56, False),
    "mobilenetv2": Backbone(
        "a/c", "r", "", "MIT", Mobile(4, ROWS, ("c", "b", 8), "silu"), (1, 2), 48
    ),
}
LABELS = np.arange(90) % 3
PHOTOS = np.uint8(np.random.default_rng(0).normal(80 + 45 * LABELS, 12, (24, 30, 90)).T)
"""Grey, not square, and told apart by their brightness."""


@pytest.fixture
def search(in_process, tmp_path, monkeypatch):
    """Only the stand-ins are cached, and there is no network."""
    for name, backbone in STAND_INS.items():
        monkeypatch.setitem(BACKBONES, name, backbone)
        safetensors.numpy.save_file(random_tensors.__wrapped__(name), tmp_path / name)

    def cached(backbone):
        return next((tmp_path / n for n in STAND_INS if BACKBONES[n] is backbone), None)

    monkeypatch.setattr(pretrained, "_cached", cached)
    monkeypatch.setattr(pretrained, "_download", lambda backbone, say: cached(backbone))
    options = {"trials": 3, "child_epochs": 1, "final_epochs": 1}
    return lambda **more: nas_a3c.search((PHOTOS, LABELS), out=tmp_path / "run", **options | more)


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
    large = replace(STAND_INS["dinov2"], family=Transformer((1, 1), 32, 2, 14, 3), finest=112)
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
    run = search(pretrained="auto", max_ram="40KB", trials=1)
    assert "int8 would ruin them: dinov2" in capsys.readouterr().err
    summary = run.summary()
    assert "mobilenetv2" in summary["best"]["architecture"]
    ((estimate,),) = query(
        run.folder, f"SELECT ram_bytes FROM trials WHERE id = {run.trials[0].trial}"
    )
    assert summary["best"]["ram_bytes"] <= estimate <= 40_000
    assert nas_a3c.evaluate(run, (PHOTOS, LABELS))["seen_in_training"] == summary["images"]["train"]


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
