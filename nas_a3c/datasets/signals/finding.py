"""From the files that a tree or a table lists to a listing of their recordings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from nas_a3c.datasets.dataset import SPLITS
from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.find.layout import Entry, Options, stem
from nas_a3c.datasets.find.patterns import groups_in_names
from nas_a3c.datasets.formats import SOUNDS, has_suffix
from nas_a3c.datasets.listing import TEST, TRAIN, Listing, some
from nas_a3c.datasets.signals import logs, series
from nas_a3c.datasets.signals.cells import Cells, read_cells
from nas_a3c.datasets.signals.clocks import time_columns
from nas_a3c.datasets.signals.logs import Roles
from nas_a3c.datasets.signals.recording import Recording, Unreadable, cut
from nas_a3c.datasets.signals.sounds import read_sound
from nas_a3c.datasets.signals.sources import list_recordings
from nas_a3c.datasets.trees import Tree, inputs_in
from nas_a3c.errors import InputError
from nas_a3c.inputs import LOG, SERIES, SOUND, VALUES, InputSpec
from nas_a3c.text import plural

_SURVEYED = 24
"""Logs, from which the meaning of the columns is told."""

_KIND = InputSpec((), VALUES, "none")


def list_files(title: str, tree: Tree, entries: Sequence[Entry], options: Options) -> Listing:
    """Sounds or logs, as the tree holds."""
    if tree.medium == SOUNDS:
        kind = replace(_KIND, source=SOUND)
        return list_recordings(title, tree, entries, partial(read_sound, tree), kind, options)
    roles = _roles(tree, [each.name for each in entries if each.split != TEST], options)
    if all(each.label for each in entries):
        roles = replace(roles, label=None)
    if options.ignores_groups:
        roles = replace(roles, group=None)
    read = partial(read_log, tree, roles=roles, options=options)
    kind = replace(_KIND, source=LOG, channel_names=roles.channels, time_column=roles.time)
    listing = list_recordings(title, tree, entries, read, kind, options)
    notes = [f"Channels: {', '.join(roles.channels)}"]
    if unused := [f"{title} ({why})" for title, why in roles.unused.items()]:
        notes.append(f"Not inputs: {', '.join(unused)}")
    return replace(listing, notes=(*listing.notes, *notes))


def list_measurements(tree: Tree, options: Options, given: Sequence[str]) -> Listing | None:
    """Tables of series, and logs with a label in each row. Their folders are no classes.

    `given` are the files that the user named, if that was not the tree.
    """
    packed = [name for name in given or tree.names if has_suffix(name, (".ts",))]
    entries = _with_splits(packed or list(given or inputs_in(tree)))
    title = given[0] if given else tree.path.resolve().name
    cells = None if packed else _first_cells(tree, entries, options)
    if packed or (cells and len(entries) <= len(SPLITS) and series.holds_series(cells, options)):
        read = partial(series.read_series, tree, options=options)
        found = list_recordings(title, tree, entries, read, replace(_KIND, source=SERIES), options)
        roles = ", ".join(f"{each.name} ({SPLITS[each.split]})" for each in entries)
        notes = f"One series in each row of: {roles}", *found.notes
        titles = series.label_columns(cells, options) if cells and cells.has_titles else []
        task = series.stated_task(tree, entries[0].name)
        return replace(
            found,
            notes=notes,
            task=task,
            label_name=next(iter(titles), None),
        )
    if not cells or (given and not options.window and not _is_log(cells)):
        return None
    if not (labels := logs.label_column(cells, options.label_column)):
        if given or options.label_column:
            raise InputError(
                f"{entries[0].name} has the columns {some(cells.titles, 12)}. "
                "Name the one that labels its rows with --label-column."
            )
        return None
    if options.group_by and not cells.find(options.group_by):
        keys = groups_in_names([each.name for each in entries], options.group_by)
        entries = [each._replace(group=key) for each, key in zip(entries, keys, strict=True)]
    found = list_files(title, tree, entries, options)
    return replace(found, notes=(f"Labels: each row's '{labels}'", *found.notes), label_name=labels)


def _is_log(cells: Cells) -> bool:
    """As opposed to a table of files' ids, which has a new id in each row."""
    first = cells.titles[0]
    has_ids = cells.frame[first].is_unique and (logs.is_id(first) or not cells.is_numeric(first))
    return len(cells.titles) > 2 and (first in time_columns(cells) or not has_ids)


