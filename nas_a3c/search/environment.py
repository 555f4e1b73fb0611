"""The search as a Gymnasium environment: add a layer, and earn the change in score."""

import math
import time
from typing import Any

import gymnasium
import numpy as np

from nas_a3c.controller.ledger import FAILED, Ledger
from nas_a3c.records import Step
from nas_a3c.search.scorer import Score, Scorer
from nas_a3c.space.catalogue import Path
from nas_a3c.space.codecs import Codec
from nas_a3c.space.layers import NOTHING, Architecture, architecture_of, format_architecture


class EpisodeLost(Exception):  # noqa: N818
    """A passing fault took a score, so the episode teaches nothing."""


class SearchEnv(gymnasium.Env):
    """An episode starts from the empty network, whose score is the baseline.

    An action that is not allowed is repaired, and `info["action_mask"]` tells a discrete policy
    which are. Every score is written to the ledger.
    """

    def __init__(
        self, codec: Codec, scorer: Scorer, ledger: Ledger, failure_penalty: float
    ) -> None:
        self.observation_space = codec.observation_space
        self.action_space = codec.action_space
        self.scorer = scorer
        self.depth_limit: int | None = None
        self.steps: list[Step] = []
        self.found_new = False
        """Whether the episode met a score that was not in the memo."""
        self.waited = 0.0
        """Seconds spent in the scorer, over all episodes."""
        self._codec, self._catalogue = codec, codec.catalogue
        self._ledger = ledger
        self._failure_penalty = failure_penalty
        self._path: Path = ()
        self._latest = Score(None)
        self._paid = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._path, self.steps = (), []
        baseline = self._score(())
        self._latest, self._paid = Score(baseline.value), baseline.value or 0.0
        self.found_new = False
        return self._observe()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        (index,) = self._codec.decode(len(self._path), np.asarray(action)[None], self._allowed())
        self._add(int(index))
        observation, info = self._observe()
        return observation, self.steps[-1].reward, self._over, False, info

    def follow(self, path: Path) -> None:
        """Play a whole episode whose decisions are already taken."""
        self.reset()
        while not self._over:
            self._add(path[len(self._path)])

    @property
    def _over(self) -> bool:
        return self._latest.failed or len(self._path) == self._catalogue.depth

    def _add(self, index: int) -> None:
        self._path += (index,)
        decisions = self._catalogue.decisions(self._path)
        architecture = architecture_of(decisions)
        if decisions[-1] != NOTHING:
            self._latest = self._score(architecture)
        score = self._latest
        reward = -self._failure_penalty if score.failed else 0.0
        if score.value is not None:
            reward, self._paid = score.value - self._paid, score.value
        described = format_architecture(architecture)
        self.steps.append(Step(str(decisions[-1]), described, reward, score.value))

    def _score(self, architecture: Architecture) -> Score:
        started = time.perf_counter()
        score = self.scorer.score(architecture)
        self.waited += time.perf_counter() - started
        if score.lost:
            raise EpisodeLost
        if score.failed or (score.value is not None and not math.isfinite(score.value)):
            score = Score(None, failed=True, cached=score.cached)
        if score.failed or score.value is not None:
            value = FAILED if score.value is None else score.value
            self._ledger.record(self._catalogue.key(self._path), value)
            self.found_new |= not score.cached
        return score

    def _allowed(self) -> np.ndarray:
        return self._catalogue.allowed(self._path, self.depth_limit)[None]

    def _observe(self) -> tuple[np.ndarray, dict[str, Any]]:
        (observation,) = self._codec.observe(np.array([self._path], dtype=int))
        masks = None if self._over else self._codec.action_masks(self._allowed())
        return observation, {} if masks is None else {"action_mask": masks[0].astype(np.int8)}
