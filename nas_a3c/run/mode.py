"""What a run asks of a kind of search. The kinds themselves are in `nas_a3c.modes`."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from nas_a3c.inputs import InputSpec
from nas_a3c.records import Evaluation
from nas_a3c.run import final
from nas_a3c.run.budget import SEARCH_SHARE
from nas_a3c.run.planning import Brief, affordable_side
from nas_a3c.run.state import Notes, Plan
from nas_a3c.run.training import Training
from nas_a3c.settings import Settings
from nas_a3c.space.given import GivenDesign

if TYPE_CHECKING:
    from nas_a3c.run.session import Session


@dataclass(frozen=True)
class Asked:
    """What a new run's mode is chosen by."""

    settings: Settings
    given: GivenDesign | None
    backbones: Collection[str]
    inputs: InputSpec | None = None
    """None until the data has been read."""


class Mode(ABC):
    """A plan, a search and a winner, in the order in which a run asks for them.

    Any step may be asked for again after a kill, so a mode stores what it decides, as `Notes`.
    """

    short_names: ClassVar[bool] = False
    """As in `Task`."""
    trainers: ClassVar[int | None] = None
    """How many to start, if the user does not say. None fills the machine."""

    @staticmethod
    @abstractmethod
    def suits(asked: Asked) -> bool:
        """Whether a new run is of this kind."""

    @staticmethod
    def completed(settings: Settings) -> Settings:
        """With any defaults of its own."""
        return settings

    @staticmethod
    def photo_side(settings: Settings, images: int) -> int:
        """The side of the square that so many photos are reduced to."""
        if settings.backbone:  # Each design resizes them again.
            return 256 if images <= 3_000 else 224 if images <= 10_000 else 128
        return affordable_side(settings, images, usual=80, least=32)

    @staticmethod  # noqa: B027
    def check(brief: Brief) -> None:
        """Refuse what cannot work, before there is a folder or a trainer."""

    @staticmethod
    @abstractmethod
    def plan(brief: Brief) -> tuple[Plan, Notes | None]: ...

    def __init__(self, session: "Session", training: Training) -> None:
        self._session, self._training, self._task = session, training, training.task
        self._store, self._journal, self._say = session.store, session.journal, session.display.say

    @property
    def search_share(self) -> float:
        """Of a round's time."""
        return SEARCH_SHARE

    @abstractmethod
    def search(self) -> None:
        """Score children until the budget is spent, or nothing is left to gain."""

    @abstractmethod
    def choose_winner(self) -> Evaluation:
        """Decide what the final training is to train, and store that in the journal's round."""

    def finish(self, winner: Evaluation) -> final.Outcome:
        self._say(f"Training the winner: {self._journal.round.design or winner.architecture}")
        return final.train(self._training, winner)
