"""Integer-only files, in the real interpreter and the real compilers."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from nas_a3c import InputError
from nas_a3c.evaluator.builder import classifier
from nas_a3c.export import micro
from nas_a3c.export.card import read_card
from nas_a3c.export.folding import for_integers
from nas_a3c.export.formats import check_output
from nas_a3c.export.header import content_of
from nas_a3c.export.predict import predict
from nas_a3c.export.writing import export_model
from nas_a3c.inference.card import ModelCard
from nas_a3c.inputs import InputSpec
from tests.export.models import finish, random_images
from tests.networks import task

runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
schema = pytest.importorskip("ai_edge_litert.schema_py_generated")

CLASSES = ('a"*/ ??/', "猫\n\\0", "%s{name}")
PICTURE = "whiten(stride=2) | conv(pool=true, width=16) > res > sep(width=24) | pooled"
SENSORS = InputSpec((40, 2), "float32", "none", mean=(-5e4, 3), deviation=(1000, 0.01))


def made(inputs, text):
    network = replace(task(classes=3), inputs=inputs).named(f"{text} | augment")
    built = classifier(network)
    card = ModelCard.of(CLASSES, inputs, network.name)
    return network, finish(built.inputs[0], built.layers[-1].input), card


def export(model, card, output, samples, **options):
    labels = np.argmax(model(np.float32(samples)), axis=1)
    return export_model(
        model, card, output, calibration=samples, images=samples, labels=labels, **options
    )


@pytest.fixture(scope="module")
def picture(tmp_path_factory):
    network, model, card = made(InputSpec((16, 16, 3)), f"picture(size=16x16) | {PICTURE}")
    header = tmp_path_factory.mktemp("micro") / '9 "odd" name.h'
    card = replace(card, positive=CLASSES[1], threshold=0.25)
    return network, model, header, export(model, card, header, random_images((16, 16, 3), 24))


def test_folding_changes_no_answer(picture):
    model, images = picture[1], np.float32(random_images((16, 16, 3)))
    np.testing.assert_allclose(for_integers(model)(images), model(images), atol=1e-5)


def test_the_micro_interpreter_gives_predicts_labels_within_the_stated_arena(picture, tmp_path):
    network, _, header, exported = picture
    (file := tmp_path / "m.tflite").write_bytes(content_of(header.read_text()))
    arena = int(header.read_text().split("ARENA_BYTES ")[1].split()[0])
    assert f"{arena:,} bytes, measured" in exported.describe()
    assert arena <= network.ram_bytes < 1.1 * arena
    card, images = read_card(file), random_images((16, 16, 3), 24)
    assert (card.input_scale, card.input_zero_point) == ((1.0,), (-128.0,))
    assert "Mul" not in micro.operators(file.read_bytes())

    interpreter, outputs = runtime.Interpreter.from_file(str(file), arena_size=arena), []
    for image in images:
        interpreter.set_input(np.int8(image[np.newaxis] - 128.0), 0)
        interpreter.invoke()
        outputs.append((interpreter.get_output(0)[0] + 128.0) / 256)
    np.save(tmp_path / "x.npy", images)
    expected = predict(file, tmp_path / "x.npy")
    np.testing.assert_allclose(outputs, expected.probabilities, atol=0.02)
    assert [CLASSES[n] for n in card.decide(np.array(outputs))] == expected.labels


@pytest.mark.parametrize(("compiler", "standard"), [("gcc", "c99"), ("g++", "c++11")])
def test_the_header_compiles_and_keeps_names_as_text(picture, tmp_path, compiler, standard):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not on PATH")
    shutil.copy(picture[2], tmp_path / "model.h")
    (tmp_path / "main.c").write_text("""#include <stdio.h>
        #include "model.h"
        int main(void) {
          for (int n = 0; n < MODEL_9_ODD_NAME_CLASS_COUNT; n++)
            printf("%s|", model_9_odd_name_classes[n]);
          printf("%.4s|%g", (const char *)model_9_odd_name_data + 4, MODEL_9_ODD_NAME_THRESHOLD);
          return (int)((size_t)model_9_odd_name_data % 16);
        }""")
    flags = [f"-std={standard}", "-Wall", "-Werror", "-pedantic"]
    subprocess.run([compiler, *flags, "main.c", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "main").decode() == "|".join(CLASSES) + "|TFL3|0.25"


@pytest.mark.parametrize(
    ("inputs", "io"),
    [
        (SENSORS, "int8"),
        (replace(SENSORS, shape=(2, 40), channels_first=True), "float"),
        (replace(SENSORS, mean=(0, 0), deviation=(1e-9, 2e-9)), "int8"),
        (replace(SENSORS, mean=(0, 0), deviation=(1e9, 2e9)), "float"),
    ],
)
def test_unlike_tiny_and_huge_channels_keep_their_detail(tmp_path, inputs, io):
    text = "sequence(along=rows) | learned(stride=1, width=8) | conv(kernel=3x1, width=8) | pooled"
    _, model, card = made(inputs, text)
    rng = np.random.default_rng(0)
    spread = rng.uniform(0.2, 2, (16, 1, 1, 2)) * inputs.deviation
    samples = inputs.from_grid(rng.normal(inputs.mean, spread, (16, *inputs.grid)))
    assert np.ptp(model(np.float32(samples)), axis=0).max() > 0.1
    exported = export(model, card, tmp_path / "m.tflite", samples, quantize="int8", io=io)
    assert exported.difference < 0.03
    if io == "int8":
        first, second = np.divide(read_card(exported.path).input_scale, inputs.deviation)
        assert first == pytest.approx(second)


def test_a_dense_layer_has_one_scale_as_older_interpreters_need(picture):
    model = schema.ModelT.InitFromPackedBuf(content_of(picture[2].read_text()))
    graph, codes = model.subgraphs[0], [each.builtinCode for each in model.operatorCodes]
    scales = [
        len(graph.tensors[each.inputs[1]].quantization.scale)
        for each in graph.operators
        if codes[each.opcodeIndex] == schema.BuiltinOperator.FULLY_CONNECTED
    ]
    assert scales == [1]


def test_every_buffer_is_aligned_to_16_bytes(picture):
    content = content_of(picture[2].read_text())
    start = np.frombuffer(content, np.uint8).ctypes.data
    buffers = [each.data for each in schema.ModelT.InitFromPackedBuf(content).buffers]
    offsets = [each.ctypes.data - start for each in buffers if each is not None]
    assert len(offsets) > 10 and {each % 16 for each in offsets} == {0}


def test_a_header_may_be_replaced(picture):
    check_output(picture[2], None)


def test_without_the_interpreter_the_arena_is_called_an_estimate(monkeypatch):
    monkeypatch.setattr(micro.importlib.util, "find_spec", lambda name: None)
    assert str(micro.arena(b"", 1234)) == "1,234 bytes, an estimate"


@pytest.mark.parametrize(
    ("name", "quantize", "io"),
    [("m.tflite", None, "int8"), ("m.h", "int8", "float"), ("m.tflite", "int8", "uint8")],
)
def test_an_io_that_cannot_be_is_refused(tmp_path, name, quantize, io):
    with pytest.raises(InputError, match="--io"):
        check_output(tmp_path / name, quantize, io)
