"""Where a run stands: its limits, its plan, and what each stage has decided. Stored as JSON."""

from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, PlainSerializer, PlainValidator, TypeAdapter

from nas_a3c.errors import NasError
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.spec import Amount, Recipe
from nas_a3c.export.limits import LatencyModel
from nas_a3c.inputs import InputSpec
from nas_a3c.space.definition import SpaceDefinition
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network, Task
from nas_a3c.store import Store
from nas_a3c.targets import TARGETS, Target

StoredDesign = Annotated[
    Design, PlainValidator(lambda each: Design.parse(str(each))), PlainSerializer(Design.__str__)
]
StoredTarget = Annotated[
    Target,
    PlainValidator(lambda stored: TARGETS[stored["kind"]](**stored["options"])),
    PlainSerializer(lambda target: {"kind": target.kind, "options": asdict(target)}),
]


class Notes(BaseModel, frozen=True):
    """What a mode stores for itself, under its `key`. A new field needs a default."""

    key: ClassVar[str]
    for_one_round: ClassVar[bool] = False


Kind = TypeVar("Kind", bound=Notes)


@dataclass(frozen=True)
class Plan:
    """Amounts of training that suit the budget. A mode makes it from a `Brief`."""

    base: StoredDesign
    """What a design has, where only its layers are given."""
    device: Device
    cost_cap: float
    """About the most seconds of training per image that the winner's layers will cost."""
    child_recipe: Recipe
    child_steps: int
    child_validation: int
    final_recipe: Recipe
    final_seconds: float
    """Of one trainer at the device's speed: about what this round's final training will get."""
    final_steps: int
    """When time does not run out first."""
    short_final_steps: int
    """When --trials ended the search."""
    frozen_images: int | None = None
    """If set, a child trains only its last layer and its head, on so many images' features."""
    fewest_children: int = 0
    """For each trainer. The search may run far over its time until it has had so many."""

    def step_seconds(self, network: Network) -> float:
        """One step of the final recipe, on one trainer."""
        return self.device.speed.step(network.cost, self.final_recipe.batch)


@dataclass(frozen=True)
class Stretch:
    """Of the final training, up to a checkpoint."""

    inherits: str | None
    amount: Amount


@dataclass(frozen=True)
class Round:
    """A search and a final training. Giving a run more, after its search, begins another."""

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
    winner: str | None = None
    """The key of the evaluation that won. The final training goes on from it, unless:"""
    design: str | None = None
    """What the final training trains from scratch in its place: the same kind, at another size."""
    stretch: Stretch | None = None
    """The latest that was begun."""
    finished: bool = False
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class RunState:
    mode: str
    definition: SpaceDefinition
    inputs: InputSpec
    target: StoredTarget
    round: Round
    short_names: bool = False
    image_side: int | None = None
    """What the mode's `photo_side` answered, so that photos are decoded alike on any machine."""
    pretrained: str | None = None
    """The digest of the backbone's weights, if they are a single file."""
    plan: Plan | None = None
    """None until the trainers have been timed."""
    latency: LatencyModel | None = None
    default: str | None = None
    """The name of the design that a search must beat."""
    given: str | None = None
    """The one design that `train` was given."""
    worths: dict[str, float] = field(default_factory=dict)
    """What each of the winner's fixed branches adds to its merit."""
    controller: str | None = None
    """What the policy started from, in a few words."""
    saw_validation: tuple[str, ...] = ()
    """The keys of the evaluations that have learned from validation images too."""
    notes: dict[str, Any] = field(default_factory=dict)

    def settled_plan(self) -> Plan:
        if self.plan is None:
            raise NasError("This run has no plan yet, as its search has not begun.")
        return self.plan

    def task(self, base: Design | None = None) -> Task:
        base = base or self.settled_plan().base
        return Task(self.inputs, self.target, self.definition, base, self.short_names)

    def read(self, kind: type[Kind]) -> Kind:
        return kind(**(self.round if kind.for_one_round else self).notes.get(kind.key, {}))

    def with_notes(self, notes: Notes) -> "RunState":
        own = {notes.key: notes.model_dump(mode="json")}
        if notes.for_one_round:
            return replace(self, round=replace(self.round, notes=self.round.notes | own))
        return replace(self, notes=self.notes | own)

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

    def write(self, state: RunState) -> None:
        self._store.update_run(plan=state.to_json())
        self.state = state

    def update(self, **changes: Any) -> None:
        self.write(replace(self.state, **changes))

    def update_round(self, **changes: Any) -> None:
        self.update(round=replace(self.round, **changes))

    def note(self, kind: type[Notes], **changes: Any) -> None:
        self.write(self.state.with_notes(self.state.read(kind).model_copy(update=changes)))
