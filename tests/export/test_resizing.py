"""A header's `prepare` and the printed example give the pixels that training saw."""

import ctypes
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from nas_a3c.datasets.decode.images import Photo, fit, with_channels
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.export import header, micro, resizing
from nas_a3c.inference.card import ModelCard
from nas_a3c.inputs import InputSpec
from nas_a3c.space.footprint import OF_PICTURES
from tests.networks import task

COLOUR, GREY = InputSpec((20, 12, 3)), InputSpec((8, 8, 1))
CALLER = """#include "m.h"
void prepare(const uint8_t *frame, int width, int height, int choice, %s *tensor) {
  const int formats[] = {M_RGB888, M_RGB565, M_RGB565_BE, M_GREY};
  m_prepare(frame, width, height, formats[choice], tensor);
}"""
FORMATS = "RGB888", "RGB565", "RGB565_BE", "GREY"
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not on PATH")


def compile_in(folder, inputs, is_integer, *flags):
    card = ModelCard.of("ab", inputs, "")
    card = replace(card, input_scale=[1], input_zero_point=[-128]) if is_integer else card
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(micro, "operators", lambda content: [])
        patch.setattr(micro, "output_scale", lambda content: None)
        text = header.header(b"0", card, micro.Arena(0, False), Path("m.h"))
    (folder / "m.h").write_text(text)
    (folder / "caller.c").write_text(CALLER % ("int8_t" if is_integer else "float"))
    strict = "-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-pedantic"
    subprocess.run(["gcc", *strict, *flags, "caller.c", "-o", "built"], cwd=folder, check=True)
    return folder / "built"


@pytest.fixture(scope="module", params=[(COLOUR, True), (GREY, True), (COLOUR, False)])
def compiled(request, tmp_path_factory):
    (inputs, is_integer), folder = request.param, tmp_path_factory.mktemp("frames")
    library = ctypes.CDLL(compile_in(folder, inputs, is_integer, "-O2", "-shared", "-fPIC"))

    def prepare(frame, width, height, name):
        tensor = np.zeros(inputs.shape, np.int8 if is_integer else np.float32)
        library.prepare(frame, width, height, FORMATS.index(name), tensor.ctypes)
        return tensor + 128.0 * is_integer

    return inputs, prepare


def encoded(rgb, name):
    """Return a frame's bytes, and the picture that they stand for."""
    if name in ("RGB888", "GREY"):
        picture = rgb if name == "RGB888" else rgb[..., 0]
        return picture.tobytes(), Image.fromarray(picture)
    red, green, blue = np.moveaxis(rgb.astype(np.uint16), -1, 0)
    words = red >> 3 << 11 | green >> 2 << 5 | blue >> 3
    picture = Image.frombytes(
        "RGB", rgb.shape[1::-1], words.astype("<u2").tobytes(), "raw", "BGR;16"
    )
    return words.astype("<u2" if name == "RGB565" else ">u2").tobytes(), picture


@needs_gcc
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from(FORMATS), st.just(0))
@example(320, 240, "RGB565", 0)
@example(8000, 3, "RGB888", 254)
@example(2, 8000, "GREY", 254)
def test_a_frame_is_resized_as_in_training(compiled, width, height, name, darkest):
    (inputs, prepare), rng = compiled, np.random.default_rng(0)
    frame, picture = encoded(rng.integers(darkest, 256, (height, width, 3), np.uint8), name)
    expected = with_channels(fit(picture, inputs.grid[:2]), inputs.grid[2])
    most = 2 if "565" in name else 1  # Pillow rounds down as it widens five bits to eight.
    assert np.abs(prepare(frame, width, height, name) - expected).max() <= most


@needs_gcc
def test_a_frame_of_the_models_size_is_left_as_it_is(compiled):
    inputs, prepare = compiled
    rgb = np.random.default_rng(0).integers(0, 256, (*inputs.grid[:2], 3), np.uint8)
    found = prepare(rgb.tobytes(), *rgb.shape[1::-1], "RGB888")
    np.testing.assert_array_equal(found, with_channels(rgb, inputs.grid[2]))


@needs_gcc
@pytest.mark.parametrize("level", ["-Os", "-O2"])
def test_the_limits_count_the_code_and_the_stack(tmp_path, level):
    built = compile_in(tmp_path, COLOUR, True, level, "-c", "-fstack-usage")
    code, *data = map(int, subprocess.check_output(["size", built]).splitlines()[1].split()[:3])
    (usage,) = tmp_path.glob("*.su")
    stack = sum(int(line.split("\t")[1]) for line in usage.read_text().splitlines())
    assert code <= OF_PICTURES.size and stack <= OF_PICTURES.ram and data == [0, 0]
    assert task().grown(()).outside == OF_PICTURES


@pytest.mark.parametrize(("inputs", "is_integer"), [(COLOUR, False), (GREY, True)])
def test_the_printed_example_reads_a_photo_as_training_did(tmp_path, inputs, is_integer):
    exif, noise = Image.Exif(), np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(noise).save(tmp_path / "sideways.png", exif=exif)
    exec(dedent("\n".join(resizing.advice(inputs, is_integer)[1:])), names := {})
    batch = names["prepare"](tmp_path / "sideways.png")
    trained = Photo(DiskTree(tmp_path), "sideways.png").pixels(inputs.grid[:2], None)
    assert batch.dtype == (np.int8 if is_integer else np.float32)
    expected = with_channels(trained, inputs.grid[2])[np.newaxis]
    np.testing.assert_array_equal(batch + 128.0 * is_integer, expected)
