"""Conventions that may go with any layout. Each step takes a layout and returns a fuller one."""

import re
import statistics
from collections import Counter, defaultdict
from dataclasses import replace

from nas_a3c.datasets.dataset import SPLITS, Skipped
from nas_a3c.datasets.delimited import read_text
from nas_a3c.datasets.find import paths, tables, vocabulary
from nas_a3c.datasets.find.layout import Entry, Layout, Options, base_name, groups_note, stem
from nas_a3c.datasets.find.sheets import Locator
from nas_a3c.datasets.formats import PICTURES, SOUNDS, TEXT_SUFFIXES, has_suffix
from nas_a3c.datasets.listing import BETWEEN_LABELS, TRAIN, some
from nas_a3c.datasets.settings import MULTILABEL
from nas_a3c.datasets.spelling import are_numbers, in_one_spelling, missing_labels, whole_numbers
from nas_a3c.errors import InputError
from nas_a3c.text import plural

_ALTERED_COPY = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]+\.\w+")
"""Roboflow names every augmented copy of photo.jpg as photo_jpg.rf.<hash>.jpg."""
_MARKS, _LOOSE_MARKS = r"\s*[|;,]\s*", r"\s*[+/]\s*"


def refine(layout: Layout) -> Layout:
    layout = splits_in_lists(_splits_in_paths(_without_mp3_copies(layout)))
    # nan and #N/A are no classes, and nor is the folder in which a tool puts untagged images.
    for label in sorted(missing_labels({entry.label for entry in layout.entries} - {""})):
        names = [entry.name for entry in layout.entries if entry.label == label]
        layout = layout.ignoring(names, f"labelled '{label}'")
    whole = whole_numbers({entry.label for entry in layout.entries} - {""})
    if layout.labelled_by != "table" or not whole:
        return layout
    entries = [entry._replace(label=whole.get(entry.label, "")) for entry in layout.entries]
    return replace(layout, entries=entries).noting("Labels such as 1 and 1.0 are one class")


def set_aside_unlabelled(layout: Layout) -> Layout:
    """A held-out split without labels is no fault, and a stray image without one is."""
    labels = {n: {e.label for e in layout.entries if e.split == n} for n in range(len(SPLITS))}
    blank = {n for n, own in labels.items() if all(map(vocabulary.is_unlabelled, own))} - {TRAIN}
    unlabelled = {n for n in blank if labels[TRAIN].isdisjoint(labels[n] - {""})}
    # A measurement is often not taken, where a class is seldom forgotten.
    known = sorted(set().union(*labels.values()) - {""})
    are_amounts = len(known) > 10 and are_numbers(known)
    entries, skipped, ignored = [], list(layout.skipped), list(layout.ignored)
    for entry in layout.entries:
        if entry.split in unlabelled:
            reason = f"in a {SPLITS[entry.split]} split without labels"
            ignored.append(Skipped(entry.name, reason))
        elif entry.label:
            entries.append(entry)
        elif are_amounts:
            ignored.append(Skipped(entry.name, "without a number"))
        else:
            skipped.append(Skipped(entry.name, "no label"))
    return replace(layout, entries=entries, skipped=tuple(skipped), ignored=tuple(ignored))


def group(layout: Layout, options: Options) -> Layout:
    """Group by what --group names, or else by a column or the part of a name that is a source."""
    if layout.labelled_by != "table" and not layout.group_column and not options.ignores_groups:
        layout = tables.with_groups_beside(layout, options)
    ids = [entry.group for entry in layout.entries]
    if layout.group_column and (note := groups_note(layout.group_column, ids, options)):
        layout = layout.noting(note)
    else:
        layout = group_by_names(layout, options)
    layout = _altered_copies(layout)
    if options.group_by and (loose := sum(entry.group is None for entry in layout.entries)):
        files = plural(loose, layout.tree.medium.noun)
        return layout.warning(f"--group gives no group to {files}.")
    return layout


def group_by_names(layout: Layout, options: Options) -> Layout:
    entries, medium = layout.entries, layout.tree.medium
    keys: list[str | None] = [None] * len(entries)
    may_guess = not options.group and medium != PICTURES
    if options.group_by and entries:
        keys = paths.groups_in_names([entry.name for entry in entries], options.group_by)
    elif may_guess and (found := paths.sources_in_names(entries, medium == SOUNDS)):
        note = f"Groups: by the word in the names, as '{statistics.mode(found)}'"
        layout = replace(layout, guesses_groups=True).noting(f"{note}; --group none turns that off")
        keys = found
    entries = [entry._replace(group=key) for entry, key in zip(entries, keys, strict=True)]
    return replace(layout, entries=entries)


