"""What all strategies share: a ledger of scores, a random state, and a way to save them."""

import threading
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from nas_a3c.controller.ledger import Ledger
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.errors import InputError
from nas_a3c.files import pack, unpack
from nas_a3c.records import Episode
from nas_a3c.search.environment import SearchEnv
from nas_a3c.search.scorer import Scorer, SearchOver
from nas_a3c.space.catalogue import Catalogue, Path
from nas_a3c.space.codecs import CODECS
from nas_a3c.space.layers import Architecture
from nas_a3c.space.protocol import Space


@dataclass(frozen=True)
class Turn:
    """One episode's number, from 1, and a random generator that no other episode shares."""

    number: int
    rng: np.random.Generator


Player = Callable[[Turn], Episode]


class Strategy(ABC):
    """Shared by all workers. The seed and the count of turns are its whole random state."""

    def __init__(self, settings: ControllerSettings, space: Space, seed: int) -> None:
        self.settings = settings
        self.catalogue = Catalogue(space)
        self.codec = CODECS[settings.actions](self.catalogue)
        self.ledger = Ledger(self.catalogue)
        self._seed = seed
        self._turns = 0
        self._turns_lock = threading.Lock()

    @abstractmethod
    def player(self, env: SearchEnv) -> AbstractContextManager[Player]:
        """What one worker calls to play an episode, for as long as it takes part."""

    def environment(self, scorer: Scorer) -> SearchEnv:
        return SearchEnv(self.codec, scorer, self.ledger, self.settings.failure_penalty)

    def next_turn(self) -> Turn:
        with self._turns_lock:
            self._turns += 1
            return Turn(self._turns, np.random.default_rng([self._seed, self._turns]))

    def follow(self, env: SearchEnv, path: Path | None, turn: Turn) -> Episode:
        """Play a claimed path or, for want of one, any that is new."""
        path = path or self.ledger.claim_any(turn.rng)
        if path is None:
            raise SearchOver("Every architecture of the space has been tried.")
        try:
            env.follow(path)
        finally:
            self.ledger.release(path)
        return Episode(worker=0, steps=tuple(env.steps))

    def observe(self, architecture: Architecture, value: float) -> None:
        """Take in an earlier score, oldest first. One from outside the space is ignored."""
        if (key := self.catalogue.key_of(architecture)) is not None:
            self.ledger.record(key, value)

    def state(self) -> bytes:
        """All that a resumed search needs but the scores, which `observe` brings back."""
        return pack(
            {
                "space": np.array(self.catalogue.fingerprint),
                "strategy": np.array(self._description()),
                "turns": np.array(self._turns),
                **self._learned(),
            }
        )

    def restore(self, state: bytes) -> None:
        try:
            saved = unpack(state)
            space, strategy, turns = str(saved["space"]), str(saved["strategy"]), saved["turns"]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError("The saved controller is damaged. Start a new search.") from error
        if strategy != self._description():
            raise InputError(
                f"The controller was saved with {strategy}, not {self._description()}. "
                "Use the options it was saved with."
            )
        if space != self.catalogue.fingerprint:
            raise InputError(
                "The controller was saved for other layers or another depth. "
                "Use the --space and --max-depth it was saved with."
            )
        self._relearn(saved)
        self._turns = int(turns)

    def _description(self) -> str:
        """The options that a saved state depends on."""
        return f"--strategy {self.settings.strategy}"

    def _learned(self) -> Mapping[str, np.ndarray]:
        return {}

    def _relearn(self, saved: Mapping[str, np.ndarray]) -> None:  # noqa: B027
        """The inverse of `_learned`."""
