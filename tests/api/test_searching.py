"""Whole searches with real, tiny children, trained in the test's process."""

import errno
import itertools

import numpy as np
import pytest
import safetensors.numpy
from sklearn.datasets import load_digits

import nas_a3c
from nas_a3c.backbones.catalogue import BACKBONES, Backbone
from nas_a3c.backbones.mobile import Mobile, Row
from nas_a3c.evaluator.jobs import Train, Trained
from nas_a3c.executors import TrainerFault
from nas_a3c.export.card import read_card
from nas_a3c.space.constraints import cost_cap
from nas_a3c.store import RunFolder, Store
from tests.backbones.resnet_weights import random_tensors
from tests.predictions import scoring
from tests.running import first_scores, query
from tests.store.runs import trial
from tests.trainers import InProcess

DIGITS = load_digits()
IMAGES, LABELS = (DIGITS.images * 15).astype(np.uint8), DIGITS.target


@pytest.fixture
def search(in_process, tiny_space, tmp_path):
    def run(name="run", dataset=None, **changes):
        settings = {"space": tiny_space, "max_depth": 2, "trials": 3, "strategy": "random"}
        settings |= {"child_epochs": 0.5, "final_epochs": 1, "quiet": True} | changes
        return nas_a3c.search(dataset, out=tmp_path / name, **settings)

    return run


def interrupt_job(monkeypatch, number, error=KeyboardInterrupt):
    jobs = itertools.count(1)

    def before(job):
        if isinstance(job, Train) and next(jobs) == number:
            raise error

    monkeypatch.setattr(InProcess, "before", before)


def decisions(run):
    return query(run.folder, "SELECT episode, layer, reward FROM steps")


def test_test_labels_change_nothing_that_a_seeded_search_does(search, tmp_path):
    runs = []
    for name, test_labels in (("true", LABELS[1500:]), ("false", (LABELS[1500:] + 1) % 10)):
        file = tmp_path / f"{name}.npz"
        train = {"x_train": IMAGES[:1500], "y_train": LABELS[:1500]}
        np.savez(file, **train, x_test=IMAGES[1500:], y_test=test_labels)
        runs.append(search(name, file, strategy="actor-critic", trials=5, workers=1))
    true, false = runs
    everything = "SELECT key, score, steps FROM evaluations ORDER BY key"
    assert query(true.folder, everything) == query(false.folder, everything)
    assert decisions(true) == decisions(false) != []
    np.testing.assert_equal(true.best_model().get_weights(), false.best_model().get_weights())
    assert true.trials[0].test_accuracy > 0.5 > false.trials[0].test_accuracy


@pytest.mark.parametrize("strategy", ["actor-critic", "random", "evolution", "tpe"])
def test_an_interrupted_search_goes_on_and_repeats_nothing(search, tmp_path, monkeypatch, strategy):
    interrupt_job(monkeypatch, 4)
    with pytest.raises(KeyboardInterrupt):
        search(strategy=strategy, trials=4)
    folder = tmp_path / "run"
    before, ((spent,),) = first_scores(folder), query(folder, "SELECT seconds FROM progress")
    assert len(before) == 3
    assert {trial.status for trial in nas_a3c.load_run(folder).trials} == {"done"}

    run = nas_a3c.resume(folder, quiet=True)
    after = first_scores(folder)
    assert after[:3] == before
    assert len(after) == len(dict(after)) == 5
    assert run.summary()["seconds"] > spent > 0
    assert (folder / "best.keras").exists()


