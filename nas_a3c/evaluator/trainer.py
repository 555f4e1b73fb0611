"""Training one network and scoring it on validation images."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np

from nas_a3c.datasets import Split
from nas_a3c.evaluator import backend, initial
from nas_a3c.evaluator.augmentation import Augmentation
from nas_a3c.evaluator.backend import NetworkFailed, blaming_the_network
from nas_a3c.evaluator.batches import batches
from nas_a3c.evaluator.builder import Weights, by_name, section_of
from nas_a3c.evaluator.carving import norms, origin
from nas_a3c.evaluator.features import ArrayCache, frozen_output, in_chunks
from nas_a3c.evaluator.feeds import STEPS_PER_CALL, DeviceFeed, HostFeed, resident
from nas_a3c.evaluator.jobs import Probe, Train, Trained
from nas_a3c.evaluator.optimiser import schedule
from nas_a3c.evaluator.spec import Spec, Training, rate_for
from nas_a3c.evaluator.step import CompiledModel, State, compiled_model
from nas_a3c.files import pack, unpack
from nas_a3c.records import OUT_OF_MEMORY, Timing
from nas_a3c.targets import Predictions

SMALLEST_BATCH = 8
DIVERGED = "Training diverged: its numbers became NaN."


class _OutOfTime(Exception):  # noqa: N818
    pass


class Trainer:
    """A trainer sees the training and validation splits, and never the test split."""

    def __init__(
        self, train: Split, validation: Split, cache: ArrayCache, tick: Callable[[], None]
    ) -> None:
        """`tick` is called all through the work, as a sign of life."""
        self._train, self._validation = train, validation
        self._features = cache
        self._tick = tick
        self._cramped = False
        """Whether this training has run out of memory."""
        self._was_timed = False
        """Whether the clock has moved this training's schedule ahead of its steps."""

    def train(self, job: Train) -> Trained:
        """Train and score the network. An error that is raised is the machine's fault.

        If memory runs out, the batch is halved and the data leaves the GPU.
        """
        started, method, self._cramped = time.perf_counter(), job.spec.method, False
        if job.hurry is not None:
            method = replace(method, amount=replace(method.amount, seconds=job.hurry))

        def tick() -> None:
            self._tick()
            if job.cutoff is not None and time.perf_counter() - started > job.cutoff:
                raise _OutOfTime

        while True:
            try:
                done = self._attempt(replace(job.spec, method=method), job.weights, tick)
                was_hurried = job.hurry is not None and self._was_timed
                return replace(done, is_exact=not (was_hurried or self._cramped))
            except _OutOfTime:
                return Trained("cut", error="The time for the search ran out.")
            except NetworkFailed as failure:
                return Trained("failed", error=str(failure))
            except Exception as error:
                if not backend.is_out_of_memory(error):
                    raise
                if method.recipe.batch <= SMALLEST_BATCH:
                    cause = f"{OUT_OF_MEMORY} at batch {method.recipe.batch}."
                    return Trained("fault", error=cause, is_exact=False)
            self._cramped = True
            vars(self).pop("_resident", None)
            method = replace(
                method,
                recipe=replace(method.recipe, batch=method.recipe.batch // 2),
                amount=replace(method.amount, steps=method.amount.steps * 2),
            )

    def probe(self, job: Probe) -> list[Predictions]:
        """Predict for validation images as they are, and then under each change."""
        spare, target = slice(len(self._train) - job.spare, None), job.network.task.target
        images, labels, groups = (
            np.concatenate([vars(self._validation)[e][: job.images], vars(self._train)[e][spare]])
            for e in ("images", "labels", "groups")
        )
        compiled = compiled_model(tuple(job.network.sections()), images.shape[1:], target, job.seed)
        state = compiled.start(by_name(unpack(job.weights), compiled.fresh))
        if job.practice:
            started = time.perf_counter()
            self._fit(job.practice, compiled, state, self._train.images, started, self._tick)

        def under(change: Augmentation) -> Predictions:
            logits = in_chunks(
                lambda e: compiled.logits(state, change.surely(e)), images, self._tick
            )
            return Predictions.of(target, target.outputs(logits), labels, groups)

        return list(map(under, (Augmentation(), *job.changes)))

    def _attempt(
        self, spec: Spec[Training], start: bytes | None, tick: Callable[[], None]
    ) -> Trained:
        started = time.perf_counter()
        network, is_carved = spec.network, bool(spec.network.design.carving)
        sections, target = network.sections(normalised=True), network.task.target
        frozen, learning = sections[: spec.method.frozen], tuple(sections[spec.method.frozen :])
        inherited = stored = unpack(start) if start else {}
        if is_carved:
            inherited = norms.unfolded(network, inherited, self._train.images)
        else:
            inherited = initial.with_stem(inherited, sections, self._train.images)
        fixed_names = {section.name for section in frozen}
        fixed = {name: w for name, w in inherited.items() if section_of(name) in fixed_names}

        images = self._train.images[: spec.method.train_images]
        inputs = frozen_output(self._features, frozen, fixed, images, "train", tick)
        with blaming_the_network():
            compiled = compiled_model(learning, inputs.shape[1:], target, spec.seed)
        inherited = by_name(inherited, compiled.fresh)
        weights = initial.starting_weights(compiled.fresh, {} if frozen else inherited)
        state = compiled.start(weights, inherited if spec.method.amount.start > 0 else None)
        losses, training = self._fit(spec, compiled, state, inputs, started, tick)
        trained, weights = time.perf_counter(), fixed | compiled.weights(state)
        if not all(np.isfinite(each).all() for each in weights.values()):
            raise NetworkFailed(DIVERGED)
        if is_carved:
            weights = norms.folded(network, {name: weights[name] for name in compiled.fresh})
            weights = self._after_tuning(spec, weights, stored, state.step)

        def logits_of(images: np.ndarray) -> np.ndarray:
            if is_carved:
                return norms.logits(network, weights, images, tick)
            features = frozen_output(self._features, frozen, fixed, images, "validation", tick)
            most = spec.method.recipe.batch if self._cramped else None
            return in_chunks(partial(compiled.logits, state), features, tick, most)

        images = (split := self._validation).images[: spec.method.validation_images]
        logits = np.mean(list(map(logits_of, spec.network.mirrors.images(images))), axis=0)
        if not np.isfinite(logits).all():
            raise NetworkFailed(DIVERGED)
        if spec.method.amount.stop < 1:
            weights |= compiled.optimiser_state(state)
        return Trained(
            "done",
            Timing(trained - started - training, training, time.perf_counter() - trained),
            steps=len(losses),
            images_seen=len(losses) * min(spec.method.recipe.batch, len(inputs)),
            train_loss=float(np.mean(losses[-50:])) if losses else None,
            predictions=Predictions.of(target, target.outputs(logits), split.labels, split.groups),
            weights=pack(weights),
        )

    def _after_tuning(
        self, spec: Spec[Training], tuned: Weights, stored: Weights, steps: int
    ) -> Weights:
        """Finish a carved network's weights, or add what a later stretch needs to do so."""
        network, amount, images = spec.network, spec.method.amount, self._train.images
        first = origin.kept(stored, amount.start > 0) if network.design.backbone else {}
        if amount.stop < 1:
            return tuned | first
        if first:
            epochs = steps * min(1, spec.method.recipe.batch / len(images))
            tuned = origin.drawn_back(network, tuned, first, epochs)
        return norms.for_int8(network, tuned, images)

    def _fit(
        self,
        spec: Spec[Training],
        compiled: CompiledModel,
        state: State,
        inputs: np.ndarray,
        started: float,
        tick: Callable[[], None],
    ) -> tuple[list[float], float]:
        """Take the steps. Return each one's loss, and their seconds without the tracing."""
        self._was_timed = False
        if not (amount := spec.method.amount).steps:
            return [], 0.0

        @lru_cache(maxsize=1)
        def feed_with(augment: Augmentation) -> HostFeed:
            return self._feed(spec, compiled, inputs, augment, state.step)

        augment, grid = _augmentation(spec), spec.network.task.inputs.grid
        peak = spec.method.recipe.rate or rate_for(amount.steps)
        losses: list[float] = []
        done, pace, traced, untimed = 0.0, 1 / amount.steps, started, 0
        while done < 1:
            feed = feed_with(current := augment.at(amount.share(done), grid))
            count = min(feed.most, amount.steps - len(losses), math.ceil((1 - done) / pace))
            shares = [amount.share(done + pace * n) for n in range(count)]
            # A GPU's call of many steps ends where the augmentation changes.
            rates = [peak * schedule(each) for each in shares if augment.at(each, grid) == current]
            count = len(rates)
            with nullcontext() if losses else blaming_the_network():
                losses += [feed.run(state, rates)] * count
            if not math.isfinite(losses[-1]):
                raise NetworkFailed(DIVERGED)
            tick()
            now, done = time.perf_counter(), len(losses) / amount.steps
            if not untimed:
                traced, untimed = now, count
            if amount.seconds is not None:
                left = amount.seconds - (traced - started)
                spent = (now - traced) / left if left > 0 else 1.0
                done = max(done, spent)
                pace = max(1 / amount.steps, spent / max(1, len(losses) - untimed))
                self._was_timed |= pace > 1 / amount.steps
        return losses, time.perf_counter() - traced

    def _feed(
        self,
        spec: Spec[Training],
        compiled: CompiledModel,
        inputs: np.ndarray,
        augment: Augmentation,
        step: int,
    ) -> HostFeed:
        labels = self._train.labels[: len(inputs)]
        size, shape = min(spec.method.recipe.batch, len(labels)), (*inputs.shape[1:], 1, 1)[:3]
        stream = batches(shape, labels, size, augment, spec.seed, step)
        encoding = spec.network.task.target.training_encoding(labels)
        if not backend.gpu_name():
            return HostFeed(compiled, np.asarray(inputs), stream, encoding, most=1)
        if not self._cramped:
            data = (
                resident(inputs)
                if spec.method.frozen or spec.method.train_images
                else self._resident
            )
            if data is not None:
                return DeviceFeed(compiled, data, stream, encoding, STEPS_PER_CALL)
        return HostFeed(compiled, np.asarray(inputs), stream, encoding, STEPS_PER_CALL)

    @cached_property
    def _resident(self) -> backend.Tensor | None:
        return resident(self._train.images)


def _augmentation(spec: Spec[Training]) -> Augmentation:
    if spec.method.frozen:
        return Augmentation()  # Features cannot be shifted or mirrored as pixels can.
    augment = Augmentation.of(spec.network.design.augment)
    return augment if spec.method.recipe.shifts else replace(augment, shift=0)
