"""Whole searches by edits, trained in the test's process."""

import json

import numpy as np
import pytest

import nas_a3c
from nas_a3c.cli.show import show
from nas_a3c.evaluator.jobs import Train, Trained
from nas_a3c.export.predict import predict
from nas_a3c.report.page import write_report
from nas_a3c.report.summary import summarise
from nas_a3c.space.design import Design
from tests.fixtures.signals import signals
from tests.predictions import scoring
from tests.running import first_scores, query
from tests.trainers import InProcess

SMALL = {"child_epochs": 0.2, "final_epochs": 0.2, "max_params": "3k", "quiet": True}
SMALL["episode"] = "edit"


@pytest.fixture
def judged(in_process, monkeypatch):
    """First scores come at once from a function of the design, which a test may set."""

    def use(accuracy, in_a_rematch=None):
        def answer(job):
            if not (isinstance(job, Train) and getattr(job.spec.method, "validation_images", None)):
                return None
            if job.spec.method.amount.stop < 1:
                return None
            lengths.add(steps := job.spec.method.amount.steps)
            judge = in_a_rematch if in_a_rematch and steps > min(lengths) else accuracy
            return Trained("done", predictions=scoring(judge(job.spec.network.design)))

        lengths = set()

        monkeypatch.setattr(InProcess, "before", answer)

    return use


def test_signals_go_through_search_resume_report_export_and_predict(in_process, tmp_path):
    x, y = signals()
    options = SMALL | {"child_epochs": 6, "final_epochs": 6, "strategy": "random"}
    run = nas_a3c.search((x, y), trials=1, out=tmp_path / "run", **options)
    assert run.summary()["input_shape"] == [40, 2]
    assert np.mean(np.argmax(run.best_model()(x), axis=1) == y) > 0.95
    # Played backwards, a rise is a fall.
    ((final,),) = query(run.folder, "SELECT design FROM leaderboard WHERE is_best")
    assert not Design.parse(final).augment.get("upend")

    nas_a3c.resume(run.folder, trials=1, dataset=(x, y), quiet=True)
    assert run.summary()["trials"]["trained"] == 2
    assert "your values as they are" in write_report(run.folder).read_text("utf-8")
    np.save(tmp_path / "new.npy", x[:20])
    labelled = predict(run.export(tmp_path / "m.onnx", quiet=True), tmp_path / "new.npy").labelled
    assert [int(each.label) for each in labelled] == y[:20].tolist()


def test_no_search_trains_the_default_alone_with_the_flips_that_keep_the_label(
    in_process, tmp_path
):
    rng = np.random.default_rng(0)
    labels, images = np.arange(600) % 2, rng.integers(0, 60, (600, 12, 12), np.uint8)
    images[labels == 0, :2] += 150  # a bright top, or a bright bottom
    images[labels == 1, -2:] += 150
    options = SMALL | {"child_epochs": 8, "final_epochs": 8}
    run = nas_a3c.search(
        (images, labels), strategy="none", trials=5, out=tmp_path / "run", **options
    )
    default, final = sorted(run.trials, key=lambda row: row.trial)
    assert (default.change, final.parent) == ("opening: picture", default.trial)
    assert str(Design.parse(final.design).augment) == "augment(flip=true)"


def test_the_best_opening_is_edited_and_a_gain_is_built_on(judged, tmp_path, capsys):
    def accuracy(design):
        return (
            0.4
            + 0.2 * (design.branch.view.get("along") == "columns")
            + 0.2 * (design.head.kind == "flat" and design.branch.view.kind == "sequence")
        )

    judged(accuracy)
    run = nas_a3c.search(
        strategy="random", trials=14, augment="none", out=tmp_path / "run", **SMALL
    )
    assert run.summary()["trials"]["trained"] == 14
    (final,) = query(run.folder, "SELECT trial FROM leaderboard WHERE change LIKE 'sized%'")
    show(run.folder, trial=final[0], as_json=True)
    way = json.loads(capsys.readouterr().out)["trial"]["layers"]
    assert [step["layer"] for step in way[:2]] == ["opening: sequence of columns", "head(to=flat)"]
    assert way[1]["gain"] == pytest.approx(0.2)
    edited = query(
        run.folder, "SELECT count(*) FROM leaderboard WHERE design LIKE '%columns%flat%'"
    )
    assert edited[0][0] > 3
    show(run.folder)
    assert "+20.0" in capsys.readouterr().out
    assert "head(to=flat) (+20.0 points)" in write_report(run.folder).read_text("utf-8")
    bought = summarise(run.folder).bought
    assert "80.0% against the default design's 40.0%" in bought
    assert bought.endswith("sequence of columns (+20.0), then head(to=flat) (+20.0).")


