"""Fixed branches under a solved head: scoring them on a sample, and solving them in full."""

import math
from collections.abc import Iterable

from nas_a3c.datasets import Dataset
from nas_a3c.errors import InputError, NasError
from nas_a3c.evaluator.device import Device
from nas_a3c.evaluator.jobs import Appraisal, Appraise
from nas_a3c.evaluator.spec import BranchFit
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.layers.choices import Choice
from nas_a3c.modes.methods.joining import LEAST_SECONDS, SolvedNotes, TrainedBranch
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run.final import FINAL_RUNG
from nas_a3c.run.memo import Request, predictions_key
from nas_a3c.run.mode import Outcome
from nas_a3c.run.session import Session
from nas_a3c.space.design import Branch, Design
from nas_a3c.space.network import Network
from nas_a3c.text import format_seconds

FEWEST_SAMPLED, MOST_SAMPLED, SAMPLE_VALUES = 200, 800, 20_000_000
MOST_LIKENESSES = 30_000_000
"""This many centres times examples take about half a GB to solve."""
LARGE_SET = 10_000
"""From this many examples on, a trained branch needs most of the time."""
BUILDING_SECONDS = 0.2
"""The time for each branch to build, trace and save the finished model, in two processes."""


class Branches:
    def __init__(self, session: Session, is_limited: bool = False) -> None:
        """`is_limited` is whether the branches fill the user's limits."""
        self._session, self._is_limited = session, is_limited
        self._sample = sample_fit(session.dataset)

    def appraise(self, design: Design, fit: BranchFit) -> tuple[BranchFit, dict[Branch, float]]:
        """Find what each branch adds, and how best to solve them unless `fit` settles that."""
        job = Appraise(self._session.spec(self._session.task.network(design), fit))
        found: Appraisal = run_with_retry(self._session.executor, job)
        return found.fit, dict(zip(design.fixed, found.worths, strict=True))

    def score(self, network: Network) -> Evaluation:
        fixed = self._session.task.network(Design(network.design.fixed, network.design.head))
        spec = self._session.spec(fixed, self._sample)
        return self._session.memo.score(spec, Origin(None, "given"), needed=True)[0]

    def finish(self, winner: Evaluation) -> Outcome:
        """Solve the branches on every example that there is time for. Then try a trained one."""
        session, budget = self._session, self._session.budget
        if winner.purpose != "final" or not session.cache.get(winner.key):
            winner = self._solved(winner)
        session.cache.pin("solved", [winner.key, predictions_key(winner.key)])
        budget.keep(self._closing_seconds(session.network(winner)))
        outcome = TrainedBranch(session, winner, self._is_limited).outcome()
        seconds = session.journal.round.seconds
        if seconds and budget.left > max(LEAST_SECONDS, 0.1 * seconds):
            spare = format_seconds(round(budget.left))
            session.display.say(f"Nothing more is to be gained, so the run ends {spare} early.")
        return outcome

    def further(self, evaluation: Evaluation, seconds: float) -> Evaluation:
        session, network = self._session, self._session.network(evaluation)
        if network.design.trained:
            raise InputError(
                "Its branches are joined, so it cannot be trained further. Give the run more time "
                "with nas-a3c resume --time 10m"
            )
        most = MOST_LIKENESSES // int(network.design.head.get("centres") or 1)
        fit, _ = self.appraise(network.design, self._sample)
        fit = fit.for_delivery(min(session.dataset.examples, most), sees_validation=False)
        return session.memo.train(Request(session.spec(network, fit), "final"))

    def _solved(self, first: Evaluation) -> Evaluation:
        session, network = self._session, self._session.network(first)
        fit, worths = self.appraise(design := network.design, self._sample)
        while not session.fits(network):
            if not design.branches[1:]:
                raise NasError("Measured on this machine, the branches are over a limit.")
            best = sorted(design.branches, key=lambda each: -worths[each])
            design = of_branches(best[: 2 * len(best) // 3], design.head)
            network = session.task.network(design)
        session.journal.note(SolvedNotes, worths={str(e): worths[e] for e in design.branches})

        is_large = len(session.dataset.train) >= LARGE_SET
        spare = max(1.0, session.budget.left - self._closing_seconds(network))
        seconds, examples = spare * (0.15 if is_large else 0.5), session.dataset.examples
        device, centres = session.plan.device, int(design.head.get("centres"))
        while examples > fit.sample and seconds < (
            examples * device.forward_seconds(network.cost)
            + solving_seconds(device, examples, centres)
        ):
            examples = max(fit.sample, int(0.9 * examples))
        # A threshold is set on the validation split, which must then be unseen.
        fit = fit.for_delivery(examples, sees_validation=not session.settings.positive)
        origin = Origin(first.architecture, "within the measured limits")
        request = Request(session.spec(network, fit), "final", FINAL_RUNG, origin)
        if (solved := session.memo.train(request, hurry=seconds)).status != "done":
            raise NasError(f"The best branches could not be solved. {solved.error}")
        if fit.sees_validation:
            session.journal.note_validation_seen(solved.key)
        session.journal.update_round(winner=solved.key)
        return solved

    def _closing_seconds(self, network: Network) -> float:
        price = self._session.plan.device.forward_seconds(network.cost)
        building = BUILDING_SECONDS * len(network.design.branches)
        return self._session.problem.closing_passes * price + building


def sample_fit(dataset: Dataset) -> BranchFit:
    """Return the fit that scores branches on the sample that a search can afford."""
    affordable = max(FEWEST_SAMPLED, SAMPLE_VALUES // math.prod(dataset.inputs.grid))
    return BranchFit(min(dataset.examples, MOST_SAMPLED, affordable))


def of_branches(branches: Iterable[Branch], head: Choice) -> Design:
    """Put branches in one order, so that the memo knows their design however it was come by."""
    return Design(tuple(sorted(set(branches), key=str)), head)


def solving_seconds(device: Device, examples: int, centres: int) -> float:
    """Estimate the solving of a head, which is on a CPU whatever computes the features."""
    flops = 4 * examples**3 if centres >= examples else (5 * examples + 25 * centres) * centres**2
    return flops * max(1e-11, device.speed.seconds_per_flop)
