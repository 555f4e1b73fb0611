"""Scoring a model on labelled data."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nas_a3c.datasets import Skipped
from nas_a3c.datasets.batches import batches, labels_for, name_of, pixels_for
from nas_a3c.datasets.checks import LEFT_OUT
from nas_a3c.datasets.decode.images import FilePixels
from nas_a3c.datasets.decode.pictures import ArrayPixels
from nas_a3c.datasets.listing import Listing, hash_each, some
from nas_a3c.datasets.split import splits
from nas_a3c.errors import InputError
from nas_a3c.inference.model import Model
from nas_a3c.inference.robustness import answers_under_changes, compared
from nas_a3c.records import Robustness
from nas_a3c.targets import Scorecard
from nas_a3c.text import plural

_COUNTED = "count", "confusions", "wrong"


@dataclass(frozen=True)
class Wrong:
    file: str
    label: str
    predicted: str
    probability: float | None
    """The probability of the predicted class."""


@dataclass(frozen=True)
class Result:
    """How a model did on some inputs."""

    scores: Scorecard
    wrong: list[Wrong]
    """The mistakes, the worst first."""

    @property
    def confusions(self) -> list[tuple[tuple[str, str], int]]:
        """Mistakes by true and predicted class, commonest first."""
        of_classes = (each for each in self.wrong if each.probability is not None)
        return Counter((each.label, each.predicted) for each in of_classes).most_common()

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
    """The result on the inputs that the model was not trained on, if there are any."""
    whole: Result
    seen: int | None
    """How many inputs the model was trained on. None if that cannot be told."""
    unknown_classes: list[str]
    skipped: list[Skipped]
    warnings: list[str]
    robustness: Robustness | None = None

    def to_json(self) -> dict[str, Any]:
        whole = self.whole.to_json()
        empty = {k: type(v)() for k, v in whole.items() if isinstance(v, dict) or k in _COUNTED}
        nothing = dict.fromkeys(whole) | empty
        found = (self.untrained.to_json() if self.untrained else nothing) | {
            "seen_in_training": self.seen,
            "all_inputs": whole if self.seen else None,
            "unknown_classes": self.unknown_classes,
            "skipped": [{"file": each.name, "reason": each.reason} for each in self.skipped],
            "warnings": self.warnings,
        }
        if changes := self.robustness:
            found |= {"robustness": dict(changes.scores), "robustness_figure": changes.figure}
        return found


def assess(
    model: Model,
    listing: Listing,
    trained_on: np.ndarray | None,
    progress: Callable[[int, int], None],
    force: bool = False,
    robustness: bool = False,
) -> Assessment:
    """Score a model. `trained_on` holds the hashes of its training inputs, if they are known."""
    card, inputs = model.card, model.card.inputs
    labels, unknown = labels_for(listing, card.classes)
    answering = replace(card, classes=(*card.classes, *unknown)).answering
    outputs, read = np.zeros((len(labels), len(card.classes))), np.zeros(len(labels), bool)
    hashes, skipped = np.zeros(len(labels), np.uint64), list(listing.skipped)
    for batch in batches(pixels := pixels_for(listing, inputs, force), inputs):
        skipped += [Skipped(listing.names[n], reason) for n, reason in batch.unreadable]
        if len(places := batch.places):
            outputs[places], read[places] = model.classify(batch.inputs), True
            hashes[places] = hash_each(inputs.to_grid(batch.inputs).astype(inputs.dtype))
            progress(int(places[-1]) + 1, len(labels))
    if not (read := read & (listing.splits != LEFT_OUT)).any():
        raise InputError(f"Nothing in {listing.name} could be read: {skipped[0].reason}.")
    groups = splits.join(hashes, listing.groups)  # Copies are right or wrong together, too.
    if listing.timeline:
        groups = splits.join(groups, 1 + listing.timeline.recordings)
    answers = card.decide(outputs)
    blames = answering.blame(outputs, answers, labels)

    def result(among: np.ndarray) -> Result:
        rows = np.flatnonzero(among & (blames > 0))
        wrong = [
            Wrong(
                name_of(listing, n),
                answering.words(labels[n]),
                answering.words(answers[n]),
                answering.confidence(outputs[n], answers[n]),
            )
            for n in rows[np.argsort(-blames[rows], kind="stable")].tolist()
        ]
        return Result(answering.scorecard(labels[among], answers[among], groups[among]), wrong)

    new = read if trained_on is None else read & ~np.isin(hashes, trained_on)
    seen = None if trained_on is None else int(read.sum() - new.sum())
    whole, warnings = result(read), [*listing.warnings, *_warnings(seen, unknown, skipped)]
    untrained = whole if not seen else result(new) if new.any() else None
    changes = None
    if robustness and isinstance(pixels, FilePixels | ArrayPixels):
        rows, changed = answers_under_changes(model, pixels, new if untrained else read, progress)
        changes = compared(answering, labels[rows], groups[rows], answers[rows], changed)
    return Assessment(untrained, whole, seen, unknown, skipped, warnings, changes)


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
