"""A board's model on camera frames, through its compiled header and LiteRT for Microcontrollers.

    python -m benchmarks.camera_frames RUN FOLDER

RUN is a search of photos under --max-ram. FOLDER holds its test photos, in a folder for each class.
Each becomes a 320 x 240 frame, or 240 x 320 if it is upright. This needs gcc and the micro extra.
"""

import argparse
import ctypes
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from tflite_micro.python.tflite_micro import runtime

import nas_a3c
from nas_a3c.datasets.decode.images import fit, with_channels
from nas_a3c.export.card import read_card
from nas_a3c.export.header import content_of

CALLER = """#include "m.h"
void prepare(const uint8_t *frame, int width, int height, int is_565, int8_t *tensor) {
  m_prepare(frame, width, height, is_565 ? M_RGB565 : M_RGB888, tensor);
}"""


def as_rgb565(frame: Image.Image) -> bytes:
    red, green, blue = np.moveaxis(np.asarray(frame, np.uint16), -1, 0)
    return (red >> 3 << 11 | green >> 2 << 5 | blue >> 3).astype("<u2").tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    run = nas_a3c.load_run(options.run)
    with tempfile.TemporaryDirectory() as name:
        header = run.export(Path(name, "m.h"), quiet=True).read_text()
        (file := Path(name, "m.tflite")).write_bytes(content_of(header))
        Path(name, "caller.c").write_text(CALLER)
        subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "caller.c"], cwd=name, check=True)
        library, card = ctypes.CDLL(f"{name}/a.out"), read_card(file)
    arena = int(re.findall(r"M_ARENA_BYTES (\d+)", header)[0])
    interpreter = runtime.Interpreter.from_bytes(content_of(header), arena_size=arena)
    height, width, channels = card.input_shape

    def prepared(frame: Image.Image, is_565: bool) -> np.ndarray:
        tensor, content = np.zeros(card.input_shape, np.int8), frame.tobytes()
        library.prepare(as_rgb565(frame) if is_565 else content, *frame.size, is_565, tensor.ctypes)
        return tensor

    def direct(picture: Image.Image) -> np.ndarray:
        return np.int8(with_channels(fit(picture, (height, width)), channels) - 128.0)

    def answer(tensor: np.ndarray) -> int:
        interpreter.set_input(tensor[np.newaxis], 0)
        interpreter.invoke()
        return card.decide((interpreter.get_output(0) + 128.0) / 256)[0]

    files, answers = sorted(options.folder.glob("*/*")), {}
    for each in files:
        photo = ImageOps.exif_transpose(Image.open(each)).convert("RGB")
        size = (240, 320) if photo.height > photo.width else (320, 240)
        frame = photo.resize(size, Image.Resampling.LANCZOS)
        coarse = Image.frombytes("RGB", size, as_rgb565(frame), "raw", "BGR;16")
        tensors = {
            "Photos, as training resized them": direct(photo),
            "RGB888 frames, by `prepare`": prepared(frame, False),
            "RGB565 frames, by `prepare`": prepared(frame, True),
            "RGB565 frames, by the nearest pixel": direct(
                coarse.resize((width, height), Image.Resampling.NEAREST)
            ),
        }
        for way, tensor in tensors.items():
            answers.setdefault(way, []).append(answer(tensor))
    labels = np.array([card.classes.index(each.parent.name) for each in files])
    summary = run.summary()
    print(f"Reported int8 {summary['metric']}: {summary['best']['int8']['test_score']:.1%}.")
    print("| Input | Accuracy | Balanced accuracy |\n| --- | --- | --- |")
    for way, said in answers.items():
        right = np.equal(said, labels)
        balanced = np.mean([right[labels == each].mean() for each in np.unique(labels)])
        print(f"| {way} | {right.mean():.1%} | {balanced:.1%} |")


if __name__ == "__main__":
    main()
