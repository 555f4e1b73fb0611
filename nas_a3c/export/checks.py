"""Comparing an exported file's answers with those of its Keras model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.inference.card import ModelCard
from nas_a3c.targets import Predictions, Target, beats, lead
from nas_a3c.targets.predictions import Answers
from nas_a3c.targets.scores import Figure
from nas_a3c.text import metric_name

FLOAT_TOLERANCE = 1e-3
"""The most that a float file's outputs may differ from Keras's, as a share of the largest."""
CLOSE_AGREEMENT = 0.97
MOST_LOST = 0.1
"""The most that training on may take off a trial's score."""


@dataclass(frozen=True, eq=False)
class Comparison:
    card: ModelCard
    labels: np.ndarray
    ours: np.ndarray
    keras: np.ndarray
    """The answers of the file, and of the Keras model."""
    balanced: bool

    @property
    def agreement(self) -> float:
        return self.card.answering.agreement(self.ours, self.keras)

    @property
    def figures(self) -> list[tuple[Figure, Figure]]:
        """Each figure that the run's summary would show, for the file and for the Keras model."""
        groups, scorecard = np.arange(len(self.labels)), self.card.answering.scorecard
        ours, keras = (scorecard(self.labels, each, groups) for each in (self.ours, self.keras))
        return list(zip(ours.figures(self.balanced), keras.figures(self.balanced), strict=True))

    @property
    def is_harmful(self) -> bool:
        """Whether the file loses more than its target tolerates, and more than noise explains."""
        return any(beats(keras, ours, least=most) for ours, keras, most in self._by_metric())

    @property
    def is_close(self) -> bool:
        """Whether the file is so like the model that no harm can be hiding in the noise."""
        losses = ((lead(keras, ours).value, most) for ours, keras, most in self._by_metric())
        return self.agreement >= CLOSE_AGREEMENT and all(lost <= most / 2 for lost, most in losses)

    def require_the_score(self, earlier: Mapping[str, float]) -> None:
        """Refuse a harmful file, and one far below the `earlier` figures of its trial."""
        for ours, keras, most in self._by_metric():
            source, whose = earlier.get(ours.target.metric, -np.inf), "the trial before --train"
            # The weights' norm is twice the most that an accuracy's standard error can be.
            if source - ours.score <= max(MOST_LOST, float(np.linalg.norm(ours.weights))):
                source, whose = keras.score, "the Keras model"
                if not beats(keras, ours, least=most):
                    continue
            raise InputError(
                f"Nothing was written: on {len(self.labels):,} inputs the export's "
                f"{metric_name(ours.target.metric)} is {ours.score:.1%}, and that of {whose} "
                f"{source:.1%}. Add --force to write it anyway."
            )

    def _by_metric(self) -> list[tuple[Predictions, Predictions, float]]:
        """Return the file's answers, the model's, and the tolerated loss, by each metric."""

        def pair(target: Target) -> tuple[Predictions, Predictions, float]:
            ours, keras = (
                Answers.of(target, e, self.labels, None) for e in (self.ours, self.keras)
            )
            return ours, keras, target.tolerance(1 - keras.score)

        return list(map(pair, self.card.answering.targets))


def as_if_unseen(
    target: Target, cross_validated: np.ndarray, expected: np.ndarray, actual: np.ndarray
) -> np.ndarray:
    """Return what a file would give for these inputs if its head had not learned from them.

    A head is far too sure of its own examples for rounding to change their answers. So the change
    in the logits, from Keras's `expected` outputs to the file's `actual` ones, is added to those
    that each input got from a head that was solved without it.
    """
    change = target.logits(actual) - target.logits(expected)
    return target.outputs(target.logits(cross_validated) + change)


def largest_difference(actual: np.ndarray, expected: np.ndarray, is_rounded: bool) -> float:
    """Raise ValueError if the outputs differ by more than the file's kind of number explains."""
    if actual.shape != expected.shape:
        raise ValueError(f"its output has shape {actual.shape}, and Keras's {expected.shape}")
    difference = float(np.abs(actual - expected).max())
    most = np.inf if is_rounded else FLOAT_TOLERANCE * np.abs(expected).max()
    if not np.isfinite(difference) or difference > most:
        raise ValueError(f"its outputs differ from Keras's by {difference:.2g}")
    return difference
