"""Signs that a layout is wrong. Each returns what was seen and what would settle it, or None."""

import re
from collections import Counter, defaultdict
from contextlib import suppress

from PIL import Image

from nas_a3c.datasets import formats
from nas_a3c.datasets.checks import MAX_SKIPPED
from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.find.layout import Entry, Layout, by_top_folder, stem
from nas_a3c.datasets.find.patterns import LABEL_EXAMPLE
from nas_a3c.datasets.listing import TRAIN, some
from nas_a3c.datasets.trees import Tree, inputs_in
from nas_a3c.errors import InputError
from nas_a3c.text import plural

BY_LAST_FOLDER = "--label-pattern '([^/]+)/[^/]+$'"
_MASK_ENDING = re.compile(
    rf"(?i)[\W_]({'|'.join(sorted(vocabulary.MASKS))})([\W_]\d+)?$|^mask[\W_]"
)


def _nested_data(layout: Layout) -> str | None:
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


def _portions_as_classes(layout: Layout) -> str | None:
    labels = sorted({entry.label for entry in layout.entries} - {""})
    splits = vocabulary.mentioned_splits(labels)
    are_splits = len(splits) == len(labels) and len(set(splits.values())) > 1
    if are_splits or (all(map(vocabulary.is_portion, labels)) and shared_folders(layout)):
        return (
            f"In {layout.tree.path}, {some(labels, 4)} would be the classes, but are named as "
            f"parts of the data. Say where the label is, as in {BY_LAST_FOLDER}."
        )
    return None


def _masks(layout: Layout) -> str | None:
    """Some files are masks of the others. A name alone does not tell, as a class may be 'mask'."""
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
    if not (found := found or _masks_by_content(layout)):
        return None
    return (
        f"{layout.tree.path} has masks among its images ({some(found, 3)}), which would be "
        "learned as pictures. Move them away, or give a --label-pattern that matches only the "
        "images, such as '([^/]+)/images/'."
    )


def _masks_by_content(layout: Layout) -> list[str]:
    """Of two pictures that differ only in their extension, one with few colours is a mask."""
    twins = defaultdict(list)
    for entry in layout.entries if layout.tree.medium == formats.PICTURES else ():
        twins[entry.name.rpartition(".")[0]].append(entry.name)

    def is_flat(name: str) -> bool:
        with suppress(Exception), layout.tree.open(name) as file:  # Decoding reports damage.
            return Image.open(file).convert("RGB").getcolors(16) is not None
        return False

    pairs = [names for names in twins.values() if len(names) > 1]
    flat = (list(filter(is_flat, names)) for names in pairs[:: 1 + len(pairs) // 8])
    return [names[0] for names in flat if len(names) == 1]


def _files_of_sensors(layout: Layout) -> str | None:
    """A recording's sensors are in several files, which would each be taken for a recording."""
    sensors = {}
    for entry in layout.entries if layout.tree.medium.is_logs else ():
        named = vocabulary.words(entry.name).intersection(vocabulary.SENSORS)
        if len(named) == 1 and not named & vocabulary.words(entry.label):
            sensors[vocabulary.SENSORS[min(named)]] = entry.name
    if len(sensors) < 2:
        return None
    return (
        f"{layout.tree.path} has a file for each sensor, such as {some([*sensors.values()], 2)}. "
        "Join each recording's files, as with pandas.merge_asof, or choose one sensor with a "
        "--label-pattern such as '^([^/]+)/.*Acc'."
    )


def _unread_pictures(layout: Layout) -> str | None:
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


def _rows_for_each_label(layout: Layout) -> str | None:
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


def _garbled_labels(layout: Layout) -> str | None:
    garbled = sorted({entry.label for entry in layout.entries if "\ufffd" in entry.label})
    if not garbled:
        return None
    return (
        f"{layout.tables[0]} has labels that are not text in its encoding, such as "
        f"'{garbled[0]}'. Name the encoding, as in --encoding shift_jis, or save it as UTF-8."
    )


DOUBTS = {
    "folders": (_masks, _files_of_sensors, _nested_data, _portions_as_classes, _unread_pictures),
    "pattern": (_masks, _files_of_sensors),
    "table": (_garbled_labels, _rows_for_each_label),
}


def why_unrecognised(tree: Tree) -> InputError:
    """Say why no convention fits a tree, and what would make one fit."""
    images = inputs_in(tree)
    lack = f"{tree.path} has {'no class folders' if images else 'no images or recordings'}"
    unread = {name: advice for name in tree.names if (advice := formats.advice_on(name))}
    if unread:
        ((advice, _),) = Counter(unread.values()).most_common(1)
        example = next(name for name in unread if unread[name] == advice)
        return InputError(f"{lack} that can be read. It has {example}, but {advice}.")
    kinds = (*formats.TABLE_SUFFIXES, ".npz", ".zip")
    if sources := [
        name for name in tree.names if formats.has_suffix(name, kinds) and name not in images
    ]:
        return InputError(f"{lack}. Pass the file to use as --dataset: {some(sources)}.")
    if not images:
        others = f", only {some(tree.names, 3)}" if tree.names else ""
        return InputError(
            f"{lack}{others}. Give JPEG, PNG, BMP, GIF, TIFF, WebP or PPM files with their "
            "extensions; WAV, FLAC, Ogg or MP3 files; CSV logs; or arrays in an .npz."
        )
    if tracks := sorted(
        {f"{n.rpartition('.')[0]}.txt" for n in images} & {*tree.names} - {*images}
    ):
        return InputError(
            f"{lack}. Files such as {tracks[0]} are not read, be they label tracks with starts and "
            "ends or boxes. Cut out what they mark, and put it in a folder for each class."
        )
    top, *more = by_top_folder(images)
    if top and not (more or vocabulary.is_container(top) or vocabulary.split_word(top) is not None):
        lack = f"{tree.path} has only one class, '{top}'"
    return InputError(
        f"{lack}, so nothing labels files such as {images[0]}. Put each class's files in a "
        "sub-folder, or list file names and labels in a CSV file. If the labels are in the names, "
        f"say where, as in {LABEL_EXAMPLE}."
        + (" If they are in a column, name it with --label-column." if tree.medium.is_logs else "")
    )


def shared_folders(layout: Layout) -> list[str]:
    """Return the folders that every class holds alike, if they are several and no splits."""
    inside = [{path.split("/")[0] for path in own} for own in _folders_inside(layout).values()]
    if len(inside) < 2 or len(inside[0]) < 2 or any(tops != inside[0] for tops in inside):
        return []
    return [] if vocabulary.named_splits(inside[0]) else sorted(inside[0])


def _folders_inside(layout: Layout) -> dict[str, set[str]]:
    """Return the folders with images that lie below each class's own."""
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
