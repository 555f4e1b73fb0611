"""The labels, splits and groups that the names of folders and of files give."""

import re
import sys
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from nas_a3c.datasets.dataset import SPLITS
from nas_a3c.datasets.find import tables, vocabulary
from nas_a3c.datasets.find.layout import Entry, Layout, Options, base_name, by_top_folder, stem
from nas_a3c.datasets.formats import PICTURES
from nas_a3c.datasets.listing import TRAIN
from nas_a3c.datasets.trees import Tree, inputs_in
from nas_a3c.errors import InputError

_BY_FOLDERS = "Labels: the folders' names"
LABEL_EXAMPLE = r"--label-pattern '^([a-z]+)\.' for cat.1.jpg"
_LABEL_ADVICE = f"Put round brackets about the label, as in {LABEL_EXAMPLE}."
_GROUP_ADVICE = (
    "Give a column's name, or a regular expression for the part that names share, "
    "such as '^(.+)_' for coin7_front.jpg and coin7_back.jpg."
)
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_SUBJECT = re.compile(
    r"(?i)(?<![a-z\d.])((subject|subj|sub|user|participant|patient|person|speaker|actor|volunteer)"
    r"[-_ ]?|[sp])\d+"
)


def class_folders(tree: Tree, options: Options) -> Layout | None:
    images = inputs_in(tree)
    tops = by_top_folder(images).keys() - {""}
    is_lone = len(tops) < 2 and tops.isdisjoint(options.classes)
    if is_lone or _are_splits(tops):
        return None
    return Layout(tree, "folders", _labelled("", images, TRAIN)).noting(_BY_FOLDERS)


def split_folders(tree: Tree, options: Options) -> Layout | None:
    """Recognise train/ and test/, each with class folders, with a table, or without labels."""
    tops = by_top_folder(inputs_in(tree))
    tops.pop("", None)
    splits = vocabulary.named_splits(tops)
    classes, entries, found = set[str](), dict[str, list[Entry]](), dict[str, int]()
    for top in sorted(splits, key=splits.__getitem__):
        folder, inside = _unwrapped(f"{top}/", tops[top], classes)
        entries[top] = _labelled(folder, inside, splits[top])
        labels = {entry.label for entry in entries[top]}
        has_classes = any(label in classes or not _holds_no_class(label) for label in labels)
        table = tables.table_of(tree, top, folder, splits[top], options)
        if table and (not has_classes or options.names_a_column):
            found[table], entries[top] = splits[top], []
        elif not has_classes:
            entries[top] = [Entry(folder + name, "", splits[top]) for name in inside]
        elif splits[top] == TRAIN:
            classes |= labels

    # Beside bus/ and car/, train/ may well be a class.
    if not (TRAIN in found.values() or len(classes) > 1 or (classes and _are_splits(tops))):
        return None
    layout = tables.read_tables(tree, found, options) if found else Layout(tree, "folders", [])
    from_folders = [entry for top in tops for entry in entries.get(top, ())]
    layout = replace(layout, entries=from_folders + layout.entries)
    if classes:
        layout = replace(layout, labelled_by="folders").noting(_BY_FOLDERS)
    listed = ", ".join(f"{top}/ is {SPLITS[splits[top]]}" for top in entries)
    return layout.noting(f"Given splits: {listed}")


def _labelled(folder: str, names: list[str], split: int) -> list[Entry]:
    return [Entry(folder + e, sys.intern(e.partition("/")[0]), split) for e in names if "/" in e]


def _are_splits(tops: Collection[str]) -> bool:
    """Tell whether the names alone rule out that these folders are classes."""
    splits = vocabulary.named_splits(tops)
    is_plain = all(top.lower() in vocabulary.PLAIN_SPLITS for top in splits)
    is_evident = TRAIN in splits.values() and (len(splits) > 1 or not is_plain)
    return len(splits) == len(tops) or is_evident


def _unwrapped(folder: str, names: list[str], classes: set[str]) -> tuple[str, list[str]]:
    """Go down through seg_train/seg_train/ and the like, to where the classes are."""
    while len(tops := by_top_folder(names)) == 1:
        ((top, inside),) = tops.items()
        has_folders = any("/" in name for name in inside)
        is_wrapper = (
            _holds_no_class(top)
            or top == folder.split("/")[-2]
            or (has_folders and (not classes or bool(classes & by_top_folder(inside).keys())))
        )
        if not top or top in classes or not is_wrapper:
            break
        folder, names = f"{folder}{top}/", inside
    return folder, names


def _holds_no_class(folder: str) -> bool:
    is_plain_split = vocabulary.SPLIT_WORDS.get(folder.lower(), TRAIN) != TRAIN
    return vocabulary.is_container(folder) or vocabulary.is_unlabelled(folder) or is_plain_split


