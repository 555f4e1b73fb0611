"""Whether a tree's inputs are pictures, sounds or logs. Any of them may lie beside the others."""

import re
from collections.abc import Sequence
from dataclasses import replace

from nas_a3c.datasets.delimited import read_text
from nas_a3c.datasets.find import npz
from nas_a3c.datasets.find.layout import Options, base_name, stem
from nas_a3c.datasets.formats import LOGS, PICTURES, SOUNDS, TABLE_SUFFIXES, Medium, has_suffix
from nas_a3c.datasets.spelling import NUMBER
from nas_a3c.datasets.trees import Tree

_OPENING_BYTES = 20_000
_LOOKED_AT = 12


def with_medium(tree: Tree, options: Options) -> Tree:
    if options.kind == "picture":
        return tree
    pictures, sounds = (sum(map(each.may_hold, tree.names)) for each in (PICTURES, SOUNDS))
    medium = replace(LOGS, suffixes=_log_suffixes(tree, 3 * max(pictures, sounds)))
    logs = list(filter(medium.holds, tree.names))
    if options.kind == "signal" and (sounds or logs):
        pictures = 0
    is_one_array = any(npz.holds_inputs(stem(name)) for name in logs if name.endswith(".npy"))
    if len(logs) <= 3 * max(pictures, sounds) or is_one_array:
        return replace(tree, medium=SOUNDS if sounds > pictures else PICTURES)
    if len(logs) <= 3 and (named := _named_in(tree, logs[0], (PICTURES, SOUNDS))):
        return replace(tree, medium=named)  # They lie elsewhere, or are missing.
    return replace(tree, medium=replace(medium, lists=_lists(tree, logs)))


def named_in(tree: Tree, table: str) -> Medium | None:
    """Return the kind of file that a table names, or None if it gives bare ids or names none."""
    logs = replace(LOGS, lists=frozenset([table]))
    named = _named_in(tree, table, (PICTURES, SOUNDS, logs))
    return named if named != logs or len(set(filter(logs.holds, _words(tree, table)))) > 2 else None


def has_table_of_labels(tree: Tree) -> bool:
    """Tell whether a table lists the logs and gives more than their names."""
    tables = (name for name in tree.names if base_name(name) in tree.medium.lists)
    return any(sum(not LOGS.holds(e) for e in _words(tree, name) if e) > 2 for name in tables)


def _named_in(tree: Tree, table: str, among: Sequence[Medium]) -> Medium | None:
    words = _words(tree, table)
    return next((each for each in among if sum(map(each.may_hold, words)) > 1), None)


def _log_suffixes(tree: Tree, least: int) -> tuple[str, ...]:
    """A .txt, .dat or .log file is a log if there are many, and they are mostly numbers."""
    sure = (*TABLE_SUFFIXES, ".npy")
    others = [name for name in tree.names if has_suffix(name, (*sure, ".ts", ".npz"))]
    copied, found = set(map(stem, others)), list(sure)
    for suffix in sorted(set(LOGS.suffixes) - set(sure)):
        own = [name for name in tree.names if has_suffix(name, (suffix,))]
        if len(own) > max(least, len(others) / 4, bool(others)) and stem(own[-1]) not in copied:
            words = list(filter(None, _words(tree, max(own[:_LOOKED_AT], key=tree.size))))
            if 2 * sum(bool(NUMBER.fullmatch(word)) for word in words) > len(words):
                found.append(suffix)
    return tuple(found)


def _lists(tree: Tree, logs: list[str]) -> frozenset[str]:
    """Return the tables near the top that name several of the others."""
    bases = {base_name(name) for name in logs}
    known = bases | {stem(name) for name in bases if not stem(name).isdecimal()}
    tables = [name for name in logs if not has_suffix(name, (".npy",))]
    usual = re.compile("(?i)label|meta|index|annot|train|test|val|list")
    tables.sort(key=lambda name: (name.count("/"), not usual.search(base_name(name))))
    return frozenset(
        base_name(name)
        for name in tables[:_LOOKED_AT]
        if len(known.intersection(map(base_name, _words(tree, name)))) > 2
    )


def _words(tree: Tree, table: str) -> list[str]:
    text = read_text(tree, table, None, _OPENING_BYTES)[0]
    return [each.strip('" ').replace("\\", "/") for each in re.split(r"[,;\t|\r\n ]", text)]
