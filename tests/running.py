"""Running the command as a user does, and reading what it left."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing

COMMAND = [sys.executable, "-m", "nas_a3c"]

TINY_SPACE = """
stem = "flatten"

[[layer]]
kind = "dense"
width = [8, 12, 16, 24, 32]
"""


def command(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )


def query(folder, sql):
    with closing(sqlite3.connect(f"{(folder / 'search.db').as_uri()}?mode=ro", uri=True)) as db:
        return db.execute(sql).fetchall()


def first_scores(folder):
    return query(
        folder,
        "SELECT architecture, score FROM evaluations e JOIN trials t ON t.id = e.trial "
        "WHERE purpose = 'score' AND e.status = 'done' ORDER BY e.id",
    )


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
