"""Finding the table in a file of measurements, however a logger or a spreadsheet saved it."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from nas_a3c.datasets.decode.stacks import Stored
from nas_a3c.datasets.delimited import read_text, rows_in
from nas_a3c.datasets.find.layout import Options
from nas_a3c.datasets.find.vocabulary import LABEL_TITLES, TIME_WORDS, plain, title_among, words
from nas_a3c.datasets.formats import has_suffix
from nas_a3c.datasets.listing import some
from nas_a3c.datasets.signals.recording import NoRecording, Unreadable
from nas_a3c.datasets.spelling import NUMBER, as_float, doubtful_comma
from nas_a3c.datasets.trees import ZIP_DAMAGE, Tree

DATE = re.compile(
    r"[^#]*?(\d:\d\d|\d[-/.]\d+[-/.]\d|\d{1,2}\W[^\W\d]{3,}\W+\d\d|[^\W\d]{3} \d+, \d{4}).*"
)
_GAP = r"(?i)|[-+]?(nan|inf)|n/?a|#n/a|<na>|null|none|[-?\u2013\u2014]+"
_LIKE_A_NUMBER = re.compile(r"[-+\u2212\d.,e'\s()%$\u20ac]+(\xb0\w?)?")
_REMARKS = ("#", "```")
_SPACES = r"\s+"
_TOTAL = re.compile(r"\W*(grand )?total\b", re.IGNORECASE)
_MONITOR_STAMP = re.compile(r"(?m)^\d\d:\d\d:\d\d\.\d+ -> ")
"""A serial monitor puts this before each line. It tells when the line arrived, so is no clock."""
_SAMPLE_ROWS = 200
_PIECE = 2**24
"""So many characters are parsed at a time, which bounds the copies that parsing makes."""


@dataclass(frozen=True, eq=False)
class Cells:
    """A table's columns by title. Those of a file without titles go by their number, from 1."""

    frame: pd.DataFrame
    has_titles: bool
    other_lines: Counter[str] = field(default_factory=Counter)
    """The file's lines that are neither blank nor rows of the table, counted by what they are."""

    @cached_property
    def titles(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, wanted: str | None) -> str | None:
        return title_among(self.titles, wanted)

    def words(self, title: str) -> np.ndarray:
        """Return a column as text, with 2.0 as 2, and with "" for an empty cell."""
        places, distinct = pd.factorize(self.frame[title])
        spelled = [re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", str(each).strip()) for each in distinct]
        return np.array([*spelled, ""], object)[places]

    def is_numeric(self, title: str) -> bool:
        """Tell whether most of a column's first values are numbers."""
        first = self.frame[title].dropna().head(_SAMPLE_ROWS)
        if first.dtype.kind in "fiu":
            return len(first) > 0
        cells = [each for each in map(str, first) if not re.fullmatch(_GAP, each.strip())]
        return 2 * sum(bool(_LIKE_A_NUMBER.fullmatch(each)) for each in cells) > len(cells)

    def numbers(self, title: str) -> np.ndarray:
        """Return a column, or a view of it, as floats with NaN for a gap. Other text is refused."""
        column = self.frame[title]
        if column.dtype.kind not in "fiub":
            text = column.fillna("").astype(str).str.strip().str.replace("\u2212", "-")
            if text.str.contains(",").any() and not doubtful_comma(text.unique()):
                text = text.str.replace(",", ".")
            column = pd.to_numeric(text, errors="coerce")
            if len(wrong := text[column.isna()].loc[lambda cells: ~cells.str.fullmatch(_GAP)]):
                raise Unreadable(
                    f"the column '{title}' holds '{self.frame[title][wrong.index[0]]}', which is "
                    "no plain number. Write one such as 1234.5, or leave the cell empty"
                )
        values = column.to_numpy(float)
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


@dataclass
class Account:
    """What became of the lines and the columns of the tables that were read."""

    rows: int = 0
    """So many lines are part of a recording."""
    lines: Counter[str] = field(default_factory=Counter)
    """The other lines that are not blank, counted by why they are left out."""
    columns: dict[str, str] = field(default_factory=dict)
    """Each column that is no input, with the reason."""

    def notes(self) -> Iterator[str]:
        if self.columns:
            yield f"Not inputs: {some([f'{t} ({why})' for t, why in self.columns.items()], 30)}"
        if self.rows:
            others = ", ".join(f"{count:,} {why}" for why, count in (+self.lines).items())
            yield f"Rows: {self.rows:,} read; other lines: {others or 'none'}"


def read_cells(tree: Tree, options: Options, name: str) -> Cells:
    named = [options.label_column, options.time_column, *(options.channels or "").split(",")]
    try:
        if has_suffix(name, (".npy",)):
            return _of_array(Stored.open(tree, name))
        return parse(read_text(tree, name, options.encoding)[0], list(filter(None, named)))
    except FileNotFoundError as error:
        raise Unreadable("no such file") from error
    except (OSError, pd.errors.ParserError, *ZIP_DAMAGE) as error:
        raise Unreadable(f"it cannot be read: {str(error).strip().rstrip('.')}") from error


@dataclass(frozen=True)
class _Form:
    """What a table's rows look like, going by a sample from below any preamble."""

    delimiter: str
    sample: list[list[str]]
    kinds: dict[int, re.Pattern[str]]
    """The columns that usually hold a number or a date, each with the pattern that it fits."""

    @classmethod
    def of(cls, lines: list[str]) -> "_Form":
        unmarked = [line for line in lines[:2000] if not line.startswith(_REMARKS)]
        lines = unmarked if len(unmarked) > 1 else lines[:2000]  # Every class may begin with #.
        later = lines[len(lines) // 2 :: 1 + len(lines) // 64]
        delimiter = _delimiter(lines[0], later)
        sample = [_split(line, delimiter) for line in later]
        counts = Counter((n, _kind(cell)) for row in sample for n, cell in enumerate(row))
        kinds = {n: kind for (n, kind), count in counts.items() if kind and 2 * count >= len(later)}
        if NUMBER not in kinds.values():
            raise NoRecording("it has no column of numbers")
        return cls(delimiter, sample, kinds)

    def matches(self, row: list[str]) -> list[bool]:
        """Tell, for each value in a column of numbers or dates, whether it is one."""
        own = ((row[n], kind) for n, kind in self.kinds.items() if n < len(row))
        return [bool(kind.fullmatch(cell)) for cell, kind in own if not re.fullmatch(_GAP, cell)]

    def fits(self, line: str) -> bool:
        matches = self.matches(_split(line, self.delimiter))
        return all(matches) and 2 * len(matches) >= len(self.kinds)


def parse(text: str, known: Collection[str] = ()) -> Cells:
    """Read the table in a text. `known` are titles that the user named."""
    if " -> " in text[:10_000]:
        text = _MONITOR_STAMP.sub("", text)
    ends = [text.find("\n", n) + 1 for n in range(_PIECE, len(text) - _PIECE // 2, _PIECE)]
    frames, others, header, above = list[pd.DataFrame](), Counter[str](), list[str](), list[str]()
    pieces = [text[start:stop] for start, stop in pairwise([0, *filter(None, ends), len(text)])]
    del text  # Each piece is now freed as soon as it is parsed.
    while pieces:
        every = pieces.pop(0).replace("\r", "\n").split("\n")
        if not (every := [line for line in every if line.strip(' \t,;|"')]):
            continue
        if not frames:
            form = _Form.of(every)
        lines = [e for e in every if not e.startswith(_REMARKS) or form.fits(e)]
        others["remarks"] += len(every) - len(lines)
        if not pieces:
            others["below the table"] += (footer := _footer(lines, form))
            del lines[len(lines) - footer :]
        if not frames:
            header, first = _header_and_first_row(lines, form, known)
            above, lines = lines[:first], lines[first:]
            if not above and lines and (place := every.index(lines[0])):
                header = _titles_in_remark(every[place - 1], form)
        repeated = set(above)  # As where a logger was restarted, or two files were joined.
        body = [line for line in lines if line not in repeated]
        others["titles, units or settings"] += len(lines) - len(body)
        frames.append(_frame(body, form, len(header)))
        others["inside quotes"] += len(body) - len(frames[-1])
    others["titles, units or settings"] += len(above)
    if not any(map(len, frames)):
        raise NoRecording("it has no rows")
    return _titled(pd.concat(frames, ignore_index=True), header, +others)


def _frame(lines: list[str], form: _Form, titles: int) -> pd.DataFrame:
    text = "\n".join(lines) + "\n"
    if form.delimiter == ",":
        text = text.replace(";\n", "\n")
    widths = [titles, *map(len, form.sample), *(len(_split(e, form.delimiter)) for e in lines[:1])]
    if not titles:  # Series may differ in length.
        widths += [1 + line.count(form.delimiter) for line in lines]
    return pd.read_csv(
        io.BytesIO(text.encode(errors="replace")),
        sep=form.delimiter,
        names=range(max(widths)),
        index_col=False,
        skipinitialspace=True,
        keep_default_na=False,
        na_values=["", "nan", "NaN"],
        low_memory=False,
    )


def _titled(frame: pd.DataFrame, header: list[str], others: Counter[str]) -> Cells:
    if header and frame.iloc[:, len(header) :].notna().any(axis=None):
        raise Unreadable(
            "its rows have more cells than its header. With decimal commas, part the cells by ;"
        )
    titles = [(header[n:] or [""])[0] or str(n + 1) for n in frame.columns]
    is_used = frame.notna().any().to_numpy() | [any(header[n : n + 1]) for n in frame.columns]
    if has_index := header[:1] in ([""], ["Unnamed: 0"]):  # As pandas numbers its rows.
        titles[0] = "row" if "index" in titles else "index"
    if repeated := [title for title, count in Counter(titles).items() if count > 1]:
        raise Unreadable(f"it has the column '{repeated[0]}' twice. Rename one")
    own = header[has_index:]
    has_titles = own != [str(n) for n in range(len(own))]  # And as it numbers its columns.
    return Cells(frame.set_axis(titles, axis=1).loc[:, is_used], has_titles, others)


def _kind(cell: str) -> re.Pattern[str] | None:
    return next((kind for kind in (NUMBER, DATE) if kind.fullmatch(cell)), None)


def _delimiter(first: str, later: Sequence[str]) -> str:
    """Choose the mark that sets most numbers apart. The comma is last: it may mark decimals."""
    marks = [e for e in ";\t|," if 2 * sum(e in line.rstrip(";") for line in later) > len(later)]
    if all(map(NUMBER.fullmatch, later)) and "," not in first and not NUMBER.fullmatch(first):
        return ";"  # There is one title, and so one column.
    return max(
        marks or [";", _SPACES],
        key=lambda e: sum(bool(NUMBER.fullmatch(c)) for line in later[:4] for c in _split(line, e)),
    )


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == _SPACES:
        return line.split()
    rows = rows_in(line.removesuffix(";") if delimiter == "," else line, delimiter, "A table")
    return next((row.cells for row in rows), [""])


def _footer(lines: list[str], form: _Form) -> int:
    """Count the last lines that hold no values, or that sum the others up."""
    last = lines[-_SAMPLE_ROWS:]
    has_total = sum(bool(_TOTAL.match(line)) for line in last) == 1  # Several are a class.
    for count, line in enumerate(reversed(last)):
        matches = form.matches(_split(line, form.delimiter))
        is_named = 0 in form.kinds and matches[:1] == [False] and line[0].isalpha()  # As Mean is.
        if any(matches) and not is_named and not (has_total and _TOTAL.match(line)):
            return count
    return 0


def _header_and_first_row(
    lines: list[str], form: _Form, known: Collection[str]
) -> tuple[list[str], int]:
    """Return the titles, if there are any, and the place of the first row of values."""
    first = next((n for n in range(len(lines)) if all(map(form.fits, lines[n : n + 3]))), 0)
    rows = [_split(line, form.delimiter) for line in lines[: first + 2]] or [[""]]
    usual = {*LABEL_TITLES, *(plain(e) for e in known if not e.isdecimal())} - {"y", ""}

    def rank(n: int) -> tuple[int, bool, bool, int]:
        """Of two rows alike the second holds units. Of more, the first ones hold settings."""
        titles = list(filter(None, rows[n]))
        covered = sum(bool(rows[n][at]) for at in form.kinds if 0 < at < len(rows[n]))
        is_usual = any(plain(e) in usual or words(e) & TIME_WORDS - {"ts"} for e in titles)
        place = n if tops[2:] or not least else -n
        return covered, len(set(titles)) == len(titles), is_usual, place

    least = min(max(form.kinds), len(form.kinds) - 1 or 1, 3)
    tops = [
        n
        for n, row in enumerate(rows[:first])
        if sum(map(bool, row[1:])) >= least
        and (2 * sum(map(bool, map(_kind, row))) < sum(map(bool, row)) or _evenness(row, 3))
    ]
    top = max(tops, key=rank, default=None)
    if top is None or rank(top)[0] < len(form.kinds) - 1:  # The titles may be numbers.
        own, below = rows[first], [*rows[first + 1 :], *(e for e in form.sample if e not in rows)]
        is_count = own[2:] and own[not own[0] :] == [str(n) for n in range(len(own) - (not own[0]))]
        is_axis = _evenness(own, 8) > max((_evenness(row[1:], 7) for row in below), default=0)
        has_label = any(plain(e) in usual and not any(e in row for row in below) for e in own)
        if below and (is_count or is_axis or has_label):
            return own, first + 1
    if top is not None:
        values = (n for n in range(rows.index(rows[top]), first) if any(form.matches(rows[n])))
        return rows[top], next((n for n in values if rows[n] != rows[top]), first)
    while first and len(row := rows[first - 1]) > 2 and all(form.matches(row) or [False]):
        first -= 1  # The row has gaps, or is a short series.
    return [], first


def _evenness(row: list[str], least: int) -> int:
    """Return 1 if a row's numbers all rise or all fall, as wavelengths do, and 2 if evenly."""
    steps = np.diff([as_float(cell) for cell in row if NUMBER.fullmatch(cell)])
    if len(steps) + 1 < least or not ((steps > 0).all() or (steps < 0).all()):
        return 0
    return 2 if np.allclose(steps, steps[0], rtol=0.02, atol=0) else 1


def _titles_in_remark(line: str, form: _Form) -> list[str]:
    """NumPy writes the titles as a remark, just above the values."""
    row = _split(line.lstrip("# "), form.delimiter)
    is_plain = form.delimiter != _SPACES or bool(words(line) & TIME_WORDS)
    return row if is_plain and 1 < len(row) == len(form.sample[0]) and not form.fits(line) else []


def _of_array(stored: Stored) -> Cells:
    """The array's longer axis is taken for time."""
    if stored.dtype.kind not in "buif" or len(stored.shape) not in (1, 2) or 0 in stored.shape:
        raise Unreadable(f"it holds {stored.dtype} of shape {stored.shape}, not (steps, channels)")
    values = stored.whole().reshape(stored.shape[0], -1).astype(float)
    values = values if len(values) >= values.shape[1] else values.T
    return Cells(pd.DataFrame(values, columns=[str(n + 1) for n in range(values.shape[1])]), False)
