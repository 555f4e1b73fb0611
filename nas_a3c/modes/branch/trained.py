"""A trained network beside the solved branches: on their best front end, and while it pays."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from nas_a3c.evaluator.jobs import Predict, Trained
from nas_a3c.evaluator.spec import Amount, Recipe
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.export.limits import holds_when_measured
from nas_a3c.files import pack, unpack
from nas_a3c.layers.choices import Choice, parse_architecture
from nas_a3c.layers.cost import Cost, Unbuildable
from nas_a3c.layers.ends import Chain
from nas_a3c.layers.front_ends import front_end
from nas_a3c.modes import afresh
from nas_a3c.modes.branch.plan import FEWEST_VALIDATED, BranchNotes
from nas_a3c.modes.edit.mode import size_limits, widened
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run import final
from nas_a3c.run.memo import Request
from nas_a3c.run.session import Session
from nas_a3c.run.training import Training
from nas_a3c.space import branches
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.design import Branch, Design
from nas_a3c.space.moves.branching import EVERY_STEP, front_ends, is_audible
from nas_a3c.space.network import Network
from nas_a3c.space.openings import openings
from nas_a3c.space.sizing import sized
from nas_a3c.targets import Predictions, lead

log = logging.getLogger(__name__)

LEAST_SECONDS, JOINING_SECONDS = 20.0, 2.5
TRYING_SHARE = 0.3
"""Of the time left, the most that its first, short training may take."""
PLACES_SHARE = 0.4
"""Of the branches' worth. Where so much is in values at fixed places, the network keeps places."""
MOST_BEHIND = 1.25
"""A first training with more than so many times the solved head's loss will not catch up."""
LEAST_GAIN = 0.02
"""The share of the loss that a trained branch must remove."""
SHARES, SHARPNESSES = (0.25, 0.5, 0.75, 0.9), (0.7, 1.0, 1.4, 2.0)
"""The trained branch's share of the logits, and the factors on both, that are tried."""


