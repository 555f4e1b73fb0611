"""The real memo, budget, ladder and final training over trainers whose results follow a formula."""

import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from nas_a3c.backbones.pretrained import BackboneFiles
from nas_a3c.display import Display
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.jobs import Predict, Train, Trained
from nas_a3c.evaluator.spec import Recipe
from nas_a3c.files import pack, unpack
from nas_a3c.layers.choices import parse_architecture
from nas_a3c.modes.grow import Growing
from nas_a3c.modes.grow_plan import GrowNotes
from nas_a3c.run import final
from nas_a3c.run.budget import Clock
from nas_a3c.run.problem import Problem
from nas_a3c.run.session import Session
from nas_a3c.run.state import Journal, Plan, Round, RunState
from nas_a3c.settings import make_settings
from nas_a3c.store import ImageCounts, Progress, RunFolder, RunInfo, Store
from tests.networks import task
from tests.predictions import scoring

TASK = task("dense", classes=2)
VALIDATION = 10_000
PLAN = Plan(TASK.base, Device(speedup=1), 1.0, Recipe(), 10, 2500, Recipe(), 600, 1200, 1200, 3)
INFO = RunInfo(
    {}, {}, {}, "CPU", "", "", "", ("a", "b"), (8, 8, 1), "accuracy", ImageCounts(1, VALIDATION, 1)
)
DATA = SimpleNamespace(
    fingerprint="", classes=INFO.classes, inputs=TASK.inputs, task="classification", train=[0]
)


def layers_of(job):
    return job.spec.network.design.branch.layers


class Formula:
    """Width is worth something, dropout nothing, and all training behind the weights a little."""

    def __init__(self):
        self.jobs = []
        self.before = lambda job: None

    def capacity(self):
        return 2

    def run(self, job):
        if isinstance(job, Predict):
            return self._predictions(job.network, int(unpack(job.weights)["steps"]))
        if not isinstance(job, Train):
            return None
        self.jobs.append(job)
        if answer := self.before(job):
            return answer
        count, inherited = job.spec.method.amount.steps, job.weights and not job.spec.method.frozen
        steps = count + (int(unpack(job.weights)["steps"]) if inherited else 0)
        found, weights = (
            self._predictions(job.spec.network, steps),
            pack({"steps": np.array(steps)}),
        )
        return Trained("done", steps=count, images_seen=count, predictions=found, weights=weights)

    def _predictions(self, network, steps):
        widths = sum(layer.get("width") for layer in network.design.architecture)
        return scoring(0.3 + widths / VALIDATION + 0.02 * np.log(steps), VALIDATION)

    def close(self):
        pass


class Simulated(Session):
    def __init__(self, folder, limits=None, plan=PLAN, inherit="frozen", seed=0, memo=True):
        """Goes on with the folder's run if it has one, unless new `limits` begin another round."""
        folder = RunFolder(folder)
        if not folder.database.exists():
            Store.create(folder.database, INFO, splits={}, samples=b"").close()
        store = Store.open(folder.database, write=True)
        if limits or not store.info.plan:
            now = replace(Round(None, None), **(limits or {}))
        else:
            now = RunState.from_json(store.info.plan).round
        state = RunState("grow", TASK.definition, TASK.inputs, TASK.target, now, True, plan=plan)
        settings, backbones = (
            make_settings({"seed": seed, "memo": memo}),
            BackboneFiles(None, print),
        )
        problem = Problem(settings, DATA, TASK.target, TASK.definition, backbones)
        clock, journal = Clock(Progress(), time.monotonic()), Journal(store, state)
        super().__init__(problem, folder, store, journal, clock, Display(quiet=True))
        journal.note(GrowNotes, depth=3, frozen_images=100 if inherit == "frozen" else None)
        self.attach(Formula())
        self.children = Growing(self)

    def scored(self, *widths):
        for width in widths or (64, 128, 256, 512, 1024):
            self.children.score(parse_architecture(f"dense(width={width})"))
        return self

    def winner(self):
        return self.children.winner()

    def train(self, winner):
        return final.train(self, winner)


def widths(evaluations):
    return sorted(parse_architecture(each.architecture)[0]["width"] for each in evaluations)
