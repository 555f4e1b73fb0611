"""Signs that a layout is wrong. Each returns what was seen and what would settle it, or None."""

import re
from collections import defaultdict
from collections.abc import Callable

from nas_a3c.datasets import formats
from nas_a3c.datasets.checks import MAX_SKIPPED
from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.find.layout import Entry, Layout, Options, by_top_folder, stem
from nas_a3c.datasets.listing import TRAIN, some
from nas_a3c.text import plural

Doubt = Callable[[Layout, Options], str | None]

BY_LAST_FOLDER = "--label-pattern '([^/]+)/[^/]+$'"
_MASK_ENDING = re.compile(
    rf"(?i)[\W_]({'|'.join(sorted(vocabulary.MASKS))})([\W_]\d+)?$|^mask[\W_]"
)


def _nested_data(layout: Layout, options: Options) -> str | None:
    """A folder that was taken for a class holds classes or splits of its own."""
    inside = _folders_inside(layout)
    for label, paths in inside.items():
        tops = by_top_folder(f"{path}/" for path in paths)
        splits = vocabulary.named_splits(tops)
        in_splits = [by_top_folder(tops[top]).keys() - {""} for top in splits]
        repeats_classes = (
            len({f for p in paths for f in p.split("/")} & inside.keys() - {label}) > 1
        )
        has_split_classes = len(in_splits) > 1 and len(in_splits[0] & in_splits[1]) > 1
        is_container = vocabulary.is_container(label) and len(tops) > 1
        if repeats_classes or has_split_classes or is_container:
            return (
                f"In {layout.tree.path}, '{label}' would be a class, but it holds "
                f"{some(sorted(tops), 3)} as a data set does. Pass that folder as --dataset, or "
                "move it away."
            )
    return None


def _portions_as_classes(layout: Layout, options: Options) -> str | None:
    labels = sorted({entry.label for entry in layout.entries} - {""})
    splits = vocabulary.mentioned_splits(labels)
    are_splits = len(splits) == len(labels) and len(set(splits.values())) > 1
    if are_splits or (all(map(vocabulary.is_portion, labels)) and shared_folders(layout)):
        return (
            f"In {layout.tree.path}, {some(labels, 4)} would be the classes, but are named as "
            f"parts of the data. Say where the label is, as in {BY_LAST_FOLDER}."
        )
    return None


def _masks(layout: Layout, options: Options) -> str | None:
    """Files named as masks that share their names with other images. A class may be 'mask'."""
    labels: dict[tuple[int, str], set[str]] = defaultdict(set)
    marked = []
    for entry in layout.entries:
        folders = [folder for folder in entry.name.split("/")[:-1] if _is_mask_folder(folder)]
        original = _MASK_ENDING.sub("", stem(entry.name))
        if folders or original != stem(entry.name):
            marked.append((entry, original))
        else:
            labels[entry.split, original].add(entry.label)
    twins = [(entry, labels.get((entry.split, original), set())) for entry, original in marked]
    inside = _folders_inside(layout)
    with_images = {label for label in inside if any(map(vocabulary.is_container, inside[label]))}
    if all("masks" in paths for paths in inside.values()):
        with_images = set(inside)
    found = [
        entry.name
        for entry, theirs in twins
        if entry.label in theirs
        or (entry.label in with_images and _is_mask_folder(_below_class(entry)))
    ]
    if not found and all(len(theirs) == 1 for _, theirs in twins):  # A folder of nothing but masks.
        classes = {label for _, theirs in twins for label in theirs}
        if len(classes) > 1 or any(map(vocabulary.is_container, classes)):
            found = [entry.name for entry, _ in twins]
    if not found:
        return None
    return (
        f"{layout.tree.path} has masks among its images ({some(found, 3)}), which would be "
        "learned as pictures. Move them away, or give a --label-pattern that matches only the "
        "images, such as '([^/]+)/images/'."
    )


def _unread_pictures(layout: Layout, options: Options) -> str | None:
    """Many of the pictures are of a format that is not read, and have no converted copy."""
    converted = {stem(entry.name) for entry in layout.entries}
    has_splits = any(entry.split != TRAIN for entry in layout.entries)
    used = by_top_folder(entry.name for entry in layout.entries)
    unread = [
        name
        for name in layout.tree.names
        if formats.has_suffix(name, layout.tree.medium.unread)
        and "/" in name
        and stem(name.removesuffix(".gz")) not in converted
        and (not has_splits or name.partition("/")[0] in used)
    ]
    if len(unread) <= MAX_SKIPPED * (len(unread) + len(layout.entries)):
        return None
    return (
        f"{layout.tree.path} has {plural(len(unread), 'file')} such as {unread[0]}: "
        f"{formats.advice_on(unread[0])}, or move them away."
    )


def _rows_for_each_label(layout: Layout, options: Options) -> str | None:
    labels = defaultdict(set)
    for entry in filter(lambda entry: entry.label, layout.entries):
        labels[entry.name].add(entry.label)
    several = [name for name, own in labels.items() if len(own) > 1]
    if len(several) <= max(1, MAX_SKIPPED * len(labels)):
        return None
    return (
        f"{some(layout.tables, 3)} gives {plural(len(several), 'file')} several labels, as "
        f"{several[0]} has {some(sorted(labels[several[0]]))}. Keep one row for each, or add "
        "--task multilabel."
    )


def _garbled_labels(layout: Layout, options: Options) -> str | None:
    garbled = sorted({entry.label for entry in layout.entries if "\ufffd" in entry.label})
    if not garbled:
        return None
    return (
        f"{layout.tables[0]} has labels that are not text in its encoding, such as "
        f"'{garbled[0]}'. Name the encoding, as in --encoding shift_jis, or save it as UTF-8."
    )


DOUBTS: dict[str, tuple[Doubt, ...]] = {
    "folders": (_masks, _nested_data, _portions_as_classes, _unread_pictures),
    "pattern": (_masks,),
    "table": (_garbled_labels, _rows_for_each_label),
}


def shared_folders(layout: Layout) -> list[str]:
    """The folders that every class holds, if each holds the same several and they are no splits."""
    inside = [{path.split("/")[0] for path in own} for own in _folders_inside(layout).values()]
    if len(inside) < 2 or len(inside[0]) < 2 or any(tops != inside[0] for tops in inside):
        return []
    return [] if vocabulary.named_splits(inside[0]) else sorted(inside[0])


def _folders_inside(layout: Layout) -> dict[str, set[str]]:
    """For each class, the paths of the folders below its own that hold images."""
    inside: dict[str, set[str]] = {}
    for entry in filter(lambda entry: entry.label, layout.entries):
        inside.setdefault(entry.label, set()).add(_below_class(entry))
    return {label: paths - {""} for label, paths in inside.items()}


def _below_class(entry: Entry) -> str:
    folders = entry.name.split("/")[:-1]
    if entry.label not in folders:
        return ""
    # In train/train/1.png, the class is the second.
    last = len(folders) - folders[::-1].index(entry.label)
    return "/".join(folders[last:])


def _is_mask_folder(folder: str) -> bool:
    own = vocabulary.words(folder)
    telling = vocabulary.MASKS | {"label", "labels", "annotation", "annotations"}
    return bool(own & telling) and own <= telling | {"ground", "binary", "images"}
