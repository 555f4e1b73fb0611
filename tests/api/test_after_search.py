"""A quality engineer's job: search, evaluate, train again, set a threshold, export, predict."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import nas_a3c
from nas_a3c.api import exporting
from nas_a3c.executors import trainers
from nas_a3c.export.card import read_card
from nas_a3c.export.predict import predict
from nas_a3c.report.page import write_report
from nas_a3c.store import RunFolder
from tests.running import COMMAND
from tests.test_docs import blocks
from tests.trainers import InProcess

SMALL = "picture(size=24x24) | whiten(stride=2) | conv(pool=true, width=8) | pooled"
QUICK = {"final_epochs": 6, "quiet": True}


def parts(folder, count, seed):
    """Grey noise. Every third has a bright patch, whose corner is in its name."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        pixels, (row, column) = rng.integers(90, 130, (24, 24), np.uint8), rng.integers(1, 19, 2)
        label = "good" if number % 3 else "faulty"
        if label == "faulty":
            pixels[row : row + 4, column : column + 4] = 250
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / label / f"{seed}-{number}-{row}-{column}.png")
    return folder


def test_the_whole_way(in_process, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photos, later = parts(tmp_path / "photos" / "train", 240, 0), parts(tmp_path / "later", 45, 1)
    parts(tmp_path / "photos" / "test", 30, 2)
    options = {"trials": 1, "child_epochs": 1, "max_params": "4k", "augment": "none"}
    first = nas_a3c.search("photos", out="first", **options, **QUICK)
    result = nas_a3c.evaluate(first, later)
    assert (result["count"], result["seen_in_training"], result["warnings"]) == (45, 0, [])
    assert result["balanced_accuracy"] > 0.9

    shutil.copytree(later, photos, dirs_exist_ok=True)
    threshold = {"positive": "faulty", "min_recall": 0.9}
    second = nas_a3c.train(first, "photos", out="second", augment="none", **threshold, **QUICK)
    summary = second.summary()
    assert summary["best"]["architecture"] == first.summary()["best"]["architecture"]
    assert summary["best"]["threshold"]["found"] >= 0.9 * summary["best"]["threshold"]["positives"]
    assert summary["test"].items() <= nas_a3c.evaluate(second, "photos/test").items()
    everything = nas_a3c.evaluate("second/best.keras", "photos")
    assert everything["seen_in_training"] == summary["images"]["train"]
    assert everything["count"] == summary["images"]["validation"] + summary["images"]["test"]

    page = write_report(second.folder).read_text("utf-8")
    assert "nas-a3c resume second --time" in page
    changes = nas_a3c.evaluate(second, "photos/test", robustness=True)["robustness"]
    assert "30 test photos" in page and f">{changes['dim']:.1%}<" in page
    assert "The answer is &#39;faulty&#39; from a probability of" in page
    assert not re.search(r"RUN_FOLDER|\bNone\b", re.sub(r"base64,[^\"]*", "", page))

    model = second.export("model.onnx", quiet=True)
    assert read_card(model).threshold == summary["best"]["threshold"]["value"]
    monkeypatch.setattr(exporting, "_trained_on", lambda *_: (other_weights, 0))
    other_weights = replace(exporting.choose(RunFolder(second.folder), None), threshold=None)
    further = read_card(second.export("further.keras", train="1s", quiet=True))
    assert further.threshold == pytest.approx(read_card(model).threshold, abs=0.02)
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "evaluate", model, "--json"]
    done = subprocess.run([*command, "--dataset", "photos"], capture_output=True, text=True)
    assert "tensorflow" not in done.stderr
    assert json.loads(done.stdout)["seen_in_training"] == summary["images"]["train"]

    faulty = predict(model, "photos/test/faulty", explain="heat").labelled
    assert {each.label for each in faulty} == {"faulty"}
    for each in faulty:
        red, green, _ = np.moveaxis(np.asarray(Image.open(each.explanation), int), 2, 0)
        hottest = np.argwhere(red - green > 0.7 * (red - green).max()).mean(axis=0) * 24 / 256
        assert hottest == pytest.approx(np.array(each.file.stem.split("-")[2:], int) + 2, abs=4)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """On arrays from 0 to 1."""
    folder, rng, labels = (
        tmp_path_factory.mktemp("trained"),
        np.random.default_rng(0),
        np.arange(300) % 2,
    )
    images = (
        rng.random((300, 24, 24, 3), np.float32) * np.where(labels, 1, 0.6)[:, None, None, None]
    )
    options = {"max_ram": "12KB", "out": folder / "run", **QUICK}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainers, "start", lambda _, dataset, *__: InProcess(dataset))
        run = nas_a3c.train(f"{SMALL} | augment(flip=true)", (images, labels), **options)
    return folder, images, labels, run.summary()


