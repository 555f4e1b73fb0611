"""The same model, rearranged so that 8-bit integers lose less of it and need less room."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from nas_a3c.frameworks import keras

layers = keras.layers

MOST_WASTE = 4
"""How many times coarser than its own a channel's steps may be, under one scale for all."""
ORDINARY = 1e-3, 1e5
"""The spans of values that need no scaling. The converter widens a range under 1e-6."""


def needs_standardising(values: np.ndarray) -> bool:
    """Tell whether the values are extreme, or one int8 scale, which includes 0, ruins a channel."""
    spans = np.ptp(values, axis=(0, 1, 2))
    whole = max(0, values.max()) - min(0, values.min())
    is_ordinary = ORDINARY[0] < whole < ORDINARY[1]
    return not is_ordinary or bool(whole > MOST_WASTE * spans[spans > 0].min(initial=np.inf))


def for_integers(
    model: keras.Model, unscaled: bool = False, tail: Sequence[str] = ()
) -> keras.Model:
    """Return a model of the same weights whose pooling follows its batch norm.

    The converter can then fold the norm into the convolution. With `unscaled`, the input's scaling
    is left to the caller. The `tail` names the layers that scale the output.
    """
    scalings = (e for e in model.layers if isinstance(e, layers.Rescaling) and e.name not in tail)
    scaling = next(scalings, None)
    reader = None if unscaled else _reader_behind(scaling, model.layers)
    skipped = [scaling] if unscaled or reader else []
    pools = _late_pools(model.layers)

    def call(layer: keras.Layer, *arguments: Any, **options: Any) -> Any:
        if layer in skipped or layer in pools.values():
            return arguments[0]
        if layer is reader:
            return _with_scaling(reader, scaling, arguments[0])
        output = layer(*arguments, **options)
        return pools[layer](output) if layer in pools else output

    return keras.models.clone_model(model, clone_function=lambda same: same, call_function=call)


def without(tail: Sequence[keras.Layer], model: keras.Model) -> keras.Model:
    def call(layer: keras.Layer, *arguments: Any, **options: Any) -> Any:
        return keras.tree.flatten(arguments)[0] if layer in tail else layer(*arguments, **options)

    return keras.models.clone_model(model, clone_function=lambda same: same, call_function=call)


def _late_pools(chain: Sequence[Any]) -> dict[Any, Any]:
    """Find each pooling that can wait, by the layer that it is then to follow.

    A norm with no scale of its own keeps values in order, so it may swap with a maximum. So may a
    ReLU, and no other activation.
    """
    return {
        after if type(after) is layers.ReLU and _is_only_reader(after, norm, chain) else norm: pool
        for pool, norm, after in zip(chain, chain[1:], chain[2:], strict=False)
        if [type(pool), type(norm)] == [layers.MaxPooling2D, layers.BatchNormalization]
        and not norm.scale
        and _is_only_reader(norm, pool, chain)
    }


def _reader_behind(scaling: Any, chain: Sequence[Any]) -> Any:
    """Find a convolution that can do the scaling itself: it pads nothing, and all scale alike."""
    if scaling is None or np.ptp(scaling.scale) or np.ptp(scaling.offset):
        return None
    after = chain[chain.index(scaling) :]
    for before, layer in pairwise(after):
        if not _is_only_reader(layer, before, chain):
            break
        if not isinstance(layer, layers.Permute | layers.Reshape):
            fits = type(layer) is layers.Conv2D and layer.padding == "valid" and layer.use_bias
            return layer if fits else None
    return None


def _is_only_reader(layer: Any, source: Any, chain: Sequence[Any]) -> bool:
    def reads(each: Any) -> bool:
        return any(tensor is source.output for tensor in keras.tree.flatten(each.input))

    return [each for each in chain[1:] if reads(each)] == [layer]


def _with_scaling(reader: Any, scaling: Any, raw: Any) -> Any:
    (kernel, bias), twin = reader.get_weights(), type(reader).from_config(reader.get_config())
    factor, offset = np.mean(scaling.scale), np.mean(scaling.offset)
    output = twin(raw)
    twin.set_weights([kernel * factor, bias + offset * kernel.sum(axis=(0, 1, 2))])
    return output
