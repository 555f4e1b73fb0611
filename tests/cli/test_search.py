"""The command itself, in processes of its own."""

import json
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import psutil
import pytest
from PIL import Image

from tests.cluster import Cluster
from tests.running import COMMAND, command, first_scores, query, wait_for

TINY = ["--max-depth", "2", "--child-epochs", "1", "--final-epochs", "1"]


def test_a_search_prints_one_object_and_no_noise(real_search):
    folder, done = real_search
    result = json.loads(done.stdout)
    assert result["images"] == {"train": 1257, "validation": 270, "test": 270, "skipped": 0}
    assert (result["trials"]["trained"], result["input_shape"]) == (4, [8, 8, 1])
    assert result["best"]["test_accuracy"] > 0.85
    assert result["best"]["params"] <= 30_000
    own = ("Data", "Classes", "Split", "Run folder", "Training", "Starting", "Searching", "Finals")
    own += ("The controller", "New best")
    assert [line for line in done.stderr.splitlines() if not line.startswith(own)] == []
    assert {"search.db", "best.keras", "report.html", "search.log", "tensorboard"} <= {
        path.name for path in folder.iterdir()
    }
    assert not list(folder.glob("search.db-*"))


def test_the_model_gives_the_reported_accuracy_with_keras_alone(real_search, digits):
    folder, done = real_search
    script = f"""
import sys
sys.modules["nas_a3c"] = None
import keras, numpy
model = keras.saving.load_model({str(folder / "best.keras")!r})
pixels = numpy.load({str(digits.folder / "test-images.npy")!r})
print(model.predict(pixels, verbose=0).argmax(axis=1).tolist())
"""
    predicted = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert (
        np.mean(predicted == digits.test.labels) == json.loads(done.stdout)["best"]["test_accuracy"]
    )


def test_a_moved_run_exports_a_trial_that_labels_files(finished_run, digits, tmp_path):
    output, (worst, *_) = (
        tmp_path / "trial.onnx",
        query(finished_run, "SELECT max(id) FROM trials")[0],
    )
    done = command("export", finished_run, "--output", output, "--trial", worst, "--train", "6s")
    assert f"Trial {worst} has now been trained on" in done.stdout, done.stderr
    for number in range(20):
        Image.fromarray(digits.test.images[number, ..., 0]).save(tmp_path / f"{number:02}.png")
    labels = json.loads(
        command("predict", output, *sorted(tmp_path.glob("*.png")), "--json").stdout
    )
    assert np.mean([int(row["label"]) for row in labels] == digits.test.labels[:20]) > 0.7


@pytest.mark.parametrize("arguments", [["--help"], ["search", "--help"], ["show"], ["report"]])
def test_light_commands_do_not_import_tensorflow(arguments, finished_run):
    folder = [] if "--help" in arguments else [finished_run]
    imports = [sys.executable, "-X", "importtime", "-m", "nas_a3c", *arguments, *folder]
    imported = subprocess.run(imports, capture_output=True, text=True, check=True).stderr
    assert "nas_a3c.cli" in imported
    assert "tensorflow" not in imported
    assert "keras" not in imported


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--time", "3s"], "the minimum is 60s"),
        (["--tme", "3m"], "--tme"),
        (["--dataset", "no/such/folder"], "no/such/folder"),
        (["--max-params", "10"], "with no layers added, is 138"),
        (["--max-params", "10", "--episode", "grow"], "with no layers added, is 210"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(arguments, message, tmp_path):
    done = command("search", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def start(*arguments):
    return subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, text=True)


def wait_for_scores(search, folder, count):
    def reached():
        assert search.poll() is None, search.stderr.read()
        return (folder / "search.db").exists() and len(first_scores(folder)) >= count

    wait_for(reached)


def have_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGTERM")
def test_a_search_survives_kills_of_its_trainer_and_of_itself(tiny_space, tmp_path):
    folder = tmp_path / "run"
    options = ["--out", folder, "--resume", "--space", tiny_space, "--workers", "1", *TINY]
    search = start("search", *options, "--trials", "14")
    wait_for_scores(search, folder, 2)
    coordinator = psutil.Process(search.pid)
    assert coordinator.net_connections() == []
    coordinator.children()[0].kill()
    wait_for_scores(search, folder, 5)
    trainers = coordinator.children()
    search.kill()
    search.communicate()
    wait_for(lambda: have_ended(trainers), 60)
    before = first_scores(folder)

    search = start("search", *options, "--trials", "14")
    wait_for_scores(search, folder, len(before) + 1)
    search.send_signal(signal.SIGTERM)
    assert f"nas-a3c resume {folder}" in search.communicate()[1]
    assert search.returncode == 130

    assert command("resume", folder, "--workers", "1").returncode == 0
    after = first_scores(folder)
    assert after[: len(before)] == before
    assert len(after) == len(dict(after)) == 15
    assert query(folder, "SELECT DISTINCT status FROM leaderboard") == [("done",)]
    assert query(folder, "PRAGMA integrity_check") == [("ok",)]
    assert (folder / "best.keras").exists()


def test_a_search_on_two_dask_workers_outlives_one_of_them(tiny_space, tmp_path):
    folder = tmp_path / "run"
    with closing(Cluster(tmp_path, workers=2)) as cluster:
        options = ["--out", folder, "--space", tiny_space, "--scheduler", cluster.file, *TINY]
        search = start("search", *options, "--trials", "8")
        wait_for_scores(search, folder, 3)
        cluster.workers[0].kill()
        errors = search.communicate()[1]
    assert search.returncode == 0, errors
    assert "2 at a time" in errors
    assert len(dict(first_scores(folder))) == 9
    assert (folder / "best.keras").exists()


def test_dask_workers_train_a_parent_and_carve_it(tmp_path):
    with closing(Cluster(tmp_path, workers=2)) as cluster:
        options = ["--out", tmp_path / "run", "--scheduler", cluster.file, "--max-params", "3k"]
        amounts = ["--trials", "14", "--child-epochs", "0.5", "--final-epochs", "6"]
        done = command("search", *options, *amounts, "--augment", "none", "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert ("carved" in result["best"]["architecture"], result["episodes"] > 0) == (True, True)
    assert result["best"]["test_accuracy"] > 0.8
