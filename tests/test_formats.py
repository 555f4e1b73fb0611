"""Run folders of every released format still open, resume and export."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import nas_a3c
from nas_a3c.export.card import read_card
from tests.running import first_scores

FIXTURES = sorted((Path(__file__).parent / "fixtures").glob("run-*"))


def test_there_is_a_fixture_of_the_current_format():
    from nas_a3c.store.schema import REVISION

    assert FIXTURES[-1].name == f"run-{REVISION}"


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_an_old_run_opens_exports_and_resumes(fixture, tmp_path, digits, request):
    run = nas_a3c.load_run(shutil.copytree(fixture, tmp_path / "run"))
    best, before = run.summary()["best"], first_scores(run.folder)
    assert best["architecture"] in run.report().read_text("utf-8").replace("&gt;", ">")
    assert read_card(run.folder / "best.keras").classes == digits.classes
    predicted = np.argmax(run.best_model()(digits.test.images.astype(np.float32)), axis=1)
    assert np.mean(predicted == digits.test.labels) == best["test_accuracy"]
    for trial in (best["trial"], run.trials[-1].trial):
        exported = run.export(tmp_path / f"{trial}.keras", trial=trial, quiet=True)
        assert read_card(exported).input_shape == (8, 8, 1)

    request.getfixturevalue("in_process")
    nas_a3c.resume(run.folder, trials=2, quiet=True)
    after = first_scores(run.folder)
    assert after[: len(before)] == before
    assert len(dict(after)) == len(after) == len(before) + 2
    assert run.summary()["best"]["val_accuracy"] >= best["val_accuracy"]
