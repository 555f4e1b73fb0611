"""Inputs and labels for a trained model, read in the same way as its training data was."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nas_a3c.datasets.checks import LEFT_OUT
from nas_a3c.datasets.dataset import SPLITS
from nas_a3c.datasets.decode import depth, pictures, scale
from nas_a3c.datasets.decode.images import STRETCH, FilePixels, with_channels
from nas_a3c.datasets.decode.pictures import ArrayPixels
from nas_a3c.datasets.decode.stacks import Stack, arrays_in, chunks_of
from nas_a3c.datasets.decode.values import ArrayValues
from nas_a3c.datasets.find.npz import holds_inputs
from nas_a3c.datasets.listing import Listing, Pixels, some
from nas_a3c.datasets.settings import REGRESSION
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec, Range


class Batch(NamedTuple):
    """Inputs as a model takes them, with their places, and the places that could not be read."""

    inputs: np.ndarray
    places: np.ndarray
    unreadable: list[tuple[int, str]]


def batches(pixels: Pixels, inputs: InputSpec) -> Iterator[Batch]:
    if inputs.is_picture and inputs.resize != STRETCH:
        raise InputError(f"This version cannot resize by '{inputs.resize}'. Upgrade nas-a3c.")
    done = 0
    for block in pixels.blocks(inputs.grid[:2], inputs.pixel_range):
        sound = np.setdiff1d(np.arange(len(block.images)), [n for n, _ in block.unreadable])
        grids = block.images[sound]
        if inputs.is_picture:
            grids = with_channels(grids, inputs.grid[2])
        unreadable = [(done + n, reason) for n, reason in block.unreadable]
        yield Batch(inputs.from_grid(grids), done + sound, unreadable)
        done += len(block.images)


def check_scale(listing: Listing, inputs: InputSpec, noun: str, trusted: int | None = None) -> None:
    """Refuse any split but the `trusted` one whose files or arrays are on another scale."""
    pixels, present = listing.pixels, np.setdiff1d(listing.splits, [LEFT_OUT]).tolist()
    for place, split in enumerate(present):
        title = f"{SPLITS[split]} {noun}" if present[1:] else noun
        if split == trusted:
            continue
        if isinstance(pixels, FilePixels):
            pixels.check_scale(np.flatnonzero(listing.splits == split), inputs, title)
        elif isinstance(pixels, ArrayValues):
            scale.check(scale.sample_rows(pixels.stacks[place]), inputs, title)
        elif isinstance(pixels, ArrayPixels) and pixels.stacks[place].dtype != np.uint8:
            own = replace(inputs, pixel_range=pixels.ranges[place])
            scale.check(scale.sample_rows(pixels.stacks[place]), own, title)


def pixels_of(stacks: Sequence[Stack], inputs: InputSpec) -> Pixels:
    """Read arrays with a row for each input as the kind of input that the model takes."""
    if misfits := [stack for stack in stacks if not _fits(stack.shape, inputs)]:
        raise _misfit(misfits[:1], inputs)
    if inputs.is_picture:
        return ArrayPixels(tuple(stacks), tuple(_pixel_range(each, inputs) for each in stacks))
    return ArrayValues(tuple(stacks), inputs)


def stacks_in(path: Path, inputs: InputSpec) -> dict[str, Stack]:
    """The inputs in an `.npy` or `.npz` file, by what to add to its name: "" or "[x_test]"."""
    openers = arrays_in(DiskTree(path.parent), path.name)
    names = [name for name in openers if holds_inputs(name)] or list(openers)
    stored = {name: openers[name]() for name in names}
    fitting = {n: stack for n in names if (stack := _as_rows(stored[n], inputs)) is not None}
    if not fitting or (len(fitting) < len(names) and all(map(holds_inputs, names))):
        raise _misfit([stored[name] for name in names if name not in fitting], inputs)
    return {f"[{name}]" if len(fitting) > 1 else "": stack for name, stack in fitting.items()}


def stack_of(array: np.ndarray, inputs: InputSpec) -> Stack:
    """Take an array as one input or as many, and refuse it if it has neither shape."""
    if (stack := _as_rows(array, inputs)) is None:
        raise _misfit([array], inputs)
    return stack


def _misfit(stacks: Sequence[Stack], inputs: InputSpec) -> InputError:
    held = [f"{each.dtype} of shape {each.shape}" for each in stacks]
    wanted = ", ".join(map(str, ("N", *inputs.shape)))
    return InputError(f"it holds {some(held, 3) or 'nothing'}, and the model takes ({wanted})")


def _fits(shape: tuple[int, ...], inputs: InputSpec) -> bool:
    """Pictures of any size fit, since they are resized as photos are."""
    return pictures.has_picture_shape(shape) if inputs.is_picture else shape[1:] == inputs.shape


def _as_rows(stored: Stack, inputs: InputSpec) -> Stack | None:
    """Give a lone input a first axis. Return None for an array that does not suit the model."""
    if stored.dtype.kind not in "buif" or 0 in stored.shape:
        return None
    rows = stored if _fits(stored.shape, inputs) else None
    if not _fits((1, *stored.shape), inputs):
        return rows
    lone = np.concatenate(list(chunks_of(stored)))
    # Planes are a picture's colours if the model sees colour, and otherwise a grey picture each.
    has_alpha = len(lone) == 4 and np.median(lone[3]) == lone.max()
    is_colour = inputs.shape[-1] == 3 and (len(lone) == 3 or has_alpha)
    return lone[np.newaxis] if rows is None or is_colour else rows


def _pixel_range(stack: Stack, inputs: InputSpec) -> Range:
    if stack.dtype == np.uint8 or inputs.pixel_range:
        return inputs.pixel_range or (0, 255)
    samples = [depth.sample_of(np.nan_to_num(chunk)) for chunk in chunks_of(stack)]
    return pictures.usual_range_of(np.concatenate(samples)) or (0, 255)


def pixels_for(listing: Listing, inputs: InputSpec, force: bool) -> Pixels:
    """Refuse inputs of another kind than the model's or, unless forced, on another scale."""
    pixels = listing.pixels
    if isinstance(pixels, ArrayPixels | ArrayValues):
        try:
            pixels = pixels_of(pixels.stacks, inputs)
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
        check_scale(replace(listing, pixels=pixels), inputs, f"inputs of {listing.name}")
    return pixels


def labels_for(listing: Listing, known: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Number the labels by a model's classes. Also return any others, which follow those."""
    if listing.task == REGRESSION and listing.targets:
        return listing.targets.values, []
    given = listing.targets.names if listing.targets else listing.classes
    names = [_as_known(name, known) for name in given]
    unknown = [name for name in names if name not in known]
    if columns := listing.unnamed_columns:
        are_numbered = all(map(str.isdecimal, known))
        if columns == len(known) and listing.targets:
            return listing.targets.values, []
        if columns == len(known) and are_numbered:
            in_order = np.argsort(list(map(int, known)))
            return in_order[list(map(int, listing.classes))][listing.labels], []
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
