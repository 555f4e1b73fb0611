"""Inputs for a trained model, decoded by the same `Pixels` as its training data was."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nas_a3c.datasets.checks import LEFT_OUT
from nas_a3c.datasets.decode import depth, pictures, scale
from nas_a3c.datasets.decode.images import STRETCH, FilePixels, with_channels
from nas_a3c.datasets.decode.pictures import ArrayPixels
from nas_a3c.datasets.decode.stacks import Stack, Stored, arrays_in, chunks_of
from nas_a3c.datasets.decode.values import ArrayValues
from nas_a3c.datasets.find.npz import holds_inputs
from nas_a3c.datasets.listing import Pixels, some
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


def check_scale(
    pixels: Pixels, splits: np.ndarray, inputs: InputSpec, titles: Mapping[int, str]
) -> None:
    """Refuse any split in `titles` whose files or arrays are on another scale than `inputs`."""
    for place, split in enumerate(np.setdiff1d(splits, [LEFT_OUT]).tolist()):
        if split not in titles:
            continue
        if isinstance(pixels, FilePixels):
            pixels.check_scale(np.flatnonzero(splits == split), inputs, titles[split])
        elif isinstance(pixels, ArrayValues):
            scale.check(scale.sample_rows(pixels.stacks[place]), inputs, titles[split])
        elif isinstance(pixels, ArrayPixels) and pixels.stacks[place].dtype != np.uint8:
            own = replace(inputs, pixel_range=pixels.ranges[place])
            scale.check(scale.sample_rows(pixels.stacks[place]), own, titles[split])


def pixels_of(stacks: Sequence[Stack], inputs: InputSpec) -> Pixels:
    """Read arrays with a row for each input as the kind of input that the model takes."""
    if misfits := [stack for stack in stacks if not _fits(stack.shape, inputs)]:
        raise _misfit(misfits[:1], inputs)
    if inputs.is_picture:
        return ArrayPixels(tuple(stacks), tuple(_pixel_range(each, inputs) for each in stacks))
    return ArrayValues(tuple(stacks), inputs)


def stacks_in(path: Path, inputs: InputSpec) -> dict[str, Stack]:
    """The inputs in an `.npy` or `.npz` file, by what to add to its name: "" or "[x_test]"."""
    places = arrays_in(DiskTree(path.parent), path.name)
    names = [name for name in places if holds_inputs(name)] or list(places)
    stored = {name: Stored.open(*places[name]) for name in names}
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
