"""Optuna's tree-structured Parzen estimator (Bergstra et al., 2011) as a searcher."""

import threading
from collections.abc import Iterator, Mapping

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from nas_a3c.controller.anchor import Anchor
from nas_a3c.controller.settings import ControllerSettings
from nas_a3c.searchers.base import Proposal, Searcher, Turn
from nas_a3c.space.catalogue import ABSENT, Attribute, Key, Path
from nas_a3c.space.codecs import nearest
from nas_a3c.space.decisions import Space

ATTEMPTS = 5


class Tpe(Searcher):
    """Each attribute of each step is a parameter, whose value is the attribute's level."""

    def __init__(self, settings: ControllerSettings, space: Space, seed: int) -> None:
        super().__init__(settings, space, seed)
        self._parameters = [
            {f"{step}.{attribute.name}": _distribution(attribute) for attribute in menu.attributes}
            for step, menu in enumerate(self.catalogue.menus)
        ]
        self._all = {name: each for step in self._parameters for name, each in step.items()}
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._study = optuna.create_study(direction="maximize")
        optuna.logging.set_verbosity(verbosity)
        self._told = 0
        self._lock = threading.Lock()

    def ask(self, turn: Turn) -> Proposal | None:
        start = Anchor.of(self.archive, turn.rng).path
        return self.first_new(turn, self._suggestions(turn.rng), start)

    def _suggestions(self, rng: np.random.Generator) -> Iterator[Path]:
        for _ in range(ATTEMPTS):
            with self._lock:
                self._tell_results()
                self._study.sampler = optuna.samplers.TPESampler(seed=int(rng.integers(2**31)))
                trial = self._study.ask(self._all)
                # The study hears of what was really built, prefixes too, from the archive.
                self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
            yield self._nearest_path(trial.params)

    def _tell_results(self) -> None:
        keys, scores = self.archive.results()
        for key, score in zip(keys[self._told :], scores[self._told :].tolist(), strict=True):
            levels = dict(self._levels(key))
            distributions = {name: self._all[name] for name in levels}
            self._study.add_trial(
                optuna.trial.create_trial(params=levels, distributions=distributions, value=score)
            )
        self._told = len(keys)

    def _levels(self, key: Key) -> Iterator[tuple[str, int]]:
        for menu, names, index in zip(self.catalogue.menus, self._parameters, key, strict=True):
            choice = menu.nothing if index == ABSENT else index
            if choice is not None:
                pairs = zip(names, menu.levels[choice].tolist(), strict=True)
                yield from ((name, level) for name, level in pairs if level != ABSENT)

    def _nearest_path(self, levels: Mapping[str, int]) -> Path:
        path: Path = ()
        for menu, names in zip(self.catalogue.menus, self._parameters, strict=True):
            gaps = np.abs(menu.levels - [levels[name] for name in names])
            distances = np.where([each.ordered for each in menu.attributes], gaps, gaps > 0)
            path += (int(nearest(menu, distances[None], self.catalogue.allowed(path)[None])[0]),)
        return path


def _distribution(attribute: Attribute) -> BaseDistribution:
    count = len(attribute.values)
    if attribute.ordered:
        return IntDistribution(0, count - 1)
    return CategoricalDistribution(tuple(range(count)))
