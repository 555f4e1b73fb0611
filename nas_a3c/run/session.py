"""An open run: its problem, its folder and state, and the trainers that work on it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from nas_a3c.datasets import Dataset
from nas_a3c.display import Display
from nas_a3c.evaluator.spec import AnyMethod, Spec, Start
from nas_a3c.executors import Executor
from nas_a3c.export.limits import holds_when_measured
from nas_a3c.records import Episode, Evaluation, Step
from nas_a3c.run.budget import Budget, Clock
from nas_a3c.run.memo import Memo
from nas_a3c.run.problem import Problem
from nas_a3c.run.state import Journal, Plan
from nas_a3c.settings import Settings
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.network import Network, Task
from nas_a3c.store import RunFolder, Store, WeightCache


@dataclass
class Session:
    problem: Problem
    folder: RunFolder
    store: Store
    journal: Journal
    clock: Clock
    display: Display
    is_new: bool = False
    """Whether this process created the run."""
    on_episode: Callable[[Episode], None] | None = None
    playing: tuple[Step, ...] = ()
    """The steps so far of the first worker's episode."""
    executor: Executor = field(init=False)
    cache: WeightCache = field(init=False)
    budget: Budget = field(init=False)
    memo: Memo = field(init=False)

    def attach(self, executor: Executor) -> None:
        """Make the parts that a planned run trains with, before any thread needs them."""
        self.executor = executor
        self.cache = WeightCache(self.folder.weights, self.settings.cache_size)
        if published := self.store.published():
            self.cache.pin("published", [published.key])
        self.cache.pin("offered", self.journal.state.offered)
        self.budget = Budget(self.clock, self.journal, executor.capacity, self.store)
        fetch = self.problem.backbones.__getitem__
        self.memo = Memo(self.store, self.cache, executor, self.budget, self.journal, fetch)

    @property
    def settings(self) -> Settings:
        return self.problem.settings

    @property
    def dataset(self) -> Dataset:
        return self.problem.dataset

    @property
    def task(self) -> Task:
        return self.journal.state.task()

    @property
    def plan(self) -> Plan:
        return self.journal.plan

    @property
    def limits(self) -> list[Constraint]:
        return self.problem.limits(self.journal.state.latency)

    def warn(self, warning: str) -> None:
        self.display.say(f"Warning: {warning}")
        self.store.update_run(warnings=[*self.store.info.warnings, warning])

    def network(self, evaluation: Evaluation) -> Network:
        return self.task.named(evaluation.architecture)

    def spec(
        self, network: Network, method: AnyMethod, inherits: str | None = None
    ) -> Spec[AnyMethod]:
        start = Start(inherits, network.design.backbone, self.journal.state.pretrained)
        return Spec(network, method, self.settings.seed, self.dataset.fingerprint, start)

    def fits(self, network: Network) -> bool:
        """Tell whether the user's limits hold when measured. Call it with the trainers idle."""
        latency = self.journal.state.latency
        return holds_when_measured(self.settings, self.problem.card, latency, network)

    def work_behind(self, evaluation: Evaluation) -> float:
        """Return the seconds of one trainer that have gone into the evaluation's weights."""
        price = self.plan.device.speed.seconds(self.network(evaluation).cost)
        return evaluation.images_seen * price
