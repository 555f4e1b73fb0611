"""The actor-critic that arrives trained: the default searcher among branches.

Its weights come from recorded tasks (`benchmarks/policy`), and go on learning from each episode.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path as FilePath

import numpy as np

from nas_a3c.controller.distributions import Categorical, Distribution, Gaussian
from nas_a3c.controller.learner import Learner
from nas_a3c.controller.network import shared_network
from nas_a3c.controller.policies import BY_ROWS
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.updates import Updates, make_updates
from nas_a3c.controller.worker import Worker
from nas_a3c.files import unpack
from nas_a3c.records import Episode
from nas_a3c.searchers.actor_critic import PATIENCE, PolicySearcher
from nas_a3c.searchers.base import Proposal, Result, Turn
from nas_a3c.searchers.beliefs import Belief, annotated, belief_of
from nas_a3c.space.catalogue import Catalogue, Path
from nas_a3c.space.moves import observations
from nas_a3c.space.moves.observations import COLUMNS, TRAITS, BranchObserver

SHIPPED = FilePath(__file__).with_name("branch_policy.npz")

CAUTION = 0.03
"""It goes on learning at this share of the usual rates, lest one task undo all the others."""


def make_learner(settings: ControllerSettings, rows: int, seed: int) -> Updates:
    """Make a learner whose weights fit any number of rows, and either kind of action."""
    ends = (-1.0,) * len(TRAITS), (1.0,) * len(TRAITS)
    kind: Distribution = Categorical(rows) if settings.actions == "discrete" else Gaussian(*ends)
    network = shared_network(BY_ROWS, 1, rows * COLUMNS, kind)
    return make_updates(Learner(network, settings, np.random.default_rng(seed)), settings)


@dataclass(frozen=True)
class _Weighed(Proposal):
    """An episode in which the policy weighs each step's choices, or watches a given path."""

    worker: Worker
    observer: BranchObserver
    catalogue: Catalogue
    beliefs: list[Belief] = field(default_factory=list)
    is_new: list[bool] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)

    def choose(self, taken: Path, reward: float) -> int:
        decisions, actor = self.catalogue.decisions(taken), self.worker.actor
        if taken:
            self.rewards.append(reward)
        rows = self.observer.observe(decisions, self.gains)
        if taken:
            self.worker.observe(0.0, rows.ravel())
        is_discrete = isinstance(actor.distribution, Categorical)
        decode = np.asarray if is_discrete else partial(_nearest, rows)
        index = int(decode(actor.act(rows.reshape(1, -1), rows.T[-1:] if is_discrete else None))[0])
        index = self.path[len(taken)] if self.path else index
        self.beliefs.append(belief_of(actor, decode, rows[:, -1] > 0, index))
        self.is_new.append(self.observer.is_new(self.catalogue.decisions((*taken, index))))
        return index

    @property
    def gains(self) -> list[float]:
        """The gains of the new children in this episode so far."""
        return np.cumsum(self.rewards)[self.is_new[: len(self.rewards)]].tolist()


def _nearest(rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
    return observations.nearest(rows, np.arctanh(actions.clip(-0.9999, 0.9999)))


class ShippedPolicy(PolicySearcher):
    def __init__(
        self,
        settings: ControllerSettings,
        seen: BranchObserver,
        seed: int,
        weights: FilePath = SHIPPED,
    ) -> None:
        saved = unpack(weights.read_bytes())
        self.is_trained = str(saved["space"]) == observations.fingerprint()
        if self.is_trained:
            names = "actor_learning_rate", "critic_learning_rate"
            rates = {name: CAUTION * getattr(settings, name) for name in names}
            settings = settings.model_copy(update=rates)
        super().__init__(settings, seen.space, seed, make_learner(settings, seen.rows, seed))
        self._observer = seen
        if self.is_trained:
            self._relearn({**self._learned(), **saved})

    def ask(self, turn: Turn) -> Proposal | None:
        path = self.archive.claim_any(turn.rng) if self._repeats[turn.worker] >= PATIENCE else ()
        if path is None:
            return None
        worker = self._begin(turn, watches=bool(path))
        return _Weighed(turn, path, worker, self._observer, self.catalogue)

    def tell(self, result: Result) -> Episode:
        episode, proposal = super().tell(result), result.proposal
        if not (result.complete and isinstance(proposal, _Weighed)):
            return episode
        proposal.rewards.append(result.steps[-1].reward)
        earned, worker = self._observer.earnings(proposal.gains), proposal.worker
        worker.observe(earned, None, over=True)
        episode = replace(episode, greedy=worker.actor.greedy and not proposal.path)
        outcomes = [earned] * len(result.steps)
        return annotated(episode, proposal.beliefs, outcomes, worker.actor, worker.latest)

    def _fingerprint(self) -> str:
        """Only the kind of observation must match, since a warm start may come from other data."""
        return observations.fingerprint()

    def _description(self) -> str:
        return "the policy for branches"
