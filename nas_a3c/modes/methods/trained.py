"""Networks that learn by gradient descent: the size of their children and of their winner."""

import math
from collections.abc import Sequence
from dataclasses import replace

from nas_a3c.errors import NasError
from nas_a3c.evaluator.spec import Amount, Spec
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.mirrors import Mirrors
from nas_a3c.modes.methods.augmentation import augmented
from nas_a3c.records import Evaluation, Origin
from nas_a3c.run import final, ladder, warm_start
from nas_a3c.run.memo import Request
from nas_a3c.run.mode import Outcome
from nas_a3c.run.planning import Planner, final_seen, with_child_steps
from nas_a3c.run.problem import Problem
from nas_a3c.run.session import Session
from nas_a3c.run.state import Notes, Plan
from nas_a3c.settings import DEFAULT_SECONDS
from nas_a3c.space.constraints import Constraint, whole_cost_cap
from nas_a3c.space.design import Design
from nas_a3c.space.network import Network
from nas_a3c.space.openings import openings_for
from nas_a3c.space.sizing import scaled, shaped, sized
from nas_a3c.text import format_seconds

CHILD_SECONDS, CHILD_SEEN = 7.0, 28_000
"""A rematch gets these seconds and images in the yardstick's time."""
REMATCH, FEWEST_FIRST_STEPS, FIRST_VALIDATION = 5, 45, 1_000
"""A first score has a fifth of a rematch's steps, but at least these steps and images to score."""
NARROWEST_CHILD, FEWEST_CHILDREN = 24, 5
COMPILING_SHARE = 0.02
"""Compiling another size of the winner may take this share of the final training's time."""
DEEP_COST = 3
"""The deep default may cost this many times more for each image, as it needs fewer epochs."""
DEEP_FILE = 64_000
"""In a file of fewer bytes, the records of more layers would crowd out their weights."""
DETAIL_KEEPS = 0.8
"""At twice the resolution, the limits must leave a network this share of its weights."""
MOST_PARAMS_PER_IMAGE, FEWEST_IMAGES = 400, 500
SHRINK = 0.7
"""A network's cost falls by this factor each time that it misses a measured limit."""
FAIR_CHANCE = 0.5
"""A new winner can catch up with an earlier round's if it gets this share of its training."""


class TrainedNotes(Notes, frozen=True):
    key, follows_the_device = "trained", True

    fine: bool = False
    """Whether there is time, and room within the limits, for twice the usual resolution."""
    deep: bool = False
    """Whether there is time for a deeper default, and for stronger augmentation."""
    keeps_size: bool = False
    """Whether children have the final size, so that the winner need not be compiled again."""
    rematch_steps: int = 0
    """The steps of a rematch. With none, first scores decide."""


