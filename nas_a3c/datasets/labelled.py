"""Every labelled input of a source, whatever its split, prepared for a model that exists."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from nas_a3c.datasets import checks, unlabelled
from nas_a3c.datasets.dataset import SPLITS, Skipped
from nas_a3c.datasets.decode import scale
from nas_a3c.datasets.decode.images import Photo, to_grey
from nas_a3c.datasets.decode.photos import FilePixels
from nas_a3c.datasets.decode.pictures import ArrayPixels
from nas_a3c.datasets.decode.stacks import Stack
from nas_a3c.datasets.decode.values import ArrayValues
from nas_a3c.datasets.listing import Listing, some
from nas_a3c.datasets.settings import REGRESSION
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec


@dataclass(frozen=True)
class Batch:
    inputs: np.ndarray
    """As the model takes them."""
    places: np.ndarray
    """Theirs in the listing."""
    skipped: Sequence[Skipped] = ()


def batches(listing: Listing, inputs: InputSpec, force: bool) -> Iterator[Batch]:
    """Unless forced, refuses at once a split that is on another scale than the model's."""
    pixels, splits = listing.pixels, np.setdiff1d(listing.splits, [checks.LEFT_OUT])
    titles = [f"{f'{SPLITS[n]} ' * (len(splits) > 1)}inputs of {listing.name}" for n in splits]
    if isinstance(pixels, ArrayPixels | ArrayValues):
        try:
            stacks = [unlabelled.batch_of(each, inputs, labelled=True) for each in pixels.stacks]
        except InputError as error:
            raise InputError(f"{listing.name} does not suit this model: {error}.") from error
        for stack, title in () if force else zip(stacks, titles, strict=False):
            scale.check(unlabelled.sample_of(stack), inputs, title)
        return _rows(stacks, inputs)
    if listing.inputs:
        if not inputs.is_sequence:
            raise InputError(f"This model takes {inputs.noun}s of {inputs.shape}, not recordings.")
        return _recordings(listing, inputs, force)
    if not inputs.is_picture:
        raise InputError(f"This model takes values of shape {inputs.shape}, not image files.")
    if isinstance(pixels, FilePixels) and not force:
        for split, title in zip(splits, titles, strict=True):
            names = (listing.names[n] for n in np.flatnonzero(listing.splits == split).tolist())
            unlabelled.check_photos([Photo(pixels.tree, name) for name in names], inputs, title)
    return _photos(listing, inputs)


def labels_for(listing: Listing, known: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """As a model with these classes has them. Further classes follow those, and are returned."""
    if listing.task == REGRESSION and listing.targets:
        return listing.targets.values, []
    names = [
        _as_known(name, known)
        for name in (listing.targets.names if listing.targets else listing.classes)
    ]
    unknown = [name for name in names if name not in known]
    if listing.targets and names == [str(n) for n in range(len(known))]:  # Columns without names.
        return listing.targets.values, []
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
    """A file's name, or a row's split and number."""
    name, is_array = listing.names[place], isinstance(listing.pixels, ArrayPixels | ArrayValues)
    return f"{SPLITS[listing.splits[place]]}[{name}]" if is_array else name


def _photos(listing: Listing, inputs: InputSpec) -> Iterator[Batch]:
    done, (height, width, channels) = 0, inputs.shape
    for block in listing.pixels.blocks((height, width), inputs.pixel_range):
        sound = np.setdiff1d(np.arange(len(block.images)), [n for n, _ in block.unreadable])
        images = block.images[sound]
        skipped = [Skipped(listing.names[done + n], reason) for n, reason in block.unreadable]
        yield Batch(to_grey(images) if channels == 1 else images, done + sound, skipped)
        done += len(block.images)


def _recordings(listing: Listing, inputs: InputSpec, force: bool) -> Iterator[Batch]:
    done = 0
    for block in listing.pixels.blocks(inputs.grid[:2], None):
        sound = np.setdiff1d(np.arange(len(block.images)), [n for n, _ in block.unreadable])
        skipped = [Skipped(listing.names[done + n], reason) for n, reason in block.unreadable]
        if not (done or force):
            scale.check(block.images, inputs, f"recordings of {listing.name}")
        yield Batch(inputs.from_grid(block.images[sound]), done + sound, skipped)
        done += len(block.images)


def _rows(stacks: Sequence[Stack], inputs: InputSpec) -> Iterator[Batch]:
    done = 0
    for stack in stacks:
        for block, _ in unlabelled.prepared(stack, inputs):
            yield Batch(block, done + np.arange(len(block)))
            done += len(block)
