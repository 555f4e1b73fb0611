"""What a recogniser is given, and what it returns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from nas_a3c.datasets.dataset import Skipped
from nas_a3c.datasets.listing import TRAIN, Listing, Pixels, encode_groups, encode_labels, some
from nas_a3c.datasets.settings import CLASSIFICATION, DataSettings, Task
from nas_a3c.datasets.spelling import loose
from nas_a3c.datasets.trees import Tree
from nas_a3c.inputs import InputSpec
from nas_a3c.text import plural


class Options(DataSettings):
    """The settings, and the classes and the inputs of any model that the data is read for."""

    classes: tuple[str, ...] = ()
    model: InputSpec | None = None

    @classmethod
    def of(
        cls, settings: DataSettings, classes: Iterable[str] = (), model: InputSpec | None = None
    ) -> "Options":
        given = {name: getattr(settings, name) for name in DataSettings.model_fields}
        return cls(**given, classes=tuple(classes), model=model)

    @property
    def names_a_column(self) -> bool:
        return bool(self.label_column or self.file_column)


class Entry(NamedTuple):
    name: str
    label: str
    split: int = TRAIN
    group: str | None = None


@dataclass(frozen=True)
class Layout:
    """One way to understand a tree: its labelled files, and an account of the others."""

    tree: Tree
    labelled_by: Literal["folders", "pattern", "table"]
    entries: list[Entry]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    ignored: tuple[Skipped, ...] = ()
    tables: tuple[str, ...] = ()
    label_column: str | None = None
    group_column: str | None = None
    guesses_groups: bool = False
    label_names: tuple[str, ...] = ()
    """These are the titles of the label columns, if there are several of 0 and 1."""
    task: Task | None = None

    def noting(self, *notes: str) -> "Layout":
        return replace(self, notes=self.notes + notes)

    def warning(self, *warnings: str) -> "Layout":
        return replace(self, warnings=self.warnings + warnings)

    def ignoring(self, names: Iterable[str], reason: str) -> "Layout":
        """Leave files out. The reason reads on from "Ignored 3 files"."""
        ignored = tuple(Skipped(name, reason) for name in names)
        gone = {each.name for each in ignored}
        entries = [each for each in self.entries if each.name not in gone]
        return replace(self, entries=entries, ignored=self.ignored + ignored)

    def listing(self, title: str, pixels: Pixels) -> Listing:
        names, labels, splits, groups = (
            zip(*self.entries, strict=True) if self.entries else [()] * 4
        )
        return Listing(
            title,
            pixels,
            names,
            *encode_labels(labels),
            np.array(splits, np.int8),
            encode_groups(groups) if any(groups) else None,
            skipped=self.skipped,
            ignored=self.ignored,
            notes=self.notes,
            warnings=(*counted(self.ignored), *self.warnings),
            task=CLASSIFICATION if self.labelled_by == "folders" else self.task,
            label_name=self.label_column,
            guesses_groups=self.guesses_groups,
            label_names=self.label_names,
        )


def counted(ignored: Sequence[Skipped]) -> Iterator[str]:
    """Yield a warning for each reason for which files were left out."""
    by_reason = defaultdict(list)
    for each in ignored:
        by_reason[each.reason].append(each.name)
    for reason, names in by_reason.items():
        yield f"Ignored {plural(len(names), 'file')} {reason}: {some(names, 3)}."


def are_groups(ids: Sequence[str | None]) -> bool:
    """Tell whether ids set some inputs apart, and tie some together."""
    named = [loose(each) for each in ids if each]
    return 1 < len(set(named)) < len(named)


def groups_note(title: str, options: Options) -> str:
    return f"Groups: by '{title}'" + ("" if options.group_by else "; --group none turns that off")


def by_top_folder(names: Iterable[str]) -> dict[str, list[str]]:
    """Return the rest of each path, under its first folder or under "" if it has none."""
    grouped = defaultdict(list)
    for name in names:
        top, _, rest = name.partition("/") if "/" in name else ("", "", name)
        grouped[top].append(rest)
    return dict(grouped)


def base_name(name: str) -> str:
    return name.rpartition("/")[2]


def stem(name: str) -> str:
    base = base_name(name)
    return base.rpartition(".")[0] or base
