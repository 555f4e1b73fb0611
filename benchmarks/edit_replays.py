"""What the recordings in `benchmarks/recorded` say about ranking, and about choosing edits.

    python -m benchmarks.edit_replays [--seeds 10]

The first table is Kendall's tau with the longest training, over the designs that had one. A search
ranks those that earn a rematch by that, ahead of the others by their first scores. The second has
the share of its opening's error that the best edit so far removes in a rematch, as a mean over the
recordings. Only single edits were recorded, so an episode makes one.
"""

import argparse
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.stats import kendalltau, sem

from benchmarks.recordings import RECORDED
from benchmarks.seeds import Figures, measure
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.errors import SearchOver
from nas_a3c.layers.choices import NOTHING, Architecture, Choice, Decisions
from nas_a3c.modes.incumbent import REMATCH_WORTH
from nas_a3c.searchers import make_searcher
from nas_a3c.searchers.environment import Score
from nas_a3c.searchers.loop import run_episodes
from nas_a3c.space.moves.editing import EDITS

TIMES = (1, 3, 6, 12)
"""In first scores. An edit counts if it is begun within that time."""
UNIFORM = "any edit alike"


class Recording:
    """One task's best opening and its single edits, as a space to search."""

    depth = len(EDITS)
    stops_at_loss = True

    def __init__(self, file: Path) -> None:
        recorded = json.loads(file.read_text())
        self.name, self.children = file.stem, recorded["children"]
        self.start = self.children[recorded["start"]]
        offered = (edit for part in EDITS for edit in part)
        self.edits = {e: self.children[str(e)] for e in offered if str(e) in self.children}

    def choices(self, step: int) -> Sequence[Choice]:
        return NOTHING, *EDITS[step]

    def allowed(self, decisions: Decisions) -> np.ndarray:
        room = set(decisions) <= {NOTHING}
        return np.array([True, *(room and edit in self.edits for edit in EDITS[len(decisions)])])

    def gain(self, edit: Choice) -> float:
        """The share of the opening's error, plus a point, that is gone in a rematch it earned."""
        child, before = self.edits[edit], self.start["rematch"][0]
        reached = child["rematch"][0] if child["promises"] else 0.0
        return max(0.0, reached - before) / (1.01 - before)

    def price(self, edit: Choice) -> int:
        """In first scores."""
        return 1 + REMATCH_WORTH * self.edits[edit]["promises"]


def rankings(recording: Recording) -> list[float]:
    """Of first scores alone, of a search, and of rematches for all."""
    known = [each for each in recording.children.values() if "longer" in each]
    first, rematch, longer = (
        np.array([each[stage][0] for each in known]) for stage in ("first", "rematch", "longer")
    )
    is_rematched = [each["promises"] or each is recording.start for each in known]
    ranked = first, np.where(is_rematched, 1 + rematch, first), rematch
    return [len(known), *(kendalltau(each, longer).statistic for each in ranked)]


class Replay:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.tried: list[Choice] = []

    def progress(self) -> float:
        return min(1.0, sum(map(self._recording.price, self.tried)) / TIMES[-1])

    def score(self, architecture: Architecture) -> Score:
        if self.progress() == 1:
            raise SearchOver
        if not architecture:
            return Score(self._recording.start["first"][0], cached=True)
        (edit,) = architecture
        if not (cached := edit in self.tried):
            self.tried.append(edit)
        return Score(self._recording.edits[edit]["first"][0], cached=cached)


def searched(recording: Recording, strategy: str, seed: int) -> list[Choice]:
    """The edits, in the order that they were tried."""
    if strategy == UNIFORM:
        return list(np.random.default_rng(seed).permutation(list(recording.edits)))
    scorer, settings = Replay(recording), ControllerSettings(strategy=strategy)
    run_episodes(make_searcher(settings, recording, seed), scorer)
    return scorer.tried


def best_gains(recording: Recording, tried: Sequence[Choice]) -> list[float]:
    gains, prices = (np.array(list(map(f, tried))) for f in (recording.gain, recording.price))
    return [100 * gains[np.cumsum(prices) - prices < time].max() for time in TIMES]


def mean_gains(tasks: Sequence[Recording], strategy: str, seed: int) -> Figures:
    gains = [best_gains(each, searched(each, strategy, seed)) for each in tasks]
    return dict(zip(map(str, TIMES), map(fmean, zip(*gains, strict=True)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    tasks = [Recording(file) for file in sorted(RECORDED.glob("*.json"))]
    print("| Task | Designs | First scores | A search | All rematched |\n" + "| --- " * 5 + "|")
    for each in tasks:
        if "longer" in each.start:
            print(f"| {each.name} |", " | ".join(f"{e:.2g}" for e in rankings(each)), "|")
    print("\n| Time |", " | ".join(map(str, TIMES)), "|\n" + "| --- " * (1 + len(TIMES)) + "|")
    for strategy in ("actor-critic", "random", UNIFORM):
        figures = measure(f"edits-{strategy}", seeds, partial(mean_gains, tasks, strategy))
        columns = np.transpose([list(each.values()) for each in figures])
        cells = (f"{each.mean():.1f} ± {sem(each):.1f}" for each in columns)
        print(f"| {strategy} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
