"""A trained network beside the solved branches: on their best front end, and while it pays."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from nas_a3c.evaluator.jobs import Predict, Trained
from nas_a3c.evaluator.spec import Mix
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.files import pack, unpack
from nas_a3c.layers.choices import Choice, parse_architecture
from nas_a3c.layers.cost import Cost, Unbuildable
from nas_a3c.layers.ends import Chain
from nas_a3c.layers.front_ends import front_end
from nas_a3c.modes.methods.augmentation import augmented
from nas_a3c.modes.methods.trained import first_spec, size_limits, widened
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run import final, ladder
from nas_a3c.run.memo import Request
from nas_a3c.run.mode import Outcome
from nas_a3c.run.session import Session
from nas_a3c.run.state import Notes
from nas_a3c.space import branches
from nas_a3c.space.constraints import Constraint
from nas_a3c.space.design import Branch, Design
from nas_a3c.space.moves.branching import EVERY_STEP, front_ends, is_audible
from nas_a3c.space.network import Network
from nas_a3c.space.openings import openings
from nas_a3c.space.sizing import sized
from nas_a3c.targets import Predictions, lead

LEAST_SECONDS, JOINING_SECONDS = 20.0, 2.5
FEWEST_VALIDATED = 120
"""With fewer validation inputs, nothing could tell whether a trained branch helps."""
TRYING_SHARE = 0.3
"""The branch's first, short training may take this share of the time left."""
PLACES_SHARE = 0.4
"""If values at fixed places have this share of the branches' worth, the network keeps places."""
LEAST_GAIN = 0.02
"""A trained branch must remove this share of the loss."""
SHARES, SHARPNESSES = (0.25, 0.5, 0.75, 0.9), (0.7, 1.0, 1.4, 2.0)
"""The mixes that are tried: the trained branch's share of the logits, and a factor on both."""


class SolvedNotes(Notes, frozen=True):
    key = "solved"

    worths: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    """What each of the winner's fixed branches adds to its merit."""


