"""A signal's rare peaks can make every int8 step coarse, or be just what tells its class."""

from pathlib import Path

import numpy as np

from nas_a3c.export.card import ModelCard
from nas_a3c.export.litert import write_litert
from nas_a3c.export.runtimes import classify, keras_classifier, load_litert
from nas_a3c.frameworks import keras

PEAKS = 0.01
"""The share of a channel's values, at each end."""


def write_truest(
    model: keras.Model, card: ModelCard, path: Path, calibration: np.ndarray, integer_io: bool
) -> None:
    """Calibrate with the peaks and without, and keep the file that is truer to the model."""
    expected, files = classify(keras_classifier(model), calibration), {}
    for trim in (0, PEAKS):
        write_litert(model, card, path, calibration, integer_io, trim)
        files[path.read_bytes()] = _drift(expected, classify(load_litert(path), calibration))
    path.write_bytes(min(files, key=files.__getitem__))


def _drift(expected: np.ndarray, found: np.ndarray) -> float:
    """How far probabilities move in the class where they move most, so that a rare one counts."""
    drifts, classes = np.abs(found - expected).sum(axis=1), expected.argmax(axis=1)
    return max(drifts[classes == each].mean() for each in np.unique(classes))
