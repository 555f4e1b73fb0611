"""Where a run stands: its limits, its plan, and how far it has come. Stored as JSON."""

from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from nas_a3c.errors import InputError, NasError
from nas_a3c.search.plan import SEARCH_SHARE, Plan
from nas_a3c.settings import MINIMUM_SECONDS
from nas_a3c.space.blueprint import Blueprint
from nas_a3c.space.definition import SpaceDefinition
from nas_a3c.store import RunInfo


@dataclass(frozen=True)
class Round:
    """A search, its finalists and a final training. Giving a run more begins another round."""

    seconds: float | None
    """The limit on the run's clock, which goes on over every resume."""
    trials: int | None
    """The limit on children trained in all rounds together."""
    number: int = 1
    search_until: float | None = None
    """When the search is to end, by the run's clock. Set once the trainers are up."""
    searching: bool = True
    short_final: bool = False
    winner: str | None = None
    """The key of the evaluation that the final training starts from."""
    finished: bool = False

    def extended(
        self, seconds: float | None, trials: int | None, spent: float, trained: int
    ) -> "Round":
        """With more time or trials. A limit that has already ended a search is lifted."""
        if seconds is None and trials is None:
            return self
        if self.searching:
            return replace(
                self,
                seconds=(self.seconds or spent) + seconds if seconds else self.seconds,
                trials=(self.trials or trained) + trials if trials else self.trials,
                search_until=self.search_until
                and self.search_until + SEARCH_SHARE * (seconds or 0),
            )
        limit = spent if self.finished else max(spent, self.seconds or 0)
        if seconds and limit + seconds - spent < MINIMUM_SECONDS:
            raise InputError(
                f"--time: {seconds:g}s is too short for another round of search; "
                f"the minimum is {MINIMUM_SECONDS:g}s."
            )
        return Round(seconds and limit + seconds, trials and trained + trials, self.number + 1)


@dataclass(frozen=True)
class LatencyModel:
    """Milliseconds for one image: `base`, plus `slope` times the layers' nominal seconds."""

    base: float
    slope: float


@dataclass(frozen=True)
class RunState:
    definition: SpaceDefinition
    image_side: int | None
    """What `default_side` answered, so that photos are decoded alike on any machine."""
    round: Round
    plan: Plan | None = None
    """None until the trainers have been timed."""
    latency: LatencyModel | None = None

    def settled_plan(self) -> Plan:
        if self.plan is None:
            raise NasError("This run has no plan yet, as its search has not begun.")
        return self.plan

    def blueprint(self, info: RunInfo) -> Blueprint:
        stride = self.settled_plan().stride
        return Blueprint(self.definition, info.input_shape, len(info.classes), stride)

    def to_json(self) -> dict[str, Any]:
        return _ADAPTER.dump_python(self, mode="json")

    @staticmethod
    def from_json(content: dict[str, Any]) -> "RunState":
        return _ADAPTER.validate_python(content)


_ADAPTER = TypeAdapter(RunState)
