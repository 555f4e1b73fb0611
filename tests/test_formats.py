"""Run folders and exports of every released format still work. See fixtures/README.md.

These tests use only what a release promises, so that they outlive any change of the internals.
"""

import json
import runpy
import shutil
import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import optuna
import pytest
from PIL import Image

import nas_a3c
from nas_a3c.cli.show import show
from nas_a3c.export.card import read_card
from nas_a3c.export.predict import predict
from nas_a3c.space.design import Design
from tests.fixtures.signals import long_signals, numbers, signals
from tests.fixtures.stand_in import pictures, write_resnet18
from tests.running import first_scores, query

FIXTURES = Path(__file__).parent / "fixtures"
ARCHIVE = ".tar.xz"
INPUTS = "@INPUTS@"
"""Stands in the stored settings and plan for the folder of the run's input files."""

RUNS = sorted(path.name.removesuffix(ARCHIVE) for path in FIXTURES.glob("run-*"))
OWN_DATA = {
    "run-0004-signals": ("signals.npz", long_signals),
    "run-0005-signals": ("signals.npz", long_signals),
    "run-0005-killed-signals": ("signals.npz", long_signals),
    "run-0005-regression": ("numbers.npz", numbers),
    "run-0005-pretrained": ("pictures.npz", pictures),
}
"""The file that each run read, and the function that makes its arrays."""
ON_DIGITS = [name for name in RUNS if name not in OWN_DATA]
FINISHED = [name for name in RUNS if "killed" not in name]
ONE_IMAGE = 1.01 / 270
"""Of the validation or test images. Another CPU may round a close call the other way."""


def unpack(name, into):
    if (FIXTURES / name).is_dir():
        return shutil.copytree(FIXTURES / name, into / name)
    with tarfile.open(FIXTURES / f"{name}{ARCHIVE}") as archive:
        archive.extractall(into, filter="data")
    return into / name


@pytest.fixture
def old_run(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())  # a user's block adds its folder

    def copy(name):
        folder = unpack(name, tmp_path)
        if (inputs := folder / "inputs").exists():
            with closing(sqlite3.connect(folder / "search.db")) as db, db:
                db.execute(
                    "UPDATE run SET settings = replace(settings, :old, :new), "
                    "plan = replace(plan, :old, :new)",
                    {"old": INPUTS, "new": json.dumps(str(inputs))[1:-1]},
                )
        if name.endswith("pretrained"):
            write_resnet18(inputs / "resnet18.safetensors")
        if name in OWN_DATA:
            file, make = OWN_DATA[name]
            np.savez(inputs / file, **dict(zip("xy", make(), strict=True)))
        return nas_a3c.load_run(folder)

    yield copy
    sys.modules.pop("pinned_blocks", None)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return unpack("exports-0001", tmp_path_factory.mktemp("exports"))


def trainings(run):
    columns = "id, trial, purpose, status, steps, images_seen, score"
    return query(run.folder, f"SELECT {columns} FROM evaluations ORDER BY id")


def scored_once_each(run, since):
    """The designs that a resume has scored. Earlier versions' scores do not spare it any."""
    scores = first_scores(run.folder)
    assert scores[: len(since)] == since
    added = [design for design, _ in scores[len(since) :]]
    assert len(set(added)) == len(added)
    return added


def accuracy(probabilities, split):
    return np.mean(np.argmax(probabilities, axis=1) == split.labels)


def predict_files(model, split, folder):
    files = [folder / f"{number}.png" for number in range(len(split.labels))]
    for file, image in zip(files, split.images, strict=True):
        Image.fromarray(image[..., 0]).save(file)
    return np.array([list(each.probabilities.values()) for each in predict(model, files).labelled])


def test_there_is_a_fixture_of_the_current_format():
    from nas_a3c.store.schema import REVISION

    assert f"run-{REVISION}" in RUNS


