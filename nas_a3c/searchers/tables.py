"""Reading a table of published results: one row for each architecture of a space."""

import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nas_a3c.datasets.delimited import Row, read_text, rows_in
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.errors import InputError
from nas_a3c.layers.choices import Architecture, Value
from nas_a3c.space.decisions import GridSpace

FORMAT = "The first row must name the columns layer_0, layer_1, ... and accuracy_1, accuracy_2, ..."

_Row = tuple[list[str], list[float]]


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


def read_table(path: Path) -> Table:
    """Read a CSV file that has exactly one row for every combination of decisions."""
    try:
        return _table_of(dict(_parse(read_text(DiskTree(path.parent), path.name, None)[0])))
    except OSError as error:
        raise InputError(f"Cannot read the table {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str) -> Iterator[tuple[int, _Row]]:
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    lines = rows_in(unicodedata.normalize("NFC", text), delimiter, "the table")
    header = [name.lower() for name in next(lines, Row(1, [])).cells]
    layers, runs = _columns(header, "layer"), _columns(header, "accuracy")
    for row, cells in lines:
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
        yield row, ([cells[i] for i in layers], [float(cells[i]) for i in runs])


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


def _table_of(rows: Mapping[int, _Row]) -> Table:
    """Check the decisions and accuracies of each numbered row, and arrange them."""
    if not rows:
        raise InputError("there are no rows below the header.")
    numbers, (decisions, accuracies) = list(rows), zip(*rows.values(), strict=True)
    columns = [_typed(cells) for cells in zip(*decisions, strict=True)]
    places: dict[tuple[Value, ...], int] = {}
    for place, values in enumerate(zip(*columns, strict=True)):
        if (first := places.setdefault(values, place)) != place:
            raise InputError(
                f"row {numbers[place]} repeats the architecture of row {numbers[first]}. "
                "Give further runs as columns accuracy_2, accuracy_3, ..."
            )
    choices = [sorted(set(column)) for column in columns]
    if missing := next((each for each in itertools.product(*choices) if each not in places), None):
        text = f"the row for {','.join(map(str, missing))} is missing. Every combination needs one."
        for column in columns:
            # A misspelt choice looks like a new one whose other combinations are all missing.
            lone = [value for value, count in Counter(column).items() if count == 1]
            if len(lone) == 1 and len(column) > 2 * len(set(column)):
                text += f" Is {lone[0]!r}, in row {numbers[column.index(lone[0])]}, misspelt?"
        raise InputError(text)
    space = GridSpace(choices)
    found = {space.architecture(values): place for values, place in places.items()}
    return Table(space, found, np.array(accuracies))


def _typed(cells: Sequence[str]) -> list[Value]:
    """Read a column as numbers, which are ordered, if all of its cells are numbers."""
    numbers = [number for number in map(_number, cells) if number is not None]
    return list(numbers if len(numbers) == len(cells) else cells)


def _number(text: str) -> float | None:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return int(number) if number.is_integer() else number
    return None
