"""Record every branch's points on every task, so that any design is then solved in milliseconds.

    python -m benchmarks.policy.record --suite FOLDER --archive FOLDER --aeon FOLDER

`--aeon` is the folder `datasets/data` of that package. A task that is recorded is not recorded
again, and several of these commands may share the work.
"""

import argparse
from functools import cache, reduce
from itertools import groupby
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from benchmarks.policy.tasks import RECORDINGS, Examples, tasks
from nas_a3c.evaluator.fitting import FittedBlock, fit_block, leading_sample
from nas_a3c.evaluator.ridge import Reader
from nas_a3c.files import pack, write_bytes
from nas_a3c.inputs import VALUES, InputSpec
from nas_a3c.layers.blocks import Block
from nas_a3c.space import branches
from nas_a3c.space.moves.branching import BranchSpace, front_ends

COUNTS = 8, 16, 32


def space_of(inputs: InputSpec, share=lambda branch: 0.0) -> BranchSpace:
    usual, others = front_ends(inputs.grid[0], inputs.rate)
    return BranchSpace(inputs, usual + others, COUNTS, share)


def inputs_of(shape: tuple[int, ...], rate: float | None) -> InputSpec:
    """For signals that are standardised."""
    ones = (1.0,) * shape[1]
    return InputSpec(shape, VALUES, "none", mean=(0.0,) * shape[1], deviation=ones, rate=rate)


def record(examples: Examples) -> dict[str, np.ndarray]:
    searched, signals = len(examples.groups), examples.signals
    signals = (signals - signals[:searched].mean((0, 1))) / (signals[:searched].std((0, 1)) + 1e-9)
    inputs = inputs_of(signals.shape[1:], examples.rate)
    offered = sorted(space_of(inputs).branches(), key=lambda e: (str(e.view), str(e.stem)))
    points = np.zeros((len(offered), len(signals), 1 + branches.DIRECTIONS), np.float16)
    rows = iter(points)
    for _, of_view in groupby(offered, lambda each: each.view):
        viewed = None
        for _, alike in groupby(of_view, lambda each: each.stem):
            routes = [branches.route(inputs, each) for each in alike]
            *front, last = routes[0][:-1]
            front, layer = (front, [last]) if hasattr(last, "dilation") else ([*front, last], [])
            viewed = reduce(_through, front, inputs.to_grid(signals)) if viewed is None else viewed
            maps = reduce(_through, layer, viewed)
            for route in routes:
                features = np.asarray(_pooling(route[-1], maps.shape[1:]).model(maps))
                directions = 1 + min(branches.DIRECTIONS, features.shape[1])
                reader = Reader.of(features[:searched], directions).evened(0)
                next(rows)[:, -directions:] = reader.points(features)
    return {
        "branches": np.array(list(map(str, offered))),
        "points": points,
        "labels": examples.labels,
        "groups": examples.groups,
        "shape": np.array(inputs.shape),
        "rate": np.array(examples.rate or 0),
    }


def _through(values: np.ndarray, block: Block) -> np.ndarray:
    fitted = fit_block(block, leading_sample(values), seed=0)
    return np.asarray(fitted.model(values.astype(np.float32)))


@cache
def _pooling(block: Block, shape: tuple[int, ...]) -> FittedBlock:
    return fit_block(block, np.zeros((1, *shape)), seed=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("suite", "archive", "aeon"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    options = parser.parse_args()
    RECORDINGS.mkdir(parents=True, exist_ok=True)
    for task in tasks(options.suite, options.archive, options.aeon):
        file = RECORDINGS / f"{task.name}.npz"
        try:
            with FileLock(file.with_suffix(".lock"), blocking=False):
                if not file.exists():
                    arrays = record(task.load()) | {"source": np.array(task.source)}
                    write_bytes(file, pack(arrays))
                    print(task.name, arrays["points"].shape, flush=True)
        except Timeout:
            continue


if __name__ == "__main__":
    main()
