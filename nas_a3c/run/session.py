"""An open run: its problem, its folder and state, and the trainers that work on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from nas_a3c.datasets import Dataset
from nas_a3c.display import Display
from nas_a3c.evaluator.spec import Method, Spec, Start
from nas_a3c.executors import Executor
from nas_a3c.export.limits import holds_when_measured
from nas_a3c.records import Episode, Evaluation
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
    on_episode: Callable[[Episode], None] | None = None
    executor: Executor = field(init=False)
    """The trainers, which are started after the run is opened."""

    @property
    def settings(self) -> Settings:
        return self.problem.settings

    @property
    def dataset(self) -> Dataset:
        return self.problem.dataset

    @property
    def plan(self) -> Plan:
        return self.journal.plan

    @property
    def limits(self) -> list[Constraint]:
        return self.problem.limits(self.journal.state.latency)

    @cached_property
    def task(self) -> Task:
        return self.journal.state.task()

    @cached_property
    def cache(self) -> WeightCache:
        cache = WeightCache(self.folder.weights, self.settings.cache_size)
        if published := self.store.published():
            cache.pin("published", [published.key])
        return cache

    @cached_property
    def budget(self) -> Budget:
        return Budget(self.clock, self.journal, self.executor.capacity, self.store)

    @cached_property
    def memo(self) -> Memo:
        backbones = self.problem.backbones.__getitem__
        return Memo(self.store, self.cache, self.executor, self.budget, self.task, backbones)

    def network(self, evaluation: Evaluation) -> Network:
        return self.task.named(evaluation.architecture)

    def spec(self, network: Network, method: Method, inherits: str | None = None) -> Spec[Method]:
        start = Start(inherits, network.design.backbone, self.journal.state.pretrained)
        return Spec(network, method, self.settings.seed, self.dataset.fingerprint, start)

    def fits(self, network: Network) -> bool:
        """Tell whether the user's limits hold when measured. Call it with the trainers idle."""
        return holds_when_measured(self.settings, self.problem.card, network)

    def work_behind(self, evaluation: Evaluation) -> float:
        """Return the seconds of one trainer that have gone into the evaluation's weights."""
        price = self.plan.device.speed.seconds(self.network(evaluation).cost)
        return evaluation.images_seen * price
