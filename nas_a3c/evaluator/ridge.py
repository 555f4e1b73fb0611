"""A head in closed form: ridge regression on encoded labels, cross-validated for free.

Leaving a group out changes its residuals by a known matrix, so one factorisation gives every
example's answer from a head that never saw its group. With centres it is kernel ridge regression,
and with fewer centres than examples Nyström's method (Williams and Seeger, 2001).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from nas_a3c.datasets.split.splits import by_value
from nas_a3c.layers.solved import EPSILON
from nas_a3c.targets import Target

MOST_CENTRES = 2048
"""A backbone's head, which reads all its features, has at most this many centres."""
PENALTIES = tuple(np.geomspace(0.003, 10, 8).round(4).tolist())
FLOOR = 0.1
"""Added to each feature's deviation, as a share of their mean, so that noise is not blown up."""
JITTER = 1e-3
BIAS = 3.0
LIFT = 1.5
"""A constant beside a branch's directions. On the unit sphere, a point's length then still counts,
and likeness is about a Gaussian of the distance."""

Problem = tuple[np.ndarray, np.ndarray, list[np.ndarray]]
"""The roots of the examples' weights, their weighted targets, and the rows of each group."""
Fitted = tuple[float, np.ndarray, np.ndarray]
"""A penalty, the slopes with the bias's last, and the held-out residuals."""


@dataclass(frozen=True)
class Reader:
    """The weights of a `Reading`, which turns features into points."""

    mean: np.ndarray
    variance: np.ndarray
    axes: np.ndarray | None = None
    strengths: np.ndarray | None = None

    @classmethod
    def of(cls, features: np.ndarray, directions: int = 0) -> "Reader":
        deviation = features.std(axis=0)
        reader = cls(features.mean(axis=0), np.square(deviation + FLOOR * deviation.mean()))
        if not directions:
            return reader
        axes, strengths = _main_axes(reader.points(features), directions - 1)
        return replace(reader, axes=axes, strengths=strengths)

    def evened(self, evenness: float, reach: float = 1.0) -> "Reader":
        """Scale points to about length `reach`, shrinking axes with over 1 / `evenness` of it all.

        The strongest differences between inputs are often those between speakers or machines.
        """
        assert self.axes is not None and self.strengths is not None
        whole = self.strengths.sum() + 1e-12
        squares = 1 / (1 + evenness * self.strengths / whole)
        squares *= reach**2 / (squares @ self.strengths + 1e-12)
        squares[self.strengths < 1e-6 * whole] = 0
        return replace(self, axes=self.axes * np.sqrt(squares, dtype=np.float32))

    def stretched(self, plain: np.ndarray) -> np.ndarray:
        """Convert points from before this reader was `evened` to those that it gives now."""
        assert self.axes is not None
        return plain * np.append(np.linalg.norm(self.axes, axis=0), np.float32(1))

    def points(self, features: np.ndarray) -> np.ndarray:
        standard = (features - self.mean) / np.sqrt(self.variance + EPSILON)
        if self.axes is None:
            return standard
        return np.pad(standard @ self.axes, ((0, 0), (0, 1)), constant_values=LIFT)

    def likeness(self, points: np.ndarray, centres: int) -> np.ndarray:
        """Compute the kernel between each point and each of the first `centres` points."""
        products = _on_sphere(points) @ (self._focus * _on_sphere(points[:centres]).T)
        products -= self._focus
        return np.exp(products, out=products)

    def weights(self, points: np.ndarray, centres: int) -> list[np.ndarray]:
        found = [self.mean, self.variance]
        if self.axes is not None:
            found += [np.pad(self.axes, ((0, 0), (0, 1))), self.points(self.mean[None])[0]]
        if centres:
            anchors = _padded(self._focus * _on_sphere(points[:centres]), centres)
            found += [anchors.T, np.full(centres, -self._focus, np.float32)]
        return found

    @property
    def _focus(self) -> np.float32:
        return np.float32(1 if self.axes is None else 1 + LIFT**2)


@dataclass(frozen=True)
class Labels:
    target: Target
    labels: np.ndarray
    groups: np.ndarray


@dataclass(frozen=True)
class Solution:
    kernel: np.ndarray
    bias: np.ndarray
    logits: np.ndarray
    """Each example's logits come from a head that was solved without its group."""
    loss: float
    penalty: float


