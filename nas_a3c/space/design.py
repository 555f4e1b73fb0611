"""A design: all that is chosen about a network, and its one-line form.

picture(size=32x32) | whiten(stride=2) | conv(width=64) > res | pooled | augment(flip=true)

With a solved head it has several branches, each from its front end to its pooling:

slope > kernels(count=64) > peaks + raw > every_step | solved(centres=500) | augment

A carved one is its parent's design, and then the width of each group of channels:

picture(size=96x96) | resnet18(stages=2) | empty | pooled | augment | carved(widths=48-24-0-...)
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.errors import InputError
from nas_a3c.layers.choices import (
    Architecture,
    Choice,
    format_architecture,
    parse_architecture,
    parse_choice,
)
from nas_a3c.layers.graph import Widths
from nas_a3c.layers.solved import SOLVED, TAPS

MethodName = Literal["trained", "branches", "taps", "carved"]
"""A design is trained, has a head solved on branches or on a backbone, or is carved."""

CARVED, MODEL = "carved", "model"
"""These name the last part of a carved design, and the stem that is a user's own model."""

SCALES = ("raw", "unit", "signed", "torch", "caffe", "standard", "centred", "given", "pcm")
"""The names of the scales that a user's model may expect its inputs on, as in model(scale=unit)."""

PLAIN = Choice("scale")
"""The stem that does nothing."""
TRAINED_STEM = "learned"
BETWEEN_BRANCHES = re.compile(r"\+(?![^()]*\))")
CAMERA = {"light": 0.9, "tint": 0.3, "grain": 0.05, "focus": 0.3}
"""The options that `--augment camera` adds to a design's `augment` part."""


def camera_of(augment: Choice) -> Choice:
    """Keep only the camera's options of an `augment` part."""
    return replace(augment, options=tuple(each for each in augment.options if each[0] in CAMERA))


def method_of(head: Choice) -> MethodName:
    return "branches" if head.kind == SOLVED else "taps" if head.kind == TAPS else "trained"


@dataclass(frozen=True)
class Branch:
    """One way from the input to the head."""

    view: Choice
    """How the input is looked at."""
    stem: Choice
    """What first reads the input: a fixed transform, or a pretrained backbone and its cut."""
    layers: Architecture = ()
    """Under a solved head, the last layer is the branch's pooling or, if trained, its own head."""

    def __str__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        return hash(self._text)

    @cached_property
    def _text(self) -> str:
        """The text is cached, as a search sorts and looks up branches thousands of times."""
        return format_architecture(self.parts)

    @property
    def parts(self) -> Architecture:
        ends = (self.view,) if self.stem == PLAIN else (self.view, self.stem)
        return *ends, *self.layers

    @classmethod
    def of(cls, parts: Architecture) -> "Branch":
        """Make the branch that has these `parts`."""
        if not parts[1:]:
            raise InputError("A branch needs a front end and a pooling, as in raw > every_step.")
        return cls(parts[0], parts[1], parts[2:]) if parts[2:] else cls(parts[0], PLAIN, parts[1:])


