"""Turning a budget and a device into amounts of training. Each mode's plan starts from this.

Every rule here scales from one yardstick: ten minutes on two x86 cores, with 45,000 images.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nas_a3c.evaluator.augmentation import MEASURED, SHIFTING_EPOCHS, asked_for
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.spec import Recipe
from nas_a3c.executors.trainers import expected_device
from nas_a3c.layers.choices import Choice
from nas_a3c.run.budget import FINAL_SHARE
from nas_a3c.run.problem import Problem
from nas_a3c.run.state import Plan
from nas_a3c.settings import DEFAULT_SECONDS, Settings
from nas_a3c.space.design import Design
from nas_a3c.space.network import Task
from nas_a3c.space.openings import bare

YARDSTICK_IMAGES = 45_000
YARDSTICK_SEEN = 630_000
"""The images that the costliest network on offer gets to see in its final training."""

CHILD_SECONDS = 9.5
MOST_FINAL_EPOCHS, MOST_CHILD_EPOCHS = 300, 12
FEWEST_CHILD_STEPS = 30


def effort(device: Device, final_seconds: float) -> float:
    """Return the arithmetic of a final training, as a multiple of the yardstick's."""
    usual = Device().work(FINAL_SHARE * DEFAULT_SECONDS) / Device().speed.seconds_per_flop
    return final_seconds / device.speed.seconds_per_flop / usual


def final_seen(device: Device, final_seconds: float, images: int) -> float:
    """Return the images that a final training sees. Effort goes equally into size and length."""
    scale = (images / YARDSTICK_IMAGES) ** 0.3 * effort(device, final_seconds) ** 0.45
    return min(YARDSTICK_SEEN * scale, MOST_FINAL_EPOCHS * images)


def affordable_side(settings: Settings, images: int, usual: int, least: int) -> int:
    """Choose the side to reduce photos to. The yardstick gives 5,000 photos the `usual` side."""
    device = expected_device(settings)
    power = effort(device, device.work(FINAL_SHARE * settings.seconds)) if settings.seconds else 1
    side = usual * (power * min(1, 5_000 / images)) ** 0.2
    return int(np.clip(round(side / 8) * 8, least, 224))


@dataclass(frozen=True)
class Planner:
    """A planner works out what a round of `length` seconds on the device can afford."""

    problem: Problem
    device: Device
    length: float | None
    is_first: bool = True
    """Whether the run has no plan yet."""

    @property
    def seconds(self) -> float:
        """A round that only --trials limits is planned as the yardstick."""
        return self.length or DEFAULT_SECONDS

    @property
    def images(self) -> int:
        return len(self.problem.dataset.train)

    @property
    def final_seconds(self) -> float:
        return self.device.work(FINAL_SHARE * self.seconds)

    @property
    def effort(self) -> float:
        return effort(self.device, self.final_seconds)

    @property
    def is_fine(self) -> bool:
        """Whether there is time for twice the usual resolution."""
        return self.effort > 100 and not self.problem.limits()

    @property
    def is_deep(self) -> bool:
        """Whether pictures get a third stage. A minute and a quarter of an H100 is enough."""
        return self.is_fine and self.effort > 500 and self.problem.dataset.inputs.grid[1] > 1

    @cached_property
    def task(self) -> Task:
        problem, asked = self.problem, self.problem.settings.augment
        inputs, auto = problem.dataset.inputs, "both" if problem.dataset.mirror else "shift"
        branch = bare(inputs.grid, problem.definition.stem, self.is_fine)
        augment = asked_for(asked, inputs.grid, asked_for(auto, inputs.grid))
        base = Design((branch,), Choice("pooled"), augment)
        return Task(inputs, problem.target, problem.definition, base, parents=problem.parents)

    def final_epochs(self, tunes: bool, is_timed: bool) -> float:
        """Estimate the final training's epochs. `tunes` is whether it starts from a backbone."""
        short = 3 if tunes else min(30, max(3, 20_000 / self.images))
        long = final_seen(self.device, self.final_seconds, self.images) / self.images
        return self.problem.settings.final_epochs or (long if is_timed else short)

    def with_children(self, plan: Plan, seconds: float, cap: float) -> Plan:
        """Set the steps of children that cost `cap` an image. The yardstick's get `seconds`."""
        batch, epochs = (
            min(plan.child_recipe.batch, self.images),
            self.problem.settings.child_epochs,
        )
        seen = seconds * (self.seconds / DEFAULT_SECONDS) ** 0.7 / cap
        seen = max(min(seen, MOST_CHILD_EPOCHS * self.images), FEWEST_CHILD_STEPS * batch)
        return with_child_steps(plan, math.ceil((epochs * self.images if epochs else seen) / batch))

    def plan(self, tunes: bool = False) -> Plan:
        """Make the usual plan, whose children may cost as much as the winner."""
        settings, speed, images = self.problem.settings, self.device.speed, self.images
        cap = self.final_seconds / final_seen(self.device, self.final_seconds, images)
        # However short the time, there is room for a few small layers.
        values = math.prod(self.task.grown(()).costs[0].shape)
        cap = max(cap, speed.seconds_per_flop * 1_000 * values)
        batch = 32 if tunes else self.device.batch if images >= 10_000 else 64
        child = Recipe(max(32, batch // 2), shifts=settings.augment not in MEASURED)
        is_long = self.final_epochs(tunes, is_timed=bool(self.length)) >= SHIFTING_EPOCHS

        def steps(epochs: float) -> int:
            return math.ceil((settings.final_epochs or epochs) * images / min(batch, images))

        plan = Plan(
            base=self.task.base,
            device=self.device,
            cost_cap=cap,
            child_recipe=child,
            child_steps=0,
            child_validation=0,
            final_recipe=Recipe(batch, shifts=child.shifts or is_long),
            final_seconds=self.final_seconds,
            final_steps=steps(MOST_FINAL_EPOCHS),
            short_final_steps=steps(self.final_epochs(tunes, is_timed=False)),
        )
        plan = self.with_children(plan, CHILD_SECONDS, cap)
        scored = max(500, round(plan.child_steps * min(child.batch, images) / 3))
        return replace(plan, child_validation=min(len(self.problem.dataset.validation), scored))


def with_child_steps(plan: Plan, steps: int) -> Plan:
    return replace(plan, child_steps=steps, child_recipe=plan.child_recipe.lasting(steps))


def replanned(old: Plan, new: Plan) -> Plan:
    """Adopt a new plan. On the same device children train as before, so that scores compare."""
    if old.device != new.device:
        return replace(new, base=old.base)
    return replace(
        old,
        cost_cap=max(old.cost_cap, new.cost_cap),
        final_recipe=replace(old.final_recipe, shifts=new.final_recipe.shifts),
        final_seconds=new.final_seconds,
    )
