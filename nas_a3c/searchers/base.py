"""A searcher is asked for episodes and told how they went. It has no clock and no store."""

import threading
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

import numpy as np

from nas_a3c.controller.archive import Archive
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.errors import InputError
from nas_a3c.files import pack, unpack
from nas_a3c.layers.choices import Architecture
from nas_a3c.records import Episode, Step
from nas_a3c.space.catalogue import Catalogue, Path
from nas_a3c.space.decisions import Space


@dataclass(frozen=True)
class Turn:
    """What a searcher knows when it is asked for an episode."""

    worker: int
    number: int
    rng: np.random.Generator
    progress: float
    """The share of the search's budget that is spent."""


@dataclass(frozen=True)
class Proposal:
    """An episode to play."""

    turn: Turn
    path: Path
    """The decisions, which are claimed in the archive so that no other worker plays them."""
    start: Path = field(default=(), kw_only=True)
    """Earlier decisions that it begins from, each of which stands until its step is reached."""

    def choose(self, taken: Path, reward: float) -> int:
        """Make the next decision. `reward` is for the last one, should a policy need it."""
        return self.path[len(taken)]


@dataclass(frozen=True)
class Result:
    proposal: Proposal
    steps: tuple[Step, ...]
    scores: Mapping[Path, float]
    """The score of each network on the way, which is `FAILED` for a child that failed."""
    dead_end: Path | None
    """The path at which the episode ended early, as any that gets there would."""
    novel: bool
    """Whether any score was not in the memo."""
    complete: bool
    """False if a fault or the end of the search cut the episode short. Its scores still count."""


class Searcher(ABC):
    """Proposes episodes to all workers. The seed and the count of turns are its random state."""

    def __init__(self, settings: ControllerSettings, space: Space, seed: int) -> None:
        self.settings = settings
        self.catalogue = Catalogue(space)
        self.archive = Archive(self.catalogue)
        self._seed = seed
        self._turns = 0
        self._turns_lock = threading.Lock()

    @abstractmethod
    def ask(self, turn: Turn) -> Proposal | None:
        """Propose the next episode, or None if every architecture has been tried."""

    def tell(self, result: Result) -> Episode:
        """Learn from a proposal's result, and return the episode's record. Once for each `ask`."""
        for path, score in result.scores.items():
            self.archive.record(self.catalogue.key(path), score)
        if result.dead_end:
            self.archive.close(self.catalogue.key(result.dead_end))
        if result.proposal.path:
            self.archive.release(result.proposal.path)
        return Episode(result.proposal.turn.worker, result.steps)

    def seat(self) -> AbstractContextManager[None]:
        """Each worker holds this for as long as it takes part."""
        return nullcontext()

    def next_turn(self, worker: int, progress: float) -> Turn:
        with self._turns_lock:
            self._turns += 1
            rng = np.random.default_rng([self._seed, self._turns])
            return Turn(worker, self._turns, rng, progress)

    def first_new(
        self, turn: Turn, paths: Iterable[Path] = (), start: Path = ()
    ) -> Proposal | None:
        """Propose the first untried of `paths`, from `start`, or failing that any new path."""
        if path := self.archive.claim(paths, start):
            return Proposal(turn, path, start=start)
        path = self.archive.claim_any(turn.rng)
        return None if path is None else Proposal(turn, path)

    def observe(self, architecture: Architecture, value: float) -> None:
        """Take in an earlier score, oldest first. One from outside the space is ignored."""
        if (key := self.catalogue.key_of(architecture)) is not None:
            self.archive.record(key, value)

    def state(self) -> bytes:
        """Save all that a resumed search needs but the scores, which `observe` brings back."""
        return pack(
            {
                "space": np.array(self._fingerprint()),
                "strategy": np.array(self._description()),
                "turns": np.array(self._turns),
                **self._learned(),
            }
        )

    def shares_its_space(self, state: bytes) -> bool:
        return str(unpack(state)["space"]) == self._fingerprint()

    def restore(self, state: bytes) -> None:
        try:
            saved = unpack(state)
            space, searcher, turns = str(saved["space"]), str(saved["strategy"]), saved["turns"]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError("The saved controller is damaged. Start a new search.") from error
        if searcher != self._description():
            raise InputError(
                f"The controller was saved with {searcher}, not {self._description()}. "
                "Use the options it was saved with."
            )
        if space != self._fingerprint():
            raise InputError(
                "The controller was saved for other layers or another depth. "
                "Use the --space and --max-depth it was saved with."
            )
        self._relearn(saved)
        self._turns = int(turns)

    def _fingerprint(self) -> str:
        """A hash of the space, as far as a saved state depends on it."""
        return self.catalogue.fingerprint

    def _description(self) -> str:
        """The options that a saved state depends on."""
        return f"--strategy {self.settings.strategy}"

    def _learned(self) -> Mapping[str, np.ndarray]:
        return {}

    def _relearn(self, saved: Mapping[str, np.ndarray]) -> None:  # noqa: B027
        """The inverse of `_learned`."""
