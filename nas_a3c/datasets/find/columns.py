"""Which of a table's columns hold the files, the labels, the splits and the groups."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.find.layout import Options
from nas_a3c.datasets.find.sheets import Sheet, is_remark
from nas_a3c.datasets.find.vocabulary import LABEL_TITLES, is_derived, plain
from nas_a3c.datasets.listing import some
from nas_a3c.errors import InputError

NO_SPLIT = "is not a split. Write train, val or test"
_FILE_TITLES = {"file", "filename", "filepath", "path", "image", "imagepath", "imagename", "img"}
_FILE_TITLES |= {"audio", "wav", "recording", "log"}
_ID_TITLES = _FILE_TITLES | {"id", "idcode", "imageid", "imgid", "fileid", "name"}
_SPLIT_TITLES = {"split", "set", "subset", "dataset", "datasets", "partition", "usage", "phase"}
_WORDS = {"true": 1.0, "false": 0.0, "": 0.0}
_FEW_VALUES = 12


@dataclass(frozen=True)
class Columns:
    file: int
    labels: tuple[int, ...]
    """There is one column of labels, or several of 0 and 1, or none."""
    group: int | None
    split: int | None
    splits: dict[str, int]
    unused: tuple[int, ...]


def choose_columns(sheet: Sheet, options: Options, not_labels: Collection[str] | None) -> Columns:
    """A held-out table may lack labels. For it, `not_labels` are training's other titles."""
    file, *_ = _chosen(sheet, options.file_column, "--file-column", True) or [_file_column(sheet)]
    values, group = _values(sheet, file), None
    title = vocabulary.title_among(sheet.titles, options.group_by)
    # A regular expression must not pass for a title once its punctuation is gone.
    if title and (title == options.group or re.fullmatch(r"[\w -]+", options.group or "")):
        group = sheet.titles.index(title)
    labels = _chosen(sheet, options.label_column, "--label-column", required=not_labels is None)
    others = [column for column in sheet.used if column not in (file, *(labels or ()))]
    # The only other column holds the labels, be they called train and test, unless it says not.
    found = (at for at in others if others[1:] or plain(sheet.title(at)) in _SPLIT_TITLES)
    split = next((at for at in found if holds_splits(sheet.title(at), values[at])), None)
    others = [column for column in others if column not in (group, split)]
    for column in others if split is None else ():
        require_no_numbered_splits(sheet.path, sheet.title(column), values[column])
    if labels is None:
        free = [column for column in others if sheet.title(column) not in (not_labels or ())]
        labels = _label_columns(sheet, free, values)
    if not labels and not_labels is None:
        raise InputError(f"{sheet.path} has no column of labels. Add one beside the file names.")
    if options.group is None:
        ids = {sheet.title(n): n for n in others if n not in labels and not _are_flags(values[n])}
        group = ids.get(vocabulary.group_title(ids, lambda title: len(values[ids[title]])) or "")
    unused = tuple(column for column in sheet.used if column not in (file, *labels, group, split))
    splits = split_meanings(() if split is None else values[split])
    return Columns(file, labels, group, split, splits, unused)


def split_meanings(words: Collection[str]) -> dict[str, int]:
    """Return the split that each word of a split column means, by the word in lower case."""
    meanings = {word.lower(): split for word, split in vocabulary.mentioned_splits(words).items()}
    return vocabulary.PLAIN_SPLITS | meanings


def _are_flags(cells: Collection[str]) -> bool:
    return set(map(number, cells)) <= {0, 1}


def number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return _WORDS.get(cell.lower())


def _values(sheet: Sheet, file: int) -> dict[int, set[str]]:
    """Collect a few distinct values of each column, from all the rows, as they may be sorted."""
    values: dict[int, set[str]] = defaultdict(set)
    for row in sheet.rows():
        if len(row.filled) > 1 and row.cell(file) and not is_remark(row):
            for column in row.filled:
                if len(values[column]) <= _FEW_VALUES:
                    values[column].add(row.cells[column])
    return values


