"""Networks that are carved from a parent: their repair, and the tuning of their winner."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nas_a3c.evaluator.augmentation import MEASURED, SHIFTING_EPOCHS
from nas_a3c.evaluator.spec import Amount, Carving
from nas_a3c.layers.choices import Choice
from nas_a3c.modes import parents
from nas_a3c.modes.methods.augmentation import FEWEST_PROBED, augmented
from nas_a3c.modes.methods.trained import TrainedNetworks
from nas_a3c.records import Evaluation, Origin, ranked
from nas_a3c.run import final, ladder
from nas_a3c.run.ladder import Rung
from nas_a3c.run.memo import Request
from nas_a3c.run.mode import Outcome
from nas_a3c.run.session import Session
from nas_a3c.space.constraints import excess
from nas_a3c.space.design import CAMERA, Design
from nas_a3c.space.network import Network

FIRST_FLOPS = 2e9
"""A child's first repair takes as many examples as this holds, and its score four times as many."""
FEWEST_REPAIRED, MOST_REPAIRED, FIRST_ROWS = 40, 256, 1_024
FEWEST_SCORED, MOST_SCORED, SCORED_PER_CLASS = 128, 1_000, 8
SOLVED_PER_CLASS = 4
CARE = 5
"""A child that is to be tuned is repaired on this many times as much, and scored on more too."""
MOST_VALUES = 40_000_000
"""A repair's largest map has at most this many values, as it holds several at once."""
TRIAL_SHARE, FEWEST_STEPS = 0.1, 150
"""The finalists' short tunings get this share of the time left, if that holds so many steps."""
TRACING_SECONDS, ROUNDING_SECONDS = 2.0, 3.0
GENTLENESS, UNKNOWN_STEPS = 8, 1_000
"""An offer's rate suits its parent's steps times this, times the share of the weights that it kept.

A user's model counts as `UNKNOWN_STEPS`.
"""
STRONG = ("zoom", "gain", "noise", "erase", "average")
"""A brief tuning leaves out these parts of its parent's augmentation."""


def first_carving(session: Session, usual: Network) -> Carving:
    """Return the method of first scores, for children that cost about as much as `usual`."""
    affordable = FIRST_FLOPS / usual.flops
    sample = np.clip(affordable, FEWEST_REPAIRED, MOST_REPAIRED)
    fewest = min(MOST_SCORED, max(FEWEST_SCORED, SCORED_PER_CLASS * session.task.target.width))
    # Backbones are compared with each other, so they all get the same examples.
    scored = fewest if usual.design.backbone else np.clip(4 * affordable, fewest, MOST_SCORED)
    return Carving(_within_memory(usual, sample), FIRST_ROWS, int(scored))


def _within_memory(network: Network, examples: float) -> int:
    return int(max(4, min(examples, MOST_VALUES / network.task.parent(network.design).largest_map)))


