"""The search among pretrained starts: rank them on a sample, with starting from nothing as a rival.

The best then sees every image at the finest resolution that the time holds, and its head is solved.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.errors import InputError, SearchOver
from nas_a3c.modes.edit.mode import Editing
from nas_a3c.modes.given import Given
from nas_a3c.modes.transfer import heads
from nas_a3c.modes.transfer.features import Features
from nas_a3c.modes.transfer.heads import Head
from nas_a3c.modes.transfer.pricing import UNTIMED_SECONDS, Fits, Pricing
from nas_a3c.records import Evaluation, Origin, Purpose, ranked
from nas_a3c.run.final import Outcome
from nas_a3c.run.memo import predictions_key
from nas_a3c.run.mode import Asked, Mode
from nas_a3c.run.planning import Brief
from nas_a3c.run.session import Session
from nas_a3c.run.state import Notes, Plan
from nas_a3c.run.training import Training
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network

FEWEST_RANKED, MOST_RANKED, RANKED_PER_CLASS = 200, 1_000, 10
"""The images that a backbone is ranked on."""
CHEAP = "mobilenetv2", "mobilenetv3"
CHEAP_SHARE, CHEAPER = 0.06, 13
"""Of the time, what the cheap model may take; and by how many times it is to be the cheaper."""

CLEAR_LEAD = 0.8
"""Of the way from the baseline to a perfect score. No short training from nothing gets so far."""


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
        waiting, seconds = self._backbones(), self._journal.round.seconds or 0
        fits = partial(self._pricing.fits_time, held=CHEAP_SHARE * seconds)
        with suppress(SearchOver):
            while waiting and not self._starts():
                self._try_backbone(waiting.pop(0), fits)
            if self._starts() and self._session.settings.strategy == "none":
                return
            if not ((first := self._leading_start()) and self._skill(first) >= CLEAR_LEAD):
                rival.try_openings(most=1)
            if start := self._leading_start():
                self._try_a_cheap_one(waiting, self._task.named(start.architecture), seconds)
        # Where photos teach little, a design of another kind may be far ahead of the default.
        best, has_enough = self._leading_start(), len(self._session.dataset.train) > FEWEST_RANKED
        if not best or (rival.incumbent.first and has_enough and self._skill(best) < 0.5):
            rival.search()

    def choose_winner(self) -> Evaluation:
        if (best := self._leading_start()) is None:
            assert self._from_nothing is not None
            return self._from_nothing.choose_winner()
        features = self._features_for(self._task.named(best.architecture))
        while (
            features.count < len(features.examples)
            and (more := self._pricing.affordable(features)) > 0
        ):
            features.extend(features.count + more)
        origin = Origin(best.architecture, "solved on all the images that time allowed")
        winner = self._record(features, features.count, "promotion", origin)
        self._journal.update_round(winner=winner.key)
        return winner

    def finish(self, winner: Evaluation) -> Outcome:
        if not Design.parse(winner.architecture).is_solved:
            return super().finish(winner)
        if self._training.memo.weights(winner) is None:
            winner = self.choose_winner()
        self._training.cache.pin("solved", [winner.key, predictions_key(winner.key)])
        return Outcome(winner)

    def _backbones(self) -> list[str]:
        """The strongest first."""
        names, is_tight = list(self._session.pretrained), self._session.settings.is_tight
        if ruined := [name for name in names if is_tight and not BACKBONES[name].survives_int8]:
            self._say(f"Left out, as int8 would ruin them: {', '.join(ruined)}.")
        return [name for name in names if name not in ruined]

    def _try_a_cheap_one(self, names: list[str], start: Network, seconds: float) -> None:
        """To offer beside the winner. It challenges that too, and sees what images it can."""
        until = self._session.clock.spent + (CHEAP_SHARE * seconds or UNTIMED_SECONDS / 4)
        most = min(MOST_RANKED, self._session.dataset.examples)

        def fits(network: Network, price: float) -> bool:
            shares = network.cost.flops / start.cost.flops, network.cost.params / start.cost.params
            is_quick = self._ranked_images * price <= until - self._session.clock.spent
            return is_quick and shares[0] * CHEAPER <= 1 and shares[1] * 8 <= 1

        def images(features: Features) -> int:
            affordable = features.count + (until - self._session.clock.spent) / features.price
            return int(np.clip(affordable, self._ranked_images, max(most, self._ranked_images)))

        for name in names:
            if len(self._starts()) < 2 and name in CHEAP:
                self._try_backbone(name, fits, images)

    def _try_backbone(
        self, name: str, fits: Fits, images: Callable[[Features], int] | None = None
    ) -> None:
        try:
            features = self._pricing.finest(name, BACKBONES[name].cuts, fits)
        except InputError as error:
            self._say(f"Warning: {(warning := f'The search went without {name}. {error}')}")
            self._store.update_run(warnings=[*self._store.info.warnings, warning])
            return
        if features:
            self._rank(features, images(features) if images else None, is_cheap=bool(images))
        elif not images:
            self._say(f"Left out, as it does not fit the time or the limits: {name}.")

    def _rank(self, features: Features, images: int | None = None, is_cheap: bool = False) -> None:
        self._training.budget.take_trial()
        images = images or self._ranked_images
        while features.count < images:
            features.extend(images)
        origin = Origin(None, f"opening: {features.network.design.branch.stem.kind}")
        self._record(features, images, "score", origin, is_cheap)
        self._training.cache.pin("starts", [each.key for each in self._starts()])

    def _record(
        self,
        features: Features,
        images: int,
        purpose: Purpose,
        origin: Origin,
        is_cheap: bool = False,
    ) -> Evaluation:
        fit = head = self._best_head(features, images, is_cheap)
        if not (sees_validation := self._pricing.sees_validation):
            fit = heads.solve(head.network, features, head.images, with_validation=False)
        with self._store.transaction():
            found = heads.record(self._training, head, purpose, origin, delivered=fit)
            seen = *self._journal.state.saw_validation, *[found.key] * sees_validation
            self._journal.update(saw_validation=seen)
        return found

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

    def _best_head(self, features: Features, images: int, is_cheap: bool) -> Head:
        options = [
            each
            for each in heads.variants(features.network, images)
            if self._pricing.within_limits(each)
            and not (
                (is_cheap or self._session.settings.is_tight) and each.design.head.get("centres")
            )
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
        """The strongest backbone's, unless another leads it beyond noise on as few images.

        None if a network from nothing does.
        """
        if not (found := self._starts()):
            return None
        beats = self._training.memo.beats
        alike = [each for each in found[1:] if each.images_seen <= found[0].images_seen]
        best = next((each for each in ranked(alike) if beats(each, found[0])), found[0])
        rival = self._from_nothing.incumbent.longest if self._from_nothing else None
        return None if rival and beats(rival, best) else best

    def _skill(self, start: Evaluation) -> float:
        found = self._training.memo.predictions(start)
        return found.skill if found else 0.5

    @property
    def _ranked_images(self) -> int:
        dataset = self._session.dataset
        wanted = max(FEWEST_RANKED, RANKED_PER_CLASS * self._task.target.width)
        return min(wanted, MOST_RANKED, dataset.examples)
