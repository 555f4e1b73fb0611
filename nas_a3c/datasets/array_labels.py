"""Labels given as an array, in whichever of the usual shapes and types."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from nas_a3c.datasets.listing import BETWEEN_LABELS
from nas_a3c.datasets.spelling import missing_labels
from nas_a3c.errors import InputError


def as_rows(labels: np.ndarray, count: int) -> np.ndarray:
    """One label, or one row of flags, for each of `count` inputs. MATLAB saves them as columns."""
    if labels.size == count:
        return labels.ravel()
    return labels.T if labels.ndim == 2 and len(labels) != count == labels.shape[1] else labels


def label_words(labels: np.ndarray, title: str, names: Sequence[str] = ()) -> list[str]:
    """Each input's label as text, and empty for NaN. Rows of 0 and 1 become lists of `names`."""
    if labels.ndim == 2 and names:
        return [BETWEEN_LABELS + BETWEEN_LABELS.join(compress(names, row)) for row in labels]
    if labels.ndim == 2 and are_flags(labels):
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise InputError(
            f"The labels of the {title} have shape {labels.shape}, and are not all 0 or 1. "
            "Give each input one class, one number, or a 0 or 1 for each label."
        )
    distinct, places = np.unique(labels, return_inverse=True)
    words = list(map(_word, distinct))
    if missing := sorted(missing_labels(set(words) - {""})):
        raise InputError(
            f"Some of the {title} have the label '{missing[0]}', which marks a missing one. "
            "Remove them, or rename the class if it is one."
        )
    return [words[place] for place in places.tolist()]


def are_flags(labels: np.ndarray) -> bool:
    return labels.ndim == 2 and labels.dtype.kind in "buif" and bool(np.isin(labels, (0, 1)).all())


def _word(label: np.generic) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    if isinstance(label, np.floating):
        return np.format_float_positional(label, trim="-") if np.isfinite(label) else ""
    if str(label).strip() == "":
        raise InputError("A label is empty. Give every input a name or a number.")
    return str(label)
