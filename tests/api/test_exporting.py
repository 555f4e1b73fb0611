"""What `export` refuses in order to protect files and accuracy."""

import shutil

import pytest

import nas_a3c
from nas_a3c.api import exporting
from nas_a3c.export.card import read_card
from nas_a3c.store import RunFolder


@pytest.mark.parametrize(
    "name", ["other/best.keras", "other/study.db", "link/m.keras", "moved/weights/m.keras"]
)
def test_nothing_is_written_among_a_runs_files(finished_run, tmp_path, name):
    (tmp_path / "link").symlink_to(shutil.copytree(finished_run, tmp_path / "other"))
    before = (tmp_path / "other" / "best.keras").stat().st_ino
    with pytest.raises(nas_a3c.InputError, match=r"belongs to the run.*--force"):
        nas_a3c.load_run(finished_run).export(tmp_path / name)
    assert (tmp_path / "other" / "best.keras").stat().st_ino == before


def test_force_writes_into_another_run_but_never_over_its_database(finished_run, tmp_path):
    run, other = nas_a3c.load_run(finished_run), shutil.copytree(finished_run, tmp_path / "other")
    assert read_card(run.export(other / "m.keras", force=True, quiet=True))
    with pytest.raises(nas_a3c.InputError, match="is no study"):
        run.export(other / "search.db", force=True)


def test_training_on_that_ruins_a_trial_is_refused(finished_run, monkeypatch):
    run = nas_a3c.load_run(finished_run)
    (model := run.best_model()).set_weights([0 * each for each in model.get_weights()])
    choice = exporting.choose(RunFolder(finished_run), None)
    monkeypatch.setattr(exporting, "_trained_on", lambda *_: (choice, 0))
    monkeypatch.setattr(exporting.ChosenTrial, "model", lambda self: model)
    with pytest.raises(nas_a3c.InputError, match="that of the trial before --train"):
        run.export(output := finished_run / "m.keras", train="1s")
    assert not output.exists()
    assert run.export(output, train="1s", force=True, quiet=True).exists()
