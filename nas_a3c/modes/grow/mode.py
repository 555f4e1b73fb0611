"""The search by growing, from top to bottom."""

from functools import partial

import numpy as np

from nas_a3c.backbones.catalogue import cuts_of
from nas_a3c.controller.archive import FAILED
from nas_a3c.evaluator.gpus import find_gpus
from nas_a3c.evaluator.hardware import usable_memory
from nas_a3c.executors.trainers import expected_device
from nas_a3c.export.limits import holds_when_measured
from nas_a3c.layers.choices import parse_architecture
from nas_a3c.modes import episodes, warm_start
from nas_a3c.modes.children import Children
from nas_a3c.modes.grow import race
from nas_a3c.modes.grow.plan import LEAST_DEPTH, GrowNotes, make_plan, withheld
from nas_a3c.records import Evaluation
from nas_a3c.run.mode import Asked, Mode
from nas_a3c.run.planning import Brief, affordable_side
from nas_a3c.run.session import Session
from nas_a3c.run.training import Training
from nas_a3c.settings import Settings
from nas_a3c.space.constraints import cost_cap
from nas_a3c.space.moves.growing import GrowingSpace


class Growing(Mode):
    short_names, plan = True, staticmethod(make_plan)

    @staticmethod
    def suits(asked: Asked) -> bool:
        return asked.settings.episode == "grow"

    @staticmethod
    def completed(settings: Settings) -> Settings:
        """A GPU gets through far more images for each score, and their features need room."""
        is_open = settings.inherit == "frozen" and "cache_size" not in settings.model_fields_set
        if not (is_open and expected_device(settings).gpus):
            return settings
        room = usable_memory() // (3 * (settings.workers or len(find_gpus())))
        size = int(np.clip(room, settings.cache_size, 25 * settings.cache_size))
        return settings.model_copy(update={"cache_size": size})

    @staticmethod
    def photo_side(settings: Settings, images: int) -> int:
        usual, least = (128, 64) if settings.backbone else (48, 32)
        return affordable_side(settings, images, usual, least)

    @staticmethod
    def check(brief: Brief) -> None:
        depth = brief.settings.max_depth or LEAST_DEPTH
        GrowingSpace(brief.task, depth, brief.limits, *brief.backbones)

    def __init__(self, session: Session, training: Training) -> None:
        super().__init__(session, training)
        brief, speed = session.brief, self._journal.plan.device.speed
        constraints = [*brief.limits, cost_cap(self._journal.plan.cost_cap, speed)]
        depth, backbone = brief.state.read(GrowNotes).depth, next(iter(brief.backbones), None)
        self.space = GrowingSpace(self._task, depth, constraints, backbone, withheld(brief))
        if backbone:
            forward = speed.seconds(self._task.grown(cuts_of(backbone)[-1:]).cost) / 3
            training.budget.keep(session.closing_passes * forward)
        warm_start.adopt_scores(
            session, training, lambda e: self.space.offers(e.design.architecture)
        )

    def search(self) -> None:
        known = [
            (parse_architecture(each.architecture), FAILED if each.score is None else each.score)
            for each in self._store.evaluations("score")
            if each.status in ("done", "failed")
        ]
        children = Children(self._training, self._session.settings.memo)
        episodes.play(self._session, self._training.executor, self.space, children, known)

    def choose_winner(self) -> Evaluation:
        self._say("Training the finalists.")
        acceptable = partial(holds_when_measured, self._session.settings, self._session.card)
        winner, published = race.run(self._training, acceptable), self._store.published()
        if published and not race.unseats(self._training, winner, published):
            winner = published
        self._journal.update_round(winner=winner.key)
        return winner
