import io
import json
from dataclasses import replace

import pytest
from rich.console import Console

from nas_a3c.records import Threshold
from nas_a3c.report.summary import summarise
from nas_a3c.report.terminal import print_result
from nas_a3c.text import command
from tests.store.runs import add, create, final_model


def closing_message(folder):
    console = Console(file=io.StringIO(), width=40)
    print_result(summarise(folder), console)
    return console.file.getvalue()


def test_the_json_has_the_promised_keys(tmp_path):
    with create(tmp_path, skipped=(("x.png", "truncated"),)) as store:
        add(store, "empty", 0.3)
        store.add_final_model(final_model(add(store, "pool", 0.7, val_accuracy=0.75).key))
    printed = json.loads(json.dumps(summarise(tmp_path).to_json(), allow_nan=False))
    assert printed == summarise(tmp_path).to_json()
    assert (printed["run"], printed["seconds"], printed["device"]) == (str(tmp_path), 0.0, "cpu")
    assert (printed["classes"], printed["input_shape"]) == (["cat", "dog", "newt"], [32, 32, 3])
    assert printed["images"] == {"train": 800, "validation": 200, "test": 100, "skipped": 1}
    assert printed["trials"] == {"trained": 1, "cached": 0, "failed": 0}
    best = {"trial": 2, "architecture": "pool", "val_accuracy": 0.75, "test_accuracy": 0.9}
    assert (best | {"params": 1000, "flops": 50_000}).items() <= printed["best"].items()
    assert printed["best"]["test_balanced_accuracy"] == pytest.approx((0.75 + 1 + 1) / 3)


def test_a_validation_score_says_how_it_differs_from_the_test_score(tmp_path):
    threshold = Threshold("cat", 0.1, 20, 19, (0.75, 1.0), 180, 90)
    with create(tmp_path, plan={"saw_validation": ["pool@0"]}) as store:
        store.add_final_model(
            replace(final_model(add(store, "pool", 0.8).key), threshold=threshold)
        )
    message = closing_message(tmp_path)
    assert "80.0% accuracy (cross-validated, without the threshold)" in message
    assert "The test figures follow this threshold." in message


@pytest.mark.parametrize(("cats", "is_shown"), [(40, True), (0, False)])
def test_no_gain_is_claimed_for_a_model_that_only_guesses_on_the_test_split(
    tmp_path, cats, is_shown
):
    with create(tmp_path, plan={"default": "empty"}) as store:
        add(store, "empty", 0.3)
        model = final_model(add(store, "pool", 0.7).key)
        confusion = {(0, 0): cats, (0, 1): 40 - cats, (1, 1): 30, (2, 1): 30}
        store.add_final_model(replace(model, confusion=confusion))
    assert ("70.0% against the default design's 30.0%" in closing_message(tmp_path)) == is_shown


def test_a_run_with_no_score_has_no_best_and_says_how_to_go_on(tmp_path):
    create(tmp_path).close()
    assert summarise(tmp_path).to_json()["best"] is None
    assert command("resume", tmp_path) in closing_message(tmp_path)


def test_the_closing_message_can_be_copied_from_a_narrow_terminal(run):
    message = closing_message(run)
    assert summarise(run).best.architecture in message
    assert "90.0% accuracy (95% interval 82.6% to 94.5%)" in message
    assert str(run / "report.html") in message
    assert command("predict", run / "best.keras") in message
