"""Searches that carve a stand-in backbone, or a network of their own."""

import threading

import numpy as np
import pytest
import safetensors.numpy

import nas_a3c
from nas_a3c.backbones.catalogue import Backbone
from nas_a3c.backbones.mobile import Mobile, Row
from nas_a3c.evaluator.carving import origin
from nas_a3c.evaluator.jobs import Train
from nas_a3c.evaluator.spec import Carving, Ranking, Training
from nas_a3c.export import micro
from nas_a3c.files import unpack
from nas_a3c.modes.children import Children
from nas_a3c.modes.edit import Editing
from nas_a3c.modes.methods.carved import CarvedNetworks
from nas_a3c.space.design import Design
from tests.api.stand_ins import LABELS, PHOTOS, cache_only
from tests.backbones.resnet_weights import random_tensors
from tests.running import query
from tests.trainers import InProcess

ROWS = (Row(3, 2, 8, 8),), (Row(3, 2, 16, 8),), (Row(3, 2, 32, 16), Row(3, 1, 48, 16))
PARENT = Backbone("a/c", "r", "", "MIT", Mobile(8, ROWS, ("c", "b", 32), "relu"), (3,), 48)
SHORT = {"trials": 8, "child_epochs": 0.5, "final_epochs": 1, "augment": "none", "quiet": True}
DATA = PHOTOS, LABELS


@pytest.fixture
def search(in_process, tmp_path, monkeypatch):
    cache_only({"mobilenetv2": PARENT}, monkeypatch, tmp_path)
    options = SHORT | {"out": tmp_path / "run", "pretrained": "auto", "max_params": 2_500}
    return lambda data=DATA, **more: nas_a3c.search(data, **options | more)


def carvings(executors):
    jobs = (job for each in executors for job in each.jobs if isinstance(job, Train))
    return [job.spec.key for job in jobs if isinstance(job.spec.method, Carving | Ranking)]


def test_photos_for_a_board_get_a_carved_backbone_that_runs_in_its_arena(search, tmp_path):
    run = search(pretrained=None, max_params=None, max_ram="40KB", max_size="64KB")
    summary, best = run.summary(), run.summary()["best"]
    assert Design.parse(best["architecture"]).method == "carved"
    assert (summary["trials"]["trained"], summary["episodes"] > 0) == (8, True)
    assert best["int8"]["test_score"] > 0.9
    assert run.best_model().count_params() == best["params"] <= summary["parent"]["params"]
    file = run.export(tmp_path / "m.tflite", quantize="int8", io="int8")
    ((estimate,),) = query(run.folder, f"SELECT ram_bytes FROM trials WHERE id = {best['trial']}")
    assert micro.arena(file.read_bytes(), 0).bytes <= estimate <= 40_000
    assert nas_a3c.evaluate(run, DATA)["seen_in_training"] == summary["images"]["train"]


def test_every_child_keeps_the_limit_and_can_be_exported_or_trained_again(search, tmp_path):
    run = search()
    children = query(run.folder, "SELECT trial, architecture, params FROM first_scores")
    assert max(params for *_, params in children) <= 2_500 < run.summary()["parent"]["params"]
    trial, design, params = children[-1]
    file = run.export(tmp_path / "child.keras", trial=trial, dataset=DATA)
    assert nas_a3c.evaluate(file, DATA)["all_inputs"]["accuracy"] > 0.9
    again = nas_a3c.train(design, DATA, out=tmp_path / "again", final_epochs=1, quiet=True)
    assert again.summary()["best"]["params"] == params
    with pytest.raises(nas_a3c.InputError, match=r"widths, of at most 8-"):
        nas_a3c.train(design.replace("widths=", "widths=4-"), DATA, out=tmp_path / "wrong")


