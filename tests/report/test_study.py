import optuna
import pytest

from nas_a3c.errors import InputError
from nas_a3c.report.study import write_study
from tests.store.runs import add, create, trial

CONV = "conv(bias=true, width=32)"


def test_optuna_loads_the_first_scores_layers_and_failures(tmp_path):
    with create(tmp_path / "pets") as store:
        add(store, "empty", 0.3)
        add(store, CONV, 0.5)
        add(store, CONV, 0.9, rung=1)
        add(store, f"{CONV} > dropout(rate=0.2)", None, status="failed")
        store.start_trial(trial("pool"))
    output = write_study(tmp_path / "pets", tmp_path / "study.db")
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{output.as_posix()}")
    assert study.study_name == "pets"
    outcomes = [(done.state.name, done.value) for done in study.trials]
    assert outcomes == [("COMPLETE", 0.3), ("COMPLETE", 0.5), ("FAIL", None)]
    layers = {"layer1": "conv", "layer1.conv.bias": True, "layer1.conv.width": 32}
    assert study.best_params == layers | {"layer2": "nothing"}
    assert study.best_trial.user_attrs["score"] == 0.9
    assert study.best_trial.duration.total_seconds() == pytest.approx(1.875)


def test_a_study_replaces_a_file_only_by_force(run, tmp_path):
    (own := tmp_path / "own.db").write_text("notes")
    with pytest.raises(InputError, match="--force"):
        write_study(run, own)
    assert write_study(run, own, force=True).read_bytes().startswith(b"SQLite")


def test_a_study_never_replaces_a_runs_database(run):
    before = (run / "search.db").read_bytes()
    with pytest.raises(InputError, match="already exists"):
        write_study(run, run / "search.db", force=True)
    assert (run / "search.db").read_bytes() == before
