"""The optimiser, as pure functions: Muon for convolutions and AdamW for the rest.

Keras's optimisers take four times as long to trace as the network itself, and a child trains for
only seconds.
"""

import numpy as np

from nas_a3c.evaluator.backend import Tensor
from nas_a3c.frameworks import keras

ops = keras.ops

WARM_UP = 0.1
MOMENTUM = 0.85
ADAM_RATE = 0.15
"""AdamW's learning rate is this share of the convolutions'."""
MOST_SPEED = 4
"""Offsets, scales and dense layers of few inputs learn this many times faster than that."""
ADAM_BETAS = (0.9, 0.99)
FULL_RATE_INPUTS = 200
WEIGHT_DECAY = 0.05
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def schedule(progress: float) -> float:
    """Give the share of the peak learning rate: a short rise, then a straight fall to zero."""
    return min(0.1 + 0.9 * progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


def is_convolution(name: str, weight: Tensor) -> bool:
    """Say whether Muon trains this weight. It does not train depthwise kernels."""
    return (len(weight.shape) == 4 or "/Conv1D.kernel" in name) and weight.shape[-1] > 1


def muon(weight: Tensor, gradient: Tensor, momentum: Tensor, rate: Tensor) -> tuple[Tensor, Tensor]:
    """Turn each filter along its orthogonalised momentum, and keep its length.

    Muon is by Jordan et al. (2024). Fixed lengths take the place of weight decay, and give the
    rate one meaning for every layer and for trainings of any length.
    """
    momentum = MOMENTUM * momentum + gradient
    filters = ops.reshape(weight, (-1, weight.shape[-1]))
    direction = _orthogonalise(ops.reshape(gradient + MOMENTUM * momentum, filters.shape))
    lengths = _lengths(filters)
    moved = filters - direction * (rate * lengths / _lengths(direction))
    return ops.reshape(moved * (lengths / _lengths(moved)), weight.shape), momentum


def adamw(
    weight: Tensor, gradient: Tensor, moments: Tensor, rate: Tensor, step: Tensor
) -> tuple[Tensor, Tensor]:
    """Take an AdamW step (Loshchilov and Hutter, 2019). `moments` stacks the first and second."""
    beta1, beta2 = ADAM_BETAS
    first = beta1 * moments[0] + (1 - beta1) * gradient
    second = beta2 * moments[1] + (1 - beta2) * gradient * gradient
    update = (first / (1 - beta1**step)) / (ops.sqrt(second / (1 - beta2**step)) + 1e-7)
    if len(weight.shape) == 1:
        update *= MOST_SPEED
    else:
        # Every input's step adds to the output's. Without this a flat head would learn sooner
        # than a pooled one, and win every short training.
        most = MOST_SPEED if len(weight.shape) == 2 else 1
        update = (update + WEIGHT_DECAY * weight) * min(most, FULL_RATE_INPUTS / weight.shape[0])
    return weight - ADAM_RATE * rate * update, ops.stack([first, second])


def _lengths(columns: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(columns * columns, axis=0, keepdims=True) + 1e-24)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Take three Newton-Schulz steps, each a product with a polynomial in the Gram matrix.

    That matrix is much the smaller, so the steps are taken on it and applied as one product.
    """
    if matrix.shape[0] < matrix.shape[1]:
        return ops.transpose(_orthogonalise(ops.transpose(matrix)))
    a, b, c = NEWTON_SCHULZ
    identity = np.eye(matrix.shape[1], dtype=np.float32)

    def polynomial(gram: Tensor) -> Tensor:
        return a * identity + b * gram + c * (gram @ gram)

    x = matrix / ops.sqrt(ops.sum(matrix * matrix) + 1e-24)
    gram = ops.transpose(x) @ x
    product = factor = polynomial(gram)
    for _ in range(2):
        gram = factor @ gram @ factor
        factor = polynomial(gram)
        product = product @ factor
    return x @ product
