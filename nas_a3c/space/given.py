"""A design that a user typed. An error points at the part that is wrong."""

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, get_type_hints

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.errors import InputError
from nas_a3c.layers.blocks import BUILT_IN
from nas_a3c.layers.choices import EMPTY, Choice, parse_choice
from nas_a3c.layers.cost import Sides, Unbuildable, pair
from nas_a3c.layers.ends import STEMS
from nas_a3c.layers.fixed import KERNELS, POOLINGS, Kernels
from nas_a3c.layers.front_ends import FRONT_ENDS
from nas_a3c.layers.graph import Graph
from nas_a3c.layers.solved import SOLVED, TAPS
from nas_a3c.space.definition import OPTION_TYPES, SpaceDefinition
from nas_a3c.space.design import (
    BETWEEN_BRANCHES,
    CAMERA,
    CARVED,
    MODEL,
    SCALES,
    TRAINED_STEM,
    Design,
)
from nas_a3c.space.network import Network, Task

Options = Mapping[str, Any]
"""Maps each option to its type, or to a tuple of its values."""

_ROLES = ("view", "stem", "layer", "head", "augment")
_SHIFT, _SHARE, _WIDTHS = "shift", "share", "widths"
_TYPES: dict[Any, tuple[str, Callable[[Any], Any]]] = OPTION_TYPES | {
    _SHIFT: ('a whole number, or two as in "2x0"', lambda v: re.fullmatch(r"\d+(x\d+)?", str(v))),
    _SHARE: ("a number from 0 up to 1", lambda v: type(v) in (int, float) and 0 <= v < 1),
    _WIDTHS: ('whole numbers, as in "24-0-48"', lambda v: re.fullmatch(r"\d+(-\d+)*", str(v))),
}
_HEAD: Options = {"hidden": int, "dropout": _SHARE}
_FRONT_ENDS: dict[str, Options] = {
    name: {option: kind for option, kind in get_type_hints(each).items() if option != "return"}
    for name, each in FRONT_ENDS.items()
}
_OPTIONAL = {"centred", "knee", "dilation", "step", "overlap"}
_ENDS: dict[str, dict[str, Options]] = {
    "view": {
        "picture": {"size": Sides},
        "sequence": {"along": ("rows", "columns")},
        "planes": {},
        **_FRONT_ENDS,
    },
    "stem": {name: get_type_hints(kind) if kind else {} for name, kind in STEMS.items()}
    | {name: {"stages": each.cuts} for name, each in BACKBONES.items()},
    "head": {
        "pooled": {"keep": ("rows", "columns"), **_HEAD},
        "flat": _HEAD,
        TAPS: {"centres": int},
    },
    "front end": _FRONT_ENDS,
    "fixed layer": {KERNELS: get_type_hints(Kernels)},
    "pooling": {name: get_type_hints(kind) for name, kind in POOLINGS.items()},
    "solved head": {SOLVED: {"centres": int}},
    "parent": {MODEL: {"scale": SCALES}},
    "carving": {CARVED: {"widths": _WIDTHS}},
    "augment": {
        "augment": dict.fromkeys(("flip", "upend", "turn", "average", "throughout"), bool)
        | dict.fromkeys(("zoom", "gain", "noise", "erase", *CAMERA), _SHARE)
        | {"shift": _SHIFT}
    },
}


@dataclass(frozen=True)
class _Piece:
    role: str
    start: int
    text: str


