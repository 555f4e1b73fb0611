"""What the shipped policy sees of each choice in the space of branches, and what it is paid.

A choice is shown as the branch that it would make: its traits, its cost, how branches like it have
been rewarded so far, and whether one like it is kept already. None of that names a place in a
menu, so one set of weights serves every task.
"""

import hashlib
import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nas_a3c.inputs import InputSpec
from nas_a3c.layers.choices import Decisions
from nas_a3c.layers.fixed import POOLINGS
from nas_a3c.layers.front_ends import FRONT_ENDS
from nas_a3c.space import branches
from nas_a3c.space.design import PLAIN, Branch
from nas_a3c.space.moves import branching
from nas_a3c.space.moves.branching import BranchSpace

TRAITS = (*FRONT_ENDS, "centred", "window", "plain", "dilation", "count", *POOLINGS, "segments")
"""These are a row's first columns. A Gaussian action is a point among them."""

_VIEW = dict.fromkeys(FRONT_ENDS, 2.0) | {"centred": 0.5, "window": 1.0}
_LAYER = {"plain": 3.0, "dilation": 2.5}
_POOLING = dict.fromkeys(POOLINGS, 0.3) | {"segments": 1.0, "count": 0.7}
_RESPECTS = (
    _VIEW | {"centred": 3.0, "window": 9.0},
    _VIEW,
    _LAYER,
    {"plain": 3.0, "count": 4.0},
    dict.fromkeys(POOLINGS, 2.0),
    {"segments": 4.0},
    _VIEW | _LAYER,
    _VIEW | _LAYER | _POOLING,
)
"""Two branches may be alike in these respects. Each says how fast likeness falls by trait."""
_FALLS = np.array([[each.get(trait, 0) for each in _RESPECTS] for trait in TRAITS], np.float32)

_FIXED, _OF_THE_SEARCH = len(TRAITS) + 9, 12
COLUMNS = _FIXED + 5 * len(_RESPECTS) + _OF_THE_SEARCH + 2
"""A row has this many columns. The last says whether its choice is allowed."""

REMEMBERED = 200
FADING = 0.85
"""What is left of a result's weight each time that the kept branches change."""