def test_where_first_scores_tell_nothing_every_opening_gets_a_rematch(judged, tmp_path):
    judged(lambda design: 0.5, lambda design: 0.9 if "columns" in str(design) else 0.6)
    options = SMALL | {"child_epochs": None, "augment": "none", "strategy": "random"}
    run = nas_a3c.search(trials=5, out=tmp_path / "run", **options)
    assert summarise(run.folder).bought.endswith("sequence of columns (+30.0).")


def test_no_rematch_is_begun_that_the_validation_split_could_not_settle(judged, tmp_path):
    judged(lambda design: 1.0 if "columns" in str(design) else 0.7, lambda design: 0.98)
    options = SMALL | {"child_epochs": None, "augment": "none", "strategy": "random"}
    run = nas_a3c.search(trials=5, out=tmp_path / "run", **options)
    assert query(run.folder, "SELECT trial FROM leaderboard WHERE purpose = 'promotion'") == [(1,)]


def test_a_rematch_that_the_searchs_time_cannot_hold_is_not_begun(judged, tmp_path, monkeypatch):
    def expected(self, spec):
        return 1e9 if spec.method.amount.steps > self._plan.child_steps else 0

    monkeypatch.setattr("nas_a3c.run.budget.Budget.expected_seconds", expected)
    judged(lambda design: 0.9 if "columns" in str(design) else 0.7)
    options = SMALL | {"child_epochs": None, "augment": "none", "strategy": "random"}
    run = nas_a3c.search(time="1h", trials=5, out=tmp_path / "run", **options)
    assert query(run.folder, "SELECT trial FROM evaluations WHERE purpose = 'promotion'") == [(1,)]
    assert "had the best first score, 90.0% against its 70.0%" in summarise(run.folder).bought


def test_a_lead_earns_a_rematch_and_only_that_unseats(judged, tmp_path):
    def along(design):
        return design.branch.view.get("along", "")

    judged(
        lambda design: {"": 0.7, "rows": 0.9, "columns": 0.85}[along(design)],
        in_a_rematch=lambda design: {"": 0.7, "rows": 0.71, "columns": 0.9}[along(design)],
    )
    options = SMALL | {"child_epochs": None, "augment": "none", "strategy": "random"}
    run = nas_a3c.search(trials=3, out=tmp_path / "run", **options)
    rematched = "SELECT change FROM leaderboard WHERE purpose = 'promotion' ORDER BY trial"
    assert [change for (change,) in query(run.folder, rematched)] == [
        f"opening: {name}" for name in ("picture", "sequence of rows", "sequence of columns")
    ]
    assert run.summary()["trials"]["trained"] == 3
    assert summarise(run.folder).bought == (
        "In rematches on validation data, 90.0% against the default design's 70.0%. "
        "What counted, in points: opening: sequence of columns (+20.0)."
    )


@pytest.mark.parametrize("limit", [{}, {"max_flops": "1G"}])
def test_a_model_averages_over_its_flips_unless_its_cost_is_limited(
    judged, tmp_path, digits, limit, monkeypatch
):
    judged(lambda design: 0.0)
    monkeypatch.setattr("nas_a3c.modes.methods.trained.MOST_PARAMS_PER_IMAGE", 3)
    options = SMALL | {"max_params": None, "augment": "flip", "final_epochs": 3, **limit}
    run = nas_a3c.search(trials=1, strategy="none", out=tmp_path / "run", **options)
    model, images = run.best_model(), np.float32(digits.validation.images)
    assert np.allclose(model(images), model(images[:, :, ::-1]), atol=1e-5) == (not limit)
    right = np.mean(np.argmax(model(images), axis=1) == digits.validation.labels)
    assert run.summary()["best"]["val_accuracy"] == pytest.approx(right)


def test_a_search_that_gains_nothing_stops_and_leaves_its_time_to_the_default(
    judged, tmp_path, monkeypatch
):
    monkeypatch.setattr("nas_a3c.modes.incumbent.patience", lambda *_: 3)
    judged(lambda design: 0.5)
    run = nas_a3c.search(
        time="1h", strategy="random", augment="none", out=tmp_path / "run", **SMALL
    )
    assert sum(row.parent == 1 and "sized" not in row.change for row in run.trials) == 3
    assert query(run.folder, "SELECT parent FROM leaderboard WHERE change LIKE 'sized%'") == [(1,)]
    assert summarise(run.folder).bought.startswith("The default design was kept")


