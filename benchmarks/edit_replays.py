"""Replay the actor-critic and random edits on the recordings in `benchmarks/recorded`.

    python -m benchmarks.edit_replays [--seeds 100]

It prints the points of validation accuracy by which the best edit so far beats the opening, as a
mean over the tasks. Only single edits were recorded, so an episode makes one.
"""

import argparse
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.stats import sem

from benchmarks.recordings import RECORDED
from benchmarks.seeds import Figures, measure
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.errors import SearchOver
from nas_a3c.searchers import make_searcher
from nas_a3c.searchers.environment import Score
from nas_a3c.searchers.loop import run_episodes
from nas_a3c.space.choices import NOTHING, Architecture, Choice, Decisions, parse_choice
from nas_a3c.space.editing import EDITS

CHILDREN = (1, 2, 4, 8, 16)
UNIFORM = "any edit alike"


class Recording:
    """One task's best opening and its single edits, as a space to search."""

    depth = len(EDITS)
    stops_at_loss = True

    def __init__(self, file: Path) -> None:
        recorded = json.loads(file.read_text())
        self.starts = [each["score"] for each in recorded["start"]]
        self.scores = {parse_choice(edit): e["score"] for edit, e in recorded["edits"].items()}

    def choices(self, step: int) -> Sequence[Choice]:
        return NOTHING, *EDITS[step]

    def allowed(self, decisions: Decisions) -> np.ndarray:
        room = set(decisions) <= {NOTHING}
        return np.array([True, *(room and edit in self.scores for edit in EDITS[len(decisions)])])

    def gain(self, score: float) -> float:
        return 100 * max(0.0, score - fmean(self.starts))


class Replay:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.scores: dict[Choice, float] = {}

    def progress(self) -> float:
        return len(self.scores) / CHILDREN[-1]

    def score(self, architecture: Architecture) -> Score:
        if len(self.scores) == CHILDREN[-1]:
            raise SearchOver
        if not architecture:
            return Score(self._recording.starts[0], cached=True)
        (edit,) = architecture
        cached = edit in self.scores
        return Score(self.scores.setdefault(edit, self._recording.scores[edit]), cached=cached)


def searched(recording: Recording, strategy: str, seed: int) -> list[float]:
    """The scores of the edits, in the order that they were tried."""
    if strategy == UNIFORM:
        return np.random.default_rng(seed).permutation([*recording.scores.values()]).tolist()
    scorer, settings = Replay(recording), ControllerSettings(strategy=strategy)
    run_episodes(make_searcher(settings, recording, seed), scorer)
    return list(scorer.scores.values())


def mean_gains(recordings: Sequence[Recording], strategy: str, seed: int) -> Figures:
    tried = {each: searched(each, strategy, seed) for each in recordings}
    return {
        str(count): fmean(each.gain(max(scores[:count])) for each, scores in tried.items())
        for count in CHILDREN
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=100)
    seeds = range(parser.parse_args().seeds)
    recordings = [Recording(file) for file in sorted(RECORDED.glob("*.json"))]
    print("| Children |", " | ".join(map(str, CHILDREN)), "|\n" + "| --- " * 6 + "|")
    for strategy in ("actor-critic", "random", UNIFORM):
        figures = measure(f"edits-{strategy}", seeds, partial(mean_gains, recordings, strategy))
        columns = np.transpose([list(each.values()) for each in figures])
        cells = (f"{each.mean():.2f} ± {sem(each):.2f}" for each in columns)
        print(f"| {strategy} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
