"""Tables with one series a row: spectra, the UCR archive's `.tsv` files, and `.ts` files."""

import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from nas_a3c.datasets.find import columns, vocabulary
from nas_a3c.datasets.find.layout import Options, by_key
from nas_a3c.datasets.formats import has_suffix
from nas_a3c.datasets.listing import some
from nas_a3c.datasets.settings import CLASSIFICATION, REGRESSION, Task
from nas_a3c.datasets.signals import logs
from nas_a3c.datasets.signals.cells import Account, Cells
from nas_a3c.datasets.signals.clocks import is_ramp, time_columns
from nas_a3c.datasets.signals.recording import Recording, Unreadable
from nas_a3c.datasets.spelling import as_float, is_missing
from nas_a3c.datasets.trees import Tree
from nas_a3c.errors import InputError

FEWEST_STEPS = 8
_STEP = re.compile(r"[-\u2212]?\d+(?:[.,]\d+)?(?:[eE][-+]\d+)?")
_CHANNEL_WORDS = {"ch", "chan", "channel", "sensor", "axis", "lead", "electrode", "dim", "feature"}
_STEP_WORDS = {"t", "time", "step", "timestep", "sample", "frame", "lag"}
_CALENDAR = re.compile(r"(?i)^\d+[-/]\d|\d:\d\d|(19|20)\d\d\D+\d|day|week|month|year|hour")
_AND_SO_ON = "..."
_STAMPED = re.compile(r"\([^()]*,([^(),]*)\)")
"""This is a time and its value. The time may hold colons, which otherwise part the channels."""


def step_columns(titles: Sequence[str]) -> list[list[str]]:
    """Return each channel's columns: the longest runs of titles that differ only in a number."""
    runs = by_key((_STEP.sub("#", title), title) for title in filter(_STEP.search, titles))
    longest = max(map(len, runs.values()), default=0)
    return [run for run in runs.values() if len(run) == longest]


def channels_in(run: list[str]) -> list[list[str]]:
    """Part a run of titles that count channels as well as steps, as ch0_t0 to ch2_t31 do."""
    numbers = zip(_STEP.split(run[0]), zip(*map(_STEP.findall, run), strict=False), strict=False)
    counters = [(vocabulary.words(before), own) for before, own in numbers if len(set(own)) > 1]
    named = [own for before, own in counters if before & _CHANNEL_WORDS]
    is_grid = len(counters) > 1 and math.prod(len(set(own)) for _, own in counters) < 2 * len(run)
    if not is_grid or (not named and _CALENDAR.search(run[0])):
        return [run]
    named = named or [own for before, own in counters if not before & _STEP_WORDS]
    channels = by_key((tuple(own[n] for own in named), title) for n, title in enumerate(run))
    if len(named) != len(counters) - 1 or len(set(map(len, channels.values()))) > 1:
        raise InputError(
            f"The columns {run[0]} to {run[-1]} may be several channels. If so, title them as "
            "ch0_t0, with as many steps in each. If not, give each title one number."
        )
    return list(channels.values())


def holds_series(cells: Cells, options: Options) -> bool:
    """Tell a table of series from a log, which may have numbered sensors too."""
    steps = max(map(len, step_columns(cells.titles)), default=0)
    if options.window or options.time_column or options.channels or steps < FEWEST_STEPS:
        return False
    if steps > 64 or not cells.has_titles:
        return steps > 64 or cells.titles[0] == "index" or not is_ramp(cells, cells.titles[0])
    return all(t in ("index", "sample") or _STEP.search(t) for t in time_columns(cells))


def stated_task(tree: Tree, name: str) -> Task | None:
    """Return the task that a `.ts` file's tags give. The UCR archive's other files hold classes."""
    if not has_suffix(name, (".ts",)):
        return CLASSIFICATION if "_TRAIN.t" in name else None
    with io.TextIOWrapper(tree.open(name), "utf-8-sig", "replace") as text:
        tags = tags_of(iter(text), name)
    return REGRESSION if tags.get("targetlabel") == ["true"] else CLASSIFICATION