@pytest.mark.parametrize("name", RUNS)
def test_an_old_run_shows_and_reports(name, old_run, capsys):
    run = old_run(name)
    best = run.summary()["best"]
    assert best["trial"] == run.trials[0].trial
    tested = best["test_rmse" if name.endswith("regression") else "test_accuracy"]
    assert (tested is not None) == (name in FINISHED)
    show(run.folder, as_json=True)
    shown = {row["architecture"] for row in json.loads(capsys.readouterr().out)["leaderboard"]}
    assert shown >= set(dict(first_scores(run.folder))) != set()
    show(run.folder, trial=best["trial"])
    assert best["architecture"] in capsys.readouterr().out
    assert best["architecture"] in run.report().read_text("utf-8").replace("&gt;", ">")


@pytest.mark.parametrize("name", RUNS)
def test_an_old_runs_designs_parse_back_to_their_text(name, old_run):
    designs = [row.design for row in old_run(name).trials]
    assert [str(Design.parse(each)) for each in designs] == designs != []


@pytest.mark.parametrize("name", [each for each in ON_DIGITS if each != "run-0004-pretrained"])
def test_an_old_run_exports_and_predicts_as_it_scored(name, old_run, tmp_path, digits):
    run = old_run(name)
    best = run.summary()["best"]
    if name in FINISHED:
        assert read_card(run.folder / "best.keras").classes == digits.classes
        tested = accuracy(run.best_model()(digits.test.images.astype(np.float32)), digits.test)
        assert tested == pytest.approx(best["test_accuracy"], abs=ONE_IMAGE)

    # Any other trial is built anew, from its architecture and its stored weights.
    done = [row for row in run.trials if row.status == "done"]
    for row in (done[0], max(done[1:], key=lambda row: row.params)):
        file = run.export(tmp_path / f"{row.trial}.keras", trial=row.trial, quiet=True)
        card = read_card(file)
        assert (card.architecture, card.input_shape) == (row.architecture, (8, 8, 1))
        validated = accuracy(predict_files(file, digits.validation, tmp_path), digits.validation)
        assert validated == pytest.approx(row.val_accuracy, abs=ONE_IMAGE)


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_old_run_takes_more_trials(name, old_run, in_process):
    run = old_run(name)
    before, scored, summary = trainings(run), first_scores(run.folder), run.summary()
    nas_a3c.resume(run.folder, trials=1, quiet=True)
    assert trainings(run)[: len(before)] == before
    new = set(scored_once_each(run, since=scored)) - set(dict(scored))
    assert run.summary()["trials"]["trained"] - summary["trials"]["trained"] == len(new)
    # The pretrained runs have scored their one backbone.
    assert len(new) == (name not in ("run-0004-pretrained", "run-0005-pretrained"))
    assert run.summary()["best"]["score"] >= summary["best"]["score"] - 3 * ONE_IMAGE


@pytest.mark.parametrize("name", ["run-0004-pretrained", *sorted(set(OWN_DATA) & set(FINISHED))])
def test_an_old_model_built_anew_from_its_weights_predicts_as_its_file_does(name, old_run, digits):
    run = old_run(name)
    inputs = np.float32(OWN_DATA[name][1]()[0] if name in OWN_DATA else digits.test.images)[:50]
    stored = run.best_model()(inputs)
    (run.folder / "best.keras").unlink()
    np.testing.assert_allclose(run.best_model()(inputs), stored, atol=1e-5)


