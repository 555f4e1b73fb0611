"""The inputs that a run keeps to be looked at: its worst mistakes, and labels that look wrong."""

import time
from dataclasses import replace

import numpy as np

from nas_a3c.datasets import Dataset, Split
from nas_a3c.inference.card import ModelCard
from nas_a3c.inference.drawing import draw, playable
from nas_a3c.inference.explain import WINDOWS, heat_map
from nas_a3c.inference.model import Classifier
from nas_a3c.records import Mistake
from nas_a3c.targets import Predictions

MISTAKES, FEWEST_EXPLAINED, DOUBTS, PLAYED = 24, 3, 40, 12
SIDE = 224


def worst(
    dataset: Dataset,
    card: ModelCard,
    tested: Predictions,
    run: Classifier,
    latency_ms: float,
    seconds: float,
) -> list[Mistake]:
    """Find the worst mistakes on the test split, with heat maps while the `seconds` last."""
    found, answers, until = [], card.decide(tested.outputs), time.monotonic() + seconds
    blames = card.answering.blame(tested.outputs, answers, tested.labels)
    coarse = FEWEST_EXPLAINED * WINDOWS * latency_ms / 1000 > seconds
    for place, row in enumerate(_highest(blames, MISTAKES)):
        mistake = _mistake(dataset.test, row, tested.outputs[row], card)
        grid = dataset.test.images[row]
        if place < FEWEST_EXPLAINED or time.monotonic() < until:
            evidence = heat_map(run, card, grid, answers[row], coarse)
            mistake = replace(mistake, heat_map=draw(grid, card.inputs, _side(card), evidence))
        sound = playable(grid, card.inputs) if place < PLAYED else None
        found.append(replace(mistake, sound=sound))
    return found


def doubted(
    dataset: Dataset, card: ModelCard, held_out: Predictions | None, tested: Predictions
) -> list[Mistake]:
    """Find the labels in any split that are least likely to a model that has not seen them."""
    candidates = []
    for each in filter(None, (held_out, tested)):
        is_wrong = card.answering.blame(each.outputs, each.answers, each.labels) > 0
        for place in _highest(losses := each.losses * is_wrong, DOUBTS):
            row = int(each.rows[place])
            split = "test" if each is tested else "train" if row < 0 else "validation"
            candidates.append((losses[place], split, max(row, ~row), each.outputs[place]))
    candidates.sort(key=lambda each: -each[0])
    return [
        replace(_mistake(getattr(dataset, split), row, output, card), doubted_in=split)
        for _, split, row, output in candidates[:DOUBTS]
    ]


def _highest(values: np.ndarray, most: int) -> list[int]:
    return np.argsort(-values, kind="stable")[: min(most, np.count_nonzero(values))].tolist()


def _mistake(split: Split, row: int, output: np.ndarray, card: ModelCard) -> Mistake:
    answering, label, (answer,) = card.answering, split.labels[row], card.decide(output[None])
    true, said = next(iter(answering.confusion(label[None], answer[None])), (None, None))
    return Mistake(
        split.names[row],
        true,
        said,
        confidence=answering.confidence(output, answer),
        png=draw(split.images[row], card.inputs, _side(card)),
        truth=answering.words(label),
        answer=answering.words(answer),
    )


def _side(card: ModelCard) -> int:
    """Choose a thumbnail's side. A small picture gains nothing from being stored larger."""
    return min(SIDE, max(96, *card.input_shape)) if card.inputs.is_picture else SIDE
