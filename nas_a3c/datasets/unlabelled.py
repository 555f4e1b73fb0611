"""Inputs that a trained model is to label, checked and prepared as its training data was."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from nas_a3c.datasets.decode import depth, pictures, scale
from nas_a3c.datasets.decode.images import Photo, UnreadableImage, quiet_pillow
from nas_a3c.datasets.decode.stacks import (
    InMemory,
    Stack,
    Stored,
    arrays_in,
    chunks_of,
    finite_rows,
)
from nas_a3c.datasets.find.npz import holds_inputs
from nas_a3c.datasets.listing import block_length, some
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec, Range


def stacks_in(path: Path, inputs: InputSpec) -> dict[str, Stack]:
    """The inputs in an `.npy` or `.npz` file, by what to add to its name: "" or "[x_test]"."""
    places = arrays_in(DiskTree(path.parent), path.name)
    names = [name for name in places if holds_inputs(name)] or list(places)
    stored = {name: Stored.open(*places[name]) for name in names}
    fitting = {name: stack for name in names if (stack := _as_batch(stored[name], inputs))}
    if not fitting or (len(fitting) < len(names) and all(map(holds_inputs, names))):
        raise _misfit([stored[name] for name in names if name not in fitting], inputs)
    return {f"[{name}]" if len(fitting) > 1 else "": stack for name, stack in fitting.items()}


def batch_of(stack: Stack, inputs: InputSpec, labelled: bool = False) -> Stack:
    """Refuses an array of any shape but the model's. If `labelled`, each row is an input."""
    if labelled and _fits(stack.shape, inputs):
        return stack
    if not labelled and (batch := _as_batch(stack, inputs)):
        return batch
    raise _misfit([stack], inputs)


def prepared(stack: Stack, inputs: InputSpec) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of what the model takes, each with a mask of the rows that were finite."""
    pixel_range = _pixel_range(stack, inputs) if inputs.is_picture else None
    for chunk in chunks_of(stack, block_length(4 * math.prod(inputs.shape))):
        finite = finite_rows(chunk)
        if pixel_range is None:
            yield chunk[finite].astype(np.float32), finite
        else:
            whole = depth.eight_bit(pictures.channels_last(np.nan_to_num(chunk)), pixel_range)
            yield pictures.fitted(whole, inputs.shape)[finite], finite


def sample_of(stack: Stack) -> list[np.ndarray]:
    """The rows that its scale is told by."""
    picked, rows = set(scale.picks(stack.shape[0])), (r for c in chunks_of(stack) for r in c)
    return [row.copy() for number, row in enumerate(rows) if number in picked]


def check_photos(photos: Sequence[Photo], inputs: InputSpec, title: str) -> None:
    """As `scale.check`. Only files of more than 8 bits have a scale of their own."""
    floats, integers = list[np.ndarray](), list[np.ndarray]()
    for number in scale.picks(len(photos)):
        with suppress(UnreadableImage), quiet_pillow():  # Decoding reports it.
            if (values := photos[number].deep_values()) is not None:
                (floats if values.dtype.kind == "f" else integers).append(depth.sample_of(values))
    scale.check(floats, inputs, title)
    by_type = inputs.pixel_range in (None, (0, 1))
    scale.check(integers, replace(inputs, pixel_range=(0, 65535)) if by_type else inputs, title)


def _misfit(stacks: Sequence[Stack], inputs: InputSpec) -> InputError:
    held = [f"{each.dtype} of shape {each.shape}" for each in stacks]
    wanted = ", ".join(map(str, ("N", *inputs.shape)))
    return InputError(f"it holds {some(held, 3) or 'nothing'}, and the model takes ({wanted})")


def _fits(shape: tuple[int, ...], inputs: InputSpec) -> bool:
    """Pictures of any size are fitted, as photos are."""
    return pictures.has_picture_shape(shape) if inputs.is_picture else shape[1:] == inputs.shape


def _as_batch(stored: Stack, inputs: InputSpec) -> Stack | None:
    """A lone input is a batch of one."""
    if stored.dtype.kind not in "buif" or 0 in stored.shape:
        return None
    batch = stored if _fits(stored.shape, inputs) else None
    if not _fits((1, *stored.shape), inputs):
        return batch
    lone = np.concatenate(list(chunks_of(stored)))
    # Planes are a picture's colours if the model sees colour, and otherwise a grey picture each.
    has_alpha = len(lone) == 4 and np.median(lone[3]) == lone.max()
    is_colour = inputs.shape[-1] == 3 and (len(lone) == 3 or has_alpha)
    return batch if batch and not is_colour else InMemory(lone[np.newaxis])


def _pixel_range(stack: Stack, inputs: InputSpec) -> Range:
    if stack.dtype == np.uint8 or inputs.pixel_range:
        return inputs.pixel_range or (0, 255)
    samples = [depth.sample_of(np.nan_to_num(chunk)) for chunk in chunks_of(stack)]
    return pictures.usual_range_of(np.concatenate(samples)) or (0, 255)