def test_the_command_points_at_a_mistake_in_a_design():
    done = subprocess.run(
        [*COMMAND, "train", "pool > cnov(width=8)", "--dataset", "digits", "--json"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert done.stderr.endswith("  pool > cnov(width=8)\n         ^^^^^^^^^^^^^\n")


def test_a_typed_design_is_trained_as_it_is_and_measured_as_int8(trained):
    best = trained[3]["best"]
    assert best["architecture"] == f"{SMALL} | augment(flip=true)"
    assert best["ram_bytes"] == best["int8"]["ram_bytes"] <= 12_000
    assert (best["runtime"], best["int8"]["test_score"] > 0.9) == ("LiteRT", True)
    assert 'id="limits"' in (trained[0] / "run" / "report.html").read_text("utf-8")


def test_a_run_takes_arrays_as_they_were_given(trained):
    folder, images, labels, summary = trained
    run = nas_a3c.load_run(folder / "run")
    assert np.mean(np.array(run.predict(images).labels, int) == labels) > 0.95
    result = nas_a3c.evaluate(run, (images, np.where(np.arange(300) < 10, 7, labels)))
    assert (result["unknown_classes"], result["all_inputs"]["classes"]["7"]["count"]) == (["7"], 10)
    assert result["seen_in_training"] == summary["images"]["train"]
    with pytest.raises(nas_a3c.InputError, match="and those from 0 to 1"):
        nas_a3c.evaluate(run, (images * 255, labels))
    assert nas_a3c.evaluate(run, (images * 255, labels), force=True)["count"] == 300
    with pytest.raises(nas_a3c.InputError, match="another scale"):
        run.predict(images * 255)
    assert len(run.predict(images * 255, force=True).labels) == 300
    with pytest.raises(nas_a3c.InputError, match="row 2 has NaN"):
        run.predict(np.where(np.arange(4)[:, None, None, None] == 2, np.nan, images[:4]))


@pytest.mark.parametrize("option", ["stride", "window", "image_size"])
def test_evaluating_refuses_what_the_model_has_settled(tmp_path, option):
    with pytest.raises(nas_a3c.InputError, match="has no bearing on evaluating"):
        nas_a3c.evaluate(tmp_path / "model.keras", "digits", **{option: 16})


def test_a_model_saved_again_by_keras_can_borrow_its_card(trained, tmp_path):
    folder, images, labels, _ = trained
    nas_a3c.load_run(folder / "run").best_model().save(file := tmp_path / "tuned.keras")
    with pytest.raises(nas_a3c.InputError, match=r"has no model card.*--card"):
        nas_a3c.evaluate(file, (images, labels))
    assert nas_a3c.evaluate(file, (images, labels), card=folder / "run")["accuracy"] > 0.95


def test_the_manuals_examples_agree_with_predict_on_a_large_jpeg(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nas_a3c.load_run(trained[0] / "run").export("model.onnx", quiet=True)
    noise = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    Image.fromarray(noise).resize((2000, 1500), Image.Resampling.NEAREST).save("cat.jpg")
    names = {}
    for example in blocks("export.md", "python"):
        exec(example, names)
    np.testing.assert_allclose(names["probabilities"], names["result"].probabilities, atol=1e-6)


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        ("conv(width=64)", {"max_params": 100}, "over --max-params"),
        ("conv(width=8)", {"strategy": "tpe"}, "train does not search"),
        ("conv(width=8)", {"trial": 2}, "Name the run"),
        ("runs/absent", {}, "does not exist"),
    ],
)
def test_what_cannot_be_trained_is_refused_before_a_folder_is_made(
    tmp_path, design, options, message
):
    with pytest.raises(nas_a3c.InputError, match=message):
        nas_a3c.train(design, "digits", out=tmp_path / "run", quiet=True, **options)
    assert not (tmp_path / "run").exists()
