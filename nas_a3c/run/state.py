"""Where a run stands: its limits, its plan, and what each stage has decided. Stored as JSON."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, PlainSerializer, PlainValidator, TypeAdapter

from nas_a3c.errors import NasError
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.spec import Amount, Recipe, Training, rate_share
from nas_a3c.export.latency import LatencyModel
from nas_a3c.inputs import InputSpec
from nas_a3c.layers.graph import Graph
from nas_a3c.space.definition import SpaceDefinition
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network, Task
from nas_a3c.store import Store
from nas_a3c.targets import TARGETS, Target

MOST_BATCH_VALUES = 50_000_000
"""A training step keeps several copies of this many values, which take about a gigabyte."""
CHECKING_SECONDS, FEWEST_CHECKED = 0.3, 200
"""A checkpoint is validated for about this long, and on at least so many images."""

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
    follows_the_device: ClassVar[bool] = False
    """Whether a plan for another device replaces these notes. Stored work may depend on others."""


Kind = TypeVar("Kind", bound=Notes)


@dataclass(frozen=True)
class Plan:
    """The amounts of training that suit the budget."""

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
    """About how long this round's final training will be, for one trainer at that speed."""
    final_steps: int
    """The most steps that a timed final training takes."""
    short_final_steps: int
    """The final training's steps in a round that has no time limit."""
    fewest_children: int = 0
    """The search may run far over its time until each trainer has had this many children."""
    child_cap: float = 0.0
    """The seconds of training per image that children are sized to, if they are sized."""

    @property
    def first_training(self) -> Training:
        amount = Amount(self.child_steps)
        return Training(self.child_recipe, amount, validation_images=self.child_validation)

    def long_training(self, network: Network, amount: Amount, steps: float) -> Training:
        """Return all or part of a training of `steps` in all. Checkpoints validate briefly."""
        brief = max(FEWEST_CHECKED, CHECKING_SECONDS / self.device.forward_seconds(network.cost))
        brief = math.ceil(min(brief, self.child_validation) / network.mirrors.count)
        images = brief if amount.stop < 1 else None
        recipe = replace(self.final_recipe, batch=self._batch(network))
        recipe = recipe.lasting(steps, rate_share(network))
        return Training(recipe, amount, validation_images=images)

    def step_seconds(self, network: Network) -> float:
        """Return the time of one step of the final recipe, on one trainer."""
        return self.device.speed.step(network.cost, self._batch(network))

    def _batch(self, network: Network) -> int:
        """Halve the batch until a carved network's maps fit, as its size is its parent's doing."""
        batch, is_bounded = self.final_recipe.batch, network.design.carving and not self.device.gpus
        while is_bounded and batch > 8 and batch * network.cost.traffic > MOST_BATCH_VALUES:
            batch //= 2
        return batch


@dataclass(frozen=True)
class Stretch:
    """A part of the final training, up to a checkpoint."""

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
    """The time on the run's clock at which the round began."""
    search_until: float | None = None
    """When the search is to end. It is set once the trainers are up."""
    searching: bool = True
    winner: str | None = None
    """The key of the evaluation that won."""
    design: str | None = None
    """The design that the final training starts anew with. If None, the winner trains on."""
    stretch: Stretch | None = None
    """The latest stretch that was begun."""
    delivered: float | None = None
    """The time on the run's clock at which best.keras was settled. Later work is on offers."""
    finished: bool = False
    notes: dict[str, Any] = field(default_factory=dict)

    @property
    def length(self) -> float | None:
        return self.seconds and self.seconds - self.began


@dataclass(frozen=True)
class RunState:
    mode: str
    definition: SpaceDefinition
    inputs: InputSpec
    target: StoredTarget
    round: Round
    short_names: bool = False
    """Whether trials are named by their layers alone."""
    image_side: int | None = None
    """The side that photos were reduced to. It is stored so that any machine decodes alike."""
    pretrained: str | None = None
    """The digest of the backbone's weights, if they are a single file."""
    plan: Plan | None = None
    """There is no plan until the trainers have been timed."""
    latency: LatencyModel | None = None
    default: str | None = None
    """The name of the design that a search must beat."""
    given: str | None = None
    """The one design that `train` was given."""
    controller: str | None = None
    """What the policy started from, in a few words."""
    saw_validation: tuple[str, ...] = ()
    """The keys of the evaluations that have learned from validation images too."""
    parents: dict[str, Graph] = field(default_factory=dict)
    """The graphs that designs are carved from, by `Design.parent_name`."""
    parent: str | None = None
    """The key of the ranking of the parent that the winner, or the offers, are carved from."""
    offered: tuple[str, ...] = ()
    """The keys of the smaller models that are offered beside the winner, largest first."""
    notes: dict[str, Any] = field(default_factory=dict)

    def settled_plan(self) -> Plan:
        if self.plan is None:
            raise NasError("This run has no plan yet, as its search has not begun.")
        return self.plan

    def task(self) -> Task:
        base = self.settled_plan().base
        return Task(self.inputs, self.target, self.definition, base, self.short_names, self.parents)

    def read(self, kind: type[Kind]) -> Kind:
        return kind(**(self.round if kind.for_one_round else self).notes.get(kind.key, {}))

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

    def note(self, kind: type[Notes], **changes: Any) -> None:
        """Change some fields of the notes of this kind."""
        notes = self.round.notes if kind.for_one_round else self.state.notes
        own = kind(**notes.get(kind.key, {}) | changes).model_dump(mode="json")
        (self.update_round if kind.for_one_round else self.update)(notes=notes | {kind.key: own})

    def note_validation_seen(self, key: str) -> None:
        self.update(saw_validation=(*self.state.saw_validation, key))
