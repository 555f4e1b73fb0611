"""The guided algorithm: rehearse against the guide, then pick the most promising rehearsal."""

from dataclasses import dataclass

import numpy as np

from nas_a3c.controller.actor import Actor
from nas_a3c.controller.guide import Guide
from nas_a3c.controller.learner import Update
from nas_a3c.controller.ledger import Ledger
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.updates import Handover, Updates
from nas_a3c.controller.worker import exploring
from nas_a3c.space.catalogue import Path
from nas_a3c.space.codecs import Codec


@dataclass(frozen=True)
class Proposal:
    """A path that is claimed in the ledger, and how it came about."""

    path: Path
    agents: list[int]
    actor: Actor
    update: Update | None
    predicted: float | None


class Proposer:
    """Safe to share between workers."""

    def __init__(
        self, codec: Codec, ledger: Ledger, updates: Updates, settings: ControllerSettings
    ) -> None:
        self._codec = codec
        self._ledger = ledger
        self._updates = updates
        self._settings = settings
        self._guide = Guide(ledger)

    def propose(
        self, rng: np.random.Generator, progress: float, depth_limit: int | None = None
    ) -> Proposal | None:
        """None if the actor thought of nothing new."""
        settings, learner = self._settings, self._updates.learner
        model = self._guide.model()
        judge = model.promise(self._ledger.claimed()) if model else None
        manner, batch = exploring(settings, progress), settings.rehearsal_batch
        promise: dict[Path, float] = {}
        authors: dict[Path, tuple[Actor, int]] = {}
        update = None
        for rehearsal in range(settings.rehearsals if model else 1):
            actor = Actor(learner.network, learner.snapshot(), rng, manner, batch)
            paths = imagine(actor, self._codec, batch, depth_limit)
            values = np.zeros(batch)
            if judge:
                values = judge([self._codec.catalogue.key(each) for each in paths])
                actor.reward((values - values.mean()) / (values.std() + 1e-6))
                segments = [actor.cut(settings.discount)]
                handover = Handover(segments, actor.snapshot, progress, rehearsal)
                update = self._updates.hand_over(handover)
            promise.update(zip(paths, values.tolist(), strict=True))
            authors.update((path, (actor, row)) for row, path in enumerate(paths))

        path = self._ledger.claim(sorted(promise, key=promise.__getitem__, reverse=True))
        if path is None:
            return None
        actor, row = authors[path]
        predicted = model.expected_score(self._codec.catalogue.key(path)) if model else None
        return Proposal(path, [int(step[row]) for step in actor.agents], actor, update, predicted)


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