class TrainedNetworks:
    def __init__(self, session: Session) -> None:
        self._session = session

    def score(self, network: Network) -> Evaluation:
        """The first score has no augmentation, so that augmentation can be measured on it."""
        plain = self._session.task.network(network.design.but(augment=Choice("augment")))
        spec = first_spec(self._session, plain)
        return self._session.memo.score(spec, Origin(None, "given"), needed=True)[0]

    def finish(self, winner: Evaluation) -> Outcome:
        """Train the winner's design anew, sized for the time left."""
        session, journal = self._session, self._session.journal
        if not journal.round.winner:
            session.budget.give_the_rest()
            if earlier := self._earlier_model(winner):
                journal.update_round(winner=(winner := earlier).key)
            else:
                journal.update_round(winner=winner.key, design=str(self._final_design(winner)))
        session.display.say(f"Training the winner: {journal.round.design or winner.architecture}")
        return replace(final.train(session, winner), rivals=ladder.rivals(session))

    def further(self, evaluation: Evaluation, seconds: float) -> Evaluation:
        session, network = self._session, self._session.network(evaluation)
        session.display.say(f"Training for {format_seconds(seconds)}.")
        steps = seconds * session.plan.device.speedup / session.plan.step_seconds(network)
        method = session.plan.long_training(network, Amount(10**9, seconds), steps)
        inherits = evaluation.key if session.cache.get(evaluation.key) else None
        return session.memo.train(Request(session.spec(network, method, inherits), "final"))

    def _final_design(self, winner: Evaluation) -> Design:
        session, network = self._session, self._session.network(winner)
        if given := session.problem.given:
            network = session.task.named(given)
        elif wider := widened(session, network, session.limits):
            network = wider
        else:
            raise NasError("No size of the best design keeps within the limits when measured.")
        design = augmented(session, winner, network, session.journal.state.read(TrainedNotes).deep)
        averaging = design.augment.but(average=True)
        is_free = not (network.design.augment.options or session.limits or design.backbone)
        return design.but(augment=averaging) if is_free and Mirrors.of(averaging).axes else design

    def _earlier_model(self, winner: Evaluation) -> Evaluation | None:
        """Return an earlier round's model, if the time is better spent on training that further."""
        session = self._session
        if not (earlier := trainable_model(session)):
            return None
        trial = session.store.trial(session.store.trial_id(earlier.architecture) or 0)
        if winner.architecture in (trial.architecture, trial.parent):  # Only its size would change.
            return earlier if FAIR_CHANCE * next_training(session, earlier) <= 1 else None
        is_ahead = ladder.decide(session, earlier, [winner]) == winner
        return None if is_ahead or next_training(session, earlier) >= FAIR_CHANCE else earlier


def trainable_model(session: Session) -> Evaluation | None:
    """Return the model that an earlier round has trained, if it could train on."""
    earlier = session.store.published()
    is_final = earlier and earlier.purpose == "final" and session.cache.get(earlier.key)
    return earlier if is_final else None


def next_training(session: Session, earlier: Evaluation) -> float:
    """Return this round's final training as a multiple of the work behind an earlier model."""
    network = session.network(earlier)
    gets = session.budget.final_steps(network) * session.plan.step_seconds(network)
    return gets / max(session.work_behind(earlier), 1e-9)


def first_spec(session: Session, network: Network) -> Spec:
    return session.spec(network, session.plan.first_training)


def widened(
    session: Session,
    child: Network,
    limits: Sequence[Constraint],
    fixed_seconds: float = 0.0,
) -> Network | None:
    """Make a child as wide as the time left allows, and narrower until the limits hold.

    `fixed_seconds` is the cost of a front end, which is not to come out of the layers' share.
    """
    plan, cap = session.plan, session.plan.child_cap
    if not (notes := session.journal.state.read(TrainedNotes)).keeps_size:
        cap = max(cap, final_cap(plan, len(session.dataset.train), notes.deep))
    cap += fixed_seconds
    while network := sized(
        child.task, child.design, [*limits, *size_limits(session.problem, plan, cap)]
    ):
        if session.fits(network):
            return network
        cap = SHRINK * plan.device.speed.seconds(network.cost)
    return None


def size_limits(problem: Problem, plan: Plan, cap: float) -> list[Constraint]:
    """Bound a network to the weights that the data can use, and to `cap` seconds an image."""
    most = MOST_PARAMS_PER_IMAGE * max(FEWEST_IMAGES, len(problem.dataset.train))
    of_use = Constraint("the data", most, lambda n: n.cost.params - n.costs[-1].params)
    return [of_use, whole_cost_cap(cap, plan.device.speed)]


def final_cap(plan: Plan, images: int, is_deep: bool = False) -> float:
    """Return the seconds an image of the network that makes most of the final training's time."""
    free = plan.device.speed.least_step / plan.final_recipe.batch  # No smaller one is faster.
    usual = plan.final_seconds / final_seen(plan.device, plan.final_seconds, images)
    return max(free, DEEP_COST * usual if is_deep else usual)