def splits_in_lists(layout: Layout) -> Layout:
    """Where nothing else gives splits, lists of files such as testing_list.txt may."""
    if layout.tables or any(entry.split != TRAIN for entry in layout.entries):
        return layout
    tree = layout.tree
    texts = (n for n in tree.names if has_suffix(n, TEXT_SUFFIXES) and n.count("/") <= 1)
    lists = {stem(name): name for name in texts if not tree.medium.holds(name)}
    held_out = {lists[n]: split for n, split in vocabulary.mentioned_splits(lists).items() if split}
    if len(set(held_out.values())) < len(held_out):  # They are several folds' lists.
        return layout
    locator, splits = Locator(tree), dict[str, int]()
    for name, split in held_out.items():
        lines = read_text(tree, name, None)[0].splitlines()
        cells = (re.sub(r'(?<=\.\w{3})\s.*|[,;\t].*|"', "", line).strip() for line in lines)
        found = [files for files in map(locator.candidates, filter(None, cells)) if len(files) == 1]
        if 2 * len(found) > len(lines):
            splits |= {files[0]: split for files in found}
            layout = replace(layout, tables=(*layout.tables, name))
            layout = layout.noting(f"Given splits: {name} lists {len(found):,} for {SPLITS[split]}")
    entries = [entry._replace(split=splits.get(entry.name, TRAIN)) for entry in layout.entries]
    return replace(layout, entries=entries)


def _without_mp3_copies(layout: Layout) -> Layout:
    names = {entry.name: has_suffix(entry.name, (".mp3",)) for entry in layout.entries}
    others = {name.rpartition(".")[0] for name, is_mp3 in names.items() if not is_mp3}
    copies = (name for name, is_mp3 in names.items() if is_mp3 and name[:-4] in others)
    return layout.ignoring(copies, "with a copy in another format")


def _splits_in_paths(layout: Layout) -> Layout:
    """Where nothing else gives splits, paths such as val/1.png or cat/test/1.png may."""
    if any(entry.split != TRAIN for entry in layout.entries):
        return layout
    folders = [vocabulary.split_folder(entry.name, entry.label) for entry in layout.entries]
    splits = vocabulary.mentioned_splits(sorted(set(folders)))
    if len(set(splits.values())) < 2 or TRAIN not in splits.values():
        return layout
    if folders.count("") > len(folders) / 2:  # A few classes may be named so, as test_tube is.
        return layout
    pairs = zip(layout.entries, folders, strict=True)
    entries = [entry._replace(split=splits.get(folder, TRAIN)) for entry, folder in pairs]
    listed = some([f"{folder}/ is {SPLITS[split]}" for folder, split in splits.items()])
    return replace(layout, entries=entries).noting(f"Given splits: {listed}")


def _altered_copies(layout: Layout) -> Layout:
    def grouped(entry: Entry) -> Entry:
        copy = entry.group is None and _ALTERED_COPY.fullmatch(base_name(entry.name))
        return entry._replace(group=f"{entry.label}/{copy[1]}") if copy else entry

    entries = list(map(grouped, layout.entries))
    if entries == layout.entries:
        return layout
    return replace(layout, entries=entries).noting("Groups: the .rf. copies of each photo")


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
    parts = defaultdict[str, set[str]](set)
    for entry in layout.entries:
        parts[entry.name] |= _parts(entry.label, separator, bool(layout.label_names))
    uses = Counter(part for own in parts.values() for part in sorted(own))
    usual = in_one_spelling(part for part, _ in uses.most_common())
    lists = {name: [usual[part] for part in sorted(own)] for name, own in parts.items()}
    entries = [
        entry._replace(label=BETWEEN_LABELS + BETWEEN_LABELS.join(lists[name]))
        if entry.split in labelled
        else entry
        for name, entry in {entry.name: entry for entry in layout.entries}.items()
    ]
    return replace(layout, entries=entries, task=MULTILABEL)


def _separator(counts: Counter[str], layout: Layout, options: Options) -> str:
    """Return the pattern that parts the labels in a cell, or "" if they are no lists."""
    title = layout.label_name or ""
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
