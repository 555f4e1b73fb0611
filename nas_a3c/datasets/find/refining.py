"""Conventions that may go with any layout. Each step takes a reading and returns a fuller one."""

import posixpath
import re
from dataclasses import replace

from nas_a3c.datasets.dataset import SPLITS, Skipped
from nas_a3c.datasets.find import patterns, tables, vocabulary
from nas_a3c.datasets.find.reading import (
    Entry,
    Options,
    Reading,
    are_groups,
    base_name,
    groups_note,
)
from nas_a3c.datasets.formats import SOUNDS
from nas_a3c.datasets.listing import TRAIN, some
from nas_a3c.datasets.spelling import missing_labels, whole_numbers
from nas_a3c.datasets.tasks import are_numbers
from nas_a3c.text import plural

_ALTERED_COPY = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]+\.\w+")
"""Roboflow names every augmented copy of photo.jpg as photo_jpg.rf.<hash>.jpg."""


def refine(reading: Reading) -> Reading:
    for step in (_splits_in_paths, _missing_labels, _whole_numbers):
        reading = step(reading)
    return reading


def set_aside_unlabelled(reading: Reading) -> Reading:
    """A held-out split without labels is no fault, and a stray image without one is."""
    labels: dict[int, set[str]] = {split: set() for split in range(len(SPLITS))}
    for entry in reading.entries:
        labels[entry.split].add(entry.label)
    unlabelled = {
        split
        for split, own in labels.items()
        if split != TRAIN
        and all(vocabulary.is_unlabelled(label) for label in own)
        and not (own - {""}) & labels[TRAIN]
    }
    # A measurement is often not taken, where a class is seldom forgotten.
    known = sorted(set().union(*labels.values()) - {""})
    are_amounts = len(known) > 10 and are_numbers(known)
    entries, skipped, ignored = [], list(reading.skipped), list(reading.ignored)
    for entry in reading.entries:
        if entry.split in unlabelled:
            reason = f"in a {SPLITS[entry.split]} split without labels"
            ignored.append(Skipped(entry.name, reason))
        elif entry.label:
            entries.append(entry)
        elif are_amounts:
            ignored.append(Skipped(entry.name, "without a number"))
        else:
            skipped.append(Skipped(entry.name, "no label"))
    return replace(reading, entries=entries, skipped=tuple(skipped), ignored=tuple(ignored))


def group(reading: Reading, options: Options) -> Reading:
    """By what --group names, or else by a column that plainly names a subject or the like."""
    if reading.labelled_by != "table" and not reading.group_column and not options.ignores_groups:
        reading = _with_groups_of(tables.groups_beside(reading.tree, options), reading)
    keys, is_sound = [entry.group for entry in reading.entries], reading.tree.medium == SOUNDS
    if reading.group_column and (options.group_by or are_groups(keys)):
        reading = reading.noting(groups_note(reading.group_column, options))
    elif options.group_by and keys:
        keys = patterns.groups_in_names([entry.name for entry in reading.entries], options.group_by)
    elif not options.group and is_sound and (named := patterns.speakers_in_names(reading.entries)):
        note = f"Groups: by the word in the names, as '{named[0]}'; --group none turns that off"
        keys, reading = named, replace(reading, guesses_groups=True).noting(note)
    else:
        keys = [None] * len(keys)
    entries = [entry._replace(group=key) for entry, key in zip(reading.entries, keys, strict=True)]
    reading = _altered_copies(replace(reading, entries=entries))
    if options.group_by and (loose := sum(entry.group is None for entry in reading.entries)):
        return reading.warning(
            f"--group gives no group to {plural(loose, reading.tree.medium.noun)}."
        )
    return reading


def _with_groups_of(table: Reading | None, reading: Reading) -> Reading:
    if table is None or table.group_column is None:
        return reading
    keys = {posixpath.normpath(entry.name): entry.group for entry in table.entries}
    entries = [entry._replace(group=keys.get(entry.name)) for entry in reading.entries]
    read = (*reading.tables, *table.tables)
    return replace(reading, entries=entries, group_column=table.group_column, tables=read)


def _splits_in_paths(reading: Reading) -> Reading:
    """Where nothing else gives splits, paths such as val/1.png or cat/test/1.png may."""
    if any(entry.split != TRAIN for entry in reading.entries):
        return reading
    folders = list(map(_split_folder, reading.entries))
    splits = vocabulary.mentioned_splits(sorted(set(folders)))
    if len(set(splits.values())) < 2 or TRAIN not in splits.values():
        return reading
    if folders.count("") > len(folders) / 2:  # A few classes may be named so, as test_tube is.
        return reading
    pairs = zip(reading.entries, folders, strict=True)
    entries = [entry._replace(split=splits.get(folder, TRAIN)) for entry, folder in pairs]
    listed = some([f"{folder}/ is {SPLITS[split]}" for folder, split in splits.items()])
    return replace(reading, entries=entries).noting(f"Given splits: {listed}")


def _split_folder(entry: Entry) -> str:
    for folder in reversed(entry.name.split("/")[:-1]):
        if folder != entry.label and vocabulary.split_word(folder) is not None:
            return folder
    return ""


def _missing_labels(reading: Reading) -> Reading:
    """nan and #N/A are no classes, and nor is the folder in which a tool puts untagged images."""
    missing = missing_labels({entry.label for entry in reading.entries} - {""})
    unlabelled = (entry for entry in reading.entries if entry.label in missing)
    return replace(
        reading,
        entries=[entry for entry in reading.entries if entry.label not in missing],
        ignored=(*reading.ignored, *(Skipped(e.name, f"labelled '{e.label}'") for e in unlabelled)),
    )


def _whole_numbers(reading: Reading) -> Reading:
    """In a column of numbers, 1 and 1.0 are one label."""
    whole = whole_numbers({entry.label for entry in reading.entries} - {""})
    if reading.labelled_by != "table" or not whole:
        return reading
    entries = [entry._replace(label=whole.get(entry.label, "")) for entry in reading.entries]
    return replace(reading, entries=entries).noting("Labels such as 1 and 1.0 are one class")


def _altered_copies(reading: Reading) -> Reading:
    def grouped(entry: Entry) -> Entry:
        copy = entry.group is None and _ALTERED_COPY.fullmatch(base_name(entry.name))
        return entry._replace(group=f"{entry.label}/{copy[1]}") if copy else entry

    entries = list(map(grouped, reading.entries))
    if entries == reading.entries:
        return reading
    return replace(reading, entries=entries).noting("Groups: the .rf. copies of each photo")
