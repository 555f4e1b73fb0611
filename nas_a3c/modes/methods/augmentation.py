"""Choosing a winner's augmentation by measurement.

The winner's first score, which was trained without any, is scored on changed validation images.
A change that leaves it most of its skill keeps the label.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nas_a3c.evaluator.augmentation import (
    MEASURED,
    SHIFT_SHARE,
    SHIFTING_EPOCHS,
    Augmentation,
    asked_for,
)
from nas_a3c.evaluator.camera import Camera
from nas_a3c.evaluator.jobs import Probe
from nas_a3c.evaluator.spec import Amount, Training, rate_share
from nas_a3c.executors.calls import run_with_retry
from nas_a3c.layers.choices import Choice, Value
from nas_a3c.layers.cost import Shape
from nas_a3c.records import Evaluation
from nas_a3c.run.session import Session
from nas_a3c.space.design import CAMERA, Design
from nas_a3c.space.moves.branching import is_audible
from nas_a3c.space.network import Network
from nas_a3c.targets import Predictions, beats, lead

ZOOM, GAIN, CUTMIX, NOISE = 0.15, 0.2, 0.5, 0.25
PROBED_IMAGES, PROBED_VALUES = 2_000, 20_000_000
FEWEST_PROBED, PROBED_FLOPS = 200, 1.5e10
"""A carved network has its final size already, so it is probed on fewer images."""
PRACTICE_SECONDS, PRACTICE_STEPS = 3.0, (30, 600)
"""A network that has had no training of its own practises for so long, within these steps."""
MIRRORING_KEEPS, SHIFTING_KEEPS, NUDGING_KEEPS = 0.85, 0.92, 0.35
"""A change is safe if it leaves this share of the skill.

Shifting aligned inputs costs more than it gives in a training of middle length. In a long one, a
network has time to learn to bear any small change that keeps the label.
"""
CAMERA_HARM = 0.05
"""A camera's change is weakened until, at its strongest, it would cost this share of the skill."""
LIGHT_KEEPS = 0.6
"""Where a change of light or tint leaves less of the skill, it may be changing the label."""
CAMERA_COMPILING = 0.05
"""On a GPU the camera's changes cost a compilation, which may take this share of the time left."""
LUCK = 0.1
"""A noisy measurement is given the benefit of the doubt, up to this share of the skill."""
STRONG_EPOCHS, STRONG_WEIGHTS = 30, 4
"""Strong changes need this many epochs, and this many weights for each image, to be of use."""
LEAST_HARM, HARM_SHARE = 0.02, 0.25
"""A shift does harm if it raises the error by at least 2 points and at least 25%."""

Probing = Callable[[tuple[Augmentation, ...], Choice | None], Sequence[Predictions]]
"""A probe predicts for unchanged images, and then under each change.

The network first practises with the augmentation, if one is given.
"""


def augmented(
    session: Session, first: Evaluation, final: Network, is_deep: bool = False, spare: int = 0
) -> Design:
    """Give a design the augmentation that it has, that the user asks for, or that is measured.

    `first` has not learned from the last `spare` training images, so they can be measured on too.
    """
    asked, inputs = session.settings.augment, session.task.inputs
    augment = final.design.augment
    if asked in MEASURED and not augment.options:
        images = len(session.dataset.train)
        epochs = session.budget.final_steps(final) * session.plan.final_recipe.batch / images
        is_heard = inputs.is_sequence and is_audible(inputs.grid[0], inputs.rate)
        probe = partial(_probe, session, first, spare)
        capacity = final.cost.params / images
        augment = measured(probe, inputs.grid, epochs, capacity, is_heard, is_deep)
        can_compile = CAMERA_COMPILING * session.budget.left >= session.budget.compile_seconds()
        if asked == "auto" and session.dataset.photos and epochs >= SHIFTING_EPOCHS and can_compile:
            augment = augment.but(**camera_changes(probe, inputs.grid))
    return final.design.but(augment=asked_for(asked, inputs.grid, augment))


