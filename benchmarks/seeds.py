"""Per-seed results kept on disk, so that a benchmark can be stopped and continued."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

from nas_a3c.files import write_bytes

RESULTS = Path(__file__).parent / "results"

Figures = dict[str, float]


def measure(name: str, seeds: Iterable[int], run: Callable[[int], Figures]) -> list[Figures]:
    """The figures of `run` for each seed. Delete `results/NAME.json` to measure them anew."""
    file = RESULTS / f"{name}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    known = json.loads(file.read_text()) if file.exists() else {}
    figures = []
    for seed in seeds:
        if str(seed) not in known:
            known[str(seed)] = run(seed)
            write_bytes(file, json.dumps(known).encode())
        figures.append(known[str(seed)])
    return figures
