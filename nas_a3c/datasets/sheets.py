"""Finding the table in a CSV or TSV file, however a spreadsheet or a person saved it."""

import codecs
import csv
import io
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nas_a3c.datasets.images import is_image_name
from nas_a3c.errors import InputError

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]


@dataclass(frozen=True)
class Sheet:
    path: Path
    text: str
    delimiter: str
    header: Row | None
    sample: list[Row]
    """The first rows that name a file."""

    def rows(self) -> Iterator[Row]:
        """All below the header, without blank rows or repeats of the header."""
        start = self.header.line + 1 if self.header else self.sample[0].line
        titles = self.header.cells if self.header else None
        try:
            for row in _rows(self.text, self.delimiter):
                if row.line >= start and row.cells != titles:
                    yield row
        except csv.Error as error:
            raise InputError(
                f"{self.path} is not valid CSV ({error}). Check its quotes."
            ) from error


def read_sheet(path: Path) -> Sheet:
    """The delimiter and header are found from the one thing that is known: rows name files."""
    text = _decode(path.read_bytes())
    tops = {delimiter: _first_rows(text, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(tops, key=lambda delimiter: _fit(tops[delimiter], path.parent))
    rows = tops[delimiter]
    sample = [row for row in rows if any(file_score(cell, path.parent) for cell in row.cells)]
    if not sample:
        raise InputError(
            f"{path} names no image files. Each row needs a label and an image's path, with its "
            f"extension, relative to {path.parent.resolve()}."
        )
    above = [row for row in rows if row.line < sample[0].line and len(row.filled) > 1]
    # Titles lie above the header, and a row of units or a broken row may lie below it.
    header = max(reversed(above), key=lambda row: _header_fit(row, sample[0]), default=None)
    return Sheet(path, text, delimiter, header, sample)


def file_name(cell: str) -> str:
    return cell.replace("\\", "/")


def file_score(cell: str, root: Path) -> int:
    """How much a cell looks like an image's path: 0 for not at all."""
    return 2 * is_file(cell, root) + is_image_name(cell)


def is_file(cell: str, root: Path) -> bool:
    # Path.is_file raises on text that is too long for a name.
    return os.path.isfile(root / file_name(cell))  # noqa: PTH113


def plain(title: str) -> str:
    """A column's title without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", title.casefold())


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        row = Row(line, [cell.strip() for cell in cells])
        line = reader.line_num + 1
        if any(row.cells):
            yield row


def _first_rows(text: str, delimiter: str) -> list[Row]:
    try:
        return list(itertools.islice(_rows(text, delimiter), _SAMPLE_ROWS))
    except csv.Error:
        return []


def _fit(rows: list[Row], root: Path) -> int:
    return sum(
        max(file_score(cell, root) for cell in row.cells) for row in rows if len(row.cells) > 1
    )


def _header_fit(row: Row, first: Row) -> tuple[bool, int]:
    names_files = any(re.search("file|path|image|img", plain(cell)) for cell in row.cells)
    return set(row.filled) >= set(first.filled[1:]) and names_files, len(row.filled)
