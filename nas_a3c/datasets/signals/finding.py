"""From the files that a tree or a table lists to a listing of their recordings."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from nas_a3c.datasets.dataset import SPLITS
from nas_a3c.datasets.find import auditing, refining, vocabulary
from nas_a3c.datasets.find.layout import Entry, Layout, Options, stem
from nas_a3c.datasets.formats import SOUNDS, has_suffix
from nas_a3c.datasets.listing import TEST, TRAIN, Listing, some
from nas_a3c.datasets.signals import logs, series
from nas_a3c.datasets.signals.cells import Account, Cells, read_cells
from nas_a3c.datasets.signals.clocks import time_columns
from nas_a3c.datasets.signals.recording import Recording, Unreadable, cut
from nas_a3c.datasets.signals.sounds import read_sound
from nas_a3c.datasets.signals.sources import list_recordings, name_form
from nas_a3c.datasets.trees import Tree, inputs_in
from nas_a3c.errors import InputError
from nas_a3c.inputs import LOG, SERIES, SOUND, VALUES, InputSpec

ReadCells = Callable[[str], Cells]

_LOGS_SURVEYED = 24
_KIND = InputSpec((), VALUES, "none")


def list_files(title: str, layout: Layout, options: Options) -> Listing:
    """List sounds or logs that are labelled by their folders, their names or a table."""
    tree, kind = layout.tree, replace(_KIND, source=SOUND)
    if tree.medium == SOUNDS:
        return list_recordings(title, layout, lambda name, _: read_sound(tree, name), kind, options)
    return _list_logs(title, layout, _reader(tree, options), options)


def list_measurements(
    tree: Tree, options: Options, given: Sequence[str], is_sure: bool = False
) -> Listing | None:
    """List tables of series, or logs with a label in each row, or return None if there are none.

    `given` are the files that the user named. If `is_sure`, they can be nothing else.
    """
    packed = [name for name in given or tree.names if has_suffix(name, (".ts",))]
    layout = Layout(tree, "table", _with_splits(packed or list(given or inputs_in(tree))))
    title, read = given[0] if given else tree.path.resolve().name, _reader(tree, options)
    if packed:
        return _list_series(title, layout, read, options)
    try:
        # A small table beside the logs describes the device, and is no log.
        firsts = _survey(tree, [entry.name for entry in layout.entries[:6]], read)
        name, cells = next(e for e in firsts if len(e[1].frame) > 8 or len(layout.entries) < 6)
    except (Unreadable, StopIteration):
        if is_sure:
            raise
        return None
    if len(layout.entries) <= len(SPLITS) and series.holds_series(cells, options):
        return _list_series(title, layout, read, options)
    if given and not (is_sure or options.window or _is_log(cells)):
        return None
    if not options.label_column:
        labels = logs.label_columns(cells, None)
        if given and not labels:
            raise InputError(
                f"{name} has the columns {some(cells.titles, 12)}. "
                "Name the one that labels its rows with --label-column."
            )
        # An app may write a column of labels that nobody fills in.
        sample = (each.frame for _, each in _survey(tree, _sample(layout), read))
        filled = (e[labels[0]].notna().any() for e in sample if labels[0] in e)
        if not (given or (labels and any(filled))):
            return None
    if not given:
        layout = auditing.account_for_all(refining.splits_in_lists(layout), tree, "")
    if not cells.find(options.group_by):
        layout = refining.group_by_names(layout, options)
    return _list_logs(title, layout, read, options)


def _list_series(title: str, layout: Layout, read: ReadCells, options: Options) -> Listing:
    first, model = layout.entries[0].name, options.model
    titles, width = (model.step_titles, model.grid[2]) if model else ((), 0)
    if not has_suffix(first, (".ts",)) and (cells := read(first)).has_titles:
        with suppress(Unreadable):  # It is reported with the file's name when the table is read.
            roles = series.roles_of(cells, options)
            layout = _labelled_by(layout, roles.labels)
            if not model:
                runs = series.step_columns(roles.channels)
                runs = [channel for run in runs for channel in series.channels_in(run)]
                titles, width = series.abridged([e for run in runs for e in run]), len(runs)
                layout = layout.noting(f"Steps: {some([f'{e[0]} to {e[-1]}' for e in runs])}")
    files = ", ".join(f"{each.name} ({SPLITS[each.split]})" for each in layout.entries)
    layout = replace(layout, task=series.stated_task(layout.tree, first))
    layout = layout.noting(f"One series in each row of: {files}")
    rows = partial(series.read_series, layout.tree, read, options, titles, width)
    kind = replace(_KIND, source=SERIES, step_titles=titles)
    return list_recordings(title, layout, rows, kind, options)


def _list_logs(title: str, layout: Layout, read: ReadCells, options: Options) -> Listing:
    asked = options
    if model := options.model:
        channels = options.channels or ",".join(model.channel_names)
        time = options.time_column or (logs.NO_CLOCK if model.time_column == logs.NO_CLOCK else "")
        asked = options.model_copy(update={"channels": channels, "time_column": time})
    is_labelled = all(each.label for each in layout.entries)
    if is_labelled:
        asked = asked.model_copy(update={"label_column": None})
    sample = dict(_survey(layout.tree, _sample(layout), read))
    rows = Counter[frozenset[str]]()
    for cells in sample.values():
        rows[frozenset(cells.titles)] += min(len(cells.frame), 1000)
    names = sorted(sample, key=lambda name: -rows[frozenset(sample[name].titles)])
    try:
        roles = logs.roles_of([sample.pop(name) for name in names], asked)
    except Unreadable as error:
        raise error.in_file(layout.tree.path / names[0]) from error
    if is_labelled:
        roles = replace(roles, labels=())
    layout = _labelled_by(layout, roles.labels).noting(f"Channels: {', '.join(roles.channels)}")
    kind = replace(_KIND, source=LOG, channel_names=roles.channels, time_column=roles.time)
    return list_recordings(
        title, layout, lambda name, own: logs.recordings_in(read(name), roles, own), kind, options
    )


def _labelled_by(layout: Layout, titles: tuple[str, ...]) -> Layout:
    if not titles:
        return layout
    layout = layout.noting(f"Labels: each row's {some([repr(title) for title in titles])}")
    return replace(layout, label_name=titles[0], label_names=titles if titles[1:] else ())


def _reader(tree: Tree, options: Options) -> ReadCells:
    """The last table is kept, as a lone large one is asked for several times."""
    return lru_cache(maxsize=1)(partial(read_cells, tree, options))


def _sample(layout: Layout) -> list[str]:
    """Choose logs from all over the training data, and one of each usual form of name."""
    names = [each.name for each in layout.entries if each.split != TEST]
    forms = {name: name_form(name) for name in names}
    usual = [form for form, count in Counter(forms.values()).most_common(8) if count > 1]
    spread, examples = names[:: 1 + len(names) // _LOGS_SURVEYED], {f: n for n, f in forms.items()}
    return spread + [examples[form] for form in usual if form not in map(forms.get, spread)]


def _survey(tree: Tree, names: Sequence[str], read: ReadCells) -> Iterator[tuple[str, Cells]]:
    """Yield the tables that can be read. If none can, raise why the first cannot."""
    errors = []
    for name in names:
        try:
            yield name, read(name)
        except Unreadable as error:
            errors.append(error.in_file(tree.path / name))
    if len(errors) == len(names):
        raise errors[0] if errors else Unreadable(f"{tree.path} has no logs to learn from.")


def _is_log(cells: Cells) -> bool:
    """Tell a log from a table of files' ids, which has a new id in each row."""
    first = cells.titles[0]
    has_ids = cells.frame[first].is_unique and (logs.is_id(first) or not cells.is_numeric(first))
    return len(cells.titles) > 2 and (first in time_columns(cells) or not has_ids)


