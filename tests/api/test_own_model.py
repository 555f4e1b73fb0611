"""Searching from a user's own model, and exporting one. Children really train, on the digits."""

import shutil

import numpy as np
import pytest

import nas_a3c
from nas_a3c import InputError
from nas_a3c.api.exporting_files import export_file
from nas_a3c.display import Display
from nas_a3c.export.card import read_card
from nas_a3c.export.formats import save_keras
from nas_a3c.export.runtimes import open_model
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard
from nas_a3c.modes.users_model import SEEN_TEST, SEEN_VALIDATION
from nas_a3c.store import RunFolder, Store

layers = keras.layers
BRIEF = {"trials": 3, "final_epochs": 1, "augment": "none", "quiet": True}


@pytest.fixture(scope="module")
def mine(digits, tmp_path_factory):
    """An ordinary model of pixels from 0 to 1, with no channel axis. It is saved as it was fit."""
    keras.utils.set_random_seed(0)
    stack = [layers.Reshape((8, 8, 1)), layers.Conv2D(16, 3, activation="relu"), layers.Flatten()]
    stack += [layers.Dense(32, "relu"), layers.Dropout(0.1), layers.Dense(10, "softmax")]
    model = keras.Sequential([keras.Input((8, 8)), *stack])
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    model.fit(digits.train.images[..., 0] / 255, digits.train.labels, 64, epochs=4, verbose=0)
    model.save(path := tmp_path_factory.mktemp("mine") / "mine.keras")
    return model, path


def info(run):
    with Store.open(RunFolder(run.folder).database) as store:
        return store.info


def test_a_run_under_limits_outlives_the_users_file_and_can_be_a_parent_in_turn(
    mine, digits, in_process, tmp_path, capsys
):
    file, limit = shutil.copy(mine[1], tmp_path), {"max_params": 6_000}
    run = nas_a3c.search(pretrained=file, out=tmp_path / "run", **BRIEF | limit | {"quiet": False})
    assert "pixels from 0 to 1." in capsys.readouterr().err
    best, model = run.summary()["best"], run.best_model()
    assert best["architecture"].startswith("model(scale=unit) | augment")
    assert model.count_params() <= 6_000
    answers = np.argmax(model(np.float32(digits.test.images)), axis=1)
    assert np.mean(answers == digits.test.labels) > 0.85
    assert SEEN_TEST in info(run).caveats
    assert SEEN_VALIDATION in info(run).warnings
    assert (tmp_path / "mine.keras").read_bytes() == mine[1].read_bytes()

    (tmp_path / "mine.keras").unlink()
    shutil.rmtree(run.folder / "weights")
    nas_a3c.resume(run.folder, trials=1, quiet=True)
    untuned = next(each for each in run.trials if each.params <= 6_000 and each.rung < 2)
    assert run.export(tmp_path / "child.keras", trial=untuned.trial, quiet=True).exists()

    again = nas_a3c.train(run, "digits", out=tmp_path / "again", final_epochs=1, quiet=True)
    assert again.summary()["best"]["params"] == run.summary()["best"]["params"]
    smaller = nas_a3c.search(pretrained=run, out=tmp_path / "smaller", max_params=3_000, **BRIEF)
    assert smaller.summary()["best"]["architecture"].startswith("model(scale=raw)")
    assert SEEN_TEST not in info(smaller).caveats

    (run.folder / "parent.keras").unlink()
    with pytest.raises(InputError, match=r"parent\.keras is missing"):
        nas_a3c.resume(run.folder, trials=1, quiet=True)


def test_with_no_limit_the_model_is_kept_and_smaller_ones_are_offered(
    mine, digits, in_process, tmp_path
):
    run = nas_a3c.search(pretrained=mine[0], out=tmp_path / "run", **BRIEF | {"trials": 6})
    pixels = np.float32(digits.test.images)
    np.testing.assert_allclose(run.best_model()(pixels), mine[0](pixels[..., 0] / 255), atol=1e-4)
    assert info(run).plan["offered"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_params": 50}, "narrowest child needs"),
        ({"image_size": 16}, "takes pictures of 8x8"),
        ({"episode": "edit"}, "leave out --episode"),
        ({"strategy": "none"}, "carves a model to a limit"),
    ],
)
def test_options_that_cannot_work_are_refused_before_there_is_a_run(
    mine, tmp_path, options, message, in_process
):
    with pytest.raises(InputError, match=message):
        nas_a3c.search(pretrained=mine[1], out=tmp_path / "run", **BRIEF | options)
    assert not (tmp_path / "run").exists()


def test_solved_branches_are_refused(mine, digits, tmp_path, in_process):
    card = ModelCard.of(digits.classes, digits.inputs, "raw > every_step | solved | augment")
    save_keras(mine[0], card, tmp_path / "best.keras")
    with pytest.raises(InputError, match="solved branches, which cannot be carved"):
        nas_a3c.search(pretrained=tmp_path / "best.keras", out=tmp_path / "run", **BRIEF)


def test_a_design_of_a_model_needs_that_model(tmp_path):
    with pytest.raises(InputError, match=r"must name the \.keras file"):
        nas_a3c.train("model | augment | carved(widths=8-8)", "digits", out=tmp_path / "run")


def test_a_file_exports_to_take_raw_pixels_and_again_after_fine_tuning(mine, digits, tmp_path):
    def export(path, name, card=None):
        reading = {"dataset": "digits"}
        lines = export_file(path, tmp_path / name, Display(quiet=True), card, reading, None, None)
        assert "inputs that it may have learned from" in lines[1]
        return tmp_path / name

    ours, pixels = export(mine[1], "ours.keras"), digits.test.images
    expected = mine[0](pixels[..., 0] / 255)
    np.testing.assert_allclose(open_model(ours).classify(pixels), expected, atol=1e-4)

    tuned = keras.saving.load_model(ours)
    tuned.set_weights([1.1 * each for each in tuned.get_weights()])
    tuned.save(tmp_path / "tuned.keras")
    header = export(tmp_path / "tuned.keras", "tuned.h", card=ours)
    assert "tuned_prepare" in header.read_text()
    again = export(tmp_path / "tuned.keras", "again.keras", card=ours)
    assert read_card(again).classes == digits.classes
    np.testing.assert_allclose(open_model(again).classify(pixels), tuned(pixels), atol=1e-5)
    with pytest.raises(InputError, match="is the model itself"):
        export(ours, "ours.keras")
