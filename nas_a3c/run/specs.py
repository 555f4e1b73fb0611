"""The `TrainSpec` of each kind of training in a run."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from nas_a3c.evaluator.spec import Amount, Recipe, TrainSpec
from nas_a3c.run.state import Plan, RunState
from nas_a3c.space.network import Network, Task
from nas_a3c.store import RunInfo


@dataclass(frozen=True)
class Specs:
    task: Task
    seed: int
    data: str
    state: Callable[[], RunState]
    """As it is now, since a mode may change the plan."""

    @classmethod
    def of(cls, info: RunInfo, state: Callable[[], RunState]) -> "Specs":
        return cls(state().task(), info.settings["seed"], info.fingerprint, state)

    @property
    def plan(self) -> Plan:
        return self.state().settled_plan()

    def has_parent(self, network: Network) -> bool:
        """Whether its first score starts from the network without its last layer."""
        return bool(network.design.branch.layers and self.plan.frozen_images)

    def first(self, network: Network, inherits: str | None = None) -> TrainSpec:
        """The short training that every child gets."""
        plan, fixed = self.plan, len(network.sections()) - 1 - self.has_parent(network)
        return replace(
            self.custom(network, plan.child_recipe, Amount(plan.child_steps), inherits),
            frozen=fixed if plan.frozen_images else 0,
            train_images=plan.frozen_images,
            validation_images=plan.child_validation,
        )

    def longer(
        self, network: Network, inherits: str | None, amount: Amount, steps: float
    ) -> TrainSpec:
        """All or part of a training of `steps` in all, with every layer learning."""
        spec = self.custom(network, self.plan.final_recipe.lasting(steps), amount, inherits)
        if amount.stop < 1:
            images = math.ceil(self.plan.child_validation / network.mirrors.count)
            return replace(spec, validation_images=images)
        return spec

    def custom(
        self, network: Network, recipe: Recipe, amount: Amount, inherits: str | None = None
    ) -> TrainSpec:
        digest = self.state().pretrained
        return TrainSpec(network, recipe, amount, self.seed, self.data, digest, inherits)