def _with_splits(names: Sequence[str]) -> list[Entry]:
    """By the words in their folders' names, or else in their own. Training comes first."""
    for parts in ([name.rpartition("/")[0] for name in names], list(map(stem, names))):
        splits = vocabulary.mentioned_splits(sorted(set(parts)))
        if TRAIN in splits.values() and len(set(splits.values())) > 1:
            found = (Entry(n, "", splits.get(e, TRAIN)) for n, e in zip(names, parts, strict=True))
            return sorted(found, key=lambda each: each.split)
    return [Entry(name, "") for name in names]


def _first_cells(tree: Tree, entries: Sequence[Entry], options: Options) -> Cells | None:
    for entry in entries[:3]:
        with suppress(Unreadable):
            return _cells(tree, entry.name, options)
    return None


def read_log(tree: Tree, name: str, roles: Roles, options: Options) -> Iterator[Recording]:
    cells = _cells(tree, name, options)
    if roles.label and not cells.find(roles.label):
        raise Unreadable(f"it lacks the column '{roles.label}'")
    return logs.recordings_in(cells, roles)


def windows_in(
    tree: Tree, name: str, inputs: InputSpec
) -> Iterator[tuple[int | None, tuple[float, float] | None, np.ndarray]]:
    """Any file's inputs for a model, each with its row, and its start and end if it is a part."""
    (window, _, width), count = inputs.grid, 0
    for recording in _recordings_for(inputs, tree, name):
        if recording.width != width and not inputs.is_sound:
            raise Unreadable(f"it has {plural(recording.width, 'channel')}, and not {width}")
        ratio, length = recording.ratio(inputs.rate), recording.length(inputs.rate)
        rate = recording.rate * ratio if recording.rate else inputs.rate
        for start, grid in cut(recording, inputs, to_the_end=True):
            first, count = round(recording.start * ratio) + start, count + 1
            ends = first, first + min(window, length)
            span = (round(ends[0] / rate, 6), round(ends[1] / rate, 6)) if rate else ends
            yield recording.row, span if inputs.stride or length > window else None, grid
    if not count:
        raise Unreadable(f"it has no {window:,} steps without a long gap")


def _recordings_for(inputs: InputSpec, tree: Tree, name: str) -> Iterator[Recording]:
    if has_suffix(name, SOUNDS.suffixes):
        if inputs.source not in (SOUND, None):
            raise Unreadable("it is a sound, and this model did not learn from sounds")
        yield from read_sound(tree, name)
    elif inputs.source == SOUND:
        raise Unreadable("this model takes sounds: WAV, FLAC or Ogg files")
    elif inputs.source == LOG:
        yield from read_log(tree, name, Roles(inputs.channel_names, inputs.time_column), Options())
    else:
        yield from series.read_series(tree, name, Options(), steps=inputs.grid[0])


def _cells(tree: Tree, name: str, options: Options) -> Cells:
    return read_cells(tree, name, options.encoding, [options.label_column or ""])


def _roles(tree: Tree, names: Sequence[str], options: Options) -> Roles:
    if model := options.model:
        options = options.model_copy(update={"channels": ",".join(model.channel_names) or None})
    sample, reason = [], "there are none to learn from"
    for name in names[:: 1 + len(names) // _SURVEYED]:
        try:
            sample.append(_cells(tree, name, options))
        except Unreadable as error:  # It is reported when all are read.
            reason = f"{name}: {error}"
    if not sample:
        raise InputError(f"The logs in {tree.path} cannot be used: {reason}.")
    headers = [frozenset(each.titles) for each in sample]
    sample.sort(key=lambda each: -headers.count(frozenset(each.titles)))
    return logs.roles_of(sample, options)
