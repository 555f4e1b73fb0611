"""What each change of light or camera costs, with and without `--augment camera`.

    python -m benchmarks.camera_robustness FOLDER [FOLDER ...] [--seeds 0 1] [OPTIONS OF SEARCH]

Each FOLDER holds photos in train/ and test/. Scores are on the test photos, averaged over seeds.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import nas_a3c
from nas_a3c.inference.robustness import CHANGES


def scores(folder: Path, options: list[str]) -> list[float]:
    """Search, and return the clean test score and the score under each change."""
    with tempfile.TemporaryDirectory() as scratch:
        run = f"{scratch}/run"
        search = ["search", "--dataset", str(folder), "--out", run, *options]
        subprocess.run([sys.executable, "-m", "nas_a3c", *search], stdout=sys.stderr, check=True)
        found = nas_a3c.evaluate(run, folder / "test", robustness=True)
    return [found[found["robustness_figure"]], *(found["robustness"][name] for name in CHANGES)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", nargs="+", default=["0"])
    parser.add_argument("--augments", nargs="+", default=["auto", "camera"])
    asked, options = parser.parse_known_args()
    print(f"| Photos | `--augment` | Clean | {' | '.join(CHANGES)} |")
    print("| --- " * (3 + len(CHANGES)) + "|")
    for folder in asked.folders:
        for augment in asked.augments:
            runs = [[*options, "--augment", augment, "--seed", seed] for seed in asked.seeds]
            clean, *changed = np.mean([scores(folder, each) for each in runs], axis=0)
            points = " | ".join(f"{100 * (each - clean):+z.1f}" for each in changed)
            print(f"| {folder.name} | {augment} | {clean:.1%} | {points} |", flush=True)


if __name__ == "__main__":
    main()