def measured(
    probe: Probing,
    grid: Shape,
    epochs: float,
    capacity: float,
    is_heard: bool = False,
    is_deep: bool = False,
) -> Choice:
    """Choose all changes that keep the label, and that a training of this length has a use for.

    `capacity` is the network's weights for each training image. If `is_deep`, shifts may double.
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
    if is_strong and is_deep:
        changes["far"] = Augmentation(shift=f"{2 * rows}x{2 * columns}")
    if is_strong and is_heard:
        changes["noise"] = Augmentation(noise=NOISE)

    nudging = NUDGING_KEEPS if is_long else SHIFTING_KEEPS
    plain, *results = probe(tuple(changes.values()), None)
    changed = dict(zip(changes, results, strict=True))
    safe = {
        name
        for name, predictions in changed.items()
        if skill_kept(plain, predictions)
        >= (MIRRORING_KEEPS if name in (*mirrors, "far") else nudging)
    }
    rows, columns = rows * ("rows" in safe), columns * ("columns" in safe)
    is_doubtful = grid[1] > 1 and any(_harms(plain, changed[e]) for e in safe & {"rows", "columns"})
    if is_doubtful and _changes_labels(probe, f"{rows}x{columns}"):
        safe, rows, columns, is_strong = safe & mirrors, 0, 0, False
    if "far" in safe:
        rows, columns = 2 * rows, 2 * columns
    options: dict[str, Value] = dict.fromkeys(safe & mirrors, True)
    options["shift"] = rows if rows == columns else f"{rows}x{columns}"
    options |= {"zoom": ZOOM * ("zoom" in safe), "gain": GAIN * ("gain" in safe)}
    options["noise"] = NOISE * ("noise" in safe)
    options["erase"] = CUTMIX * is_strong * plain.target.is_shared_out
    return Choice.of("augment", **{name: value for name, value in options.items() if value})


def camera_changes(probe: Probing, grid: Shape) -> dict[str, float]:
    """Choose how far to vary each of a camera's properties, so that clean photos lose nothing."""
    full = {name: most for name, most in CAMERA.items() if name != "tint" or grid[2] == 3}
    changes = (Augmentation(camera=Camera(**{name: most})) for name, most in full.items())
    plain, *results = probe(tuple(changes), None)
    chosen = {}
    for (name, most), changed in zip(full.items(), results, strict=True):
        if (kept := skill_kept(plain, changed)) >= LIGHT_KEEPS or name not in ("light", "tint"):
            # The harm of a change grows with the square of its strength.
            chosen[name] = round(most * math.sqrt(CAMERA_HARM / max(CAMERA_HARM, 1 - kept)), 3)
    return chosen


def _changes_labels(probe: Probing, shift: str) -> bool:
    """A network soon learns to bear shifts of a centred object, but never those of a board."""
    return _harms(*probe((Augmentation(shift=shift),), Choice.of("augment", shift=shift)))


def _harms(plain: Predictions, changed: Predictions) -> bool:
    return beats(plain, changed, least=max(LEAST_HARM, HARM_SHARE * (1 - plain.score)))


def skill_kept(plain: Predictions, changed: Predictions) -> float:
    """Return the share of the lead over the baseline that is left, or 0 if a class is lost."""
    is_spoiled = plain.target.loses_a_part(plain.answers, changed.answers, plain.labels)
    # A network that has learned nothing is indifferent to anything.
    if is_spoiled or not beats(plain, plain.baseline):
        return 0.0
    skill, (loss, noise) = lead(plain, plain.baseline).value, lead(plain, changed)
    return 1 - loss / skill + min(LUCK, noise / 2 / skill)


def _probe(
    session: Session,
    first: Evaluation,
    spare: int,
    changes: tuple[Augmentation, ...],
    practice: Choice | None,
) -> Sequence[Predictions]:
    weights = session.memo.required_weights(first)
    images = min(PROBED_IMAGES, PROBED_VALUES // session.dataset.validation.images[0].size)
    if (network := session.network(first)).design.carving:
        images = min(images, max(FEWEST_PROBED, int(PROBED_FLOPS / network.flops)))
    job = Probe(network, weights, changes, images, session.settings.seed, spare=spare)
    if practice:
        changing = session.task.network(network.design.but(augment=practice))
        step = session.plan.device.speed.step(network.cost, session.plan.child_recipe.batch)
        steps = first.steps or int(np.clip(PRACTICE_SECONDS / step, *PRACTICE_STEPS))
        recipe = replace(session.plan.child_recipe, shifts=True).lasting(steps, rate_share(network))
        job = replace(job, practice=session.spec(changing, Training(recipe, Amount(steps))))
    return run_with_retry(session.executor, job)
