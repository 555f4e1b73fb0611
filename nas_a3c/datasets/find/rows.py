"""What each row of a table says."""

import sys
from dataclasses import dataclass
from functools import cached_property

from nas_a3c.datasets.dataset import Skipped
from nas_a3c.datasets.delimited import Row
from nas_a3c.datasets.find.columns import Columns, number
from nas_a3c.datasets.find.layout import Entry
from nas_a3c.datasets.find.sheets import Sheet, is_remark
from nas_a3c.datasets.listing import BETWEEN_LABELS, some
from nas_a3c.datasets.spelling import is_missing
from nas_a3c.errors import InputError


@dataclass(frozen=True)
class RowReader:
    sheet: Sheet
    columns: Columns
    split: int
    """Rows that name no split belong to this one."""

    def read(self, row: Row) -> Entry | Skipped | None:
        """Return None for a row that is not about an input."""
        cell = row.cell(self.columns.file)
        labels = "".join(row.cell(column) for column in self.columns.labels)
        if not (cell or labels.strip("-")) or self._is_note(row, cell, labels):
            return None
        self._require_sound(row, cell + labels)
        if not cell:
            return Skipped(self._place(row), "no file name")
        label = sys.intern(self._label(row))
        split = self._split(row, label)
        name = self._file(row, cell, label, split)
        group = "" if self.columns.group is None else row.cell(self.columns.group)
        return Entry(name, label, split, None if is_missing(group) else group)

    @cached_property
    def _has_paths(self) -> bool:
        """If some rows are whole paths, one that is not is missing, and is not looked for."""
        return any(self.sheet.is_path(row.cell(self.columns.file)) for row in self.sheet.sample)

    def _is_note(self, row: Row, cell: str, labels: str) -> bool:
        """Tell whether the row is a comment, a footnote, a total or the columns' units."""
        is_comment = row.cells[row.filled[0]].startswith("#")
        if not (is_remark(row) or is_comment or row.filled == [0]) or self.sheet.is_path(cell):
            return False
        if self.sheet.locator.tree.medium.may_hold(cell):
            return is_comment and row.filled == [0]
        is_id = self.sheet.by_id and cell and labels and " " not in cell and not is_remark(row)
        return not is_id and not (self.sheet.by_id and self.sheet.locator.knows(cell))

    def _require_sound(self, row: Row, text: str) -> None:
        sheet, place = self.sheet, self._place(row)
        if "\n" in text or "\r" in text:
            raise InputError(
                f"{place}: a file name or label runs over several lines. Close its quote."
            )
        if row.filled[-1] >= len((sheet.header or sheet.sample[0]).cells):
            raise InputError(
                f"{place} has more cells than the first row: {some(row.cells)}. "
                f'Put "quotes" round any value that holds {sheet.delimiter!r}.'
            )

    def _label(self, row: Row) -> str:
        if len(self.columns.labels) == 1:
            return row.cell(self.columns.labels[0])
        cells = {self.sheet.title(at): number(row.cell(at)) for at in self.columns.labels}
        marked = [title for title, cell in cells.items() if cell != 0]
        if parts := [title for title in marked if cells[title] != 1]:
            raise InputError(
                f"{self._place(row)} has neither 0 nor 1 for {some(parts)}. Correct it, or learn "
                "a single column with --label-column."
            )
        return BETWEEN_LABELS.join(title.replace(BETWEEN_LABELS, "/") for title in marked)

    def _split(self, row: Row, label: str) -> int:
        if self.columns.split is None:
            return self.split
        word = row.cell(self.columns.split)
        if label and word.lower() not in self.columns.splits:
            raise InputError(
                f"{self._place(row)}: '{word}' is not a split. Write train, val or test."
            )
        return self.columns.splits.get(word.lower(), self.split)

    def _file(self, row: Row, cell: str, label: str, split: int) -> str:
        locator = self.sheet.locator
        found = [] if self._has_paths else locator.candidates(cell, label, split)
        if len(found) > 1:
            raise InputError(
                f"{self._place(row)}: '{cell}' could be {some(found, 3, ' or ')}. "
                "Write the whole path, or move the other files away."
            )
        return found[0] if found else locator.respelled(locator.path(cell, self.sheet.name))

    def _place(self, row: Row) -> str:
        return f"{self.sheet.name}, line {row.line}"
