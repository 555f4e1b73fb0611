"""Making a user's own model the parent of a problem, and saying what was found of it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from nas_a3c.datasets.in_memory import Arrays
from nas_a3c.datasets.listing import some
from nas_a3c.datasets.loading import preview
from nas_a3c.datasets.settings import MAX_SIDE, MIN_SIDE
from nas_a3c.display import Display
from nas_a3c.errors import InputError, NasError
from nas_a3c.evaluator import hardware
from nas_a3c.export.model_file import ModelFile
from nas_a3c.export.runtimes import first_line
from nas_a3c.files import pack
from nas_a3c.inference.card import ModelCard
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.graph import Graph
from nas_a3c.layers.solved import SOLVED
from nas_a3c.run.problem import Problem
from nas_a3c.settings import Settings
from nas_a3c.space.design import MODEL, PLAIN, Branch, Design
from nas_a3c.targets import Regression

if TYPE_CHECKING:
    from nas_a3c.evaluator.carving.adapting import Adapted

MOST_DRIFT = 0.02
"""A model in 16-bit floats differs from its copy by less than this share."""
SEEN_TEST = (
    "This run drew its test split from your data. If your model was trained on those inputs, it "
    "and its children score too well on them. For a fair score, give a test split of your own."
)
SEEN_VALIDATION = (
    "If your model was trained on the inputs that this run validates on, its validation score is "
    "too high, and so are those of the children that are most like it."
)


def is_of_branches(card: ModelCard) -> bool:
    return f"| {SOLVED}" in card.architecture


def prepare(file: ModelFile, settings: Settings, arrays: Arrays | None) -> tuple[Settings, bool]:
    """Have pictures decoded at the model's size. Also tell whether the data has a test split."""
    if file.card and is_of_branches(file.card):
        raise InputError(
            f"{file.path} is made of solved branches, which cannot be carved. For a smaller "
            "model, search that data with a limit and without --pretrained."
        )
    hardware.leave_gpu_memory()
    shape = tuple(file.model.inputs[0].shape[1:])
    from nas_a3c.evaluator.carving.scales import picture_size

    changes = {"task": file.card.task} if file.card and not settings.task else {}
    settings = settings.model_copy(update=changes)
    found = preview(settings.dataset if arrays is None else arrays, settings)
    size = picture_size(shape) if found.holds_pictures else None
    if size and min(size) >= MIN_SIDE and max(size) <= MAX_SIDE:
        text = "x".join(map(str, size))
        if settings.asked_size not in (None, size):
            raise InputError(f"The model takes pictures of {text}. Leave out --image-size.")
        settings = settings.model_copy(update={"image_size": settings.image_size or text})
    return settings, found.has_test_split


def adopt(problem: Problem, file: ModelFile, stem: Choice | None, display: Display) -> Problem:
    """Read the model as the problem's parent. The `stem` of a given design may name its scale."""
    from nas_a3c.evaluator.carving.weights import numbered

    if isinstance(problem.target, Regression):  # The model gives the number, and not its root.
        labels = problem.dataset.train.labels
        problem = replace(
            problem, target=Regression(float(labels.mean()), float(labels.std()) or 1)
        )
    problem = replace(problem, model=file)
    found, inputs = _adapted(problem, stem), problem.dataset.inputs
    display.say(
        f"The model does best with its {'pixels' if inputs.is_picture else 'values'} "
        f"{found.scale.words}. What is made of it takes raw inputs, and scales them itself."
    )
    warnings = []
    if found.whole:
        warnings.append(
            "These layers are not understood, so they stay whole, with the channels that they "
            f"touch: {some(found.whole, 12)}."
        )
    if found.drift > MOST_DRIFT:
        warnings.append(
            f"The copy's outputs differ from the model's by up to {found.drift:.0%}. It leaves out "
            "any averaging over mirror images, and any layer's randomness."
        )
    parent = Design((Branch(PLAIN, Choice.of(MODEL, scale=found.scale.name)),), PLAIN)
    graphs, weights = {parent.parent_name: found.graph}, pack(numbered(found.weights))
    return _warned(replace(problem, parents=graphs, model_weights=weights), warnings, [], display)


def with_caveats(problem: Problem, has_own_test: bool, display: Display) -> Problem:
    """Say which scores the model may flatter. Only a card of ours tells what it was trained on."""
    card = problem.model.card if problem.model else None
    is_same = bool(card and card.data and problem.dataset.fingerprint.startswith(card.data))
    warnings = [] if card and is_same and not card.saw_validation else [SEEN_VALIDATION]
    return _warned(problem, warnings, [] if is_same or has_own_test else [SEEN_TEST], display)


def design_of(problem: Problem) -> Design:
    """Return the design of the model at its full widths."""
    (name,) = problem.parents
    return Design.parse(name).carved()


def read_again(problem: Problem, design: Design) -> tuple[Graph, bytes]:
    from nas_a3c.evaluator.carving.weights import numbered

    weights = problem.model_weights or pack(numbered(_adapted(problem, design.branch.stem).weights))
    return problem.parents[design.parent_name], weights


def _adapted(problem: Problem, stem: Choice | None) -> "Adapted":
    from nas_a3c.autodiff import on_the_cpu
    from nas_a3c.evaluator.carving.adapting import adapt

    file, dataset = problem.model, problem.dataset
    assert file is not None
    scale, classes = (
        str(stem.get("scale", "")) if stem else "",
        file.card.classes if file.card else (),
    )
    if file.card and (rate := file.card.rate) and dataset.inputs.rate not in (None, rate):
        raise InputError(f"The model takes {rate:g} samples a second. Give --rate {rate:g}.")
    try:
        with on_the_cpu():
            return adapt(file.model, dataset, problem.target, scale or None, classes)
    except NasError:
        raise
    except Exception as error:  # A layer that stays whole is rebuilt and run by Keras.
        raise InputError(f"{file.path} cannot be read as a graph: {first_line(error)}") from error


def _warned(problem: Problem, warnings: list[str], caveats: list[str], display: Display) -> Problem:
    for each in (*caveats, *warnings):
        display.say(f"Warning: {each}")
    old = problem.dataset
    new = replace(old, warnings=(*old.warnings, *warnings), caveats=(*old.caveats, *caveats))
    return replace(problem, dataset=new)
