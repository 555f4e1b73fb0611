"""Which file a table's cell means: a path, or an id without its folder or extension."""

import contextlib
import posixpath
from collections import defaultdict
from functools import cached_property

from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.spelling import loose
from nas_a3c.datasets.trees import Tree
from nas_a3c.errors import InputError


class Locator:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def path(self, cell: str, table: str) -> str:
        """The cell as a path relative to its table."""
        return posixpath.join(posixpath.dirname(table), cell.replace("\\", "/"))

    def respelled(self, path: str) -> str:
        """The path as it is on disk, if there is no such file and one other is spelled like it."""
        found = (
            [] if self.tree.has(path) else self._by_path.get(loose(posixpath.normpath(path)), [])
        )
        return found[0] if len(found) == 1 else path

    def knows(self, cell: str) -> int:
        """2 for a file's id, 1 for another spelling of one, or else 0."""
        return 2 if self._ending_in(cell) else int(bool(self._ending_in(cell, loosely=True)))

    def candidates(self, cell: str, label: str = "", split: int | None = None) -> list[str]:
        """The files that an id may mean, narrowed down by what else its row says."""
        found, in_class = self._ending_in(cell), self._by_ending.get(f"{label}/{cell}", [])
        if not found:
            found = self._ending_in(cell, loosely=True)
            in_class = self._by_loose_ending.get(loose(f"{label}/{cell}"), [])
        found = self._of_split(in_class, split) or self._of_split(found, split)
        if len(found) > 1:
            found = [name for name in found if not vocabulary.is_derived(name)] or found
        if len(found) > 1:
            found = [name for name in found if self.tree.medium.holds(name)] or found
        return found

    def _of_split(self, names: list[str], split: int | None) -> list[str]:
        if split is None or not self._ids_restart:
            return names
        return [name for name in names if _split_of_path(name) in (split, None)]

    def _ending_in(self, cell: str, loosely: bool = False) -> list[str]:
        cell = cell.replace("\\", "/").removeprefix("./")
        if loosely:
            return self._by_loose_ending.get(loose(cell), [])
        if cell in self._by_ending:
            return self._by_ending[cell]
        # A path from another machine ends in the whole of one here.
        tails = (ending for ending in _endings(cell) if ending in self._by_ending.get(ending, ()))
        return [tail] if (tail := next(tails, None)) else []

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in filter(self.tree.medium.may_hold, self.tree.names):
            for ending in _endings(name):
                index[ending].append(name)
                index[ending.removesuffix(".gz").rpartition(".")[0]].append(name)
        return dict(index)

    @cached_property
    def _by_loose_ending(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = defaultdict(list)
        for ending, names in self._by_ending.items():
            index[loose(ending)] += names
        return dict(index)

    @cached_property
    def _by_path(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        with contextlib.suppress(
            InputError
        ):  # A table's folder need not be one that can be listed.
            for name in self.tree.names:
                index[loose(name)].append(name)
        return dict(index)

    @cached_property
    def _ids_restart(self) -> bool:
        """Whether train/1.png and test/1.png both exist."""
        return any(
            len(set(map(_split_of_path, names)) - {None}) > 1
            for names in self._by_ending.values()
            if len(names) > 1
        )


def _split_of_path(name: str) -> int | None:
    splits = map(vocabulary.split_word, reversed(name.split("/")[:-1]))
    return next((split for split in splits if split is not None), None)


def _endings(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
