"""Labels given as an array, in whichever of the usual shapes and types."""

import numpy as np

from nas_a3c.datasets.spelling import missing_labels
from nas_a3c.errors import InputError


def as_rows(labels: np.ndarray, count: int) -> np.ndarray:
    """One label, or one row of flags, for each of `count` inputs. MATLAB saves them as columns."""
    if labels.size == count:
        return labels.ravel()
    return labels.T if labels.ndim == 2 and len(labels) != count == labels.shape[1] else labels


def label_words(labels: np.ndarray, title: str) -> list[str]:
    """Each image's label as text. Equal labels share one string."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and _is_one_hot(labels):
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise InputError(
            f"The labels of the {title} have shape {labels.shape} and are not one-hot. "
            "Give exactly one class for each image."
        )
    values = labels.tolist()
    words = {value: _word(value) for value in set(values)}
    if missing := sorted(missing_labels(set(words.values()))):
        raise InputError(
            f"Some of the {title} have the label '{missing[0]}', which marks a missing one. "
            "Remove them, or rename the class if it is one."
        )
    return [words[value] for value in values]


def _is_one_hot(labels: np.ndarray) -> bool:
    return (
        labels.dtype.kind in "buif"
        and bool((np.count_nonzero(labels, axis=1) == 1).all())
        and bool((labels.sum(axis=1) == 1).all())
    )


def _word(label: object) -> str:
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    if label is None or isinstance(label, float) or not str(label).strip():
        raise InputError(
            f"{label!r} is not a class. Label every image with a name or a whole number."
        )
    return str(label)
