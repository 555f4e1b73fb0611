"""The guided algorithm: rehearse against the guide, then pick the most promising rehearsal."""

import threading
from dataclasses import dataclass

import numpy as np

from nas_a3c.controller.actor import Actor
from nas_a3c.controller.archive import Archive
from nas_a3c.controller.guide import Forecast, Guide
from nas_a3c.controller.learner import Update
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.updates import Handover, Updates
from nas_a3c.controller.worker import epsilon_at
from nas_a3c.space.catalogue import Path
from nas_a3c.space.codecs import Codec


@dataclass(frozen=True)
class Screened:
    """A path that is claimed in the archive, and how it came about."""

    path: Path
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

    def propose(
        self, rng: np.random.Generator, progress: float, depth_limit: int | None = None
    ) -> Screened | None:
        """Rehearse, and claim the best new path. Return None if the actor imagined nothing new."""
        catalogue, forecast = self._codec.catalogue, self._guide.forecast()
        authors, update = self._imagine(forecast, rng, progress, depth_limit)
        path = self._screen(list(authors), forecast)
        if path is None:
            return None
        actor, row = authors[path]
        predicted = forecast.model.expected_score(catalogue.key(path)) if forecast else None
        return Screened(path, actor, row, update, predicted)

    def rehearse(self, rng: np.random.Generator, progress: float) -> None:
        """Learn from the guide, if it has a model yet, and propose nothing."""
        if forecast := self._guide.forecast():
            self._imagine(forecast, rng, progress, None)

    def _imagine(
        self,
        forecast: Forecast | None,
        rng: np.random.Generator,
        progress: float,
        depth_limit: int | None,
    ) -> tuple[dict[Path, tuple[Actor, int]], Update | None]:
        """Return each imagined path with the actor and row that played it, and the last update."""
        settings, learner, catalogue = self._settings, self._updates.learner, self._codec.catalogue
        epsilon, batch = epsilon_at(settings, progress), settings.rehearsal_batch
        authors: dict[Path, tuple[Actor, int]] = {}
        update = None
        for rehearsal in range(settings.rehearsals if forecast else 1):
            actor = Actor(learner.network, learner.snapshot(), rng, batch, epsilon=epsilon)
            paths = imagine(actor, self._codec, batch, depth_limit)
            authors.update((path, (actor, row)) for row, path in enumerate(paths))
            if forecast:
                values = forecast.acquisition([catalogue.key(path) for path in paths])
                # Each of many decisions moves the rank less than each of a few does.
                actor.reward((values - values.mean()) * np.sqrt(catalogue.depth))
                segments = [actor.cut(settings.discount)]
                handover = Handover(segments, actor.snapshot, progress, rehearsal)
                update = self._updates.hand_over(handover)
        return authors, update

    def _screen(self, paths: list[Path], forecast: Forecast | None) -> Path | None:
        """Claim the most promising new path. One worker at a time, so each allows for the last."""
        if forecast is None:
            return self._archive.claim(paths)
        keys = [self._codec.catalogue.key(path) for path in paths]
        with self._screening:
            acquisition = Forecast(forecast.model, self._archive).acquisition(keys)
            return self._archive.claim(paths[i] for i in np.argsort(-acquisition, kind="stable"))


def imagine(actor: Actor, codec: Codec, batch: int, depth_limit: int | None = None) -> list[Path]:
    """Play episodes side by side without a scorer. The last step is left to be rewarded."""
    paths = np.zeros((batch, 0), dtype=int)
    for step in range(codec.catalogue.depth):
        if step:
            actor.reward(np.zeros(batch))
        allowed = np.array([codec.catalogue.allowed(tuple(p), depth_limit) for p in paths.tolist()])
        actions = actor.act(codec.observe(paths), codec.action_masks(allowed))
        paths = np.column_stack([paths, codec.decode(step, actions, allowed)])
    return [tuple(path) for path in paths.tolist()]
