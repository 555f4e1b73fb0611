"""Copy photo sets into split folders, whole and cut to a few training images a class.

    python -m benchmarks.photo_tasks OUT TASK... [--few 30]

Every release then reads the same splits. A cut set keeps the whole test split and has no validation
images, so a contender takes those it wants from the few.
"""

import argparse
import csv
import io
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image


def as_files(arrays: Path, folder: Path) -> Path:
    for split in ("train", "test"):
        pairs = zip(*(np.load(arrays)[f"{part}_{split}"] for part in "xy"), strict=True)
        for number, (picture, label) in enumerate(pairs):
            (own := folder / arrays.stem / split / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture.squeeze()).save(own / f"{split}-{number}.png")
    return folder / arrays.stem


def write(task: Path, out: Path, few: int) -> None:
    command = [sys.executable, "-m", "nas_a3c", "inspect", str(task), "--list"]
    rows = list(csv.DictReader(io.StringIO(subprocess.check_output(command, text=True))))
    random.Random(0).shuffle(rows)
    taken: Counter[str] = Counter()
    for row in rows:
        split, label, file = row["split"], row["label"], task / row["file"]
        taken[label] += split == "train"
        is_kept = split == "test" or (split == "train" and taken[label] <= few)
        for name in (task.name, *[f"{task.name}-{few}"] * is_kept):
            (folder := out / name / split / label).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--few", type=int, default=30)
    options = parser.parse_args()
    for task in options.tasks:
        with tempfile.TemporaryDirectory() as folder:
            files = as_files(task, Path(folder)) if task.suffix == ".npz" else task
            write(files, options.out, options.few)


if __name__ == "__main__":
    main()