def labels_in_names(tree: Tree, options: Options) -> Layout | None:
    pattern = options.label_pattern
    if not pattern or not (names := inputs_in(tree)):
        return None
    matches = zip(names, _matches(names, pattern, "--label-pattern", _LABEL_ADVICE), strict=True)
    entries = [Entry(name, label) for name, match in matches if match and (label := _label(match))]
    return Layout(tree, "pattern", entries).noting("Labels: from the names, by --label-pattern")


def labels_before_dots(tree: Tree, options: Options) -> Layout | None:
    """Recognise recordings as Edge Impulse exports them: training/walk.3k2j.csv."""
    parts = {name: base_name(name).split(".") for name in inputs_in(tree)}
    labels = {own[0] for own in parts.values()}
    is_named_so = all(len(own) > 2 for own in parts.values()) and len(labels) <= len(parts) / 2
    are_classes = len(labels) > 1 or not labels.isdisjoint(options.classes)
    if tree.medium == PICTURES or not (is_named_so and are_classes):
        return None
    layout = Layout(tree, "pattern", [Entry(name, own[0]) for name, own in parts.items()])
    unlabelled = (name for name, own in parts.items() if own[0] in ("testing", "training"))
    layout = layout.ignoring(unlabelled, "named for a split, not a label")
    return layout.noting("Labels: the names, up to their first dot")


def groups_in_names(names: Sequence[str], pattern: str) -> list[str | None]:
    matches = _matches(names, pattern, "--group", _GROUP_ADVICE)
    return [repr(match.groups() or match[0]) if match else None for match in matches]


def sources_in_names(entries: Sequence[Entry], is_sound: bool) -> list[str | None] | None:
    """Find the part of recordings' names that tells who or what was recorded, if there is one.

    That is a word that recurs across the labels (7_theo_32.wav), a numbered subject (user3/1.csv),
    or a long id that a few files share. A fifth of the files may be named otherwise.
    """
    parts = [re.findall(rf"{_UUID}|[^-_ .]+", stem(entry.name)) for entry in entries]
    ((usual, _),) = Counter(map(len, parts)).most_common(1) or [(0, 0)]
    places = [[own[n] if len(own) == usual else None for own in parts] for n in range(usual)]
    subjects = [found[0] if found else None for found in (_SUBJECT.search(e.name) for e in entries)]

    def is_speaker(counts: Counter[str], labels: Counter[str]) -> bool:
        names = sum(not word.isdecimal() if is_sound else word.isalpha() for word in counts)
        recur = 2 * sum(counts[word] for word in counts if labels[word] > 1) > counts.total()
        are_few = len(counts) <= counts.total() / (4 if is_sound else 2)
        return recur and are_few and 2 * names > len(counts)

    def is_source(counts: Counter[str], labels: Counter[str]) -> bool:
        are_ids = all(re.search(r"\d", word) for word in counts) and max(map(len, counts)) >= 5
        are_many = len(counts) >= max(8, 3 * len({entry.label for entry in entries}))
        return are_ids and are_many and labels.total() <= 1.1 * len(counts) < counts.total()

    def is_subject(counts: Counter[str], labels: Counter[str]) -> bool:
        return len(counts) < counts.total()

    rules = [*((own, is_speaker) for own in places), (subjects, is_subject)]
    for own, rule in rules + [(own, is_source) for own in places if is_sound]:
        counts = Counter(filter(None, own))
        pairs = {(word, entry.label) for word, entry in zip(own, entries, strict=True) if word}
        are_usual = len(counts) > 3 and counts.total() >= 0.8 * len(entries)
        if are_usual and rule(counts, Counter(word for word, _ in pairs)):
            return [word or entry.name for word, entry in zip(own, entries, strict=True)]
    return None


def _label(match: re.Match[str]) -> str:
    if "label" in match.re.groupindex:
        return match["label"]
    parts = [part for part in match.groups() if part is not None] if match.re.groups else [match[0]]
    if len(parts) > 1:
        raise InputError(
            f"--label-pattern finds several parts in {match.string}: {', '.join(parts)}. "
            "Keep round brackets for the label, and write the others as (?:...)."
        )
    return "".join(parts)


def _matches(
    names: Sequence[str], pattern: str, option: str, advice: str
) -> list[re.Match[str] | None]:
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise InputError(f"{option} '{pattern}' is not understood ({error}). {advice}") from error
    matches = [search(name if "/" in pattern else base_name(name)) for name in names]
    if not any(matches):
        raise InputError(
            f"{option} '{pattern}' matches no name, such as {names[0]}; it sees the folders only "
            f"if it holds a /. {advice}"
        )
    return matches
