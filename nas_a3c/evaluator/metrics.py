"""Accuracies, from true and predicted classes."""

import numpy as np


def accuracy(labels: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(labels == predicted))


def balanced_accuracy(labels: np.ndarray, predicted: np.ndarray) -> float:
    """The mean accuracy of the classes that occur in `labels`."""
    counts = np.bincount(labels)
    hits = np.bincount(labels, weights=labels == predicted)
    return float(np.mean(hits[counts > 0] / counts[counts > 0]))