def plan(planner: Planner) -> tuple[Plan, TrainedNotes]:
    """Plan children that all cost the same, and so can be compared after equal steps."""
    made, speed, task = planner.plan(), planner.device.speed, planner.task
    keeps_size = speed.compile_seconds > COMPILING_SHARE * made.final_seconds
    fine = planner.is_fine
    if planner.problem.settings.is_tight:
        # Time that cannot go into weights goes into resolution, unless that starves the layers.
        usual, finer = (_held_by_limits(planner, made, each) for each in (False, True))
        fine = bool(usual and finer and finer.cost.params >= DETAIL_KEEPS * usual.cost.params)
    cap = final_cap(made, planner.images, planner.is_deep)
    if keeps_size:
        made = replace(made, child_recipe=replace(made.final_recipe, shifts=False))
    else:
        # Children are smaller than the final network, so that a few seconds take them far enough.
        seconds = CHILD_SECONDS * (planner.seconds / DEFAULT_SECONDS) ** 0.7
        least = task.network(scaled(shaped(task, _default(planner, fine)), NARROWEST_CHILD))
        cap = min(seconds / (CHILD_SEEN * planner.effort**0.45), cap)
        cap = max(speed.seconds(least.cost), cap)
        made = replace(made, fewest_children=FEWEST_CHILDREN)
    if held := _held_by_limits(planner, made, fine):
        # Smaller children would favour designs that fill a limit cheaply.
        cap = max(cap, speed.seconds(held.cost))
    made = for_children(planner, made, max(cap, speed.least_step / made.child_recipe.batch))
    made, rematch = _with_short_first_scores(planner, made)
    made, earlier, is_adopted = warm_start.adopt_plan(planner, made, TrainedNotes)
    rematch = earlier.rematch_steps if earlier and is_adopted else rematch
    return made, TrainedNotes(
        fine=fine, deep=planner.is_deep, keeps_size=keeps_size, rematch_steps=rematch
    )


def for_children(planner: Planner, made: Plan, cap: float) -> Plan:
    """Plan children of `cap` seconds an image, whose winner uses all of its augmentation."""
    made = replace(made, child_cap=cap, final_recipe=replace(made.final_recipe, shifts=True))
    return planner.with_children(made, CHILD_SECONDS, cap)


def _with_short_first_scores(planner: Planner, made: Plan) -> tuple[Plan, int]:
    """Shorten first scores if that saves time, and return their full length as a rematch's."""
    steps = max(FEWEST_FIRST_STEPS, math.ceil(made.child_steps / REMATCH))
    saved = (made.child_steps - steps) * made.child_recipe.batch * made.child_cap
    is_worth_it = 2 * steps <= made.child_steps and saved > made.device.setup_seconds
    if planner.problem.settings.child_epochs or not is_worth_it:
        return made, 0
    seen = steps * min(made.child_recipe.batch, planner.images)
    images = min(made.child_validation, max(FIRST_VALIDATION, seen // 3))
    return replace(with_child_steps(made, steps), child_validation=images), made.child_steps


def openings(problem: Problem, fine: bool = False, deep: bool = False) -> dict[str, Design]:
    """Return the problem's openings by name, the default first."""
    is_tight = problem.settings.is_tight
    has_room = is_tight and (problem.settings.max_size or math.inf) >= DEEP_FILE
    return openings_for(problem.dataset.inputs, fine, is_tight, deep or has_room)


def _default(planner: Planner, fine: bool) -> Design:
    return next(iter(openings(planner.problem, fine, planner.is_deep).values()))


def _held_by_limits(planner: Planner, made: Plan, fine: bool) -> Network | None:
    """Return the default design at its final size, if the limits and not the time decide that."""
    limits, cap = planner.problem.limits(), final_cap(made, planner.images)
    network = sized(planner.task, _default(planner, fine), limits) if limits else None
    return network if network and made.device.speed.seconds(network.cost) <= cap else None
