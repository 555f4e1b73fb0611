"""Fine-tuning a backbone whose head has been solved, as deep as the time allows."""

import math
from dataclasses import replace

import numpy as np

from nas_a3c.modes.transfer import heads
from nas_a3c.modes.transfer.features import Features
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run import final
from nas_a3c.run.session import Session
from nas_a3c.run.state import Notes
from nas_a3c.run.training import Training
from nas_a3c.space.blocks import costs_in_turn
from nas_a3c.space.choices import Choice
from nas_a3c.space.network import Network
from nas_a3c.space.solved import TAPS

FEWEST_EPOCHS, MOST_EPOCHS = 4, 30
BACKWARD = 2.5
"""What learning adds to a stage's time, as a multiple of its forward pass."""
STARTING_SECONDS = 20.0
BATCH = 32


class TuningRound(Notes, frozen=True):
    key, for_one_round = "tuning", True

    start: str | None = None
    """The key of the solved head that it starts from."""


def fine_tune(
    session: Session, training: Training, solved: Evaluation, network: Network, features: Features
) -> final.Outcome:
    """The tuned network is offered only if it beats the solved one beyond noise."""
    journal, key = session.journal, session.journal.state.read(TuningRound).start
    training.budget.keep(len(session.dataset.validation) * features.price)
    if not (key or _plan(session, training, network, features.price)):
        return final.Outcome(solved)
    if (start := session.store.lookup(key or "")) is None or not training.memo.weights(start):
        # It starts from a plain head that has seen no validation image, as those are to judge it.
        design = network.design.but(head=Choice(TAPS), augment=journal.plan.base.augment)
        plain, origin = network.task.network(design), Origin(solved.architecture, "fine-tuned")
        head = heads.solve(plain, features, features.count, with_validation=False)
        scored = heads.solve(plain, features, features.count)
        start = heads.record(training, scored, "promotion", origin, delivered=head)
        journal.note(TuningRound, start=start.key)
    tuned = final.train(training, start, fallback=False)
    return tuned if training.memo.beats(tuned.model, solved) else replace(tuned, model=solved)


def _plan(session: Session, training: Training, network: Network, price: float) -> bool:
    """Store how many stages stay fixed, and the steps. False if there is no time for any."""
    images, plan = len(session.dataset.train), session.journal.plan
    stages = [each.block for each in network.task.stem(network.design)]
    flops = np.array([each.flops for each in costs_in_turn(stages, network.task.inputs.grid)])
    batch, left = min(BATCH, images), 0.85 * (training.budget.left - STARTING_SECONDS)
    wanted = session.settings.final_epochs or (MOST_EPOCHS if left < math.inf else FEWEST_EPOCHS)
    for fixed in range(1, max(2, int(network.design.branch.stem["stages"]))):
        epoch = images * price * (1 + BACKWARD * flops[fixed:].sum() / flops.sum())
        if left / epoch >= min(wanted, FEWEST_EPOCHS):
            steps = math.ceil(min(wanted, left / epoch) * images / batch)
            recipe = replace(plan.final_recipe, batch=batch, fixed=fixed)
            plan = replace(plan, final_steps=steps, short_final_steps=steps, final_recipe=recipe)
            session.journal.update(plan=plan)
            return True
    return False
