"""What a trainer process does with each kind of job."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nas_a3c.datasets import Dataset
from nas_a3c.evaluator import backend
from nas_a3c.evaluator.builder import classifier
from nas_a3c.evaluator.calibration import calibrate
from nas_a3c.evaluator.carving.carver import Carver
from nas_a3c.evaluator.features import ArrayCache, Embedder, batch_size, in_chunks
from nas_a3c.evaluator.jobs import (
    Appraise,
    Calibrate,
    Embed,
    Job,
    Predict,
    Probe,
    Train,
)
from nas_a3c.evaluator.solver import Solver
from nas_a3c.evaluator.spec import BranchFit, Carving, Ranking, Training
from nas_a3c.evaluator.trainer import Trainer
from nas_a3c.targets import Predictions

OPTIMISED_STEPS = 800
"""A training of this many steps gains more by an optimised graph than optimising takes."""


class JobRunner:
    def __init__(self, dataset: Dataset, cache_bytes: int, tick: Callable[[], None]) -> None:
        backend.forbid_tf32()
        self._dataset, self._cache = dataset, ArrayCache(cache_bytes)
        self._solver = Solver(dataset, self._cache, tick)
        self._carver = Carver(dataset, self._cache, tick)
        self._trainer = Trainer(dataset.train, dataset.validation, self._cache, tick)
        self._embedder, self._tick = Embedder(dataset, tick), tick

    def run(self, job: Job) -> Any:
        method = job.spec.method if isinstance(job, Train) else None
        is_long = isinstance(method, Training) and method.amount.steps >= OPTIMISED_STEPS
        backend.optimise_graphs(is_long or isinstance(job, Embed | Predict))
        match job:
            case Train() if isinstance(method, BranchFit):
                return self._solver.solve(job.spec, job.hurry)
            case Train() if isinstance(method, Ranking):
                return self._carver.rank(job)
            case Train() if isinstance(method, Carving):
                return self._carver.carve(job)
            case Appraise():
                return self._solver.appraise(job.spec)
            case Train():
                if job.spec.network.design.carving:  # Tuning needs the memory that children had.
                    self._carver.forget()
                    self._cache.clear()
                return self._trainer.train(job)
            case Probe():
                return self._trainer.probe(job)
            case Embed():
                return self._embedder.embed(job)
            case Calibrate():
                return calibrate(job.timed, job.leads)
            case Predict():
                return self._predict(job)

    def _predict(self, job: Predict) -> Predictions:
        model, task = classifier(job.network, job.weights), job.network.task
        split = getattr(self._dataset, job.split)
        outputs = in_chunks(
            lambda grids: model.predict_on_batch(task.inputs.from_grid(grids).astype(np.float32)),
            split.images,
            self._tick,
            most=batch_size() if job.network.design.backbone else None,  # as it was priced
        )
        return Predictions.of(task.target, outputs, split.labels, split.groups)
