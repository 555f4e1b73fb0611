"""Training one network and scoring it on validation images."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from nas_a3c.datasets import Split
from nas_a3c.evaluator import backend, initial, metrics
from nas_a3c.evaluator.batches import batches
from nas_a3c.evaluator.builder import section_of
from nas_a3c.evaluator.features import FeatureCache, in_chunks
from nas_a3c.evaluator.jobs import Train, Trained, rate_for
from nas_a3c.evaluator.learner import Learner, State, class_targets, learner_for
from nas_a3c.evaluator.optimiser import schedule
from nas_a3c.files import pack, unpack
from nas_a3c.frameworks import keras
from nas_a3c.records import Timing

SMALLEST_BATCH = 8
RESIDENT_BYTES = 2 * 2**30
"""Training data up to this size is copied to the GPU once, in place of batch by batch."""


class _Diverged(Exception):  # noqa: N818
    pass


class _OutOfTime(Exception):  # noqa: N818
    pass


class Trainer:
    """Sees the training and validation splits, and never the test split."""

    def __init__(
        self, train: Split, validation: Split, cache_bytes: int, tick: Callable[[], None]
    ) -> None:
        """`tick` is called all through the work, as a sign of life."""
        self._train, self._validation = train, validation
        self._features = FeatureCache(cache_bytes)
        self._tick = tick

    def train(self, job: Train) -> Trained:
        """Out of memory halves the batch and tries again, on as many images as before."""
        started = time.perf_counter()

        def tick() -> None:
            self._tick()
            if job.cutoff is not None and time.perf_counter() - started > job.cutoff:
                raise _OutOfTime

        while True:
            try:
                return self._attempt(job, tick)
            except _OutOfTime:
                return Trained("cut", error="The time for the search ran out.")
            except _Diverged:
                return Trained("failed", error="Training diverged: its numbers became NaN.")
            except Exception as error:
                if not backend.is_out_of_memory(error):
                    raise
                if job.recipe.batch <= SMALLEST_BATCH:
                    return Trained("failed", error=f"Out of memory at batch {job.recipe.batch}.")
            job = replace(
                job,
                recipe=replace(job.recipe, batch=job.recipe.batch // 2),
                amount=replace(job.amount, steps=job.amount.steps * 2),
            )

    def _attempt(self, job: Train, tick: Callable[[], None]) -> Trained:
        started = time.perf_counter()
        sections = job.blueprint.sections(job.architecture)
        frozen, learning = sections[: job.frozen], tuple(sections[job.frozen :])
        inherited = initial.with_stem(
            unpack(job.weights) if job.weights else {}, sections, self._train.images
        )
        fixed_names = {section.name for section in frozen}
        fixed = {name: w for name, w in inherited.items() if section_of(name) in fixed_names}

        images = self._train.images[: job.train_images]
        batch = min(job.recipe.batch, len(images))
        inputs = self._features.output(frozen, fixed, images, "train", tick)
        learner = learner_for(learning, inputs.shape[1:], job.seed)
        weights = initial.starting_weights(learner.fresh, {} if frozen else inherited)
        state = learner.start(weights, inherited if job.amount.start > 0 else None)
        losses, training = self._fit(job, learner, state, inputs, started, tick)
        trained = time.perf_counter()

        images = self._validation.images[: job.validation_images]
        labels = self._validation.labels[: job.validation_images]
        inputs = self._features.output(frozen, fixed, images, "validation", tick)
        logits = in_chunks(partial(learner.logits, state), inputs, tick)
        if not np.isfinite(logits).all():
            raise _Diverged
        weights = fixed | learner.weights(state)
        if job.amount.stop < 1:
            weights |= learner.optimiser_state(state)
        return Trained(
            "done",
            Timing(trained - started - training, training, time.perf_counter() - trained),
            steps=len(losses),
            images_seen=len(losses) * batch,
            train_loss=float(np.mean(losses[-50:])),
            accuracy=metrics.accuracy(labels, logits.argmax(axis=1)),
            balanced_accuracy=metrics.balanced_accuracy(labels, logits.argmax(axis=1)),
            weights=pack(weights),
        )

    def _fit(
        self,
        job: Train,
        learner: Learner,
        state: State,
        inputs: np.ndarray,
        started: float,
        tick: Callable[[], None],
    ) -> tuple[list[float], float]:
        """Each step's loss, and the seconds that the steps took, the first one's tracing aside."""
        amount, labels = job.amount, self._train.labels[: len(inputs)]
        own, shared = class_targets(labels, job.blueprint.classes, job.recipe.balance)
        # Features cannot be shifted or mirrored as pixels can.
        recipe = replace(job.recipe, flip=False, shift=0) if job.frozen else job.recipe
        rng = np.random.default_rng([job.seed, state.step])
        if backend.gpu_name() and inputs.nbytes <= RESIDENT_BYTES:
            stream = batches(keras.ops.convert_to_tensor(inputs), labels, recipe, rng, keras.ops)
        else:
            stream = batches(np.asarray(inputs), labels, recipe, rng)

        peak = recipe.rate or rate_for(amount.steps)
        losses: list[float] = []
        done, traced = 0.0, started
        batch, classes = next(stream)
        while done < 1:
            targets = np.tile(shared, (len(classes), 1))
            targets[np.arange(len(classes)), classes] += own[classes]
            rate = peak * schedule(amount.start + done * (amount.stop - amount.start))
            loss = learner.step(state, batch, targets, rate)
            batch, classes = next(stream)  # while a GPU is still at work on the step
            losses.append(float(loss))
            if not math.isfinite(losses[-1]):
                raise _Diverged
            tick()
            now = time.perf_counter()
            if len(losses) == 1:
                traced = now
            done = len(losses) / amount.steps
            if amount.seconds is not None:
                left = amount.seconds - (traced - started)
                done = max(done, (now - traced) / left) if left > 0 else 1.0
        return losses, time.perf_counter() - traced
