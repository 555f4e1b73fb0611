"""A made-up task that answers at once and has a known optimum, for tests and benchmarks alike."""

import itertools
import math
import threading
from collections.abc import Callable, Sequence

import numpy as np

from nas_a3c.errors import SearchOver
from nas_a3c.layers.choices import NOTHING, Architecture, Choice, Decisions, architecture_of
from nas_a3c.searchers.environment import Score

POOL = Choice("pool")
LAYERS = (
    *(Choice.of("conv", kernel=k, width=w) for k in (1, 3, 5) for w in (16, 32, 64, 128)),
    POOL,
    *(Choice.of("dropout", rate=rate) for rate in (0.1, 0.3)),
    NOTHING,
)


class FakeSpace:
    """The same choices at every step, with at most three pools in a network."""

    stops_at_loss = False

    def __init__(self, depth: int, layers: Sequence[Choice] = LAYERS) -> None:
        self.depth = depth
        self._layers = tuple(layers)
        self._pools = np.array([layer == POOL for layer in layers])

    def choices(self, step: int) -> Sequence[Choice]:
        return self._layers

    def allowed(self, decisions: Decisions) -> np.ndarray:
        return ~self._pools | (decisions.count(POOL) < 3)


class LayerTask:
    """A network is worth the sum of its layers, and a layer's worth depends on the one before.

    At a depth of 8 there are 2.7 billion architectures. Scores run from 0, the empty network's,
    to 1, the optimum's. The seed draws the worths.
    """

    def __init__(self, seed: int, depth: int = 8) -> None:
        self.space = FakeSpace(depth)
        rng = np.random.default_rng([seed, depth])
        layers = architecture_of(LAYERS)
        kinds = ("conv", "pool", "dropout")
        after = {pair: rng.normal(0, 0.5) for pair in itertools.product((None, *kinds), kinds)}
        best_kernel, best_width = rng.uniform(1, 5), rng.uniform(4, 7)

        def worth(before: Choice | None, layer: Choice) -> float:
            total = after[before.kind if before else None, layer.kind] + rng.normal(0, 0.2)
            if layer.kind == "conv":
                kernel, width = int(layer["kernel"]), int(layer["width"])
                total += (
                    1.5 - abs(kernel - best_kernel) / 2 - abs(math.log2(width) - best_width) / 2
                )
                if before and before.kind == "conv":
                    total -= abs(math.log2(width / int(before["width"])) - 0.5) / 2
            return total

        pairs = itertools.product((None, *layers), layers)
        self._worth = {pair: worth(*pair) for pair in pairs}
        self.optimum = self._solve(layers)

    def __call__(self, architecture: Architecture) -> float:
        return self._total(architecture) / self._total(self.optimum)

    def _total(self, architecture: Architecture) -> float:
        return sum(
            self._worth[pair] for pair in zip((None, *architecture), architecture, strict=False)
        )

    def _solve(self, layers: Architecture) -> Architecture:
        """By dynamic programming: only the last layer and the count of pools shape the future."""
        best: list[Architecture] = [()]
        for _ in range(self.space.depth):
            grown = [(*start, layer) for start in best for layer in layers]
            ranked = sorted(
                best + [each for each in grown if each.count(POOL) <= 3], key=self._total
            )
            best = list({(len(a), a[-1:], a.count(POOL)): a for a in ranked}.values())
        return max(best, key=self._total)


class FakeScorer:
    """Memoises a function of architectures, until it has been called for `children` of them."""

    def __init__(self, function: Callable[[Architecture], float | Score], children: int) -> None:
        self.scores: dict[Architecture, Score] = {}
        self._function = function
        self.children = children
        self._lock = threading.Lock()

    def score(self, architecture: Architecture) -> Score:
        with self._lock:
            if known := self.scores.get(architecture):
                return Score(known.value, known.failed, cached=True)
            if len(self.scores) >= self.children:
                raise SearchOver
            answer = self._function(architecture)
            score = answer if isinstance(answer, Score) else Score(answer)
            if not score.lost:
                self.scores[architecture] = score
            return score

    def progress(self) -> float:
        return len(self.scores) / self.children

    @property
    def best(self) -> float:
        return max(score.value for score in self.scores.values() if score.value is not None)