def test_an_old_run_whose_split_has_changed_still_evaluates_and_trains(
    old_run, tmp_path, in_process
):
    run, (values, labels) = old_run("run-0004-signals"), long_signals()
    np.savez(data := tmp_path / "grouped.npz", x=values, y=labels, subject=np.arange(400) // 10)
    with pytest.raises(
        nas_a3c.InputError, match=r"no longer read or split.*nas-a3c train .*run-0004"
    ):
        nas_a3c.resume(run.folder, trials=1, dataset=data, quiet=True)
    assert nas_a3c.evaluate(run, data)["accuracy"] > 0.95
    again = nas_a3c.train(run, data, out=tmp_path / "again", final_epochs=1, quiet=True)
    assert again.trials[0].params == run.trials[0].params


@pytest.mark.parametrize("stage", ["searching", "racing", "final"])
def test_a_killed_run_of_format_0004_goes_on_and_repeats_nothing(stage, old_run, in_process):
    run = old_run(f"run-0004-killed-{stage}")
    before = trainings(run)
    nas_a3c.resume(run.folder, quiet=True)
    assert trainings(run)[: len(before)] == before
    keys = query(run.folder, "SELECT key FROM evaluations")
    assert len(set(keys)) == len(keys) > len(before)
    assert run.summary()["trials"]["trained"] == {"searching": 9, "racing": 5, "final": 2}[stage]
    assert not any("lost" in each for each in run.summary()["warnings"])
    assert run.summary()["best"]["test_accuracy"] > 0.7


def test_an_old_incumbent_is_scored_again_before_it_is_challenged(old_run, in_process):
    run = old_run("run-0004-killed-searching")
    scored = first_scores(run.folder)
    nas_a3c.resume(run.folder, quiet=True)
    assert scored_once_each(run, since=scored)[0] in dict(scored)
    shown = query(run.folder, "SELECT architecture, score FROM first_scores")
    assert dict(shown) == dict(first_scores(run.folder))


def test_a_killed_search_on_signals_goes_on_and_repeats_nothing(old_run, in_process):
    run = old_run("run-0005-killed-signals")
    before, scored = trainings(run), first_scores(run.folder)
    nas_a3c.resume(run.folder, quiet=True)
    assert trainings(run)[: len(before)] == before
    designs = {*dict(scored), *scored_once_each(run, since=scored)}
    assert len(designs) == run.summary()["trials"]["trained"] == 12
    assert {row.status for row in run.trials} == {"done"}
    assert run.summary()["best"]["test_accuracy"] > 0.85


@pytest.mark.parametrize("name", ["run-0005-pretrained", "run-0005-regression"])
def test_an_old_solved_model_answers_the_inputs_that_it_learned_from(name, old_run, tmp_path):
    model, (inputs, labels) = old_run(name).folder / "best.keras", OWN_DATA[name][1]()
    np.save(tmp_path / "inputs.npy", inputs)
    found = predict(model, [tmp_path / "inputs.npy"])
    if name.endswith("regression"):
        assert np.sqrt(np.mean(np.square(found.values - labels))) < 0.07
    else:
        assert [int(each.label) for each in found.labelled] == list(labels)


def test_a_run_killed_while_searching_spends_the_rest_of_its_trials(old_run, tmp_path, in_process):
    as_left = unpack("run-0001-killed-searching", tmp_path / "as-left")
    assert (as_left / "search.db-wal").stat().st_size > 0
    assert query(as_left, "SELECT count(*) FROM trials WHERE status = 'running'") == [(1,)]
    scored, played = first_scores(as_left), query(as_left, "SELECT id, finished_at FROM episodes")

    run = old_run("run-0001-killed-searching")
    nas_a3c.resume(run.folder, quiet=True)
    assert set(scored_once_each(run, since=scored)) - set(dict(scored))
    assert query(run.folder, "SELECT id, finished_at FROM episodes")[: len(played)] == played != []
    assert {row.status for row in run.trials} == {"done"}
    assert run.summary()["trials"]["trained"] == 7
    assert read_card(run.folder / "best.keras").architecture == run.trials[0].architecture


def test_a_run_killed_in_its_final_training_goes_on_from_its_checkpoint(old_run, in_process):
    run = old_run("run-0001-killed-final")
    finals = (
        "SELECT key, inherits, images_seen FROM evaluations WHERE purpose = 'final' ORDER BY id"
    )
    before, parts = trainings(run), query(run.folder, finals)
    checkpoint, _, seen = parts[-1]

    nas_a3c.resume(run.folder, quiet=True)
    after, later = trainings(run), query(run.folder, finals)[len(parts) :]
    assert after[: len(before)] == before
    assert len(after) == len(before) + len(later)
    assert later[0][1] == checkpoint
    assert later[0][2] > seen
    # One epoch for its first score, and twelve in the final training.
    assert later[-1][2] / run.summary()["images"]["train"] == pytest.approx(13, abs=0.5)
    assert run.summary()["best"]["test_accuracy"] > 0.9


@pytest.mark.parametrize("name", ["model.keras", "model.onnx", "model.tflite", "int8.tflite"])
def test_an_old_model_file_predicts(name, exports, old_run, tmp_path, digits):
    best = old_run("run-0001").summary()["best"]
    card = read_card(exports / name)
    assert (card.architecture, card.classes) == (best["architecture"], digits.classes)
    tested = accuracy(predict_files(exports / name, digits.test, tmp_path), digits.test)
    slack = 0.02 if name.startswith("int8") else ONE_IMAGE
    assert tested == pytest.approx(best["test_accuracy"], abs=slack)


@pytest.mark.parametrize("name", ["model.keras", "model.onnx", "int8.tflite"])
def test_an_old_model_answers_by_its_threshold_and_not_by_the_likeliest_class(name, tmp_path):
    model, (values, _) = unpack("exports-card-2-threshold", tmp_path) / name, long_signals()
    fading = values[1::2].copy()  # from one class to the other
    fading[..., 1] -= np.outer(np.linspace(0, 1, 200), 0.005 * np.sin(np.arange(700) / 3))
    np.save(tmp_path / "signals.npy", fading)
    labelled = predict(model, [tmp_path / "signals.npy"]).labelled
    chances = np.array([each.probabilities["1"] for each in labelled])
    assert read_card(model).threshold == pytest.approx(0.3274995)
    assert [each.label == "1" for each in labelled] == list(chances >= 0.3274995)
    assert np.any((chances > 0.33) & (chances < 0.5))


@pytest.mark.parametrize("name", ["model.keras", "model.onnx", "int8.tflite"])
def test_an_old_model_of_signals_predicts_with_its_scaling(name, tmp_path):
    model, (values, labels) = unpack("exports-card-2", tmp_path) / name, signals()
    np.save(tmp_path / "signals.npy", values)
    card, labelled = read_card(model), predict(model, [tmp_path / "signals.npy"]).labelled
    assert (card.input_shape, card.positive) == ((40, 2), "1")
    said = [each.label == "1" for each in labelled]
    assert said == [each.probabilities["1"] >= card.threshold for each in labelled]
    assert np.mean(said == labels) > 0.9


@pytest.mark.parametrize("name", ["model.keras", "model.onnx", "int8.tflite"])
def test_an_old_model_of_a_number_predicts_it_in_its_own_units(name, tmp_path):
    model, (values, labels) = unpack("exports-card-3", tmp_path) / name, signals()
    np.save(tmp_path / "signals.npy", values)
    card, found = read_card(str(model)), predict(model, [tmp_path / "signals.npy"]).values
    assert (card.task, card.rate) == ("regression", 50)
    assert np.mean(np.abs(np.array(found) - (100 + 2.5 * labels)) <= 1.5 * card.margin) > 0.85
    assert card.margin < 1


def test_old_code_and_an_old_saved_model_hold_the_same_model(exports, digits):
    import tensorflow as tf

    card, pixels = read_card(exports / "model.keras"), digits.test.images.astype(np.float32)
    assert read_card(exports / "model.py") == read_card(exports / "saved_model") == card
    built = runpy.run_path(str(exports / "model.py"))["build_model"]()
    built.load_weights(exports / "model.keras")
    saved = tf.saved_model.load(str(exports / "saved_model"))
    served = saved.signatures["serving_default"](pixels=pixels)["probabilities"]
    np.testing.assert_allclose(served, built(pixels), atol=1e-4)
    assert accuracy(served, digits.test) > 0.9


def test_an_old_study_opens_in_optuna(exports, old_run):
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{exports / 'study.db'}")
    scores = dict(first_scores(old_run("run-0001").folder))
    assert study.best_value == max(scores.values())


def test_an_old_runs_confusion_matrix_is_the_same_after_the_upgrade(old_run):
    folder, asked = old_run("run-0001").folder, "SELECT json(confusion), trial FROM answer"
    mistakes = "SELECT id, final_model, name, label, predicted, confidence, png FROM mistakes"
    before = query(folder, asked), query(folder, mistakes)
    nas_a3c.resume(folder, quiet=True)
    assert query(folder, "SELECT count(*) < 50 FROM confusions") == [(1,)]
    assert (query(folder, asked), query(folder, mistakes)) == before
