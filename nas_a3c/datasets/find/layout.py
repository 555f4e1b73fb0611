"""What a recogniser is given, and what it returns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from nas_a3c.datasets.dataset import Skipped
from nas_a3c.datasets.listing import TRAIN
from nas_a3c.datasets.settings import DataSettings, Task
from nas_a3c.datasets.spelling import loose
from nas_a3c.datasets.trees import Tree
from nas_a3c.inputs import InputSpec


class Options(DataSettings):
    classes: tuple[str, ...] = ()
    """Those of the model that the data is read for, if there is one."""
    model: InputSpec | None = None
    """What that model takes."""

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
    """Empty if it has none."""
    split: int = TRAIN
    group: str | None = None


@dataclass(frozen=True)
class Layout:
    """One way to understand a tree."""

    tree: Tree
    labelled_by: Literal["folders", "pattern", "table"]
    entries: list[Entry]
    notes: tuple[str, ...] = ()
    """How it was understood."""
    warnings: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    ignored: tuple[Skipped, ...] = ()
    tables: tuple[str, ...] = ()
    """Those that were read."""
    label_column: str | None = None
    """The title of the column that holds the labels, if there is one."""
    group_column: str | None = None
    guesses_groups: bool = False
    label_names: tuple[str, ...] = ()
    """The titles of columns of 0 and 1."""
    task: Task | None = None

    def noting(self, *notes: str) -> "Layout":
        return replace(self, notes=self.notes + notes)

    def warning(self, *warnings: str) -> "Layout":
        return replace(self, warnings=self.warnings + warnings)


Recogniser = Callable[[Tree, Options], Layout | None]
"""Returns None if the tree is not of its convention. Raises if it is, and cannot be read."""


def are_groups(ids: Sequence[str | None]) -> bool:
    """Whether ids that the user did not point to set some inputs apart, and tie some together."""
    named = [loose(each) for each in ids if each]
    return 1 < len(set(named)) < len(named)


def groups_note(title: str, options: Options) -> str:
    return f"Groups: by '{title}'" + ("" if options.group_by else "; --group none turns that off")


def by_top_folder(names: Iterable[str]) -> dict[str, list[str]]:
    """The rest of each path, under its first folder or under "" if it has none."""
    grouped = defaultdict(list)
    for name in names:
        top, _, rest = name.partition("/") if "/" in name else ("", "", name)
        grouped[top].append(rest)
    return dict(grouped)


def base_name(name: str) -> str:
    return name.rpartition("/")[2]


def stem(name: str) -> str:
    """A file's name without its folders and its extension."""
    base = base_name(name)
    return base.rpartition(".")[0] or base
