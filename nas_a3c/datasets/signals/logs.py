"""Sensor logs: a row for each moment, and a column for each sensor."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.find.columns import LABEL_TITLES
from nas_a3c.datasets.find.vocabulary import plain
from nas_a3c.datasets.listing import some
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.datasets.signals.cells import Cells
from nas_a3c.datasets.signals.clocks import clock_of, time_columns
from nas_a3c.datasets.signals.recording import MOST_CHANNELS, Recording, Unreadable
from nas_a3c.datasets.spelling import is_missing
from nas_a3c.errors import InputError

LONGEST_GAP = 10
"""Steps that are filled from their neighbours. No window spans a longer gap."""

_LABELS = LABEL_TITLES - {"y"} | {"activity", "activityid", "gesture"}
_IDS = {"id", "no", "nr", "n", "row", "unit", "unitnumber", "unitid", "engine", "engineid"}
_FEW_VALUES = 32


@dataclass(frozen=True)
class Roles:
    """What the columns of some logs are."""

    channels: tuple[str, ...]
    time: str | None = None
    label: str | None = None
    group: str | None = None
    unused: dict[str, str] = field(default_factory=dict)
    """The other columns, each with why it is no input."""


def label_column(cells: Cells, asked: str | None) -> str | None:
    if asked:
        return column_named(cells, asked)
    return next((title for title in cells.titles if plain(title) in _LABELS), None)


def is_id(title: str) -> bool:
    return plain(title) in _IDS | {"name", "file", "image", "imageid", "sampleid"}


def column_named(cells: Cells, asked: str) -> str | None:
    """By its title, or its number from 1."""
    is_number = asked.isdecimal() and 0 < int(asked) <= len(cells.titles)
    return cells.find(asked) or (cells.titles[int(asked) - 1] if is_number else None)


def roles_of(logs: Iterable[Cells], settings: DataSettings) -> Roles:
    """From a sample of the training logs. The first says which columns there are."""
    first, *_ = logs = list(logs)
    clocks = time_columns(first)
    time = _required(first, settings.time_column, "--time-column") or next(iter(clocks), None)
    label = label_column(first, settings.label_column)
    ids = [title for title in first.titles if plain(title) in _IDS and _is_steady(first, title)]
    group = vocabulary.group_title(first.titles) or next(iter(ids), None)
    group = first.find(settings.group) if settings.group_by and settings.group else group
    roles = dict.fromkeys(clocks, "a time or a count") | {group: "the groups", label: "the labels"}
    unused = {
        title: reason
        for title in first.titles
        if (reason := "the time" if title == time else roles.get(title))
        or (reason := _why_no_sensor(title, [e for e in logs if e.find(title)], label))
    }
    channels = [title for title in first.titles if title not in unused]
    channels = channels or [title for title, why in unused.items() if why == "only 0 and 1"]
    if settings.channels:
        channels = [
            _required(first, e.strip(), "--channels") or "" for e in settings.channels.split(",")
        ]
        if label in channels:
            raise InputError(f"--channels names '{label}', which holds the labels. Leave it out.")
    if not 0 < len(channels) <= MOST_CHANNELS:
        raise InputError(
            f"The logs have {len(channels):,} columns of sensors, among {some(first.titles, 12)}. "
            f"Name from 1 to {MOST_CHANNELS} with --channels."
        )
    unused = {title: unused.get(title, "not asked for") for title in first.titles}
    return Roles(
        tuple(channels),
        time,
        label,
        group,
        {t: why for t, why in unused.items() if t not in channels},
    )


def recordings_in(cells: Cells, roles: Roles) -> Iterator[Recording]:
    """The stretches between its long gaps, with the short ones filled."""
    titles = [cells.find(each) for each in roles.channels]
    if not cells.has_titles and len(cells.titles) == len(titles):
        titles = list(cells.titles)
    if lacking := [each for each, title in zip(roles.channels, titles, strict=True) if not title]:
        raise Unreadable(f"it lacks the column '{lacking[0]}', and has {some(cells.titles, 12)}")
    values = np.column_stack([cells.numbers(title) for title in titles if title])
    clocks = [cells.find(roles.time or ""), *(e for e in time_columns(cells) if e not in titles)]
    clock = clock_of(cells, next(filter(None, clocks), None))
    labels, groups = (
        cells.words(title) if (title := each and cells.find(each)) else None
        for each in (roles.label, roles.group)
    )
    rows = np.flatnonzero(~_in_long_gaps(np.isnan(values)))
    breaks = np.diff(clock.places[rows]) > LONGEST_GAP + 1
    if groups is not None:
        breaks |= groups[rows][1:] != groups[rows][:-1]
    if not len(rows):
        raise Unreadable("one of its sensors has no values")
    for own in np.split(rows, np.flatnonzero(breaks) + 1):
        places, known = clock.places[own], ~np.isnan(values[own])
        if not known.any(axis=0).all():
            continue
        steps = np.arange(places[0], places[-1] + 1)
        channels = zip(values[own].T, known.T, strict=True)
        filled = np.column_stack([np.interp(steps, places[at], each[at]) for each, at in channels])
        yield Recording(
            len(filled),
            len(titles),
            blocks=[filled].copy,
            rate=clock.rate,
            start=int(steps[0]),
            is_whole=not breaks.any(),
            labels=None if labels is None else labels[own[places.searchsorted(steps, "right") - 1]],
            group=None if groups is None or is_missing(groups[own[0]]) else groups[own[0]],
            filled=filled.size - int(known.sum()),
        )


def _in_long_gaps(missing: np.ndarray) -> np.ndarray:
    """A mask of the rows at which some channel has been missing for too long."""
    found = np.zeros(len(missing), bool)
    for channel in missing.T:
        edges = np.flatnonzero(np.diff(channel, prepend=False, append=False))
        for start, stop in list(pairwise(edges))[::2]:
            found[start:stop] |= stop - start > min(LONGEST_GAP, len(channel) - 1)
    return found


def _why_no_sensor(title: str, logs: Sequence[Cells], label: str | None) -> str | None:
    columns = [(each, each.find(title) or "") for each in logs]
    if not any(each.is_numeric(own) for each, own in columns):
        return "no numbers"
    if plain(title) in _LABELS | _IDS or vocabulary.group_title([title]):
        return "a label or an id"
    values = [own[~np.isnan(own)] for own in (each.numbers(own) for each, own in columns)]
    distinct = np.unique(np.concatenate([np.unique(each)[: 2 * _FEW_VALUES] for each in values]))
    if set(distinct) <= {0, 1}:
        return "only 0 and 1"
    if len(distinct) > 1 and all(len(np.unique(each)) < 2 for each in values):
        return "one value for each file"
    if not (distinct % 1).any() and all(len(e) > 8 and (np.diff(e) == 1).all() for e in values):
        return "a count"
    if label and 1 < len(distinct) <= min(_FEW_VALUES, sum(map(len, values)) / 8):
        pairs = {
            pair
            for each, own in columns
            if (theirs := each.find(label))
            for pair in zip(each.words(own), each.words(theirs), strict=True)
        }
        if len(pairs) == len(dict(pairs)):
            return "it gives the label away"
    return None


def _is_steady(cells: Cells, title: str) -> bool:
    words = cells.words(title)
    return bool(np.mean(words[1:] != words[:-1]) < 0.2) if len(words) > 1 else False


def _required(cells: Cells, asked: str | None, option: str) -> str | None:
    if asked and not column_named(cells, asked):
        raise InputError(f"{option} '{asked}' is not among {some(cells.titles, 12)}.")
    return column_named(cells, asked) if asked else None
