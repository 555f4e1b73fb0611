"""The search as a Gymnasium environment, whose scores come from children or from a table."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any, Protocol

import gymnasium
import numpy as np

from nas_a3c.controller.archive import FAILED
from nas_a3c.layers.choices import Architecture, architecture_of, format_architecture
from nas_a3c.records import Evaluation, Step
from nas_a3c.space.catalogue import ABSENT, Catalogue, Path


@dataclass(frozen=True)
class Score:
    value: float | None
    """Higher is better. None if the child failed, or only finished networks have scores."""
    failed: bool = False
    """The child failed by its own fault. This ends the episode, with a penalty."""
    lost: bool = False
    """A passing fault, no verdict on the child. The episode is dropped and teaches nothing."""
    cached: bool = False
    """The answer came from the memo and cost nothing."""
    name: str | None = None
    """The trial's name, where that is not just the decisions."""
    shown: float | None = None
    """The trial's own score, where the value is something else."""

    @classmethod
    def of(cls, evaluation: Evaluation, cached: bool) -> "Score":
        lost = evaluation.status == "fault" and not evaluation.is_hopeless
        return cls(evaluation.score, evaluation.is_hopeless, lost, cached, evaluation.architecture)


class Scorer(Protocol):
    """Scores architectures for many threads at once."""

    def score(self, architecture: Architecture) -> Score:
        """Block until the score is known. The empty architecture's is the baseline.

        Raises `SearchOver` when no more may be asked.
        """

    def progress(self) -> float:
        """The share of the search's budget that is spent, from 0 to 1."""


class EpisodeLost(Exception):  # noqa: N818
    """A passing fault took a score, so the episode teaches nothing."""


class SearchEnv(gymnasium.Env):
    """An episode starts from a baseline: the empty network, or the design that it edits.

    An action is an index into the step's choices, and one that is not allowed becomes the nearest
    that is. An observation is the actions so far. Given a path as the option `start`, an episode
    begins from that path's network, and only a step that departs from the path is scored.
    """

    def __init__(self, catalogue: Catalogue, scorer: Scorer, failure_penalty: float) -> None:
        widest = max(len(menu.choices) for menu in catalogue.menus)
        self.action_space = gymnasium.spaces.Discrete(widest)
        self.observation_space = gymnasium.spaces.Box(ABSENT, widest, (catalogue.depth,), np.int64)
        self.path: Path = ()
        self._start: Path = ()
        self.steps: list[Step] = []
        self.scores: dict[Path, float] = {}
        self.dead_end: Path | None = None
        self.novel = False
        self.scorer_seconds = 0.0
        self._catalogue, self._scorer = catalogue, scorer
        self._failure_penalty = failure_penalty
        self._latest = Score(None)
        self._paid = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.path, self.steps, self.scores, self.dead_end = (), [], {}, None
        self._start = (options or {}).get("start", ())
        baseline = self._score()
        # If the baseline failed, the first layer earns its whole score.
        self._latest, self._paid = replace(baseline, failed=False), baseline.value or 0.0
        self.novel = False
        return self._observation(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        allowed = np.flatnonzero(self._catalogue.allowed(self.path))
        self.path += (int(allowed[np.abs(allowed - action).argmin()]),)
        step, index = len(self.path) - 1, self.path[-1]
        menu = self._catalogue.menus[step]
        if is_change := index != (self._start[step] if self._start else menu.nothing):
            self._latest = self._score()
        score = self._latest
        reward = -self._failure_penalty if score.failed else 0.0
        if score.value is not None:
            reward, self._paid = score.value - self._paid, score.value
        described = score.name or format_architecture(self._architecture)
        shown = score.value if score.shown is None else score.shown
        self.steps.append(
            Step(str(menu.choices[index]), described, reward, shown, offered=len(allowed))
        )
        edited = self._catalogue.stops_at_loss and is_change
        is_last = edited and (reward <= 0 or not self._catalogue.can_add(self.path))
        self.dead_end = self._reached if score.failed or is_last else None
        over = bool(self.dead_end) or len(self.path) == self._catalogue.depth
        return self._observation(), reward, over, False, {}

    @property
    def _reached(self) -> Path:
        return self.path + self._start[len(self.path) :]

    @property
    def _architecture(self) -> Architecture:
        return architecture_of(self._catalogue.decisions(self._reached))

    def _score(self) -> Score:
        started = time.perf_counter()
        score = self._scorer.score(self._architecture)
        self.scorer_seconds += time.perf_counter() - started
        if score.lost:
            raise EpisodeLost
        if score.failed or (score.value is not None and not math.isfinite(score.value)):
            score = replace(score, value=None, failed=True)
        if score.failed or score.value is not None:
            self.scores[self._reached] = FAILED if score.value is None else score.value
            self.novel |= not score.cached
        return score

    def _observation(self) -> np.ndarray:
        return np.array(self.path + (ABSENT,) * (self._catalogue.depth - len(self.path)), np.int64)
