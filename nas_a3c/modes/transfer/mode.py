"""The search among pretrained starts: rank them on a sample, with starting from nothing as a rival.

The best then sees every image at the finest resolution that the time holds, and its head is solved.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

from nas_a3c.errors import SearchOver
from nas_a3c.modes.edit.mode import Editing
from nas_a3c.modes.given import Given
from nas_a3c.modes.transfer import heads
from nas_a3c.modes.transfer.features import Features
from nas_a3c.modes.transfer.heads import Head
from nas_a3c.modes.transfer.pricing import Fits, Pricing
from nas_a3c.modes.transfer.tuning import fine_tune
from nas_a3c.records import Evaluation, Origin, ranked
from nas_a3c.run.final import Outcome
from nas_a3c.run.mode import Asked, Mode
from nas_a3c.run.planning import Brief
from nas_a3c.run.session import Session
from nas_a3c.run.state import Notes, Plan
from nas_a3c.run.training import Training
from nas_a3c.space.backbones import BACKBONES
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network

FEWEST_RANKED, MOST_RANKED, RANKED_PER_CLASS = 200, 1_000, 10
"""The images that a backbone is ranked on."""
RANKING_SHARE = 0.05
"""Of the time, what the backbones after the strongest may take together."""
LEAST_RANKING_SECONDS = 4.0


class TransferRound(Notes, frozen=True):
    key, for_one_round = "transfer", True

    embedded: str | None = None
    """The name of the network whose features of all the images are being computed."""


class Transfer(Mode):
    trainers = 1
    """A backbone's features come from one, which may as well have all the cores."""

    @staticmethod
    def suits(asked: Asked) -> bool:
        return bool(asked.backbones) and (asked.given is None or asked.given.is_solved)

    @staticmethod
    def check(brief: Brief) -> None:
        (Given if brief.state.given else Editing).check(brief)

    @staticmethod
    def plan(brief: Brief) -> tuple[Plan, Notes | None]:
        return Given.plan(brief) if brief.state.given else Editing.plan(brief)

    def __init__(self, session: Session, training: Training) -> None:
        super().__init__(session, training)
        self._pricing, given = Pricing(session, training), self._journal.state.given
        self._given = self._task.named(given) if given else None
        self._from_nothing = None if given else Editing(session, training)

    def search(self) -> None:
        if self._given and not self._starts():
            self._rank(self._pricing.features_of(self._given))
        if not (rival := self._from_nothing):
            return
        waiting, seconds = self._backbones(), self._journal.round.seconds
        fits = partial(self._pricing.fits_time, held=2 * RANKING_SHARE * (seconds or 0))
        with suppress(SearchOver):
            while waiting and not self._starts():
                self._try_backbone(waiting.pop(0), fits)
            if self._starts() and self._session.settings.strategy == "none":
                return
            rival.try_openings(most=1)
            if self._leading_start():
                self._try_weaker(waiting, RANKING_SHARE * (seconds or math.inf))
        # Where photos teach little, a design of another kind may be far ahead of the default.
        best, has_enough = self._leading_start(), len(self._session.dataset.train) > FEWEST_RANKED
        if not best or (rival.incumbent.evaluation and has_enough and self._is_poor(best)):
            rival.search()

    def choose_winner(self) -> Evaluation:
        if (best := self._leading_start()) is None:
            assert self._from_nothing is not None
            return self._from_nothing.choose_winner()
        pricing, state = self._pricing, self._journal.state
        features = self._features_for(self._task.named(best.architecture))
        while (
            features.count < len(features.examples) and (more := pricing.affordable(features)) > 0
        ):
            features.extend(features.count + more)
        fit = head = self._best_head(features, features.count)
        if not pricing.sees_validation:
            fit = heads.solve(head.network, features, head.images, with_validation=False)
        origin = Origin(best.architecture, "solved on all the images that time allowed")
        winner = heads.record(self._training, head, "promotion", origin, delivered=fit)
        keys = (*state.saw_validation, *[winner.key] * pricing.sees_validation)
        limits = replace(self._journal.round, winner=winner.key)
        self._journal.update(saw_validation=keys, round=limits)
        return winner

    def finish(self, winner: Evaluation) -> Outcome:
        if winner.purpose != "promotion":
            return super().finish(winner)
        if self._training.memo.weights(winner) is None:
            winner = self.choose_winner()
        self._training.cache.pin("solved", [winner.key])
        network = self._task.named(winner.architecture)
        features = self._pricing.features_holding(network)
        self._training.budget.keep(self._pricing.closing_seconds(network, features.price))
        return fine_tune(self._session, self._training, winner, network, features)

    def _backbones(self) -> list[str]:
        """The strongest first."""
        names, is_tight = list(self._session.pretrained), self._session.settings.is_tight
        if ruined := [name for name in names if is_tight and not BACKBONES[name].survives_int8]:
            self._say(f"Left out, as int8 would ruin them: {', '.join(ruined)}.")
        return [name for name in names if name not in ruined]

    def _try_weaker(self, names: list[str], seconds: float) -> None:
        """Each may take half of what is left of the `seconds`."""
        until = self._session.clock.spent + seconds

        def fits(network: Network, price: float) -> bool:
            is_quick = self._ranked_images * price <= (until - self._session.clock.spent) / 2
            return is_quick and self._pricing.fits_time(network, price)

        for place, name in enumerate(names):
            if until - self._session.clock.spent < LEAST_RANKING_SECONDS:
                self._say(f"Left out for want of time: {', '.join(names[place:])}.")
                return
            self._try_backbone(name, fits)

    def _try_backbone(self, name: str, fits: Fits) -> None:
        if any(Design.parse(each.architecture).branch.stem.kind == name for each in self._starts()):
            return
        if features := self._pricing.finest(name, BACKBONES[name].cuts, fits):
            self._rank(features)
        else:
            self._say(f"Left out, as it does not fit the time or the limits: {name}.")

    def _rank(self, features: Features) -> None:
        self._training.budget.take_trial()
        while features.count < self._ranked_images:
            features.extend(self._ranked_images)
        head = self._best_head(features, self._ranked_images)
        origin = Origin(None, f"opening: {head.network.design.branch.stem.kind}")
        heads.record(self._training, head, "score", origin)

    def _features_for(self, start: Network) -> Features:
        """At the cut that ranked best, and as fine as the time left allows."""
        pricing, stem = self._pricing, start.design.branch.stem
        if not self._journal.state.read(TransferRound).embedded:
            chosen = timed = pricing.features_holding(start)
            if not self._given:
                cut = [int(stem["stages"])]
                chosen = pricing.finest(stem.kind, cut, pricing.fits_time, timed) or timed
            self._journal.note(TransferRound, embedded=chosen.network.name)
        embedded = self._journal.state.read(TransferRound).embedded
        return pricing.features_of(self._task.named(embedded or ""))

    def _best_head(self, features: Features, images: int) -> Head:
        options = [
            each
            for each in heads.variants(features.network, images)
            if self._pricing.within_limits(each)
            and not (self._session.settings.is_tight and each.design.head.get("centres"))
        ]
        if images > MOST_RANKED:  # Each takes seconds, and so many images suit centres.
            options = options[-1:]
        if self._given:
            options = [self._given]
        solved = (heads.solve(each, features, images) for each in options)
        return min(solved, key=lambda head: head.solution.loss)

    def _starts(self) -> list[Evaluation]:
        firsts = self._store.evaluations("score")
        return [each for each in firsts if Design.parse(each.architecture).is_solved]

    def _leading_start(self) -> Evaluation | None:
        """The strongest backbone's, unless another leads it beyond noise.

        None if a network from nothing does.
        """
        if not (found := self._starts()):
            return None
        beats = self._training.memo.beats
        best = next((each for each in ranked(found[1:]) if beats(each, found[0])), found[0])
        rival = self._from_nothing.incumbent.evaluation if self._from_nothing else None
        return None if rival and beats(rival, best) else best

    def _is_poor(self, start: Evaluation) -> bool:
        """Whether it is less than half way from the baseline to a perfect score."""
        found = self._training.memo.predictions(start)
        return found is not None and found.score < (1 + found.baseline.score) / 2

    @property
    def _ranked_images(self) -> int:
        dataset = self._session.dataset
        wanted = max(FEWEST_RANKED, RANKED_PER_CLASS * self._task.target.width)
        return min(wanted, MOST_RANKED, len(dataset.train) + len(dataset.validation))
