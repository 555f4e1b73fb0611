"""Predictions to order."""

import numpy as np

from nas_a3c.targets import Classes, Predictions


def predictions(right, labels=None, groups=None, sure=0.7, metric="accuracy"):
    """Right where `right` says, and else of the next class, each with the probability `sure`."""
    labels = np.arange(len(right)) % 2 if labels is None else labels
    target = Classes(labels.max() + 1, metric)
    said = target.encode(np.where(right, labels, (labels + 1) % target.width))
    outputs = np.where(said, sure, (1 - sure) / (target.width - 1))
    return Predictions.of(target, outputs, labels, groups)


def scoring(share, count=270):
    """Right on the first so many of the inputs."""
    return predictions(np.arange(count) < share * count - 1e-6)
