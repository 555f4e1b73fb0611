"""A data set that is handed over in Python, as arrays, lists or pandas objects."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nas_a3c.datasets.arrays import Part, group_ids, list_parts
from nas_a3c.datasets.decode.values import ArrayValues
from nas_a3c.datasets.find.layout import Options
from nas_a3c.datasets.listing import TEST, TRAIN, VALIDATION, Listing, encode_groups, some
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec

Pair = tuple[Any, Any]

_KEYWORDS = {TRAIN: "dataset", VALIDATION: "validation", TEST: "test"}


@dataclass(frozen=True, eq=False)
class Arrays:
    pairs: Mapping[int, Pair]
    """The inputs and labels of each split that was given, starting with the training split."""
    groups: Any = None
    """An id for each input of the first pair."""


def gather(dataset: Any, keywords: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Combine a pair with any `validation`, `test` and `group` arrays among a call's keywords.

    Returns the `Arrays`, or `dataset` itself if it is no pair, and the keywords that are settings.
    """
    settings = {name: value for name, value in keywords.items() if value is not None}
    pairs = {n: settings.pop(_KEYWORDS[n]) for n in (VALIDATION, TEST) if _KEYWORDS[n] in settings}
    groups = None if isinstance(settings.get("group", ""), str | int) else settings["group"]
    if groups is not None:
        settings["group"] = "group"  # The run can then also go on with an .npz of x, y and group.
    if not isinstance(dataset, str | os.PathLike | Arrays | None):
        return Arrays({TRAIN: dataset, **pairs}, groups), settings
    if pairs or groups is not None:
        name = _KEYWORDS[min(pairs)] if pairs else "group"
        raise InputError(f"Arrays in {name}= need the data set as arrays too. Give it as (x, y).")
    return dataset, settings


def read(arrays: Arrays, settings: Options) -> Listing:
    parts = {split: _part(split, pair, arrays) for split, pair in arrays.pairs.items()}
    names = list(map(str, getattr(arrays.pairs[TRAIN][1], "columns", ())))
    listing = list_parts("arrays", parts, settings, names)
    x, pixels = arrays.pairs[TRAIN][0], listing.pixels
    if settings.model:
        require_columns_of(settings.model, x)
    elif isinstance(pixels, ArrayValues):
        titled = replace(pixels.values, step_titles=_titles(x))
        listing = replace(listing, pixels=replace(pixels, values=titled))
    if arrays.groups is None:
        if settings.group_by:
            raise InputError("Arrays are grouped by an id for each input. Give those as group=ids.")
        return listing
    _require_same_order(x, arrays.groups, "group ids")
    ids, count = as_array(arrays.groups), parts[TRAIN].count
    if ids.size != count:
        raise InputError(f"There are {count:,} inputs but {ids.size:,} group ids. Give one each.")
    held_out = [None] * (len(listing.labels) - count)
    return replace(listing, groups=encode_groups([*group_ids(ids), *held_out]))


def as_array(given: Any) -> np.ndarray:
    """Convert to NumPy. Missing values become NaN, and a column of arrays is stacked."""
    try:
        if (array := np.asarray(given)).dtype != object:
            return array
        import pandas as pd

        return np.array(np.where(pd.isna(array), np.nan, array).tolist())
    except ValueError as error:
        raise InputError(
            "The inputs, or the labels, differ in shape. "
            "Bring the inputs to one size, or save them as files and pass the folder."
        ) from error


def require_columns_of(model: InputSpec, x: Any) -> None:
    """Refuse a data frame whose columns are titled otherwise than those the model learned from."""
    if model.step_titles and (own := _titles(x)) and own != model.step_titles:
        raise InputError(
            f"The columns are {some(own)}, and the model learned from {some(model.step_titles)}. "
            "Give the same ones in the same order, or .to_numpy() to have them go by position."
        )


def _titles(x: Any) -> tuple[str, ...]:
    """A data frame's titles as a model's card holds them. Pandas' own numbering counts as none."""
    titles = list(map(str, getattr(x, "columns", ())))
    if titles == list(map(str, range(len(titles)))):
        return ()
    from nas_a3c.datasets.signals.series import abridged, step_columns

    return abridged(titles) if len(titles) > 4 and step_columns(titles) == [titles] else (*titles,)


def _part(split: int, pair: Pair, arrays: Arrays) -> Part:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        others = "a name, a path or " if split == TRAIN else ""
        raise InputError(f"{_KEYWORDS[split]}= must be {others}a pair (inputs, labels).")
    prefix = "" if split == TRAIN else f"{_KEYWORDS[split]} "
    _require_same_order(*pair, f"{prefix}labels")
    x, y = (
        _with_columns_of(first, own, f"{prefix}{noun}")
        for first, own, noun in zip(arrays.pairs[TRAIN], pair, ("inputs", "labels"), strict=True)
    )
    inputs = as_array(x)
    if inputs.dtype.kind not in "buif" and hasattr(x, "columns"):
        text = some(list(map(str, x.select_dtypes(exclude=["number", "bool"]).columns)))
        raise InputError(f"These columns of the {prefix}inputs are not numbers: {text}. Drop them.")
    return Part(inputs, as_array(y), f"{prefix}inputs")


def _with_columns_of(first: Any, frame: Any, title: str) -> Any:
    """Put a held-out data frame's columns in the order of the training split's."""
    wanted, own = (list(getattr(each, "columns", ())) for each in (first, frame))
    if not (wanted and own) or wanted == own:
        return frame
    if odd := sorted(map(str, set(wanted) ^ set(own))):
        raise InputError(f"The {title} and the training ones differ in the columns {some(odd)}.")
    return frame[wanted]


def _require_same_order(inputs: Any, beside: Any, title: str) -> None:
    """Rows are paired by position, so refuse pandas objects whose indexes pair them otherwise."""
    if not (hasattr(inputs, "iloc") and hasattr(beside, "iloc")):
        return
    if not inputs.index.equals(beside.index) and set(inputs.index) == set(beside.index):
        raise InputError(
            f"The {title} have the index of their inputs in another order. To pair them by index, "
            "give them as .loc[x.index]; to pair them by position, as .to_numpy()."
        )
