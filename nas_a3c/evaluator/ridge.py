"""A `taps` head in closed form: ridge regression on encoded labels, cross-validated for free.

Leaving a group out changes its residuals by a known matrix, so one decomposition scores every
penalty. With centres it is kernel ridge regression (Nyström's method: Williams and Seeger, 2001).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nas_a3c.datasets.splits import by_value
from nas_a3c.space.taps import EPSILON
from nas_a3c.targets import Target

MOST_CENTRES = 2048
PENALTIES = np.geomspace(0.003, 10, 8)
SHARPNESSES = np.geomspace(2, 32, 13)
FLOOR = 0.1
"""Added to each feature's deviation, as a share of their mean, so that noise is not blown up."""
JITTER = 1e-3
BIAS = 3.0


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    def where(self, rows: np.ndarray) -> "Examples":
        return Examples(self.features[rows], self.labels[rows], self.groups[rows])


@dataclass(frozen=True)
class Solution:
    weights: list[np.ndarray]
    """In the order of `Solved`'s."""
    logits: np.ndarray
    """Each example's, from a head that was solved without its group."""
    loss: float
    """Their mean loss."""


def solve(examples: Examples, target: Target, centres: int) -> Solution:
    features = examples.features.astype(np.float32)
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    variance = np.square(deviation + FLOOR * deviation.mean())
    inputs = (features - mean) / np.sqrt(variance + EPSILON)
    if centres:
        inputs /= np.maximum(np.linalg.norm(inputs, axis=1, keepdims=True), 1e-12)
        anchors = inputs[:centres]
        likeness = np.exp(inputs @ anchors.T - 1)
        basis = _whitening(likeness[: len(anchors)])
        columns = likeness @ basis
    else:
        basis = _span(inputs)
        columns = inputs @ basis
    slopes, logits, loss = _regress(columns, examples, target)
    kernel, bias = basis @ slopes[:-1], BIAS * slopes[-1]
    if not centres:
        return Solution([mean, variance, kernel, bias], logits, loss)
    spare = ((0, centres - len(anchors)), (0, 0))  # A given design may have more than are needed.
    hidden = np.pad(anchors, spare).T, np.full(centres, -1, np.float32)
    return Solution([mean, variance, *hidden, np.pad(kernel, spare), bias], logits, loss)


def _whitening(gram: np.ndarray) -> np.ndarray:
    """Turns likeness to the anchors into coordinates in which the penalty is the plain one."""
    factor = linalg.cholesky(gram + JITTER * np.eye(len(gram)))
    return linalg.solve_triangular(factor, np.eye(len(gram))).astype(np.float32)


def _span(inputs: np.ndarray) -> np.ndarray:
    """Directions that hold the examples: all there are, or those of the first so many."""
    width = inputs.shape[1]
    scale = np.float32(width**-0.5)
    if width <= min(len(inputs), MOST_CENTRES):
        return scale * np.eye(width, dtype=np.float32)
    anchors = scale * inputs[:MOST_CENTRES]
    return scale * anchors.T @ _whitening(anchors @ anchors.T)


def _regress(
    columns: np.ndarray, examples: Examples, target: Target
) -> tuple[np.ndarray, np.ndarray, float]:
    """The slopes, held-out logits and loss of the best penalty and sharpness."""
    labels, count, shares = examples.labels, len(columns), target.weights(examples.labels)
    roots = np.sqrt(count * shares, dtype=np.float32)[:, None]
    design = roots * np.hstack([columns, np.full((count, 1), BIAS, np.float32)])
    targets = roots * (target.encode(labels) - np.float32(1 / target.width))
    strengths, axes = linalg.eigh((design.T @ design).astype(float), driver="evd")
    turned = design @ axes.astype(np.float32)
    projected = turned.T @ targets
    groups = [rows for rows in by_value(examples.groups) if len(rows) > 1]

    best = (np.empty(0), np.empty(0), np.inf)
    for penalty in PENALTIES:
        gains = (1 / (np.maximum(strengths, 0) + penalty)).astype(np.float32)
        residuals = targets - turned @ (gains[:, None] * projected)
        held_out = residuals / np.maximum(1 - np.square(turned) @ gains, 1e-4)[:, None]
        for rows in groups:
            influence = (turned[rows] * gains) @ turned[rows].T
            held_out[rows] = np.linalg.solve(np.eye(len(rows)) - influence, residuals[rows])
        scores = (targets - held_out) / roots
        losses = [shares @ target.losses(target.outputs(t * scores), labels) for t in SHARPNESSES]
        if (loss := float(min(losses))) < best[2]:
            sharpness = np.float32(SHARPNESSES[np.argmin(losses)])
            slopes = sharpness * axes @ (gains[:, None] * projected)
            best = slopes.astype(np.float32), sharpness * scores, loss
    return best
