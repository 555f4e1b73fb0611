"""A winner that is trained from scratch: whether that is worth it, and with which augmentation.

Augmentation is chosen by measurement. The winner's first score, which was trained without any, is
scored on changed validation images. A change that leaves it most of its skill keeps the label.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from nas_a3c.errors import NasError
from nas_a3c.evaluator.augmentation import SHIFT_SHARE, SHIFTING_EPOCHS, Augmentation, asked_for
from nas_a3c.evaluator.jobs import Probe
from nas_a3c.evaluator.spec import Amount
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.layers.choices import Choice, Value
from nas_a3c.layers.cost import Shape
from nas_a3c.layers.mirrors import Mirrors
from nas_a3c.records import Evaluation
from nas_a3c.run.final import FAIR_CHANCE
from nas_a3c.run.session import Session
from nas_a3c.run.training import Training
from nas_a3c.space.design import Design
from nas_a3c.space.moves.branching import is_audible
from nas_a3c.space.network import Network
from nas_a3c.targets import Predictions, beats, lead

ZOOM, GAIN, CUTMIX, NOISE = 0.15, 0.2, 0.5, 0.25

PROBED_IMAGES, PROBED_VALUES = 2_000, 20_000_000
"""The most that each change is tried on."""

MIRRORING_KEEPS = 0.85
SHIFTING_KEEPS = 0.92
"""Shifting inputs that are aligned costs more than it gives, in a training of middle length."""
NUDGING_KEEPS = 0.35
"""In a long one, a network has time to learn to bear any small change that keeps the label."""

LUCK = 0.1
"""The most by which a noisy measurement is given the benefit of the doubt."""

STRONG_EPOCHS = 30
STRONG_WEIGHTS = 4
"""For each training image. A smaller network hardly overfits, so strong changes only hinder it."""

LEAST_HARM, HARM_SHARE = 0.02, 0.25
"""A shift does harm if it adds this much to the error, and this share of it."""

Probing = Callable[[tuple[Augmentation, ...], Choice | None], Sequence[Predictions]]
"""The predictions for unchanged images, and then under each change.

The network first practises with the augmentation, if one is given.
"""


def settle(
    session: Session, training: Training, first: Evaluation, resize: Callable[[Network], Network]
) -> Evaluation:
    """Store the round's winner: the design of this first score, or else the earlier model."""
    training.budget.give_the_rest()
    if (published := training.store.published()) and not _is_worth_it(training, first, published):
        training.journal.update_round(winner=published.key)
        return published
    final = resize(training.task.named(first.architecture))
    design = augmented(session, training, first, final)
    if not (final.design.augment.options or session.brief.limits or design.is_pretrained):
        design = averaging(design)
    training.journal.update_round(winner=first.key, design=str(design))
    return first


def averaging(design: Design) -> Design:
    """Over the mirror images that it learns from, if there are any."""
    averages = design.augment.but(average=True)
    return design.but(augment=averages) if Mirrors.of(averages).axes else design


def augmented(session: Session, training: Training, first: Evaluation, final: Network) -> Design:
    """With the augmentation that it has, that the user asks for, or that its first score bears."""
    asked = session.settings.augment
    augment = final.design.augment if asked == "auto" else asked_for(asked, final.task.inputs.grid)
    if not augment.options:
        images = len(session.dataset.train)
        seen = training.budget.final_steps(final) * training.journal.plan.final_recipe.batch
        probe = partial(_probe, session, training, first)
        inputs, capacity = final.task.inputs, final.cost.params / images
        is_heard = inputs.is_sequence and is_audible(inputs.grid[0], inputs.rate)
        augment = measured(probe, inputs.grid, seen / images, capacity, is_heard)
    return final.design.but(augment=augment)


