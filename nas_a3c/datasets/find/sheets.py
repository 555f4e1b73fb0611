"""Finding the table in a CSV or TSV file, and the files that its cells mean."""

import contextlib
import itertools
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from nas_a3c.datasets.delimited import Row, read_text, rows_in, unclosed_quote
from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.find.layout import by_key
from nas_a3c.datasets.find.vocabulary import plain
from nas_a3c.datasets.formats import has_suffix
from nas_a3c.datasets.spelling import loose
from nas_a3c.datasets.trees import Tree
from nas_a3c.errors import InputError

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200


class Locator:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def path(self, cell: str, table: str) -> str:
        return posixpath.join(posixpath.dirname(table), cell.replace("\\", "/"))

    def respelled(self, path: str) -> str:
        """Return the path as it is on disk, if just one file is spelled like it."""
        if self.tree.has(path):
            return path
        found = self._by_path.get(loose(posixpath.normpath(path)), [])
        return found[0] if len(found) == 1 else path

    def knows(self, cell: str) -> int:
        """Return 2 for a file's id, 1 for another spelling of one, or else 0."""
        return 2 if self._ending_in(cell) else int(bool(self._ending_in(cell, loosely=True)))

    def candidates(self, cell: str, label: str = "", split: int | None = None) -> list[str]:
        """Return the files that an id may mean, narrowed down by what else its row says."""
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
        """The files by the ends of their paths, with and without the extension."""
        return by_key(
            (spelled, name)
            for name in filter(self.tree.medium.may_hold, self.tree.names)
            for ending in _endings(name)
            for spelled in (ending, ending.removesuffix(".gz").rpartition(".")[0])
        )

    @cached_property
    def _by_loose_ending(self) -> dict[str, list[str]]:
        return by_key((loose(end), n) for end, names in self._by_ending.items() for n in names)

    @cached_property
    def _by_path(self) -> dict[str, list[str]]:
        with contextlib.suppress(InputError):  # A table's folder may refuse to be listed.
            return by_key((loose(name), name) for name in self.tree.names)
        return {}

    @cached_property
    def _ids_restart(self) -> bool:
        """This is true if splits share ids, as train/1.png and test/1.png do."""
        shared = (names for names in self._by_ending.values() if len(names) > 1)
        return any(len(set(map(_split_of_path, names)) - {None}) > 1 for names in shared)


def _split_of_path(name: str) -> int | None:
    return vocabulary.split_word(vocabulary.split_folder(name))


def _endings(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def is_remark(row: Row) -> bool:
    """Tell whether a row begins as a total, or as a row of units, does."""
    return bool(re.match(r"(?i)[(\[].*[)\]]$|(grand )?total:?$", row.cells[row.filled[0]]))


@dataclass(frozen=True)
class Sheet:
    locator: Locator
    name: str
    text: str
    encoding: str
    by_id: bool = False
    """This is true if the rows name files without their extension."""
    delimiter: str = ","
    header: Row | None = None
    sample: tuple[Row, ...] = ()
    """The first rows that name a file."""

    @property
    def path(self) -> Path:
        return self.locator.tree.path / self.name

    @cached_property
    def used(self) -> list[int]:
        rows = [self.header, *self.sample] if self.header else self.sample
        return sorted({column for row in rows for column in row.filled})

    def rows(self) -> Iterator[Row]:
        """Yield the rows below the header, without blank rows or repeats of the header."""
        start = self.header.line + 1 if self.header else self.sample[0].line
        titles = self.header.cells if self.header else None
        return (row for row in _rows(self) if row.line >= start and row.cells != titles)

    @property
    def titles(self) -> list[str]:
        return list(map(self.title, range(self.used[-1] + 1)))

    def title(self, column: int) -> str:
        return self.header.cell(column) if self.header else ""

    def is_path(self, cell: str) -> bool:
        return self.locator.tree.has(self.locator.path(cell, self.name))

    def file_score(self, cell: str) -> int:
        """Rate how much a cell looks like an input's name, from 0 for not at all."""
        if self.by_id:
            return self.locator.knows(cell)
        return 2 * self.is_path(cell) + self.locator.tree.medium.may_hold(cell)


def read_sheet(locator: Locator, name: str, encoding: str | None) -> Sheet | None:
    """Find the delimiter and the header by which cells name files. Return None if none do."""
    bare = Sheet(locator, name, *read_text(locator.tree, name, encoding))
    delimiters = _DELIMITERS + (" " if has_suffix(name, (".txt",)) else "")
    for by_id in (False, True):
        sheet = max((replace(bare, by_id=by_id, delimiter=d) for d in delimiters), key=_fit)
        rows = _first_rows(sheet)
        if sample := [row for row in rows if any(map(sheet.file_score, row.cells))]:
            return _with_header(sheet, rows, sample)
    for delimiter in _DELIMITERS:  # An unclosed quote may have swallowed every row.
        list(itertools.islice(_rows(replace(bare, delimiter=delimiter)), 2))
    return None


def _with_header(sheet: Sheet, rows: list[Row], sample: list[Row]) -> Sheet:
    above = [row for row in rows if row.line < sample[0].line and len(row.filled) > 1]
    if sheet.by_id:  # A row whose file is missing is told from a header by the values it shares.
        seen = {pair for row in sample for pair in enumerate(row.cells) if pair[1]}
        missing = [
            row for row in above if seen.intersection(enumerate(row.cells)) and not _is_titled(row)
        ]
        above, sample = [row for row in above if row not in missing], missing + sample
    # Titles lie above the header, and a row of units or a broken row may lie below it.
    header = max(reversed(above), key=lambda row: _header_fit(row, sample[0]), default=None)
    return replace(sheet, header=header, sample=tuple(sample))


def _rows(sheet: Sheet) -> Iterator[Row]:
    """A note may run over several lines, but not over the rows that follow it."""
    for row in rows_in(sheet.text, sheet.delimiter, sheet.path):
        line = row.line
        for column, cell in enumerate(row.cells):
            further = re.split(r"\r\n?|\n", cell)[1:] if "\n" in cell or "\r" in cell else []
            for pieces in (text.split(sheet.delimiter) for text in further):
                names_file = any(sheet.file_score(piece.strip('" ')) for piece in pieces)
                if names_file and len(pieces) > max(1, column):
                    raise unclosed_quote(sheet.path, line)
            line += len(further)
        yield row


def _first_rows(sheet: Sheet) -> list[Row]:
    rows: list[Row] = []
    with contextlib.suppress(InputError):  # This may be the wrong delimiter.
        rows.extend(itertools.islice(_rows(sheet), _SAMPLE_ROWS))
    return rows


def _fit(sheet: Sheet) -> tuple[int, int]:
    """Rate how well the delimiter cuts out file names, and then how many rows it cuts at all."""
    rows = [row for row in _first_rows(sheet) if len(row.cells) > 1]
    score = sum(max(map(sheet.file_score, row.cells)) for row in rows)
    return score, len(rows) if score else 0


def _is_titled(row: Row) -> bool:
    return any(re.fullmatch(r"\D*(file|path|image|img)\D*|id\D*", plain(c)) for c in row.cells)


def _header_fit(row: Row, first: Row) -> tuple[bool, int]:
    names_files = any(re.search("file|path|image|img", plain(cell)) for cell in row.cells)
    return set(row.filled) >= set(first.filled[1:]) and names_files, len(row.filled)
