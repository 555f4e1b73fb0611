"""How many labels that were swapped on purpose are among those that a run's report doubts.

    python -m benchmarks.swapped_labels PHOTOS OUT [--time 3m]

PHOTOS holds split folders with class folders inside, as `photo_tasks.py` writes them.
"""

import argparse
import random
import shutil
import sqlite3
from pathlib import Path

import nas_a3c

SWAPPED = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--time", default="3m")
    options, rng = parser.parse_args(), random.Random(0)
    photos, swapped = shutil.copytree(options.photos, options.out / "photos"), set()
    for file in rng.sample(sorted(photos.glob("*/*/*")), SWAPPED):
        other = rng.choice(sorted(set(file.parent.parent.iterdir()) - {file.parent}))
        swapped.add(file.rename(other / file.name).relative_to(photos).as_posix())
    run = nas_a3c.search(photos, out=options.out / "run", time=options.time)
    query = "SELECT name FROM mistakes WHERE doubted_in IS NOT NULL"
    doubted = {name for (name,) in sqlite3.connect(run.folder / "search.db").execute(query)}
    print(f"{len(swapped & doubted)} of {SWAPPED} are among the {len(doubted)} that it doubts.")


if __name__ == "__main__":
    main()