def _with_splits(names: Sequence[str]) -> list[Entry]:
    """Give each file the split that its folder, or else its name, mentions. Training is first."""
    for parts in ([name.rpartition("/")[0] for name in names], list(map(stem, names))):
        splits = vocabulary.mentioned_splits(sorted(set(parts)))
        if TRAIN in splits.values() and len(set(splits.values())) > 1:
            found = (Entry(n, "", splits.get(e, TRAIN)) for n, e in zip(names, parts, strict=True))
            return sorted(found, key=lambda each: each.split)
    return [Entry(name, "") for name in names]


def windows_in(
    tree: Tree, name: str, inputs: InputSpec
) -> Iterator[tuple[int | None, tuple[float, float] | None, np.ndarray]]:
    """Yield a file's inputs for a model, each with its row and, if it is a part, its span."""
    window, count = inputs.grid[0], 0
    for recording in _recordings_for(inputs, tree, name):
        if misfit := recording.misfit(inputs):
            raise misfit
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
    read, account = partial(read_cells, tree, Options()), Account()
    if has_suffix(name, SOUNDS.suffixes):
        if inputs.source not in (SOUND, None):
            raise Unreadable("it is a sound, and this model did not learn from sounds")
        return read_sound(tree, name)
    if inputs.source == SOUND:
        raise Unreadable("this model takes sounds: WAV, FLAC, Ogg or MP3 files")
    if inputs.source == LOG:
        roles = logs.Roles(inputs.channel_names, inputs.time_column)
        return logs.recordings_in(read(name), roles, account)
    titles, (steps, _, width) = inputs.step_titles, inputs.grid
    return series.read_series(tree, read, Options(), titles, width, name, account, steps * width)
