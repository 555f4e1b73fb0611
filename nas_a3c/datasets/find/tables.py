"""Recognisers of tables that list files and their labels, and what each of their rows says."""

import contextlib
import posixpath
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from nas_a3c.datasets.dataset import SPLITS, Skipped
from nas_a3c.datasets.delimited import UTF_8, WINDOWS, Row, unclosed_quote
from nas_a3c.datasets.find import vocabulary
from nas_a3c.datasets.find.columns import NO_SPLIT, Columns, choose_columns, number
from nas_a3c.datasets.find.layout import Entry, Layout, Options, by_top_folder, stem
from nas_a3c.datasets.find.sheets import Locator, Sheet, is_remark, read_sheet
from nas_a3c.datasets.formats import TABLE_SUFFIXES, TEXT_SUFFIXES, has_suffix
from nas_a3c.datasets.listing import BETWEEN_LABELS, TRAIN, some
from nas_a3c.datasets.spelling import is_missing
from nas_a3c.datasets.trees import Tree, inputs_in
from nas_a3c.errors import InputError
from nas_a3c.text import plural


def table_for_each_split(tree: Tree, options: Options) -> Layout | None:
    found = tables_in(tree)
    splits = vocabulary.named_splits(map(stem, found))
    named = {table: splits[stem(table)] for table in found if stem(table) in splits}
    training = [table for table, split in named.items() if split == TRAIN]
    if not _naming_images(tree, training, options):
        return None
    # Beside class folders, a file such as train_list.csv may only be a record of what they hold.
    is_plain = training[0].lower() in ("train.csv", "train.tsv", "training.csv", "training.tsv")
    says_more = is_plain or (len(named) > 1 and _has_labels(tree, training[0], options))
    if not says_more and _has_class_folders(tree):
        return None
    if len(set(named.values())) < len(named):
        raise InputError(f"Two tables name the same split ({some(list(named), 8)}). Keep one.")
    return read_tables(tree, named, options)


def table_before_folders(tree: Tree, options: Options) -> Layout | None:
    """Recognise one table beside folders, where the options or the folders' names favour it."""
    tops = by_top_folder(inputs_in(tree)).keys() - {""}
    is_plain = not {"images", "audio"}.isdisjoint(map(str.lower, tops))
    hold_no_classes = is_plain or all(map(vocabulary.is_portion, tops))
    return only_table(tree, options) if options.names_a_column or hold_no_classes else None


def only_table(tree: Tree, options: Options) -> Layout | None:
    found = _label_tables(tree, options)
    return read_tables(tree, {found[0]: TRAIN}, options) if len(found) == 1 else None


def table_of(tree: Tree, top: str, folder: str, split: int, options: Options) -> str | None:
    """Find a split folder's table: in it, or beside it under the split's name."""
    places = {top, folder.rstrip("/"), folder.rstrip("/").rpartition("/")[0]} - {""}
    texts = (n for n in tree.names if has_suffix(n, TEXT_SUFFIXES) and not tree.medium.holds(n))
    inside = [name for name in texts if posixpath.dirname(name) in places]
    beside = [name for name in tables_in(tree) if vocabulary.split_word(stem(name)) == split]
    # A text file for each image holds its caption or its boxes.
    described = set(map(stem, inputs_in(tree))) if inside else set()
    candidates = [name for name in inside if stem(name) not in described] + beside
    found = _naming_images(tree, candidates, options)
    return found[0] if len(found) == 1 else None


def tables_in(tree: Tree) -> list[str]:
    """Return the tables at the top, or else those in a folder such as annotations/."""
    others = [name for name in tree.names if not tree.medium.holds(name)]
    tables = [name for name in others if has_suffix(name, TABLE_SUFFIXES)]
    if at_top := [name for name in tables if "/" not in name]:
        return at_top
    with_images = by_top_folder(inputs_in(tree)).keys() - {""}
    lists = [name for name in tree.names if has_suffix(name, (".txt",))]
    return [
        name
        for name in tables or [n for n in lists if stem(n).lower() in vocabulary.SPLIT_WORDS]
        if name.count("/") <= 1 and posixpath.dirname(name) not in with_images
    ]


