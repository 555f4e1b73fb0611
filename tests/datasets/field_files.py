"""Writing small files as loggers, apps and instruments do."""

import numpy as np
import soundfile

from nas_a3c.datasets.summary import members

MOVES = ("rest", "shake")


def values(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).round(3)


def write(path, *parts):
    """A part is a line, or a list of rows of cells."""
    lines = [[p] if isinstance(p, str) else [",".join(map(str, row)) for row in p] for p in parts]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for part in lines for line in part))
    return path


def timed(seed, step=0.02, count=40):
    return [[round(n * step, 6), *own] for n, own in enumerate(values(count, 2, seed=seed))]


def write_logs(root, name="{label}/{n}.csv", count=6):
    names = [name.format(label=label, n=n) for label in MOVES for n in range(count)]
    return [write(root / name, "time,x,y", timed(seed)) for seed, name in enumerate(names)]


def write_sounds(root, names, **options):
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(root / name, values(2000, seed=seed) / 5, 8000, **options)


def write_series(path, titles, firsts, steps=12):
    own = values(len(firsts), steps)
    return write(path, [titles, *([*first, *row] for first, row in zip(firsts, own, strict=True))])


def splits_by(dataset, key):
    found = {}
    for name, _, split in members(dataset):
        found.setdefault(key(name), set()).add(split)
    return found


STEPS = [f"x{n}" for n in range(12)]
FIRSTS = [[MOVES[n % 2]] for n in range(30)]
