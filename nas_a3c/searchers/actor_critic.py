"""The controller's two algorithms behind `ask` and `tell`, with a record of each decision."""

from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np

from nas_a3c.controller.actor import Actor
from nas_a3c.controller.anchor import Anchor
from nas_a3c.controller.archive import FAILED, Archive
from nas_a3c.controller.rehearsal import Proposer, Screened
from nas_a3c.controller.returns import discounted_returns
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.updates import Updates
from nas_a3c.controller.worker import Worker, make_controller
from nas_a3c.records import Episode
from nas_a3c.searchers.base import Proposal, Result, Searcher, Turn
from nas_a3c.searchers.beliefs import Belief, annotated, belief_of
from nas_a3c.space.catalogue import Catalogue, Path
from nas_a3c.space.codecs import CODECS, Codec
from nas_a3c.space.decisions import Space

PATIENCE = 10
"""After this many episodes of memo hits in a row, a worker plays a random new architecture."""

RANK_WORTH = 0.03
"""Beside rehearsals, a real change in score of this much counts as one standardised rank."""

CURRICULUM_END = 0.5
"""The share of the budget after which episodes have their full depth."""


class PolicySearcher(Searcher):
    """What the searchers with a policy share: their workers, and the learner's state."""

    def __init__(
        self, settings: ControllerSettings, space: Space, seed: int, updates: Updates
    ) -> None:
        super().__init__(settings, space, seed)
        self.updates = updates
        self._workers: dict[int, Worker] = {}
        self._repeats: Counter[int] = Counter()

    def tell(self, result: Result) -> Episode:
        episode = super().tell(result)
        if result.complete:
            self._repeats[episode.worker] = 0 if result.novel else self._repeats[episode.worker] + 1
        return episode

    def seat(self) -> AbstractContextManager[None]:
        return self.updates.seat()

    def _is_greedy(self, turn: Turn) -> bool:
        return bool(self.settings.greedy_every) and turn.number % self.settings.greedy_every == 0

    def _begin(self, turn: Turn, asking: float = 1.0, *, watches: bool = False) -> Worker:
        """Start a worker's episode. One that only `watches` a given path learns nothing from it."""
        worker = self._workers.setdefault(turn.worker, Worker(self.updates, self.settings))
        greedy = watches or self._is_greedy(turn)
        worker.begin(turn.rng, turn.progress, greedy=greedy, asking=asking)
        return worker

    def _learned(self) -> Mapping[str, np.ndarray]:
        return self.updates.learner.state()

    def _relearn(self, saved: Mapping[str, np.ndarray]) -> None:
        self.updates.learner.restore(saved)


@dataclass(frozen=True)
class _Coded(Proposal):
    codec: Codec
    depth_limit: int | None
    reward_unit: float


@dataclass(frozen=True)
class _Rehearsed(_Coded):
    screened: Screened

    def beliefs(self, steps: int) -> list[Belief]:
        """List what the policy thought at each step, in the rehearsal that this path came from."""
        actor, row, allowed = self.screened.actor, self.screened.row, self.codec.catalogue.allowed
        return [
            _belief(self, actor, step, chosen, allowed(self.path[:step], self.depth_limit), row)
            for step, chosen in enumerate(self.path[:steps])
        ]


@dataclass(frozen=True)
class _Acted(_Coded):
    """An episode that the policy decides step by step or, if its path is given, watches."""

    worker: Worker
    archive: Archive
    claims: list[Path] = field(default_factory=list)
    beliefs: list[Belief] = field(default_factory=list)

    def choose(self, taken: Path, reward: float) -> int:
        (observation,) = self.codec.observe(np.array([taken], dtype=int))
        if taken:
            self.worker.observe(reward / self.reward_unit, observation)
        catalogue = self.archive.catalogue
        allowed = catalogue.allowed(taken, self.depth_limit)
        keep = catalogue.menus[len(taken)].nothing
        if is_claiming := catalogue.stops_at_loss and not self.path:
            # The mask is part of the policy, so what it then samples may still be learned from.
            fresh = [n == keep or self.archive.is_open((*taken, n)) for n in range(len(allowed))]
            allowed = allowed & fresh
        actor, step = self.worker.actor, len(taken)
        actions = actor.act(observation[None], self.codec.action_masks(allowed[None]))
        drawn = self.codec.decode(step, actions, allowed[None])
        index = int(Anchor(self.start).keep(step, drawn, actor.asked)[0])
        index = self.path[step] if self.path else index
        self.beliefs.append(_belief(self, actor, step, index, allowed))
        if is_claiming and index != keep and self.archive.claim([(*taken, index)]):
            self.claims.append((*taken, index))
        return index