def read_tables(tree: Tree, tables: Mapping[str, int], options: Options) -> Layout:
    """Read tables of files and labels. `tables` maps each one's name to its rows' split."""
    locator = Locator(tree)
    layout = Layout(tree, "table", [], tables=tuple(tables))
    not_labels, grouped = set[str](), set[bool]()
    for name, split in sorted(tables.items(), key=lambda item: item[1]):
        sheet = _sheet(locator, name, options)
        columns = choose_columns(sheet, options, None if split == TRAIN else not_labels)
        if split == TRAIN and sheet.header:
            not_labels = set(sheet.header.cells) - {sheet.title(at) for at in columns.labels}
        if len(columns.labels) == 1 and layout.label_name is None:
            title = sheet.title(columns.labels[0]) or str(columns.labels[0] + 1)
            layout = replace(layout, label_name=title)
        if columns.labels[1:] and not layout.label_names:
            titles = (sheet.title(at).replace(BETWEEN_LABELS, "/") for at in columns.labels)
            layout = replace(layout, label_names=tuple(titles))
        if columns.labels:
            grouped.add(columns.group is not None)
        if columns.group is not None:
            layout = replace(layout, group_column=sheet.title(columns.group))
        rows = list(map(RowReader(sheet, columns, split).read, sheet.rows()))
        entries = [*layout.entries, *(row for row in rows if isinstance(row, Entry))]
        skipped = (*layout.skipped, *(row for row in rows if isinstance(row, Skipped)))
        layout = replace(layout, entries=entries, skipped=skipped)
        role = f" ({SPLITS[split]})" if len(tables) > 1 else ""
        layout = layout.noting(f"Table: {name}{role}, {', '.join(_roles(sheet, columns))}")
        if others := rows.count(None):
            layout = layout.noting(f"Left out: {plural(others, 'remark')} in {name}")
        if sheet.encoding == WINDOWS and not options.encoding:
            layout = layout.warning(
                f"{name} is not UTF-8, and was read as {WINDOWS}. If the classes look wrong, name "
                "its encoding, as in --encoding cp1251."
            )
    if len(grouped) > 1 and options.group_by:
        raise InputError(f"Only some of the tables have a '{options.group}' column. Add it to all.")
    return layout


def rival_of(layout: Layout, options: Options) -> Layout | None:
    """Read the table beside class folders, if it plainly holds labels too."""
    found = [name for name in _label_tables(layout.tree, options) if name not in layout.tables]
    if len(found) == 1 and _has_labels(layout.tree, found[0], options):
        return read_tables(layout.tree, {found[0]: TRAIN}, options)
    return None


def with_groups_beside(layout: Layout, options: Options) -> Layout:
    """Add the groups in a table beside labelled files. They are read as if they were its labels."""
    for name in tables_in(tree := layout.tree):
        with contextlib.suppress(InputError):  # It is reported as not read.
            sheet = _sheet(Locator(tree), name, options)
            counts = {sheet.title(n): len({e.cell(n) for e in sheet.sample}) for n in sheet.used}
            if title := options.group_by or vocabulary.group_title(counts, counts.__getitem__):
                asked = options.model_copy(update={"label_column": title, "group": title})
                table = read_tables(tree, {name: TRAIN}, asked)
                break
    else:
        return layout
    keys = {posixpath.normpath(entry.name): entry.group for entry in table.entries}
    entries = [entry._replace(group=keys.get(entry.name)) for entry in layout.entries]
    read = (*layout.tables, name) if table.group_column else layout.tables
    return replace(layout, entries=entries, group_column=table.group_column, tables=read)


def _has_class_folders(tree: Tree) -> bool:
    folders = {posixpath.basename(posixpath.dirname(name)) for name in inputs_in(tree)} - {""}
    others = filter(vocabulary.is_container, folders), filter(vocabulary.is_portion, folders)
    return len(folders.difference(*others, vocabulary.mentioned_splits(folders))) > 1


def _has_labels(tree: Tree, table: str, options: Options) -> bool:
    """Tell whether a usual title, or the user, says that a table holds labels."""
    if options.label_column:
        return True
    try:
        title = read_tables(tree, {table: TRAIN}, options).label_name
    except InputError:
        return False
    return vocabulary.plain(title or "") in vocabulary.LABEL_TITLES


def _label_tables(tree: Tree, options: Options) -> list[str]:
    """Return the tables of files, but no sample of answers or mere list of the class folders."""
    found = [name for name in tables_in(tree) if "submission" not in name.lower()]
    are_plain = all("/" not in name and has_suffix(name, TABLE_SUFFIXES) for name in found)
    if not are_plain and _has_class_folders(tree):
        found = [name for name in found if _has_labels(tree, name, options)]
    return _naming_images(tree, found, options)


def _naming_images(tree: Tree, tables: Iterable[str], options: Options) -> list[str]:
    locator = Locator(tree)
    return [name for name in tables if read_sheet(locator, name, options.encoding)]


def _sheet(locator: Locator, name: str, options: Options) -> Sheet:
    if sheet := read_sheet(locator, name, options.encoding):
        return sheet
    raise InputError(
        f"{locator.tree.path / name} names no {locator.tree.medium.noun} files. Each row needs a "
        f"label and the path or id of one under {locator.tree.path.resolve()}."
    )


def _roles(sheet: Sheet, columns: Columns) -> Iterator[str]:
    roles = {
        "files": [columns.file],
        "labels" if len(columns.labels) == 1 else "labels as 0 or 1": list(columns.labels),
        "splits": [] if columns.split is None else [columns.split],
        "nothing used": list(columns.unused),
    }
    for role, used in roles.items():
        titles = [f"'{sheet.title(at)}'" if sheet.title(at) else f"column {at + 1}" for at in used]
        if titles:
            yield f"{role} in {some(titles, 3)}"
    if sheet.encoding != UTF_8:
        yield f"read as {sheet.encoding}"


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
        sheet = self.sheet
        if "\n" in text or "\r" in text:
            raise unclosed_quote(sheet.name, row.line)
        if row.filled[-1] >= len((sheet.header or sheet.sample[0]).cells):
            raise InputError(
                f"{self._place(row)} has more cells than the first row: {some(row.cells)}. "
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
            raise InputError(f"{self._place(row)}: '{word}' {NO_SPLIT}.")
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
