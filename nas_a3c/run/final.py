"""The winner's long training, in stretches that end in checkpoints."""

import math
from collections.abc import Callable

from nas_a3c.errors import NasError
from nas_a3c.evaluator.jobs import Calibrate
from nas_a3c.evaluator.spec import Amount
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run.memo import Request
from nas_a3c.run.mode import Outcome
from nas_a3c.run.session import Session
from nas_a3c.run.state import Stretch
from nas_a3c.space.network import Network

FINAL_RUNG = 10
RESIZED, TUNED = "sized for the final training", "tuned"

CHECKPOINTS = 12
SHORTEST_STRETCH_SECONDS, SHORTEST_STRETCH_STEPS = 15.0, 50


def train(session: Session, winner: Evaluation) -> Outcome:
    """Train the round's design anew. If it is carved, or there is none, train the winner on."""
    journal, budget, warnings = session.journal, session.budget, list[str]()
    network = session.task.named(journal.round.design or winner.architecture)
    session.cache.pin("winner", [winner.key])
    latest, reached = _checkpoint(session, winner, network, warnings.append)
    budget.keep_for_passes(network)
    if session.plan.device.gpus:
        session.executor.concentrate(network)
    take_all_cores(session, network, 1 - reached, budget.left)
    done, origin = None, Origin(winner.architecture, TUNED if network.design.carving else RESIZED)
    while amount := next_stretch(reached, budget.most_final_steps, budget.left):
        if budget.compile_seconds(network) > budget.left:
            break
        session.cache.pin("checkpoint", [latest.key] if latest else [])
        journal.update_round(stretch=Stretch(inherits := latest.key if latest else None, amount))
        method = session.plan.long_training(network, amount, budget.final_steps(network))
        request = Request(session.spec(network, method, inherits), "final", FINAL_RUNG, origin)
        if (done := session.memo.train(request)).status != "done":
            break
        if latest and latest != winner:
            session.memo.forget(latest)
        latest, reached = done, amount.stop
    session.cache.pin("checkpoint", [(latest or winner).key])

    is_fault = bool(done and done.status == "fault")
    if done and done.status != "done":
        advice = " Resume the run to finish it." if is_fault else ""
        warnings.append(f"The final training stopped at {reached:.0%}: {done.error}{advice}")
    elif reached < 1:
        warnings.append(f"The time ran out at {reached:.0%} of the final training.")
    return Outcome(latest or winner, warnings, is_fault)


def take_all_cores(session: Session, network: Network, share: float, seconds: float) -> None:
    """Give one trainer every core, if that pays for this share of a final training."""
    steps, device = share * session.budget.most_final_steps, session.plan.device
    seconds = min(seconds, steps * session.plan.step_seconds(network))
    if not device.gpus and device.gains_by_restart(seconds):
        session.executor.concentrate(network)
        session.executor.run(Calibrate(timed=False))  # No stretch is to pay for its start.


def next_stretch(reached: float, most_steps: int, left: float) -> Amount | None:
    """Plan from this share of the schedule to a later checkpoint, unless it or the time is over.

    A stretch passes several checkpoints where validating at each would cost too much.
    """
    passed = round(reached * CHECKPOINTS)
    remaining, steps = CHECKPOINTS - passed, most_steps / CHECKPOINTS
    if not remaining or left < 1:
        return None
    stretches = min(steps * remaining / SHORTEST_STRETCH_STEPS, left / SHORTEST_STRETCH_SECONDS)
    stride = math.ceil(remaining / max(1, int(stretches)))
    seconds = max(1.0, left * stride / remaining) if left < math.inf else None
    return Amount(math.ceil(steps * stride), seconds, reached, (passed + stride) / CHECKPOINTS)


def _checkpoint(
    session: Session, winner: Evaluation, network: Network, warn: Callable[[str], None]
) -> tuple[Evaluation | None, float]:
    """Find the furthest evaluation that still has its weights, and its share of the schedule."""
    limits = session.journal.round
    if stretch := limits.stretch:
        ends = [
            (each, stretch.amount.stop)
            for each in session.store.evaluations("final")
            if (each.architecture, each.inherits) == (network.name, stretch.inherits)
            and each.status == "done"
            and each.elapsed >= limits.began
        ]
        start = session.store.lookup(stretch.inherits or ""), stretch.amount.start
        for each, reached in (*ends[-1:], start):
            if each and reached and session.cache.get(each.key):
                return each, reached
        if stretch.amount.start or ends:
            warn("The final training's checkpoint was lost, so it began again.")
    if limits.design and not network.design.carving:
        return None, 0.0
    if session.memo.weights(winner):
        return winner, 0.0
    if network.design.carving:
        raise NasError("The winner's weights were lost, and could not be made again.")
    warn("The winner's weights were lost, so its training began again.")
    return None, 0.0