def test_a_long_tuning_ends_a_fifth_of_the_way_back_to_its_start(search, in_process, monkeypatch):
    blends, blend = [], origin.drawn_back

    def spy(network, tuned, *more):
        blends.append((tuned, blend(network, tuned, *more)))
        return blends[-1][1]

    monkeypatch.setattr(origin, "drawn_back", spy)
    search(strategy="none", max_params=100_000, final_epochs=120)
    jobs = [job for each in in_process for job in each.jobs if isinstance(job, Train)]
    first, *later = (job for job in jobs if isinstance(job.spec.method, Training))
    assert later[0].spec.method.amount.start > 0
    (tuned, blended), start = blends[0], unpack(first.weights)
    assert not all(np.allclose(tuned[name], start[name]) for name in start)
    for name in start:
        assert np.allclose(blended[name], 0.8 * tuned[name] + 0.2 * start[name], atol=1e-5)


def test_no_search_tunes_the_rules_child(search):
    run = search(strategy="none")
    changes = query(run.folder, "SELECT change FROM trials ORDER BY id")
    assert {each for (each,) in changes} == {"the whole parent", "carved by the rule", "tuned"}


@pytest.mark.parametrize(
    "labels",
    [LABELS + np.linspace(0, 0.1, 90), np.eye(3)[LABELS] + np.eye(3)[LABELS // 2] > 0],
    ids=["a number", "several labels"],
)
def test_other_targets_are_carved_for(search, labels):
    best = search((PHOTOS, labels), trials=3).summary()["best"]
    assert ("carved" in best["architecture"], best["score"] > 0.8) == (True, True)


@pytest.mark.parametrize("stage", ["episodes", "finalists", "tuning"])
def test_a_kill_loses_no_finished_child(search, in_process, tmp_path, monkeypatch, stage):
    def interrupt(job):
        method = job.spec.method if isinstance(job, Train) else None
        is_due = {
            "episodes": len(carvings(in_process)) == 5,
            "finalists": getattr(method, "keeps_weights", False),
            "tuning": isinstance(method, Training),
        }
        if is_due[stage]:
            raise KeyboardInterrupt

    monkeypatch.setattr(InProcess, "before", interrupt)
    with pytest.raises(KeyboardInterrupt):
        search()
    monkeypatch.setattr(InProcess, "before", None)
    summary = nas_a3c.resume(tmp_path / "run", dataset=DATA, quiet=True).summary()
    assert (summary["trials"]["trained"], summary["best"]["test_accuracy"] > 0.9) == (8, True)
    assert len(set(keys := carvings(in_process))) == len(keys)


def test_a_run_whose_weights_are_lost_ranks_its_parent_again(search, tmp_path):
    run = search(trials=2)
    for file in (run.folder / "weights").iterdir():
        file.unlink()
    summary = nas_a3c.resume(run.folder, dataset=DATA, trials=2, quiet=True).summary()
    assert (summary["trials"]["trained"], summary["best"]["test_accuracy"] > 0.9) == (4, True)


def test_a_design_from_nothing_takes_over_where_the_backbone_sees_nothing(search, tmp_path):
    tensors = random_tensors.__wrapped__("mobilenetv2")
    safetensors.numpy.save_file({n: 0 * e for n, e in tensors.items()}, tmp_path / "mobilenetv2")
    best = search(trials=3, child_epochs=30).summary()["best"]
    assert "whiten" in best["architecture"]


def test_under_a_limit_that_binds_a_larger_parent_is_trained_and_carved(in_process, tmp_path):
    options = SHORT | {"trials": 14, "final_epochs": 6, "max_params": "3k"}
    summary = nas_a3c.search(out=tmp_path / "a", **options).summary()
    best = summary["best"]
    assert best["params"] <= 3_000 < summary["parent"]["params"] / 2
    assert ("carved" in best["architecture"], best["test_accuracy"] > 0.8) == (True, True)
    again = nas_a3c.train(best["architecture"], "digits", out=tmp_path / "b", final_epochs=1)
    assert again.summary()["best"]["params"] == best["params"]


def test_a_kill_in_a_parents_training_loses_no_checkpoint(in_process, tmp_path, monkeypatch):
    def stretches():
        jobs = (job for each in in_process for job in each.jobs if isinstance(job, Train))
        amounts = (job.spec.method.amount for job in jobs if isinstance(job.spec.method, Training))
        return [(each.start, each.stop) for each in amounts if each.stop - each.start < 1]

    def interrupt(job):
        if stretches():
            raise KeyboardInterrupt

    monkeypatch.setattr(InProcess, "before", interrupt)
    with pytest.raises(KeyboardInterrupt):
        nas_a3c.search(
            out=tmp_path, **SHORT | {"trials": 9, "final_epochs": 16, "max_params": "3k"}
        )
    monkeypatch.setattr(InProcess, "before", None)
    best = nas_a3c.resume(tmp_path, quiet=True).summary()["best"]
    assert stretches()[:2] == [(0, 0.5), (0.5, 1)]
    assert ("carved" in best["architecture"], best["test_accuracy"] > 0.8) == (True, True)


def test_a_signals_network_is_carved_behind_its_front_end(in_process, tmp_path, monkeypatch):
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    bursts = np.sin(np.outer(0.3 + 0.9 * labels, np.arange(2_000))) * (np.arange(2_000) < 1_000)
    tones = bursts + rng.normal(0, 0.3, (120, 2_000))
    options = SHORT | {"trials": 3, "final_epochs": 30, "max_size": "32KB", "rate": 8_000}
    monkeypatch.setattr(Editing, "_openings", lambda self, all=Editing._openings: all(self)[:1])
    run = nas_a3c.search((np.float32(tones), labels), out=tmp_path / "run", **options)
    best = run.summary()["best"]
    assert ("bands(" in best["architecture"], "carved" in best["architecture"]) == (True, True)
    assert (best["int8"]["file_bytes"] <= 32_000, best["int8"]["test_score"] > 0.9) == (True, True)


def test_with_no_limit_smaller_models_are_offered_and_export_as_scored(
    in_process, tmp_path, digits
):
    run = nas_a3c.search(out=tmp_path / "run", **SHORT | {"trials": 10, "child_epochs": 0.1})
    summary = run.summary()
    assert "carved" not in summary["best"]["architecture"]
    offer, *_ = summary["smaller"]
    assert offer["flops"] <= summary["best"]["flops"] / 4
    file = run.export(tmp_path / "small.keras", trial=offer["trial"])
    held_out = digits.inputs.from_grid(digits.validation.images), digits.validation.labels
    assert nas_a3c.evaluate(file, held_out)["accuracy"] == pytest.approx(offer["score"])


def test_two_trainers_tune_two_offers_side_by_side(in_process, tmp_path, monkeypatch):
    first, tuned, both = Children.first, CarvedNetworks.tuned, threading.Barrier(2, timeout=60)

    def together(*arguments):
        both.wait()
        return tuned(*arguments)

    monkeypatch.setattr(InProcess, "capacity", lambda _: 2)
    monkeypatch.setattr(Children, "first", lambda children, needed=True: first(children))
    monkeypatch.setattr(CarvedNetworks, "tuned", together)
    run = nas_a3c.search(out=tmp_path / "run", **SHORT | {"trials": 10, "child_epochs": 0.1})
    larger, smaller = run.summary()["smaller"]
    assert larger["flops"] > smaller["flops"]


def test_a_tiny_validation_split_does_not_cost_a_backbone_its_augmentation(search):
    few = PHOTOS[:3], LABELS[:3]
    run = search((PHOTOS[3:], LABELS[3:]), validation=few, augment="auto", strategy="none")
    assert "flip=true" in run.summary()["best"]["architecture"]


def test_offers_that_fail_cost_a_warning_and_not_the_model(in_process, tmp_path, monkeypatch):
    def fail(job):
        if isinstance(job, Train) and isinstance(job.spec.method, Carving):
            raise ValueError("Out of order.")

    monkeypatch.setattr(InProcess, "before", fail)
    summary = nas_a3c.search(out=tmp_path, **SHORT | {"trials": 6, "child_epochs": 0.1}).summary()
    assert (summary["smaller"], summary["best"]["test_accuracy"] > 0.8) == ([], True)
    assert summary["warnings"] == ["No smaller model could be carved. Out of order."]
