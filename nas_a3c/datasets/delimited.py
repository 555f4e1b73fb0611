"""The one reader of CSV and its relatives: from a file's bytes to rows of cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from nas_a3c.datasets.trees import Tree
from nas_a3c.errors import InputError
from nas_a3c.text import compact

UTF_8, WINDOWS = "UTF-8", "Windows-1252"
MOST_BYTES = 500_000_000
_GUARD = re.compile("^'(?=[-+=@])")
"""This quote keeps a spreadsheet from running a cell as a formula. `inspect --list` writes it."""


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]


def read_text(tree: Tree, name: str, encoding: str | None, start: int = -1) -> tuple[str, str]:
    """Return the text of a file, or of its first `start` bytes, and the name of its encoding."""
    if start < 0 and tree.size(name) > MOST_BYTES:
        raise InputError(
            f"{tree.path / name} is over {compact(MOST_BYTES, 'B')}. Cut it into several files."
        )
    with tree.open(name) as file:
        content = file.read(start)
    if encoding is None and content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace"), "UTF-16"
    try:
        return content.decode(encoding or UTF_8).removeprefix("\ufeff"), encoding or UTF_8
    except UnicodeError as error:
        if encoding:
            raise InputError(
                f"{tree.path / name} is not {encoding} ({error}). Correct --encoding."
            ) from error
        return content.decode(WINDOWS, errors="replace"), WINDOWS


def rows_in(text: str, delimiter: str, place: object) -> Iterator[Row]:
    """Yield the rows that are not blank. `place` names the file in an error."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            row = Row(line, [_GUARD.sub("", cell.strip()) for cell in cells])
            line = reader.line_num + 1
            if any(row.cells):
                yield row
    except csv.Error as error:  # A cell has grown to the module's limit.
        raise unclosed_quote(place, line) from error


def unclosed_quote(place: object, line: int) -> InputError:
    return InputError(
        f"{place}, line {line}: a cell runs on over the rows below it. Close its quote."
    )
