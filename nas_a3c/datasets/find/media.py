"""Whether a tree's inputs are pictures, sounds or logs. Any of them may lie beside the others."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from nas_a3c.datasets.find import npz
from nas_a3c.datasets.find.layout import Options, base_name
from nas_a3c.datasets.find.sheets import decode
from nas_a3c.datasets.formats import LOGS, PICTURES, SOUNDS, TABLE_SUFFIXES, Medium, has_suffix
from nas_a3c.datasets.trees import DiskTree, ZipTree

AnyTree = TypeVar("AnyTree", DiskTree, ZipTree)

_OPENING_BYTES = 20_000
_LOOKED_AT = 12


def with_medium(tree: AnyTree, options: Options) -> AnyTree:
    pictures, sounds = (sum(map(each.may_hold, tree.names)) for each in (PICTURES, SOUNDS))
    logs = [name for name in tree.names if LOGS.holds(name)]
    pictures *= options.kind != "signal" or not (sounds or logs)
    if options.kind == "picture":
        return tree
    if len(logs) <= 3 * max(pictures, sounds) or _are_stacks(logs):
        return replace(tree, medium=SOUNDS if sounds > pictures else PICTURES)
    if len(logs) <= 3 and (named := _named_in(tree, logs[0], (PICTURES, SOUNDS))):
        return replace(tree, medium=named)  # They lie elsewhere, or are missing.
    return replace(tree, medium=replace(LOGS, lists=_lists(tree, logs)))


def named_in(tree: DiskTree, table: str) -> Medium | None:
    """The kind of file that a table names, unless it names them by bare ids, or not at all."""
    return _named_in(tree, table, (PICTURES, SOUNDS, replace(LOGS, lists=frozenset([table]))))


def _named_in(tree: DiskTree | ZipTree, table: str, among: Sequence[Medium]) -> Medium | None:
    words = _words(tree, table)
    return next((each for each in among if sum(map(each.may_hold, words)) > 1), None)


def _are_stacks(names: list[str]) -> bool:
    """As x.npy and y.npy are, which hold all the inputs and all the labels."""
    return any(npz.holds_inputs(base_name(name)[:-4]) for name in names if name.endswith(".npy"))


def _lists(tree: DiskTree | ZipTree, logs: list[str]) -> frozenset[str]:
    """The tables near the top that name several of the others."""
    bases = {base_name(name) for name in logs}
    known = bases | {stem for name in bases if not (stem := name[:-4]).isdecimal()}
    tables = [name for name in logs if has_suffix(name, TABLE_SUFFIXES)]
    usual = re.compile("(?i)label|meta|index|annot|train|test|val|list")
    tables.sort(key=lambda name: (name.count("/"), not usual.search(base_name(name))))
    return frozenset(
        base_name(name)
        for name in tables[:_LOOKED_AT]
        if len(known.intersection(map(base_name, _words(tree, name)))) > 2
    )


def _words(tree: DiskTree | ZipTree, table: str) -> list[str]:
    with tree.open(table) as file:
        opening = file.read(_OPENING_BYTES)
    text = decode(opening, None, tree.path / table)[0]
    return [each.strip('" ').replace("\\", "/") for each in re.split(r"[,;\t|\r\n ]", text)]
