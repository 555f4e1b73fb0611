"""Labels and groups that a regular expression finds in file names."""

import re
from collections import Counter
from collections.abc import Sequence

from nas_a3c.datasets.find.layout import Entry, Layout, Options, base_name, stem
from nas_a3c.datasets.formats import PICTURES
from nas_a3c.datasets.trees import Tree, inputs_in
from nas_a3c.errors import InputError

LABEL_EXAMPLE = r"--label-pattern '^([a-z]+)\.' for cat.1.jpg"
_LABEL_ADVICE = f"Put round brackets about the label, as in {LABEL_EXAMPLE}."
_GROUP_ADVICE = (
    "Give a column's name, or a regular expression for the part that names share, "
    "such as '^(.+)_' for coin7_front.jpg and coin7_back.jpg."
)


def labels_in_names(tree: Tree, options: Options) -> Layout | None:
    pattern = options.label_pattern
    if not pattern or not (names := inputs_in(tree)):
        return None
    matches = _matches(names, pattern, "--label-pattern", _LABEL_ADVICE)
    entries = [
        Entry(name, label)
        for name, match in zip(names, matches, strict=True)
        if match and (label := _label(match))
    ]
    return Layout(tree, "pattern", entries).noting("Labels: from the names, by --label-pattern")


def labels_before_dots(tree: Tree, options: Options) -> Layout | None:
    """Recordings as Edge Impulse exports them: training/walk.3k2j.csv."""
    parts = {name: base_name(name).split(".") for name in inputs_in(tree)}
    labels = {own[0] for own in parts.values()}
    is_named_so = all(len(own) > 2 for own in parts.values()) and len(labels) <= len(parts) / 2
    are_classes = len(labels) > 1 or not labels.isdisjoint(options.classes)
    if tree.medium == PICTURES or not (is_named_so and are_classes):
        return None
    entries = [Entry(name, own[0]) for name, own in parts.items()]
    return Layout(tree, "pattern", entries).noting("Labels: the names, up to their first dot")


def groups_in_names(names: Sequence[str], pattern: str) -> list[str | None]:
    matches = _matches(names, pattern, "--group", _GROUP_ADVICE)
    return [repr(match.groups() or match[0]) if match else None for match in matches]


def speakers_in_names(entries: Sequence[Entry]) -> list[str | None] | None:
    """A word that recurs across the labels, as in 7_theo_32.wav, tells who or what was heard."""
    parts = [re.split(r"[-_ .]", stem(entry.name)) for entry in entries]
    if not parts or len(set(map(len, parts))) > 1:
        return None
    for own in zip(*parts, strict=True):
        counts = Counter(own)
        labels = Counter(word for word, _ in set(zip(own, (e.label for e in entries), strict=True)))
        are_names = 2 * sum(not word.isdecimal() for word in counts) > len(counts)
        recur = 2 * sum(counts[word] for word in counts if labels[word] > 1) > len(own)
        if are_names and recur and 3 < len(counts) <= len(own) / 4:
            return list(own)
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
