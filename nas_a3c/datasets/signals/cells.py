"""The cells of a file of measurements, however a logger or a spreadsheet saved them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from nas_a3c.datasets.decode.stacks import Stored
from nas_a3c.datasets.find.columns import LABEL_TITLES
from nas_a3c.datasets.find.sheets import decode
from nas_a3c.datasets.find.vocabulary import plain
from nas_a3c.datasets.formats import has_suffix
from nas_a3c.datasets.signals.recording import Unreadable
from nas_a3c.datasets.trees import ZIP_DAMAGE, Tree
from nas_a3c.errors import InputError
from nas_a3c.text import compact

MOST_BYTES = 500_000_000
"""Of one table, which is read whole."""

_SAMPLE_LINES = 200
_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)
_GAP = r"(?i)|[-+]?(nan|inf)|n/?a|#n/a|<na>|null|none|[-?\u2013\u2014]+"
_SPACES = r"\s+"
_TOTAL = re.compile(r"\W*(grand )?total\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Cells:
    """Columns by title. Those of a file without titles go by their number, from 1."""

    frame: pd.DataFrame
    has_titles: bool

    @property
    def titles(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, wanted: str) -> str | None:
        """The column of this title, in any case and spacing."""
        alike = (title for title in self.titles if plain(title) == plain(wanted))
        return wanted if wanted in self.frame else next(alike, None)

    def words(self, title: str) -> np.ndarray:
        """As text, with whole numbers as such, and empty where a cell is."""
        places, distinct = pd.factorize(self.frame[title])
        spelled = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", str(each).strip()) for each in distinct]
        return np.array([*spelled, ""], object)[places]

    def is_numeric(self, title: str) -> bool:
        """Whether most of what its first cells hold is numbers."""
        first = self.frame[title].dropna().head(_SAMPLE_LINES)
        if first.dtype.kind in "fiu":
            return len(first) > 0
        words = [each for each in map(str, first) if not re.fullmatch(_GAP, each.strip())]
        return 2 * sum(bool(re.fullmatch(r"[-+\u2212\d.,e'\s]+", e)) for e in words) > len(words)

    def numbers(self, title: str) -> np.ndarray:
        """With NaN for a gap. Anything else that is no number is refused."""
        column = self.frame[title]
        if column.dtype.kind not in "fiub":
            text = column.fillna("").astype(str).str.strip().str.replace("\u2212", "-")
            if text.str.contains(",").any() and not text.str.contains(".", regex=False).any():
                text = text.str.replace(",", ".")
            column = pd.to_numeric(text, errors="coerce")
            if len(wrong := text[column.isna() & ~text.str.fullmatch(_GAP)]):
                raise Unreadable(
                    f"the column '{title}' holds '{self.frame[title][wrong.index[0]]}', which is "
                    "no plain number. Write one such as 1234.5, or leave the cell empty"
                )
        values = column.to_numpy(float)
        return np.where(np.isfinite(values), values, np.nan)


def read_cells(tree: Tree, name: str, encoding: str | None, known: Collection[str] = ()) -> Cells:
    """`known` are titles that the user gave, which tell a header from a row."""
    try:
        if has_suffix(name, (".npy",)):
            return _of_array(Stored.open(tree, name))
        with tree.open(name) as file:
            if file.seek(0, io.SEEK_END) > MOST_BYTES:
                raise Unreadable(
                    f"it is over {compact(MOST_BYTES, 'B')}. Cut it into several files"
                )
            file.seek(0)
            return parse(decode(file.read(), encoding, tree.path / name)[0], known)
    except FileNotFoundError as error:
        raise Unreadable("no such file") from error
    except Unreadable:
        raise
    except (OSError, InputError, csv.Error, pd.errors.ParserError, *ZIP_DAMAGE) as error:
        raise Unreadable(f"it cannot be read: {str(error).strip().rstrip('.')}") from error


def parse(text: str, known: Collection[str] = ()) -> Cells:
    """Remarks and titles may stand above the table, units below its header, and a total last."""
    lines = re.split(r"\r\n?|\n", text)
    lines = [line for line in lines if line.strip(' \t,;|"') and not line.startswith(("#", "```"))]
    if not lines:
        raise Unreadable("it is empty")
    if lines[1:] and [each for each in lines[-_SAMPLE_LINES:] if _TOTAL.match(each)] == lines[-1:]:
        lines.pop()
    sample = lines[:_SAMPLE_LINES]
    delimiter = _delimiter(sample)
    rows = [_split(line, delimiter) for line in sample]
    top, first = _header_and_first_row(rows, {*LABEL_TITLES, *map(plain, known)})
    header = [] if top is None else rows[top]
    body = [line for line in lines[first:] if top is None or line != lines[top]]
    width = len(header) or 1 + max(line.count(delimiter) for line in body)
    frame = pd.read_csv(
        io.StringIO("\n".join(body)),
        sep=delimiter,
        names=range(max(width, *map(len, rows[first:]))),
        index_col=False,
        skipinitialspace=True,
        keep_default_na=False,
        na_values=["", "nan", "NaN"],
        low_memory=False,
    )
    if header and frame.iloc[:, len(header) :].notna().any(axis=None):
        raise Unreadable(
            "its rows have more cells than its header. With decimal commas, part the cells by ;"
        )
    titles = [(header[n:] or [""])[0] or str(n + 1) for n in frame.columns]
    if repeated := [title for title, count in Counter(titles).items() if count > 1]:
        raise Unreadable(f"it has the column '{repeated[0]}' twice. Rename one")
    is_used = frame.notna().any().to_numpy() | [any(header[n : n + 1]) for n in frame.columns]
    if header and not header[0]:  # The numbers that pandas gives its rows.
        titles[0] = "index" if "index" not in titles else titles[0]
    return Cells(frame.set_axis(titles, axis=1).loc[:, is_used], bool(header))


def _delimiter(sample: Sequence[str]) -> str:
    """The comma comes last, as the others leave it free to be the decimal mark."""
    rows = sample[len(sample) // 2 :]
    for delimiter in ";\t|,":
        if 2 * sum(len(_split(line, delimiter)) > 1 for line in rows) > len(rows):
            is_one_column = delimiter == "," and all(map(_NUMBER.fullmatch, rows))
            has_one_title = len(_split(sample[0], ",")) == 1 and not _NUMBER.fullmatch(sample[0])
            return ";" if is_one_column and has_one_title else delimiter
    return _SPACES if all(map(_NUMBER.fullmatch, rows[-1].split()[1:])) else ";"


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == _SPACES:
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]


def _header_and_first_row(rows: list[list[str]], titles: set[str]) -> tuple[int | None, int]:
    """A row of data has numbers in most columns that usually do, and text in none of them."""
    later = rows[len(rows) // 2 :]
    counts = Counter(n for row in later for n, cell in enumerate(row) if _NUMBER.fullmatch(cell))
    numeric = {n for n, count in counts.items() if 2 * count > len(later)}
    if not numeric:
        raise Unreadable("it has no column of numbers")

    def is_data(row: list[str]) -> bool:
        own = [row[n] for n in numeric if n < len(row) and not re.fullmatch(_GAP, row[n])]
        is_titled = any(plain(cell) in titles - {"y", ""} for cell in row) and row not in later
        return 2 * len(own) >= len(numeric) and all(map(_NUMBER.fullmatch, own)) and not is_titled

    first = next((n for n, row in enumerate(rows) if is_data(row)), len(rows) - 1)
    filled = [sum(map(bool, row)) for row in islice(rows, first)]
    is_header = [n for n, count in enumerate(filled) if count >= max(len(numeric) - 1, *filled)]
    # Of two rows as full, the second holds units, unless the first is a remark in one cell.
    if len(numeric) == 1 and max(filled, default=0) == 1:
        return first - 1, first
    if is_header:
        top = is_header[0]
        slips = (n for n in is_header[1:] if any(map(_NUMBER.fullmatch, rows[n])))
        return top, next(slips, first)  # A row with a number in it holds no units.
    return None, next(n for n, row in enumerate(rows) if n == first or _begins_with_data(row))


def _begins_with_data(row: list[str]) -> bool:
    """As a series does that is far shorter than the others."""
    return len(row) > 2 and all(_NUMBER.fullmatch(cell) for cell in row[1:3])


def _of_array(stored: Stored) -> Cells:
    """The longer axis is time."""
    if stored.dtype.kind not in "buif" or len(stored.shape) not in (1, 2) or 0 in stored.shape:
        raise Unreadable(f"it holds {stored.dtype} of shape {stored.shape}, not (steps, channels)")
    values = stored.whole().reshape(stored.shape[0], -1).astype(float)
    values = values if len(values) >= values.shape[1] else values.T
    return Cells(pd.DataFrame(values, columns=[str(n + 1) for n in range(values.shape[1])]), False)
