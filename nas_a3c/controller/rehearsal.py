"""The guided algorithm: rehearse against the guide, then pick the most promising rehearsal."""

import math
import threading
from dataclasses import dataclass

import numpy as np

from nas_a3c.controller.actor import Actor
from nas_a3c.controller.anchor import Anchor
from nas_a3c.controller.archive import Archive
from nas_a3c.controller.guide import Forecast, Guide
from nas_a3c.controller.learner import Update
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.updates import Handover, Updates
from nas_a3c.controller.worker import epsilon_at
from nas_a3c.space.catalogue import Path
from nas_a3c.space.codecs import Codec

THRIFT = 4
"""Around an anchor an episode costs few children, so it has this many times fewer rehearsals."""
RESULTS_PER_REUSE = 30
"""With each so many results, one moves the guide less, and a rehearsal serves one more episode."""
UNANCHORED = Anchor()

Authors = dict[Path, tuple[Actor, int]]
"""Each imagined path, with the actor and the row that played it."""


@dataclass(frozen=True)
class Screened:
    """A path that is claimed in the archive, and how it came about."""

    path: Path
    start: Path
    actor: Actor
    row: int
    update: Update | None
    predicted: float | None


class Proposer:
    """Picks real episodes from imagined ones. Workers may share it.

    The policy learns from all imagined episodes, which it did sample, and never from the one that
    is screened out of them. That one's real score reaches it through the guide.
    """

    def __init__(
        self, codec: Codec, archive: Archive, updates: Updates, settings: ControllerSettings
    ) -> None:
        self._codec = codec
        self._archive = archive
        self._updates = updates
        self._settings = settings
        self._guide = Guide(archive)
        self._screening = threading.Lock()
        self._spare: list[tuple[Anchor, Authors]] = []
        """The latest rehearsal, once for each further episode that it may serve."""

    def propose(
        self, rng: np.random.Generator, progress: float, depth_limit: int | None = None
    ) -> Screened | None:
        """Rehearse, and claim the best new path. Return None if the actor imagined nothing new."""
        catalogue, forecast = self._codec.catalogue, self._guide.forecast()
        anchor = Anchor.of(self._archive, rng)
        authors, update = self._reused(anchor), None
        if (path := self._screen(list(authors), forecast, anchor.path)) is None:
            authors, update = self._imagine(forecast, rng, progress, depth_limit, anchor)
            reuses = min(THRIFT - 1, len(self._archive) // RESULTS_PER_REUSE) if anchor.path else 0
            self._spare = [(anchor, authors)] * reuses
            if (path := self._screen(list(authors), forecast, anchor.path)) is None:
                return None
        actor, row = authors[path]
        predicted = forecast.model.expected_score(catalogue.key(path)) if forecast else None
        return Screened(path, anchor.path, actor, row, update, predicted)

    def rehearse(self, rng: np.random.Generator, progress: float) -> None:
        """Learn from the guide, if it has a model yet, and propose nothing."""
        if forecast := self._guide.forecast():
            self._imagine(forecast, rng, progress)

    def _reused(self, anchor: Anchor) -> Authors:
        """Return the latest rehearsal's paths, if they began here and may serve again."""
        with self._screening:
            around, authors = self._spare.pop() if self._spare else (None, {})
        return authors if around == anchor else {}

    def _imagine(
        self,
        forecast: Forecast | None,
        rng: np.random.Generator,
        progress: float,
        depth_limit: int | None = None,
        anchor: Anchor = UNANCHORED,
    ) -> tuple[Authors, Update | None]:
        """Play and learn from batches of imagined episodes. Return them, and the last update."""
        settings, learner, catalogue = self._settings, self._updates.learner, self._codec.catalogue
        epsilon, batch = epsilon_at(settings, progress), settings.rehearsal_batch
        authors: Authors = {}
        update = None
        rehearsals = math.ceil(settings.rehearsals / (THRIFT if anchor.path else 1))
        for rehearsal in range(rehearsals if forecast else 1):
            snapshot = learner.snapshot()
            actor = Actor(
                learner.network, snapshot, rng, batch, epsilon=epsilon, asking=anchor.asking
            )
            paths = imagine(actor, self._codec, batch, depth_limit, anchor)
            authors.update((path, (actor, row)) for row, path in enumerate(paths))
            if forecast:
                values = forecast.acquisition([catalogue.key(path) for path in paths], anchor.path)
                # Each of many decisions moves the rank less than each of a few does.
                actor.reward((values - values.mean()) * np.sqrt(anchor.asking * catalogue.depth))
                segments = [actor.cut(settings.discount)]
                handover = Handover(segments, actor.snapshot, progress, rehearsal)
                update = self._updates.hand_over(handover)
        return authors, update

    def _screen(self, paths: list[Path], forecast: Forecast | None, start: Path) -> Path | None:
        """Claim the most promising new path. One worker at a time, so each allows for the last."""
        if forecast is None or not paths:
            return self._archive.claim(paths, start)
        keys = [self._codec.catalogue.key(path) for path in paths]
        with self._screening:
            acquisition = Forecast(forecast.model, self._archive).acquisition(keys, start)
            best_first = (paths[i] for i in np.argsort(-acquisition, kind="stable"))
            return self._archive.claim(best_first, start)


def imagine(
    actor: Actor,
    codec: Codec,
    batch: int,
    depth_limit: int | None = None,
    anchor: Anchor = UNANCHORED,
) -> list[Path]:
    """Play episodes side by side without a scorer. The last step is left to be rewarded."""
    paths = np.zeros((batch, 0), dtype=int)
    for step in range(codec.catalogue.depth):
        if step:
            actor.reward(np.zeros(batch))
        allowed = codec.catalogue.allowed_after(paths, depth_limit)
        actions = actor.act(codec.observe(paths), codec.action_masks(allowed))
        chosen = anchor.keep(step, codec.decode(step, actions, allowed), actor.asked)
        paths = np.column_stack([paths, chosen])
    return [tuple(path) for path in paths.tolist()]
