"""The memory of a search's coordinator and trainer, over many real children.

    python -m benchmarks.trainer_memory --trials 1000 --dataset cifar10 --max-params 30k

Any other option goes to the search.
"""

import argparse
import math
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import psutil

GROUPS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=1000)
    asked, extra = parser.parse_known_args()
    trials, size = asked.trials, math.ceil(asked.trials / GROUPS)
    peaks: dict[int, list[int]] = defaultdict(lambda: [0, 0])
    with tempfile.TemporaryDirectory() as folder:
        options = ["--trials", str(trials), "--workers", "1", "--cache-size", "20MB"]
        options += ["--child-epochs", "0.1", "--final-epochs", "1", *extra]
        command = [sys.executable, "-m", "nas_a3c", "search", "--out", folder, *options]
        search = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while search.poll() is None:
            time.sleep(1)
            with suppress(psutil.NoSuchProcess, sqlite3.OperationalError):
                address = f"{Path(folder, 'search.db').as_uri()}?mode=ro"
                with closing(sqlite3.connect(address, uri=True)) as database:
                    (done,) = database.execute("SELECT count(*) FROM first_scores").fetchone()
                if 0 < done <= trials:
                    trainer = sum(child.memory_info().rss for child in search.children())
                    group = (done - 1) // size
                    peaks[group] = list(map(max, peaks[group], (search.memory_info().rss, trainer)))
        weights = sum(file.stat().st_size for file in Path(folder, "weights").iterdir())
    for group, (coordinator, trainer) in sorted(peaks.items()):
        print(
            f"children {group * size + 1:>3} to {(group + 1) * size}: peak MB, "
            f"coordinator {coordinator / 1e6:.0f}, trainer {trainer / 1e6:.0f}"
        )
    print(f"weights on disk: {weights / 1e6:.1f} MB under a cap of 20 MB")
    sys.exit(search.returncode)


if __name__ == "__main__":
    main()
