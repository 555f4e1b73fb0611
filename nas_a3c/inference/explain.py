"""Where an input's evidence for an answer lies, found by covering it part by part.

Occlusion (Zeiler and Fergus, 2014) needs no gradients, so it works in every runtime.
"""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.files import clear_partials, write_bytes
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.drawing import SOFTWARE, draw, stretched
from nas_a3c.inference.model import Classifier, classify

WINDOWS = 49
"""The passes through the model that one heat map takes. A coarse one takes a third as many."""
SIDE = 256
SUFFIX = ".heat.png"


def heat_map(
    classifier: Classifier, card: ModelCard, grid: np.ndarray, answer: Any, coarse: bool = False
) -> np.ndarray:
    """Return how far the answer's evidence falls without each row and column, from 0 to 1."""
    rows, columns, _ = grid.shape
    along = (15, 1) if columns == 1 else (4, 4) if coarse else (7, 7)
    windows = list(itertools.product(*map(_windows, (rows, columns), along)))
    covered = np.repeat(grid[np.newaxis], 1 + len(windows), axis=0).astype(np.float32)
    plain = np.median(grid, axis=(0, 1))
    for copy, window in zip(covered[1:], windows, strict=True):
        copy[window] = plain
    odds = card.answering.evidence(classify(classifier, card.inputs.from_grid(covered)), answer)
    falls, counts = np.zeros((2, rows, columns))
    for window, fall in zip(windows, odds[0] - odds[1:], strict=True):
        falls[window] += fall
        counts[window] += 1
    return stretched(np.maximum(0, falls / counts))


def _windows(length: int, count: int) -> list[slice]:
    """Divide a length into `count` windows, each of which overlaps half of the next."""
    edges = np.linspace(0, length, count + 2).round().astype(int)
    return [slice(start, stop) for start, stop in zip(edges, edges[2:], strict=False)]


class Explainer:
    """Writes a picture for each input into a folder."""

    def __init__(self, folder: Path, card: ModelCard) -> None:
        self._folder, self._card, self._taken = folder, card, set[str]()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--explain cannot use {folder}: {error.strerror}.") from error
        clear_partials(folder)

    def write(self, classifier: Classifier, file: Path, values: np.ndarray, answer: Any) -> Path:
        grid = self._card.inputs.to_grid(values[np.newaxis])[0]
        found = heat_map(classifier, self._card, grid, answer)
        # Files in different folders may share a name.
        names = (file.name + (f"-{n}" if n > 1 else "") + SUFFIX for n in itertools.count(1))
        try:
            output = next(filter(self._is_free, map(self._folder.joinpath, names)))
            write_bytes(output, draw(grid, self._card.inputs, SIDE, found))
        except OSError as error:
            raise InputError(f"--explain cannot use {self._folder}: {error.strerror}.") from error
        self._taken.add(output.name.lower())
        return output

    def _is_free(self, path: Path) -> bool:
        """Only a heat map from an earlier command is replaced."""
        if path.name.lower() in self._taken:
            return False
        return not path.exists() or f"Software\0{SOFTWARE}".encode() in path.read_bytes()
