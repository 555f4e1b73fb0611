"""The Free Spoken Digit Dataset's WAV files as arrays of one second, with each word centred.

    python -m benchmarks.words FOLDER words.npz

The folder holds `train/DIGIT/DIGIT_SPEAKER_TAKE.wav`, and the same under `test/`.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.io import wavfile

SAMPLES = 8_000


def centred(file: Path) -> np.ndarray:
    padded = np.pad(wavfile.read(file)[1], SAMPLES // 2)
    start = (len(padded) - SAMPLES) // 2
    return padded[start : start + SAMPLES, None]


def main(folder: str, output: str) -> None:
    arrays = {}
    for split in ("train", "test"):
        files = sorted(Path(folder, split).rglob("*.wav"))
        digits, speakers, _ = zip(*(file.stem.split("_") for file in files), strict=True)
        arrays |= {f"x_{split}": np.stack(list(map(centred, files))), f"y_{split}": digits}
        arrays[f"group_{split}"] = speakers
    np.savez(output, **arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
