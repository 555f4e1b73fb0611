"""Reading a user's model as a parent: a graph from the data set's inputs to the target's logits.

A file does not tell what scale the model expects, or the order of its classes. Both are measured.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nas_a3c.datasets import Dataset, Split
from nas_a3c.errors import InputError
from nas_a3c.evaluator.carving import reading, running
from nas_a3c.evaluator.carving.groups import Draft
from nas_a3c.evaluator.carving.scales import Layout, Scale, usual_scales
from nas_a3c.evaluator.carving.weights import NodeWeights
from nas_a3c.frameworks import keras, layer_defaults
from nas_a3c.layers import cost, nodes
from nas_a3c.layers.graph import Graph
from nas_a3c.targets import Classes, Predictions, Regression, Target, beats
from nas_a3c.text import metric_name

FIRST_TRIED, MOST_TRIED, TRYING_FLOPS = 24, 768, 5e10
"""Scales are tried on ever more examples, up to as many as so many FLOPs hold."""
FEWEST_DECIDING = 96
"""However costly the model, it gets this many examples to show that it is better than chance."""
COMPARED = 4
_TO_PROBABILITIES = ("softmax", "log_softmax", "Softmax", "LogSoftmax")


class Ending(NamedTuple):
    """A linear map from what a model gives before any softmax or sigmoid, to a target's logits."""

    kernel: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True)
class Adapted:
    graph: Graph
    weights: NodeWeights
    scale: Scale
    whole: list[str]
    """The names of the layers that are not understood."""
    drift: float
    """The largest difference between the model's outputs and its copy's, as a share of those."""


def adapt(
    model: keras.Model,
    dataset: Dataset,
    target: Target,
    scale: str | None = None,
    classes: Sequence[str] = (),
) -> Adapted:
    """`scale` is the name of the model's scale, and `classes` those of its outputs, if known."""
    inputs, layout = dataset.inputs, Layout.between(dataset.inputs, model.inputs[0].shape[1:])
    scales = [e for e in usual_scales(dataset, layout.channels) if scale in (None, e.name)]
    if not scales:
        raise InputError(f"The scale {scale} is not one for this data.")
    drafts = _drafts(model, layout.shape, [])
    width = math.prod(drafts[-1].shape)
    if len(drafts[-1].shape) > 1 or not any(each.weights for each in drafts):
        raise InputError(f"The model gives {drafts[-1].shape} for an input, which is no answer.")
    endings = _endings(width, target, dataset.classes, classes)

    sample = layout.of(scales[0].of(dataset.train.images[:COMPARED]))
    own = np.asarray(model(sample, training=False), np.float32)
    drift = np.abs(running.outputs(*reading.graph_of(drafts), sample) - own).max()
    bare = reading.graph_of(_before_probabilities(drafts, target))
    chosen, ending = _measured(*bare, layout, scales, endings, dataset.train, target)

    with layer_defaults("float32"):
        front = [*chosen.layers(inputs), *layout.layers()]
    drafts = _before_probabilities(_drafts(model, inputs.grid, front), target)
    ours = {layer.name for layer in front}
    whole = [each.label for each in drafts[1:] if each.kind == "whole" and each.label not in ours]
    graph, weights = reading.graph_of(_ended(drafts, ending))
    drift /= max(np.abs(own).max(), 1e-30)
    return Adapted(graph, weights, chosen, list(dict.fromkeys(whole)), float(drift))


def _drafts(model: keras.Model, shape: cost.Shape, front: list[keras.Layer]) -> list[Draft]:
    x = given = keras.Input(shape)
    with layer_defaults("float32"):
        for layer in (*front, model):
            x = layer(x)
        return reading.drafts_of(keras.Model(given, x))


def _before_probabilities(drafts: list[Draft], target: Target) -> list[Draft]:
    if isinstance(target, Regression):
        return drafts
    last = drafts[-1]
    kind = getattr(getattr(last.source, "activation", type(last.source)), "__name__", "")
    if last.kind == "whole" and not last.weights and kind in _TO_PROBABILITIES:
        return drafts[:-1]
    last = last.inputs[0] if last.kind == "reshape" and not last.activation else last
    if last.activation == "sigmoid":
        last.activation = ""
    return drafts


