"""Reading a table of published results: one row for each architecture of a space."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nas_a3c.errors import InputError
from nas_a3c.layers.choices import Architecture, Value
from nas_a3c.space.decisions import GridSpace

FORMAT = "The first row must name the columns layer_0, layer_1, ... and accuracy_1, accuracy_2, ..."


@dataclass(frozen=True, eq=False)
class Table:
    space: GridSpace
    rows: Mapping[Architecture, int]
    """Each architecture's row in `accuracies`."""
    accuracies: np.ndarray
    """A column for each independent training run."""

    def regret(self, architecture: Architecture) -> float:
        """How far this architecture's mean accuracy is below the table's best."""
        means = self.accuracies.mean(axis=1)
        return float(means.max() - means[self.rows[architecture]])


@dataclass(frozen=True)
class _Row:
    number: int
    decisions: tuple[str, ...]
    accuracies: tuple[float, ...]


def read_table(path: Path) -> Table:
    """Read a CSV file that has exactly one row for every combination of decisions."""
    try:
        return _table_of(list(_parse(path.read_text(encoding="utf-8-sig"))))
    except OSError as error:
        raise InputError(f"Cannot read the table {path}: {error.strerror}.") from error
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV text in UTF-8. Save it as 'CSV UTF-8'.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str) -> Iterator[_Row]:
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    text = unicodedata.normalize("NFC", text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    lines = ([cell.strip() for cell in line] for line in reader if "".join(line).strip())
    header = [name.lower() for name in next(lines, [])]
    layers, runs = _columns(header, "layer"), _columns(header, "accuracy")
    for cells in lines:
        row = reader.line_num
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise InputError(f"row {row} has {len(cells)} entries, not {len(header)}.")
        for column in layers + runs:
            if not cells[column]:
                raise InputError(f"row {row} has an empty {header[column]}. Fill it in.")
        for column in runs:
            if delimiter == ";":
                # Spreadsheets separate by semicolons where the comma is the decimal mark.
                cells[column] = cells[column].replace(",", ".")
            if _number(cells[column]) is None:
                raise InputError(
                    f"row {row} has {cells[column]!r} as {header[column]}. "
                    "Write a number such as 91.25."
                )
        yield _Row(row, tuple(cells[i] for i in layers), tuple(float(cells[i]) for i in runs))


def _columns(header: Sequence[str], stem: str) -> list[int]:
    """The places of the columns `stem_0`, `stem_1`, ..., in the order of their numbers."""
    places: dict[int, int] = {}
    for place, name in enumerate(header):
        if found := re.fullmatch(rf"{stem}[_ -]?(\d+)", name):
            if int(found[1]) in places:
                raise InputError(f"the column {name} appears twice. Remove or rename one.")
            places[int(found[1])] = place
    if not places:
        raise InputError(f"there is no {stem} column. {FORMAT}")
    return [places[number] for number in sorted(places)]


def _table_of(rows: Sequence[_Row]) -> Table:
    if not rows:
        raise InputError("there are no rows below the header.")
    columns = [_typed(cells) for cells in zip(*(row.decisions for row in rows), strict=True)]
    places: dict[tuple[Value, ...], int] = {}
    for place, values in enumerate(zip(*columns, strict=True)):
        if (first := places.setdefault(values, place)) != place:
            raise InputError(
                f"row {rows[place].number} repeats the architecture of row {rows[first].number}. "
                "Give further runs as columns accuracy_2, accuracy_3, ..."
            )
    _check_complete(rows, columns, places)
    space = GridSpace([sorted(set(column)) for column in columns])
    return Table(
        space,
        {space.architecture(values): place for values, place in places.items()},
        np.array([row.accuracies for row in rows]),
    )


def _check_complete(
    rows: Sequence[_Row], columns: Sequence[list[Value]], places: Mapping[tuple[Value, ...], int]
) -> None:
    combinations = itertools.product(*(sorted(set(column)) for column in columns))
    missing = next((values for values in combinations if values not in places), None)
    if missing is None:
        return
    message = f"the row for {','.join(map(str, missing))} is missing. Every combination needs one."
    for column in columns:
        # A misspelt choice looks like a new one whose other combinations are all missing.
        lone = [value for value, count in Counter(column).items() if count == 1]
        if len(lone) == 1 and len(column) > 2 * len(set(column)):
            message += f" Is {lone[0]!r}, in row {rows[column.index(lone[0])].number}, misspelt?"
    raise InputError(message)


def _typed(cells: Sequence[str]) -> list[Value]:
    """A column's values: numbers, and so ordered, if all of them are."""
    numbers = {cell: number for cell in set(cells) if (number := _number(cell)) is not None}
    if len(numbers) < len(set(cells)):
        return list(cells)
    return [numbers[cell] for cell in cells]


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() else number
