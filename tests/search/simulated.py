"""The real memo, scorer and finals over an executor whose accuracies follow a formula."""

import time
from dataclasses import dataclass, replace

import numpy as np

from nas_a3c.evaluator.jobs import Recipe, Train, Trained
from nas_a3c.files import pack, unpack
from nas_a3c.search.children import Children, Nursery
from nas_a3c.search.clock import Clock
from nas_a3c.search.finals import Finals
from nas_a3c.search.memo import Memo
from nas_a3c.search.plan import Plan
from nas_a3c.search.state import Round
from nas_a3c.settings import make_settings
from nas_a3c.space.blueprint import Blueprint
from nas_a3c.space.cost import Speed
from nas_a3c.space.definition import read_definition
from nas_a3c.store import ImageCounts, Progress, RunInfo, Store, WeightShelf

BLUEPRINT = Blueprint(read_definition("dense"), (8, 8, 1), 2, 1)
PLAN = Plan(Speed(), 1, 3, 1.0, Recipe(), 10, 100, 100, Recipe(), 600, 1200, 1200)
INFO = RunInfo(
    {}, {}, {}, "CPU", "", "", "", ("a", "b"), (8, 8, 1), "accuracy", ImageCounts(1, 1, 1)
)


class Formula:
    """Width is worth something, dropout nothing, and all training behind the weights a little."""

    def __init__(self):
        self.jobs = []
        self.before = lambda job: None

    def capacity(self):
        return 2

    def run(self, job):
        if not isinstance(job, Train):
            return None
        self.jobs.append(job)
        if answer := self.before(job):
            return answer
        inherited = job.weights and not job.frozen
        steps = job.amount.steps + (int(unpack(job.weights)["steps"]) if inherited else 0)
        widths = sum(dict(layer.options).get("width", 0) for layer in job.architecture)
        accuracy = 0.3 + widths / 10_000 + 0.02 * np.log(steps)
        weights = pack({"steps": np.array(steps)})
        count = job.amount.steps
        return Trained("done", steps=count, images_seen=count, accuracy=accuracy, weights=weights)

    def concentrate(self):
        pass

    def close(self):
        pass


@dataclass
class Simulated:
    executor: Formula
    memo: Memo
    children: Children
    finals: Finals
    clock: Clock

    @classmethod
    def at(cls, folder, limits=None, plan=PLAN, **settings):
        """Opens the folder's store again if it has one, as a resumed run does."""
        path = folder / "search.db"
        if not path.exists():
            Store.create(path, INFO, splits={}, samples=b"").close()
        executor, clock = Formula(), Clock(Progress(), time.monotonic())
        shelf = WeightShelf(folder / "weights", 10**6)
        memo = Memo(Store.open(path, write=True), shelf, executor, clock, "data")
        nursery = Nursery(make_settings({"inherit": "frozen"} | settings), plan, BLUEPRINT)
        limits = replace(Round(None, None), **(limits or {}))
        children = Children(nursery, memo, clock, limits)
        return cls(executor, memo, children, Finals(nursery, children, memo, clock, limits), clock)
