"""The guided actor-critic as a sampler for any Optuna study."""

import math
import secrets
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import intersection_search_space
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from nas_a3c.controller.archive import FAILED, Archive
from nas_a3c.controller.rehearsal import Proposer
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.controller.worker import make_controller
from nas_a3c.errors import InputError
from nas_a3c.layers.choices import Value
from nas_a3c.space.catalogue import Catalogue, Path
from nas_a3c.space.codecs import CODECS
from nas_a3c.space.decisions import GridSpace

GRID_POINTS = 257
"""A range with more values than this is searched on a grid of this many."""

MOST_DISCRETE = 32
"""If a range has more values than this, the actor's actions are Gaussian."""


class ActorCriticSampler(BaseSampler):
    """Each parameter is one step of an episode, and the objective is its reward.

    Parameters that some finished trials lack are sampled at random. A failed or pruned trial
    ranks below every finished one.

    Args:
        seed: Makes a study with one job repeatable.
        settings: Fields of `ControllerSettings`, such as `policy="lstm"`.
    """

    def __init__(self, seed: int | None = None, **settings: Any) -> None:
        checked = ControllerSettings(**settings)
        if (checked.strategy, checked.guide, checked.update) != ("actor-critic", True, "a3c"):
            raise InputError("The sampler is the guided a3c: leave out strategy, guide and update.")
        self._settings = settings
        self._seed = secrets.randbits(31) if seed is None else seed
        self._random = RandomSampler(self._seed)
        self._search: _Search | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        """Leave the search out of a pickle. It is rebuilt from the study's trials."""
        return {**self.__dict__, "_search": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def reseed_rng(self) -> None:
        self._random.reseed_rng()

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        if len(study.directions) > 1:
            raise InputError("ActorCriticSampler needs a study with one objective.")
        shared = intersection_search_space(study.get_trials(deepcopy=False))
        return {name: each for name, each in shared.items() if not each.single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._lock:
            search = self._search
            if search is None or not search.continues(study, search_space):
                search = self._search = _Search(study, search_space, self._settings, self._seed)
            search.catch_up(study)
            return search.propose(trial.number, np.random.default_rng([self._seed, trial.number]))

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self._random.sample_independent(study, trial, param_name, param_distribution)


def _values(span: BaseDistribution) -> list[Any]:
    """List the values of one parameter that the actor chooses among."""
    if isinstance(span, CategoricalDistribution):
        return list(span.choices)
    assert isinstance(span, IntDistribution | FloatDistribution)
    points = (np.geomspace if span.log else np.linspace)(span.low, span.high, GRID_POINTS)
    if span.step:
        points = span.low + np.round((points - span.low) / span.step) * span.step
    kind = int if isinstance(span, IntDistribution) else float
    return sorted({min(max(kind(point), span.low), span.high) for point in points})


def _labels(choices: Sequence[Any]) -> list[Value]:
    """Label numbers as themselves, so that they are ordered, and anything else with a word."""
    numbers = all(isinstance(choice, int | float) and math.isfinite(choice) for choice in choices)
    if numbers and len(set(choices)) == len(choices):
        return list(choices)
    return [f"choice{place}" for place in range(len(choices))]


def _history(trial: FrozenTrial) -> tuple[Any, ...]:
    """What has happened to a trial so far. It grows, and never changes."""
    if trial.state.is_finished():
        return trial.datetime_start, trial.datetime_complete, trial.state, trial.value
    return () if trial.state == TrialState.WAITING else (trial.datetime_start,)


class _Search:
    """A controller for one study and one set of parameters."""

    def __init__(
        self,
        study: Study,
        space: dict[str, BaseDistribution],
        options: Mapping[str, Any],
        seed: int,
    ) -> None:
        self._subject, self._space = (study.study_name, study.direction), space
        self._values = {name: _values(distribution) for name, distribution in space.items()}
        labels: list[list[Value]] = []
        actions = "discrete"
        for name, values in self._values.items():
            is_range = not isinstance(space[name], CategoricalDistribution)
            labels.append(list(range(len(values))) if is_range else _labels(values))
            if is_range and len(values) > MOST_DISCRETE:
                actions = "continuous"
        settings = ControllerSettings.model_validate({"actions": actions, **options})
        catalogue = Catalogue(GridSpace(labels))
        codec = CODECS[settings.actions](catalogue)
        updates = make_controller(codec.observation_space, codec.action_space, settings, seed)
        self._archive = Archive(catalogue)
        self._proposer = Proposer(codec, self._archive, updates, settings)
        self._claims: dict[int, Path] = {}
        self._recorded: set[int] = set()
        self._histories: dict[int, tuple[Any, ...]] = {}

    def continues(self, study: Study, space: dict[str, BaseDistribution]) -> bool:
        """Whether all that this search has seen is true of this study.

        A name may recur in another storage, in a copy, or after a deletion, and one study may be
        loaded as many objects. Only its trials tell it apart.
        """
        if ((study.study_name, study.direction), space) != (self._subject, self._space):
            return False
        return all(
            _history(trial)[: len(seen)] == seen
            for trial in study.get_trials(deepcopy=False)
            if (seen := self._histories.get(trial.number))
        )

    def catch_up(self, study: Study) -> None:
        """Take in the trials that have ended, and avoid those that other processes are running."""
        sign = 1 if study.direction == StudyDirection.MAXIMIZE else -1
        for trial in study.get_trials(deepcopy=False):
            if trial.number in self._recorded:
                continue
            self._histories[trial.number] = _history(trial)
            claimed = self._claims.get(trial.number)
            path = self._path_of(trial) or claimed
            if trial.state.is_finished():
                self._recorded.add(trial.number)
                if claimed:
                    self._archive.release(self._claims.pop(trial.number))
                if path:
                    value = trial.value if trial.state == TrialState.COMPLETE else None
                    self._archive.record(path, FAILED if value is None else sign * value)
            elif path and not claimed and self._archive.claim([path]):
                self._claims[trial.number] = path

    def propose(self, number: int, rng: np.random.Generator) -> dict[str, Any]:
        """Propose values. Once every combination has been tried, leave them to chance."""
        # A sampler is not told the budget, so nothing is annealed.
        proposal = self._proposer.propose(rng, progress=0.0)
        path = proposal.path if proposal else self._archive.claim_any(rng)
        if path is None:
            return {}
        self._claims[number] = path
        return {name: self._values[name][i] for name, i in zip(self._space, path, strict=True)}

    def _path_of(self, trial: FrozenTrial) -> Path | None:
        if any(trial.distributions.get(name) != each for name, each in self._space.items()):
            return None
        return tuple(self._place(name, trial.params[name]) for name in self._space)

    def _place(self, name: str, value: Any) -> int:
        if isinstance(self._space[name], CategoricalDistribution):
            return int(self._space[name].to_internal_repr(value))
        return int(np.abs(np.array(self._values[name]) - value).argmin())
