"""Fitting a labelled data set's inputs and labels to a trained model, in order to score it."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from nas_a3c.datasets import batches
from nas_a3c.datasets.checks import LEFT_OUT
from nas_a3c.datasets.dataset import SPLITS
from nas_a3c.datasets.decode import scale
from nas_a3c.datasets.decode.pictures import ArrayPixels
from nas_a3c.datasets.decode.values import ArrayValues
from nas_a3c.datasets.listing import Listing, Pixels, some
from nas_a3c.datasets.settings import REGRESSION
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec


def pixels_for(listing: Listing, inputs: InputSpec, force: bool) -> Pixels:
    """Refuse inputs of another kind than the model's or, unless forced, on another scale."""
    pixels, splits = listing.pixels, np.setdiff1d(listing.splits, [LEFT_OUT]).tolist()
    if isinstance(pixels, ArrayPixels | ArrayValues):
        try:
            pixels = batches.pixels_of(pixels.stacks, inputs)
        except InputError as error:
            raise InputError(f"{listing.name} does not suit this model: {error}.") from error
    elif listing.inputs:
        if not inputs.is_sequence:
            raise InputError(f"This model takes {inputs.noun}s of {inputs.shape}, not recordings.")
        if not force:
            first = next(pixels.blocks(inputs.grid[:2], None))
            scale.check(first.images, inputs, f"recordings of {listing.name}")
    elif not inputs.is_picture:
        raise InputError(f"This model takes values of shape {inputs.shape}, not image files.")
    if not force:
        title = f"inputs of {listing.name}"
        titles = {n: f"{SPLITS[n]} {title}" if len(splits) > 1 else title for n in splits}
        batches.check_scale(pixels, listing.splits, inputs, titles)
    return pixels


def labels_for(listing: Listing, known: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Number the labels by a model's classes. Also return any others, which follow those."""
    if listing.task == REGRESSION and listing.targets:
        return listing.targets.values, []
    names = [
        _as_known(name, known)
        for name in (listing.targets.names if listing.targets else listing.classes)
    ]
    unknown = [name for name in names if name not in known]
    if columns := listing.unnamed_columns:
        are_numbered = all(map(str.isdecimal, known))
        if columns == len(known) and listing.targets:
            return listing.targets.values, []
        if columns == len(known) and are_numbered:
            return np.argsort(list(map(int, known)))[list(map(int, listing.classes))][
                listing.labels
            ], []
        # Otherwise column n is the class n, which cannot be if the model's numbers skip it.
        skips = are_numbered and any(int(name) < max(map(int, known)) for name in unknown)
        if columns < len(known) or skips:
            raise InputError(
                f"The labels have {columns} columns and the model has {len(known)} classes, so "
                "which is which cannot be told. Give a column for each class, or names or numbers."
            )
    if len(unknown) == len(names):
        raise InputError(
            f"The model knows none of the classes {some(unknown)}. It has {some(known)}."
        )
    if listing.targets:
        if unknown:
            raise InputError(f"The model lacks the labels {some(unknown)}. It has {some(known)}.")
        return listing.targets.values @ np.equal.outer(names, known).astype(np.uint8), []
    return np.array([[*known, *unknown].index(name) for name in names])[listing.labels], unknown


def _as_known(label: str, classes: Sequence[str]) -> str:
    """The model's spelling of a label: 1 for 1.0, 007 for 7, and true for TRUE."""

    def meaning(name: str) -> Decimal | str:
        is_number = re.fullmatch(r"[-+]?\d+(\.\d*)?([eE][-+]?\d{1,3})?", name)
        return Decimal(name) if is_number else name.casefold()

    alike = [] if label in classes else [n for n in classes if meaning(n) == meaning(label)]
    return alike[0] if len(alike) == 1 else label


def name_of(listing: Listing, place: int) -> str:
    """Name an input by its file, or by its split and row."""
    name, is_array = listing.names[place], isinstance(listing.pixels, ArrayPixels | ArrayValues)
    return f"{SPLITS[listing.splits[place]]}[{name}]" if is_array else name