def roles_of(cells: Cells, options: Options, unlabelled_steps: int = 0) -> logs.Roles:
    """Tell the columns' roles. To predict, `unlabelled_steps` is the width of the model's input."""
    labels = logs.label_columns(cells, options.label_column)
    titles = [title for title in cells.titles if title not in labels]
    numbered = [title for run in step_columns(titles) for title in run]
    if not (labels or cells.has_titles or len(numbered) == unlabelled_steps):
        ends = numbered[0], numbered[-1]  # The label comes first or last, and has the fewer values.
        full = [end for end in ends if cells.frame[end].notna().mean() > 0.95] or ends
        labels = (min(full, key=lambda end: (cells.is_numeric(end), cells.frame[end].nunique())),)
        numbered.remove(labels[0])
    if not numbered:
        raise Unreadable("it has no numbered columns, as a table with a series in each row has")
    taken = {*numbered, *labels}
    others = [title for title in titles if title not in taken]
    if unlabelled_steps:
        return logs.Roles(tuple(numbered))
    group = vocabulary.group_title(others, lambda title: cells.frame[title].nunique())
    group = cells.find(options.group_by) if options.group_by else group
    if options.group_by and not group:
        raise Unreadable(f"--group '{options.group_by}' is not among {some(others, 12)}")
    if not (split := logs.split_column(cells, others)):
        for title in others:
            columns.require_no_numbered_splits("the table", title, set(cells.words(title)))
    unused = dict.fromkeys(others, "not one of the steps")
    unused |= {title: "an id" for title in others if logs.is_id(title) or title == "index"}
    unused |= dict.fromkeys(time_columns(Cells(cells.frame[others], True)), "a time or a count")
    unused |= {t: "an id" for t in others if vocabulary.group_title([t])}
    unused |= {t: why for t, why in ((group, "the groups"), (split, "the splits")) if t}
    free = [title for title in others if unused[title] == "not one of the steps"]
    if not labels and (len(free) == 1 or all(logs.is_flag(cells, title) for title in free)):
        labels, free = tuple(free), []
    if not labels and free:
        raise Unreadable(f"its labels could be in {some(free, 8)}. Choose with --label-column")
    lost, place = list(filter(cells.is_numeric, free)), cells.titles.index
    is_amid = any(place(numbered[0]) < place(title) < place(numbered[-1]) for title in lost)
    if is_amid or len(lost) >= max(FEWEST_STEPS, len(numbered) / 4):
        raise Unreadable(
            f"its steps seem to be {some(numbered, 3)}, which leaves out {some(lost, 3)}. Give "
            "every channel as many numbered columns, or remove those that are no inputs"
        )
    group = None if options.ignores_groups else group
    unused |= dict.fromkeys(labels, "the labels")
    return logs.Roles(tuple(numbered), None, labels, group, split, unused)


def read_series(
    tree: Tree,
    read: Callable[[str], Cells],
    options: Options,
    titles: Sequence[str],
    width: int,
    name: str,
    account: Account,
    unlabelled_steps: int = 0,
) -> Iterator[Recording]:
    """Yield each row's series. Any `titles` name its steps, for `width` channels in turn."""
    if has_suffix(name, (".ts",)):
        if not tree.has(name):
            raise Unreadable("no such file")
        with io.TextIOWrapper(tree.open(name), options.encoding or "utf-8-sig", "replace") as text:
            for row, (label, values) in enumerate(series_in(text, name)):
                account.rows += 1
                yield _recording(values, row, label)
        return
    roles = roles_of(cells := read(name), options, unlabelled_steps)
    runs = step_columns(roles.channels)
    if titles:
        runs = np.reshape(_matched(cells, roles.channels, titles), (width, -1)).tolist()
    used = {title for run in runs for title in run}
    unused = (title for title in cells.titles if title not in used)
    account.columns |= {title: roles.unused.get(title, "not trained on") for title in unused}
    account.lines += cells.other_lines
    values = np.array([[cells.numbers(title) for title in run] for run in runs]).T
    for row, (own, label, key, split) in enumerate(zip(values, *roles.of_rows(cells), strict=True)):
        if np.isnan(own).all() and not unlabelled_steps:
            account.lines["without values"] += 1
            continue
        account.rows += 1
        group = None if is_missing(key) else key
        yield replace(_recording(own, row, label), group=group, split=int(split))