def fingerprint() -> str:
    """Hash the space and its observations. Shipped weights are stored with their fingerprint."""
    views = branching.front_ends(128, None), branching.front_ends(8_000, 8_000)
    menus = views, branching.DILATIONS, branching.SEGMENTS
    return hashlib.sha256(repr((branching.VERSION, menus, _RESPECTS, COLUMNS)).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class Offer:
    places: np.ndarray
    branches: list[Branch]
    facts: np.ndarray


class BranchObserver:
    """Turns one search's gains into observations and rewards. Threads may share it."""

    def __init__(self, space: BranchSpace) -> None:
        self.space, self._lock = space, threading.Lock()
        self.rows = max(len(space.choices(step)) for step in range(space.depth))
        self._kept: Mapping[Branch, float] = {}
        self._error = 1.0
        self._present: dict[Branch, float] = {}
        """These gains are over the branches now kept, so asking for one again costs nothing."""
        self._traits = self._kept_traits = np.zeros((0, len(TRAITS)), np.float32)
        self._gains = self._weights = self._worths = np.zeros(0)

    def keep(self, worths: Mapping[Branch, float], merit: float) -> None:
        with self._lock:
            if worths.keys() != self._kept.keys():
                self._present, self._weights = dict.fromkeys(worths, 0.0), FADING * self._weights
            self._kept, self._error = worths, max(1e-3, 1 - merit)
            self._kept_traits = np.array([traits(self.space.inputs, each) for each in worths])
            self._worths = np.tanh(np.array(list(worths.values())) / (0.1 * self._error))

    def record(self, branch: Branch, gain: float, *, is_present: bool = True) -> None:
        with self._lock:
            if branch not in self._present:
                self._traits = np.vstack([self._traits, traits(self.space.inputs, branch)])
                self._traits = self._traits[-REMEMBERED:]
                self._gains = np.append(self._gains, gain)[-REMEMBERED:]
                self._weights = np.append(self._weights, 1)[-REMEMBERED:]
            if is_present:
                self._present[branch] = gain

    def is_new(self, decisions: Decisions) -> bool:
        """Whether these decisions would cost a child."""
        branch = self.space.branch(decisions)
        return branch is not None and branch not in self._present

    def observe(self, decisions: Decisions, gains: Sequence[float]) -> np.ndarray:
        """Make a row for each choice. `gains` are those of the children that this episode cost."""
        offer = _offer(self.space, decisions)
        own = offer.facts[:, : len(TRAITS)]
        with self._lock:
            is_known = np.array([each in self._present for each in offer.branches])
            tried, kept = _likeness(own, self._traits), _likeness(own, self._kept_traits)
            ranks = self._ranks(self._gains)
            amounts = self._weights @ tried
            evidence = (
                (self._weights * ranks) @ tried / (amounts + 0.5),
                amounts / (amounts + 2),
                ((1 + ranks[:, None]) / 2 * tried).max(axis=1, initial=0),
                kept.max(axis=1, initial=0),
                self._worths @ kept / (kept.sum(axis=1) + 0.5),
            )
            search = np.tile(self._of_the_search(decisions, gains), (len(own), 1))
        # An episode is not to end with nothing tried, while it can help that.
        is_due = not gains and len(decisions) + 1 == self.space.depth and not is_known.all()
        rows = np.zeros((self.rows, COLUMNS), np.float32)
        rows[offer.places] = np.column_stack(
            [offer.facts, *evidence, search, is_known, ~(is_known & is_due)]
        )
        return rows

    def earnings(self, gains: Sequence[float]) -> float:
        """Reward an episode by the best of its children's gains, discounted for their number.

        A loss is not kept, so it counts for little. The unit is the size of recent gains.
        """
        if not gains:
            return 0.0
        with self._lock:
            recent = np.abs(self._gains[-30:])
            usual = (recent.sum() + 0.12 * self._error) / (len(recent) + 4)
        return min(3, float(np.logaddexp(0, 3 * max(gains) / usual)) / 3) / len(gains) ** 0.7

    def _ranks(self, gains: np.ndarray) -> np.ndarray:
        """Rank these gains among those so far, from -1 to 1."""
        order = np.sort(self._gains)
        places = order.searchsorted(gains, "left") + order.searchsorted(gains, "right")
        return (places - len(order)) / (len(order) + 1)

    def _of_the_search(self, decisions: Decisions, gains: Sequence[float]) -> list[float]:
        latest = self.space.branch(decisions) if decisions else None
        marks = np.array([0, max(gains, default=0), self._present.get(latest, 0) if latest else 0])
        return [
            *(len(decisions) == step for step in range(self.space.depth)),
            *self._ranks(marks),
            *np.tanh(marks[1:] / (0.1 * self._error)),
            len(gains) / 2,
            len(self._gains) / (len(self._gains) + 16),
            len(self._kept) / (len(self._kept) + 4),
            math.sqrt(self._error),
        ]


@lru_cache(maxsize=100_000)
def traits(inputs: InputSpec, branch: Branch) -> np.ndarray:
    view, layer, (pooling,) = branch.view, branch.stem, branch.layers
    found = {view.kind: 1.0, pooling.kind: 1.0, "centred": float(view.get("centred"))}
    if window := float(view.get("window")):
        found["window"] = math.log2(window / math.sqrt(inputs.grid[0])) / 3
    if layer == PLAIN:
        found["plain"] = 1.0
    else:
        found["dilation"] = math.log2(float(layer["dilation"]) / 8) / 3
        found["count"] = math.log2(float(layer["count"]) / 16) / 3
    found["segments"] = math.log2(float(pooling.get("segments", 1))) / 3
    return np.array([found.get(each, 0) for each in TRAITS], np.float32)


def nearest(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Pick the allowed choice whose traits are nearest to each Gaussian action, unsquashed."""
    own = rows[:, : len(TRAITS)]
    distances = np.square(own).sum(axis=1) - 2 * points @ own.T
    return np.where(rows[:, -1], distances, np.inf).argmin(axis=1)


@lru_cache(maxsize=100_000)
def _offer(space: BranchSpace, decisions: Decisions) -> Offer:
    places, menu = np.flatnonzero(space.allowed(decisions)), space.choices(len(decisions))
    found = [space.leads_to((*decisions, menu[place])) for place in places.tolist()]
    return Offer(places, found, np.array([_facts(space, each) for each in found], np.float32))


def _facts(space: BranchSpace, branch: Branch) -> list[float]:
    (steps, _, channels), share = space.inputs.grid, space.share(branch)
    *_, before, last, features = [each.shape for each in branches.costs_along(space.inputs, branch)]
    read = last if branch.stem == PLAIN else before
    reach = 8 * float(branch.stem.get("dilation")) / read[0]
    return [
        *traits(space.inputs, branch),
        *(math.sqrt(share), math.log(share + 0.01) / 3, math.sqrt(reach)),
        *(math.log2(size / 64) / 5 for size in (read[0], features[0], min(steps, 16_000))),
        *(math.log2(min(size, 64)) / 5 for size in (read[-1], channels)),
        steps > branching.LONG,
    ]


def _likeness(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Rate likeness from 0 to 1, indexed by one of ours, one of theirs, and the respect."""
    return np.exp(-np.abs(ours[:, None] - theirs) @ _FALLS)
