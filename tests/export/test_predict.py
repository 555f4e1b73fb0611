import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from nas_a3c.cli.predict import predict as predict_command
from nas_a3c.errors import InputError
from nas_a3c.export import runtimes
from nas_a3c.export.card import append_card
from nas_a3c.export.predict import predict
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.model import keras_classifier
from nas_a3c.inputs import InputSpec
from nas_a3c.layers.ends import Whitening
from tests.export.models import AWKWARD_CLASSES, card_for, export, network, random_images

SHAPE = (8, 12, 3)
SUFFIXES = (".keras", ".onnx", ".tflite")


@pytest.fixture(scope="module")
def model():
    return network(SHAPE, [Whitening(2)])[0]


@pytest.fixture(scope="module")
def files(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {suffix: export(model, folder / f"model{suffix}").path for suffix in SUFFIXES}


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "deeper").mkdir()
    for number, pixels in enumerate(random_images(SHAPE, 5)):
        Image.fromarray(pixels).save(tmp_path / "deeper" / f"{number}.png")
    (tmp_path / "notes.txt").write_text("not an image")
    return tmp_path


@pytest.fixture
def spy(tmp_path, monkeypatch):
    """Makes a model file for any inputs, and a list of what that model is then given."""

    def make(inputs, classes="ab"):
        given = []

        def classify(classifier, batch):
            given.extend(batch)
            return np.tile([0.4, 0.6], (len(batch), 1))

        monkeypatch.setattr("nas_a3c.export.runtimes._load", lambda *_: None)
        monkeypatch.setattr("nas_a3c.inference.model.classify", classify)
        append_card(ModelCard.of(classes, inputs, ""), tmp_path / "spy.keras")
        return tmp_path / "spy.keras", given

    return make


def run_command(*arguments):
    app = typer.Typer()
    app.command()(predict_command)
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_folder_gets_the_models_own_answers_across_batches(
    model, files, photos, suffix, monkeypatch
):
    monkeypatch.setattr("nas_a3c.inference.labelling.block_size", lambda shape: 2)
    labelled = predict(files[suffix], photos).labelled
    expected = np.asarray(model(random_images(SHAPE, 5).astype("float32")))
    assert [each.file.name for each in labelled] == [f"{number}.png" for number in range(5)]
    assert [each.label for each in labelled] == [AWKWARD_CLASSES[i] for i in expected.argmax(1)]
    found = [[each.probabilities[name] for name in AWKWARD_CLASSES] for each in labelled]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_photo_of_another_size_and_mode_is_converted(model, files, tmp_path):
    Image.new("L", (90, 200), 77).save(tmp_path / "grey.png")
    (only,) = predict(files[".onnx"], [tmp_path / "grey.png"]).labelled
    expected = model(np.full((1, *SHAPE), 77, "float32"))[0]
    np.testing.assert_allclose(list(only.probabilities.values()), expected, atol=1e-5)


def test_a_deep_photo_is_scaled_by_the_cards_range_and_not_by_its_own(spy, tmp_path):
    model, given = spy(InputSpec((8, 8, 1), pixel_range=(1000, 2020)))
    for name, value in (("a", 900), ("b", 1400), ("c", 60_000)):
        Image.fromarray(np.full((8, 8), value, np.uint16)).save(tmp_path / f"{name}.png")
    predict(model, tmp_path)
    assert [np.unique(image).tolist() for image in given] == [[0], [100], [255]]


SEQUENCES = InputSpec((2, 20), "float32", "none", channels_first=True)


def test_a_model_of_values_is_given_each_row_as_it_is(spy, tmp_path):
    model, given = spy(SEQUENCES)
    x = np.random.default_rng(0).normal(0, 500, (4, 2, 20))
    x[1, 0, 0] = np.nan
    np.savez(tmp_path / "a.npz", x=x[:3], y=[0, 1, 0])
    np.save(tmp_path / "b.npy", x[3])
    np.savez(tmp_path / "c.npz", x_train=x[:1], x_test=x[2:3])
    result = predict(model, tmp_path)
    names = ["a.npz[0]", "a.npz[2]", "b.npy[0]", "c.npz[x_test][0]", "c.npz[x_train][0]"]
    assert [each.file.name for each in result.labelled] == names
    np.testing.assert_array_equal(given, x[[0, 2, 3, 2, 0]].astype(np.float32))
    assert [each.path.name for each in result.skipped] == ["a.npz[1]"]


def test_a_model_of_values_names_a_wrong_shape_and_refuses_images(spy, photos):
    np.save(photos / "a.npy", np.zeros((3, 20, 2)))
    image, array = predict(spy(SEQUENCES)[0], [photos / "deeper/0.png", photos / "a.npy"]).skipped
    assert "not images" in image.reason
    assert "(3, 20, 2), and the model takes (N, 2, 20)" in array.reason


def test_arrays_of_pictures_are_scaled_by_the_card_and_fitted(spy, tmp_path):
    model, given = spy(InputSpec((8, 8, 3), pixel_range=(0, 1)))
    np.save(tmp_path / "a.npy", np.full((2, 3, 16, 16), 0.2))
    predict(model, tmp_path / "a.npy")
    np.testing.assert_array_equal(given, np.full((2, 8, 8, 3), 51))