class CarvedNetworks(TrainedNetworks):
    def score(self, network: Network) -> Evaluation:
        session, design = self._session, network.design
        source = None
        if not design.is_pretrained:
            source = parents.trained(session, session.task.network(design.but(carving=None)))
        parent = parents.ranked(session, design, source)
        session.journal.update(parent=parent.key)
        plain = session.task.network(design.but(augment=Choice("augment")))
        spec = session.spec(plain, first_carving(session, plain), parent.key)
        return session.memo.score(spec, Origin(None, "given"), needed=True)[0]

    def rungs(self, field: Sequence[Evaluation]) -> list[Rung]:
        """Repair the finalists with care and then, if the time allows, tune the better half."""
        session, finalists = self._session, math.ceil(len(field) / 2)
        turns = math.ceil(finalists / max(1, session.executor.capacity()))
        seconds = TRIAL_SHARE * session.budget.left / turns - TRACING_SECONDS
        seconds -= session.budget.compile_seconds()
        slowest = max(session.plan.step_seconds(session.network(each)) for each in field)
        steps = int(min(seconds / slowest, TRIAL_SHARE * session.budget.most_final_steps))
        if finalists == 1 or steps < FEWEST_STEPS:
            return [self.repaired]
        return [self.repaired, partial(self._tune, amount=Amount(steps), rung=2)]

    def repaired(self, child: Evaluation, spare: int = 0) -> Evaluation:
        """Carve a child again, on more examples, and keep its weights.

        A solved head leaves out the last `spare` training examples.
        """
        session, network = self._session, self._session.network(child)
        parent = parents.kept(session, parents.ranking_of(session, child).key)
        first = first_carving(session, network)
        whole = session.network(parent)
        scored = min(parents.most_scored(whole), 2 * MOST_SCORED)
        if network.design.backbone:  # A head that leaves one example out needs more of its class.
            scored = max(MOST_SCORED, SOLVED_PER_CLASS * session.task.target.width)
        scored = min(scored, len(session.dataset.train) - spare) if spare else scored
        sample = _within_memory(network, CARE * first.sample)
        method = Carving(sample, CARE * first.rows, scored, keeps_weights=True)
        return session.memo.train(
            Request(session.spec(network, method, parent.key), "promotion", 1)
        )

    def finish(self, winner: Evaluation) -> Outcome:
        """Tune the winner for the time that is left."""
        session, start = self._session, self._with_weights(winner)
        session.budget.keep(ROUNDING_SECONDS)
        outcome = super().finish(start)
        model, rivals = outcome.model, [each for each in outcome.rivals if each.steps]
        # An untuned child is delivered only once it has been rounded, and scored as tuned ones are.
        is_wanted = model == start or ladder.leads(session, start, model, ladder.unseats)
        if is_wanted and not start.steps:
            for rounded in ranked([self._tune(start, Amount(0), rung=2)]):
                model, rivals = rounded if model == start else model, [*rivals, rounded]
        return replace(outcome, model=model, rivals=rivals)

    def tuned(self, child: Evaluation, seconds: float, epochs: float) -> Evaluation:
        """Tune a child in one job. If that does harm or has no time, the child is only rounded."""
        session, child = self._session, self._with_weights(child)
        until, design = session.clock.spent + seconds, session.network(child).design
        if seconds >= 2 * (TRACING_SECONDS + session.budget.compile_seconds()):
            augment, images = self._final_design(child).augment, len(session.dataset.train)
            batch, left = min(images, session.plan.final_recipe.batch), until - session.clock.spent
            steps = min(math.ceil(epochs * images / batch), session.budget.most_final_steps)
            amount = Amount(steps, left if left < math.inf else None)
            held = self._steps_in(amount, session.network(child)) * batch / images
            design = design.but(augment=self._mild(augment, held))
            done = self._tune(child, amount, final.FINAL_RUNG, design, self._gentle_steps(child))
            if done.status == "done" and ladder.decide(session, done, [child]) == done:
                return done
        return self._tune(child, Amount(0), final.FINAL_RUNG, design)

    def further(self, evaluation: Evaluation, seconds: float) -> Evaluation:
        start = self._with_weights(evaluation)
        return super().further(start, seconds) if seconds and start.status == "done" else start

    def _with_weights(self, child: Evaluation) -> Evaluation:
        return child if self._session.cache.get(child.key) else self.repaired(child)

    def _final_design(self, winner: Evaluation) -> Design:
        session = self._session
        network = session.task.named(session.problem.given or winner.architecture)
        if not network.design.augment.options and (
            learned := parents.augmentation(session, winner)
        ):
            design = network.design.but(augment=learned)
        else:
            design = self._augmented(winner, network)
        # A board has no RAM to spare for mirror images, but other limits may leave room for them.
        averaging = session.task.network(design.but(augment=design.augment.but(average=True)))
        is_open = not (session.problem.given or session.settings.max_ram)
        has_room = is_open and averaging.mirrors.axes and excess(session.limits, averaging) <= 0
        return averaging.design if has_room and session.fits(averaging) else design

    def _augmented(self, winner: Evaluation, network: Network) -> Design:
        """Measure the augmentation. A backbone adds training images to a small validation split."""
        session, data = self._session, self._session.dataset
        is_measured = session.settings.augment in MEASURED and not network.design.augment.options
        spare = min(FEWEST_PROBED - len(data.validation), len(data.train) // 2)
        if spare <= 0 or not (is_measured and network.design.backbone):
            return augmented(session, winner, network)
        return augmented(session, self.repaired(winner, spare), network, spare=spare)

    def _mild(self, augment: Choice, epochs: float) -> Choice:
        """Keep what a brief tuning of so many epochs gains by, and what the user asked for."""
        if not augment.get("throughout"):
            augment = augment.without(*CAMERA)
        if self._session.settings.augment in MEASURED and epochs < SHIFTING_EPOCHS:
            augment = augment.without("shift")
        return augment.without(*STRONG)

    def _gentle_steps(self, child: Evaluation) -> float:
        """Return the steps whose rate would not undo what a finished model has left its child."""
        network = self._session.network(child)
        if network.design.backbone:
            return 0
        behind = child.images_seen / self._session.plan.final_recipe.batch or UNKNOWN_STEPS
        return GENTLENESS * network.kept * behind

    def _steps_in(self, amount: Amount, network: Network) -> float:
        plan, is_alone = self._session.plan, self._session.executor.capacity() == 1
        seconds = (amount.seconds or math.inf) * (plan.device.speedup if is_alone else 1)
        return min(amount.steps, seconds / plan.step_seconds(network))

    def _tune(
        self,
        child: Evaluation,
        amount: Amount,
        rung: int,
        design: Design | None = None,
        gentle_steps: float = 0,
    ) -> Evaluation:
        """The rate suits the steps that the amount holds, or `gentle_steps` if those are more."""
        session = self._session
        network = session.task.network(design) if design else session.network(child)
        steps = max(self._steps_in(amount, network), gentle_steps)
        method = session.plan.long_training(network, amount, steps)
        origin = Origin(child.architecture, final.TUNED)
        return session.memo.train(
            Request(session.spec(network, method, child.key), "promotion", rung, origin)
        )
