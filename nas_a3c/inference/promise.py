"""A recall that a run was asked for. Each model that answers otherwise needs its own threshold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nas_a3c.inference.model import Classifier, classify
from nas_a3c.records import Threshold
from nas_a3c.targets import threshold


@dataclass(frozen=True)
class Promise:
    positive: str
    column: int
    recall: float
    samples: Mapping[str, np.ndarray]
    """The validation inputs that the run keeps."""

    @property
    def positives(self) -> np.ndarray:
        """The kept inputs of the class. A run of format 0004 has them only among its `images`."""
        leading = self.samples["images"][self.samples["labels"] == self.column]
        return self.samples.get("positives", leading)

    def threshold(self, run: Classifier) -> Threshold:
        others = self.samples["images"][self.samples["labels"] != self.column]
        chances = classify(run, np.concatenate([self.positives, others]))[:, self.column]
        truth = np.arange(len(chances)) < len(self.positives)
        groups = self.samples.get("positive_groups", np.flatnonzero(truth))
        return threshold.choose(self.positive, self.recall, chances, truth, groups)