class TrainedBranch:
    def __init__(self, session: Session, training: Training, solved: Evaluation) -> None:
        self._session, self._training, self._solved = session, training, solved
        self._task, self._journal, self._memo = training.task, training.journal, training.memo
        self._design = Design.parse(solved.architecture)
        self._notes = self._journal.state.read(BranchNotes)
        given = self._journal.state.given
        self._given = Design.parse(given).trained if given else None
        train, validation = session.dataset.train, session.dataset.validation
        self._is_fair = not np.isin(validation.groups, train.groups).any()
        """If not, only the trained branch has met the validation groups, and it gets just half."""

    def outcome(self) -> final.Outcome:
        """The solved model, that joined with a trained one or, under a limit, either alone."""
        if (first := self._first()) is None:
            return final.Outcome(self._solved)
        self._training.budget.keep(JOINING_SECONDS)
        if not self._journal.round.design:
            self._training.budget.give_the_rest()
            self._journal.update_round(design=str(self._final_design(first)))
        self._session.display.say(f"Training a branch: {self._journal.round.design}")
        outcome = final.train(self._training, first, fallback=not self._given)
        if self._notes.is_limited and not self._given:
            is_better = lead(*self._paired(outcome.model)).value > 0
            return replace(outcome, model=outcome.model if is_better else self._solved)
        if joined := self._joined(outcome.model) or self._joined(first):
            return replace(outcome, model=joined)
        self._session.display.say("The trained branch adds nothing, and is left out.")
        return replace(outcome, model=self._solved)

    def _joined(self, trained: Evaluation) -> Evaluation | None:
        """None unless it helps, and keeps within the limits."""
        ours, theirs = self._paired(trained)
        factors, joined = best_mix(theirs, ours, self._is_fair)
        log.info("Losses: solved %f, trained %f, joined %f", theirs.loss, ours.loss, joined.loss)
        network = self._task.network(self._design.joined(Design.parse(trained.architecture)))
        helps = self._given or joined.loss < (1 - LEAST_GAIN) * theirs.loss
        if helps and holds_when_measured(self._session.settings, self._session.card, network):
            return self._record(network, trained, factors, joined)
        return None

    def _first(self) -> Evaluation | None:
        """A short training, if a long one may pay."""
        training, is_due = self._training, self._given or self._journal.round.design
        can_tell = len(self._session.dataset.validation) >= FEWEST_VALIDATED
        may_pay = can_tell and training.budget.left >= LEAST_SECONDS
        if not (is_due or (may_pay and not self._journal.state.given)):
            return None
        if (network := self._opening()) is None:
            return None
        origin = Origin(self._solved.architecture, "a trained branch, alone")
        request = Request(training.specs.first(network), "promotion", 0, origin)
        first = self._memo.train_on(request, hurry=TRYING_SHARE * training.budget.left)
        if not first or first.status != "done":
            return None
        ours, theirs = self._paired(first)
        joined = best_mix(theirs, ours, self._is_fair)[1]
        log.info(
            "First losses: solved %f, trained %f, joined %f", theirs.loss, ours.loss, joined.loss
        )
        helps = joined.loss < (1 - LEAST_GAIN) * theirs.loss and not self._notes.is_limited
        return first if is_due or helps or ours.loss < MOST_BEHIND * theirs.loss else None

    def _opening(self) -> Network | None:
        """On the front end that is worth most, and with places if those are what counts."""
        if self._given:
            return self._task.network(self._given.but(augment=Choice("augment")))
        worths, of_places = defaultdict[Choice, float](float), 0.0
        for text, worth in self._journal.state.worths.items():
            branch = Branch.of(parse_architecture(text))
            worths[branch.view] += max(0, worth)
            is_placed = branch.layers == (EVERY_STEP,) and branch.view.kind != "spectrum"
            of_places += max(0, worth) * is_placed

        # A network finds a slope or an envelope by itself, but not the bands of a long signal.
        inputs, view = self._task.inputs, max(worths, key=worths.__getitem__)
        has_places = of_places > PLACES_SHARE * sum(worths.values())
        name = "sequence with places" if has_places else "sequence of rows"
        if is_audible(inputs.grid[0], inputs.rate):
            view, name = front_ends(inputs.grid[0], inputs.rate)[0][0], "far-sighted sequence"
            centring = [own for each, own in worths.items() if each.get("centred")]
            plain = [own for e, own in worths.items() if e.kind == "bands" and not e.get("centred")]
            view = view.but(centred=True) if sum(centring) >= sum(plain) else view
        elif view.kind != "normalised":
            view = Choice("raw")
        design = openings(self._front_end(view).shape)[name].but(view=view)
        network = sized(self._task, design, self._limits(view, self._notes.child_cap))
        return network if network and network.design.branch.layers else None

    def _final_design(self, first: Evaluation) -> Design:
        network = self._task.named(first.architecture)
        if self._given:
            network = self._task.network(self._given)
        else:
            limits = partial(self._limits, network.design.branch.view)
            network = widened(self._session, network, self._notes.child_cap, limits) or network
        return afresh.augmented(self._session, self._training, first, network)

    def _front_end(self, view: Choice) -> Cost:
        return Chain(front_end(view)).cost(self._task.inputs.grid)

    def _limits(self, view: Choice, cap: float) -> Sequence[Constraint]:
        """The user's hold for the joined model, unless they leave no room for both parts."""
        brief = self._session.brief
        cap += brief.device.speed.seconds(self._front_end(view))

        def of_both(measure: Constraint, network: Network) -> float:
            with suppress(Unbuildable):
                return measure.measure(self._task.network(self._design.joined(network.design)))
            return np.inf

        users = [replace(each, measure=partial(of_both, each)) for each in brief.limits]
        return [*(brief.limits if self._notes.is_limited else users), *size_limits(brief, cap)]

    def _paired(self, trained: Evaluation) -> tuple[Predictions, Predictions]:
        """Its predictions and the solved head's, for the validation inputs that both have."""
        ours, theirs = self._memo.predictions(trained), self._memo.predictions(self._solved)
        assert ours is not None and theirs is not None
        if self._solved.key not in self._journal.state.saw_validation:
            weights = self._memo.weights(self._solved) or b""
            job = Predict(self._task.network(self._design), weights, "validation")
            theirs = run_with_retry(self._training.executor, job)
        _, own, other = np.intersect1d(ours.rows, theirs.rows, return_indices=True)
        return ours.only(own), theirs.only(other)

    def _record(
        self, network: Network, trained: Evaluation, factors: np.ndarray, joined: Predictions
    ) -> Evaluation:
        width, (solved, own) = self._task.target.width, map(self._weights, (self._solved, trained))
        weights = solved | {branches.TRAINED + name: each for name, each in own.items()}
        weights[f"{branches.JOIN}/Dense.kernel"] = np.kron(factors[:, None], np.eye(width))
        weights[f"{branches.JOIN}/Dense.bias"] = np.zeros(width)
        result = Trained("done", predictions=joined, weights=pack(weights))
        spec = self._training.specs.custom(network, Recipe(), Amount(0), inherits=trained.key)
        if self._solved.key in (seen := self._journal.state.saw_validation):
            self._journal.update(saw_validation=(*seen, spec.key))
        origin = Origin(self._solved.architecture, "with a trained branch")
        self._training.cache.pin("joined", [spec.key])
        return self._memo.add(Request(spec, "final", final.FINAL_RUNG, origin), result)

    def _weights(self, evaluation: Evaluation) -> dict[str, np.ndarray]:
        weights = self._memo.weights(evaluation)
        assert weights is not None
        return unpack(weights)


def best_mix(
    solved: Predictions, trained: Predictions, is_fair: bool = True
) -> tuple[np.ndarray, Predictions]:
    """The factors on the two models' logits that give the least loss, and what they predict."""
    logits = np.stack([each.target.logits(each.outputs) for each in (solved, trained)], axis=-1)
    grid = [scale * np.array([1 - share, share]) for share, scale in product(SHARES, SHARPNESSES)]
    grid = grid if is_fair else [np.array([0.5, 0.5])]
    mixes = [(each, replace(solved, outputs=solved.target.outputs(logits @ each))) for each in grid]
    return min(mixes, key=lambda each: each[1].loss)
