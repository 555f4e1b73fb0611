"""Tables with one series a row: spectra, the UCR archive's `.tsv` files, and `.ts` files."""

import io
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.find.layout import Options
from nas_a3c.datasets.formats import has_suffix
from nas_a3c.datasets.listing import some
from nas_a3c.datasets.settings import CLASSIFICATION, REGRESSION, Task
from nas_a3c.datasets.signals import logs, ts
from nas_a3c.datasets.signals.cells import Cells, read_cells
from nas_a3c.datasets.signals.clocks import time_columns
from nas_a3c.datasets.signals.recording import MOST_CHANNELS, Recording, Unreadable
from nas_a3c.datasets.spelling import is_missing
from nas_a3c.datasets.trees import Tree

FEWEST_STEPS = 8


def step_columns(cells: Cells) -> list[str]:
    """The most that are titled alike but for a number, as 400nm and 402nm or t1 and t2 are."""
    forms = {title: re.sub(r"\d+([.,]\d+)?", "#", title) for title in cells.titles}
    counts = Counter(form for form in forms.values() if "#" in form)
    usual = max(counts, key=counts.__getitem__, default=None)
    return [title for title, form in forms.items() if form == usual]


def holds_series(cells: Cells, options: Options) -> bool:
    """As opposed to a log, which may have numbered sensors too."""
    steps = step_columns(cells)
    if options.window or options.time_column or options.channels or len(steps) < FEWEST_STEPS:
        return False
    is_timed = set(time_columns(cells)) - {"index", "sample", *steps}
    return not is_timed or len(steps) > 64


def stated_task(tree: Tree, name: str) -> Task | None:
    """By a `.ts` file's tags. The UCR archive's other files hold classes."""
    if not has_suffix(name, (".ts",)):
        return CLASSIFICATION if "_TRAIN.t" in name else None
    with io.TextIOWrapper(tree.open(name), "utf-8-sig", "replace") as text:
        tags = ts.tags_of(iter(text), name)
    return REGRESSION if tags.get("targetlabel") == ["true"] else CLASSIFICATION


def read_series(tree: Tree, name: str, options: Options, steps: int = 0) -> Iterator[Recording]:
    """A table that has just so many `steps` in a row, or no column for them, has no labels."""
    if has_suffix(name, (".ts",)):
        if not tree.has(name):
            raise Unreadable("no such file")
        with io.TextIOWrapper(tree.open(name), options.encoding or "utf-8-sig", "replace") as text:
            for row, (label, values) in enumerate(ts.series_in(text, name)):
                yield _recording(values, row, label)
        return
    cells = read_cells(tree, name, options.encoding, [options.label_column or ""])
    columns, titles = step_columns(cells), label_columns(cells, options, steps)
    if not (columns := [title for title in columns if title not in titles]):
        raise Unreadable("it has no numbered columns, as a table with a series in each row has")
    others = [title for title in cells.titles if title not in (*columns, *titles)]
    group = cells.find(options.group_by) if options.group_by else vocabulary.group_title(others)
    groups = cells.words(group) if group and not options.ignores_groups else None
    labels = cells.words(titles[0]) if titles else None
    values = np.column_stack([cells.numbers(title) for title in columns])
    for row, own in enumerate(values):
        key = None if groups is None or is_missing(groups[row]) else groups[row]
        yield _recording(own[:, None], row, "" if labels is None else labels[row], key)


def label_columns(cells: Cells, options: Options, steps: int = 0) -> list[str]:
    if title := logs.label_column(cells, options.label_column):
        return [title]
    if options.label_column:
        raise Unreadable(f"it has no column '{options.label_column}' among {some(cells.titles, 8)}")
    if steps and (cells.has_titles or len(cells.titles) == steps):
        return []
    if not cells.has_titles:  # The label comes first or last, and has the fewer values.
        ends = cells.titles[0], cells.titles[-1]
        full = [end for end in ends if cells.frame[end].notna().mean() > 0.95] or ends
        return [min(full, key=lambda end: (cells.is_numeric(end), cells.frame[end].nunique()))]
    others = set(cells.titles) - {*step_columns(cells), *time_columns(cells)}
    others = {e for e in others if not vocabulary.group_title([e]) and not logs.is_id(e)}
    if len(others) > 1:
        raise Unreadable(
            f"its labels could be in {some(sorted(others), 8)}. Choose with --label-column"
        )
    return list(others)


def _recording(values: np.ndarray, row: int, label: str, group: str | None = None) -> Recording:
    """Gaps at its end only pad it. Others are filled from their neighbours."""
    known = np.isfinite(values)
    if values.shape[1] > MOST_CHANNELS:
        raise Unreadable(f"it has {values.shape[1]:,} channels, and the limit is {MOST_CHANNELS}")
    if not known.any(axis=0).all():
        raise Unreadable(f"its series {row + 1} has no values")
    steps = np.arange(np.flatnonzero(known.any(axis=1))[-1] + 1)
    channels = zip(values.T, known.T, strict=True)
    filled = np.column_stack([np.interp(steps, np.flatnonzero(at), e[at]) for e, at in channels])
    gaps = filled.size - int(known.sum())
    return Recording(
        len(steps), values.shape[1], [filled].copy, row=row, label=label, group=group, filled=gaps
    )