def solve(
    columns: np.ndarray, known: Labels, centres: int, penalties: Sequence[float] = PENALTIES
) -> Solution:
    """Solve a head with the best penalty and sharpness, on points or on likeness to `centres`."""
    target, labels, shares = known.target, known.labels, known.target.weights(known.labels)
    roots = np.sqrt(len(labels) * shares, dtype=np.float32)[:, None]
    wanted = roots * target.centred(labels)
    problem = roots, wanted, [rows for rows in by_value(known.groups) if len(rows) > 1]
    if centres >= len(labels):
        fits = _by_examples(columns, problem, penalties)
    else:
        basis = _whitening(columns[:centres]) if centres else _span(columns)
        fits = _by_columns(columns, basis, problem, penalties)

    def judged(penalty: float, slopes: np.ndarray, residuals: np.ndarray) -> Solution:
        scores = (wanted - residuals) / roots
        factors = np.array(target.sharpnesses)
        losses = [shares @ target.losses(target.outputs(t * scores), labels) for t in factors]
        sharpness = np.float32(factors[np.argmin(losses)])
        kernel, bias = sharpness * _padded(slopes[:-1], centres), sharpness * slopes[-1]
        return Solution(kernel, bias, sharpness * scores, float(min(losses)), penalty)

    return min((judged(*each) for each in fits), key=lambda each: each.loss)


def _by_examples(likeness: np.ndarray, problem: Problem, penalties: Sequence) -> Iterator[Fitted]:
    """Solve in the dual, where an inverse for each penalty is quicker than eigenvectors."""
    roots, wanted, groups = problem
    for penalty in penalties:
        system, failure = likeness + np.float32(1), 1
        while failure:  # Copies and rounding can take it just past being positive.
            system[np.diag_indices(len(system))] += penalty / np.square(roots[:, 0])
            factor, failure = linalg.lapack.spotrf(system.T, lower=True)
            if not np.isfinite(system[0]).all():
                raise FloatingPointError("The features are not finite.")
        inverse, _ = linalg.lapack.spotri(factor, lower=True, overwrite_c=True)
        slopes = linalg.blas.ssymm(1, inverse, wanted / roots, lower=True)
        residuals = slopes / np.diag(inverse)[:, None]
        for rows in groups:
            own = inverse[np.ix_(rows, rows)]
            residuals[rows] = np.linalg.solve(own + np.tril(own, -1).T, slopes[rows])
        yield penalty, np.vstack([slopes, slopes.sum(axis=0)]), roots * residuals


def _by_columns(
    columns: np.ndarray, basis: np.ndarray, problem: Problem, penalties: Sequence
) -> Iterator[Fitted]:
    """Solve in the primal, where one decomposition serves every penalty."""
    roots, wanted, groups = problem
    turned = np.pad(columns @ basis, ((0, 0), (0, 1)), constant_values=BIAS)
    turned *= roots
    strengths, axes = linalg.eigh((turned.T @ turned).astype(float), driver="evd")
    turned = turned @ (axes := axes.astype(np.float32))
    projected = turned.T @ wanted
    for penalty in penalties:
        gains = (1 / (np.maximum(strengths, 0) + penalty)).astype(np.float32)
        fitted = wanted - turned @ (gains[:, None] * projected)
        leverages = np.einsum("ij,ij,j->i", turned, turned, gains)
        residuals = fitted / np.maximum(1 - leverages, 1e-4)[:, None]
        for rows in groups:
            residuals[rows] = _without(turned[rows] * np.sqrt(gains), fitted[rows])
        slopes = axes @ (gains[:, None] * projected)
        yield penalty, np.vstack([basis @ slopes[:-1], BIAS * slopes[-1]]), residuals


def _without(rows: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Find a group's residuals once it is left out, by whichever system is the smaller."""
    count, width = rows.shape
    if count <= width:
        return np.linalg.solve(np.eye(count) - rows @ rows.T, residuals)
    return residuals + rows @ np.linalg.solve(np.eye(width) - rows.T @ rows, rows.T @ residuals)


def _whitening(gram: np.ndarray) -> np.ndarray:
    """Make the matrix that turns likeness into coordinates where the penalty is the plain one."""
    factor = linalg.cholesky(gram + JITTER * np.eye(len(gram)))
    return linalg.lapack.dtrtri(factor)[0].astype(np.float32)


def _span(points: np.ndarray) -> np.ndarray:
    """Find a scaled basis for the points: every direction, or the span of the leading points."""
    width = points.shape[1]
    scale = np.float32((np.square(points).sum(axis=1).mean() + 1e-9) ** -0.5)
    if width <= min(len(points), MOST_CENTRES):
        return scale * np.eye(width, dtype=np.float32)
    anchors = scale * points[:MOST_CENTRES]
    return scale * anchors.T @ _whitening(anchors @ anchors.T)


def _main_axes(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the principal axes and their variances (Halko, Martinsson and Tropp, 2011)."""
    width = points.shape[1]
    axes = np.random.default_rng(0).standard_normal((width, min(width, count + 16)), np.float32)
    for _ in range(3):
        axes = linalg.qr(points.T @ (points @ axes), mode="economic", check_finite=False)[0]
    turned = points @ axes
    strengths, turns = np.linalg.eigh(turned.T @ turned / len(points))
    return axes @ turns[:, -count:], np.maximum(strengths[-count:], 0)


def _on_sphere(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


def _padded(rows: np.ndarray, count: int) -> np.ndarray:
    """Add rows of zeros, as a given design may have more centres than there are examples."""
    return np.pad(rows, ((0, max(0, count - len(rows))), (0, 0)))
