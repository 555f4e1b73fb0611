"""The ways in which a design gets its weights. Each scores a design, and finishes a winner."""

from collections.abc import Callable
from typing import Protocol

from nas_a3c.modes.methods.branches import Branches
from nas_a3c.modes.methods.carved import CarvedNetworks
from nas_a3c.modes.methods.heads import Heads
from nas_a3c.modes.methods.trained import TrainedNetworks
from nas_a3c.records import Evaluation
from nas_a3c.run.mode import Outcome
from nas_a3c.run.session import Session
from nas_a3c.space.design import MethodName
from nas_a3c.space.network import Network


class Method(Protocol):
    def score(self, network: Network) -> Evaluation:
        """Return the first score of a design that the user gave, whatever the time."""

    def finish(self, winner: Evaluation) -> Outcome:
        """Spend the rest of the round on the winner. A design that the user gave keeps its size."""

    def further(self, evaluation: Evaluation, seconds: float) -> Evaluation:
        """Give a trial more effort on the training split alone, for `export --train`."""


METHODS: dict[MethodName, Callable[[Session], Method]] = {
    "trained": TrainedNetworks,
    "branches": Branches,
    "taps": Heads,
    "carved": CarvedNetworks,
}
