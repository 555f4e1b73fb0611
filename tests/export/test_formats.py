import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.errors import InputError, NasError
from nas_a3c.export import runtimes
from nas_a3c.export.card import append_card, read_card
from nas_a3c.export.formats import check_output, save_keras
from nas_a3c.export.litert import int8_file
from nas_a3c.export.writing import export_model
from nas_a3c.files import partial_beside
from nas_a3c.frameworks import keras
from nas_a3c.inference.card import ModelCard
from nas_a3c.layers.blocks import Conv, Pool
from nas_a3c.layers.ends import Chain, Flatten, Whitening
from nas_a3c.layers.front_ends import Averaged, Fourier
from nas_a3c.space.definition import BUILT_IN_SPACES, read_definition
from tests.export.models import card_for, export, finish, network, random_images
from tests.networks import pooled_head

SHAPE = (17, 22, 3)
LOADERS = {
    "model.keras": runtimes.load_keras,
    "model.onnx": runtimes.load_onnx,
    "model.tflite": runtimes.load_litert,
    "model": runtimes.load_saved_model,
}


@pytest.fixture(scope="module")
def small():
    return network(SHAPE, [Whitening(2), Conv(8, pool=True)])[0]


def every_kind_of_layer(space):
    """The narrowest layer for each combination of the other options that the space offers."""
    definition = read_definition(space)
    kinds = {}
    for layer in definition.layers()[1:]:
        others = tuple(option for option in layer.options if option[0] not in ("width", "rate"))
        kinds.setdefault((layer.kind, others), definition.block(layer))
    stem = Flatten() if definition.stem == "flatten" else Whitening(2)
    return network((37, 50, 3), [stem, *kinds.values()])[0]


def backbone_on_grey_images():
    pixels = keras.Input((33, 40, 1))
    backbone = Chain(tuple(BACKBONES["resnet18"].family.stages()[:2]))
    x = keras.layers.SpatialDropout2D(0.5)(backbone.build(pixels))
    return finish(pixels, pooled_head(3).build(keras.layers.SeparableConv2D(8, 3)(x)))


@pytest.fixture(scope="module", params=[*BUILT_IN_SPACES, "resnet18"])
def varied(request):
    if request.param == "resnet18":
        return backbone_on_grey_images()
    return every_kind_of_layer(request.param)


@pytest.mark.parametrize("name", ["model.onnx", "model.tflite", "model.py"])
def test_every_kind_of_layer_agrees_with_keras(varied, tmp_path, name):
    answers = np.asarray(varied(random_images(varied.input_shape[1:]).astype("float32")))
    assert answers.std(axis=0).max() > 1e-3, "a model that ignores its input proves nothing"
    assert export(varied, tmp_path / name).difference < 1e-4


@pytest.mark.parametrize("name", LOADERS)
def test_a_file_holds_its_card_takes_any_batch_and_is_written_in_silence(
    small, tmp_path, name, capfd
):
    exported = export(small, tmp_path / name)
    assert capfd.readouterr() == ("", "")
    assert list(tmp_path.iterdir()) == [exported.path]
    check_output(exported.path, None)
    assert [each.value for each in exported.comparison.figures[0]] == [1, 1]
    assert exported.bytes == sum(p.stat().st_size for p in tmp_path.rglob("*") if p.is_file())
    assert read_card(exported.path) == card_for(SHAPE)
    classifier = LOADERS[name](exported.path)
    for count in (1, 7, 2):
        pixels = random_images(SHAPE, count).astype("float32")
        np.testing.assert_allclose(classifier(pixels), small(pixels), atol=1e-4)


def test_int8_reports_its_size_and_its_loss(small, tmp_path):
    exported = export(small, tmp_path / "model.tflite", "int8")
    assert 1e-4 < exported.difference < 0.05
    assert exported.bytes == len(
        int8_file(small, card_for(SHAPE), random_images(SHAPE), integer_io=False)
    )
    assert f"int8, {exported.bytes:,} bytes" in exported.describe()
    assert f"for {exported.comparison.agreement:.1%}" in exported.describe()


def test_a_keras_file_leaves_out_the_optimiser(tmp_path):
    model = network(SHAPE, [Pool()])[0]
    model.compile("adam", "sparse_categorical_crossentropy")
    model.optimizer.build(model.trainable_weights)
    save_keras(model, card_for(SHAPE), tmp_path / "model.keras")
    with zipfile.ZipFile(tmp_path / "model.keras") as archive:
        assert b"Adam" not in archive.read("config.json")


@pytest.mark.parametrize("wrong", [0.0, np.nan])
def test_a_file_that_disagrees_with_keras_replaces_nothing(small, tmp_path, monkeypatch, wrong):
    monkeypatch.setattr(runtimes, "load_keras", lambda _: lambda x: np.full((len(x), 3), wrong))
    output = tmp_path / "model.keras"
    save_keras(small, card_for(SHAPE, "abc"), output)
    with pytest.raises(NasError, match=r"was not written.*differ from Keras"):
        export(small, output)
    assert list(tmp_path.iterdir()) == [output]
    assert read_card(output).classes == tuple("abc")


def test_a_saved_model_is_replaced_only_by_one_that_passed(small, tmp_path, monkeypatch):
    earlier = tmp_path / "model" / "saved_model.pb"
    (earlier.parent / "assets.extra").mkdir(parents=True)
    (earlier.parent / "assets.extra" / "nas_a3c.json").write_text(card_for(SHAPE).to_json())
    earlier.write_bytes(b"earlier")
    with monkeypatch.context() as patch:
        patch.setattr(runtimes, "load_saved_model", lambda _: lambda x: np.zeros((len(x), 3)))
        with pytest.raises(NasError):
            export(small, earlier.parent)
    assert earlier.read_bytes() == b"earlier"
    export(small, earlier.parent)
    assert earlier.read_bytes() != b"earlier"
    assert list(tmp_path.iterdir()) == [earlier.parent]


