"""The fixed branches on offer for a signal: a default set of them, and the space of one more."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress, product

import numpy as np

from nas_a3c.inputs import InputSpec
from nas_a3c.layers.choices import Choice, Decisions
from nas_a3c.layers.cost import Shape, Unbuildable
from nas_a3c.layers.ends import Chain
from nas_a3c.layers.fixed import KERNELS, MOST_MIXED
from nas_a3c.layers.front_ends import front_end
from nas_a3c.space import branches
from nas_a3c.space.design import PLAIN, Branch

VERSION = 1
"""Raise this when branches are built or offered otherwise. The shipped policy is tied to it."""

LONG = 2_048
"""A signal of more steps than this is most likely a sound or a vibration."""
AUDIBLE, MEL_KNEE, FRAME_SECONDS = 4_000, 700, 0.032
LONGEST_WINDOW, MOST_BANDS = 512, 32
MOST_FEATURES = 4_096
DILATIONS = (2, 8, 32, 1, 4, 16, 64, 128)
"""The default set takes the dilations in this order, so that any leading few cover the scales."""
SEGMENTS = (1, 2, 4, 8, 16)
EVERY_STEP = Choice("every_step")


def is_audible(steps: int, rate: float | None) -> bool:
    """Say whether a signal is a sound or a vibration."""
    return rate >= AUDIBLE if rate else steps > LONG


def front_ends(steps: int, rate: float | None) -> tuple[list[Choice], list[Choice]]:
    """List the front ends of the default set, and the other ones on offer."""
    is_sound = is_audible(steps, rate)
    middle = _power_of_two(min(256, 1.4 * math.sqrt(steps)) if steps <= LONG else 256, least=8)
    mel = {}
    if rate and is_sound:
        middle = _power_of_two(min(FRAME_SECONDS * rate, steps / 8), least=8)
        mel = {"knee": round(2 * MEL_KNEE / rate, 3)}

    def bands(window: int, centred: bool = False) -> Choice:
        count = min(window // 2 + 1, MOST_BANDS if is_sound else MOST_BANDS // 2)
        options = mel | ({"centred": True} if centred else {})
        return Choice.of("bands", window=window, hop=window // 2, count=count, **options)

    smoothing, whole = _power_of_two(steps / 90, least=2), min(steps, LONGEST_WINDOW)
    envelopes = [Choice.of("envelope", window=n * smoothing) for n in (1, 4)]
    plain = [Choice("raw"), Choice("slope"), Choice("normalised")]
    spectrum = Choice.of("spectrum", window=min(whole, middle) if is_sound else whole)
    windows = middle, middle // 2, 2 * middle
    banded = [bands(window, centred) for window in windows for centred in (False, True)]
    if is_sound:
        return [*banded, envelopes[0], spectrum, *plain], envelopes[1:]
    return [*plain, envelopes[0], spectrum, banded[0]], [envelopes[1], *banded[1:]]


def default_branches(inputs: InputSpec, views: Sequence[Choice], count: int) -> list[Branch]:
    """List the default branches, the most useful first, with `count` kernels in each layer."""

    def suits(view: Choice, dilation: int) -> bool:
        if view.kind in ("spectrum", "bands"):
            return dilation in (0, 1, 4, 16)
        return dilation in (0, 1, 8, 64) or _shape(inputs, view)[0] <= LONG

    found = []
    for dilation, view in product((0, *DILATIONS), views):
        layer = Choice.of(KERNELS, count=count, dilation=dilation) if dilation else PLAIN
        with suppress(Unbuildable):
            if suits(view, dilation):
                decisions = (view, layer, Choice("peaks")) if dilation else (view, layer)
                found.append(branch(inputs, decisions))
    # Bands and spectra have no dilation 2, and are to be among the first too.
    turns = [sum(other.view == each.view for other in found[:n]) for n, each in enumerate(found)]
    return [found[n] for n in np.argsort(turns, kind="stable")]


def branch(inputs: InputSpec, decisions: Decisions) -> Branch:
    """Make a branch from a front end, a layer and a pooling, with defaults for the undecided."""
    view = Choice(decisions[0].kind, tuple(e for e in decisions[0].options if e[1] is not False))
    layer = decisions[1] if decisions[1:] else PLAIN
    steps, _, channels = _shape(inputs, view)
    if layer == PLAIN:
        is_small = steps * channels <= MOST_FEATURES // 2
        pooling = EVERY_STEP if is_small else Choice.of("levels", segments=min(4, steps // 2))
    else:
        # Few kernels need not be looked at closely, so their cost falls with the square.
        step = 2 ** max(0, math.ceil(math.log2(steps / (2 * int(layer["count"])))))
        layer = layer.but(size=9 if channels < MOST_MIXED else 3, step=step)
        pooling = Choice("share")
    pooling = decisions[2] if decisions[2:] else pooling
    if pooling.get("segments") == 1:
        pooling = Choice(pooling.kind)
    found = Branch(view, layer, (pooling,))
    if not 2 < branches.costs_along(inputs, found)[-1].shape[0] <= MOST_FEATURES:
        raise Unbuildable("it has too few features, or too many")
    return found


class BranchSpace:
    """An episode adds one branch: its front end, then its layer, then its pooling."""

    depth, stops_at_loss = 3, False

    def __init__(
        self,
        inputs: InputSpec,
        views: Sequence[Choice],
        counts: Sequence[int],
        share: Callable[[Branch], float],
    ) -> None:
        """`share` gives the share of the tightest limit that a branch takes alone."""
        self.inputs, self.share = inputs, lru_cache(maxsize=None)(share)
        self.branch = lru_cache(maxsize=None)(self._branch)
        # An option that is only ever true could not be told from its absence.
        views = [e.but(centred=e.get("centred", False)) if e.kind == "bands" else e for e in views]
        self._mask = lru_cache(maxsize=None)(self._compute_mask)
        sizes = product(counts, sorted(DILATIONS))
        kernels = [Choice.of(KERNELS, count=count, dilation=each) for count, each in sizes]
        pooled = product(("share", "peaks", "levels"), SEGMENTS)
        poolings = [Choice.of(kind, segments=segments) for kind, segments in pooled]
        self._menus = tuple(views), (PLAIN, *kernels), (EVERY_STEP, *poolings)

    def choices(self, step: int) -> Sequence[Choice]:
        return self._menus[step]

    def allowed(self, decisions: Decisions) -> np.ndarray:
        return self._mask(decisions)

    def branches(self, decisions: Decisions = ()) -> set[Branch]:
        """Collect every branch that episodes can reach from these decisions."""
        found = {self.branch(decisions)} if decisions else set()
        if len(decisions) < self.depth:
            for each in compress(self.choices(len(decisions)), self.allowed(decisions)):
                found |= self.branches((*decisions, each))
        return {each for each in found if each}

    def leads_to(self, decisions: Decisions) -> Branch:
        """Give the decisions' branch or, if its defaults do not fit, the first ending that does."""
        return self.branch(decisions) or next(filter(None, self._endings(decisions)))

    def _branch(self, decisions: Decisions) -> Branch | None:
        with suppress(Unbuildable):
            if self.share(found := branch(self.inputs, decisions)) <= 1:
                return found
        return None

    def _compute_mask(self, decisions: Decisions) -> np.ndarray:
        offered = self._menus[len(decisions)]
        mask = np.array([any(self._endings((*decisions, each))) for each in offered])
        mask.setflags(write=False)
        return mask

    def _endings(self, decisions: Decisions) -> Iterator[Branch | None]:
        if decisions[1:] and decisions[1] != PLAIN and not self.branch(decisions[:2]):
            return  # The default pooling of kernels is their cheapest.
        if len(decisions) < self.depth:
            for each in self._menus[len(decisions)]:
                yield from self._endings((*decisions, each))
        # Kernels have a bias to be above, and a front end has levels of its own.
        elif (decisions[1] == PLAIN) != (decisions[2].kind in ("share", "peaks")):
            yield self.branch(decisions)


@lru_cache(maxsize=256)
def _shape(inputs: InputSpec, view: Choice) -> Shape:
    return Chain(front_end(view)).cost(inputs.grid).shape


def _power_of_two(value: float, least: int) -> int:
    return max(least, 2 ** round(math.log2(value)))
