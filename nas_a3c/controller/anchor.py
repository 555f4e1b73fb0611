"""Where episodes improve on a good start, they stay close to the best path so far."""

from dataclasses import dataclass

import numpy as np

from nas_a3c.controller.archive import Archive
from nas_a3c.space.catalogue import ABSENT, Path

ASKED_STEPS, MOST_ASKING = 3.0, 0.5
"""The policy is asked at so many of an episode's steps on average, and at most at this share."""


@dataclass(frozen=True)
class Anchor:
    """An episode keeps each decision of `path`, unless the policy is asked for another.

    Every change costs a child, so a policy that decided all steps would spend dozens on a first
    episode that is worse than its start. With no path, the policy decides every step.
    """

    path: Path = ()
    asking: float = 1.0
    """The chance that the policy is asked at a step."""

    @classmethod
    def of(cls, archive: Archive, rng: np.random.Generator) -> "Anchor":
        catalogue, (keys, scores) = archive.catalogue, archive.results()
        if not catalogue.is_refining:
            return cls()
        best = keys[scores.argmax()] if keys else (ABSENT,) * catalogue.depth
        return cls(catalogue.repair(best, rng), min(MOST_ASKING, ASKED_STEPS / catalogue.depth))

    def keep(self, step: int, drawn: np.ndarray, asked: np.ndarray) -> np.ndarray:
        """Put the path's decision in place of those that were drawn unasked."""
        return np.where(asked, drawn, self.path[step]) if self.path else drawn
