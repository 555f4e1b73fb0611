"""Tables that give an input several labels: in 0-or-1 columns, in one cell, or in several rows."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.find.layout import Entry, Layout, Options
from nas_a3c.datasets.listing import BETWEEN_LABELS, TRAIN
from nas_a3c.datasets.settings import MULTILABEL
from nas_a3c.datasets.tasks import are_numbers
from nas_a3c.errors import InputError

_MARKS, _LOOSE_MARKS = r"\s*[|;,]\s*", r"\s*[+/]\s*"


def with_lists(layout: Layout, options: Options) -> Layout:
    """If the labels are lists, give each entry its whole list. An empty cell is an empty list."""
    if layout.labelled_by != "table" or options.task not in (None, MULTILABEL):
        return layout
    counts = Counter(entry.label for entry in layout.entries)
    if layout.label_names:
        if not (options.task or any(BETWEEN_LABELS in label for label in counts)):
            return replace(layout, label_names=())
        separator = re.escape(BETWEEN_LABELS)
    elif not (separator := _separator(counts, layout, options)):
        return layout
    labelled = {TRAIN, *(entry.split for entry in layout.entries if entry.label)}
    lists = defaultdict[str, set[str]](set)
    for entry in layout.entries:
        lists[entry.name] |= _parts(entry.label, separator, bool(layout.label_names))
    entries = [
        entry._replace(label=BETWEEN_LABELS + BETWEEN_LABELS.join(sorted(lists[name])))
        if entry.split in labelled
        else entry
        for name, entry in {entry.name: entry for entry in layout.entries}.items()
    ]
    return replace(layout, entries=_in_one_case(entries), task=MULTILABEL)


def _separator(counts: Counter[str], layout: Layout, options: Options) -> str:
    """Return the pattern that parts the labels in a cell, or "" if they are no lists."""
    title = layout.label_column or ""
    if not options.task and are_numbers([label for label in counts if label]):
        return ""  # Those are decimal commas.
    for separator in (_MARKS, _LOOSE_MARKS, r"\s+"):
        parts = {label: _parts(label, separator) for label in counts}
        alone = {part for own in parts.values() if len(own) == 1 for part in own}
        uses = Counter(part for own in parts.values() for part in own)
        recurring = alone | {part for part, count in uses.items() if count > 1}
        lists = [
            label
            for label, own in parts.items()
            if len(own) > 1
            and (own <= alone or (_is_written_as_list(label, title) and own & recurring))
        ]
        if sum(counts[label] for label in lists) > 0.01 * counts.total():
            if options.task or separator == _MARKS or _is_written_as_list(lists[0], title):
                return separator
            raise InputError(
                f"In {layout.tables[0]}, '{lists[0]}' in the column '{title}' could be one class "
                "or several labels. Say which, with --task classification or --task multilabel."
            )
        if options.task and separator == _MARKS and any(len(own) > 1 for own in parts.values()):
            return separator
    return _MARKS if options.task else ""


def _parts(label: str, separator: str, is_exact: bool = False) -> set[str]:
    parts = re.split(separator, label)
    return {part if is_exact else part.strip("[]()'\" ") for part in parts} - {""}


def _is_written_as_list(label: str, title: str) -> bool:
    return vocabulary.plain(title) == "tags" or bool(re.search(r"[|;]|^\[.*,.*\]$", label))


def _in_one_case(entries: list[Entry]) -> list[Entry]:
    """'Rust' and 'rust' are one label, as they would be one class."""
    counts = Counter(part for each in entries for part in each.label.split(BETWEEN_LABELS))
    usual = {part.casefold(): part for part, _ in reversed(counts.most_common()) if len(part) > 2}

    def respelled(label: str) -> str:
        parts = (usual.get(part.casefold(), part) for part in label.split(BETWEEN_LABELS))
        return BETWEEN_LABELS.join(parts)

    return [each._replace(label=respelled(each.label)) for each in entries]
