"""Tables of file names and labels: which column is which, and what each row says."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nas_a3c.datasets.dataset import Skipped
from nas_a3c.datasets.images import is_image_name
from nas_a3c.datasets.listing import SPLIT_NAMES, some
from nas_a3c.datasets.photos import Collection
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.datasets.sheets import Row, Sheet, file_name, file_score, is_file, plain, read_sheet
from nas_a3c.errors import InputError

_FILE_TITLES = {"file", "filename", "filepath", "path", "image", "imagepath", "imagename", "img"}
_LABEL_TITLES = {
    *("label", "labels", "labelname", "labelid", "target", "y"),
    *("class", "classes", "classname", "classlabel", "classid", "category", "categoryname"),
}
_SPLIT_TITLES = {"split", "set", "subset", "dataset", "datasets", "partition", "usage", "phase"}


@dataclass(frozen=True)
class _Columns:
    file: int
    label: int
    split: int | None
    group: int | None


def read_tables(paths: Mapping[Path, int], settings: DataSettings) -> Collection:
    """Read tables that lie in one folder. Each is given with the split of its rows."""
    collection = Collection(next(iter(paths)).parent)
    for path, split in paths.items():
        sheet = read_sheet(path)
        columns = _columns(sheet, settings)
        for row in sheet.rows():
            _add(collection, sheet, row, columns, split)
    if 0 < len(collection.groups) < len(collection.names):
        raise InputError(
            f"Only some of the tables have a '{settings.group}' column. Add it to all."
        )
    return collection


def _add(collection: Collection, sheet: Sheet, row: Row, columns: _Columns, split: int) -> None:
    name, label = file_name(row.cell(columns.file)), row.cell(columns.label)
    place = f"{sheet.path.name}, line {row.line}"
    if not (name or label) or _is_note(row, name, collection.root):
        return
    if "\n" in name + label or "\r" in name + label:
        raise InputError(f"{place}: a file name or label runs over several lines. Close its quote.")
    if row.filled[-1] >= len((sheet.header or sheet.sample[0]).cells):
        raise InputError(
            f"{place} has more cells than the first row: {some(row.cells)}. "
            f'Put "quotes" round any value that holds {sheet.delimiter!r}.'
        )
    if not name or not label:
        collection.skipped.append(Skipped(name or place, "no label" if name else "no file name"))
        return
    if columns.split is not None:
        word = row.cell(columns.split)
        if word.lower() not in SPLIT_NAMES:
            raise InputError(f"{place}: '{word}' is not a split. Write train, val or test.")
        split = SPLIT_NAMES[word.lower()]
    collection.add(name, sys.intern(label), split)
    if columns.group is not None:
        collection.groups.append(row.cell(columns.group) or None)


def _is_note(row: Row, name: str, root: Path) -> bool:
    """Whether the row is a comment, a footnote, a total or the columns' units."""
    first = row.cells[row.filled[0]]
    alone = row.filled == [0] and not is_image_name(first)
    remark = re.match(r"[(\[].*[)\]]$|(grand )?total:?$", first, re.IGNORECASE)
    marked = first.startswith("#") or (bool(remark) and not is_image_name(name))
    return (alone or marked) and not is_file(name, root)


def _columns(sheet: Sheet, settings: DataSettings) -> _Columns:
    file = _chosen(sheet, settings.file_column, "--file-column")
    if file is None:
        file = _file_column(sheet)
    group = _titled(sheet, settings.group)
    label = _chosen(sheet, settings.label_column, "--label-column")
    split = _split_column(sheet, label)
    if label is None:
        label = _label_column(sheet, {file, group, split})
    return _Columns(file, label, split, group)


def _file_column(sheet: Sheet) -> int:
    scores = {
        column: sum(file_score(row.cell(column), sheet.path.parent) for row in sheet.sample)
        for column in _used(sheet)
    }
    best = [column for column, score in scores.items() if score >= 0.8 * max(scores.values())]
    return _settle(sheet, best, _FILE_TITLES, "file names", "--file-column")


def _label_column(sheet: Sheet, taken: set[int | None]) -> int:
    free = [column for column in _used(sheet) if column not in taken]
    # With no title, the row numbers that pandas writes are not a candidate.
    free = [column for column in free if _title(sheet, column)] or free
    if not free:
        raise InputError(f"{sheet.path} has no column of labels. Add one beside the file names.")
    return _settle(sheet, free, _LABEL_TITLES, "labels", "--label-column")


def _split_column(sheet: Sheet, label: int | None) -> int | None:
    for column in _used(sheet):
        titled = column != label and plain(_title(sheet, column)) in _SPLIT_TITLES
        if titled and any(row.cell(column).lower() in SPLIT_NAMES for row in sheet.sample):
            return column
    return None


def _settle(sheet: Sheet, columns: list[int], usual: set[str], what: str, option: str) -> int:
    """The only candidate, or else the only one with a usual title."""
    likely = [column for column in columns if plain(_title(sheet, column)) in usual] or columns
    if len(likely) > 1:
        raise InputError(
            f"In {sheet.path}, the {what} could be in {_listed(sheet, likely)}. "
            f"Choose one with {option}."
        )
    return likely[0]


def _chosen(sheet: Sheet, choice: str | None, option: str) -> int | None:
    """The column that an option names, by its title or its number from 1."""
    if choice is None:
        return None
    column = _titled(sheet, choice)
    if column is None and choice.isdecimal() and int(choice) - 1 in _used(sheet):
        column = int(choice) - 1
    if column is None:
        raise InputError(
            f"{option} '{choice}' is not in {sheet.path}, which has {_listed(sheet, _used(sheet))}."
        )
    return column


def _titled(sheet: Sheet, title: str | None) -> int | None:
    if sheet.header is None or not title:
        return None
    titles = sheet.header.cells
    if title in titles:
        return titles.index(title)
    loose = [plain(cell) for cell in titles]
    # A regular expression must not pass for a title once its punctuation is gone.
    is_words = title.replace("_", "").replace("-", "").replace(" ", "").isalnum()
    return loose.index(plain(title)) if is_words and plain(title) in loose else None


def _used(sheet: Sheet) -> list[int]:
    rows = [sheet.header, *sheet.sample] if sheet.header else sheet.sample
    return sorted({column for row in rows for column in row.filled})


def _title(sheet: Sheet, column: int) -> str:
    return sheet.header.cell(column) if sheet.header else ""


def _listed(sheet: Sheet, columns: Sequence[int]) -> str:
    named = [f"{at + 1} ('{_title(sheet, at) or sheet.sample[0].cell(at)}')" for at in columns]
    return f"columns {some(named, 12)}"
