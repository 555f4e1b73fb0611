"""After the search: successive halving among the finalists, and the winner's long training.

Finalists get equal steps, not equal time. This early, more steps are worth several times what they
are at the end of the final training, so a race by the clock goes to small networks that then level
off. The allowance already keeps out those that are too slow.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from nas_a3c.evaluator.jobs import Amount, Calibrate, Train
from nas_a3c.records import Evaluation
from nas_a3c.search.children import OVERHEAD_SECONDS, Children, Nursery
from nas_a3c.search.clock import Clock
from nas_a3c.search.executors.calls import all_at_once
from nas_a3c.search.memo import Memo, Request
from nas_a3c.search.plan import FINAL_SHARE, PROMOTION_SHARE
from nas_a3c.search.state import Round
from nas_a3c.space.layers import EMPTY, Architecture, parse_architecture

FINALISTS = 4
MOST_FINALISTS = 16
LINEAGE = 2
"""Near twins fill the top of the ranking. Finalists should differ within their first layers."""
FINAL_RUNG = 10
FEWEST_PROMOTION_STEPS = 25
"""Fewer would disturb a finalist more than they would tell about it."""

CHECKPOINTS = 12
SHORTEST_PART_SECONDS = 15.0
SHORTEST_PART_STEPS = 50
RESTART_SECONDS = 15.0
"""What it costs to swap the trainers for one with all the cores."""


class Finals:
    def __init__(
        self, nursery: Nursery, children: Children, memo: Memo, clock: Clock, limits: Round
    ) -> None:
        self._nursery, self._children, self._memo = nursery, children, memo
        self._plan, self._blueprint = nursery.plan, nursery.blueprint
        self._clock, self._round = clock, limits
        self._steps = self._plan.short_final_steps if limits.short_final else self._plan.final_steps

    def choose(self, acceptable: Callable[[Architecture], bool], reserve: float) -> Evaluation:
        """The evaluation that the final training starts from. `reserve` seconds are left over."""
        capacity = self._memo.executor.capacity()
        field = self._finalists(min(max(FINALISTS, capacity), MOST_FINALISTS), acceptable)
        left = self._left(reserve)
        total = left and left * PROMOTION_SHARE / (PROMOTION_SHARE + FINAL_SHARE)
        while len(field) > 1 and not self._is_worth_racing(field, total):
            field = _better_half(field)
        rungs = _rungs(field)
        for rung in range(1, rungs + 1):
            self._memo.pin("finalists", [finalist.key for finalist in field])
            amount = self._amount(field, rung, total and total / rungs)
            promoted = self._promote_all(field, rung, amount)
            field = _better_half(_ranked(promoted)) or field
        winner = self._incumbent_or(field[0], reserve)
        self._memo.pin("finalists", [winner.key])
        return winner

    def train(self, winner: Evaluation, reserve: float) -> Evaluation:
        """Train in parts, each of which is a checkpoint. Returns the last that succeeded."""
        self._memo.pin("finalists", [winner.key])
        reached, latest, weights = self._checkpoint(winner)
        left = self._left(reserve)
        architecture = parse_architecture(winner.architecture)
        expected = self._steps * self._step_seconds(architecture) * (1 - reached / CHECKPOINTS)
        if min(expected, math.inf if left is None else left) > 6 * RESTART_SECONDS:
            self._memo.executor.concentrate()
            # Waits out the new trainer's start, which no part of the training should pay for.
            self._memo.executor.run(Calibrate(timed=False))
        while reached < CHECKPOINTS:
            left = self._left(reserve)
            if left is not None and left < 1 and weights:
                break
            stop = reached + self._stride(CHECKPOINTS - reached, left)
            amount = Amount(
                math.ceil(self._steps * (stop - reached) / CHECKPOINTS),
                left and max(1.0, left * (stop - reached) / (CHECKPOINTS - reached)),
                reached / CHECKPOINTS,
                stop / CHECKPOINTS,
            )
            part = self._run(self._part(winner, stop), amount, latest, weights)
            if part.status != "done":
                break
            self._memo.pin("checkpoint", [part.key])
            if latest is not winner:
                self._memo.shelf.discard(latest.key)
            reached, latest, weights = stop, part, self._memo.shelf.get(part.key)
        return latest

    def is_complete(self, winner: Evaluation, trained: Evaluation) -> bool:
        return trained.key == self._memo.key(self._part(winner, CHECKPOINTS))

    def weights(self, evaluation: Evaluation) -> bytes | None:
        """If a longer training's are lost, the trial's first ones are the next best start."""
        architecture = parse_architecture(evaluation.architecture)
        return self._memo.shelf.get(evaluation.key) or self._children.weights(architecture)

    def _finalists(
        self, count: int, acceptable: Callable[[Architecture], bool]
    ) -> list[Evaluation]:
        """The best of each lineage, the latest greedy episode's network, and then the next best."""
        store = self._memo.store
        scored = {e.architecture: e for e in store.evaluations("score") if e.status == "done"}
        baseline = scored.pop(EMPTY)
        greedy = [e.steps[-1].architecture for e in store.episodes() if e.greedy and e.steps]
        field: dict[Architecture, Evaluation] = {}

        def admit(candidates: Iterable[Evaluation], room: int, lineage: int | None) -> None:
            """Networks count as the same if their first `lineage` layers are, or all they share."""
            for candidate in candidates:
                layers = parse_architecture(candidate.architecture)
                own = layers[:lineage]
                same = any(own[: len(other)] == other[: len(own)] for other in field)
                if len(field) < room and not (same and lineage) and acceptable(layers):
                    field.setdefault(layers, candidate)

        ranked = _ranked(scored.values())
        admit(ranked, count - 1, LINEAGE)
        admit((scored[name] for name in greedy[-1:] if name in scored), count, None)
        admit(ranked, count, self._plan.depth)
        return list(field.values()) or [baseline]

    def _amount(self, field: list[Evaluation], rung: int, seconds: float | None) -> Amount:
        """Each finalist's part of a round that lasts `seconds`."""
        steps = math.ceil(self._steps / 10 * rung)
        if seconds is None:
            return Amount(steps)
        seconds /= math.ceil(len(field) / max(1, self._memo.executor.capacity()))
        slowest = max(self._step_seconds(parse_architecture(each.architecture)) for each in field)
        return Amount(max(1, min(steps, int((seconds - OVERHEAD_SECONDS) / slowest))), seconds)

    def _is_worth_racing(self, field: list[Evaluation], total: float | None) -> bool:
        """A round that is shorter than a first score would tell nothing new."""
        amount = self._amount(field, 1, total and total / _rungs(field))
        networks = [parse_architecture(finalist.architecture) for finalist in field]
        scoring = max(self._nursery.expected_seconds(self._nursery.job(each)) for each in networks)
        return amount.steps >= FEWEST_PROMOTION_STEPS and (amount.seconds or math.inf) >= scoring

    def _promote_all(self, field: list[Evaluation], rung: int, amount: Amount) -> list[Evaluation]:
        def promote(finalist: Evaluation) -> Evaluation:
            job = replace(self._job(finalist), validation_images=2 * self._plan.child_validation)
            request = Request(job, "promotion", finalist, rung, self._round.number)
            return self._memo.lookup(request) or self._run(
                request, amount, finalist, self.weights(finalist)
            )

        return all_at_once(self._memo.executor, promote, field)

    def _incumbent_or(self, challenger: Evaluation, reserve: float) -> Evaluation:
        """An earlier round's winner trains on, unless the challenger can get as much training."""
        finals = [e for e in self._memo.store.evaluations("final") if e.status == "done"]
        if not finals or self._memo.shelf.get((incumbent := finals[-1]).key) is None:
            return challenger
        steps: float = self._steps
        if (left := self._left(reserve)) is not None:
            step = self._step_seconds(parse_architecture(challenger.architecture))
            steps = min(steps, left / step)
        reach = challenger.images_seen + steps * self._plan.final_recipe.batch
        same = incumbent.architecture == challenger.architecture
        return incumbent if same or reach < 0.7 * incumbent.images_seen else challenger

    def _checkpoint(self, winner: Evaluation) -> tuple[int, Evaluation, bytes | None]:
        for reached in range(CHECKPOINTS, 0, -1):
            part = self._memo.lookup(self._part(winner, reached))
            if part and (weights := self._memo.shelf.get(part.key)):
                self._memo.pin("checkpoint", [part.key])
                return reached, part, weights
        return 0, winner, self.weights(winner)

    def _stride(self, remaining: int, left: float | None) -> int:
        """How many checkpoints to pass in one part, so that validating costs little."""
        parts = self._steps * remaining / CHECKPOINTS / SHORTEST_PART_STEPS
        if left is not None:
            parts = min(parts, left / SHORTEST_PART_SECONDS)
        return math.ceil(remaining / max(1, int(parts)))

    def _part(self, winner: Evaluation, stop: int) -> Request:
        job = self._job(winner)
        if stop < CHECKPOINTS:
            job = replace(job, validation_images=self._plan.child_validation)
        return Request(job, "final", winner, FINAL_RUNG, self._round.number, part=stop)

    def _job(self, start: Evaluation) -> Train:
        """Amount and rate are filled in later: they follow the clock, and stay out of the key."""
        architecture, seed = parse_architecture(start.architecture), self._nursery.settings.seed
        return Train(self._blueprint, architecture, self._plan.final_recipe, Amount(0), seed)

    def _run(
        self, request: Request, amount: Amount, start: Evaluation, weights: bytes | None
    ) -> Evaluation:
        steps: float = amount.steps
        seconds = amount.seconds
        if request.purpose == "final":
            # Every part, also after a resume, must follow one schedule.
            steps, seconds = self._steps, seconds and self._plan.final_seconds
        if seconds:
            steps = min(steps, seconds / self._step_seconds(request.job.architecture))
        recipe = request.job.recipe.lasting(steps)
        prepare = partial(replace, amount=amount, recipe=recipe, weights=weights)
        return self._memo.evaluate(replace(request, start=start), prepare, again=True)[0]

    def _step_seconds(self, architecture: Architecture) -> float:
        return self._plan.step_seconds(self._blueprint.cost(architecture))

    def _left(self, reserve: float) -> float | None:
        limit = self._round.seconds
        return None if limit is None else max(1e-3, limit - self._clock.spent - reserve)


def _rungs(field: list[Evaluation]) -> int:
    return math.ceil(math.log2(len(field)))


def _better_half(field: list[Evaluation]) -> list[Evaluation]:
    return field[: math.ceil(len(field) / 2)]


def _ranked(evaluations: Iterable[Evaluation]) -> list[Evaluation]:
    done = [evaluation for evaluation in evaluations if evaluation.status == "done"]
    return sorted(done, key=lambda evaluation: -(evaluation.score or 0))
