"""Files of recordings as a data set: which inputs they give, and then those inputs' values."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from nas_a3c.datasets import checks
from nas_a3c.datasets.dataset import SPLITS, Skipped
from nas_a3c.datasets.decode.values import Values
from nas_a3c.datasets.find.layout import Entry, Options
from nas_a3c.datasets.listing import (
    TEST,
    TRAIN,
    Block,
    Listing,
    Size,
    Timeline,
    block_length,
    encode_groups,
    encode_labels,
)
from nas_a3c.datasets.settings import REGRESSION
from nas_a3c.datasets.signals import shaping
from nas_a3c.datasets.signals.recording import Recording, Unreadable, cut, starts
from nas_a3c.datasets.spelling import missing_labels, whole_numbers
from nas_a3c.datasets.trees import Tree
from nas_a3c.errors import InputError
from nas_a3c.inputs import InputSpec, Range
from nas_a3c.text import plural

Read = Callable[[str], Iterable[Recording]]


class _Input(NamedTuple):
    name: str
    label: str
    split: int
    group: str | None
    file: int
    start: int


@dataclass(frozen=True)
class Signals(Values):
    """The `Pixels` of a listing of recordings."""

    tree: Tree
    read: Read
    values: InputSpec
    files: Sequence[tuple[str, np.ndarray]]
    """Each with a mask of its inputs that are listed."""

    def stamp(self) -> str:
        return f"{self.tree.stamp([name for name, _ in self.files])} {self.values}"

    def blocks(self, size: Size, pixel_range: Range | None) -> Iterator[Block]:
        grids = self._grids()
        while some := list(islice(grids, block_length(4 * math.prod(self.values.grid)))):
            lost = [(n, each) for n, each in enumerate(some) if isinstance(each, str)]
            blank = np.zeros(self.values.grid, np.float32)
            found = np.stack([blank if isinstance(each, str) else each for each in some])
            yield Block(found, unreadable=tuple(lost))

    def _grids(self) -> Iterator[np.ndarray | str]:
        """Or why there is none."""
        for name, listed in self.files:
            wanted, reason = iter(listed), "it changed while it was read"
            try:
                for recording in self.read(name):
                    for _, grid in cut(recording, self.values):
                        yield from [grid] * bool(next(wanted, False))
            except Unreadable as error:
                reason = str(error)
            yield from (reason for is_listed in wanted if is_listed)


def list_recordings(
    title: str, tree: Tree, entries: Sequence[Entry], read: Read, kind: InputSpec, options: Options
) -> Listing:
    """A recording's own labels and groups come before its entry's. `kind` has no shape yet."""
    found, skipped = list[tuple[Entry, list[Recording]]](), list[Skipped]()
    for entry in entries:
        try:  # Only what is known of each is kept, so that memory does not grow with the data.
            found.append((entry, [_outline(each) for each in read(entry.name)]))
        except Unreadable as error:
            skipped.append(Skipped(entry.name, str(error)))
            if len(entries) <= len(SPLITS):
                raise InputError(f"Cannot use {tree.path / entry.name}: {error}.") from error
            checks.require_few_skipped(skipped, len(entries), "recording")
    training = [each for entry, own in found if entry.split != TEST for each in own]
    if not training:
        raise InputError(f"{title} has no recordings to learn from.")
    inputs = options.model or shaping.shape_for(training, kind, options)
    checks.require_bearable(inputs.shape, is_picture=False, force=options.force)
    # What is read to learn from is cut alike. Only `predict` takes a long clip as windows.
    cutting = inputs if inputs.stride else replace(inputs, longest_clip=2**62)
    distinct = {e for _, own in found for r in own if r.labels is not None for e in r.labels[1]}
    at_end = options.task == REGRESSION or any(re.search(r"\d[.,]\d*[1-9]", e) for e in distinct)
    listed, files = list[_Input](), []
    for number, (entry, own) in enumerate(found):
        _require_width(entry.name, own, inputs)
        its = [
            each for recording in own for each in _inputs(entry, number, recording, cutting, at_end)
        ]
        files.append((entry.name, np.array([bool(each.label) for each in its], bool)))
        listed += its
    listing = _listing(title, Signals(tree, read, cutting, files), listed, skipped)
    notes = shaping.account([each for _, own in found for each in own], cutting, len(found))
    if unlabelled := sum(not each.label for each in listed):
        notes.append(f"Left out: {plural(unlabelled, 'input')} without a label")
    return replace(listing, notes=tuple(notes), inputs=inputs)


def _outline(recording: Recording) -> Recording:
    labels = recording.labels
    if labels is not None:  # As the places at which they change.
        changes = np.r_[0, np.flatnonzero(labels[1:] != labels[:-1]) + 1]
        labels = np.array([changes, labels[changes]], object)
    return replace(recording, blocks=list, labels=labels)


def _require_width(name: str, recordings: Sequence[Recording], inputs: InputSpec) -> None:
    if not inputs.is_sound and (odd := {e.width for e in recordings} - {inputs.grid[2]}):
        raise InputError(f"{name} has {plural(min(odd), 'channel')}, and not {inputs.grid[2]}.")


def _inputs(
    entry: Entry, file: int, recording: Recording, inputs: InputSpec, at_end: bool
) -> Iterator[_Input]:
    """An amount that each row gives is taken `at_end` of a window, as a model would be asked it."""
    ratio, name = recording.ratio(inputs.rate), entry.name
    name += "" if recording.row is None else f"[{recording.row}]"
    for start in starts(recording, inputs):
        label, place = recording.label or entry.label, round(recording.start * ratio) + start
        if recording.labels is not None:
            stop = (start + inputs.grid[0]) / ratio
            label = _label_of(recording.labels, max(0, stop - 1) if at_end else start / ratio, stop)
        where = f"@{place / inputs.rate:.10g}s" if inputs.rate else f"@{place}"
        yield _Input(
            name + where * bool(inputs.stride or not recording.is_whole),
            "" if missing_labels({label}) else label,
            entry.split,
            recording.group or entry.group,
            file,
            place,
        )


def _label_of(changes: np.ndarray, start: float, stop: float) -> str:
    """The label that most of a window's steps have."""
    places, labels = changes
    first, last = places.searchsorted(start, "right") - 1, places.searchsorted(stop)
    spans = np.diff([start, *places[first + 1 : last], stop])
    totals = Counter[str]()
    for label, span in zip(labels[first:last], spans, strict=True):
        totals[label] += span
    return totals.most_common(1)[0][0]