@dataclass(frozen=True)
class Design:
    branches: tuple[Branch, ...]
    head: Choice
    augment: Choice = Choice("augment")  # noqa: RUF009 (it is frozen)
    """The changes to an input that keep its label. A short training does not use them all."""
    carving: Choice | None = None
    """The widths that are carved from the rest of the design. With none given, all is kept."""

    def __str__(self) -> str:
        if self.is_branched:
            return f"{' + '.join(map(str, self.branches))} | {self.head} | {self.augment}"
        view, stem, layers = self.branch.view, self.branch.stem, self.branch.layers
        parts = [view, stem, format_architecture(layers), self.head]
        parts = [stem] if stem.kind == MODEL else parts
        return " | ".join(map(str, filter(None, [*parts, self.augment, self.carving])))

    @classmethod
    def parse(cls, text: str, base: "Design | None" = None) -> "Design":
        """Parse a whole design or, given a `base` to grow it on, only an architecture."""
        match text.split("|"):
            case [*parent, last] if parent and parse_choice(last).kind == CARVED:
                return replace(cls.parse("|".join(parent)), carving=parse_choice(last))
            case [stem, augment] if parse_choice(stem).kind == MODEL:
                return cls((Branch(PLAIN, parse_choice(stem)),), PLAIN, parse_choice(augment))
            case [view, stem, layers, head, augment]:
                branch = Branch(parse_choice(view), parse_choice(stem), parse_architecture(layers))
                return cls((branch,), parse_choice(head), parse_choice(augment))
            case [several, head, augment] if parse_choice(head).kind == SOLVED:
                chains = map(parse_architecture, BETWEEN_BRANCHES.split(several))
                return cls(tuple(map(Branch.of, chains)), parse_choice(head), parse_choice(augment))
            case [architecture] if base:
                return base.grown(parse_architecture(architecture))
        raise InputError(f"A design is view | stem | layers | head | augment, not {text!r}.")

    @property
    def branch(self) -> Branch:
        """The only branch of a design that has one."""
        (only,) = self.branches
        return only

    @property
    def backbone(self) -> str | None:
        kind = self.branches[0].stem.kind
        return kind if kind in BACKBONES else None

    @property
    def is_of_a_model(self) -> bool:
        """Whether its parent is a user's own model."""
        return self.branches[0].stem.kind == MODEL

    @property
    def is_pretrained(self) -> bool:
        """Whether it starts from weights that the run did not train."""
        return bool(self.backbone) or self.is_of_a_model

    @property
    def method(self) -> MethodName:
        return "carved" if self.carving else method_of(self.head)

    @property
    def is_cross_validated(self) -> bool:
        """Whether, before any gradient step, it is scored on examples that are left out in turn."""
        return self.is_branched or bool(self.backbone and self.method != "trained")

    @property
    def parent(self) -> "Design":
        """The design that this one is carved from."""
        return Design(self.branches, self.head)

    @property
    def parent_name(self) -> str:
        """The name that a run keeps the parent's graph under. One serves every resolution."""
        return str(self.branch.stem if self.backbone else self.parent)

    @property
    def widths(self) -> Widths | None:
        text = str(self.carving.get("widths", "")) if self.carving else ""
        return tuple(map(int, text.split("-"))) if text else None

    def carved(self, widths: Widths | None = None) -> "Design":
        """Return the child with these widths, or else with all of its parent's channels."""
        options = {"widths": "-".join(map(str, widths))} if widths else {}
        return replace(self, carving=parse_choice(str(Choice.of(CARVED, **options))))

    @property
    def is_branched(self) -> bool:
        return self.head.kind == SOLVED

    @property
    def needs_floats(self) -> bool:
        """Whether its arithmetic is too fine for integers, as that of fixed branches is."""
        return self.is_branched

    @property
    def fixed(self) -> tuple[Branch, ...]:
        """The branches that its solved head reads."""
        return tuple(each for each in self.branches if each.stem.kind != TRAINED_STEM)

    @property
    def trained(self) -> "Design | None":
        """The trained branch beside the fixed ones, as a design of its own."""
        for each in set(self.branches) - set(self.fixed):
            return Design((replace(each, layers=each.layers[:-1]),), each.layers[-1], self.augment)
        return None

    def joined(self, trained: "Design") -> "Design":
        branch = replace(trained.branch, layers=(*trained.branch.layers, trained.head))
        return Design((*self.fixed, branch), self.head, trained.augment)

    @property
    def architecture(self) -> Architecture:
        """The decisions that grow it: the backbone's cut, if it has one, and each layer."""
        if self.is_branched:
            return tuple(part for each in self.branches for part in each.layers)
        branch = self.branch
        return (branch.stem, *branch.layers) if self.is_pretrained else branch.layers

    def but(self, **changes: Any) -> "Design":
        """Change the head, the augmentation or the carving, or a part of the only branch."""
        own = {e: changes.pop(e) for e in ("head", "augment", "carving") if e in changes}
        return replace(self, branches=(replace(self.branch, **changes),), **own)

    def grown(self, architecture: Architecture) -> "Design":
        """Return the design with this architecture, and all else unchanged."""
        if architecture and architecture[0].kind in BACKBONES:
            return self.but(stem=architecture[0], layers=architecture[1:])
        return self.but(layers=architecture)
