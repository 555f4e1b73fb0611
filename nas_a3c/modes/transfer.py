"""The search among pretrained starts. Backbones are scored on a sample, with solved heads.

The default opening is one more start, and edits follow only where the backbones see little.
"""

from collections.abc import Iterable
from contextlib import suppress

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.errors import InputError, SearchOver
from nas_a3c.modes import offers
from nas_a3c.modes.edit import Editing
from nas_a3c.modes.methods.heads import FEWEST_RANKED, Heads
from nas_a3c.modes.methods.pricing import Features
from nas_a3c.records import Evaluation
from nas_a3c.run import ladder
from nas_a3c.run.episodes import Moves
from nas_a3c.run.mode import Outcome
from nas_a3c.run.planning import Planner
from nas_a3c.run.problem import Problem
from nas_a3c.run.session import Session
from nas_a3c.space import starts
from nas_a3c.space.constraints import excess

OFFER_SHARE = 0.06
"""The backbone leaves at least this share of the time for a smaller model."""
CLEAR_LEAD, POOR_SKILL = 0.8, 0.5
"""Above the first skill, no opening is tried. Below the second, all openings and edits are."""


class NoBackboneFits(InputError):  # noqa: N818
    """The photos were decoded for a backbone, so a search from nothing must begin again."""

    def __init__(self, problem: Problem) -> None:
        super().__init__("No pretrained network fits the time and the limits.")
        self.download_seconds = problem.download_seconds


class Transfer(Editing):
    trainers = 1
    """A backbone's features come from one trainer, which may as well have all the cores."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._heads, self._edits = Heads(session), False
        self._offers = session.settings.strategy != "none" and len(session.problem.backbones) > 1
        if self._offers:
            offers.keep_time(session, OFFER_SHARE)

    @staticmethod
    def check(planner: Planner) -> None:
        problem, limits = planner.problem, planner.problem.limits()
        found = (
            starts.start(planner.task, name, BACKBONES[name].cuts, lambda e: excess(limits, e) <= 0)
            for name in problem.backbones
            if BACKBONES[name].survives_int8 or not problem.settings.is_tight
        )
        if not any(found):
            raise NoBackboneFits(problem)
        Editing.check(planner)

    def score_starts(self) -> None:
        session, waiting = self._session, self._backbones()
        with suppress(SearchOver):
            while waiting and not self._heads.first_scores():
                if features := self._features(waiting.pop(0)):
                    self._heads.rank(features)
            if session.is_new and not session.store.evaluations():
                raise NoBackboneFits(session.problem)
            if self._leader() and session.settings.strategy == "none":
                return
            if self._skill() < CLEAR_LEAD:
                self._try_openings(most=1)
        can_learn = self._incumbent.first and len(session.dataset.train) > FEWEST_RANKED
        self._edits = not self._leader() or bool(can_learn and self._skill() < POOR_SKILL)
        if self._edits:
            super().score_starts()

    def moves(self) -> Iterable[Moves]:
        return super().moves() if self._edits else ()

    def winner(self) -> Evaluation:
        return self._leader() or super().winner()

    def finish(self, winner: Evaluation) -> Outcome:
        if self._session.network(winner).design.backbone:
            return self._heads.finish(winner)
        return super().finish(winner)

    def offer(self, model: Evaluation) -> None:
        if self._offers and self._session.network(model).design.backbone:
            offers.of_a_backbone(self._session, model)

    def _leader(self) -> Evaluation | None:
        """Return the best backbone's first score, or None if a design from nothing unseats it.

        The strongest backbone is the holder, and is challenged by those that saw no more images.
        """
        if not (found := self._heads.first_scores()):
            return None
        alike = [each for each in found if each.images_seen <= found[0].images_seen]
        best, rival = ladder.decide(self._session, found[0], alike), self._incumbent.longest
        return None if rival and ladder.decide(self._session, best, [rival]) == rival else best

    def _skill(self) -> float:
        if (leader := self._leader()) is None:
            return 0.0
        found = self._session.memo.predictions(leader)
        return found.skill if found else POOR_SKILL

    def _backbones(self) -> list[str]:
        """List the backbones that may be used, the strongest first."""
        names, is_tight = list(self._session.problem.backbones), self._session.settings.is_tight
        if ruined := [name for name in names if is_tight and not BACKBONES[name].survives_int8]:
            self._session.display.say(f"Left out, as int8 would ruin them: {', '.join(ruined)}.")
        return [name for name in names if name not in ruined]

    def _features(self, name: str) -> Features | None:
        session, pricing = self._session, self._heads.pricing
        try:
            features = pricing.finest(name, BACKBONES[name].cuts)
        except InputError as error:
            session.warn(f"The search went without {name}. {error}")
            return None
        if not features:
            session.display.say(f"Left out, as it does not fit the time or the limits: {name}.")
        return features
