"""The inputs that a solved head learns from: the training and validation splits as one list."""

from dataclasses import dataclass

import numpy as np

from nas_a3c.datasets import Dataset, Split
from nas_a3c.evaluator.ridge import Labels
from nas_a3c.targets import Predictions, Target


@dataclass(frozen=True, eq=False)
class Examples:
    """Both splits, interleaved so that any leading part keeps each split's and class's share."""

    train: Split
    validation: Split
    rows: np.ndarray
    """A row n >= 0 is validation input n, and a row n < 0 is training input -1 - n."""

    @classmethod
    def of(cls, dataset: Dataset) -> "Examples":
        places = [np.arange(len(each)) for each in (dataset.train, dataset.validation)]
        turns = np.concatenate([(each + 0.5) / len(each) for each in places])
        rows = np.concatenate([~places[0], places[1]])[np.argsort(turns, kind="stable")]
        return cls(dataset.train, dataset.validation, rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Examples":
        return Examples(self.train, self.validation, self.rows[chosen])

    @property
    def is_training(self) -> np.ndarray:
        return self.rows < 0

    @property
    def images(self) -> np.ndarray:
        return self._gathered("images")

    def labels(self, target: Target) -> Labels:
        return Labels(target, self._gathered("labels"), self._gathered("groups"))

    def predictions(self, target: Target, logits: np.ndarray) -> Predictions:
        known = self.labels(target)
        return Predictions(target, target.outputs(logits), known.labels, known.groups, self.rows)

    def _gathered(self, name: str) -> np.ndarray:
        train, validation = getattr(self.train, name), getattr(self.validation, name)
        found = np.empty((len(self), *train.shape[1:]), train.dtype)
        found[self.is_training] = train[~self.rows[self.is_training]]
        found[~self.is_training] = validation[self.rows[~self.is_training]]
        return found
