"""After the search: successive halving among the finalists, to find the one to train in full."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from nas_a3c.errors import NasError
from nas_a3c.evaluator.device import BUILDING_SECONDS
from nas_a3c.evaluator.spec import Amount
from nas_a3c.executors.calls import all_at_once
from nas_a3c.layers.choices import EMPTY, Architecture
from nas_a3c.modes.grow.plan import GrowRound
from nas_a3c.records import Evaluation, ranked
from nas_a3c.run.budget import CHOOSING_SHARE, FINAL_SHARE
from nas_a3c.run.final import FAIR_CHANCE, first_score
from nas_a3c.run.memo import Request
from nas_a3c.run.training import Training
from nas_a3c.space.network import Network

Acceptable = Callable[[Network], bool]

FEWEST_STEPS = 25
"""At a rung. Fewer would disturb a finalist more than they would tell about it."""

FINALISTS = 4
MOST_FINALISTS = 16
LINEAGE = 2
"""Near twins fill the top of the ranking. Finalists should differ within their first layers."""


def run(training: Training, acceptable: Acceptable) -> Evaluation:
    """The winner's last training. Field and rungs are stored, so a resumed race is the same."""
    journal = training.journal
    if not journal.state.read(GrowRound).finalists:
        field = _finalists(training, acceptable)
        while (rungs := _rungs(training, field)) is None:
            field = _better_half(field)
        journal.note(GrowRound, finalists=tuple(each.key for each in field), rungs=rungs)
    entered = journal.state.read(GrowRound)
    field = list(filter(None, map(training.store.lookup, entered.finalists)))
    for rung, amount in enumerate(entered.rungs, start=1):
        training.cache.pin("finalists", [finalist.key for finalist in field])
        promoted = all_at_once(training.executor, partial(_promote, training, rung, amount), field)
        field = _better_half(ranked(promoted)) or field
    return field[0]


def unseats(training: Training, challenger: Evaluation, published: Evaluation) -> bool:
    """Whether a later round's time should go to its race's winner, not the earlier one."""
    if training.cache.get(published.key) is None:
        return True
    if challenger.architecture == published.architecture:
        return False
    gets = training.work_ahead(training.task.named(challenger.architecture))
    ours, theirs = (first_score(training, each) or each for each in (challenger, published))
    return gets >= FAIR_CHANCE * training.work_behind(published) or training.memo.beats(
        ours, theirs
    )


def _finalists(training: Training, acceptable: Acceptable) -> list[Evaluation]:
    """The best of each lineage, the latest greedy episode's network, and then the next best."""
    store, task = training.store, training.task
    count = min(max(FINALISTS, training.executor.capacity()), MOST_FINALISTS)
    scored = {e.architecture: e for e in store.evaluations("score") if e.status == "done"}
    baseline = [scored.pop(EMPTY)] if EMPTY in scored else []
    greedy = [e.steps[-1].architecture for e in store.episodes() if e.greedy and e.steps]
    field: dict[Architecture, Evaluation] = {}

    def admit(candidates: Iterable[Evaluation], room: int, lineage: int | None = 0) -> None:
        """Networks count as the same if their first `lineage` layers are, or all they share."""
        for candidate in candidates:
            if len(field) >= room:
                return
            network = task.named(candidate.architecture)
            own = network.design.architecture[:lineage]
            same = own and any(own[: len(other)] == other[: len(own)] for other in field)
            if not same and acceptable(network):
                field.setdefault(network.design.architecture, candidate)

    admit(ranked(scored.values()), count - 1, LINEAGE)
    admit((scored[name] for name in greedy[-1:] if name in scored), count)
    admit(ranked(scored.values()), count, None)
    admit(baseline, 1)
    if not field:
        raise NasError("No network within the limits has finished training.")
    return list(field.values())


def _rungs(training: Training, field: Sequence[Evaluation]) -> tuple[Amount, ...] | None:
    """What each of these finalists gets at each rung, or None if so many cannot race.

    They get equal steps, not equal time. This early, more steps are worth several times what
    they are at the end, so a race by the clock goes to small networks that then level off.
    """
    budget, networks = training.budget, [training.task.named(each.architecture) for each in field]
    slowest = max(map(training.journal.plan.step_seconds, networks))
    scoring = max(budget.scoring_seconds(training.specs.first(each)) for each in networks)
    count, rungs = math.ceil(math.log2(len(field))), []
    for rung in range(count):
        turns = math.ceil(len(field) / 2**rung / max(1, training.executor.capacity()))
        seconds = budget.left * CHOOSING_SHARE / (CHOOSING_SHARE + FINAL_SHARE) / count / turns
        wanted = math.ceil(budget.most_final_steps / 10 * (rung + 1))
        steps = int(min(wanted, (seconds - BUILDING_SECONDS) / slowest))
        # A rung that is shorter than a first score would tell nothing new.
        if steps < FEWEST_STEPS or seconds < scoring:
            return None
        rungs.append(Amount(steps, seconds if seconds < math.inf else None))
    return tuple(rungs)


def _promote(training: Training, rung: int, amount: Amount, last: Evaluation) -> Evaluation | None:
    network = training.task.named(last.architecture)
    spec = training.specs.longer(network, last.key, amount, amount.steps)
    spec = replace(spec, validation_images=2 * training.journal.plan.child_validation)
    return training.memo.train_on(Request(spec, "promotion", rung))


def _better_half(field: list[Evaluation]) -> list[Evaluation]:
    return field[: math.ceil(len(field) / 2)]
