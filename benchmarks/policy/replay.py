"""A search among branches, replayed on a recording: real solves, of points that are at hand."""

from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
from scipy.linalg import lapack

from benchmarks.policy.record import COUNTS, inputs_of, space_of
from nas_a3c.errors import SearchOver
from nas_a3c.evaluator import ridge
from nas_a3c.layers.choices import Architecture
from nas_a3c.searchers.environment import Score
from nas_a3c.space import branches
from nas_a3c.space.design import PLAIN, Branch
from nas_a3c.space.moves.branching import default_branches, front_ends
from nas_a3c.space.moves.observations import BranchObserver
from nas_a3c.targets import Classes, Predictions

CENTRES = 256
"""That a branch's head is priced with."""

_READER = ridge.Reader(np.zeros(0), np.zeros(0), axes=np.zeros(0))


class Recording:
    def __init__(self, file: Path) -> None:
        arrays = np.load(file)
        self.name, self.source = file.stem, str(arrays["source"])
        self.inputs = inputs_of(tuple(arrays["shape"].tolist()), float(arrays["rate"]) or None)
        self.labels, self.groups = arrays["labels"], arrays["groups"]
        self._points = dict(zip(arrays["branches"].tolist(), arrays["points"], strict=True))
        usual = front_ends(self.inputs.grid[0], self.inputs.rate)[0]
        defaults = default_branches(self.inputs, usual, COUNTS[1])
        # A menu spells a pooling's one segment out, and leaves out the default's odd numbers.
        self.defaults = [each for each in defaults if str(each) in self._points]
        self.space, self.costs = cache(self._space), cache(self._cost)
        self.points = cache(lambda branch: self._points[str(branch)])

    def _space(self, room: int):
        """With a limit that leaves room for about so many of the default branches."""
        usual = np.median([sum(self.costs(each)) for each in self.defaults])
        limit = (room + 0.2) * float(usual)
        return space_of(self.inputs, lambda branch: sum(self.costs(branch)) / limit), limit

    def _cost(self, branch: Branch) -> tuple[int, int]:
        """The FLOPs of its front end, which branches share, and its own."""
        costs = branches.costs_along(self.inputs, branch)
        own, features = 1 + (branch.stem != PLAIN), costs[-1].shape[0]
        head = 2 * (features + CENTRES) * (1 + min(features, branches.DIRECTIONS))
        return sum(e.flops for e in costs[:-own]), head + sum(e.flops for e in costs[-own:])


def _likeness(recording: Recording, rows: np.ndarray, branch: Branch) -> np.ndarray:
    return _READER.likeness(recording.points(branch)[rows].astype(np.float32), len(rows))


class Replay:
    """A `Scorer` that keeps branches as a real run's does, and counts its children."""

    def __init__(self, recording: Recording, room: int, rows: np.ndarray, budget: int) -> None:
        """`rows` are the examples that the search sees."""
        self._recording, self._rows, self.budget = recording, rows, budget
        self.space, self._limit = recording.space(room)
        self.observer, self.children = BranchObserver(self.space), 0
        self._labels = recording.labels[rows]
        self._target = Classes.of(self._labels, recording.labels.max() + 1, "accuracy")
        self._known = ridge.Labels(self._target, self._labels, recording.groups[rows])
        self._merits: dict[frozenset[Branch], float] = {}
        self._likeness = lru_cache(32)(partial(_likeness, recording, rows))
        self._best: tuple[float, Branch | None] = 0.0, None
        start = self._packed(recording.defaults)
        self._tune(start)
        self.kept = {e: self.merit(start) - self.merit(start - {e}) for e in sorted(start, key=str)}
        self.history = [(0, start)]
        """What would be delivered, after each number of children at which that changed."""

    def progress(self) -> float:
        return self.children / self.budget

    def score(self, architecture: Architecture) -> Score:
        holder = frozenset(self.kept)
        if not architecture:
            self.observer.keep(self.kept, self.merit(holder))
            return Score(0.0, cached=True)
        if (branch := self.space.branch(architecture)) is None:
            return Score(None, cached=True)
        design = self._with(branch)
        if not (cached := design in self._merits):
            if self.children >= self.budget:
                raise SearchOver
            self.children += 1
        gain = self.merit(design) - self.merit(holder)
        self.observer.record(branch, gain)
        self._best = max(self._best, (gain, branch), key=lambda each: each[0])
        if len(architecture) == self.space.depth:
            (best, chosen), self._best = self._best, (0.0, None)
            if chosen:
                design = self._with(chosen)
                self.kept = {b: w for b, w in (self.kept | {chosen: best}).items() if b in design}
                self.history.append((self.children, design))
        return Score(gain, cached=cached)

    def merit(self, design: frozenset[Branch]) -> float:
        if design not in self._merits:
            self._merits[design] = self._solved(self._kernel(design)) if design else 0.0
        return self._merits[design]

    def unseen_merit(self, design: frozenset[Branch]) -> float:
        """On the examples that the search did not see."""
        count, labels = len(self._rows), self._recording.labels[len(self._recording.groups) :]
        rows = np.r_[self._rows, len(self._recording.groups) : len(self._recording.labels)]
        points = (self._recording.points(each)[rows].astype(np.float32) for each in design)
        kernel = sum(_READER.likeness(each, count) for each in points) / len(design)
        found = ridge.solve(kernel[:count], self._known, count, self._penalties)
        outputs = self._target.outputs(kernel[count:] @ found.kernel + found.bias)
        return Predictions.of(self._target, outputs, labels, None).merit

    def _with(self, branch: Branch) -> frozenset[Branch]:
        return self._packed([branch, *sorted(self.kept, key=lambda each: -self.kept[each])])

    def _packed(self, wanted: list[Branch]) -> frozenset[Branch]:
        taken, views, room = set(), set(), self._limit
        for branch in wanted:
            front, own = self._recording.costs(branch)
            if branch not in taken and (cost := own + front * (branch.view not in views)) <= room:
                taken, views, room = taken | {branch}, views | {branch.view}, room - cost
        return frozenset(taken)

    def _kernel(self, design: frozenset[Branch]) -> np.ndarray:
        return sum(map(self._likeness, sorted(design, key=str))) / len(design)

    def _tune(self, design: frozenset[Branch]) -> None:
        found = ridge.solve(
            self._kernel(design), self._known, len(self._rows), ridge.PENALTIES[::2]
        )
        self._penalties = (found.penalty,)

    def _solved(self, kernel: np.ndarray) -> float:
        logits = ridge.solve(kernel, self._known, len(kernel), self._penalties).logits
        return Predictions.of(self._target, self._target.outputs(logits), self._labels, None).merit


class QuickReplay(Replay):
    """For training. It holds out single examples, and tries three sharpnesses in one pass."""

    def _solved(self, kernel: np.ndarray) -> float:
        system = kernel + 1 + self._penalties[0] * np.eye(len(kernel), dtype=np.float32)
        root = lapack.strtri(lapack.spotrf(system.T, lower=True)[0], lower=True)[0]
        wanted = self._target.encode(self._labels)
        slopes = root.T @ (root @ (wanted - 1 / self._target.width))
        scores = wanted - slopes / np.square(root).sum(axis=0)[:, None]
        gaps = (scores - (scores * wanted).sum(axis=1, keepdims=True)).T
        powers = np.exp(np.minimum(60, np.float32([3, 6, 12])[:, None, None] * gaps))
        loss = np.log(powers.sum(axis=1)).mean(axis=1).min()
        return float(0.3 * np.mean(gaps.max(axis=0) <= 0) + 0.7 * np.exp(-loss))