@pytest.mark.parametrize(
    ("channels", "shape", "opaque", "answers"),
    [
        (3, (3, 8, 8), False, 1),
        (3, (4, 8, 8), True, 1),
        (3, (4, 8, 8), False, 4),
        (1, (3, 8, 8), False, 3),
    ],
)
def test_planes_are_one_picture_if_the_model_sees_colour(
    spy, tmp_path, channels, shape, opaque, answers
):
    model, given = spy(InputSpec((8, 8, channels)))
    planes = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    planes[3:] |= np.uint8(255 * opaque)
    np.save(tmp_path / "a.npy", planes)
    assert len(predict(model, tmp_path / "a.npy").labelled) == answers
    if answers == 1:
        np.testing.assert_array_equal(given[0], planes[:3].transpose(1, 2, 0))


@pytest.mark.parametrize("files", [1, 12])
def test_a_batch_on_another_scale_is_labelled_only_by_force(spy, tmp_path, files):
    model, given = spy(InputSpec((20,), "float32", "none", mean=(0,), deviation=(3000,)))
    clips = np.random.default_rng(0).uniform(-1, 1, (12, 20))
    for number, part in enumerate(np.split(clips, files)):
        np.save(tmp_path / f"{number}.npy", part)
    assert "another scale" in str(run_command(model, tmp_path).exception)
    assert not given
    assert len(run_command(model, tmp_path, "--force").stdout.splitlines()) == 12


def test_a_heat_map_replaces_an_earlier_one_and_no_other_picture(files, photos):
    photo, own = photos / "deeper" / "0.png", photos / "0.png.heat.png"
    own.write_bytes(photo.read_bytes())
    for _ in range(2):
        (only,) = predict(files[".onnx"], photo, explain=photos).labelled
        assert only.explanation.name == "0.png-2.heat.png"
    assert own.read_bytes() == photo.read_bytes()


@pytest.mark.parametrize(("label", "cell"), [("=1+1", "'=1+1"), ("-1+1", "'-1+1"), ("-1", "-1")])
def test_a_spreadsheet_runs_no_label_and_no_file_name(spy, tmp_path, monkeypatch, label, cell):
    monkeypatch.chdir(tmp_path)
    model, _ = spy(InputSpec((8, 8, 1)), ["a", label])
    Image.new("L", (8, 8)).save("=2+2.png")
    assert run_command(model, "=2+2.png").stdout == f"'=2+2.png\t{cell}\t0.600\n"


def test_unreadable_paths_are_named_and_the_rest_still_labelled(files, photos):
    (photos / "broken.jpg").touch()
    (photos / "bare").mkdir()
    result = run_command(files[".onnx"], photos / "gone.png", photos / "bare", photos, "--json")
    rows = json.loads(result.stdout)
    assert len(rows) == 5
    assert set(rows[0]) == {"file", "label", "probabilities"}
    assert tuple(rows[0]["probabilities"]) == AWKWARD_CLASSES
    for line in ("gone.png: no such", "bare: the folder holds no images", "broken.jpg: empty"):
        assert line in result.stderr
    assert isinstance(result.exception, InputError)


def test_a_label_cannot_break_its_line_or_steer_the_terminal(files, photos, monkeypatch):
    always_last = lambda classifier, images: np.tile([0.1, 0.2, 0.7], (len(images), 1))  # noqa: E731
    monkeypatch.setattr("nas_a3c.inference.model.classify", always_last)
    photo = photos / "deeper" / "0.png"
    result = run_command(files[".onnx"], photo)
    assert result.exit_code == 0
    assert result.stdout == f"{photo}\t'''\\n[red]x\\x1b[0m\t0.700\n"


def test_onnx_and_litert_run_silently_without_tensorflow(files, photos):
    script = """
import sys
from pathlib import Path
from nas_a3c.export.formats import check_output
from nas_a3c.export.predict import predict

for model in sys.argv[2:]:
    check_output(Path(model), None)
    print(len(predict(model, sys.argv[1]).labelled))
print({"keras", "tensorflow"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, photos, files[".onnx"], files[".tflite"]]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (result.stdout.split(), result.stderr) == (["5", "5", "set()"], "")


def test_swapped_arguments_show_the_order(files, photos):
    with pytest.raises(InputError, match="Name the model first"):
        predict(photos / "deeper" / "0.png", files[".keras"])


@pytest.mark.parametrize("suffix", [".keras", ".tflite"])
def test_a_damaged_model_is_named(photos, suffix):
    path = photos / f"damaged{suffix}"
    path.write_bytes(b"not a model")
    append_card(card_for(SHAPE), path)
    with pytest.raises(InputError, match=f"damaged{suffix} cannot be loaded"):
        predict(path, photos)


def test_small_inputs_with_wide_activations_are_run_in_small_batches():
    sizes = []

    class Watch(keras.layers.Layer):
        def call(self, x):
            sizes.append(x.shape[0] or 0)
            return x

    values = keras.Input((4, 1))
    wide = keras.layers.UpSampling1D(2**18)(Watch()(values))
    model = keras.Model(values, keras.layers.GlobalMaxPooling1D()(wide))
    inputs = np.arange(200, dtype=np.float32).reshape(50, 4, 1)
    np.testing.assert_array_equal(keras_classifier(model)(inputs), inputs.max(axis=1))
    assert 0 < max(sizes) <= 16


def test_onnx_is_given_few_inputs_at_once(files, monkeypatch):
    sizes, run = [], onnxruntime.InferenceSession.run

    def watched(session, names, feed):
        sizes.append(len(feed["pixels"]))
        return run(session, names, feed)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", watched)
    runtimes.open_model(files[".onnx"]).classify(random_images(SHAPE, 20))
    assert sizes[1:] == [8, 8, 4]
