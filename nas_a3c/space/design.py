"""A design: all that is chosen about a network, and its one-line form.

picture(size=32x32) | whiten(stride=2) | conv(width=64) > res | pooled | augment(flip=true)
"""

from dataclasses import dataclass, replace
from typing import Any

from nas_a3c.errors import InputError
from nas_a3c.space.backbones import BACKBONES
from nas_a3c.space.choices import (
    Architecture,
    Choice,
    format_architecture,
    parse_architecture,
    parse_choice,
)
from nas_a3c.space.taps import TAPS


@dataclass(frozen=True)
class Branch:
    """One way from the input to the head."""

    view: Choice
    """How the input is looked at."""
    stem: Choice
    """What first reads it: a fixed transform, or a pretrained backbone and its cut."""
    layers: Architecture = ()

    def __str__(self) -> str:
        return f"{self.view} | {self.stem} | {format_architecture(self.layers)}"


@dataclass(frozen=True)
class Design:
    branches: tuple[Branch, ...]
    head: Choice
    augment: Choice = Choice("augment")  # noqa: RUF009 (it is frozen)
    """The changes to an input that keep its label. A short training does not use them all."""

    def __str__(self) -> str:
        return f"{self.branch} | {self.head} | {self.augment}"

    @classmethod
    def parse(cls, text: str, base: "Design | None" = None) -> "Design":
        """A whole design or, if there is a `base` to grow it on, only an architecture."""
        match text.split("|"):
            case [view, stem, layers, head, augment]:
                branch = Branch(parse_choice(view), parse_choice(stem), parse_architecture(layers))
                return cls((branch,), parse_choice(head), parse_choice(augment))
            case [architecture] if base:
                return base.grown(parse_architecture(architecture))
        raise InputError(f"A design is view | stem | layers | head | augment, not {text!r}.")

    @property
    def branch(self) -> Branch:
        """Its only one. No space offers a second."""
        (only,) = self.branches
        return only

    @property
    def is_pretrained(self) -> bool:
        return self.branch.stem.kind in BACKBONES

    @property
    def is_solved(self) -> bool:
        """Whether its head is of the kind that is found in closed form."""
        return self.head.kind == TAPS

    @property
    def architecture(self) -> Architecture:
        """The decisions that grow it: the backbone's cut, if it has one, and each layer."""
        branch = self.branch
        return (branch.stem, *branch.layers) if self.is_pretrained else branch.layers

    def but(self, **changes: Any) -> "Design":
        """With another head or augmentation, or another view, stem or layers in its branch."""
        own = {name: changes.pop(name) for name in ("head", "augment") if name in changes}
        return replace(self, branches=(replace(self.branch, **changes),), **own)

    def grown(self, architecture: Architecture) -> "Design":
        """The design with this architecture, and all else as here."""
        if architecture and architecture[0].kind in BACKBONES:
            return self.but(stem=architecture[0], layers=architecture[1:])
        return self.but(layers=architecture)
