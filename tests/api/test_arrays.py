"""Real, tiny searches on data that is handed over in Python."""

import pickle
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nas_a3c
from nas_a3c import datasets
from nas_a3c.sklearn import NasClassifier, NasRegressor

QUICK = {"trials": 1, "max_flops": 20_000}
RNG = np.random.default_rng(0)
LEVELS = np.arange(120) % 2
X = np.sin((0.5 + LEVELS[:, None]) * np.arange(24)) + 0.2 * RNG.normal(size=(120, 24))
Y = np.array(["<b>low", "high"])[LEVELS]
IDS = np.arange(120) // 6


@pytest.fixture
def loaded(monkeypatch, in_process):
    """The data sets that searches have loaded."""
    found, load = [], datasets.load

    def record(*arguments, **keywords):
        found.append(load(*arguments, **keywords))
        return found[-1]

    monkeypatch.setattr(datasets, "load", record)
    return found


def test_a_run_keeps_the_users_splits_and_needs_the_same_groups_to_go_on(tmp_path, in_process):
    x, y = pd.DataFrame(X).add_prefix("t"), pd.Series(Y)
    data = {"dataset": (x[:72], y[:72]), "group": IDS[:72], "quiet": True}
    data |= {"validation": (x[72:102], y[72:102]), "test": (x[102:], y[102:])}
    run = nas_a3c.search(out=tmp_path / "run", resume=True, **QUICK, **data)
    assert run.summary()["images"] == {"train": 72, "validation": 30, "test": 18, "skipped": 0}
    assert run.predict(x[102:]).labels == list(y[102:])
    assert nas_a3c.evaluate(run, (x + 0.01, y), group=IDS)["count"] == 120
    for use in (run.predict, lambda frame: nas_a3c.evaluate(run, (frame, y))):
        with pytest.raises(nas_a3c.InputError, match=r"are t23, t22.*learned from t0, t1"):
            use(x.iloc[:, ::-1])

    shown = run._repr_html_()
    assert "100.0% accuracy" in shown
    assert "&lt;b&gt;low" in shown

    with pytest.raises(nas_a3c.InputError, match="group=ids"):
        nas_a3c.resume(run.folder, trials=1, **data | {"group": None})
    with pytest.raises(nas_a3c.InputError, match="groups differ"):
        nas_a3c.resume(run.folder, trials=1, **data | {"group": IDS[:72] // 2})
    nas_a3c.resume(run.folder, trials=1, **data)
    assert nas_a3c.search(out=run.folder, resume=True, **data).summary()["trials"]["trained"] == 2
    # Some stored fingerprints have no part for the groups.
    with closing(sqlite3.connect(run.folder / "search.db")) as database, database:
        database.execute("UPDATE run SET fingerprint = substr(fingerprint, 1, 32)")
    assert nas_a3c.resume(run.folder, trials=1, **data).summary()["best"]["test_accuracy"] == 1

    again = nas_a3c.train(run, out=tmp_path / "again", **data)
    assert again.summary()["images"] == run.summary()["images"]


def test_the_classifier_is_cross_validated_by_group_in_a_pipeline(tmp_path, monkeypatch, loaded):
    monkeypatch.chdir(tmp_path)
    pipeline = make_pipeline(StandardScaler(), NasClassifier(**QUICK))
    inner = {"nasclassifier__groups": IDS}
    scores = cross_val_score(
        pipeline, X, Y, groups=IDS, cv=GroupKFold(2), params=inner, scoring="roc_auc"
    )
    assert scores.min() > 0.95
    assert [dataset.groups for dataset in loaded] == [10, 10]
    assert not list(tmp_path.iterdir())


def test_a_pickled_classifier_answers_with_the_users_own_labels(in_process):
    y = np.array([10, -3])[LEVELS]
    fitted = NasClassifier(positive=10, min_recall=0.5, **QUICK).fit(X[..., None], y)
    assert fitted.summary_["best"]["threshold"]["positive"] == "1"
    probabilities = fitted.predict_proba(X[..., None])
    assert (fitted.classes_[probabilities.argmax(axis=1)] == y).all()
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict_proba(X[..., None]), probabilities)
    assert set(copy.predict(X[..., None])) == {10, -3}


def test_the_regressor_learns_whole_numbers_as_amounts_and_checks_its_columns(in_process):
    y = np.arange(120) % 5
    x = pd.DataFrame(X + y[:, None]).add_prefix("t")
    fitted = NasRegressor(**QUICK).fit(x, y)
    assert fitted.summary_["task"] == "regression"
    assert fitted.score(x, y) > 0.9
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(x.iloc[:, ::-1])


def test_an_estimators_parameters_are_the_settings():
    copy = clone(NasClassifier(time="2m")).set_params(max_params="50k")
    assert repr(copy) == "NasClassifier(max_params='50k', time='2m')"
    with pytest.raises(NotFittedError):
        copy.predict(X)
    with pytest.raises(TypeError, match="no setting 'tiem'"):
        NasRegressor(tiem="2m")


def test_dir_lists_the_public_names():
    assert dir(nas_a3c) == sorted([*nas_a3c.__all__, "optuna", "sklearn"])
    assert nas_a3c.sklearn.NasRegressor is NasRegressor


def test_the_manual_takes_an_odd_file_through_pandas(tmp_path, monkeypatch, loaded):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text("utf-8")
    (example,) = (each for each in re.findall(r"(?s)```python\n(.*?)```", page) if "read_" in each)
    assert len(example.splitlines()) < 10
    lines = ["GaitLogger 2.1", "exported 03.05.2024", "person|trial|surface|ms|ax|ay"]
    for trial, (wave, label, person) in enumerate(zip(X, Y, IDS, strict=True)):
        lines += [
            f"P{person}|{trial % 6}|{label}|{10 * n}|{value:.3f}|{value / 2:.3f}".replace(".", ",")
            for n, value in enumerate(wave)
        ]
    (tmp_path / "walks.out").write_text("\n".join(lines))
    monkeypatch.chdir(tmp_path)
    search = nas_a3c.search
    monkeypatch.setattr(nas_a3c, "search", lambda *data, **given: search(*data, **given | QUICK))
    exec(example, names := {})
    summary = names["run"].summary()
    assert (summary["input_shape"], summary["best"]["test_accuracy"]) == ([24, 2], 1)
    assert loaded[0].groups == 20