@pytest.mark.parametrize("stop_at", [2, 6])
def test_an_interrupted_search_goes_on_and_repeats_nothing(judged, tmp_path, stop_at):
    scored = []

    def accuracy(design):
        scored.append(design)
        if len(scored) == stop_at:
            raise KeyboardInterrupt
        return 0.9 if design.branch.view.get("along") == "rows" else 0.5

    judged(accuracy)
    with pytest.raises(KeyboardInterrupt):
        nas_a3c.search(trials=7, augment="none", out=tmp_path / "run", **SMALL)
    run = nas_a3c.resume(tmp_path / "run", quiet=True)
    assert len(first_scores(run.folder)) == len(dict(first_scores(run.folder))) == 7
    assert all(
        "along=rows" in row.design for row in run.trials if row.parent and "view" not in row.change
    )


def test_a_warm_start_takes_over_the_openings(judged, tmp_path):
    judged(lambda design: 0.5)
    options = {"strategy": "random", "augment": "none", **SMALL}
    earlier = nas_a3c.search(trials=4, out=tmp_path / "a", **options)
    later = nas_a3c.search(trials=2, warm_start=earlier.folder, out=tmp_path / "b", **options)
    scores = first_scores(later.folder)
    assert (scores[:4], len(dict(scores))) == (first_scores(earlier.folder), 6)


def test_a_warm_start_from_data_of_another_shape_takes_no_scores(judged, tmp_path):
    judged(lambda design: 0.5)
    options = {"strategy": "random", "augment": "none", "trials": 1, **SMALL}
    earlier = nas_a3c.search(out=tmp_path / "a", **options)
    data = np.random.default_rng(0).integers(0, 256, (1800, 7, 7), np.uint8), np.arange(1800) % 2
    later = nas_a3c.search(data, warm_start=earlier.folder, out=tmp_path / "b", **options)
    assert len(first_scores(later.folder)) == 1


def test_a_limit_is_judged_by_the_openings_and_not_by_a_stem_that_they_do_not_use(judged, tmp_path):
    judged(lambda design: 0.5)
    data = np.random.default_rng(0).normal(size=(60, 200, 64)), np.arange(60) % 2
    run = nas_a3c.search(data, trials=1, augment="none", out=tmp_path / "run", **SMALL)
    assert run.best_model().count_params() <= 3_000


def test_an_opening_that_a_limit_leaves_without_layers_is_not_the_default(judged, tmp_path):
    judged(lambda design: 0.5)
    options = SMALL | {"max_params": "400", "strategy": "none", "augment": "none"}
    run = nas_a3c.search(trials=1, out=tmp_path / "run", **options)
    assert min(run.trials, key=lambda row: row.trial).change == "opening: sequence of rows"


@pytest.mark.parametrize("shape", [(1,), (1, 1, 3), (1, 30, 1)])
def test_inputs_of_a_single_step_are_refused(tmp_path, shape):
    data = np.random.default_rng(0).normal(size=(60, *shape)), np.arange(60) % 2
    with pytest.raises(nas_a3c.InputError, match="single row or step"):
        nas_a3c.search(data, trials=1, out=tmp_path / "run", **SMALL)


def test_more_training_that_gains_nothing_leaves_the_model_as_it_was(
    in_process, tmp_path, monkeypatch
):
    options = SMALL | {"strategy": "none", "final_epochs": 3}
    run = nas_a3c.search(trials=1, out=tmp_path / "run", **options)

    def spoil(job):
        if isinstance(job, Train):
            return Trained("done", predictions=scoring(0.01), weights=job.weights)
        return None

    monkeypatch.setattr(InProcess, "before", spoil)
    nas_a3c.resume(run.folder, trials=1, quiet=True)
    assert query(run.folder, "SELECT count(*) FROM final_models") == [(1,)]
    assert run.summary()["warnings"] == []


def test_a_child_that_misses_a_measured_limit_is_not_delivered(judged, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "nas_a3c.run.session.holds_when_measured", lambda *given: given[-1].cost.params < 1_500
    )
    judged(lambda design: 1.0)
    run = nas_a3c.search(trials=1, augment="none", out=tmp_path / "run", **SMALL)
    assert run.best_model().count_params() < 1_500