def abridged(titles: Sequence[str]) -> tuple[str, ...]:
    """Write evenly spaced titles as 400, 402, ..., 2498, since a model's file holds them."""
    short = (*titles[:2], _AND_SO_ON, titles[-1])
    is_even = len(step_columns(titles)) == 1 and _meanings(short) == _meanings(titles)
    return short if is_even else tuple(titles)


def _meanings(titles: Sequence[str]) -> list[tuple[str, str]]:
    """Give each title as its words and its numbers, so that 400 nm is 400.0nm."""
    forms = [vocabulary.plain(_STEP.sub("", title)) for title in titles]
    numbers = [list(map(as_float, _STEP.findall(title))) for title in titles]
    if _AND_SO_ON in titles:
        first, second, last = (numbers[n][-1] for n in (0, 1, -1))
        count = min(round((last - first) / (second - first or 1)), 10**6)
        numbers = [[*numbers[0][:-1], first + n * (second - first)] for n in range(count + 1)]
        forms = forms[:1] * len(numbers)
    spelled = (" ".join(f"{round(number, 9):z.7g}" for number in own) for own in numbers)
    return list(zip(forms, spelled, strict=True))


def _matched(cells: Cells, steps: Sequence[str], titles: Sequence[str]) -> Sequence[str]:
    """Return the steps' columns in the order of `titles`. Untitled ones go by position."""
    wanted = _meanings(titles)
    if cells.has_titles:
        own = dict(zip(_meanings(cells.titles), cells.titles, strict=True))
        steps = [own[meaning] for meaning in wanted if meaning in own]
    if len(steps) != len(wanted):
        raise Unreadable(
            f"it has {len(steps):,} of the {len(wanted):,} steps that training has, which are "
            f"titled {titles[0]} to {titles[-1]}. Give it the same columns"
        )
    return steps


def _recording(values: np.ndarray, row: int, label: str) -> Recording:
    """Gaps at a series' end only pad it. Others are filled from their neighbours."""
    known = np.isfinite(values)
    if not known.any(axis=0).all():
        raise Unreadable(f"its series {row + 1} has no values")
    steps = np.arange(np.flatnonzero(known.any(axis=1))[-1] + 1)
    channels = zip(values.T, known.T, strict=True)
    own = np.column_stack([np.interp(steps, np.flatnonzero(at), e[at]) for e, at in channels])
    gaps = own.size - int(known.sum())
    return Recording(len(own), own.shape[1], [own].copy, row=row, label=label, filled_values=gaps)


def tags_of(lines: Iterator[str], name: str) -> dict[str, list[str]]:
    """Read the lines up to `@data`, and return their tags in lower case."""
    tags: dict[str, list[str]] = {}
    for words in (line.lower().split() for line in lines):
        if words == ["@data"]:
            return tags
        if words and words[0].startswith("@"):
            tags[words[0][1:]] = words[1:]
    raise InputError(f"{name} has no line '@data', which every .ts file has above its series.")


def series_in(text: Iterable[str], name: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each series' label, which may be empty, and its steps by channels. A gap is NaN."""
    tags = tags_of(lines := iter(text), name)
    has_labels = ["true"] in (tags.get(tag, [])[:1] for tag in ("classlabel", "targetlabel"))
    series = (line.strip() for line in lines if line.strip() and line[0] not in "#%")
    for number, line in enumerate(series, start=1):
        parts = _STAMPED.sub(r"\1", line).split(":")
        label = parts.pop().strip() if has_labels else ""
        channels = [part.replace("?", "nan").split(",") for part in parts]
        try:
            values = np.array(list(zip_longest(*channels, fillvalue="nan")), float, ndmin=2)
        except ValueError as error:
            raise InputError(f"In {name}, series {number} is not numbers ({error}).") from error
        yield label, values
