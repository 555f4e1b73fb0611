from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from nas_a3c import InputError, datasets, evaluate
from nas_a3c.cli.evaluate import print_assessment
from nas_a3c.datasets.listing import hash_each
from nas_a3c.inference import robustness
from nas_a3c.inference.assessment import assess
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import Model
from nas_a3c.inputs import InputSpec
from nas_a3c.records import Robustness
from nas_a3c.report.page import write_report
from tests.store.runs import add, create, final_model

CARD = ModelCard.of("01", InputSpec((16, 16, 3)), "")
LABELS = np.arange(60) % 2


def photos():
    """Grey squares of 48 pixels. Class 1 has a bright half, and stripes that resizing hides."""
    found = np.full((60, 48, 48, 3), 100, np.uint8)
    found[LABELS == 1, :24] = 200
    found[LABELS == 1, 30:, 1::3] = 70
    found[:, 0, 0, 0] = np.arange(60) * 4  # so that no two are copies
    return found


SIGNS = {
    "dim": lambda x: x[:, 3, 8, 1] > 150,
    "warm": lambda x: x[:, 3, 8, 0] < 1.3 * x[:, 3, 8, 2],
    "noisy": lambda x: x[:, 3, 6:].std(axis=1).max(axis=1) < 1,
    "blurred": lambda x: (x[:, 7] / x[:, 8]).mean(axis=(1, 2)) > 1.5,
    "nearest": lambda x: abs((x[:, 13, :, 1] / x[:, 3, :, 1]).mean(axis=1) - 0.45) < 0.05,
}
"""Ways of telling class 1, each of which one change spoils."""


def model_of(name):
    def classifier(batch):
        is_bright = batch[:, 3, :, 1].mean(axis=1) > 1.5 * batch[:, 13, :, 1].mean(axis=1)
        return np.eye(2)[(is_bright & SIGNS[name](batch)).astype(int)]

    return Model(CARD, lambda: classifier)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for number, (photo, label) in enumerate(zip(photos(), LABELS, strict=True)):
        (root / str(label)).mkdir(exist_ok=True)
        Image.fromarray(photo).save(root / str(label) / f"{number}.png")
    (root / "0" / "broken.png").write_bytes(b"no picture")
    return root


def assessed(model, source, trained=None):
    listing = datasets.listing_of(source, datasets.DataSettings(), "01", model.card.inputs)
    return assess(model, listing, trained, lambda *_: None, robustness=True)


@pytest.mark.parametrize("name", SIGNS)
@pytest.mark.parametrize("as_files", [True, False])
def test_each_change_hurts_the_model_that_depends_on_it_alone(name, as_files, folder):
    result = assessed(model_of(name), folder if as_files else (photos(), LABELS))
    found = result.to_json()
    assert (found["accuracy"], found["robustness_figure"]) == (1, "accuracy")
    assert found["robustness"] == dict.fromkeys(SIGNS, 1) | {name: 0.5}
    assert result.robustness.harmful == (name,)


def test_the_terminal_advises_only_where_a_change_hurts(folder, capsys):
    print_assessment(assessed(model_of("warm"), folder))
    printed = capsys.readouterr().out
    assert "50.0%  Warm light. Fix the white balance" in printed and "focus" not in printed


def test_training_inputs_are_left_out():
    small = photos()[:, ::3, ::3]
    assert assessed(model_of("dim"), (small, LABELS), hash_each(small[:20])).robustness.count == 40


def test_a_number_from_grey_pictures_is_scored_by_its_error():
    card = ModelCard.of(["level"], InputSpec((8, 8, 1)), "", "regression")
    model = Model(card, lambda: lambda batch: batch.mean(axis=(1, 2)))
    levels = np.arange(50, 200, 5.0)
    source = np.uint8(levels[:, None, None] * np.ones((8, 8))), levels
    listing = datasets.listing_of(source, datasets.DataSettings(task="regression"), [], card.inputs)
    found = assess(model, listing, None, lambda *_: None, robustness=True).robustness
    assert (found.figure, found.clean, found.scores["warm"]) == ("rmse", 0, 0)
    assert found.scores["dim"] == pytest.approx(0.4 * np.sqrt(np.mean(levels**2)))
    assert found.harmful == ("dim",)


def test_a_run_measures_its_test_photos_only_if_there_is_time(folder, digits):
    dataset = datasets.load(folder, datasets.DataSettings(), default_side=lambda _: 16)

    def measured(dataset, latency_ms):
        clean = dataset.test.labels
        return robustness.of_test_photos(model_of("nearest"), dataset, clean, True, latency_ms, 600)

    found = measured(dataset, 1)
    assert (found.count, found.figure) == (len(dataset.test), "balanced_accuracy")
    assert found.scores == dict.fromkeys(SIGNS, 1) | {"nearest": 0.5}
    assert (measured(dataset, 1e6), measured(digits, 1)) == (Robustness(), None)


@pytest.mark.parametrize(
    ("found", "shown", "hidden"),
    [
        (
            Robustness(96, "accuracy", True, 0.9, {"dim": 0.5, "blurred": 0.89}, ("dim",)),
            ["96 test photos", "50.0%", "Fix the light", "89.0%"],
            "Fix the focus",
        ),
        (Robustness(), ["too little time", "--robustness"], "As they are"),
        (None, [], "robustness"),
    ],
)
def test_the_report_says_what_to_do_where_a_change_hurts(tmp_path, found, shown, hidden):
    with create(tmp_path) as store:
        model = replace(final_model(add(store, "pool", 0.625).key), robustness=found)
        store.add_final_model(model)
        assert store.final_model().robustness == found
    page = write_report(tmp_path).read_text("utf-8")
    assert all(each in page for each in shown) and hidden not in page


def test_a_model_of_signals_is_refused(tmp_path, monkeypatch):
    card = ModelCard.of("01", InputSpec((20,), "float32", "none"), "")
    monkeypatch.setattr("nas_a3c.api.evaluating.open_model", lambda *_: Model(card, list))
    with pytest.raises(InputError, match="--robustness is for models of pictures"):
        evaluate(tmp_path / "m.onnx", tmp_path, robustness=True)
