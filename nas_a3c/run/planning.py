"""Turning a budget and a device into amounts of training. Each mode's plan starts from this.

Every rule here scales from one yardstick: ten minutes on two x86 cores, with 45,000 images.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from nas_a3c.datasets import Dataset
from nas_a3c.evaluator.augmentation import SHIFTING_EPOCHS, asked_for
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.spec import Recipe
from nas_a3c.executors.trainers import expected_device
from nas_a3c.export.limits import constraints_of
from nas_a3c.layers.choices import Choice
from nas_a3c.run.budget import FINAL_SHARE
from nas_a3c.run.description import card_of
from nas_a3c.run.state import Plan, RunState
from nas_a3c.settings import DEFAULT_SECONDS, Settings
from nas_a3c.space.constraints import Constraint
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
    """The arithmetic of a final training, as a multiple of the yardstick's."""
    usual = Device().work(FINAL_SHARE * DEFAULT_SECONDS) / Device().speed.seconds_per_flop
    return final_seconds / device.speed.seconds_per_flop / usual


def final_seen(device: Device, final_seconds: float, images: int) -> float:
    """More effort goes about equally into a larger network and a longer training."""
    scale = (images / YARDSTICK_IMAGES) ** 0.3 * effort(device, final_seconds) ** 0.45
    return min(YARDSTICK_SEEN * scale, MOST_FINAL_EPOCHS * images)


def affordable_side(settings: Settings, images: int, usual: int, least: int) -> int:
    """Of photos, where the yardstick's time gives 5,000 of them the `usual` one."""
    device = expected_device(settings)
    power = effort(device, device.work(FINAL_SHARE * settings.seconds)) if settings.seconds else 1
    side = usual * (power * min(1, 5_000 / images)) ** 0.2
    return int(np.clip(round(side / 8) * 8, least, 224))


@dataclass(frozen=True)
class Brief:
    """What a round's plan is made from."""

    settings: Settings
    dataset: Dataset
    state: RunState
    backbones: tuple[str, ...] = ()
    device: Device = Device()  # noqa: RUF009 (it is frozen)

    @property
    def seconds(self) -> float:
        """A round that only --trials limits is planned as the yardstick."""
        limits = self.state.round
        return limits.seconds - limits.began if limits.seconds else DEFAULT_SECONDS

    @property
    def images(self) -> int:
        return len(self.dataset.train)

    @property
    def final_seconds(self) -> float:
        return self.device.work(FINAL_SHARE * self.seconds)

    @property
    def effort(self) -> float:
        return effort(self.device, self.final_seconds)

    @property
    def limits(self) -> list[Constraint]:
        return constraints_of(self.settings, card_of(self.dataset), self.state.latency)

    @property
    def is_fine(self) -> bool:
        """Whether there is time for twice the usual resolution."""
        return self.effort > 100 and not self.limits

    @property
    def task(self) -> Task:
        grid, asked = self.state.inputs.grid, self.settings.augment
        auto = "both" if self.dataset.mirror else "shift"
        branch = bare(grid, self.state.definition.stem, self.is_fine)
        augment = asked_for(auto if asked == "auto" else asked, grid)
        return self.state.task(Design((branch,), Choice("pooled"), augment))

    def final_epochs(self, tunes: bool, is_timed: bool) -> float:
        """`tunes` is whether the final training starts from a pretrained backbone."""
        short = 3 if tunes else min(30, max(3, 20_000 / self.images))
        long = final_seen(self.device, self.final_seconds, self.images) / self.images
        return self.settings.final_epochs or (long if is_timed else short)

    def child_seen(self, seconds: float, cap: float, batch: int) -> float:
        """The images for a child that costs `cap` each, where the yardstick's get `seconds`."""
        if self.settings.child_epochs:
            return self.settings.child_epochs * self.images
        seen = seconds * (self.seconds / DEFAULT_SECONDS) ** 0.7 / cap
        return max(min(seen, MOST_CHILD_EPOCHS * self.images), FEWEST_CHILD_STEPS * batch)

    def plan(self, tunes: bool = False) -> Plan:
        """With children that may cost as much as the winner."""
        task, speed, images = self.task, self.device.speed, self.images
        cap = self.final_seconds / final_seen(self.device, self.final_seconds, images)
        # However short the time, room for a few small layers.
        cap = max(cap, speed.seconds_per_flop * 1_000 * math.prod(task.grown(()).costs[0].shape))
        batch = 32 if tunes else self.device.batch if images >= 10_000 else 64
        child = Recipe(max(32, batch // 2), shifts=self.settings.augment != "auto")
        seen = self.child_seen(CHILD_SECONDS, cap, child.batch)
        epochs = self.final_epochs(tunes, is_timed=self.state.round.seconds is not None)

        def steps(epochs: float) -> int:
            return math.ceil((self.settings.final_epochs or epochs) * images / min(batch, images))

        plan = Plan(
            base=task.base,
            device=self.device,
            cost_cap=cap,
            child_recipe=child,
            child_steps=0,
            child_validation=min(len(self.dataset.validation), max(500, round(seen / 3))),
            final_recipe=Recipe(batch, shifts=child.shifts or epochs >= SHIFTING_EPOCHS),
            final_seconds=self.final_seconds,
            final_steps=steps(MOST_FINAL_EPOCHS),
            short_final_steps=steps(self.final_epochs(tunes, is_timed=False)),
        )
        return with_children(plan, seen, images)


def with_children(plan: Plan, seen: float, images: int) -> Plan:
    """That each see so many images, out of a set of so many."""
    steps = math.ceil(seen / min(plan.child_recipe.batch, images))
    return replace(plan, child_steps=steps, child_recipe=plan.child_recipe.lasting(steps))


def replanned(old: Plan, new: Plan) -> Plan:
    """For a round with another limit. Children train as before, to be compared with the old."""
    return replace(
        old,
        cost_cap=max(old.cost_cap, new.cost_cap),
        final_recipe=replace(old.final_recipe, shifts=new.final_recipe.shifts),
        final_seconds=new.final_seconds,
    )