def test_a_stopped_run_exports_its_best_so_far(search, tmp_path, monkeypatch, capsys):
    interrupt_job(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        search()
    assert nas_a3c.load_run(tmp_path / "run").export(tmp_path / "early.keras").exists()
    assert "has been trained on only" in capsys.readouterr().err


def test_a_full_disk_is_named_and_the_run_goes_on_later(search, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(nas_a3c.NasError, match="disk is full"):
        patch.setattr("nas_a3c.store.weights.write_bytes", refuse)
        search()
    assert nas_a3c.resume(tmp_path / "run", quiet=True).summary()["trials"]["trained"] == 3


def test_extending_a_run_keeps_the_model_unless_a_better_one_comes(search, monkeypatch, in_process):
    run = search()
    model, best = (run.folder / "best.keras").read_bytes(), run.summary()["best"]

    def spoil(job):
        if isinstance(job, Train) and not job.spec.method.frozen:
            return Trained("done", predictions=scoring(0.11), weights=job.weights)
        return None

    monkeypatch.setattr(InProcess, "before", spoil)
    nas_a3c.resume(run.folder, trials=2, quiet=True)
    assert run.summary()["trials"]["trained"] == 5
    assert ((run.folder / "best.keras").read_bytes(), run.summary()["best"]) == (model, best)

    monkeypatch.setattr(InProcess, "before", None)
    nas_a3c.resume(run.folder, trials=1, quiet=True)
    assert run.summary()["best"]["val_accuracy"] >= best["val_accuracy"] - 0.03


def test_a_requeued_job_finds_its_run_finished_but_other_settings_are_refused(search, in_process):
    search(resume=True)
    assert search(resume=True).summary()["trials"]["trained"] == 3
    assert len(in_process) == 1
    with pytest.raises(nas_a3c.InputError, match="started with --seed 0, not 1"):
        search(resume=True, seed=1)
    with pytest.raises(nas_a3c.InputError, match="already holds a search"):
        search()


def test_resuming_needs_the_same_data_and_a_free_folder(search):
    run = search(dataset=(IMAGES, [f"digit {label}" for label in LABELS]), trials=1)
    assert run.summary()["classes"][0] == "digit 0"
    with pytest.raises(nas_a3c.InputError, match="was given arrays"):
        nas_a3c.resume(run.folder, trials=1)
    with pytest.raises(nas_a3c.InputError, match=r"data has changed.*classes differ"):
        nas_a3c.resume(run.folder, trials=1, dataset=(IMAGES, LABELS))
    with RunFolder(run.folder).lock(), pytest.raises(nas_a3c.InputError, match="Another search"):
        nas_a3c.resume(run.folder, trials=1)


@pytest.mark.parametrize("inherit", ["frozen", "none"])
def test_a_warm_start_trains_only_what_is_new(search, in_process, inherit):
    earlier = search("earlier", inherit=inherit)
    later = search("later", inherit=inherit, warm_start=earlier.folder, trials=2)
    scores = first_scores(later.folder)
    assert scores[:4] == first_scores(earlier.folder)
    assert len(scores) == len(dict(scores)) == 6


@pytest.mark.parametrize("depth", [2, None], ids=["grow", "edit"])
def test_limits_hold_for_the_exported_model(search, tmp_path, depth):
    run = search(
        space="conv", max_depth=depth, max_params=3_000, max_size="12KB", max_latency_ms=500
    )
    assert 200 < run.best_model().count_params() <= 3_000
    assert run.export(tmp_path / "small.tflite", quantize="int8").stat().st_size <= 12_000
    assert run.summary()["best"]["limit_runtime"] == "LiteRT"


@pytest.mark.parametrize("depth", [2, None], ids=["grow", "edit"])
def test_an_impossible_latency_names_the_least_and_leaves_the_folder_free(search, tmp_path, depth):
    with pytest.raises(nas_a3c.InputError, match=r"--max-latency-ms.*smallest possible"):
        search(space="conv", max_depth=depth, max_latency_ms=1e-6)
    assert not (tmp_path / "run" / "search.db").exists()


def test_a_pretrained_search_cuts_the_backbone_and_fine_tunes_it(search, tmp_path):
    file = tmp_path / "resnet.safetensors"
    safetensors.numpy.save_file(random_tensors(), file)
    photos = IMAGES[:150].repeat(4, axis=1).repeat(4, axis=2)
    options = {"space": "conv", "max_params": "2M", "trials": 2, "child_epochs": 1}
    options["final_epochs"] = 6
    run = search(dataset=(photos, LABELS[:150] % 2), pretrained=file, **options)
    assert run.trials[0].architecture.startswith("resnet18(stages=2)")
    tuned = run.best_model().get_layer("pretrained_layer2_0_conv1").get_weights()[0][..., 0]
    original = random_tensors()["layer2.0.conv1.weight"][0].transpose(1, 2, 0)
    assert 0.99 < np.corrcoef(tuned.ravel(), original.ravel())[0, 1] < 1 - 1e-7


def test_a_row_in_the_table_is_a_new_backbone_whose_file_must_stay_the_same(
    search, tmp_path, monkeypatch
):
    rows = (Row(3, 1, 4, 4),), (Row(3, 2, 8, 6),)
    tiny = Backbone("a/b", "", "", "", Mobile(4, rows, ("c", "b", 8), "silu"), cuts=(1, 2))
    monkeypatch.setitem(BACKBONES, "tiny", tiny)
    file, tensors = tmp_path / "tiny.safetensors", random_tensors("tiny")
    safetensors.numpy.save_file(tensors, file)
    run = search(pretrained=file)
    (winner,) = (row for row in run.trials if row.purpose == "final")
    assert winner.architecture.startswith("tiny(stages=")
    safetensors.numpy.save_file({name: 2 * each for name, each in tensors.items()}, file)
    with pytest.raises(nas_a3c.InputError, match="has changed since this run began"):
        nas_a3c.resume(run.folder, trials=1)


def test_a_final_training_that_a_fault_stops_says_so_and_can_be_finished(search, monkeypatch):
    def fault(job):
        if isinstance(job, Train) and job.spec.method.amount.start > 0:
            raise TrainerFault("The trainer was killed.")

    monkeypatch.setattr(InProcess, "before", fault)
    run = search(trials=1, final_epochs=6)
    (warning,), seen = run.summary()["warnings"], run.trials[0].images_seen
    assert "The final training stopped at 50%: The trainer was killed." in warning
    assert warning in run.folder.joinpath("search.log").read_text()

    monkeypatch.setattr(InProcess, "before", None)
    nas_a3c.resume(run.folder, quiet=True)
    assert (run.summary()["warnings"], run.trials[0].images_seen > seen) == ([], True)


def test_a_resumed_search_remembers_which_children_failed(search, monkeypatch):
    def fail_first_layers(job):
        is_child = isinstance(job, Train) and job.spec.network.design.branch.layers
        return Trained("failed", error="NaN") if is_child else None

    monkeypatch.setattr(InProcess, "before", fail_first_layers)
    run = search(trials=4, max_depth=1)
    assert "has no layers" in run.summary()["warnings"][0]
    monkeypatch.setattr(InProcess, "before", None)
    nas_a3c.resume(run.folder, trials=3, quiet=True)
    played = query(run.folder, "SELECT layer FROM steps WHERE layer != 'nothing'")
    assert len(played) == len(set(played)) == 5


def test_a_warm_start_copies_nothing_that_this_runs_cost_cap_forbids(search, monkeypatch):
    earlier = search("earlier", trials=5, max_depth=1)
    monkeypatch.setattr("nas_a3c.modes.grow.cost_cap", lambda _, speed: cost_cap(2e-7, speed))
    later = search("later", warm_start=earlier.folder, max_depth=1)
    assert "dense(width=8)" in dict(first_scores(later.folder))
    assert "dense(width=32)" not in dict(first_scores(later.folder))


@pytest.mark.parametrize("mend", ["export", "resume"])
def test_a_truncated_model_is_made_again_from_its_weights(search, mend):
    run = search(trials=1)
    file, weights = run.folder / "best.keras", run.best_model().get_weights()
    with pytest.raises(nas_a3c.InputError, match="the run's own model"):
        run.export(file)
    file.write_bytes(file.read_bytes()[:2000])
    np.testing.assert_equal(run.best_model().get_weights(), weights)
    if mend == "export":
        run.export(file, quiet=True)
    else:
        nas_a3c.resume(run.folder, quiet=True)
    assert read_card(file).architecture == run.trials[0].architecture
    np.testing.assert_equal(run.best_model().get_weights(), weights)


def test_a_trial_that_died_with_its_search_is_not_listed_as_running(search):
    run = search(trials=1)
    with Store.open(run.folder / "search.db", write=True) as store:
        store.start_trial(trial("dense(width=99)"))
    assert {each.status for each in run.trials} == {"done"}
    with RunFolder(run.folder).lock():
        assert {each.status for each in run.trials} == {"done", "running"}


def test_a_tilde_means_the_home_folder(in_process, tiny_space, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    amounts = {"trials": 1, "child_epochs": 0.1, "final_epochs": 0.1, "strategy": "random"}
    nas_a3c.search(out="~/x", space=tiny_space, quiet=True, **amounts)
    assert nas_a3c.load_run("~/x").export("~/m.keras", quiet=True) == tmp_path / "home" / "m.keras"
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