def _endings(
    width: int, target: Target, names: Sequence[str], known: Sequence[str]
) -> list[Ending]:
    """List what the outputs may mean. Keras numbers folders in the order of their names as text."""
    if isinstance(target, Regression) and width == 1:
        in_units = Ending(np.eye(1) / target.deviation, np.array([-target.mean / target.deviation]))
        return [in_units, Ending(np.eye(1), np.zeros(1))]
    if isinstance(target, Classes) and (width, target.width) == (1, 2):
        kernel = np.array([[-0.5, 0.5]])
    elif width == target.width:
        kernel = np.eye(width)
    else:
        raise InputError(
            f"The model has {width} outputs, and the data needs {target.width}. "
            "Give the data that it was trained on, with all of its classes."
        )
    orders = [known] if sorted(known) == sorted(names) else [names, sorted(names)]
    places = dict.fromkeys(tuple(map(order.index, names)) for order in orders)
    return [Ending(kernel[:, list(each)], np.zeros(target.width)) for each in places]


def _measured(
    graph: Graph,
    weights: NodeWeights,
    layout: Layout,
    scales: list[Scale],
    endings: list[Ending],
    train: Split,
    target: Target,
) -> tuple[Scale, Ending]:
    """Choose by the loss on training examples. A choice that is clearly worse gets no more."""
    affordable = TRYING_FLOPS / max(1, cost.total(nodes.costs(graph)).flops)
    most = min(len(train), int(np.clip(affordable, FEWEST_DECIDING, MOST_TRIED)))
    found = [np.zeros((0, len(endings[0].kernel)))] * len(scales)
    field, count = list(np.ndindex(len(scales), len(endings))), min(most, FIRST_TRIED)
    while True:
        for n in {scale for scale, _ in field}:
            more = layout.of(scales[n].of(train.images[len(found[n]) : count]))
            found[n] = np.concatenate([found[n], running.outputs(graph, weights, more)])
        tried = {}
        for scale, ending in field:
            logits = np.nan_to_num(found[scale]) @ endings[ending].kernel + endings[ending].bias
            tried[scale, ending] = Predictions.of(
                target, target.outputs(logits), train.labels, None
            )
        skilled = [key for key, each in tried.items() if beats(each, each.baseline)]
        scale, ending = min(skilled or tried, key=lambda key: _wary_loss(tried[key]))
        if skilled:
            field = [key for key in field if not _outdoes(tried[scale, ending], tried[key])]
        if count == most or (skilled and len(field) == 1 and count >= FEWEST_DECIDING):
            break
        count = min(most, 2 * count)
    if not skilled:
        raise InputError(_no_better_than_chance(list(tried.values()), scales))
    return scales[scale], endings[ending]


def _wary_loss(found: Predictions) -> float:
    """Add the loss of one more input, which has another's label.

    Inputs that are far too large leave a network of ReLUs its answers and only make it surer. On
    examples that it gets right, the plain loss would reward that.
    """
    mislabelled = replace(found, labels=np.roll(found.labels, 1, axis=0))
    return found.loss + mislabelled.loss / len(found.labels)


def _outdoes(best: Predictions, other: Predictions) -> bool:
    return best.score > other.score and (beats(best, other) or beats(best, other, by_loss=True))


def _no_better_than_chance(tried: list[Predictions], scales: list[Scale]) -> str:
    best = max(tried, key=lambda each: each.score)
    return (
        f"The model is no better than chance on this data: its {metric_name(best.target.metric)} "
        f"is at most {best.score:.2f}, and a constant answer's {best.baseline.score:.2f}. Its "
        f"inputs were tried {'; '.join(each.words for each in scales)}. Check that it was trained "
        "on this task, that its outputs are in the order of the classes that `nas-a3c inspect` "
        "lists, and that any other preprocessing is a layer inside it."
    )


def _ended(drafts: list[Draft], ending: Ending) -> list[Draft]:
    """Fold the ending into the last layer or, where that is not linear, add it as a dense one."""
    kernel, bias = (each.astype(np.float32) for each in ending)
    if np.array_equal(kernel, np.eye(len(bias))) and not bias.any():
        return drafts
    if (last := drafts[-1]).kind == "conv" and not last.activation:
        last.weights, last.shape = (
            [last.weights[0] @ kernel, last.weights[1] @ kernel + bias],
            bias.shape,
        )
        return drafts
    return [*drafts, Draft("logits", "conv", (last,), bias.shape, weights=[kernel, bias])]
