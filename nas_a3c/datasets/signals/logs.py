"""Sensor logs: a row for each moment, and a column for each sensor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from nas_a3c.datasets.find import columns, vocabulary
from nas_a3c.datasets.find.vocabulary import plain
from nas_a3c.datasets.listing import BETWEEN_LABELS, TRAIN, some
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.datasets.signals.cells import Account, Cells
from nas_a3c.datasets.signals.clocks import clock_of, is_ramp, time_columns
from nas_a3c.datasets.signals.recording import MOST_CHANNELS, NoRecording, Recording, Unreadable
from nas_a3c.datasets.spelling import is_missing

LONGEST_GAP = 10
"""Up to so many missing steps are filled from their neighbours. No window spans a longer gap."""
NO_CLOCK = "none"

_LABELS = vocabulary.LABEL_TITLES - {"y"} | {"activity", "activityid", "gesture"}
_IDS = {"id", "no", "nr", "n", "row", "unit", "unitnumber", "unitid", "engine", "engineid"}
_FEW_VALUES = 32


@dataclass(frozen=True)
class Roles:
    """What each column of a log, or of a table of series, is used for."""

    channels: tuple[str, ...]
    time: str | None = None
    labels: tuple[str, ...] = ()
    """There is one column of labels, or several of 0 and 1, or none."""
    group: str | None = None
    split: str | None = None
    unused: dict[str, str] = field(default_factory=dict)
    """Each column that is no input, with the reason."""

    def of_rows(self, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's label, group and split."""
        labels, groups = np.full((2, len(cells.frame)), "", object)
        for wanted in self.labels:
            if not (title := cells.find(wanted)):
                raise Unreadable(f"it lacks the column '{wanted}'")
            if len(self.labels) == 1:
                labels = cells.words(title)
            elif not is_flag(cells, title):
                raise Unreadable(f"its '{title}' holds more than 0 and 1. Name a single column")
            else:
                labels[(cells.numbers(title) == 1) & (labels != "")] += BETWEEN_LABELS
                labels[cells.numbers(title) == 1] += wanted
        if title := cells.find(self.group):
            groups = cells.words(title)
        splits = np.full(len(labels), TRAIN)
        if title := cells.find(self.split):
            meanings = columns.split_meanings(distinct := set(own := cells.words(title)))
            for word in distinct:
                if word.lower() not in meanings:
                    raise Unreadable(f"'{word}' {columns.NO_SPLIT}")
                splits[own == word] = meanings[word.lower()]
        return labels, groups, splits


def label_columns(cells: Cells, asked: str | None) -> tuple[str, ...]:
    usual = (title for title in cells.titles if plain(title) in _LABELS)
    return _named(cells, asked, "--label-column") or tuple(usual)[:1]


def split_column(cells: Cells, titles: Sequence[str]) -> str | None:
    text = (title for title in titles if cells.frame[title].dtype.kind not in "fiub")
    firsts = {title: cells.frame[title].dropna().unique()[:13] for title in text}
    return next((t for t, own in firsts.items() if columns.holds_splits(t, {*map(str, own)})), None)


def is_id(title: str) -> bool:
    return plain(title) in _IDS | {"name", "file", "image", "imageid", "sampleid"}


def is_flag(cells: Cells, title: str) -> bool:
    return bool(cells.frame[title].dropna().isin([0, 1]).all())


def roles_of(logs: Sequence[Cells], settings: DataSettings) -> Roles:
    """Tell the roles from a sample of the training logs. The first says which columns there are."""
    first = logs[0]
    asked = _named(first, settings.channels, "--channels")
    if not asked and len(first.titles) > 2 * MOST_CHANNELS:
        raise _too_wide(len(first.titles), first)
    labels = label_columns(first, settings.label_column)
    others = [title for title in first.titles if title not in (*labels, *asked)]
    ids = [title for title in others if plain(title) in _IDS and _is_steady(first, title)]
    if not (first.has_titles or asked or settings.group_by) and _may_be_subjects(first, others):
        raise Unreadable(
            f"its column {others[0]} could be a sensor, or number the subjects. Say which, with "
            f"--group {others[0]} or with --channels"
        )
    group = vocabulary.group_title(first.titles) or next(iter(ids), None)
    group = first.find(settings.group_by) if settings.group_by else group
    clocks = time_columns(first)
    # A clock may have any title if it comes first, and be anywhere if it has none.
    for title in [title for title in others if title != group][: 1 if first.has_titles else None]:
        if len(first.titles) > 1 and all(is_ramp(e, title) for e in logs if title in e.frame):
            clocks.append(title)
    time = next(iter(clocks), None)
    if settings.time_column:
        is_none = settings.time_column.lower() == NO_CLOCK
        time = NO_CLOCK if is_none else _named(first, settings.time_column, "--time-column")[0]
    split = split_column(first, others)
    unused = dict.fromkeys(clocks, "a time or a count") | {group: "the groups", split: "the splits"}
    unused |= dict.fromkeys(labels, "the labels") | {time: "the time"}
    for title in (title for title in others if title not in unused):
        own = [each for each in logs if each.find(title)]
        if reason := "not asked for" if asked else _why_no_sensor(title, own, labels):
            unused[title] = reason
    channels = asked or tuple(title for title in first.titles if title not in unused)
    channels = channels or tuple(t for t in first.titles if unused[t] == "only 0 and 1")
    if both := set(labels) & set(channels):
        raise Unreadable(f"--channels names '{both.pop()}', which holds the labels. Leave it out")
    if not 0 < len(channels) <= MOST_CHANNELS:
        raise _too_wide(len(channels), first)
    reasons = {title: unused[title] for title in first.titles if title not in channels}
    return Roles(channels, time, labels, None if settings.ignores_groups else group, split, reasons)


