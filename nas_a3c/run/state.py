"""Where a run stands: its limits, its plan, and what each stage has decided. Stored as JSON."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from nas_a3c.errors import NasError
from nas_a3c.evaluator.spec import Amount, Recipe
from nas_a3c.inputs import InputSpec
from nas_a3c.space.cost import Speed
from nas_a3c.space.definition import SpaceDefinition
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network, Task
from nas_a3c.store import Store

COMPILING_SHARE = 0.05


@dataclass(frozen=True)
class Plan:
    """Sizes and amounts of training that suit the budget. `planning.py` makes it."""

    base: Annotated[Design, PlainValidator(Design.parse), PlainSerializer(Design.__str__)]
    """The design that episodes add layers to."""
    speed: Speed
    """One trainer's, during the search."""
    depth: int
    cost_cap: float
    """When growing: the most seconds of training per image that a network's layers may cost."""
    child_recipe: Recipe
    child_steps: int
    child_images: int
    child_validation: int
    final_recipe: Recipe
    final_speedup: float
    """How many times faster than `speed` the final training goes, with all the cores."""
    final_seconds: float
    """Of one trainer at `speed`: about what this round's final training will get."""
    final_steps: int
    """When time does not run out first."""
    short_final_steps: int
    """When --trials ended the search."""
    withheld: tuple[str, ...] = ()
    """Kinds of layer that this search would only waste children on."""
    child_cap: float = 0.0
    """When editing: the seconds of training per image that every child is sized to."""
    patience: int = 0
    """When editing: how many children in a row may bring nothing, if nothing ever has."""
    fine: bool = False
    """Whether there is time, and room within the limits, for twice the usual resolution."""
    gpus: int = 0

    @property
    def keeps_size(self) -> bool:
        """Whether children have the final size, as compiling another would cost too much time."""
        return self.speed.compile_seconds > COMPILING_SHARE * self.final_seconds

    def step_seconds(self, network: Network) -> float:
        """One step of the final recipe, on one trainer."""
        return self.speed.step(network.cost, self.final_recipe.batch)


@dataclass(frozen=True)
class Part:
    """A stretch of the final training, which ends in a checkpoint."""

    inherits: str | None
    amount: Amount


@dataclass(frozen=True)
class Round:
    """A search, its finalists' race and a final training. Giving a run more begins another."""

    seconds: float | None
    """The limit on the run's clock, which goes on over every resume."""
    trials: int | None
    """The limit on children trained in all rounds together."""
    number: int = 1
    began: float = 0.0
    """By the run's clock."""
    search_until: float | None = None
    """When the search is to end. Set once the trainers are up."""
    searching: bool = True
    short_final: bool = False
    fruitless: int = 0
    """Children since the incumbent last changed."""
    unseated: bool = False
    """Whether it has, in this round."""
    finalists: tuple[str, ...] = ()
    """The keys of their first scores."""
    heats: tuple[Amount, ...] = ()
    """What each finalist gets at each rung of the race."""
    winner: str | None = None
    """The key of the evaluation that won. The final training goes on from it, unless:"""
    design: str | None = None
    """What the final training trains from scratch in its place: the same kind, at another size."""
    embedded: str | None = None
    """The name of the network whose features of all the images are being computed."""
    tuned: str | None = None
    """The key of the solved head that a backbone's fine-tuning starts from."""
    part: Part | None = None
    """The latest that was begun."""
    finished: bool = False


@dataclass(frozen=True)
class LatencyModel:
    """Milliseconds for one image: `base`, plus `slope` times the layers' nominal seconds."""

    base: float
    slope: float


@dataclass(frozen=True)
class RunState:
    definition: SpaceDefinition
    inputs: InputSpec
    classes: int
    image_side: int | None
    """What `default_side` answered, so that photos are decoded alike on any machine."""
    round: Round
    pretrained: str | None = None
    """The digest of the backbone's weights. None in the first format, and under auto."""
    plan: Plan | None = None
    """None until the trainers have been timed."""
    latency: LatencyModel | None = None
    growing: bool = True
    incumbent: str | None = None
    """When editing: the key of the best design's first score."""
    default: str | None = None
    """The name of the design that a search must beat."""
    given: str | None = None
    """The one design that `train` was given."""
    pooled: tuple[str, ...] = ()
    """The keys of the solved heads that have learned from validation images too."""

    def settled_plan(self) -> Plan:
        if self.plan is None:
            raise NasError("This run has no plan yet, as its search has not begun.")
        return self.plan

    def task(self, base: Design | None = None) -> Task:
        base = base or self.settled_plan().base
        return Task(self.inputs, self.classes, self.definition, base, self.growing)

    def to_json(self) -> dict[str, Any]:
        return _ADAPTER.dump_python(self, mode="json")

    @staticmethod
    def from_json(content: dict[str, Any]) -> "RunState":
        return _ADAPTER.validate_python(content)


_ADAPTER = TypeAdapter(RunState)


class Journal:
    """A running search's state. Each change is stored before it is acted on."""

    def __init__(self, store: Store, state: RunState) -> None:
        self._store, self.state = store, state

    @property
    def plan(self) -> Plan:
        return self.state.settled_plan()

    @property
    def round(self) -> Round:
        return self.state.round

    def update(self, **changes: Any) -> None:
        state = replace(self.state, **changes)
        self._store.update_run(plan=state.to_json())
        self.state = state

    def update_round(self, **changes: Any) -> None:
        self.update(round=replace(self.round, **changes))
