"""The search by edits: try the openings, edit the incumbent while that pays, and size it up."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from nas_a3c.errors import InputError, NasError, SearchOver
from nas_a3c.evaluator.jobs import Probe
from nas_a3c.evaluator.metrics import image_weights
from nas_a3c.executors.calls import all_at_once, run_with_retry
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run import augmenting, setup
from nas_a3c.run.final import Outcome
from nas_a3c.run.incumbent import EditScorer, Incumbent
from nas_a3c.run.limits import holds_when_measured
from nas_a3c.run.planning import final_cap
from nas_a3c.run.race import ranked
from nas_a3c.run.search import Search
from nas_a3c.space.constraints import Constraint, whole_cost_cap
from nas_a3c.space.design import Design
from nas_a3c.space.editing import EditingSpace
from nas_a3c.space.layers import Layer
from nas_a3c.space.network import Network
from nas_a3c.space.openings import UNCHANGED, openings
from nas_a3c.space.sizing import require_room, sized

PROBED_IMAGES = 2_000
SHRINK = 0.7
"""By how much a network's cost falls each time that it misses a measured limit."""


class Editing(Search):
    def choose_winner(self) -> Evaluation:
        first, published = self._incumbent.evaluation, self._store.published()
        assert first is not None
        self._training.budget.give_the_rest()
        if published and not self._training.final.is_worth_redoing(first, published):
            self._journal.update_round(winner=published.key)
            return published
        network = self._final_size(self._task.named(first.architecture))
        design = replace(network.design, augment=self._augmentation(first, network))
        self._journal.update_round(winner=first.key, design=str(design))
        return first

    def finish(
        self, winner: Evaluation, published: Evaluation | None
    ) -> tuple[Outcome, Evaluation]:
        """With several GPUs, the runners-up train on the others, and the best of all is kept."""
        own, final = super().finish, self._training.final
        if not (design := self._journal.round.design) or not (rivals := self._runners_up(winner)):
            return own(winner, published)
        augment = Design.parse(design).augment
        works: list[Callable[[], Any]] = [partial(own, winner, published)]
        for each in rivals:
            sized_up = self._final_size(self._task.named(each.architecture)).design
            network = self._task.network(replace(sized_up, augment=augment))
            works.append(partial(final.train_beside, each, network))
        (outcome, best), *others = all_at_once(self._training.executor, lambda work: work(), works)
        return outcome, max([best, *filter(None, others)], key=lambda each: each.score or 0)

    def _runners_up(self, winner: Evaluation) -> list[Evaluation]:
        spare = min(self._journal.plan.gpus, self._training.executor.capacity()) - 1
        others = [each for each in ranked(self._store.evaluations("score")) if each != winner]
        return [each for each in others if each.status == "done" and each.steps][: max(0, spare)]

    def _search(self) -> None:
        self._try_openings()
        start, budget = None, self._training.budget
        # The scorer ends the episodes when the incumbent changes, and they begin again from it.
        while self._session.settings.strategy != "none":
            if (latest := self._incumbent.evaluation) is None or latest == start:
                return
            start = latest
            network = self._task.named(start.architecture)
            space = EditingSpace(network, self._child_constraints)
            self._play(space, EditScorer(space, start, self._children, self._incumbent, budget))

    def _try_openings(self, most: int | None = None) -> None:
        """The default takes the title, and the others challenge it, the best first."""
        task, executor = self._task, self._training.executor
        designs = openings(
            task.inputs.grid, self._journal.plan.fine, self._session.settings.is_tight
        )
        require_room(task, designs.values(), self._child_constraints)
        fitting = [
            (network, Origin(None, f"opening: {name}"))
            for name, design in designs.items()
            if (network := sized(task, design, self._child_constraints))
        ]
        fitting = [each for each in fitting if each[0].design.layers] or fitting
        self._journal.update(default=self._journal.state.default or fitting[0][0].name)
        count = 1 if self._session.settings.strategy == "none" else self._journal.round.trials

        def score(opening: tuple[Network, Origin]) -> Evaluation | None:
            with suppress(SearchOver):
                return self._children.evaluate(*opening, again=False)[0]
            return None

        trainers = self._session.clock.count_trainers(executor.capacity())
        default, *others = all_at_once(executor, score, fitting[:count][:most], max(1, trainers))
        for each in (*ranked(filter(None, [default])), *ranked(filter(None, others))):
            self._incumbent.challenge(each, counts=False)
        if self._incumbent.evaluation is None and most is None:
            raise NasError(f"No opening could be trained. {default.error if default else ''}")

    def _final_size(self, incumbent: Network) -> Network:
        """As wide as the time left allows, and narrower until the limits hold when measured."""
        session, plan = self._session, self._journal.plan
        cap = final_cap(plan, len(session.dataset.train))
        cap = plan.child_cap if plan.keeps_size else max(plan.child_cap, cap)
        while network := sized(incumbent.task, incumbent.design, self._constraints(cap)):
            if holds_when_measured(session.settings, session.card, network):
                return network
            cap = SHRINK * plan.speed.seconds(network.cost)
        raise NasError("No size of the best design keeps within the limits when it is measured.")

    def _augmentation(self, first: Evaluation, final: Network) -> Layer:
        settings, dataset, training = self._session.settings, self._session.dataset, self._training
        if settings.augment != "auto":
            return augmenting.asked_for(settings.augment, dataset.inputs.grid)
        if (weights := training.weights.of(first)) is None:
            raise NasError("The winner's weights were lost, and could not be made again.")
        network, labels = final.task.named(first.architecture), dataset.validation.labels
        labels = labels[:PROBED_IMAGES]
        seen = training.budget.final_steps(final) * self._journal.plan.final_recipe.batch
        return augmenting.measured(
            lambda changes: run_with_retry(
                training.executor, Probe(network, weights, changes, len(labels), settings.seed)
            ),
            labels,
            self._image_weights(len(labels)),
            dataset.inputs.grid,
            epochs=seen / len(dataset.train),
            capacity=final.cost.params / len(dataset.train),
        )

    def _offers(self, name: str) -> bool:
        if "|" not in name:
            return False
        network = self._task.named(name)
        return all(each.allows(network) for each in self._child_constraints)

    def _constraints(self, cap: float) -> list[Constraint]:
        return [
            *setup.make_constraints(self._session),
            whole_cost_cap(cap, self._journal.plan.speed),
        ]

    @cached_property
    def _child_constraints(self) -> list[Constraint]:
        """Every child is sized to one cost, so that equal steps are a fair comparison."""
        return self._constraints(self._journal.plan.child_cap)

    @cached_property
    def _incumbent(self) -> Incumbent:
        weights = self._image_weights(self._journal.plan.child_validation)
        return Incumbent(self._store, self._training.cache, self._journal, weights)

    def _image_weights(self, count: int) -> np.ndarray:
        labels = self._session.dataset.validation.labels[:count]
        return image_weights(labels, self._store.info.metric == "balanced_accuracy")


class NoSearch(Editing):
    """For `train`. The design keeps its size. It gets a first score, to measure augmentation."""

    def _search(self) -> None:
        session, design = self._session, self._given.design
        if not holds_when_measured(session.settings, session.card, self._given):
            raise InputError("Measured on this machine, the design is over a limit. Narrow it.")
        plain = self._task.network(replace(design, augment=UNCHANGED))
        with suppress(SearchOver):
            first, _ = self._children.evaluate(plain, Origin(None, "given"), again=False)
            self._incumbent.challenge(first, counts=False)
            if self._incumbent.evaluation is None:
                raise NasError(f"The design could not be trained. {first.error}")

    def _final_size(self, incumbent: Network) -> Network:
        return incumbent

    def _augmentation(self, first: Evaluation, final: Network) -> Layer:
        own = self._given.design.augment
        if own.options and self._session.settings.augment == "auto":
            return own
        return super()._augmentation(first, final)

    @property
    def _given(self) -> Network:
        return self._task.named(self._journal.state.given or "")
