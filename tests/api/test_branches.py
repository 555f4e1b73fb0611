"""Real searches among solved branches, on tones in noise."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import nas_a3c
from nas_a3c.cli.show import show
from nas_a3c.evaluator.jobs import Train
from nas_a3c.export.card import read_card, replace_card
from nas_a3c.export.predict import predict
from nas_a3c.modes import branch_plan as plan
from nas_a3c.report.page import write_report
from nas_a3c.space.design import Design
from tests.running import query
from tests.trainers import InProcess

LIMIT = 40_000


def tones(count=450, steps=48):
    """Of three pitches, at any phase, around 1013."""
    rng, labels = np.random.default_rng(0), np.arange(count) % 3
    angles = (0.5 + 0.2 * labels[:, None]) * np.arange(steps) + rng.uniform(0, 7, (count, 1))
    return np.float32(1013 + np.sin(angles) + rng.normal(size=angles.shape))[..., None], labels


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A run within a limit, which keeps its default set small, and its data."""
    from nas_a3c.executors import trainers

    folder = tmp_path_factory.mktemp("branches")
    np.savez(data := folder / "tones.npz", **dict(zip("xy", tones(), strict=True)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainers, "start", lambda settings, dataset, *_: InProcess(dataset))
        options = {"trials": 16, "max_flops": LIMIT, "actions": "continuous", "quiet": True}
        return nas_a3c.search(data, out=folder / "run", **options), data


@pytest.fixture
def run(searched, tmp_path):
    return nas_a3c.load_run(shutil.copytree(searched[0].folder, tmp_path / "run"))


def test_signals_get_solved_branches_that_learn_from_the_validation_split_too(run):
    summary = run.summary()
    best, images = summary["best"], summary["images"]
    assert Design.parse(best["architecture"]).is_branched
    assert best["test_accuracy"] > 0.8
    assert best["images_seen"] == images["train"] + images["validation"]
    assert summary["trials"]["trained"] == 16
    assert max(row.flops for row in run.trials) <= LIMIT
    assert query(run.folder, "SELECT max(steps) FROM evaluations") == [(0,)]


def test_every_decision_is_on_record_with_its_probability(run, capsys):
    rows = query(run.folder, "SELECT probability, offered, value, preference FROM decisions")
    assert all(
        0 < chance <= 1 and offered >= 1 and value is not None for chance, offered, value, _ in rows
    )
    assert max(preference for *_, preference in rows) > 0.3
    show(run.folder, episodes=True, as_json=True)
    assert len(json.loads(capsys.readouterr().out)["decisions"]) == len(rows)
    assert "started from the weights that were trained" in write_report(run.folder).read_text()


def test_episodes_add_a_branch_in_three_steps_and_teach_the_policy(run):
    first = query(run.folder, "SELECT layer, reward, score FROM steps WHERE episode = 1")
    assert [len(first), first[1][0].partition("(")[0] in ("kernels", "scale")] == [3, True]
    assert any(reward != 0 and 0.5 < score <= 1 for _, reward, score in first)
    assert query(run.folder, "SELECT max(policy_loss IS NOT NULL) FROM episodes") == [(1,)]


def test_an_inputs_answer_does_not_depend_on_its_batch(run):
    model, values = run.best_model(), tones()[0][:8]
    beside_a_loud_one = model(np.concatenate([values, 50 * values[:1]]))[:1]
    np.testing.assert_allclose(beside_a_loud_one, model(values[:1]), atol=1e-5)


@pytest.mark.parametrize("name", ["m.onnx", "m.tflite", "int8.tflite", "m.py"])
def test_exports_agree_with_keras(name, run, tmp_path):
    """A float file that did not would not be written."""
    file = run.export(tmp_path / name, quantize="int8" if "int8" in name else None, quiet=True)
    np.save(inputs := tmp_path / "new.npy", values := tones(600)[0][-100:])
    if name != "m.py":
        found = [list(each.probabilities.values()) for each in predict(file, [inputs]).labelled]
        np.testing.assert_allclose(
            found, run.best_model()(values), atol=0.15 if "8" in name else 1e-3
        )
    else:
        assert "layers.Conv2D" in file.read_text("utf-8")


def test_an_exported_head_is_not_tested_on_the_validation_inputs_it_learned_from(
    run, searched, tmp_path, capsys
):
    file = run.export(tmp_path / "m.tflite", quantize="int8")
    assert "inputs, by cross-validation" in "".join(capsys.readouterr())
    tested = run.summary()["images"]["test"]
    assert nas_a3c.evaluate(file, searched[1])["count"] == tested
    replace_card(replace(read_card(file), saw_validation=None), file)
    assert nas_a3c.evaluate(file, searched[1])["count"] == tested


def test_a_header_of_many_branches_is_in_floats(run, tmp_path):
    assert "The input tensor is float" in run.export(tmp_path / "m.h").read_text()


def test_a_cheaper_trial_is_solved_when_it_is_exported(run, searched, tmp_path, in_process):
    other = next(row for row in run.trials if not row.is_best)
    file = run.export(tmp_path / "other.keras", trial=other.trial, quiet=True)
    scored = nas_a3c.evaluate(file, searched[1])
    assert scored["all_inputs"]["accuracy"] > other.score - 0.05


def test_the_page_and_the_study_take_branches(run, tmp_path):
    page = write_report(run.folder).read_text("utf-8")
    branches = Design.parse(run.trials[0].architecture).branches
    assert page.count("Looks at ") == len(branches)
    assert 'id="front"' in page
    assert run.export(tmp_path / "study.db", quiet=True).exists()


def test_a_stopped_search_repeats_no_child(searched, tmp_path, in_process, monkeypatch):
    def stop_at_the_seventh(job):
        if sum(isinstance(each, Train) for each in in_process[0].jobs) == 6:
            raise KeyboardInterrupt

    monkeypatch.setattr(InProcess, "before", stop_at_the_seventh)
    options = {"trials": 10, "max_flops": LIMIT, "strategy": "random", "quiet": True}
    with pytest.raises(KeyboardInterrupt):
        nas_a3c.search(searched[1], out=tmp_path / "run", **options)
    monkeypatch.setattr(InProcess, "before", None)
    assert nas_a3c.resume(tmp_path / "run", quiet=True).summary()["trials"]["trained"] == 10
    keys = [job.spec.key for each in in_process for job in each.jobs if isinstance(job, Train)]
    assert len(set(keys)) == len(keys) == 11


def test_a_typed_design_with_a_trained_branch_is_trained_and_joined(searched, tmp_path, in_process):
    text = (
        "spectrum(window=48) > every_step + bands(count=9, hop=8, window=16) > "
        "learned(stride=1, width=8) > conv(kernel=3x1, width=8) > pooled | solved(centres=50) | "
        "augment(shift=2x0)"
    )
    options = {"final_epochs": 6, "positive": "1", "min_recall": 0.8, "quiet": True}
    run = nas_a3c.train(text, searched[1], out=tmp_path / "run", **options)
    summary, (values, labels) = run.summary(), tones(900)
    assert summary["best"]["architecture"] == text
    assert np.mean(np.argmax(run.best_model()(values[450:]), axis=1) == labels[450:]) > 0.8
    # The threshold was set on inputs that the head has not seen.
    assert nas_a3c.evaluate(run, searched[1])["seen_in_training"] == summary["images"]["train"]
    assert json.dumps(summary["best"]["threshold"]) != "null"


@pytest.mark.parametrize("is_faultless", [False, True])
def test_a_network_that_starts_far_behind_is_trained_unless_the_head_is_faultless(
    is_faultless, tmp_path, in_process, monkeypatch
):
    monkeypatch.setattr(plan, "COUNTS", (8, 8))
    values, labels = tones(900, 24)
    values += 5 * is_faultless * labels[:, None, None]
    options = {"strategy": "none", "child_epochs": 0.1, "final_epochs": 1, "quiet": True}
    nas_a3c.search((values, labels), out=tmp_path, trials=1, **options)
    trained = query(tmp_path, "SELECT DISTINCT purpose FROM evaluations WHERE steps ORDER BY id")
    assert trained == ([("promotion",)] if is_faultless else [("promotion",), ("final",)])


def test_a_small_set_keeps_the_default_branches_and_ends_early(tmp_path, in_process, monkeypatch):
    monkeypatch.setattr(plan, "COUNTS", (8, 8))
    values, labels = tones(60, 16)
    summary = nas_a3c.search((values, labels), out=tmp_path, time="10m", quiet=True).summary()
    assert summary["trials"]["trained"] == 1
    assert len(Design.parse(summary["best"]["architecture"]).branches) > 10
    assert "so the run ends" in (tmp_path / "search.log").read_text("utf-8")


def test_a_limit_that_no_branch_fits_is_refused_before_there_is_a_folder(tmp_path):
    with pytest.raises(nas_a3c.InputError, match="No network fits --max-flops"):
        nas_a3c.search(tones(), out=tmp_path / "run", max_flops=10, quiet=True)
    assert not (tmp_path / "run").exists()