class GivenDesign:
    """A whole design or, as a grown network is named, only its layers."""

    def __init__(self, text: str, definition: SpaceDefinition) -> None:
        """Parse the text, and check all that can be checked without the data."""
        self.text = " ".join(text.split())
        self._parts = self._split()
        own = {family.kind: None for family in definition.layer if family.block}
        built_in = {name: get_type_hints(kind) for name, kind in BUILT_IN.items()}
        kinds: dict[str, Mapping[str, Options | None]] = {**_ENDS, "layer": built_in | own}
        self._choices = []
        for part in self._parts:
            with self._pointing_at(part):
                self._choices.append(layer := parse_choice(part.text))
                _check(layer, part.role, kinds[part.role])
                if part.role == "layer":
                    definition.block(layer)

    @property
    def backbone(self) -> str | None:
        return next((each.kind for each in self._choices if each.kind in BACKBONES), None)

    @property
    def model(self) -> Choice | None:
        """The first part, if the design is carved from a user's own model."""
        return next((each for each in self._choices[:1] if each.kind == MODEL), None)

    @property
    def is_branched(self) -> bool:
        return any(each.kind == SOLVED for each in self._choices)

    @property
    def size(self) -> tuple[int, int] | None:
        """The size of the pictures that the design was made for, if it says."""
        sizes = (each["size"] for each in self._choices[:1] if each.kind == "picture")
        return next((pair(str(size)) for size in sizes), None)

    def network(self, task: Task, read: Callable[[Design], Graph] | None = None) -> Network:
        """Apply the design to a task part by part, so that an error can point at its part.

        `read` gives the graph of a carved design's parent, which the network's task then holds.
        """
        if self.is_branched:
            return self._branched(task)
        if self.model:
            return self._of_a_model(task)
        is_whole = any(part.role == "view" for part in self._parts)
        design = task.base.but(stem=Choice("scale")) if is_whole else task.base
        for part, layer in zip(self._parts, self._choices, strict=True):
            longer = {"layers": (*design.branch.layers, layer)}
            change: dict[str, Any] = longer if part.role == "layer" else {part.role: layer}
            design = design.but(**change)
            with self._pointing_at(part):
                if design.carving and read:
                    _require_a_parent(design)
                    task = replace(task, parents={design.parent_name: read(design)})
                if design.backbone and not task.inputs.is_picture:
                    raise InputError("A pretrained network is for pictures, and this data is not.")
                if design.method == "taps" and (design.branch.layers or not design.backbone):
                    raise Unbuildable(f"{TAPS} follows a backbone, with no layers between them")
                task.network(design)
        return task.network(design)

    def _of_a_model(self, task: Task) -> Network:
        """The task holds the model's graph already, under a name that tells its scale."""
        stems = (Design.parse(name).branch.stem for name in task.parents)
        stem = next((each for each in stems if each.kind == MODEL), None)
        with self._pointing_at(self._parts[-1 if stem else 0]):
            if not stem:
                raise InputError("This design needs its model. Name that with --pretrained.")
            return task.network(Design.parse(self.text).but(stem=stem))

    def _branched(self, task: Task) -> Network:
        design, starts = Design.parse(self.text), (e for e in self._parts if e.role == "front end")
        for branch, start in zip(design.branches, starts, strict=True):
            with self._pointing_at(start):
                alone = replace(design, branches=(branch,))
                if alone.trained and (
                    len(design.branches) - len(design.fixed) > 1 or not design.fixed
                ):
                    raise InputError("One trained branch may stand beside fixed ones.")
                task.network(alone.trained or alone)
        return task.network(design)

    def _split_branches(self) -> Iterator[_Piece]:
        *_, head, augment = pieces = self.text.split("|")
        chains = [chain.split(">") for chain in BETWEEN_BRANCHES.split(pieces[0])]
        start = 0
        for texts in (*chains, [head, augment]):
            roles = ["front end", *["fixed layer"] * (len(texts) - 2), "pooling"]
            if texts[-1] is augment:
                roles = ["solved head", "augment"]
            elif texts[2:] and texts[1].strip().startswith(TRAINED_STEM):
                roles = ["front end", "stem", *["layer"] * (len(texts) - 3), "head"]
            elif len(texts) not in (2, 3):
                raise InputError(
                    "A fixed branch is a front end, perhaps kernels, and a pooling, not:\n"
                    f"  {'>'.join(texts).strip()}"
                )
            for role, text in zip(roles, texts, strict=True):
                yield _Piece(role, start + len(text) - len(text.lstrip()), text.strip())
                start += len(text) + 1

    def _split(self) -> list[_Piece]:
        pieces = self.text.split("|")
        if len(pieces) == 3 and pieces[1].strip().startswith(SOLVED):
            return list(self._split_branches())
        roles = [*_ROLES, "carving"] if pieces[-1].strip().startswith(CARVED) else [*_ROLES]
        if pieces[0].partition("(")[0].strip() == MODEL:
            if len(pieces) != len(roles := ["parent", "augment", "carving"]):
                raise InputError(
                    f"A model's design is model | augment | carved(widths=...), not:\n  {self.text}"
                )
        elif len(pieces) not in (1, len(roles)):
            raise InputError(
                f"A design has five parts, view | stem | layers | head | augment, and this has "
                f"{len(pieces) - len(roles) + len(_ROLES)}:\n  {self.text}"
            )
        parts, start = [], 0
        for role, piece in zip(roles if pieces[1:] else ["layer"], pieces, strict=True):
            for text in piece.split(">") if role == "layer" else [piece]:
                is_stem = start == 0 and role == "layer" and text.partition("(")[0] in BACKBONES
                if role != "layer" or piece.strip() != EMPTY:
                    place = start + len(text) - len(text.lstrip())
                    parts.append(_Piece("stem" if is_stem else role, place, text.strip()))
                start += len(text) + 1
        return parts

    @contextmanager
    def _pointing_at(self, part: _Piece) -> Iterator[None]:
        try:
            yield
        except (InputError, Unbuildable) as error:
            why = f"It does not fit there: {error}." if isinstance(error, Unbuildable) else error
            marks = " " * part.start + "^" * max(1, len(part.text))
            raise InputError(f"{why}\n  {self.text}\n  {marks}") from error


def _require_a_parent(design: Design) -> None:
    if not (backbone := design.backbone):
        return
    if not BACKBONES[backbone].can_be_carved:
        raise InputError(f"{backbone} is a transformer, and cannot be carved.")
    if design.branch.layers or design.head != Choice("pooled"):
        raise InputError("A backbone is carved with no layers after it, under the head `pooled`.")


def _check(layer: Choice, role: str, kinds: Mapping[str, Options | None]) -> None:
    if layer.kind not in kinds:
        raise InputError(f"There is no {role} called {layer.kind!r}. {_hint(layer.kind, kinds)}")
    if (options := kinds[layer.kind]) is None:
        return  # A user's own block checks its options itself.
    for name, value in layer.options:
        if name not in options:
            raise InputError(f"{layer.kind} has no option {name!r}. {_hint(name, options)}")
        if isinstance(kind := options[name], tuple):
            wanted, holds = " or ".join(map(str, kind)), value in kind and type(value) is not float
        else:
            wanted, holds = _TYPES[kind][0], _TYPES[kind][1](value)
        if not holds:
            raise InputError(f"{name} must be {wanted}, not {value}.")
    lacking = options.keys() - dict(layer.options).keys() - _OPTIONAL
    if role in ("view", "stem", "front end", "fixed layer") and lacking:
        raise InputError(f"{layer.kind} needs {' and '.join(sorted(lacking))}.")


def _hint(word: str, known: Collection[str]) -> str:
    if close := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Use one of: {', '.join(known)}." if known else "It takes none."