class TrainedBranch:
    def __init__(self, session: Session, solved: Evaluation, is_limited: bool) -> None:
        self._session, self._solved, self._task = session, solved, session.task
        self._design, given = Design.parse(solved.architecture), session.problem.given
        self._given = Design.parse(given).trained if given else None
        self._is_limited = is_limited
        train, validation = session.dataset.train, session.dataset.validation
        self._is_fair = not np.isin(validation.groups, train.groups).any()
        """If not, only the trained branch has met the validation groups, and it gets just half."""

    def outcome(self) -> Outcome:
        """Return the solved model, that joined with a trained one or, under a limit, either."""
        session, journal = self._session, self._session.journal
        if (first := self._first()) is None:
            return Outcome(self._solved)
        session.budget.keep(JOINING_SECONDS)
        if not journal.round.design:
            session.budget.give_the_rest()
            journal.update_round(design=str(self._final_design(first)))
        session.display.say(f"Training a branch: {journal.round.design}")
        outcome = final.train(session, first)
        best = outcome.model if self._given else ladder.decide(session, outcome.model, [first])
        if self._is_limited:
            is_better = lead(*self._paired(best)).value > 0
            return replace(outcome, model=best if is_better else self._solved)
        may_stand_alone = self._is_fair and not self._given
        if joined := self._joined(best) or self._joined(first):
            return replace(outcome, model=joined, rivals=[best] if may_stand_alone else [])
        if may_stand_alone and ladder.unseats(*self._paired(best)):
            return replace(outcome, model=best)
        session.display.say("The trained branch adds nothing, and is left out.")
        return replace(outcome, model=self._solved)

    def _joined(self, trained: Evaluation) -> Evaluation | None:
        """Join the two models, if that helps and keeps within the limits."""
        ours, theirs = self._paired(trained)
        factors, mixed = best_mix(theirs, ours, self._is_fair)
        network = self._task.network(self._design.joined(Design.parse(trained.architecture)))
        if (self._given or _helps(mixed, theirs)) and self._session.fits(network):
            return self._record(network, trained, factors, mixed)
        return None

    def _first(self) -> Evaluation | None:
        """Give a network a short training, and return it unless the solved head is faultless.

        A poor score does not rule it out, as a network that starts far behind can end far ahead.
        """
        session, is_due = self._session, self._given or self._session.journal.round.design
        can_tell = len(session.dataset.validation) >= FEWEST_VALIDATED
        may_pay = can_tell and session.budget.left >= LEAST_SECONDS and not session.problem.given
        if not ((is_due or may_pay) and (network := self._opening())):
            return None
        origin = Origin(self._solved.architecture, "a trained branch, alone")
        request = Request(first_spec(session, network), "promotion", 0, origin)
        first = session.memo.train(request, hurry=TRYING_SHARE * session.budget.left)
        if first.status != "done":
            return None
        return first if is_due or self._paired(first)[1].errors.any() else None

    def _opening(self) -> Network | None:
        """Choose a network on the front end that is worth most, with places if those count."""
        if self._given:
            return self._task.network(self._given.but(augment=Choice("augment")))
        worths, of_places = defaultdict[Choice, float](float), 0.0
        for text, worth in self._session.journal.state.read(SolvedNotes).worths.items():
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
        plan = self._session.plan
        cap = plan.child_cap + plan.device.speed.seconds(self._front_end(view))
        limits = [*self._limits(), *size_limits(self._session.problem, plan, cap)]
        network = sized(self._task, design, limits)
        return network if network and network.design.branch.layers else None

    def _final_design(self, first: Evaluation) -> Design:
        session, network = self._session, self._session.network(first)
        if self._given:
            return augmented(session, first, self._task.network(self._given))
        fixed = session.plan.device.speed.seconds(self._front_end(network.design.branch.view))
        return augmented(
            session, first, widened(session, network, self._limits(), fixed) or network
        )

    def _front_end(self, view: Choice) -> Cost:
        return Chain(front_end(view)).cost(self._task.inputs.grid)

    def _limits(self) -> Sequence[Constraint]:
        """The user's limits hold for the joined model, unless they leave no room for both parts."""

        def of_both(limit: Constraint, network: Network) -> float:
            with suppress(Unbuildable):
                return limit.measure(self._task.network(self._design.joined(network.design)))
            return np.inf

        own = self._session.limits
        return own if self._is_limited else [replace(e, measure=partial(of_both, e)) for e in own]

    def _paired(self, trained: Evaluation) -> tuple[Predictions, Predictions]:
        """Return a network's and the solved head's predictions for the same validation inputs."""
        session, memo = self._session, self._session.memo
        if self._solved.key in session.journal.state.saw_validation:
            theirs = memo.predictions(self._solved)
        else:
            job = Predict(
                session.network(self._solved), memo.required_weights(self._solved), "validation"
            )
            theirs = run_with_retry(session.executor, job)
        ours = memo.predictions(trained)
        assert ours is not None and theirs is not None
        return ladder.paired(ours, theirs)

    def _record(
        self, network: Network, trained: Evaluation, factors: np.ndarray, mixed: Predictions
    ) -> Evaluation:
        session, width = self._session, self._task.target.width
        solved, own = (
            unpack(session.memo.required_weights(each)) for each in (self._solved, trained)
        )
        weights = solved | {branches.TRAINED + name: each for name, each in own.items()}
        weights[f"{branches.JOIN}/Dense.kernel"] = np.kron(factors[:, None], np.eye(width))
        weights[f"{branches.JOIN}/Dense.bias"] = np.zeros(width)
        spec = session.spec(network, Mix(self._solved.key), inherits=trained.key)
        if self._solved.key in session.journal.state.saw_validation:
            session.journal.note_validation_seen(spec.key)
        session.cache.pin("joined", [spec.key])
        origin = Origin(self._solved.architecture, "with a trained branch")
        result = Trained("done", predictions=mixed, weights=pack(weights))
        return session.memo.add(Request(spec, "final", final.FINAL_RUNG, origin), result)


def _helps(mixed: Predictions, solved: Predictions) -> bool:
    return mixed.loss < (1 - LEAST_GAIN) * solved.loss and not ladder.unseats(solved, mixed)


def best_mix(
    solved: Predictions, trained: Predictions, is_fair: bool = True
) -> tuple[np.ndarray, Predictions]:
    """Find the factors on the two models' logits with the least loss, and what they predict."""
    logits = np.stack([each.target.logits(each.outputs) for each in (solved, trained)], axis=-1)
    grid = [scale * np.array([1 - share, share]) for share, scale in product(SHARES, SHARPNESSES)]
    grid = grid if is_fair else [np.array([0.5, 0.5])]
    mixes = [(each, replace(solved, outputs=solved.target.outputs(logits @ each))) for each in grid]
    return min(mixes, key=lambda each: each[1].loss)
