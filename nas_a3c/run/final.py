"""The winner's long training, in stretches that end in checkpoints, and what to deliver of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from nas_a3c.errors import NasError
from nas_a3c.evaluator.jobs import Calibrate
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run.memo import Request
from nas_a3c.run.state import Stretch
from nas_a3c.run.training import Training
from nas_a3c.space.network import Network
from nas_a3c.targets import Predictions, beats

FINAL_RUNG = 10
RESIZED = "sized for the final training"

FAIR_CHANCE = 0.5
"""A challenger can catch up with an earlier winner if it gets this share of that one's training."""


@dataclass(frozen=True)
class Outcome:
    model: Evaluation
    """What this round has to offer."""
    warnings: Sequence[str] = ()
    is_unfinished: bool = False
    """Whether a fault of the machine's has left something for a resume to do."""


def train(training: Training, winner: Evaluation, fallback: bool = True) -> Outcome:
    """With a `fallback`, what it started from is offered if that validates better beyond noise."""
    journal, cache, warnings = training.journal, training.cache, list[str]()
    cache.pin("finalists", [winner.key])
    network = training.task.named(journal.round.design or winner.architecture)
    latest, reached = _checkpoint(training, winner, network, warnings.append)
    start, failure = latest if latest and not reached else winner, None
    training.budget.keep_for_mirrors(network)
    if journal.plan.device.gpus:
        training.executor.concentrate(network)
    elif training.budget.is_worth_restarting(network, reached):
        training.executor.concentrate(network)
        training.executor.run(Calibrate(timed=False))  # No stretch is to pay for its start.
    while amount := training.budget.next_stretch(reached):
        cache.pin("checkpoint", [latest.key] if latest else [])
        journal.update_round(stretch=(begun := Stretch(latest.key if latest else None, amount)))
        done = training.memo.train_on(_request(training, winner, network, begun))
        if done is None or done.status != "done":
            failure = done
            break
        if latest and latest is not start:
            training.memo.forget(latest)
        latest, reached = done, amount.stop
    last, is_fault = latest or start, bool(failure and failure.status == "fault")
    cache.pin("checkpoint", [last.key])

    if failure:
        again = " Resume the run to finish it." * is_fault
        warnings.append(f"The final training stopped at {reached:.0%}: {failure.error}{again}")
    elif reached < 1:
        warnings.append(f"The time ran out at {reached:.0%} of the final training.")
    # A final design is smaller than its child only where that size missed a measured limit.
    fits = fallback and training.task.named(start.architecture).cost.flops <= network.cost.flops
    is_worse = fits and start != last and training.memo.beats(start, last, outdoes)
    if is_worse and training.memo.weights(start):
        if start != training.store.published():
            warnings.append(
                "The final training validated clearly worse than the search's own best network, "
                "which is used in its place."
            )
        last = start
    return Outcome(last, warnings, is_fault)


def outdoes(child: Predictions, final: Predictions) -> bool:
    """Beyond noise. Few groups can settle nothing, so half the error needs only their inputs."""
    apart = (replace(each, groups=each.rows) for each in (child, final))
    return beats(child, final) or beats(*apart, least=(1 - final.score) / 2)


def preferred(training: Training, published: Evaluation, new: Evaluation) -> Evaluation:
    """The one with more training behind it, unless the other validates better beyond noise."""
    holder, other = sorted((published, new), key=lambda each: -training.work_behind(each))
    return other if other != holder and training.memo.beats(other, holder) else holder


def first_score(training: Training, evaluation: Evaluation) -> Evaluation | None:
    """Of the same trial. A design that was sized for a final training has none."""
    trial = training.store.trial_id(evaluation.architecture)
    firsts = training.store.evaluations("score", trial_id=trial)
    return next((each for each in firsts if each.status == "done"), None)


def _checkpoint(
    training: Training, winner: Evaluation, network: Network, warn: Callable[[str], None]
) -> tuple[Evaluation | None, float]:
    """The furthest that the training has come with its weights still there. None is scratch."""
    if stretch := training.journal.round.stretch:
        before = training.store.lookup(stretch.inherits or "")
        after = training.store.memoised(_request(training, winner, network, stretch).spec.key)
        for each, reached in ((after, stretch.amount.stop), (before, stretch.amount.start)):
            if each and reached and training.cache.get(each.key):
                return each, reached
        if stretch.amount.start or (after and after.status == "done"):
            warn("The final training's checkpoint was lost, so it began again.")
    if training.journal.round.design:
        return None, 0.0
    if training.memo.weights(winner):
        return winner, 0.0
    if (first := first_score(training, winner)) is None:
        warn("The winner's weights were lost, so its training began again.")
        return None, 0.0
    if first == winner or training.memo.weights(first) is None:
        raise NasError("The winner's weights were lost, and could not be made again.")
    warn("The winner's weights were lost, so it began again from its first score.")
    return first, 0.0


def _request(training: Training, winner: Evaluation, network: Network, stretch: Stretch) -> Request:
    steps = training.budget.final_steps(network)
    spec = training.specs.longer(network, stretch.inherits, stretch.amount, steps)
    return Request(spec, "final", FINAL_RUNG, Origin(winner.architecture, RESIZED))
