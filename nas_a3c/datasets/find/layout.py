"""What a recogniser is given, and what it returns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from nas_a3c.datasets.dataset import Skipped
from nas_a3c.datasets.listing import TRAIN, Findings, Listing, Pixels, encode_groups, some
from nas_a3c.datasets.settings import CLASSIFICATION, DataSettings
from nas_a3c.datasets.spelling import encode_labels, loose
from nas_a3c.datasets.trees import Tree
from nas_a3c.inputs import InputSpec
from nas_a3c.text import plural

Key = TypeVar("Key")
Value = TypeVar("Value")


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
class Layout(Findings):
    """One way to understand a tree: its labelled files, and an account of the others."""

    tree: Tree
    labelled_by: Literal["folders", "pattern", "table"]
    entries: list[Entry]
    tables: tuple[str, ...] = ()
    group_column: str | None = None

    def ignoring(self, names: Iterable[str], reason: str) -> "Layout":
        """Leave files out. The reason reads on from "Ignored 3 files"."""
        ignored = tuple(Skipped(name, reason) for name in names)
        gone = {each.name for each in ignored}
        entries = [each for each in self.entries if each.name not in gone]
        return replace(self, entries=entries, ignored=self.ignored + ignored)

    def listing(self, title: str, pixels: Pixels) -> Listing:
        names, labels, splits, groups = list(zip(*self.entries, strict=True)) or [()] * 4
        findings = {each.name: getattr(self, each.name) for each in fields(Findings)}
        findings["warnings"] = (*warnings_of(self.ignored), *self.warnings)
        findings["task"] = CLASSIFICATION if self.labelled_by == "folders" else self.task
        ids = encode_groups(groups) if any(groups) else None
        return Listing(
            title, pixels, names, *encode_labels(labels), np.array(splits, np.int8), ids, **findings
        )


def warnings_of(ignored: Sequence[Skipped]) -> Iterator[str]:
    for reason, names in by_key((each.reason, each.name) for each in ignored).items():
        yield f"Ignored {plural(len(names), 'file')} {reason}: {some(names, 3)}."


def groups_note(title: str, ids: Sequence[str | None], options: Options) -> str | None:
    """Return a note if the ids are groups: they are asked for, or part some inputs and tie some."""
    if options.group_by:
        return f"Groups: by '{title}'"
    named = [loose(each) for each in ids if each]
    are_groups = 1 < len(set(named)) < len(named)
    return f"Groups: by '{title}'; --group none turns that off" if are_groups else None


def by_key(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    collected = defaultdict(list)
    for key, value in pairs:
        collected[key].append(value)
    return dict(collected)


def by_top_folder(names: Iterable[str]) -> dict[str, list[str]]:
    """Return the rest of each path, under its first folder or under "" if it has none."""
    return by_key(name.partition("/")[::2] if "/" in name else ("", name) for name in names)


def base_name(name: str) -> str:
    return name.rpartition("/")[2]


def stem(name: str) -> str:
    base = base_name(name)
    return base.rpartition(".")[0] or base
