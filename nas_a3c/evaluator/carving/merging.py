"""Folding norms and activations into their neighbours, so that a graph has few nodes."""

from collections import Counter

import numpy as np

from nas_a3c.evaluator.carving.groups import Draft
from nas_a3c.evaluator.carving.weights import norm_weights, scaled
from nas_a3c.frameworks import keras
from nas_a3c.layers.graph import INPUT

NEGLIGIBLE_SHIFT = 1e-5


def merged(drafts: list[Draft]) -> list[Draft]:
    return _with_scaling_in_the_first_layer(_folded_backwards(drafts))


def _folded_backwards(drafts: list[Draft]) -> list[Draft]:
    """Fold each norm and activation into the node that it alone reads, even across a maximum."""
    readers = Counter(source for draft in drafts for source in draft.inputs)
    replaced: dict[Draft, Draft] = {}

    def is_open(draft: Draft) -> bool:
        return readers[draft] == 1 and not draft.activation and draft.name != INPUT

    for draft in drafts[1:]:
        draft.inputs = tuple(replaced.get(each, each) for each in draft.inputs)
        is_activation = draft.kind == "add" and len(draft.inputs) == 1
        if not (is_activation or draft.kind == "norm"):
            continue
        source = target = draft.inputs[0]
        keeps_order = draft.activation == "relu" if is_activation else min(draft.weights[0]) > 0
        is_across = (keeps_order and _is_maximum(source)) or _only_moves_places(source)
        if is_across and is_open(source) and is_open(source.inputs[0]):
            target = source.inputs[0]
        if is_activation and is_open(target):
            target.activation = draft.activation
        elif not is_activation and is_open(target) and target.kind in ("conv", "depthwise", "norm"):
            (kernel, bias, *others), (gain, offset, *_) = target.weights, draft.weights
            target.weights = [scaled(kernel, gain), bias * gain + offset, *others]
        else:
            continue
        replaced[draft], readers[source] = source, readers[draft]
    return [each for each in drafts if each not in replaced]


def _is_maximum(draft: Draft) -> bool:
    is_pooling = isinstance(draft.source, keras.layers.MaxPooling1D | keras.layers.MaxPooling2D)
    return is_pooling and draft.kind == "channelwise"


def _only_moves_places(draft: Draft) -> bool:
    return draft.kind == "reshape" and draft.shape[-1] == draft.inputs[0].shape[-1]


def _with_scaling_in_the_first_layer(drafts: list[Draft]) -> list[Draft]:
    """Let the first layer scale the input itself. If it pads with zeros, a shift must stay."""
    count = next((n for n, each in enumerate(drafts) if each.kind == "conv"), 0)
    if not count or [each.kind for each in drafts[1:count]] not in (["norm"], ["norm", "reshape"]):
        return drafts
    given, norm, following, layer = *drafts[:3], drafts[count]
    gain, offset, *_ = norm.weights
    read = [source for each in drafts for source in each.inputs]
    is_chain = all(drafts[n].inputs == (drafts[n - 1],) for n in range(1, count + 1))
    if not (is_chain and gain.all()) or any(
        e.activation or read.count(e) > 1 for e in drafts[1:count]
    ):
        return drafts
    kernel, bias = layer.weights
    gains, offsets = (np.resize(each, kernel.shape[-2])[:, None] for each in (gain, offset))
    layer.weights = [kernel * gains, bias]
    if layer.window.padding == "same" and np.abs(offset / gain).max() > NEGLIGIBLE_SHIFT:
        norm.weights = norm_weights(np.ones_like(gain), offset / gain)
        return drafts
    layer.weights[1] = bias + (kernel * offsets).reshape(-1, len(bias)).sum(axis=0)
    following.inputs = (given,)
    return [given, *drafts[2:]]