def _belief(
    proposal: _Coded, actor: Actor, step: int, chosen: int, allowed: np.ndarray, row: int = 0
) -> Belief:
    def decode(actions: np.ndarray) -> np.ndarray:
        return proposal.codec.decode(step, actions, allowed[None])

    kept, unit = proposal.start[step] if proposal.start else None, proposal.reward_unit
    return belief_of(actor, decode, allowed, chosen, step=step, row=row, kept=kept, unit=unit)


def _as_shown(value: float | None, result: Result) -> float | None:
    """Shift a value to the scale of the scores on record, by their gap at the first step."""
    first, start = result.steps[0], next(iter(result.scores.values()), FAILED)
    if value is None or first.score is None or start == FAILED or len(result.scores) == 1:
        return value
    return value + first.score - (start + first.reward)


class ActorCritic(PolicySearcher):
    """A policy that starts from nothing."""

    def __init__(self, settings: ControllerSettings, space: Space, seed: int) -> None:
        self.codec = codec = CODECS[settings.actions](Catalogue(space))
        updates = make_controller(codec.observation_space, codec.action_space, settings, seed)
        super().__init__(settings, space, seed, updates)
        self._proposer = Proposer(codec, self.archive, updates, settings)

    def ask(self, turn: Turn) -> Proposal | None:
        settings, depth_limit = self.settings, self._depth_limit(turn.progress)
        coding = self.codec, depth_limit, RANK_WORTH if settings.guide else 1.0
        if self._repeats[turn.worker] >= PATIENCE:
            return self._any_new(turn)
        if settings.guide and self.catalogue.stops_at_loss:
            # Where each decision depends on the last one's result, no whole path can be screened.
            if not self._repeats[turn.worker]:
                self._proposer.rehearse(turn.rng, turn.progress)
        elif settings.guide and not self._is_greedy(turn):
            if not (screened := self._proposer.propose(turn.rng, turn.progress, depth_limit)):
                return self._any_new(turn)
            return _Rehearsed(turn, screened.path, *coding, screened, start=screened.start)
        anchor = Anchor.of(self.archive, turn.rng)
        worker = self._begin(turn, anchor.asking)
        return _Acted(turn, (), *coding, worker, self.archive, start=anchor.path)

    def tell(self, result: Result) -> Episode:
        episode, proposal = super().tell(result), result.proposal
        if isinstance(proposal, _Acted):
            for path in proposal.claims:
                self.archive.release(path)
        if not result.complete:
            return episode
        rewards = np.array([[step.reward for step in result.steps]])
        (returns,) = discounted_returns(rewards, np.zeros(1), self.settings.discount).tolist()
        if isinstance(proposal, _Rehearsed):
            screened, beliefs = proposal.screened, proposal.beliefs(len(returns))
            episode = replace(episode, predicted=_as_shown(screened.predicted, result))
            return annotated(
                episode, beliefs, returns, screened.actor, screened.update, screened.row
            )
        assert isinstance(proposal, _Acted)
        worker = proposal.worker
        worker.observe(rewards[0, -1] / proposal.reward_unit, None, over=True)
        episode = replace(episode, greedy=worker.actor.greedy and not proposal.path)
        return annotated(episode, proposal.beliefs, returns, worker.actor, worker.latest)

    def _any_new(self, turn: Turn) -> Proposal | None:
        """Propose a random new path, which the policy watches so that its view is on record."""
        if not (new := self.first_new(turn)):
            return None
        worker, unit = self._begin(turn, watches=True), RANK_WORTH if self.settings.guide else 1.0
        return _Acted(turn, new.path, self.codec, None, unit, worker, self.archive)

    def _depth_limit(self, progress: float) -> int | None:
        if self.settings.start_depth is None:
            return None
        depths = [self.settings.start_depth, self.catalogue.depth]
        return round(np.interp(progress, [0, CURRICULUM_END], depths))

    def _description(self) -> str:
        settings = self.settings
        agents = f" --agents {settings.agents}" if settings.policy == "hierarchical" else ""
        options = f"--policy {settings.policy}{agents} --actions {settings.actions}"
        return f"{super()._description()} {options}"
