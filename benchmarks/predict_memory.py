"""Time and peak memory of `predict` and `evaluate` on long recordings, in each runtime.

    python -m benchmarks.predict_memory MODEL [MODEL ...]

Each MODEL is a file that was trained on logs or on sounds. It is given a log of 600,000 rows, or
an hour of sound, of noise on the scale of its training data.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.recording_scale import write
from nas_a3c.export.card import read_card
from nas_a3c.inference.card import ModelCard


def write_log(file: Path, card: ModelCard, rows: int, rng: np.random.Generator) -> None:
    values = rng.normal(card.mean, card.deviation, (rows, len(card.mean)))
    log = pd.DataFrame(values, columns=list(card.channel_names))
    if card.time_column:
        seconds = 1.7e9 + np.arange(rows) / (card.rate or 1)
        log.insert(0, card.time_column, pd.to_datetime(seconds, unit="s"))
    log.to_csv(file, index=False, float_format="%.7g")


def measure(*arguments: object) -> str:
    started = time.monotonic()
    command = [sys.executable, "-m", "nas_a3c", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return f"{time.monotonic() - started:.0f} s, {usage.ru_maxrss * 1024 / 1e6:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=600_000)
    parser.add_argument("--minutes", type=int, default=60)
    options = parser.parse_args()
    print("| Model | `predict` | `evaluate` |\n| --- | --- | --- |")
    for model in options.models:
        card, rng = read_card(model), np.random.default_rng(0)
        with tempfile.TemporaryDirectory() as data:
            (folder := Path(data, card.classes[0])).mkdir()
            if card.inputs.is_sound:
                write(folder / "long.wav", 60 * options.minutes, rng)
            else:
                write_log(folder / "long.csv", card, options.rows, rng)
            predicting = measure("predict", model, folder)
            evaluating = measure("evaluate", model, "--dataset", data)
        print(f"| {model} | {predicting} | {evaluating} |", flush=True)


if __name__ == "__main__":
    main()
