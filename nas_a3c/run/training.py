"""The parts that a planned run trains with, made once."""

from collections.abc import Mapping
from dataclasses import dataclass

from nas_a3c.backbones.pretrained import Pretrained
from nas_a3c.executors import Executor
from nas_a3c.records import Evaluation
from nas_a3c.run.budget import Budget, Clock, trained_children
from nas_a3c.run.memo import Memo
from nas_a3c.run.specs import Specs
from nas_a3c.run.state import Journal
from nas_a3c.space.network import Network, Task
from nas_a3c.store import Store, WeightCache


@dataclass(frozen=True)
class Training:
    store: Store
    journal: Journal
    clock: Clock
    executor: Executor
    cache: WeightCache
    specs: Specs
    memo: Memo
    budget: Budget

    @classmethod
    def of(
        cls,
        store: Store,
        journal: Journal,
        clock: Clock,
        executor: Executor,
        cache: WeightCache,
        pretrained: Mapping[str, Pretrained],
    ) -> "Training":
        cache.pin("published", [each.key for each in [store.published()] if each])
        specs = Specs.of(store.info, lambda: journal.state)
        memo = Memo(store, cache, executor, clock, specs, pretrained)
        children = trained_children(store.evaluations("score"))
        budget = Budget(clock, journal, executor.capacity, children)
        return cls(store, journal, clock, executor, cache, specs, memo, budget)

    @property
    def task(self) -> Task:
        return self.specs.task

    def work_behind(self, evaluation: Evaluation) -> float:
        """The seconds of one trainer that have gone into its weights."""
        cost = self.task.named(evaluation.architecture).cost
        return evaluation.images_seen * self.journal.plan.device.speed.seconds(cost)

    def work_ahead(self, network: Network) -> float:
        """The same for this round's final training, were it of this network."""
        return self.budget.final_steps(network) * self.journal.plan.step_seconds(network)