def recordings_in(cells: Cells, roles: Roles, account: Account) -> Iterator[Recording]:
    """Yield the stretches between a log's long gaps, with the short gaps filled."""
    found = [cells.find(each) for each in roles.channels]
    is_untitled = not cells.has_titles or all(map(str.isdecimal, roles.channels))
    if is_untitled and len(cells.titles) == len(found) and not (cells.has_titles and all(found)):
        found = list(cells.titles)
    if lacking := [each for each, title in zip(roles.channels, found, strict=True) if not title]:
        kind = Unreadable if len(cells.frame) > _FEW_VALUES else NoRecording
        raise kind(f"it lacks the column '{lacking[0]}', and has {some(cells.titles, 12)}")
    titles = list(filter(None, found))
    values = [cells.numbers(title) for title in titles]
    time = cells.find(roles.time)
    if not time and roles.time != NO_CLOCK:
        time = next((each for each in time_columns(cells) if each not in titles), None)
    clock = clock_of(cells, time)
    labels, groups, splits = roles.of_rows(cells)
    gaps = [_in_long_gaps(np.isnan(each)) for each in values]
    rows = np.flatnonzero(~np.any(gaps, axis=0))
    if 2 * len(rows) < len(cells.frame):
        raise Unreadable(
            f"its '{titles[np.sum(gaps, axis=1).argmax()]}' is empty for too long to be filled, "
            "which would lose most rows. Name the other sensors with --channels"
        )
    for title in cells.titles:
        if title not in titles:
            account.columns.setdefault(title, roles.unused.get(title, "not in most logs"))
    account.lines += cells.other_lines
    account.lines["in long gaps"] += len(cells.frame) - len(rows)
    breaks = np.diff(clock.places[rows]) > LONGEST_GAP + 1
    breaks |= (groups[rows][1:] != groups[rows][:-1]) | (np.diff(splits[rows]) != 0)
    for own in np.split(rows, np.flatnonzero(breaks) + 1):
        places, known = clock.places[own], [~np.isnan(each[own]) for each in values]
        if not all(each.any() for each in known):
            account.lines["in long gaps"] += len(own)
            continue
        account.rows += len(own)
        steps = np.arange(places[0], places[-1] + 1)
        filled = np.empty((len(steps), len(values)))
        for n, at in enumerate(known):
            filled[:, n] = np.interp(steps, places[at], values[n][own[at]])
        yield Recording(
            *filled.shape,
            blocks=[filled].copy,
            rate=clock.rate,
            start=int(steps[0]),
            is_whole=not breaks.any(),
            labels=labels[own[places.searchsorted(steps, "right") - 1]] if roles.labels else None,
            group=None if is_missing(groups[own[0]]) else groups[own[0]],
            split=int(splits[own[0]]),
            filled_values=filled.size - int(np.sum(known)),
        )


def _in_long_gaps(missing: np.ndarray) -> np.ndarray:
    found = np.zeros(len(missing), bool)
    edges = np.flatnonzero(np.diff(missing, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2):
        found[start:stop] = stop - start > min(LONGEST_GAP, len(missing) - 1)
    return found


def _why_no_sensor(title: str, logs: Sequence[Cells], labels: Sequence[str]) -> str | None:
    found = [(each, each.find(title) or "") for each in logs]
    if not (found := [(each, own) for each, own in found if each.is_numeric(own)]):
        return "no numbers"
    if plain(title) in {*_LABELS, *_IDS, "index"} or vocabulary.group_title([title]):
        return "a label or an id"
    try:
        values = [own[~np.isnan(own)] for own in (each.numbers(own) for each, own in found)]
    except Unreadable:  # It is reported with its file's name when the logs are read.
        return None
    distinct = np.unique(np.concatenate([np.unique(each)[: 2 * _FEW_VALUES] for each in values]))
    if set(distinct) <= {0, 1}:
        return "only 0 and 1"
    if len(distinct) > 1 and all(np.ptp(each) == 0 for each in values):
        return "one value for each file"
    if not (distinct % 1).any() and all(len(e) > 8 and (np.diff(e) == 1).all() for e in values):
        return "a count"
    if labels and 1 < len(distinct) <= min(_FEW_VALUES, sum(map(len, values)) / 8):
        words = ((e.words(own), e.words(t)) for e, own in found if (t := e.find(labels[0])))
        pairs = {pair for own, theirs in words for pair in zip(own, theirs, strict=True)}
        if len(pairs) == len(dict(pairs)):
            return "it gives the label away"
    return None


def _is_steady(cells: Cells, title: str) -> bool:
    words = cells.words(title)
    return bool(np.mean(words[1:] != words[:-1]) < 0.2) if len(words) > 1 else False


def _may_be_subjects(cells: Cells, titles: Sequence[str]) -> bool:
    """Tell whether the first of several columns holds each of a few whole numbers for long."""
    if not titles[1:] or (own := cells.frame[titles[0]].to_numpy()).dtype.kind != "i":
        return False
    return 2 < 1 + int(np.count_nonzero(np.diff(own))) == len(np.unique(own)) <= len(own) / 16


def _named(cells: Cells, asked: str | None, option: str) -> tuple[str, ...]:
    found = vocabulary.columns_named(cells.titles, asked or "")
    if lacking := [name for name, place in found.items() if place is None]:
        raise Unreadable(f"{option} '{lacking[0]}' is not among {some(cells.titles, 12)}")
    return tuple(cells.titles[place] for place in found.values() if place is not None)


def _too_wide(count: int, cells: Cells) -> Unreadable:
    return Unreadable(
        f"it has {count:,} columns of sensors, among {some(cells.titles, 12)}. "
        f"Name from 1 to {MOST_CHANNELS} with --channels"
    )
