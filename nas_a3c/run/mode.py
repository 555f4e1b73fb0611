"""What a run asks of a kind of search. The kinds themselves are in `nas_a3c.modes`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from nas_a3c.records import Evaluation
from nas_a3c.run.budget import SEARCH_SHARE
from nas_a3c.run.episodes import Moves
from nas_a3c.run.planning import Planner
from nas_a3c.run.problem import Problem
from nas_a3c.run.session import Session
from nas_a3c.run.state import Notes, Plan
from nas_a3c.settings import Settings


@dataclass(frozen=True)
class Outcome:
    """The model that a round has finished."""

    model: Evaluation
    warnings: Sequence[str] = ()
    is_unfinished: bool = False
    """Whether a fault of the machine's has left something for a resume to do."""
    rivals: Sequence[Evaluation] = ()
    """Models from the search, one of which is delivered if it is clearly better."""


class Mode(ABC):
    """A mode names its starts and its moves, and hands its winner to a method to be finished.

    Any step may be asked for again after a kill, so a mode stores what it decides, as `Notes`.
    """

    trainers: ClassVar[int | None] = None
    """The number of trainers to start if the user gives none. None fills the machine."""
    search_share = SEARCH_SHARE

    def __init__(self, session: Session) -> None:
        self._session = session

    @staticmethod
    def completed(settings: Settings) -> Settings:
        """Fill in any defaults of the mode's own."""
        return settings

    @staticmethod
    def suits_gpus(problem: Problem) -> bool:
        """Tell whether `--device auto` should take a GPU for this problem."""
        return True

    @staticmethod
    @abstractmethod
    def check(planner: Planner) -> None:
        """Refuse what cannot work, before there is a folder or a trainer."""

    @staticmethod
    @abstractmethod
    def plan(planner: Planner) -> tuple[Plan, Notes | None]: ...

    @abstractmethod
    def score_starts(self) -> None:
        """Score the designs that come before any episode."""

    def moves(self) -> Iterable[Moves]:
        """Yield each space to play episodes in, once the episodes in the one before have ended."""
        return ()

    @abstractmethod
    def winner(self) -> Evaluation:
        """Return the best that the search has found."""

    @abstractmethod
    def finish(self, winner: Evaluation) -> Outcome:
        """Spend the rest of the round on the winner, which is stored in the round once settled."""

    def offer(self, model: Evaluation) -> None:  # noqa: B027
        """Carve smaller models to offer beside the finished one, in the time that it has left."""