def measured(
    probe: Probing, grid: Shape, epochs: float, capacity: float, is_heard: bool = False
) -> Choice:
    """All that keeps the label, and that a training of so many epochs has a use for.

    `capacity` is the network's weights for each training image.
    """
    is_long = epochs >= STRONG_EPOCHS
    is_strong = is_long and capacity >= STRONG_WEIGHTS
    rows, columns = (round(side * SHIFT_SHARE) for side in grid[:2])
    changes = {"upend": Augmentation(flip_vertical=True)}
    if grid[1] > 1:
        changes["flip"] = Augmentation(flip=True)
    if grid[0] == grid[1]:
        changes["turn"] = Augmentation(turn=True)
    mirrors = set(changes)
    if epochs >= SHIFTING_EPOCHS:
        shifts = {"rows": f"{rows}x0", "columns": f"0x{columns}"}
        changes |= {axis: Augmentation(shift=by) for axis, by in shifts.items() if by != "0x0"}
    if is_strong:
        changes |= {"zoom": Augmentation(zoom=ZOOM), "gain": Augmentation(gain=GAIN)}
    if is_strong and is_heard:
        changes["noise"] = Augmentation(noise=NOISE)

    nudging = NUDGING_KEEPS if is_long else SHIFTING_KEEPS
    plain, *results = probe(tuple(changes.values()), None)
    changed = dict(zip(changes, results, strict=True))
    safe = {
        name
        for name, predictions in changed.items()
        if keeps(MIRRORING_KEEPS if name in mirrors else nudging, plain, predictions)
    }
    rows, columns = rows * ("rows" in safe), columns * ("columns" in safe)
    is_doubtful = grid[1] > 1 and any(_harms(plain, changed[e]) for e in safe & {"rows", "columns"})
    if is_doubtful and _changes_labels(probe, f"{rows}x{columns}"):
        safe, rows, columns, is_strong = safe & mirrors, 0, 0, False
    options: dict[str, Value] = dict.fromkeys(safe & mirrors, True)
    options["shift"] = rows if rows == columns else f"{rows}x{columns}"
    options |= {"zoom": ZOOM * ("zoom" in safe), "gain": GAIN * ("gain" in safe)}
    options["noise"] = NOISE * ("noise" in safe)
    options["erase"] = CUTMIX * is_strong * plain.target.is_shared_out
    return Choice.of("augment", **{name: value for name, value in options.items() if value})


def _changes_labels(probe: Probing, shift: str) -> bool:
    """A network soon learns to bear shifts of a centred object, but never those of a board."""
    return _harms(*probe((Augmentation(shift=shift),), Choice.of("augment", shift=shift)))


def _harms(plain: Predictions, changed: Predictions) -> bool:
    return beats(plain, changed, least=max(LEAST_HARM, HARM_SHARE * (1 - plain.score)))


def keeps(share: float, plain: Predictions, changed: Predictions) -> bool:
    """Whether about this share of the lead over the baseline is left, and no part is lost."""
    if not beats(plain, plain.baseline):
        return False  # A network that has learned nothing is indifferent to anything.
    skill, (loss, noise) = lead(plain, plain.baseline).value, lead(plain, changed)
    is_spoiled = plain.target.loses_a_part(plain.answers, changed.answers, plain.labels)
    return 1 - loss / skill + min(LUCK, noise / 2 / skill) >= share and not is_spoiled


def _probe(
    session: Session,
    training: Training,
    first: Evaluation,
    changes: tuple[Augmentation, ...],
    practice: Choice | None,
) -> Sequence[Predictions]:
    if (weights := training.memo.weights(first)) is None:
        raise NasError("The winner's weights were lost, and could not be made again.")
    images = min(PROBED_IMAGES, PROBED_VALUES // session.dataset.validation.images[0].size)
    network, specs = training.task.named(first.architecture), training.specs
    job = Probe(network, weights, changes, images, specs.seed)
    if practice:
        changing = training.task.network(network.design.but(augment=practice))
        recipe = replace(specs.plan.child_recipe, shifts=True).lasting(first.steps)
        job = replace(job, practice=specs.custom(changing, recipe, Amount(first.steps)))
    return run_with_retry(training.executor, job)


def _is_worth_it(training: Training, first: Evaluation, published: Evaluation) -> bool:
    """Or should the time go to training the earlier model further?"""
    if not (published.purpose == "final" and training.cache.get(published.key)):
        return True
    had = training.work_behind(published)
    gets = training.work_ahead(training.task.named(published.architecture))
    trial = training.store.trial(training.store.trial_id(published.architecture) or 0)
    if first.architecture in (trial.parent, trial.architecture):
        return FAIR_CHANCE * gets > had  # Only its size would change.
    return gets >= FAIR_CHANCE * had or training.memo.beats(first, published)
