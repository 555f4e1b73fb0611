"""Kill coordinators and trainers at random moments of real searches on the digits.

    python benchmarks/faults.py --coordinators 20 --trainers 20

Fails unless every finished trial is kept and none is trained twice, the database passes its
integrity check after every kill, no trainer outlives its coordinator, and each search ends with a
model. Most kills fall after a search has started training, and the rest while it is starting up.
"""

import argparse
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psutil

DONE = "SELECT id, key, purpose, score FROM evaluations WHERE status = 'done' ORDER BY id"
OPTIONS = ["--trials", "20", "--child-epochs", "1", "--final-epochs", "12", "--max-params", "40k"]
STRATEGIES = ("actor-critic", "random", "evolution", "tpe")


def query(folder: Path, sql: str) -> list[tuple]:
    if not (folder / "search.db").exists():
        return []
    with closing(sqlite3.connect(folder / "search.db", timeout=30)) as database:
        return database.execute(sql).fetchall()


def require(holds: object, problem: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {problem}")


def wait_for_a_moment(search: psutil.Popen, folder: Path, rng: random.Random) -> bool:
    """Whether the search is still running when the moment comes."""
    known, starting = len(query(folder, DONE)), rng.random() < 0.2
    while not starting and search.poll() is None and len(query(folder, DONE)) == known:
        time.sleep(0.1)
    with suppress(psutil.TimeoutExpired):
        search.wait(rng.uniform(0, 10 if starting else 4))
    return search.poll() is None


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def torment(folder: Path, strategy: str, left: Counter, rng: random.Random) -> Counter:
    """See one search to its end, and return its kills, counted by target and stage."""
    command = [sys.executable, "-m", "nas_a3c", "search", "--out", str(folder), "--resume"]
    command += ["--strategy", strategy, *OPTIONS]
    kills: Counter = Counter()
    kept: list[tuple] = []
    search = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    while left.total() and wait_for_a_moment(search, folder, rng):
        (target,) = rng.sample(list(left.elements()), 1)
        trainers = search.children()
        kept = query(folder, DONE)
        if target == "coordinator":
            search.kill()
            search.communicate()
            psutil.wait_procs(trainers, timeout=5)
            require(not any(map(is_alive, trainers)), "a trainer outlived its coordinator")
            require(query(folder, "PRAGMA integrity_check") in ([("ok",)], []), "damaged database")
            search = psutil.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            )
        elif living := list(filter(is_alive, trainers)):
            rng.choice(living).kill()
        else:
            continue
        require(query(folder, DONE)[: len(kept)] == kept, "a finished trial was lost")
        left[target] -= 1
        kills[f"{target} after {kept[-1][2] if kept else 'start'}"] += 1

    errors = search.communicate()[1]
    require(search.returncode == 0, errors)
    done = query(folder, DONE)
    require(done[: len(kept)] == kept, "a finished trial was lost")
    require(len({key for _, key, *_ in done}) == len(done), "a finished trial was repeated")
    require(query(folder, "PRAGMA integrity_check") == [("ok",)], "damaged database")
    require(not query(folder, "SELECT 1 FROM leaderboard WHERE status = 'running'"), "stuck trial")
    require((folder / "best.keras").exists(), "no model")
    return kills


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--coordinators", type=int, default=20)
    parser.add_argument("--trainers", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    left = Counter(coordinator=arguments.coordinators, trainer=arguments.trainers)
    rng, searches = random.Random(arguments.seed), 0
    with tempfile.TemporaryDirectory() as root:
        while left.total():
            folder, strategy = Path(root, str(searches)), STRATEGIES[searches % len(STRATEGIES)]
            kills = torment(folder, strategy, left, rng)
            ((accuracy,),) = query(folder, "SELECT test_accuracy FROM leaderboard WHERE is_best")
            print(f"{strategy}: test accuracy {accuracy:.1%}; kills {dict(kills)}", flush=True)
            searches += 1
    print(f"{searches} searches lost nothing, repeated nothing, and ended with a model.")


if __name__ == "__main__":
    main()