def _file_column(sheet: Sheet) -> int:
    # Labels such as 0 and 1 may be ids too, but few different ones.
    cells = {column: [row.cell(column) for row in sheet.sample] for column in sheet.used}
    scores = {
        column: sum(map(sheet.file_score, set(named) if sheet.by_id else named))
        for column, named in cells.items()
    }
    found = [column for column in cells if scores[column]]
    derived = [n for n in found if is_derived(sheet.title(n)) or all(map(is_derived, cells[n]))]
    if derived == found:
        for column in cells.keys() - found:
            title = plain(sheet.title(column))
            ids = (name for cell in cells[column] for name in sheet.locator.candidates(cell))
            if title in _FILE_TITLES or (title in _ID_TITLES and not all(map(is_derived, ids))):
                raise InputError(
                    f"In {sheet.path}, {_listed(sheet, found)} may hold thumbnails or masks, and "
                    f"{_listed(sheet, [column])} the images. Choose one with --file-column."
                )
    found = [column for column in found if column not in derived] or found
    best = [n for n in found if scores[n] >= 0.8 * max(scores[other] for other in found)]
    usual = _ID_TITLES if sheet.by_id else _FILE_TITLES
    return _settle(sheet, best, usual, "file names", "--file-column")


def _label_columns(sheet: Sheet, free: list[int], values: dict[int, set[str]]) -> tuple[int, ...]:
    # With no title, the row numbers that pandas writes are not a candidate.
    free = [column for column in free if sheet.title(column)] or free
    titles = {plain(sheet.title(column)) for column in free}
    is_y_alone = "x" not in titles and any(sheet.title(at).lower() == "y" for at in free)
    usual = LABEL_TITLES if is_y_alone else LABEL_TITLES - {"y"}
    flags = [c for c in free if sheet.title(c) and _are_flags(values[c])]
    rivals = [c for c in free if c not in flags and 1 < len(values[c]) <= _FEW_VALUES]
    if len(flags) > 1 and not rivals and not titles & usual:
        return tuple(flags)
    return (_settle(sheet, free, usual, "labels", "--label-column"),) if free else ()


def holds_splits(title: str, cells: Collection[str]) -> bool:
    """Tell whether a column has a usual title and some splits' names, or only such names."""
    named = vocabulary.named_splits(cells)
    if plain(title) in _SPLIT_TITLES:
        return bool(named)
    only_splits = len(named) == len(cells) and len(set(named.values())) > 1
    return only_splits and plain(title) not in LABEL_TITLES


def require_no_numbered_splits(place: object, title: str, cells: Collection[str]) -> None:
    is_flag = "is" in vocabulary.words(title) and vocabulary.split_word(title) is not None
    is_titled = plain(title) in _SPLIT_TITLES or "split" in vocabulary.words(title)
    if (is_titled or is_flag) and len(own := set(map(number, cells))) > 1 and own <= {0, 1, 2, 3}:
        raise InputError(
            f"In {place}, the column '{title}' holds {some(sorted(cells))}, which do not say "
            "which split is which. Write train, val and test there, or rename the column: as "
            "fold, it gives groups."
        )


def _settle(sheet: Sheet, columns: list[int], usual: set[str], what: str, option: str) -> int:
    """Return the only candidate, or else the only one with a usual title."""
    likely = [column for column in columns if plain(sheet.title(column)) in usual] or columns
    if len(likely) > 1:
        raise InputError(
            f"In {sheet.path}, the {what} could be in {_listed(sheet, likely)}. "
            f"Choose one with {option}."
        )
    return likely[0]


def _chosen(sheet: Sheet, asked: str | None, option: str, required: bool) -> tuple[int, ...] | None:
    if not asked:
        return None
    found = vocabulary.columns_named(sheet.titles, asked).values()
    if required and not set(found) <= set(sheet.used):
        raise InputError(
            f"{option} '{asked}' is not in {sheet.path}, which has {_listed(sheet, sheet.used)}."
        )
    return tuple(column for column in found if column is not None and column in sheet.used)


def _listed(sheet: Sheet, columns: Sequence[int]) -> str:
    named = [f"{at + 1} ('{sheet.title(at) or sheet.sample[0].cell(at)}')" for at in columns]
    return f"{'columns' if named[1:] else 'column'} {some(named, 12)}"