@pytest.mark.parametrize(
    "name", ["m.py", "m.h", "m.keras", "m.onnx", "m.tflite", "m/saved_model.pb"]
)
def test_a_users_own_file_is_replaced_only_by_force(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("# Uses a model that was written by nas-a3c.")
    output = tmp_path / Path(name).parts[0]
    with pytest.raises(InputError, match=r"not an earlier export.*--force"):
        check_output(output, None)
    check_output(output, None, force=True)


def test_exported_code_is_replaced_until_it_is_edited(small, tmp_path):
    output = export(small, tmp_path / "model.py").path
    check_output(output, None)
    output.write_text(output.read_text().replace("Conv2D", "SeparableConv2D"))
    with pytest.raises(InputError, match="not an earlier export"):
        check_output(output, None)


def test_what_a_killed_export_left_is_cleared_and_a_live_ones_kept(small, tmp_path, monkeypatch):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended, monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: ended.pid)
        partial_beside(tmp_path / "a.onnx").touch()
        (partial_beside(tmp_path / "a") / "variables").mkdir(parents=True)
    kept = {partial_beside(tmp_path / "b.onnx"), tmp_path / ".partial-notes.txt"}
    for file in kept:
        file.touch()
    kept.add(export(small, tmp_path / "model.keras").path)
    assert set(tmp_path.iterdir()) == kept


@pytest.mark.parametrize(
    ("rare", "lost", "refusal"),
    [
        (50, 50, "accuracy is 50.0%"),
        (3, 3, "balanced accuracy is 50.0%"),
        (50, 5, "accuracy is 95.0%"),
        (50, 3, ""),
        (1, 1, ""),
    ],
)
def test_an_export_far_below_its_source_is_refused(tmp_path, monkeypatch, rare, lost, refusal):
    values = keras.Input((2,))
    model, labels = keras.Model(values, values * 1), np.int32(np.arange(100) < rare)
    answers = np.eye(2)[np.where(np.arange(100) < lost, 0, labels)]
    monkeypatch.setattr(
        "nas_a3c.export.litert.write_truest", lambda _, card, path, *__: append_card(card, path)
    )
    monkeypatch.setattr(runtimes, "load_litert", lambda _: lambda x: answers[: len(x)])
    given = {"calibration": answers, "images": np.eye(2)[labels], "labels": labels}
    card = replace(card_for((2,), "ab"), dtype="float32")
    write = partial(
        export_model,
        model,
        card,
        tmp_path / "m.tflite",
        quantize="int8",
        allows_floats=False,
        **given,
    )
    if refusal:
        with pytest.raises(InputError, match=f"export's {refusal}.*Keras model 100.0%.*--force"):
            write()
        assert not list(tmp_path.iterdir())
    assert write(force=bool(refusal)).comparison.agreement == 1 - lost / 100


@pytest.mark.parametrize(
    ("name", "quantize", "message"),
    [
        ("model.h5", None, "names no format"),
        ("model.onnx", "int8", "is for LiteRT"),
        ("model.tflite", "int4", "takes int8"),
        ("missing/model.keras", None, "does not exist"),
        ("photos", None, "other than a SavedModel"),
        ("annotated", None, "other than a SavedModel"),
        ("photos/notes", None, "other than a SavedModel"),
        ("folder.onnx", None, "is a folder"),
        (".", None, "current folder"),
    ],
)
def test_an_unusable_output_is_refused(tmp_path, monkeypatch, name, quantize, message):
    monkeypatch.chdir(tmp_path)
    for file in ("photos/notes", "annotated/saved_model.pb", "annotated/notes", "folder.onnx/x"):
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).touch()
    with pytest.raises(InputError, match=message):
        check_output(Path(name), quantize)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("model.onnx", "tf2onnx", "onnx"), ("model.tflite", "ai_edge_litert", "litert")],
)
def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install .*\[{extra}\]"):
        check_output(tmp_path / name, None)


def test_onnx_resizes_to_the_size_that_was_meant(tmp_path):
    pixels = keras.Input((220, 300, 1))
    patches = keras.layers.Conv2D(1, 14, 14)(keras.layers.Resizing(182, 252)(pixels / 255))
    model = finish(pixels, keras.layers.Dense(3)(keras.layers.Flatten()(patches)))
    images, card = random_images((220, 300, 1), 2), ModelCard("abc", (220, 300, 1), "stretch", "")
    given = {"calibration": images, "images": images, "labels": np.zeros(2, int)}
    assert export_model(model, card, tmp_path / "m.onnx", **given).difference < 1e-4


def test_onnx_holds_a_large_matrix_as_a_constant(tmp_path):
    pixels = keras.Input(SHAPE)
    wide = keras.layers.Dense(128, "relu")(keras.layers.Flatten()(pixels / 255))
    assert (
        export(finish(pixels, keras.layers.Dense(3)(wide)), tmp_path / "m.onnx").difference < 1e-4
    )
    assert [each.name for each in onnx.load(tmp_path / "m.onnx").graph.input] == ["pixels"]


def test_onnx_keeps_the_channels_apart_in_a_spectrum_of_one_frame(tmp_path):
    x = pixels = keras.Input((12, 1, 3))
    for block in (Fourier(12, 6), Averaged()):
        x = block.build(x)
    model = finish(pixels, keras.layers.Dense(3)(keras.layers.Flatten()(x / 255**2)))
    assert export(model, tmp_path / "m.onnx").difference < 1e-4
