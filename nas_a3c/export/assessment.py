"""Scoring a model on labelled data."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from nas_a3c.datasets import Skipped, labelled, splits
from nas_a3c.datasets.listing import Listing, hash_each, some
from nas_a3c.errors import InputError
from nas_a3c.export.model import Model
from nas_a3c.scores import Scores
from nas_a3c.text import plural


@dataclass(frozen=True)
class Wrong:
    file: str
    label: str
    predicted: str
    probability: float
    """Of the predicted class."""


@dataclass(frozen=True)
class Result:
    """How a model did on some inputs."""

    scores: Scores
    wrong: list[Wrong]
    """The most confident first."""

    @property
    def confusions(self) -> list[tuple[tuple[str, str], int]]:
        """Mistakes by true and predicted class, commonest first."""
        return Counter((each.label, each.predicted) for each in self.wrong).most_common()

    def to_json(self) -> dict[str, Any]:
        return self.scores.to_json() | {
            "confusions": [
                {"label": label, "predicted": predicted, "count": count}
                for (label, predicted), count in self.confusions
            ],
            "wrong": list(map(vars, self.wrong)),
        }


@dataclass(frozen=True)
class Assessment:
    untrained: Result | None
    """The headline: of the inputs that the model was not trained on, if there are any."""
    whole: Result
    seen: int | None
    """Inputs that the model was trained on. None if that cannot be told."""
    unknown_classes: list[str]
    skipped: list[Skipped]
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        whole = self.whole.to_json()
        nothing = dict.fromkeys(whole) | {"count": 0, "classes": {}, "confusions": [], "wrong": []}
        return (self.untrained.to_json() if self.untrained else nothing) | {
            "seen_in_training": self.seen,
            "all_inputs": whole if self.seen else None,
            "unknown_classes": self.unknown_classes,
            "skipped": [{"file": each.name, "reason": each.reason} for each in self.skipped],
            "warnings": self.warnings,
        }


def assess(
    model: Model,
    listing: Listing,
    trained_on: np.ndarray | None,
    progress: Callable[[int, int], None],
    force: bool = False,
) -> Assessment:
    """`trained_on` holds the hashes of the model's training inputs, if they are known."""
    card, inputs = model.card, model.card.inputs
    classes = [_as_known(name, card.classes) for name in listing.classes]
    unknown = [name for name in classes if name not in card.classes]
    if len(unknown) == len(classes):
        raise InputError(
            f"The model knows none of the classes {some(unknown)}. It has {some(card.classes)}."
        )
    names = [*card.classes, *unknown]
    labels = np.array([names.index(name) for name in classes])[listing.labels]
    answers, chances = np.full(len(labels), -1), np.zeros(len(labels))
    hashes, skipped = np.zeros(len(labels), np.uint64), list(listing.skipped)
    for batch in labelled.batches(listing, inputs, force):
        skipped += batch.skipped
        if len(places := batch.places):
            probabilities = model.classify(batch.inputs)
            answers[places] = card.decide(probabilities)
            chances[places] = probabilities[np.arange(len(places)), answers[places]]
            hashes[places] = hash_each(inputs.to_grid(batch.inputs).astype(inputs.dtype))
            progress(int(places[-1]) + 1, len(labels))
    if not (read := answers >= 0).any():
        raise InputError(f"Nothing in {listing.name} could be read: {skipped[0].reason}.")

    groups = splits.join(hashes, listing.groups)  # Copies are right or wrong together, too.

    def result(among: np.ndarray) -> Result:
        wrong = [
            Wrong(
                labelled.name_of(listing, n), names[labels[n]], names[answers[n]], chances.item(n)
            )
            for n in np.flatnonzero(among & (answers != labels)).tolist()
        ]
        scores = Scores.of_answers(labels[among], answers[among], groups[among], names)
        return Result(scores, sorted(wrong, key=lambda each: -each.probability))

    new = read if trained_on is None else read & ~np.isin(hashes, trained_on)
    seen = None if trained_on is None else int(read.sum() - new.sum())
    whole, warnings = result(read), [*listing.warnings, *_warnings(seen, unknown, skipped)]
    untrained = whole if not seen else result(new) if new.any() else None
    return Assessment(untrained, whole, seen, unknown, skipped, warnings)


def _as_known(label: str, classes: Sequence[str]) -> str:
    """The model's spelling of a label: 1 for 1.0, 007 for 7, and true for TRUE."""

    def meaning(name: str) -> Decimal | str:
        is_number = re.fullmatch(r"[-+]?\d+(\.\d*)?([eE][-+]?\d{1,3})?", name)
        return Decimal(name) if is_number else name.casefold()

    alike = [] if label in classes else [n for n in classes if meaning(n) == meaning(label)]
    return alike[0] if len(alike) == 1 else label


def _warnings(seen: int | None, unknown: list[str], skipped: list[Skipped]) -> list[str]:
    found = []
    if seen is None:
        found.append(
            "The model's training data is not on this machine, so it was not looked for among "
            "these inputs. Name the run's folder in place of the model to have that checked."
        )
    if unknown:
        found.append(f"The model does not know {some(unknown)}. Those inputs count as wrong.")
    if skipped:
        files = [f"{each.name} ({each.reason})" for each in skipped]
        found.append(f"Skipped {plural(len(skipped), 'file')}: {some(files, 3)}.")
    return found
