"""A network's compiled training step, and the state that the step carries along."""

import os
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from nas_a3c.evaluator import backend, fused, optimiser, winograd
from nas_a3c.evaluator.augmentation import ANY, Draws
from nas_a3c.evaluator.backend import Tensor
from nas_a3c.evaluator.builder import OPTIMISER, Weights, assemble, section_of
from nas_a3c.frameworks import keras
from nas_a3c.layers.blocks import Section
from nas_a3c.layers.cost import Shape
from nas_a3c.targets import Target

ops = keras.ops

FINE_TUNING = 0.04
"""A pretrained backbone's learning rate, as a share of the other layers'."""
TRANSFORMER_TUNING = 0.005
"""A backbone's dense layers learn at this share, as they forget sooner than convolutions."""


_muon, _adamw = backend.compiled(optimiser.muon), backend.compiled(optimiser.adamw)
"""These are traced once for each shape of weight, and children share most shapes."""


Arrays = tuple[list[Tensor], list[Tensor], list[Tensor]]
"""The trainable weights; the fixed ones, statistics and seeds; and the optimiser's moments."""


@dataclass
class State:
    arrays: Arrays
    step: int


class CompiledModel:
    """A network's compiled steps. It holds no training state, so one tracing serves many."""

    def __init__(
        self, sections: tuple[Section, ...], input_shape: Shape, target: Target, seed: int
    ) -> None:
        keras.utils.set_random_seed(seed)
        built = assemble(sections, input_shape, backend.training_policy())
        self.fresh = built.weights()
        self._model = fused.sped_up(winograd.sped_up(built.model))
        self._target, self._stages = target, {each.name: each.stage for each in sections}
        for name, variable in built.variables.items():
            if self._stages[section_of(name)] == 1:  # It finds edges, which suit any photo.
                variable.trainable = False
        names = {id(variable): name for name, variable in built.variables.items()}
        self._trainable = [names[id(v)] for v in self._model.trainable_variables]
        self._fixed = [names.get(id(v)) for v in self._model.non_trainable_variables]
        self._step = backend.compiled(self._update)
        self._steps = backend.compiled(self._updates)
        self._forward = backend.compiled(self._infer)

    def start(self, weights: Weights, earlier: Weights | None = None) -> State:
        """Make a training's first state, going on with the optimiser in `earlier`, if any."""
        earlier = earlier or {}
        moments = []
        for name in self._trainable:
            weight = weights[name]
            shape = weight.shape if optimiser.is_convolution(name, weight) else (2, *weight.shape)
            moments.append(earlier.get(f"{OPTIMISER}/{name}", np.zeros(shape, np.float32)))
        fixed = [
            weights[name] if name else ops.convert_to_numpy(variable)
            for name, variable in zip(self._fixed, self._model.non_trainable_variables, strict=True)
        ]
        groups = [weights[name] for name in self._trainable], fixed, moments
        trainable, fixed, moments = (list(map(ops.convert_to_tensor, group)) for group in groups)
        return State((trainable, fixed, moments), int(earlier.get(f"{OPTIMISER}/step", 0)))

    def step(self, state: State, inputs: Any, targets: np.ndarray, rate: float) -> Tensor:
        """Update `state` on one batch. A GPU works on until the returned loss is read."""
        state.step += 1
        settings = np.array([rate, state.step], np.float32)
        loss, state.arrays = self._step(state.arrays, inputs, targets, settings)
        return loss

    def steps(
        self, state: State, data: Tensor, batches: list[np.ndarray], rates: np.ndarray, count: int
    ) -> Tensor:
        """Take `count` steps in one call, on data that is on the device, and return the mean loss.

        `batches` holds their targets, their indices and each field of their `Draws`, stacked.
        """
        numbers = state.step + 1 + np.arange(len(rates))
        settings = np.stack([rates, numbers], axis=1).astype(np.float32)
        steps = np.array(count, np.int32)
        loss, state.arrays = self._steps(state.arrays, data, batches, settings, steps)
        state.step += count
        return loss

    def logits(self, state: State, inputs: Any) -> np.ndarray:
        if backend.gpu_name():  # Each type of input would be compiled apart.
            inputs = np.asarray(inputs, np.float32)
        return ops.convert_to_numpy(self._forward(*state.arrays[:2], inputs))

    def weights(self, state: State) -> Weights:
        trainable, fixed, _ = state.arrays
        named = zip(self._trainable + self._fixed, trainable + fixed, strict=True)
        return {name: ops.convert_to_numpy(value) for name, value in named if name}

    def optimiser_state(self, state: State) -> Weights:
        named = zip(self._trainable, state.arrays[2], strict=True)
        moments = {f"{OPTIMISER}/{name}": ops.convert_to_numpy(value) for name, value in named}
        return moments | {f"{OPTIMISER}/step": np.array(state.step)}

    def _infer(self, trainable: list[Tensor], fixed: list[Tensor], inputs: Tensor) -> Tensor:
        inputs = ops.cast(inputs, "float32")
        outputs, _ = self._model.stateless_call(trainable, fixed, inputs, training=False)
        return ops.cast(outputs, "float32")

    def _updates(
        self, carried: Arrays, data: Tensor, batches: list[Tensor], settings: Tensor, count: Tensor
    ) -> tuple[Tensor, Any]:
        def one(number: Tensor, so_far: tuple[Tensor, Any]) -> tuple[Tensor, Any]:
            targets, chosen, *draws = (each[number] for each in batches)
            taken = ops.cast(ops.take(data, chosen, axis=0), "float32")
            inputs = ANY.apply(taken, Draws(*draws), ops) if len(data.shape) == 4 else taken
            loss, after = self._update(so_far[1], inputs, targets, settings[number])
            return so_far[0] + loss, after

        total, carried = ops.fori_loop(0, count, one, (ops.zeros(()), carried))
        return total / ops.cast(count, "float32"), carried

    def _update(self, arrays: Arrays, inputs: Tensor, targets: Tensor, settings: Tensor) -> tuple:
        (trainable, fixed, moments), inputs = arrays, ops.cast(inputs, "float32")

        def objective(weights: list[Tensor]) -> tuple[Tensor, Any]:
            logits, updated = self._model.stateless_call(weights, fixed, inputs, training=True)
            loss = self._target.training_loss(targets, ops.cast(logits, "float32"), ops)
            return loss, (loss, updated)

        gradients, (loss, fixed) = backend.gradients(objective, trainable)
        updates = []
        named = zip(self._trainable, trainable, gradients, moments, strict=True)
        for name, weight, gradient, moment in named:
            share = TRANSFORMER_TUNING if len(weight.shape) in (2, 3) else FINE_TUNING
            rate = settings[0] * (share if self._stages[section_of(name)] else 1.0)
            if optimiser.is_convolution(name, weight):
                updates.append(_muon(weight, gradient, moment, rate))
            else:
                updates.append(_adamw(weight, gradient, moment, rate, settings[1]))
        return loss, ([new for new, _ in updates], list(fixed), [moment for _, moment in updates])


compiled_model = lru_cache(int(os.environ.get("NAS_A3C_KEPT_MODELS", 1)))(CompiledModel)
"""Keeps the latest models, so that training one again needs no tracing."""