def _listing(title: str, signals: Signals, found: list[_Input], skipped: list[Skipped]) -> Listing:
    if not (found := [each for each in found if each.label]):
        raise InputError(
            f"{title} gives no labelled window of {signals.values.grid[0]:,} steps. "
            "Name the labels with --label-column, or choose a shorter --window."
        )
    names, labels, splits, groups, files, places = zip(*found, strict=True)
    whole, timeline = whole_numbers(set(labels)), None
    if signals.values.stride:
        pieces = [(file, name.rpartition("@")[0]) for file, name in zip(files, names, strict=True)]
        # One file may hold several subjects, or series, which do not belong together.
        numbers = {key: n for n, key in enumerate(dict.fromkeys(zip(pieces, groups, strict=True)))}
        recordings = np.array([numbers[key] for key in zip(pieces, groups, strict=True)])
        timeline = Timeline(recordings, np.array(places), signals.values.grid[0])
    has_groups = len({key for key, split in zip(groups, splits, strict=True) if split == TRAIN}) > 1
    return Listing(
        title,
        signals,
        names,
        *encode_labels([whole.get(label, label) for label in labels]),
        np.array(splits, np.int8),
        encode_groups(groups) if has_groups else None,
        skipped=tuple(skipped),
        timeline=timeline,
    )
